//! Loads a program and its includes through a [`SourceProvider`].

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Program, consult};
use crate::beliefs::BeliefBase;
use crate::diagnostic::{Diagnostic, FileId, SourceMap, Span};
use crate::syntax::{self, FileType, Language};
use crate::term::Operators;

/// Provides source text by path.
pub trait SourceProvider: Send + Sync {
    /// Reads the file at `path`.
    fn read_source(&self, path: &Path) -> Result<LoadedSource, ReadError>;
}

/// A file that has been read.
pub struct LoadedSource {
    /// The path to display. It differs from the requested path if that had the wrong letter case.
    pub path: PathBuf,
    /// The canonical path, which is equal for all paths to this file.
    pub identity: PathBuf,
    /// The contents of the file.
    pub text: String,
}

/// Why a file cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct ReadError {
    /// A description of the cause.
    pub reason: String,
}

/// Sources that are held in memory, by path.
#[derive(Clone, Debug, Default)]
pub struct InMemory(pub BTreeMap<PathBuf, String>);

impl<P: Into<PathBuf>, T: Into<String>> FromIterator<(P, T)> for InMemory {
    fn from_iter<I: IntoIterator<Item = (P, T)>>(files: I) -> InMemory {
        InMemory(files.into_iter().map(|(path, text)| (path.into(), text.into())).collect())
    }
}

impl SourceProvider for InMemory {
    fn read_source(&self, path: &Path) -> Result<LoadedSource, ReadError> {
        let not_found = || ReadError { reason: "there is no such file".into() };
        let text = self.0.get(path).ok_or_else(not_found)?.clone();
        Ok(LoadedSource { path: path.into(), identity: path.into(), text })
    }
}

/// Loads programs. Each file is read once and each program compiled once, so a run is not
/// affected by files that change during it.
#[derive(Clone)]
pub struct Loader {
    sources: Arc<dyn SourceProvider>,
    /// Every file that has been read.
    pub files: SourceMap,
    /// The accumulated errors and warnings, which the caller drains.
    pub diagnostics: Vec<Diagnostic>,
    by_path: FxHashMap<PathBuf, Result<FileId, ReadError>>,
    by_identity: FxHashMap<PathBuf, FileId>,
    programs: FxHashMap<FileId, Arc<Program>>,
}

impl Loader {
    /// Creates a loader that reads from `sources`.
    pub fn new(sources: impl SourceProvider + 'static) -> Loader {
        let (files, diagnostics, by_path, by_identity, programs) = Default::default();
        Loader { sources: Arc::new(sources), files, diagnostics, by_path, by_identity, programs }
    }

    /// Reads the file at `path`. On failure, reports an error at `span` and returns `None`.
    pub fn read_file(&mut self, path: &Path, span: Option<Span>) -> Option<FileId> {
        let add_span = |diagnostic: Diagnostic| {
            span.into_iter().fold(diagnostic, |error, span| error.with_label(span, ""))
        };
        let result = self.by_path.get(path).cloned().unwrap_or_else(|| {
            let result = self.sources.read_source(path).map(|source| {
                if source.path != path {
                    let message =
                        format!("`{}` is spelt `{}`", path.display(), source.path.display());
                    let warning = Diagnostic::new_warning("file-name-case", message);
                    self.diagnostics.push(
                        add_span(warning).with_help("write the name in the same letter case"),
                    );
                }
                let entry = self.by_identity.entry(source.identity);
                *entry.or_insert_with(|| self.files.add(source.path, source.text))
            });
            self.by_path.insert(path.into(), result.clone());
            result
        });
        let report_error = |error: ReadError| {
            let message = format!("cannot read `{}`: {error}", path.display());
            self.diagnostics.push(add_span(Diagnostic::new_error("unreadable-file", message)));
        };
        result.map_err(report_error).ok()
    }

    /// Returns the path for `name` as written in the file `from`. If it matches none of
    /// `file_types`, the first type's extension is appended. `\` may separate directories.
    pub fn resolve_path(&self, from: FileId, name: &str, file_types: &[FileType]) -> PathBuf {
        let mut path = self.files.file(from).path.with_file_name("").join(name.replace('\\', "/"));
        if let [default, ..] = file_types
            && !FileType::matches_any_type(file_types, &path)
        {
            path.add_extension(default.get_extension());
        }
        path
    }

    /// Loads the program at `path`: as 3APL for `.3apl`, as beliefs only for `.pl`, otherwise as
    /// 2APL. Returns `None` if the file cannot be read; see also [`Program::has_errors`].
    pub fn load_program(&mut self, path: &Path, span: Option<Span>) -> Option<Arc<Program>> {
        let file = self.read_file(path, span)?;
        if let Some(program) = self.programs.get(&file) {
            return Some(program.clone());
        }
        let language = match FileType::from_path(path) {
            Some(FileType::Program(language)) => language,
            _ => Language::default(),
        };
        let (first_index, mut operators) = (self.diagnostics.len(), Operators::default());
        let trees = self.parse_with_includes(file, language, &mut operators);
        let mut program = Program::compile_files(language, operators, trees, &mut self.diagnostics);
        self.diagnostics[first_index..].sort_by_key(Diagnostic::get_span);
        program.has_errors = self.diagnostics[first_index..].iter().any(Diagnostic::is_error);
        Some(self.programs.entry(file).or_insert(Arc::new(program)).clone())
    }

    /// Iterates over the loaded programs, in no particular order.
    pub(crate) fn iter_programs(&self) -> impl Iterator<Item = &Arc<Program>> {
        self.programs.values()
    }

    /// Parses `first` and its transitive includes breadth-first, each file once.
    fn parse_with_includes(
        &mut self,
        first: FileId,
        language: Language,
        operators: &mut Operators,
    ) -> Vec<(FileId, syntax::AstFile)> {
        let (mut trees, mut queue) = (Vec::new(), VecDeque::from([first]));
        let mut visited = rustc_hash::FxHashSet::from_iter([first]);
        while let Some(file) = queue.pop_front() {
            let source = self.files.file(file);
            let parsed = if FileType::Prolog.matches_path(&source.path) {
                syntax::parse_prolog(file, &source.text, operators)
            } else {
                syntax::parse_program(language, file, &source.text, operators)
            };
            self.diagnostics.extend(parsed.diagnostics);
            for include in &parsed.tree.includes {
                let path = self.resolve_path(file, &include.value, language.get_include_types());
                queue.extend(
                    self.read_file(&path, Some(include.span)).filter(|file| visited.insert(*file)),
                );
            }
            trees.push((file, parsed.tree));
        }
        trees
    }

    /// Returns the initial beliefs of `program`, followed by the Prolog text of `files`.
    pub fn load_beliefs(&mut self, program: &Program, files: &[FileId]) -> BeliefBase {
        let mut beliefs = program.beliefs.clone();
        if files.is_empty() {
            return beliefs;
        }
        let mut operators = program.operators.clone();
        for file in files {
            let mut parsed =
                syntax::parse_prolog(*file, &self.files.file(*file).text, &mut operators);
            self.diagnostics.append(&mut parsed.diagnostics);
            consult::consult_file(&mut parsed.tree, &mut beliefs, &mut self.diagnostics);
        }
        beliefs.share_tables();
        beliefs
    }
}
