//! Finds and loads the systems that contain a file.
//!
//! An included file may use names that only its includer defines, and a child module may use
//! beliefs that its parent adds. A file is therefore checked in each nearby program that loads it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::error_regions::ErrorRegions;
use super::{AnalyzedModule, AnalyzedSystem, ParsedFile, Workspace};
use crate::check::symbol_index::{NameLocation, SymbolIndex};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::program::{Loader, Program};
use crate::syntax::{self, AstStepKind, BuiltInProcedure, FileType, Spanned};
use crate::term::{Symbol, is_word_character};

pub(crate) struct WorkspaceLoader {
    pub loader: Loader,
    workspace: Workspace,
}

impl WorkspaceLoader {
    pub fn new(loader: Loader) -> WorkspaceLoader {
        WorkspaceLoader { loader, workspace: Workspace::default() }
    }

    pub fn get_loaded_files(&self) -> BTreeSet<FileId> {
        self.workspace.documents.keys().copied().collect()
    }

    /// Builds the workspace of `entry_system`. The `neighbours` that load its entry file replace it
    /// as the systems to check.
    pub fn build_workspace(
        mut self,
        entry_system: AnalyzedSystem,
        neighbours: &[PathBuf],
    ) -> Workspace {
        let entry = entry_system.entry;
        let neighbours = if entry_system.mas.is_some() { &[] } else { neighbours };
        let mut others: Vec<FileId> =
            neighbours.iter().filter_map(|path| self.loader.read_file(path, None)).collect();
        others.retain(|other| *other != entry);
        let (mut systems, mut pending) = (vec![entry_system], vec![entry]);
        while let Some(file) = pending.pop() {
            let files = &self.loader.files;
            let stem = files
                .file(file)
                .path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            let referrers: Vec<FileId> =
                others.extract_if(.., |other| has_word(&files.file(*other).text, &stem)).collect();
            for other in referrers {
                let system = self.load_system(other);
                if system.contains_file(entry) {
                    pending.extend(system.mas.is_none().then_some(other));
                    systems.push(system);
                }
            }
        }
        let is_subsystem = |inner: &AnalyzedSystem| {
            systems
                .iter()
                .any(|outer| outer.contains_file(inner.entry) && !inner.contains_file(outer.entry))
        };
        let subsystems: Vec<FileId> = systems
            .iter()
            .filter(|system| is_subsystem(system))
            .map(|system| system.entry)
            .collect();
        systems.retain(|system| !subsystems.contains(&system.entry));
        Workspace { files: self.loader.files, systems, ..self.workspace }
    }

    /// Loads the system that `duapl run` would create from `entry`.
    pub fn load_system(&mut self, entry: FileId) -> AnalyzedSystem {
        let mut system =
            AnalyzedSystem { entry, mas: None, modules: Vec::new(), module_loads: Vec::new() };
        let source = self.loader.files.file(entry).clone();
        if !FileType::Mas.matches_path(&source.path) {
            self.load_module_tree(&mut system, entry, &[], &[]);
            return system;
        }
        let parsed = syntax::parse_mas(entry, &source.text);
        let is_incomplete = parsed.diagnostics.iter().any(Diagnostic::is_error);
        let document = ParsedFile {
            symbols: SymbolIndex::from_mas(&parsed.tree),
            is_incomplete,
            ..ParsedFile::default()
        };
        self.workspace.documents.insert(entry, document);
        let mut groups: IndexMap<_, Vec<usize>> = IndexMap::new();
        for (index, agent) in parsed.tree.agents.iter().enumerate() {
            let beliefs = agent
                .belief_files
                .iter()
                .filter_map(|name| self.resolve_reference(name, &[FileType::Prolog]));
            let beliefs: Vec<FileId> = beliefs.collect();
            if let Some(program) = self.resolve_reference(&agent.file, FileType::PROGRAMS) {
                groups.entry((program, beliefs, &agent.environments)).or_default().push(index);
            }
        }
        for ((program, beliefs, _), agents) in &groups {
            self.load_module_tree(&mut system, *program, beliefs, agents);
        }
        AnalyzedSystem { mas: Some(parsed.tree), ..system }
    }

    /// Adds the module of `root` to `system`, with every module that it can create transitively.
    fn load_module_tree(
        &mut self,
        system: &mut AnalyzedSystem,
        root: FileId,
        beliefs: &[FileId],
        agents: &[usize],
    ) {
        let mut modules: IndexMap<FileId, AnalyzedModule> = IndexMap::new();
        let module = self.load_module(root, beliefs, agents);
        modules.extend(module.map(|module| (root, AnalyzedModule { is_root: true, ..module })));
        let mut next_index = 0;
        while let Some((_, parent)) = modules.get_index(next_index) {
            next_index += 1;
            let parent_files = parent.files.clone();
            for (name, file) in self.find_child_modules(system, &parent_files) {
                if !modules.contains_key(&file) {
                    modules
                        .extend(self.load_module(file, &[], agents).map(|module| (file, module)));
                }
                if let Some(child) = modules.get_mut(&file) {
                    child.is_dynamic = true;
                    child.is_spawned |= name.is_none();
                    child.parents.extend(
                        name.iter().flat_map(|name| parent_files.iter().map(|file| (*file, *name))),
                    );
                }
            }
        }
        system.modules.extend(modules.into_values());
    }

