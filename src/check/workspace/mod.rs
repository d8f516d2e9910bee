//! The checked file and its related files, grouped into modules and systems.

mod directory_index;
mod error_regions;
mod loader;

use std::collections::{BTreeMap, BTreeSet};

pub use directory_index::{DirectoryIndex, find_neighbours, is_program};
use error_regions::ErrorRegions;
pub(crate) use loader::WorkspaceLoader;

use crate::check::symbol_index::{
    NameKind, NameRole, Occurrence, SourceItem, SymbolIndex, match_built_in_call,
};
use crate::diagnostic::{FileId, SourceMap, Span};
use crate::environments;
use crate::program::Dialect;
use crate::syntax::{
    AgentDeclaration, AstFile, AstGoal, BuiltInProcedure, EnvironmentDeclaration, Language, MasFile,
};
use crate::term::{Symbol, Term};

#[derive(Default)]
pub(crate) struct Workspace {
    pub files: SourceMap,
    pub documents: BTreeMap<FileId, ParsedFile>,
    /// The systems in whose context the file is checked.
    pub systems: Vec<AnalyzedSystem>,
}

/// The syntax tree and symbols of one file. A `.mas` file has an empty tree.
#[derive(Default)]
pub(crate) struct ParsedFile {
    pub language: Language,
    pub tree: AstFile,
    pub symbols: SymbolIndex,
    pub error_regions: ErrorRegions,
    /// The referenced files, by the span of the reference.
    pub links: BTreeMap<Span, FileId>,
    /// Whether an included or declared file is unreadable, or a `.mas` file has syntax errors.
    pub is_incomplete: bool,
}

/// A `.mas` file or a standalone program.
pub(crate) struct AnalyzedSystem {
    pub entry: FileId,
    pub mas: Option<MasFile>,
    pub modules: Vec<AnalyzedModule>,
    /// The span of each module file name in a step, with the read error if there is one.
    pub module_loads: Vec<(Span, Option<String>)>,
}

/// Represents all modules that start with the same program, beliefs and environments.
pub(crate) struct AnalyzedModule {
    pub language: Language,
    pub files: Vec<FileId>,
    /// The agents that run or spawn the module, as indexes into `MasFile::agents`.
    pub agents: Vec<usize>,
    /// Whether this is the root module of `agents`.
    pub is_root: bool,
    /// Whether the module is created at run time, under an undeclared name.
    pub is_dynamic: bool,
    /// Whether this is the root module of an agent that `spawn` creates.
    pub is_spawned: bool,
    /// Each file of a parent module, with the name that the parent uses for this module.
    pub parents: Vec<(FileId, Symbol)>,
}

impl Workspace {
    pub fn iter_modules(&self) -> impl Iterator<Item = &AnalyzedModule> {
        self.systems.iter().flat_map(|system| &system.modules)
    }

