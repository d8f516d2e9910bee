//! Opening the files that a command writes. Every output path is checked here, so that no output
//! replaces an input or another output.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::CommandError;
use crate::runtime::{AtomicFile, Project};
use crate::syntax::FileType;

/// The extensions of the scripts that an environment command is likely to run.
const SCRIPT_EXTENSIONS: [&str; 8] = ["py", "js", "mjs", "cjs", "ts", "rb", "sh", "jar"];
/// The maximum number of symbolic links that Linux follows in one path.
const MAX_LINK_DEPTH: usize = 40;

/// The files that a command reads, and those that it has opened for writing.
#[derive(Default)]
pub(super) struct OutputFiles {
    input_paths: Vec<PathBuf>,
    /// Directories from which an environment command may import or read any file.
    command_directories: Vec<PathBuf>,
    output_paths: Vec<PathBuf>,
}

impl OutputFiles {
    pub(super) fn new(project: &Project) -> OutputFiles {
        let mut outputs = OutputFiles::default();
        outputs.add_project(project);
        outputs
    }

    pub(super) fn add_input(&mut self, path: &Path) {
        self.input_paths.push(path.into());
    }

    pub(super) fn add_project(&mut self, project: &Project) {
        project.files().files().for_each(|(_, file)| self.add_input(&file.path));
        for command in project.environments.iter().flat_map(|environment| &environment.command) {
            let declaring_file = &project.files().file(command.span.file).path;
            let directory = Path::new(".").join(declaring_file.with_file_name(""));
            let words = shlex::split(&command.value).unwrap_or_default();
            let parts = words.iter().flat_map(|word| word.split(['=', ';'])).chain(["."]);
            for mut path in parts.filter_map(|part| directory.join(part).canonicalize().ok()) {
                if !path.is_dir() {
                    self.add_input(&path);
                    path.pop();
                }
                self.command_directories.push(path);
            }
        }
    }

    /// Opens a file that replaces an existing one only when it is complete.
    pub(super) fn create_file(&mut self, path: &Path) -> Result<AtomicFile, CommandError> {
        self.check_path(path)?;
        AtomicFile::new(path).map_err(CommandError::wrap_write_error(path))
    }

    /// Opens a file that is kept even if it is incomplete.
    pub(super) fn create_incremental_file(
        &mut self,
        path: &Path,
    ) -> Result<AtomicFile, CommandError> {
        self.check_path(path)?;
        AtomicFile::with_partial_output(path).map_err(CommandError::wrap_write_error(path))
    }

    fn check_path(&mut self, path: &Path) -> Result<(), CommandError> {
        let target = resolve_links(path);
        let is_same_file = |other: &PathBuf| {
            *other == target
                || other.is_file()
                    && same_file::is_same_file(other, path).is_ok_and(|is_same| is_same)
        };
        let conflict = if self.output_paths.contains(&target) {
            "is named by two output options, so one output"
        } else if !path.is_file() {
            self.output_paths.push(target);
            return Ok(());
        } else if self.input_paths.iter().any(is_same_file) {
            "is an input of this command, and"
        } else if has_input_extension(path) || has_input_extension(&target) {
            "has the extension of an input file, and"
        } else if self.command_directories.iter().any(|directory| target.starts_with(directory))
            && !path.starts_with("/dev")
            && !is_earlier_output(path)
        {
            "is not an output of duapl, may be an input of an environment's `command`, and"
        } else {
            self.output_paths.push(target);
            return Ok(());
        };
        Err(CommandError::Usage(format!("`{}` {conflict} would be lost", path.display())))
    }
}

fn has_input_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    FileType::from_path(path).is_some()
        || SCRIPT_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether `path` is empty, or has the header of a state, trace, JUnit report or HTML report.
fn is_earlier_output(path: &Path) -> bool {
    let mut head = Vec::new();
    if File::open(path).and_then(|file| file.take(512).read_to_end(&mut head)).is_err() {
        return false;
    }
    let head = String::from_utf8_lossy(&head);
    let signatures = [
        ("{\n  \"format\": ", "\"stop\": "),
        ("{\"trace\":\"duapl\"", ""),
        ("<?xml", "<testsuites name=\"duapl\""),
        ("<!doctype html>", "duapl"),
    ];
    head.is_empty()
        || signatures
            .iter()
            .any(|(prefix, marker)| head.starts_with(prefix) && head.contains(marker))
}

/// Returns the canonical form of `path`, whose last component need not exist.
fn resolve_links(path: &Path) -> PathBuf {
    let follow_link = |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?));
    let chain = std::iter::successors(Some(Path::new(".").join(path)), follow_link);
    let target = chain.take(MAX_LINK_DEPTH).last().unwrap_or_default();
    let resolve_parent = || Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?));
    target.canonicalize().ok().or_else(resolve_parent).unwrap_or(target)
}
