//! The error types of the embedding API.

use crate::diagnostic::{Diagnostic, SourceMap};

/// An error of the embedding API. `Display` formats it as the `duapl` command does.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A program, setting, query or term is invalid.
    #[error("{0}")]
    Invalid(Report),
    /// A limit was exceeded or an environment failed. The state can still be read.
    #[error("{0}")]
    Aborted(Report),
    /// No agent has this name.
    #[error("there is no agent `{0}`")]
    UnknownAgent(String),
    /// No environment has this name.
    #[error("there is no environment `{0}`")]
    UnknownEnvironment(String),
    /// An environment refused an edit, for this reason.
    #[error("the edit was refused: {0}")]
    Refused(String),
    /// The content of a message contains a variable.
    #[error("the message content `{0}` contains a variable")]
    NotGround(String),
    /// A round has run since a query cursor was opened.
    #[error("the query was opened after round {opened}, but the simulation is at round {current}")]
    StaleCursor {
        /// The round count when the cursor was opened.
        opened: u64,
        /// The current round count.
        current: u64,
    },
}

/// Delegates to `Display`, since `unwrap` and a failing `main` print the `Debug` format.
impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

/// Diagnostics with their source files. `Display` renders the annotated source lines.
#[derive(Clone, Debug)]
pub struct Report {
    /// The errors or warnings, in order of detection.
    pub diagnostics: Vec<Diagnostic>,
    /// The source files that the spans refer to.
    pub files: SourceMap,
}

impl Report {
    pub(super) fn new(diagnostics: Vec<Diagnostic>, files: &SourceMap) -> Report {
        Report { diagnostics, files: files.clone() }
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let texts = self.diagnostics.iter().map(|entry| entry.render(&self.files, false));
        formatter.write_str(&Vec::from_iter(texts).join("\n\n"))
    }
}