    /// Returns the files from which `files` create modules, each with the name of the child module,
    /// or `None` for a spawned agent.
    fn find_child_modules(
        &mut self,
        system: &mut AnalyzedSystem,
        files: &[FileId],
    ) -> BTreeSet<(Option<Symbol>, FileId)> {
        let steps =
            files.iter().flat_map(|file| &self.workspace.documents[file].symbols.external_steps);
        let (mut references, mut clones) = (Vec::new(), Vec::new());
        for step in steps {
            match step.value {
                AstStepKind::Create { file, module } => {
                    references.push((Some(module), file, step.span))
                }
                AstStepKind::Clone { original, module } => clones.push((original, module)),
                _ => {}
            }
        }
        for (arguments, span) in self.workspace.iter_calls(files, BuiltInProcedure::Spawn) {
            references.extend(arguments[1].as_atom().map(|file| (None, file.to_symbol(), span)));
        }
        let mut children = BTreeSet::new();
        for (module, name, span) in references {
            let path = self.loader.resolve_path(system.entry, name.as_str(), FileType::PROGRAMS);
            let name_span = NameLocation::from(span).find_span(name, &self.loader.files);
            let result = self.link_file(&path, name_span);
            children.extend(result.as_ref().ok().map(|file| (module, *file)));
            system.module_loads.push((name_span, result.err()));
        }
        // Repeats to a fixed point, because a clone may itself be cloned.
        for _ in 0..clones.len() {
            for (original, clone) in &clones {
                let sources = children.iter().filter(|(name, _)| *name == Some(*original));
                children.extend(sources.map(|(_, file)| (Some(*clone), *file)).collect::<Vec<_>>());
            }
        }
        children
    }

    fn load_module(
        &mut self,
        file: FileId,
        beliefs: &[FileId],
        agents: &[usize],
    ) -> Option<AnalyzedModule> {
        let path = self.loader.files.file(file).path.clone();
        let program = self.loader.load_program(&path, None)?;
        let mut files: Vec<FileId> = program.get_files().iter().map(|(file, _)| *file).collect();
        files.extend(beliefs);
        for file in &files {
            let is_prolog = beliefs.contains(file)
                || FileType::Prolog.matches_path(&self.loader.files.file(*file).path);
            self.load_document(*file, is_prolog, &program);
        }
        Some(AnalyzedModule {
            language: program.get_language(),
            files,
            agents: agents.to_vec(),
            is_root: false,
            is_dynamic: false,
            is_spawned: false,
            parents: Vec::new(),
        })
    }

    /// Parses `file` again, because the trees of a `Program` keep only one fact per predicate.
    fn load_document(&mut self, file: FileId, is_prolog: bool, program: &Program) {
        if self.workspace.documents.contains_key(&file) {
            return;
        }
        let (text, language) = (&self.loader.files.file(file).text, program.get_language());
        let mut operators = program.get_operators().clone();
        let parsed = match is_prolog {
            true => syntax::parse_prolog(file, text, &mut operators),
            false => syntax::parse_program(language, file, text, &mut operators),
        };
        let errors = parsed
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error())
            .filter_map(Diagnostic::get_span);
        let symbols = SymbolIndex::from_file(&parsed.tree);
        let error_regions = ErrorRegions::new(text, &symbols, errors.collect());
        let includes = parsed.tree.includes.clone();
        let document = ParsedFile {
            language,
            tree: parsed.tree,
            symbols,
            error_regions,
            ..ParsedFile::default()
        };
        self.workspace.documents.insert(file, document);
        for include in &includes {
            self.resolve_reference(include, language.get_include_types());
        }
    }

    /// Resolves and reads the file `name` of an include or a declaration.
    fn resolve_reference(
        &mut self,
        name: &Spanned<String>,
        file_types: &[FileType],
    ) -> Option<FileId> {
        let path = self.loader.resolve_path(name.span.file, &name.value, file_types);
        let file = self.link_file(&path, name.span).ok();
        self.workspace.documents.get_mut(&name.span.file)?.is_incomplete |= file.is_none();
        file
    }

    /// Reads `path` and links `span` to it. On failure, returns the message without reporting it.
    fn link_file(&mut self, path: &Path, span: Span) -> Result<FileId, String> {
        let Some(file) = self.loader.read_file(path, Some(span)) else {
            return Err(self
                .loader
                .diagnostics
                .pop()
                .map(|error| error.message)
                .unwrap_or_default());
        };
        self.workspace.documents.entry(span.file).or_default().links.insert(span, file);
        Ok(file)
    }
}

/// Whether `text` contains the lowercase `word`, ignoring case.
fn has_word(text: &str, word: &str) -> bool {
    let text = text.to_lowercase();
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_word_character)
            && !text[start + word.len()..].starts_with(is_word_character)
    })
}