    pub fn iter_documents<'a>(
        &'a self,
        module: &'a AnalyzedModule,
    ) -> impl Iterator<Item = &'a ParsedFile> {
        module.files.iter().map(|file| &self.documents[file])
    }

    /// Iterates over the files of `module`, then over the files of its parents. A parent's file is
    /// paired with the name that the parent uses for `module`.
    fn iter_visible_documents<'a>(
        &'a self,
        module: &'a AnalyzedModule,
    ) -> impl Iterator<Item = (&'a ParsedFile, Option<Symbol>)> {
        let parents =
            module.parents.iter().map(|(file, name)| (&self.documents[file], Some(*name)));
        self.iter_documents(module).map(|document| (document, None)).chain(parents)
    }

    /// Iterates over the occurrences of the names of `module`, in its own and its parents' files.
    pub fn iter_occurrences<'a>(
        &'a self,
        module: &'a AnalyzedModule,
    ) -> impl Iterator<Item = &'a Occurrence> {
        self.iter_visible_documents(module).flat_map(|(document, name)| {
            document.symbols.occurrences.iter().filter(move |occurrence| occurrence.module == name)
        })
    }

    pub fn get_item(&self, occurrence: &Occurrence) -> &SourceItem {
        &self.documents[&occurrence.location.enclosing_span.file].symbols.items
            [occurrence.item_index]
    }

    /// Iterates over the goals that `module` may adopt.
    pub fn iter_goals<'a>(
        &'a self,
        module: &'a AnalyzedModule,
    ) -> impl Iterator<Item = &'a AstGoal> {
        let goal_lists = self.iter_visible_documents(module).map(|(document, name)| {
            document.symbols.goals.iter().filter(move |entry| entry.0 == name)
        });
        goal_lists.flatten().map(|(_, goal)| goal)
    }

    /// Iterates over the arguments and span of each call of `procedure`, unless
    /// `files` redefine it.
    pub fn iter_calls<'a>(
        &'a self,
        files: &'a [FileId],
        procedure: BuiltInProcedure,
    ) -> impl Iterator<Item = (&'a [Term], Span)> {
        let iter_symbols = move || files.iter().map(|file| &self.documents[file].symbols);
        let is_override = |occurrence: &Occurrence| {
            occurrence.kind == NameKind::Procedure
                && occurrence.role == NameRole::Defines
                && BuiltInProcedure::from_functor(occurrence.functor) == Some(procedure)
        };
        let is_shadowed = iter_symbols().flat_map(|symbols| &symbols.occurrences).any(is_override);
        let steps = iter_symbols()
            .flat_map(|symbols| &symbols.external_steps)
            .filter(move |_| !is_shadowed);
        steps.filter_map(move |step| Some((match_built_in_call(step, procedure)?, step.span)))
    }

    /// Returns `file` and its transitive references, without traversing `excluded`.
    pub fn collect_reachable_files(&self, file: FileId, excluded: FileId) -> BTreeSet<FileId> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![file]);
        while let Some(file) = pending.pop() {
            if file != excluded && reached.insert(file) {
                pending.extend(
                    self.documents
                        .get(&file)
                        .into_iter()
                        .flat_map(|document| document.links.values()),
                );
            }
        }
        reached
    }

    /// Whether an unreadable file or unparsed text may define `name` in `module`.
    pub fn may_define_unparsed(&self, module: &AnalyzedModule, name: &str) -> bool {
        self.iter_visible_documents(module)
            .any(|(document, _)| document.is_incomplete || document.error_regions.may_mention(name))
    }
}

impl AnalyzedSystem {
    pub fn contains_file(&self, file: FileId) -> bool {
        self.entry == file || self.modules.iter().any(|module| module.files.contains(&file))
    }
}

/// Whether `declaration` declares an agent called `name`.
pub(crate) fn declares_agent(declaration: &AgentDeclaration, name: &str) -> bool {
    let Some(suffix) = name.strip_prefix(&declaration.name.value) else { return false };
    match declaration.count {
        Some(count) => {
            !suffix.starts_with('0')
                && suffix.parse().is_ok_and(|number| (1..=count).contains(&number))
        }
        None => suffix.is_empty(),
    }
}

pub(crate) fn get_first_agent_name(agent: &AgentDeclaration) -> String {
    format!("{}{}", agent.name.value, if agent.count.is_some() { "1" } else { "" })
}

/// Returns the actions of the declared environment, or `None` if it is not built in.
pub(crate) fn find_built_in_actions<'a>(
    declaration: &EnvironmentDeclaration,
    used_actions: impl Iterator<Item = &'a Term>,
) -> Option<&'static [(&'static str, usize)]> {
    environments::BuiltInEnvironment::from_declaration(declaration, used_actions)
        .map(environments::BuiltInEnvironment::get_actions)
}

pub(crate) fn iter_environments<'a>(
    mas: &'a MasFile,
    module: &AnalyzedModule,
) -> impl Iterator<Item = &'a EnvironmentDeclaration> {
    let listed = module.agents.first().and_then(|agent| mas.agents[*agent].environments.as_ref());
    mas.environments.iter().filter(move |environment| {
        listed.is_none_or(|names| names.contains(&environment.name.value))
    })
}

pub(crate) fn find_environment<'a>(
    mas: &'a MasFile,
    module: &AnalyzedModule,
    name: Symbol,
) -> Option<&'a EnvironmentDeclaration> {
    let dialect = Dialect::from_language(module.language);
    iter_environments(mas, module)
        .find(|declared| dialect.matches_environment(name, Symbol::new(&declared.name.value)))
}
