//! The commands of `duapl repl`. The caller handles the terminal.

mod change_commands;
mod commands;
mod event_printer;
mod input;
mod run_commands;
mod show_commands;

use std::path::{Path, PathBuf};

use event_printer::EventPrinter;
pub use input::{CompletionIndex, is_input_complete};

use crate::debug::{DebugError, DebugQueryCursor, Debugger, Explanation, split_agent_prefix};
use crate::diagnostic::{Diagnostic, SourceMap, format_count};
use crate::program::InMemory;
use crate::runtime::{Disk, EnvironmentOverrides, Project, Setup};
use crate::system::{Observer, Record};

/// The output of a session. As an [`Observer`] it receives warnings and what queries write.
pub trait ReplOutput: Observer {
    fn print_line(&mut self, text: &str);

    fn print_diagnostics(&mut self, diagnostics: &[Diagnostic], files: &SourceMap);

    fn print_explanation(&mut self, explanation: &Explanation, files: &SourceMap) {
        self.print_line(explanation.render(files).trim_end());
    }

    /// Prints a solution that may not be the last. Returns how many more the user requests.
    fn print_solution(&mut self, text: &str) -> SolutionRequest {
        self.print_line(text);
        SolutionRequest::All
    }

    /// Returns whether ANSI colours may be used.
    fn has_colour(&self) -> bool {
        false
    }
}

/// How many further solutions the user requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SolutionRequest {
    None,
    Next,
    /// All, up to `ReplOptions::limit`.
    All,
}

/// The options for loading, starting and displaying programs.
#[derive(Clone, Debug)]
pub struct ReplOptions {
    pub disk: Disk,
    /// The parameters and edits for the environments of each file.
    pub overrides: EnvironmentOverrides,
    pub setup: Setup,
    /// The name or file of a cycle that overrides that of every agent.
    pub cycle: Option<String>,
    /// The maximum number of solutions, or lines of a list, that one command prints.
    pub limit: usize,
}

/// An interactive session.
pub struct Repl {
    options: ReplOptions,
    /// The path last passed to `load_program`, even if loading failed.
    path: Option<PathBuf>,
    project: Project,
    debugger: Debugger,
    /// The full name of the module that commands apply to.
    module: String,
    /// Each breakpoint's number and text, so that it can be set again after `:reload`.
    breakpoints: Vec<(u32, String)>,
    load_count: u32,
    has_quit: bool,
}

/// Why a command failed.
enum ReplError {
    Debugger(DebugError),
    /// The argument does not match the command's usage string.
    Usage,
    Message(String),
    AlreadyReported,
}

impl From<DebugError> for ReplError {
    fn from(error: DebugError) -> ReplError {
        ReplError::Debugger(error)
    }
}

type CommandResult = Result<(), ReplError>;

impl Repl {
    /// Creates a session with one agent, `main`, that has an empty program.
    pub fn new(options: ReplOptions, output: &mut dyn ReplOutput) -> Option<Repl> {
        let project =
            Project::load(InMemory::from_iter([("empty.2apl", "")]), "empty.2apl".as_ref());
        let setup = Setup { settings: options.setup.settings.clone(), ..Setup::default() };
        let debugger = start_debugger(&project, &setup, output)?;
        let (path, breakpoints, load_count, has_quit) = Default::default();
        let module = "main".into();
        Some(Repl { options, path, project, debugger, module, breakpoints, load_count, has_quit })
    }

    /// Restarts with the file at `path`. On errors, prints them, keeps the old program and returns
    /// `false`.
    pub fn load_program(&mut self, path: &Path, output: &mut dyn ReplOutput) -> bool {
        let is_same_file = self.path.replace(path.into()).as_deref() == Some(path);
        let mut project = Project::load(self.options.disk.clone(), path);
        project.apply(&self.options.overrides);
        let cycle = self.options.cycle.as_ref().and_then(|name| project.cycle(name, None));
        let setup = Setup { cycle, ..self.options.setup.clone() };
        let Some(debugger) = start_debugger(&project, &setup, output) else { return false };
        (self.project, self.debugger, self.load_count) = (project, debugger, self.load_count + 1);
        self.ensure_module_exists();
        for (_, text) in std::mem::take(&mut self.breakpoints).into_iter().filter(|_| is_same_file)
        {
            if self.add_breakpoint(&text).is_err() {
                output.print_line(&format!(
                    "The breakpoint `{text}` is no longer valid, and has been removed."
                ));
            }
        }
        true
    }

    /// Returns the module and the number of completed rounds, with `+` if the next round has begun.
    pub fn format_prompt(&self) -> String {
        let marker = if self.debugger.is_inside_round() { "+" } else { "" };
        format!("{}@{}{marker}> ", self.module, self.debugger.round())
    }

    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    pub(crate) fn get_path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn get_load_count(&self) -> u32 {
        self.load_count
    }

    pub(crate) fn get_debugger(&self) -> &Debugger {
        &self.debugger
    }

    pub(crate) fn get_debugger_mut(&mut self) -> &mut Debugger {
        &mut self.debugger
    }

    pub(crate) fn get_current_module(&self) -> &str {
        &self.module
    }

    /// Selects the module `name`, with the fallback of `ensure_module_exists`.
    pub(crate) fn set_module(&mut self, name: &str) {
        name.clone_into(&mut self.module);
        self.ensure_module_exists();
    }

