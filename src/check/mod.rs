//! Static analysis: warnings about likely mistakes in programs.
//!
//! Invariants: no program is executed, and a warning is reported only if it holds in every run of
//! every system that contains the file. If that cannot be decided, there is no warning.

mod lints;
pub(crate) mod symbol_index;
#[cfg(test)]
mod tests;
pub(crate) mod workspace;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(crate) use lints::CODES;
pub(crate) use symbol_index::{ItemKind, NameKind};
pub(crate) use workspace::{DirectoryIndex, find_neighbours, is_program};

use self::lints::run_lints;
use self::workspace::{Workspace, WorkspaceLoader};
use crate::diagnostic::{Diagnostic, FileId, SourceMap, Span};
use crate::program::SourceProvider;
use crate::runtime::Project;

/// The codes of the warnings from loading or starting a system.
pub(crate) const LOADING_CODES: &[&str] = &[
    "contradiction",
    "directive-not-run",
    "file-name-case",
    "missing-step",
    "no-agents",
    "unknown-attribute",
    "unknown-element",
    "unknown-environment",
    "unknown-library",
    "unknown-parameter",
    "xml",
];

/// The result of statically analysing one file.
///
/// ```
/// use duapl::{check::Analysis, program::InMemory};
///
/// let sources = InMemory::from_iter([("a.2apl", "beliefs: door(open). plans: B(dor(open));")]);
/// let analysis = Analysis::new(sources, "a.2apl".as_ref(), &[]);
/// assert_eq!(analysis.diagnostics()[0].help.as_deref(), Some("did you mean `door`?"));
/// ```
pub struct Analysis {
    pub(crate) workspace: Workspace,
    entry: Option<FileId>,
    reported_files: BTreeSet<FileId>,
    diagnostics: Vec<Diagnostic>,
}

impl Analysis {
    /// Loads and checks the file at `path` and all files that it references. If programs among
    /// `neighbours` load the file, it is checked in the context of those programs.
    pub fn new(
        sources: impl SourceProvider + 'static,
        path: &Path,
        neighbours: &[PathBuf],
    ) -> Analysis {
        Analysis::of(Project::load(sources, path), neighbours)
    }

    /// Like [`Analysis::new`], for a `project` that is already loaded.
    pub fn of(project: Project, neighbours: &[PathBuf]) -> Analysis {
        let startup_diagnostics = collect_startup_diagnostics(&project);
        let Project { loader, entry, .. } = project;
        let Some(file) = entry else {
            let workspace = Workspace { files: loader.files, ..Workspace::default() };
            let (reported_files, diagnostics) = (BTreeSet::new(), loader.diagnostics);
            return Analysis { workspace, entry, reported_files, diagnostics };
        };
        let mut workspace_loader = WorkspaceLoader::new(loader);
        let entry_system = workspace_loader.load_system(file);
        let (mut diagnostics, reported_files) = (
            std::mem::take(&mut workspace_loader.loader.diagnostics),
            workspace_loader.get_loaded_files(),
        );
        diagnostics.extend(startup_diagnostics);
        let workspace = workspace_loader.build_workspace(entry_system, neighbours);
        diagnostics.extend(run_lints(&workspace, &reported_files));
        diagnostics.sort_by_key(|diagnostic| (diagnostic.get_span(), diagnostic.code));
        diagnostics.dedup();
        Analysis { workspace, entry, reported_files, diagnostics }
    }

    /// Returns the source files that the spans of this analysis refer to.
    pub fn files(&self) -> &SourceMap {
        &self.workspace.files
    }

    /// Returns the analysed file, or `None` if it could not be read.
    pub fn entry(&self) -> Option<FileId> {
        self.entry
    }

    /// Returns the paths that [`Analysis::diagnostics`] covers: the entry file and its references.
    pub fn covered(&self) -> impl Iterator<Item = &Path> {
        self.reported_files.iter().map(|file| self.files().file(*file).path.as_path())
    }

    /// Returns the errors and warnings of all covered files, in source order.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Returns the diagnostics of the entry file, plus an error at each reference to
    /// an invalid file.
    pub fn own_diagnostics(&self) -> Vec<Diagnostic> {
        let is_own = |diagnostic: &&Diagnostic| {
            diagnostic.get_span().is_none_or(|span| Some(span.file) == self.entry)
        };
        let mut own: Vec<Diagnostic> = self.diagnostics.iter().filter(is_own).cloned().collect();
        let errors = self
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error() && !is_own(diagnostic));
        let errors: Vec<_> = errors.filter_map(|error| Some((error, error.get_span()?))).collect();
        let relay_error = |link_span, (error, span): &(&Diagnostic, Span)| {
            let message = format!("a file loaded here has an error: {}", error.message);
            Diagnostic::new_error(error.code, message)
                .with_label(link_span, "")
                .with_label(*span, "the error is here")
        };
        let mut linked = BTreeSet::new();
        for (link_span, file) in
            self.get_document().into_iter().flat_map(|document| &document.links)
        {
            let reached = self.workspace.collect_reachable_files(*file, link_span.file);
            let first = errors.iter().find(|(_, span)| reached.contains(&span.file));
            own.extend(first.map(|error| relay_error(*link_span, error)));
            linked.extend(reached);
        }
        // The remaining errors are in a cycle file or an environment's file.
        let unlinked = errors.iter().find(|(_, span)| !linked.contains(&span.file));
        own.extend(
            self.entry.zip(unlinked).map(|(file, error)| relay_error(Span::new(file, 0..0), error)),
        );
        own
    }

    /// Whether one of the `neighbours` passed to the constructor loads the entry file.
    #[cfg(feature = "lsp")]
    pub(crate) fn is_loaded_by_neighbour(&self) -> bool {
        self.workspace.systems.iter().any(|system| Some(system.entry) != self.entry)
    }

    pub(crate) fn get_document(&self) -> Option<&workspace::ParsedFile> {
        self.workspace.documents.get(&self.entry?)
    }
}

/// Returns the diagnostics about environments, and about rules that a cycle never applies.
fn collect_startup_diagnostics(project: &Project) -> Vec<Diagnostic> {
    let missing_steps = project
        .casts
        .iter()
        .flat_map(|group| group.template.cycle.warnings(&group.template.program));
    project.check_environments().into_iter().chain(missing_steps).collect()
}
