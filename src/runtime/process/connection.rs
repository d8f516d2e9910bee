//! Request and reply lines to and from a child process.
//!
//! The calling thread writes and reads, which gives the lowest latency. A watchdog thread kills a
//! child that exceeds the timeout, which unblocks the caller.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::CommandSettings;
use super::group::{ProcessGroup, Streams};
use super::protocol::{NumberedRequest, ProcessReply, ProcessRequest};
use crate::system::{Fault, sanitize_line};
use crate::term::parse_json;

/// The maximum size of one reply, in bytes.
pub const REPLY_SIZE_LIMIT: u64 = 64 << 20;

/// How long a child may take to exit after its standard input closes, or to reply after Ctrl-C.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(50);
const MAX_STDERR_LINES: usize = 10;
const MAX_QUOTED_BYTES: usize = 500;

/// The variables that authenticate duapl to a NATS server. A child does not inherit them.
const CREDENTIAL_VARIABLES: [&str; 7] = [
    "NATS_USER",
    "NATS_PASSWORD",
    "NATS_TOKEN",
    "NATS_CREDS",
    "NATS_NKEY",
    "NATS_CERT",
    "NATS_KEY",
];

const PYTHON_PACKAGE: [(&str, &str); 2] = [
    ("__init__.py", include_str!("../../../python/duapl/__init__.py")),
    ("_world.py", include_str!("../../../python/duapl/_world.py")),
];

/// A violation of the protocol by the child.
#[derive(Debug, thiserror::Error)]
pub(super) enum ProtocolError {
    #[error("the process exited without a reply ({0})")]
    Exited(ExitStatus),
    #[error("the process closed its standard input or output")]
    StreamClosed,
    #[error("the process sent no reply in {} s (see `--command-timeout`)", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("the request was interrupted")]
    Interrupted,
    #[error("the process wrote a line of more than {} MB", REPLY_SIZE_LIMIT >> 20)]
    ReplyTooLarge,
    #[error("the process wrote `{line}`, which is not a valid reply: {cause}")]
    InvalidReply { line: String, cause: String },
    #[error("{0}")]
    Reported(String),
    #[error("expected protocol version {v}, received {0}", v = super::PROTOCOL_VERSION)]
    VersionMismatch(String),
    #[error("the process raised an event for the unregistered agent `{0}`")]
    UnregisteredAgent(String),
    #[error("the process refused a request that cannot be refused: {0}")]
    UnexpectedRefusal(String),
    #[error("`events` in the reply to `start` or `state` is not allowed")]
    UnexpectedEvents,
}

pub(super) struct Connection {
    stdin: Option<Box<dyn Write + Send>>,
    stdout: BufReader<Box<dyn Read + Send>>,
    line: Vec<u8>,
    request_count: u64,
    child: Arc<Mutex<ChildState>>,
    stderr_thread: JoinHandle<()>,
    stderr_tail: Arc<Mutex<VecDeque<String>>>,
    /// Contains the Python package, so that an environment needs nothing installed.
    _python_path: TempDir,
}

/// The state that the caller shares with the watchdog thread.
struct ChildState {
    group: ProcessGroup,
    /// The age of the pending request, if there is one.
    request_age: Option<Duration>,
    /// Why the watchdog killed the child.
    kill_reason: Option<ProtocolError>,
}

impl Connection {
    /// Starts `command_line` in `directory` for the environment `name`.
    pub(super) fn spawn_child(
        name: &str,
        command_line: &str,
        directory: &Path,
        commands: &CommandSettings,
        interrupt: Arc<AtomicBool>,
    ) -> io::Result<Connection> {
        let python_path = TempDir::with_prefix("duapl-")?;
        let package = python_path.path().join("duapl");
        std::fs::create_dir(&package)?;
        for (file_name, text) in PYTHON_PACKAGE {
            std::fs::write(package.join(file_name), text)?;
        }
        let inherited = std::env::var_os("PYTHONPATH");
        let paths = inherited.iter().flat_map(std::env::split_paths);
        let paths = std::env::join_paths(paths.chain([python_path.path().into()]));
        let paths = paths.map_err(io::Error::other)?;
        let (group, Streams { stdin, stdout, stderr }) =
            ProcessGroup::spawn_command(command_line, |command| {
                command.current_dir(directory).env("PYTHONPATH", paths);
                CREDENTIAL_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
            })?;

        let stderr_tail = Arc::default();
        let (name, show_line, tail) =
            (name.to_owned(), commands.show_line, Arc::clone(&stderr_tail));
        let stderr_thread = thread::Builder::new()
            .spawn(move || forward_stderr(stderr, &tail, |line| show_line(&name, line)))?;
        let child =
            Arc::new(Mutex::new(ChildState { group, request_age: None, kill_reason: None }));
        let (weak_child, timeout) = (Arc::downgrade(&child), commands.timeout);
        thread::Builder::new().spawn(move || run_watchdog(&weak_child, timeout, &interrupt))?;
        Ok(Connection {
            stdin: Some(stdin),
            stdout: BufReader::new(stdout),
            line: Vec::new(),
            request_count: 0,
            child,
            stderr_thread,
            stderr_tail,
            _python_path: python_path,
        })
    }

