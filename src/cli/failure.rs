//! Exit statuses and command errors.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, SourceMap};
use crate::runtime::Stop;
use crate::trace::TraceError;

use super::console;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ExitStatus {
    Success = 0,
    /// A query has no solution, a test failed, or compared runs differ.
    Negative = 1,
    Error = 2,
    Interrupted = 130,
}

impl From<&Stop> for ExitStatus {
    fn from(stop: &Stop) -> ExitStatus {
        match stop {
            Stop::Idle | Stop::Halted | Stop::MaxRounds => ExitStatus::Success,
            Stop::Interrupted => ExitStatus::Interrupted,
            Stop::Aborted(_) => ExitStatus::Error,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    #[error("the errors have already been reported")]
    Reported,
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Usage(String),
    #[error("cannot write to standard output: {0}")]
    Output(#[from] io::Error),
    #[error("cannot write `{}`: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("cannot read `{}`: {}", .0.display(), .1)]
    Trace(PathBuf, TraceError),
}

impl CommandError {
    /// Returns a `map_err` function for errors in writing `path`.
    pub(super) fn wrap_write_error(path: &Path) -> impl Fn(io::Error) -> CommandError {
        move |error| CommandError::File(path.into(), error)
    }

    pub(super) fn report_diagnostics(
        diagnostics: &[Diagnostic],
        files: &SourceMap,
    ) -> CommandError {
        console::print_diagnostics(diagnostics, files);
        CommandError::Reported
    }

    pub(super) fn report_error(self) -> ExitStatus {
        let code = match &self {
            CommandError::Reported => return ExitStatus::Error,
            CommandError::Interrupted => return ExitStatus::Interrupted,
            CommandError::Output(error) if error.kind() == ErrorKind::BrokenPipe => {
                return ExitStatus::Success;
            }
            CommandError::Trace(..) => "unreadable-trace",
            CommandError::Usage(_) => "usage",
            CommandError::Output(_) | CommandError::File(..) => "unwritable",
        };
        console::print_diagnostics(&[Diagnostic::new_error(code, self)], &SourceMap::default());
        ExitStatus::Error
    }
}
