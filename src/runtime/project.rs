//! A program or `.mas` file with the files that it references, from which systems are started.

use std::path::Path;
use std::sync::Arc;

use super::CommandSettings;
use crate::agent::Settings;
use crate::cycle::Cycle;
use crate::diagnostic::{Diagnostic, FileId, SourceMap, Span};
use crate::program::{Loader, SourceProvider};
use crate::syntax::{self, AgentDeclaration, EnvironmentDeclaration, FileType, Spanned};
use crate::system::{AgentTemplate, Environment, EnvironmentId, ScriptedEdit, System};
use crate::term::Atom;

/// The loaded source files of a run. Loading executes nothing, and each [`Project::start`] returns
/// a new system.
#[derive(Clone)]
pub struct Project {
    /// Holds the source files and the diagnostics of loading.
    pub loader: Loader,
    /// The entry file, if it could be read.
    pub entry: Option<FileId>,
    /// Whether the entry file is a `.mas` file.
    pub is_mas: bool,
    /// The environments, in declaration order.
    pub environments: Vec<EnvironmentDeclaration>,
    /// The scripted edits to the environments.
    pub edits: Vec<ScriptedEdit>,
    /// The agent groups, in declaration order.
    pub casts: Vec<AgentGroup>,
}

/// The agents of one declaration.
#[derive(Clone)]
pub struct AgentGroup {
    /// The agent's name, or the common prefix of the names if `count` is set.
    pub name: Spanned<String>,
    /// The number of agents, if their names are numbered.
    pub count: Option<u32>,
    /// The node on which the agents run.
    pub node: Option<Spanned<String>>,
    /// The configuration that the agents share.
    pub template: Arc<AgentTemplate>,
}

impl AgentGroup {
    /// Iterates over the names of the agents.
    pub fn iter_names(&self) -> impl Iterator<Item = Atom> {
        (1..=self.count.unwrap_or(1)).map(|number| match self.count {
            Some(_) => Atom::new(&format!("{}{number}", self.name.value)),
            None => crate::term::Symbol::new(&self.name.value).into(),
        })
    }
}

/// Returns, for each declaration, whether all its agents run on other nodes.
type RemoteFilter<'a> = dyn Fn(&[AgentDeclaration]) -> Vec<bool> + 'a;

/// The settings with which a system starts.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Seed, limits and engine.
    pub settings: Settings,
    /// Overrides the deliberation cycle of every agent.
    pub cycle: Option<Cycle>,
    /// Whether and how environments in another process are started.
    pub commands: CommandSettings,
}

impl Project {
    /// Loads a `.2apl`, `.3apl` or `.pl` file as one agent called `main`, or a `.mas` file.
    /// A failure leaves a partially loaded project; see [`Project::has_errors`].
    pub fn load(sources: impl SourceProvider + 'static, path: &Path) -> Project {
        Project::load_with_remote_filter(sources, path, &|_| Vec::new())
    }

    pub(crate) fn load_with_remote_filter(
        sources: impl SourceProvider + 'static,
        path: &Path,
        find_remote: &RemoteFilter<'_>,
    ) -> Project {
        let (loader, is_mas) = (Loader::new(sources), FileType::Mas.matches_path(path));
        let (environments, edits, casts) = Default::default();
        let mut project = Project { loader, entry: None, is_mas, environments, edits, casts };
        if !Project::is_entry(path) {
            let message = format!("`{}` has an unsupported file extension", path.display());
            let help = "the name should end in `.2apl`, `.3apl`, `.mas` or `.pl`";
            let error = Diagnostic::new_error("unknown-extension", message).with_help(help);
            project.loader.diagnostics.push(error);
            return project;
        }
        project.entry = project.loader.read_file(path, None);
        match project.entry {
            Some(file) if is_mas => {
                project.load_mas(file, find_remote);
                project.read_environment_files();
            }
            Some(file) if let Some(program) = project.loader.load_program(path, None) => {
                let name = Spanned { value: "main".to_owned(), span: Span::new(file, 0..0) };
                let template = Arc::new(AgentTemplate::new(program));
                project.casts.push(AgentGroup { name, count: None, node: None, template });
            }
            _ => {}
        }
        project
    }

