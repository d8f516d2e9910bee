//! Parsing the terms and queries in the strings of a test file.

use super::test_file::{TomlString, build_file_error};
use crate::debug::split_agent_prefix;
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::syntax::{self, UserQuery, Variables};
use crate::system::{AgentId, System};
use crate::term::{Operators, Symbol, Term};

/// A string of a test file, or a suffix of such a string.
#[derive(Clone, Copy)]
pub(super) struct SpannedString<'a> {
    pub(super) text: &'a str,
    /// The span of `text` if `is_verbatim` (no escapes), and otherwise of the whole string literal.
    pub(super) span: Span,
    is_verbatim: bool,
}

/// The text of the test file, and its id in the project's `SourceMap`.
#[derive(Clone, Copy)]
pub(super) struct TestSource<'a> {
    pub(super) file: FileId,
    pub(super) text: &'a str,
}

impl<'a> TestSource<'a> {
    pub(super) fn locate_string(self, string: &'a TomlString) -> SpannedString<'a> {
        let (text, outer) = (string.get_ref().as_str(), string.span());
        let inner = outer.start + 1..outer.end.saturating_sub(1);
        let is_verbatim = self.text.get(inner.clone()) == Some(text);
        let span = Span::new(self.file, if is_verbatim { inner } else { outer });
        SpannedString { text, span, is_verbatim }
    }
}

impl<'a> SpannedString<'a> {
    pub(super) fn strip_prefix(self, prefix: &str) -> Option<SpannedString<'a>> {
        let text = self.text.strip_prefix(prefix)?;
        let start = self.span.start + if self.is_verbatim { prefix.len() as u32 } else { 0 };
        Some(SpannedString { text, span: Span { start, ..self.span }, ..self })
    }

    pub(super) fn build_error(self, message: impl ToString) -> Diagnostic {
        build_file_error(message, self.span)
    }

    /// Numbers each variable by its index in `names`, and appends new names.
    pub(super) fn parse_term(
        self,
        names: &mut Vec<Symbol>,
        operators: &Operators,
    ) -> Result<Term, Diagnostic> {
        let result = syntax::parse_term(self.span.file, self.text, operators);
        let clause = result.map_err(|errors| self.relocate_error(errors))?;
        let indexes = Vec::from_iter(clause.variables.iter().map(|variable| {
            let is_same = |name: &Symbol| *name == variable.name && name.as_str() != "_";
            names.iter().position(is_same).unwrap_or_else(|| {
                names.push(variable.name);
                names.len() - 1
            })
        }));
        Ok(clause.term.substitute(&mut |index| Term::Variable(indexes[index as usize] as u32)))
    }

    pub(super) fn parse_query(
        self,
        operators: &Operators,
    ) -> Result<(UserQuery, Variables), Diagnostic> {
        syntax::parse_user_query(self.span.file, self.text, operators)
            .map_err(|errors| self.relocate_error(errors))
    }

    /// Returns the first of `errors`, with its spans translated from `text` to the test file.
    fn relocate_error(self, errors: Vec<Diagnostic>) -> Diagnostic {
        let Some(mut error) = errors.into_iter().next() else {
            return self.build_error("cannot parse this string");
        };
        for label in &mut error.labels {
            let (start, end) =
                (self.span.start + label.span.start, self.span.start + label.span.end);
            label.span =
                if self.is_verbatim { Span { start, end, ..self.span } } else { self.span };
        }
        error
    }

    /// Returns the agent whose name is `text`.
    pub(super) fn resolve_agent(self, system: &System) -> Result<AgentId, Diagnostic> {
        self.find_agent(self.text, system)
    }

    /// Returns the agent of the `NAME: ` prefix, if any, and the remaining string.
    pub(super) fn split_agent_name(
        self,
        system: &System,
    ) -> Result<(Option<AgentId>, SpannedString<'a>), Diagnostic> {
        let prefix = split_agent_prefix(self.text, system);
        match prefix.and_then(|(name, rest)| {
            Some((name, self.strip_prefix(self.text.strip_suffix(rest)?)?))
        }) {
            Some((name, rest)) => Ok((Some(self.find_agent(name, system)?), rest)),
            None => Ok((None, self)),
        }
    }

    fn find_agent(self, name: &str, system: &System) -> Result<AgentId, Diagnostic> {
        system.find_agent(name).ok_or_else(|| {
            let names =
                Vec::from_iter(system.agents().take(10).map(|entry| entry.1.get_name().as_str()));
            let help = format!("the agents include {}", names.join(", "));
            self.build_error(format!("there is no agent `{name}`")).with_help(help)
        })
    }
}
