//! `duapl new`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{CommandError, ExitStatus, console};

#[derive(Args)]
pub(super) struct NewArgs {
    /// The directory to create. If it exists, it must be empty
    name: PathBuf,
    /// The project template
    #[arg(long, short, default_value = "agent")]
    template: ProjectTemplate,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProjectTemplate {
    /// One 2APL agent
    Agent,
    /// A team that clears bombs in the blockworld
    Blockworld,
    /// An agent with an environment written in Python
    Python,
    /// One 3APL agent
    #[value(name = "3apl")]
    ThreeApl,
}

/// Embeds the named files of a subdirectory of `templates/`, as (name, text) pairs.
macro_rules! include_files {
    ($directory:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../templates/", $directory, "/", $name)))),*]
    };
}

impl ProjectTemplate {
    /// Returns the name and text of each file. The first file is the entry point.
    fn get_files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            ProjectTemplate::Agent => include_files!("agent": "main.2apl", "main.test.toml"),
            ProjectTemplate::Blockworld => {
                include_files!("blockworld": "main.mas", "scout.2apl", "carrier.2apl", "walking.2apl", "edits.pl", "main.test.toml")
            }
            ProjectTemplate::Python => {
                include_files!("python": "main.mas", "gardener.2apl", "garden.py", "main.test.toml")
            }
            ProjectTemplate::ThreeApl => include_files!("3apl": "main.3apl", "main.test.toml"),
        }
    }

    /// Returns the options to suggest for `duapl run` and for `duapl test`.
    fn get_suggested_options(self) -> (&'static str, &'static str) {
        match self {
            ProjectTemplate::Agent | ProjectTemplate::ThreeApl => (" --log", ""),
            ProjectTemplate::Blockworld => (" --watch --edits edits.pl", ""),
            ProjectTemplate::Python => (" --watch --allow-command", " --allow-command"),
        }
    }
}

impl NewArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let (directory, files) = (&self.name, self.template.get_files());
        std::fs::create_dir_all(directory).map_err(CommandError::wrap_write_error(directory))?;
        let name = directory.display();
        let mut entries =
            directory.read_dir().map_err(CommandError::wrap_write_error(directory))?;
        if entries.next().is_some() {
            return Err(CommandError::Usage(format!("`{name}` is not empty; choose another name")));
        }
        for (name, text) in files {
            let path = directory.join(name);
            let write_result =
                File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
            write_result.map_err(CommandError::wrap_write_error(&path))?;
        }
        let names: Vec<&str> = files.iter().map(|(name, _)| *name).collect();
        let (run_options, test_options) = self.template.get_suggested_options();
        let (entry, names) = (names[0], names.join(", "));
        console::print_message(format!("Created `{name}` with {names}. In that directory, try:\n"));
        console::print_message(format!("  duapl run {entry}{run_options}"));
        console::print_message(format!("  duapl test{test_options}"));
        Ok(ExitStatus::Success)
    }
}
