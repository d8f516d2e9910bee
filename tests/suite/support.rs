//! Running the `duapl` command in a temporary directory.

use std::path::Path;
use std::process::Command;

/// The root directory of the repository.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A temporary directory with project files.
pub struct TempProject(tempfile::TempDir);

#[derive(Debug)]
pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl TempProject {
    pub fn with_files(files: &[(&str, &str)]) -> TempProject {
        let project = TempProject(tempfile::tempdir().unwrap());
        for (name, text) in files {
            let path = project.get_path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        project
    }

    pub fn get_path(&self) -> &Path {
        self.0.path()
    }

    pub fn read_file(&self, name: &str) -> String {
        std::fs::read_to_string(self.get_path().join(name)).unwrap()
    }

    pub fn run_duapl(&self, arguments: &[&str]) -> CommandOutput {
        run_duapl(self.get_path(), arguments)
    }
}

/// Builds a `duapl` command with `directory` as its working directory.
pub fn build_command(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_duapl"));
    command.current_dir(directory).args(arguments);
    command
}

/// Runs `duapl` in `directory`, and waits for it to exit.
pub fn run_duapl(directory: &Path, arguments: &[&str]) -> CommandOutput {
    let output = build_command(directory, arguments).output().unwrap();
    let decode = |bytes| String::from_utf8(bytes).unwrap();
    CommandOutput {
        status: output.status.code().unwrap_or(-1),
        stdout: decode(output.stdout),
        stderr: decode(output.stderr),
    }
}
