//! The errors of debugger requests.

use crate::agent::Halt;
use crate::diagnostic::Diagnostic;

/// Why a request failed. A failed request leaves the state unchanged.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the error messages document the variants")]
pub enum DebugError {
    #[error("the input has a syntax error")]
    Syntax(Vec<Diagnostic>),
    #[error(transparent)]
    Halted(#[from] Box<Halt>),
    #[error("there is no agent or module `{0}`")]
    UnknownModule(String),
    #[error("there is no plan {0}")]
    UnknownPlan(u64),
    #[error("no file `{0}` has been loaded")]
    UnknownFile(String),
    #[error("`{path}` has no line {line}")]
    LineOutOfRange { path: String, line: usize },
    #[error("line {0} has no rule of this agent")]
    NoRuleOnLine(usize),
    #[error("line {0} has no rule or action")]
    NoCodeOnLine(usize),
    #[error("there is no breakpoint {0}")]
    UnknownBreakpoint(u32),
    #[error(
        "a message is `performative, content`, or `sender, performative, content`, or those with a language and an ontology before the content"
    )]
    InvalidMessage,
    #[error("an event is `event`, or `event, environment`")]
    InvalidEvent,
    #[error("a message or event cannot have variables")]
    NotGround,
    #[error("a query cannot change beliefs in the middle of a round")]
    InsideRound,
    #[error("there is no change to undo at or before this round")]
    NothingToUndo,
    #[error("there is no environment `{0}`")]
    UnknownEnvironment(String),
    #[error("the environment refused: {0}")]
    Environment(String),
}

impl From<Vec<Diagnostic>> for DebugError {
    fn from(errors: Vec<Diagnostic>) -> DebugError {
        DebugError::Syntax(errors)
    }
}

impl DebugError {
    /// Converts the error to diagnostics for display.
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        match self {
            DebugError::Syntax(errors) => errors,
            DebugError::Halted(halt) => vec![halt.diagnostic()],
            error => vec![Diagnostic::new_error("refused", error)],
        }
    }
}
