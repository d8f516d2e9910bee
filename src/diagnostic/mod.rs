//! Source spans, and errors and warnings as data.

mod confusables;
mod formatting;
mod quoting;
mod render;
pub(crate) mod source;
mod spelling;

pub(crate) use confusables::{Markup, describe_confusable, is_white_space};
pub(crate) use formatting::format_count;
pub(crate) use formatting::truncate_text;
pub(crate) use quoting::quote_text;
pub(crate) use source::{FileId, SourceFile};
pub use source::{SourceMap, Span};
pub(crate) use spelling::compute_edit_distance;

/// Whether a diagnostic stops a program from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The program runs, but may not behave as intended.
    Warning,
    /// The program is rejected, or the run is aborted.
    Error,
}

/// An error or warning about a program. Each phase converts its typed errors to this type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// A stable name for this kind of problem, such as `unclosed-quote`.
    pub code: &'static str,
    /// One sentence, in lower case and without a full stop.
    pub message: String,
    /// The relevant source spans. The first is the primary span.
    pub labels: Vec<Label>,
    /// A suggested fix.
    pub help: Option<String>,
}

/// An annotated source span.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// The annotated span.
    pub span: Span,
    /// The annotation, which may be empty.
    pub text: String,
}

impl Diagnostic {
    /// Creates an error without labels.
    pub fn new_error(code: &'static str, message: impl ToString) -> Diagnostic {
        let message = message.to_string();
        Diagnostic { severity: Severity::Error, code, message, labels: Vec::new(), help: None }
    }

    /// Creates a warning without labels.
    pub fn new_warning(code: &'static str, message: impl ToString) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::new_error(code, message) }
    }

    /// Adds a label with `text` at `span`.
    #[must_use]
    pub fn with_label(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        self.labels.push(Label { span, text: text.into() });
        self
    }

    /// Sets the suggested fix.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }

    /// Moves all lines of the message but the first into the help.
    #[must_use]
    pub fn with_lines_as_help(self) -> Diagnostic {
        let Some((first, rest)) = self.message.split_once('\n') else { return self };
        Diagnostic { message: first.into(), help: Some(rest.into()), ..self }
    }

    /// Whether this is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Returns the primary span, if the diagnostic has a label.
    pub fn get_span(&self) -> Option<Span> {
        self.labels.first().map(|label| label.span)
    }
}
