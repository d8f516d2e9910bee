//! Breakpoints: events after which a run stops.

use super::explain::can_unify;
use super::view::SourceLine;
use super::{DebugError, Debugger};
use crate::agent::Event;
use crate::program::{Action, GroupKind};
use crate::syntax::parse_term;
use crate::system::Record;
use crate::term::Term;

/// A condition that pauses a run. It applies to every agent, except in [`Breakpoint::InModule`].
#[derive(Clone, Debug)]
pub enum Breakpoint {
    /// An action on this line executes or fails, or a rule that starts on the line is applied.
    Line(SourceLine),
    /// A fact that unifies with `pattern` is added or removed.
    Belief {
        /// The term that the fact must unify with.
        pattern: Term,
        /// `Some(true)` matches only additions, `Some(false)` only removals, and `None` both.
        is_addition: Option<bool>,
    },
    /// An action fails.
    Failure,
    /// Another breakpoint, restricted to the module with this full name.
    InModule(String, Box<Breakpoint>),
}

impl Breakpoint {
    pub(super) fn matches_record(&self, record: &Record) -> bool {
        let event = &record.event;
        match (self, event) {
            (Breakpoint::InModule(module, breakpoint), _) => {
                record.module.as_str() == module && breakpoint.matches_record(record)
            }
            (Breakpoint::Line(line), _) => {
                super::view::get_event_span(event).is_some_and(|span| line.contains_start(span))
            }
            (
                Breakpoint::Belief { pattern, is_addition: None | Some(true) },
                Event::BeliefAdded { clause: fact, .. },
            )
            | (
                Breakpoint::Belief { pattern, is_addition: None | Some(false) },
                Event::BeliefRemoved(fact),
            ) => pattern.functor() == fact.functor() && can_unify(pattern, fact),
            (Breakpoint::Failure, Event::Failed { .. } | Event::TryFailed { .. }) => true,
            _ => false,
        }
    }
}

impl Debugger {
    /// Parses `failure`, `LINE`, `FILE:LINE`, or a fact pattern with an optional `+` or `-`.
    pub fn read_breakpoint(&mut self, module: &str, text: &str) -> Result<Breakpoint, DebugError> {
        if matches!(text, "fail" | "failure") {
            return Ok(Breakpoint::Failure);
        }
        if let Some(line) = self.read_line(module, text)? {
            return self.line_breakpoint(line);
        }
        let is_addition = text.starts_with(['+', '-']).then(|| text.starts_with('+'));
        let pattern = self.read_term(module, &text[usize::from(is_addition.is_some())..])?;
        Ok(Breakpoint::Belief { pattern, is_addition })
    }

    /// Returns a breakpoint on `line`, or an error if no rule or action starts on it.
    pub fn line_breakpoint(&self, line: SourceLine) -> Result<Breakpoint, DebugError> {
        let programs = self.system.agents().flat_map(|(_, root)| super::view::iter_modules(root));
        let mut programs = programs.map(|module| module.get_program());
        // A file that belongs to no current module may belong to a released one.
        let program = programs
            .find(|program| program.get_files().iter().any(|(file, _)| *file == line.span.file));
        let has_code = program.is_none_or(|program| {
            let steps = program.steps.iter().filter(|step| match step.action {
                Action::Group(kind) => matches!(kind, GroupKind::Retry { .. }),
                _ => true,
            });
            let bodies = (program.pg_rules.iter().map(|rule| rule.body))
                .chain(program.pc_rules.values().flatten().map(|rule| rule.body))
                .chain(program.pr_rules.iter().map(|rule| rule.body));
            steps
                .map(|step| step.source.span)
                .chain(bodies.map(|body| body.span))
                .chain(program.extensions.goal_rules.iter().map(|rule| rule.span))
                .any(|span| line.contains_start(span))
        });
        has_code.then_some(Breakpoint::Line(line)).ok_or(DebugError::NoCodeOnLine(line.number))
    }

    /// Parses `text` as a term, with the operators of the program of `module`.
    pub fn read_term(&mut self, module: &str, text: &str) -> Result<Term, DebugError> {
        let file = self.register_input(text);
        Ok(parse_term(file, text, self.module(module)?.1.get_program().get_operators())?.term)
    }

    /// Parses `FILE:LINE`, or `LINE` in the main file of `module`. Returns `None` for other text.
    pub fn read_line(&self, module: &str, text: &str) -> Result<Option<SourceLine>, DebugError> {
        let (name, number) = text.rsplit_once(':').unwrap_or(("", text));
        let Ok(number) = number.parse() else { return Ok(None) };
        let module_file =
            self.module(module)?.1.get_program().get_files().first().map(|(file, _)| *file);
        let named_file = self.files().files().find(|(_, source)| source.path.ends_with(name));
        let file = if name.is_empty() { module_file } else { named_file.map(|(file, _)| file) };
        let file = file.ok_or_else(|| DebugError::UnknownFile(name.into()))?;
        let path = self.files().file(file).path.display().to_string();
        SourceLine::new(self.files(), file, number)
            .map(Some)
            .ok_or(DebugError::LineOutOfRange { path, line: number })
    }

    /// Adds `breakpoint`, and returns its number.
    pub fn add_breakpoint(&mut self, breakpoint: Breakpoint) -> u32 {
        self.last_breakpoint_number += 1;
        self.breakpoints.push((self.last_breakpoint_number, breakpoint));
        self.last_breakpoint_number
    }

    /// Removes the breakpoint with this number.
    pub fn remove_breakpoint(&mut self, number: u32) -> Result<(), DebugError> {
        let index = self.breakpoints.iter().position(|entry| entry.0 == number);
        self.breakpoints.remove(index.ok_or(DebugError::UnknownBreakpoint(number))?);
        Ok(())
    }

    /// Returns the breakpoints with their numbers.
    pub fn breakpoints(&self) -> &[(u32, Breakpoint)] {
        &self.breakpoints
    }
}