    /// Executes a `:command`, or evaluates a query.
    pub fn execute_input(&mut self, input: &str, output: &mut dyn ReplOutput) {
        self.debugger.take_interrupt();
        let input = input::strip_input(input);
        let get_last_change = |repl: &Repl| repl.debugger.changes().last().map(|(round, _)| round);
        let last_change = get_last_change(self);
        let result = match input.strip_prefix(':') {
            _ if input.is_empty() => Ok(()),
            Some(command) => self.execute_command(command, output),
            None if input == "halt" => self.quit_session("", output),
            None => {
                self.reject_bare_command(&input).and_then(|()| self.execute_query(&input, output))
            }
        };
        let diagnostics = match result {
            Err(ReplError::Debugger(DebugError::Halted(halt))) if halt.is_interruption() => {
                output.print_line("Interrupted.");
                Vec::new()
            }
            Err(ReplError::Debugger(error)) => error.into_diagnostics(),
            Err(ReplError::Message(message)) => vec![Diagnostic::new_error("usage", message)],
            Ok(()) | Err(ReplError::Usage | ReplError::AlreadyReported) => Vec::new(),
        };
        output.print_diagnostics(&diagnostics, self.debugger.files());
        if get_last_change(self) < last_change && self.debugger.has_replaced_changes() {
            output.print_line("Your later changes have been removed. `:undo` restores them.");
        }
        self.ensure_module_exists();
    }

    /// If the current module does not exist, selects its nearest ancestor, or else the first agent.
    fn ensure_module_exists(&mut self) {
        while self.debugger.module(&self.module).is_err() {
            let Some(end) = self.module.rfind('.') else {
                let first = self.debugger.system().agents().next();
                self.module = first.map_or(String::new(), |(_, root)| root.get_name().to_string());
                return;
            };
            self.module.truncate(end);
        }
    }

    fn create_printer<'a>(&self, output: &'a mut dyn ReplOutput) -> EventPrinter<'a> {
        EventPrinter::new(output, self.project.is_mas)
    }

    /// Returns the module that `agent: text` names, or else the current module, and the text.
    fn resolve_module<'t>(&self, argument: &'t str) -> (String, &'t str) {
        let prefix = split_agent_prefix(argument, self.debugger.system());
        prefix.map_or((self.module.clone(), argument), |(module, text)| (module.into(), text))
    }

    fn execute_query(&mut self, argument: &str, output: &mut dyn ReplOutput) -> CommandResult {
        let (module, text) = self.resolve_module(argument);
        let mut cursor = self.debugger.ask(&module, text)?;
        let (mut request, mut unprompted_count) = (SolutionRequest::Next, 0);
        for count in 0u64.. {
            let mut printer = self.create_printer(output);
            let solution = self.debugger.next_answer(&mut cursor, &mut printer)?;
            match solution.map(|solution| solution.to_string()) {
                None if count > 0 && request == SolutionRequest::All => break,
                None if count > 0 => output.print_line("false"),
                None => self.print_query_failure("false", &cursor, output),
                Some(_) if unprompted_count == self.options.limit => {
                    output.print_line(&format!(
                        "... and more. The limit is {unprompted_count} solutions; \
                         `:limit N` changes it."
                    ));
                }
                // The query has no variables to print, so further solutions would be identical.
                Some(solution) if cursor.is_closed() => output.print_line(&solution),
                Some(solution) => {
                    match request {
                        SolutionRequest::All => output.print_line(&solution),
                        _ => request = output.print_solution(&solution),
                    }
                    unprompted_count += usize::from(request == SolutionRequest::All);
                    if request != SolutionRequest::None && !self.debugger.take_interrupt() {
                        continue;
                    }
                }
            }
            break;
        }
        Ok(())
    }

    /// Prints `message`, and a warning for each undefined predicate that the query calls.
    fn print_query_failure(
        &self,
        message: &str,
        cursor: &DebugQueryCursor,
        output: &mut dyn ReplOutput,
    ) {
        output.print_line(message);
        let warnings = self.debugger.warn_of_undefined_predicates(cursor);
        output.print_diagnostics(&warnings, self.debugger.files());
    }

    fn execute_why_command(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (module, text) = self.resolve_module(argument);
        let explanations = self.debugger.why(&module, require_argument(text)?)?;
        if explanations.is_empty() {
            output.print_line("true");
        }
        self.print_explanations(&explanations, output);
        Ok(())
    }

    fn execute_whynot_command(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (module, text) = self.resolve_module(argument);
        let explanations = self.debugger.why_not(&module, text)?;
        self.print_explanations(&explanations, output);
        Ok(())
    }

    fn print_explanations(&self, explanations: &[Explanation], output: &mut dyn ReplOutput) {
        for explanation in explanations {
            output.print_explanation(explanation, self.debugger.files());
        }
    }

    fn quit_session(&mut self, _: &str, _: &mut dyn ReplOutput) -> CommandResult {
        self.has_quit = true;
        Ok(())
    }
}

fn start_debugger(
    project: &Project,
    setup: &Setup,
    output: &mut dyn ReplOutput,
) -> Option<Debugger> {
    let mut diagnostics = Vec::new();
    let system = project.start(setup, &mut diagnostics);
    output.print_diagnostics(&diagnostics, project.files());
    Debugger::new(system?, &mut EventPrinter::new(output, project.is_mas))
        .inspect_err(|halt| output.print_diagnostics(&[halt.diagnostic()], project.files()))
        .ok()
}

fn require_argument(argument: &str) -> Result<&str, ReplError> {
    Some(argument).filter(|text| !text.is_empty()).ok_or(ReplError::Usage)
}

/// Parses `argument` as an unsigned integer, or returns `default` if it is empty.
fn parse_count(argument: &str, default: Option<u64>) -> Result<u64, ReplError> {
    if argument.is_empty() { default } else { argument.parse().ok() }.ok_or(ReplError::Usage)
}

/// Returns `[module] ` if `shows_agent_names`, and otherwise an empty string.
fn format_module_prefix(record: &Record, shows_agent_names: bool) -> String {
    let name = record.module.as_str();
    if shows_agent_names { format!("[{name}] ") } else { String::new() }
}
