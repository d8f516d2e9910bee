//! `duapl check`.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::check::{self, Analysis, DirectoryIndex};
use crate::diagnostic::{Diagnostic, SourceMap, Span, format_count};
use clap::Args;
use clap::builder::PossibleValuesParser;
use walkdir::WalkDir;

use super::options::LoadArgs;
use super::{CommandError, ExitStatus, console};

#[derive(Args)]
pub(super) struct CheckArgs {
    /// `.2apl`, `.3apl`, `.mas` or `.pl` files, or directories to search for programs
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Exit with status 1 if there is a warning
    #[arg(long)]
    deny_warnings: bool,
    /// Suppress the warnings with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = create_code_parser())]
    allow: Vec<String>,
    /// Write the diagnostics to standard output as a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    load_args: LoadArgs,
}

fn create_code_parser() -> PossibleValuesParser {
    PossibleValuesParser::new(check::CODES.iter().chain(check::LOADING_CODES))
}

impl CheckArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let (mut error_count, mut warning_count) = (0, 0);
        let (mut seen, mut json_diagnostics) = (HashSet::new(), Vec::new());
        let mut directory_index = DirectoryIndex::new(self.load_args.open_disk()?);
        let paths = self.collect_paths()?;
        let neighbours = paths.iter().map(|path| directory_index.find_referrers(path));
        let mut programs: Vec<_> = neighbours.zip(&paths).enumerate().collect();
        // Files with fewer referrers come first, so the files that they load can be skipped.
        programs.sort_by_key(|(_, (neighbours, _))| neighbours.len());
        let (mut covered, mut analyses) = (HashSet::new(), BTreeMap::new());
        for (index, (neighbours, path)) in &programs {
            if covered.contains(&canonicalize_path(path)) {
                continue;
            }
            let analysis = Analysis::of(self.load_args.load_project(path)?, neighbours);
            let loaded: HashSet<PathBuf> = analysis.covered().map(canonicalize_path).collect();
            // An earlier file that this program loads was analysed without its context.
            analyses.retain(|_, (earlier, _)| !loaded.contains(earlier));
            covered.extend(loaded);
            if !analysis.diagnostics().is_empty() {
                analyses.insert(index, (canonicalize_path(path), analysis));
            }
        }
        for (_, analysis) in analyses.values() {
            let files = analysis.files();
            for diagnostic in analysis.diagnostics() {
                let is_allowed =
                    !diagnostic.is_error() && self.allow.iter().any(|code| code == diagnostic.code);
                if is_allowed || !seen.insert(get_dedup_key(diagnostic, files)) {
                    continue;
                }
                *(if diagnostic.is_error() { &mut error_count } else { &mut warning_count }) += 1;
                match self.json {
                    true => json_diagnostics.push(diagnostic.to_json(files)),
                    false => console::print_diagnostics(std::slice::from_ref(diagnostic), files),
                }
            }
        }
        if self.json {
            let json = serde_json::Value::Array(json_diagnostics);
            writeln!(console::BrokenPipeFilter(std::io::stdout()), "{json:#}")?;
        } else if error_count + warning_count > 0 {
            let errors = format_count(error_count, "error");
            console::print_message(errors + ", " + &format_count(warning_count, "warning"));
        }
        Ok(match (error_count, warning_count) {
            (1.., _) => ExitStatus::Error,
            (_, 1..) if self.deny_warnings => ExitStatus::Negative,
            _ => ExitStatus::Success,
        })
    }

    /// Replaces each directory with the programs under it, in name order. Hidden entries are
    /// skipped, and links to directories are not followed.
    fn collect_paths(&self) -> Result<Vec<PathBuf>, CommandError> {
        let mut paths = Vec::new();
        for argument in &self.files {
            if !argument.is_dir() {
                paths.push(argument.clone());
                continue;
            }
            let previous_count = paths.len();
            let entries = WalkDir::new(argument).min_depth(1).sort_by_file_name().into_iter();
            for entry in entries
                .filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
            {
                let entry = entry.map_err(|error| CommandError::Usage(error.to_string()))?;
                if !entry.file_type().is_dir() && check::is_program(entry.path()) {
                    paths.push(entry.into_path());
                }
            }
            if paths.len() == previous_count {
                let message = format!("there is no program in `{}`", argument.display());
                return Err(CommandError::Usage(message));
            }
        }
        Ok(paths)
    }
}

/// Returns a key that identifies `diagnostic` across the programs that load its file.
fn get_dedup_key(diagnostic: &Diagnostic, files: &SourceMap) -> (Option<(PathBuf, u32)>, String) {
    let locate = |span: Span| (canonicalize_path(&files.file(span.file).path), span.start);
    (diagnostic.get_span().map(locate), diagnostic.message.clone())
}

fn canonicalize_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
