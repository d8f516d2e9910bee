//! `duapl completions` and `duapl man`, both generated from the clap definition.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::output_files::OutputFiles;
use super::{CliArgs, CommandError, ExitStatus};

#[derive(Args)]
pub(super) struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

impl CompletionsArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        // The generator panics on a write error, so it writes to a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut CliArgs::command(), "duapl", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitStatus::Success)
    }
}

#[derive(Args)]
pub(super) struct ManArgs {
    /// Write `duapl.1` and a page for each command into this directory
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl ManArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let mut command = CliArgs::command().disable_help_subcommand(true);
        let Some(directory) = &self.output else {
            Man::new(command).render(&mut io::stdout())?;
            return Ok(ExitStatus::Success);
        };
        std::fs::create_dir_all(directory).map_err(CommandError::wrap_write_error(directory))?;
        command.build();
        let mut outputs = OutputFiles::default();
        for page in command.get_subcommands().chain([&command]).cloned().map(Man::new) {
            let path = directory.join(page.get_filename());
            let mut file = outputs.create_file(&path)?;
            page.render(&mut file)
                .and_then(|()| file.commit_file())
                .map_err(CommandError::wrap_write_error(&path))?;
        }
        Ok(ExitStatus::Success)
    }
}
