//! Creating environments from their declarations in a `.mas` file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::process::ProcessEnvironment;
use super::{AgentGroup, Project, Setup};
use crate::diagnostic::{Diagnostic, Span};
use crate::environments::{BuiltInEnvironment, EnvironmentParameters, Wumpus};
use crate::syntax::{EnvironmentDeclaration, Spanned};
use crate::system::{Environment, EnvironmentId, Fault, ResultFormat, System};
use crate::term::Symbol;

/// Environment settings from outside the `.mas` file.
#[derive(Clone, Debug, Default)]
pub struct EnvironmentOverrides {
    /// Assignments of the form `ENV.KEY=VALUE`.
    pub parameters: Vec<String>,
    /// The path of an edit script.
    pub edits: Option<PathBuf>,
}

impl Project {
    /// Applies `overrides`, unless loading has failed. Errors are added to the diagnostics.
    pub fn apply(&mut self, overrides: &EnvironmentOverrides) {
        if !self.has_errors() {
            overrides.parameters.iter().for_each(|assignment| self.set_parameter(assignment));
            overrides.edits.iter().for_each(|path| self.load_edits(path));
        }
    }

    /// Returns the built-in environment that `declaration` refers to, if any.
    pub fn built_in(&self, declaration: &EnvironmentDeclaration) -> Option<BuiltInEnvironment> {
        let programs = self.casts.iter().map(|group| &group.template.program);
        let name = Symbol::new(&declaration.name.value);
        let actions = programs.flat_map(|program| program.iter_external_actions(name));
        BuiltInEnvironment::from_declaration(declaration, actions)
    }

    /// Declares the host-supplied environment `name` for every agent, unless it is declared.
    pub fn declare_environment(&mut self, name: &str) {
        if self.environments.iter().any(|declaration| declaration.name.value == name) {
            return;
        }
        let id = EnvironmentId(self.environments.len());
        let name = Spanned { value: name.to_owned(), span: Span::default() };
        let (file, command, node, parameters) = Default::default();
        self.environments.push(EnvironmentDeclaration { name, file, command, node, parameters });
        self.casts
            .iter_mut()
            .for_each(|group| Arc::make_mut(&mut group.template).environments.push(id));
    }

    /// Applies an `assignment` of the form `ENV.KEY=VALUE`. Errors are added to the diagnostics.
    pub fn set_parameter(&mut self, assignment: &str) {
        let file = self.loader.files.add("--param", assignment);
        let slice_assignment = |range: std::ops::Range<usize>| Spanned {
            value: assignment[range.clone()].to_owned(),
            span: Span::new(file, range),
        };
        let parts =
            assignment.find('=').and_then(|equals| Some((assignment[..equals].find('.')?, equals)));
        let Some((dot, equals)) = parts else {
            let error =
                Diagnostic::new_error("invalid-parameter", "a parameter is set as `ENV.KEY=VALUE`");
            let span = Span::new(file, 0..assignment.len());
            return self.loader.diagnostics.push(error.with_label(span, ""));
        };
        if let Some(id) = self.resolve_environment(&slice_assignment(0..dot)) {
            self.add_parameter(
                id,
                slice_assignment(dot + 1..equals),
                slice_assignment(equals + 1..assignment.len()),
            );
        }
    }

    pub(crate) fn add_parameter(
        &mut self,
        environment: EnvironmentId,
        key: Spanned<String>,
        value: Spanned<String>,
    ) {
        self.environments[environment.0].parameters.push((key, value));
        self.read_environment_files();
    }

    /// Returns the ID of the environment `name`, or adds an error to the diagnostics.
    pub(crate) fn resolve_environment(&mut self, name: &Spanned<String>) -> Option<EnvironmentId> {
        let names: Vec<&str> =
            self.environments.iter().map(|entry| entry.name.value.as_str()).collect();
        let index = names.iter().position(|other| *other == name.value);
        if index.is_none() {
            let help = match names.join("`, `") {
                list if list.is_empty() => "environments are declared in a `.mas` file".to_owned(),
                list => format!("the `.mas` file declares `{list}`"),
            };
            let message = format!("there is no environment `{}`", name.value);
            let error =
                Diagnostic::new_error("undeclared-environment", message).with_label(name.span, "");
            self.loader.diagnostics.push(error.with_help(help));
        }
        index.map(EnvironmentId)
    }

    /// Adds the Wumpus map files to the source files. Their errors are reported at startup.
    pub(super) fn read_environment_files(&mut self) {
        let previous_count = self.loader.diagnostics.len();
        for declaration in self.environments.clone() {
            if self.built_in(&declaration) == Some(BuiltInEnvironment::Wumpus) {
                let file = declaration.name.span.file;
                let parameters = &mut collect_parameters(&declaration);
                BuiltInEnvironment::Wumpus.create_environment(parameters, &mut self.loader, file);
            }
        }
        // `file-name-case` is emitted only when a file is first read, so it must be kept.
        self.loader
            .diagnostics
            .extract_if(previous_count.., |diagnostic| diagnostic.code != "file-name-case")
            .for_each(drop);
    }

