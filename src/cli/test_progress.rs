//! The results of `duapl test` so far. A thread cannot be killed, so after a test that ignores the
//! interrupt flag the command restarts itself with these results on its standard input.

use std::io::{self, Read, Seek, Write};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::resource_limits::UnresponsivePolicy;
use super::signals;
use crate::agent::Halt;
use crate::diagnostic::SourceMap;
use crate::testing::{Coverage, JunitCase};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct TestProgress {
    /// While a test runs, the last result is its placeholder.
    pub(super) results: Vec<JunitCase>,
    pub(super) coverage: Option<Coverage>,
    pub(super) is_interrupted: bool,
}

impl TestProgress {
    pub(super) fn read_from_stdin() -> io::Result<TestProgress> {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }

    /// Fails the current test with `halt`, and runs the remaining tests in a new process image.
    fn restart_process(&mut self, halt: &Halt, elapsed: Duration) -> io::Result<()> {
        self.is_interrupted = signals::has_received_signal();
        if let Some(result) = self.results.last_mut() {
            let diagnostic = halt.diagnostic();
            let report = diagnostic.render(&SourceMap::default(), true) + "\n\n";
            (result.time, result.problem) = (elapsed, Some((diagnostic.message, report)));
        }
        let mut file = tempfile::tempfile()?;
        file.write_all(&postcard::to_vec(self).map_err(io::Error::other)?)?;
        file.rewind()?;
        let options = std::env::args_os().skip(2).filter(|argument| argument != "--resume");
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["test", "--resume"]).args(options).stdin(file);
        cfg_select! {
            unix => Err(std::os::unix::process::CommandExt::exec(&mut command)),
            _ => std::process::exit(command.status()?.code().unwrap_or(super::ExitStatus::Error as i32)),
        }
    }
}

/// Shared with the watchdog thread.
#[derive(Clone)]
pub(super) struct SharedProgress(Arc<Mutex<TestProgress>>);

impl SharedProgress {
    pub(super) fn new(progress: TestProgress) -> SharedProgress {
        SharedProgress(Arc::new(Mutex::new(progress)))
    }

    pub(super) fn lock_progress(&self) -> MutexGuard<'_, TestProgress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn create_restart_policy(&self) -> UnresponsivePolicy {
        let progress = self.clone();
        // If the restart fails, the watchdog reports `halt` and exits.
        UnresponsivePolicy::Call(Box::new(move |halt, elapsed| {
            progress.lock_progress().restart_process(halt, elapsed).ok();
        }))
    }
}
