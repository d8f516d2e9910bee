//! An explanation as data, as indented text and as JSON.

use std::fmt::Write;

use serde_json::{Value, json};

use super::Finding;
use crate::agent::Goal;
use crate::debug::view::format_location;
use crate::diagnostic::{SourceMap, Span};
use crate::term::{Atom, Term};

/// A finding, its source span, and the explanations that support it.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The statement, which `Display` formats as a sentence.
    pub finding: Finding,
    /// The span of the rule, step or literal that `finding` describes.
    pub span: Option<Span>,
    /// The child explanations: reasons and details.
    pub because: Vec<Explanation>,
    /// The module name, and the item whose provenance `Debugger::add_history` looks up.
    pub(super) subject: Option<(Atom, HistorySubject)>,
}

/// A fact or goal that may have been added or removed during the run.
#[derive(Clone, Debug)]
pub(super) enum HistorySubject {
    /// The span is set if the fact is an initial belief.
    Fact(Term, Option<Span>),
    /// No fact unifies with this pattern.
    MissingFact(Term),
    Goal(Goal),
    /// No goal has atoms that unify with these.
    MissingGoal(Vec<Term>),
}

impl From<Finding> for Explanation {
    fn from(finding: Finding) -> Explanation {
        Explanation { finding, span: None, because: Vec::new(), subject: None }
    }
}

impl Finding {
    pub(super) fn with_reasons(
        self,
        reasons: impl IntoIterator<Item = Explanation>,
    ) -> Explanation {
        Explanation::from(self).with_reasons(reasons)
    }

    pub(super) fn with_span(self, span: Span) -> Explanation {
        Explanation { span: Some(span), ..self.into() }
    }
}

impl Explanation {
    pub(super) fn with_reasons(
        mut self,
        reasons: impl IntoIterator<Item = Explanation>,
    ) -> Explanation {
        self.because.extend(reasons);
        self
    }

    /// Returns one line per finding, with reasons indented. A location is printed only if it
    /// differs from the parent's.
    pub fn render(&self, files: &SourceMap) -> String {
        let mut text = String::new();
        let mut pending = vec![(self, 0, None)];
        while let Some((explanation, depth, parent_location)) = pending.pop() {
            let location = explanation.span.and_then(|span| format_location(files, span));
            _ = write!(text, "{:1$}{2}", "", 2 * depth, explanation.finding);
            if let Some(location) = location.as_ref().filter(|_| location != parent_location) {
                _ = write!(text, "  ({location})");
            }
            text.push('\n');
            let location = location.or(parent_location);
            let reasons = explanation.because.iter().rev();
            pending.extend(reasons.map(|reason| (reason, depth + 1, location.clone())));
        }
        text
    }

    /// Returns an object with the finding's `kind` and fields, and `text`, `place` and `because`.
    pub fn to_json(&self, files: &SourceMap) -> Value {
        let mut value = json!(self.finding);
        value["text"] = self.finding.to_string().into();
        value["place"] = json!(self.span.filter(|span| format_location(files, *span).is_some()).map(|span| {
            let location = files.locate(span);
            let (file, path) = (span.file.0, location.path.display().to_string());
            json!({"file": file, "path": path, "line": location.line, "column": location.column, "start": span.start, "end": span.end})
        }));
        value["because"] = self.because.iter().map(|reason| reason.to_json(files)).collect();
        value
    }
}