    /// Sends `request` and reads its reply.
    pub(super) fn send_request(
        &mut self,
        request: &ProcessRequest,
    ) -> Result<ProcessReply, ProtocolError> {
        self.request_count += 1;
        lock_mutex(&self.child).request_age = Some(Duration::ZERO);
        let write_result = self.write_request(request);
        self.line.clear();
        // Read even if the write failed: the child may have written an `error` reply and exited.
        let read_result =
            self.stdout.by_ref().take(REPLY_SIZE_LIMIT + 1).read_until(b'\n', &mut self.line);
        let mut child = lock_mutex(&self.child);
        child.request_age = None;
        if let Some(kill_reason) = child.kill_reason.take() {
            return Err(kill_reason);
        }
        drop(child);
        if self.line.len() as u64 > REPLY_SIZE_LIMIT {
            return Err(ProtocolError::ReplyTooLarge);
        }
        if self.line.is_empty() || read_result.is_err() {
            let status = self.wait_for_exit();
            return Err(status.map_or(ProtocolError::StreamClosed, ProtocolError::Exited));
        }
        let reply: ProcessReply =
            parse_json(&self.line).map_err(|error| self.reject_reply(error))?;
        match reply.error {
            Some(error) => Err(ProtocolError::Reported(error)),
            None if reply.id != Some(self.request_count) => {
                Err(self.reject_reply(format_args!("expected `id` {}", self.request_count)))
            }
            None if !reply.events.is_empty()
                && matches!(request, ProcessRequest::Start { .. } | ProcessRequest::State) =>
            {
                Err(ProtocolError::UnexpectedEvents)
            }
            None => write_result.map(|()| reply).map_err(|_| ProtocolError::StreamClosed),
        }
    }

    fn write_request(&mut self, request: &ProcessRequest) -> io::Result<()> {
        self.line.clear();
        serde_json::to_writer(
            &mut self.line,
            &NumberedRequest { id: self.request_count, request },
        )?;
        self.line.push(b'\n');
        self.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&self.line)
    }

    fn reject_reply(&self, cause: impl ToString) -> ProtocolError {
        ProtocolError::InvalidReply {
            line: quote_line(self.line.trim_ascii()),
            cause: quote_line(cause.to_string().as_bytes()),
        }
    }

    /// Kills the child, and returns `error` with the last lines of its standard error.
    pub(super) fn abort_child(&mut self, error: &ProtocolError) -> Fault {
        self.kill_child();
        let mut text = sanitize_line(&error.to_string());
        let lines = lock_mutex(&self.stderr_tail);
        if !lines.is_empty() {
            text += "\nthe last lines on standard error were:";
            text.extend(lines.iter().flat_map(|line| ["\n", line]));
        }
        Fault(text)
    }

    fn wait_for_exit(&mut self) -> Option<ExitStatus> {
        self.stdin = None;
        poll_during_grace_period(|| lock_mutex(&self.child).group.poll_exit_status())
    }

    fn kill_child(&mut self) {
        lock_mutex(&self.child).group.kill_all_processes();
        poll_during_grace_period(|| self.stderr_thread.is_finished().then_some(()));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.wait_for_exit();
        self.kill_child();
    }
}

fn poll_during_grace_period<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let start_time = Instant::now();
    loop {
        match poll() {
            None if start_time.elapsed() < GRACE_PERIOD => thread::sleep(Duration::from_millis(1)),
            result => return result,
        }
    }
}

/// Kills the child when a request exceeds `timeout`. The age of a request is a sum of intervals,
/// so the time for which duapl itself is suspended does not count.
fn run_watchdog(child: &Weak<Mutex<ChildState>>, timeout: Duration, interrupt: &AtomicBool) {
    loop {
        thread::sleep(WATCHDOG_INTERVAL);
        let Some(child) = child.upgrade() else { return };
        let mut child = lock_mutex(&child);
        let Some(age) = child.request_age else { continue };
        child.request_age = Some(age + WATCHDOG_INTERVAL);
        child.kill_reason = Some(match child.group.poll_exit_status() {
            // A descendant may still hold standard output open.
            Some(status) if age > GRACE_PERIOD => ProtocolError::Exited(status),
            _ if age > GRACE_PERIOD && interrupt.load(Ordering::Relaxed) => {
                ProtocolError::Interrupted
            }
            _ if age >= timeout => ProtocolError::TimedOut(timeout),
            _ => continue,
        });
        return child.group.kill_all_processes();
    }
}

/// Passes each line to `show_line`, and keeps the last ones in `tail`. A long line is split.
fn forward_stderr(stderr: impl Read, tail: &Mutex<VecDeque<String>>, show_line: impl Fn(&str)) {
    let mut stderr = BufReader::new(stderr);
    loop {
        let mut line = Vec::new();
        // An error ends the stream, and leaves its unterminated last line in `line`.
        stderr.by_ref().take(1 << 16).read_until(b'\n', &mut line).ok();
        if line.is_empty() {
            return;
        }
        show_line(&sanitize_line(&String::from_utf8_lossy(line.trim_ascii_end())));
        let mut tail = lock_mutex(tail);
        if tail.len() == MAX_STDERR_LINES {
            tail.pop_front();
        }
        tail.push_back(quote_line(line.trim_ascii_end()));
    }
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn quote_line(line: &[u8]) -> String {
    let prefix = sanitize_line(&String::from_utf8_lossy(&line[..line.len().min(MAX_QUOTED_BYTES)]));
    if line.len() > MAX_QUOTED_BYTES { prefix + "..." } else { prefix }
}