    /// Returns the environment diagnostics of a startup, without running any command. An unknown
    /// environment is only a warning here.
    pub fn check_environments(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        for (index, declaration) in self.environments.iter().enumerate() {
            let mut parameters = collect_parameters(declaration);
            diagnostics.extend(parameters.take_result_format().err());
            if let Some(kind) = self.built_in(declaration) {
                self.create_built_in_environment(
                    kind,
                    EnvironmentId(index),
                    parameters,
                    &mut diagnostics,
                );
            } else if declaration.command.is_none() {
                let severity = crate::diagnostic::Severity::Warning;
                diagnostics
                    .push(Diagnostic { severity, ..build_unknown_environment_error(declaration) });
            }
        }
        diagnostics
    }

    /// Adds each declared environment to `system`, creating it if `provide` returns `None`.
    pub(super) fn add_environments(
        &self,
        system: &mut System,
        setup: &Setup,
        provide: &mut dyn FnMut(&str) -> Option<Box<dyn Environment>>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<()> {
        for (index, declaration) in self.environments.iter().enumerate() {
            let (id, name) = (EnvironmentId(index), &declaration.name.value);
            let mut parameters = collect_parameters(declaration);
            let result_format: ResultFormat =
                parameters.take_result_format().map_err(|error| diagnostics.push(error)).ok()?;
            let environment = match (provide(name), self.built_in(declaration)) {
                (Some(provided), _) => provided,
                (None, Some(kind)) => {
                    self.create_built_in_environment(kind, id, parameters, diagnostics)?
                }
                (None, None) => {
                    let process = self.start_process(declaration, &parameters, setup);
                    Box::new(process.map_err(|error| diagnostics.push(error)).ok()?)
                }
            };
            system.add_environment(name, environment);
            system.set_result_format(id, result_format);
        }
        system.set_script(self.edits.clone());
        Some(())
    }

    fn create_built_in_environment(
        &self,
        kind: BuiltInEnvironment,
        id: EnvironmentId,
        mut parameters: EnvironmentParameters,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Box<dyn Environment>> {
        let mut agent_count = 0;
        let exceeds_limit = |group: &&AgentGroup| {
            agent_count += group.count.unwrap_or(1) as usize
                * usize::from(group.template.environments.contains(&id));
            agent_count > Wumpus::AGENT_LIMIT
        };
        if let Some(group) =
            self.casts.iter().find(exceeds_limit).filter(|_| kind == BuiltInEnvironment::Wumpus)
        {
            let message =
                format!("a Wumpus environment supports at most {} agents", Wumpus::AGENT_LIMIT);
            diagnostics.push(
                Diagnostic::new_error("too-many-agents", message).with_label(group.name.span, ""),
            );
            return None;
        }
        let mut loader = self.loader.clone();
        loader.diagnostics.clear();
        let file = self.environments[id.0].name.span.file;
        let environment = kind.create_environment(&mut parameters, &mut loader, file);
        diagnostics.append(&mut loader.diagnostics);
        environment
    }

    fn start_process(
        &self,
        declaration: &EnvironmentDeclaration,
        parameters: &EnvironmentParameters,
        setup: &Setup,
    ) -> Result<ProcessEnvironment, Diagnostic> {
        let name = &declaration.name.value;
        let Some(command) = &declaration.command else {
            return Err(build_unknown_environment_error(declaration));
        };
        if !setup.commands.allowed {
            let message =
                format!("the environment `{name}` would run the command `{}`", command.value);
            let help = "the command has your privileges; if you trust it, add `--allow-command`";
            return Err(Diagnostic::new_error("command-not-allowed", message)
                .with_label(command.span, "")
                .with_help(help));
        }
        let directory =
            Path::new(".").join(self.files().file(command.span.file).path.with_file_name(""));
        ProcessEnvironment::start_command(
            name,
            &command.value,
            &directory,
            parameters,
            &setup.commands,
            &setup.settings,
        )
        .map_err(|fault: Fault| {
            let message = format!("the environment `{name}` did not start: {fault}");
            let error = Diagnostic::new_error("environment", message).with_label(command.span, "");
            let mut error = error.with_lines_as_help();
            if error.help.is_none() && command.value.contains(".py") {
                error = error.with_help(
                    "a Python environment must end with a line such as `Garden().run()`",
                );
            }
            error
        })
    }
}

fn collect_parameters(declaration: &EnvironmentDeclaration) -> EnvironmentParameters {
    declaration.parameters.iter().cloned().collect()
}

fn build_unknown_environment_error(declaration: &EnvironmentDeclaration) -> Diagnostic {
    let reference = declaration.file.as_ref().unwrap_or(&declaration.name);
    let help = "duapl runs no Java, and has `blockworld.jar`, `WumpusEnv.jar` and `basic.jar` built in;\n\
                write any other environment as a program, and name it with `command=\"python3 world.py\"`\n\
                (`duapl new NAME --template python` creates an example)";
    let message = format!("there is no built-in environment for `{}`", reference.value);
    Diagnostic::new_error("unknown-environment", message)
        .with_label(reference.span, "")
        .with_help(help)
}