    /// Whether `path` has an extension that [`Project::load`] accepts.
    pub fn is_entry(path: &Path) -> bool {
        FileType::matches_any_type(FileType::LOADABLE, path)
    }

    fn load_mas(&mut self, file: FileId, find_remote: &RemoteFilter<'_>) {
        let parsed = syntax::parse_mas(file, &self.loader.files.file(file).text);
        self.loader.diagnostics.extend(parsed.diagnostics);
        self.environments = parsed.tree.environments;
        let mut remote_flags = find_remote(&parsed.tree.agents).into_iter();
        for declaration in parsed.tree.agents {
            let is_remote = remote_flags.next() == Some(true);
            let template = self.load_template(file, &declaration, is_remote).map(Arc::new);
            let AgentDeclaration { name, count, node, .. } = declaration;
            self.casts.extend(template.map(|template| AgentGroup { name, count, node, template }));
        }
    }

    fn load_template(
        &mut self,
        mas: FileId,
        declaration: &AgentDeclaration,
        is_remote: bool,
    ) -> Option<AgentTemplate> {
        let loader = &mut self.loader;
        let path = loader.resolve_path(mas, &declaration.file.value, FileType::PROGRAMS);
        let mut template =
            AgentTemplate::new(loader.load_program(&path, Some(declaration.file.span))?);
        let files = declaration.belief_files.iter().filter_map(|name| {
            let path = loader.resolve_path(mas, &name.value, &[FileType::Prolog]);
            loader.read_file(&path, Some(name.span))
        });
        let files: Vec<FileId> = files.collect();
        template.beliefs =
            loader.load_beliefs(&template.program, if is_remote { &[] } else { &files });
        let has_environment = |name: &String| {
            declaration.environments.as_ref().is_none_or(|names| names.contains(name))
        };
        template.environments = (0..self.environments.len())
            .map(EnvironmentId)
            .filter(|id| has_environment(&self.environments[id.0].name.value))
            .collect();
        if let Some(name) = &declaration.cycle {
            template.cycle = self.cycle(&name.value, Some(name.span))?;
        }
        Some(template)
    }

    /// Returns all source files that have been read.
    pub fn files(&self) -> &SourceMap {
        &self.loader.files
    }

    /// Returns the errors and warnings of loading.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.loader.diagnostics
    }

    /// Whether loading reported an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics().iter().any(Diagnostic::is_error)
    }

    /// Creates a system with new environments. Appends the errors and warnings of loading and
    /// startup to `diagnostics`, and returns `None` if there is an error.
    pub fn start(&self, setup: &Setup, diagnostics: &mut Vec<Diagnostic>) -> Option<System> {
        self.start_with(setup, &mut |_| None, diagnostics)
    }

    /// As [`Project::start`], but first calls `provide` with the name of each environment.
    pub fn start_with(
        &self,
        setup: &Setup,
        provide: &mut dyn FnMut(&str) -> Option<Box<dyn Environment>>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<System> {
        let mut loader = self.loader.clone();
        diagnostics.append(&mut loader.diagnostics);
        if self.has_errors() {
            return None;
        }
        let mut system = System::new(loader, self.entry, setup.settings.clone());
        self.add_environments(&mut system, setup, provide, diagnostics)?;
        system
            .reserve_agents(self.casts.iter().map(|group| group.count.unwrap_or(1) as usize).sum());
        for group in &self.casts {
            let template = match &setup.cycle {
                Some(cycle) => group.template.with_cycle(cycle),
                None => group.template.clone(),
            };
            for warning in template.cycle.warnings(&template.program) {
                if !diagnostics.contains(&warning) {
                    diagnostics.push(warning);
                }
            }
            let add_agent = |name| system.add_agent(name, &template).err();
            if let Some(duplicate) = group.iter_names().find_map(add_agent) {
                let error = Diagnostic::new_error("duplicate-agent", duplicate);
                diagnostics.push(error.with_label(group.name.span, ""));
                return None;
            }
        }
        Some(system)
    }
}
