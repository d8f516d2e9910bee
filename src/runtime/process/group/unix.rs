//! Process groups on Unix.
//!
//! A descendant can leave the group with `setsid` and keep a pipe open, so killing the group does
//! not unblock I/O. Every read and write therefore also polls for the exit of the group's leader.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use process_wrap::std::{CommandWrap, ProcessGroup};

/// Kills its own process group when its standard input closes. That also happens when duapl is
/// killed and no destructor runs.
const LEADER_SCRIPT: &str =
    "trap '' HUP INT QUIT TERM TSTP TTIN TTOU USR1 USR2; read -r line; kill -s KILL 0";

/// The leader of a new process group, which Ctrl-C does not reach. Dropping it kills the group.
pub(super) struct Supervisor {
    leader: Child,
    leader_stdout: Arc<ChildStdout>,
}

impl Supervisor {
    pub(super) fn new() -> io::Result<Supervisor> {
        let mut leader = Command::new("/bin/sh")
            .args(["-c", LEADER_SCRIPT])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Supervisor { leader_stdout: super::take_pipe(&mut leader.stdout)?.into(), leader })
    }

    pub(super) fn build_shell_command(&self, command_line: &str) -> CommandWrap {
        let mut command = CommandWrap::with_new("/bin/sh", |sh| _ = sh.args(["-c", command_line]));
        command.wrap(ProcessGroup::attach_to(self.leader.id()));
        command
    }

    pub(super) fn wrap_reader(
        &self,
        pipe: impl Read + AsFd + Send + 'static,
    ) -> Box<dyn Read + Send> {
        Box::new(CancellablePipe { pipe, leader_stdout: self.leader_stdout.clone() })
    }

    pub(super) fn wrap_writer(&self, pipe: ChildStdin) -> io::Result<Box<dyn Write + Send>> {
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Box::new(CancellablePipe { pipe, leader_stdout: self.leader_stdout.clone() }))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // `wait` closes the leader's standard input first.
        self.leader.wait().ok();
    }
}

struct CancellablePipe<T> {
    pipe: T,
    /// Reaches end of file when the group is killed.
    leader_stdout: Arc<ChildStdout>,
}

impl<T: AsFd> CancellablePipe<T> {
    /// Blocks until the pipe is ready for `events`, or fails once the group has been killed.
    fn wait_until_ready(&self, events: PollFlags) -> io::Result<()> {
        let mut descriptors = [
            PollFd::new(self.pipe.as_fd(), events),
            PollFd::new(self.leader_stdout.as_fd(), PollFlags::POLLIN),
        ];
        poll(&mut descriptors, PollTimeout::NONE)?;
        if descriptors[0].any() == Some(false) { Err(ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }
}

impl<T: AsFd + Read> Read for CancellablePipe<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait_until_ready(PollFlags::POLLIN)?;
        self.pipe.read(buffer)
    }
}

impl Write for CancellablePipe<ChildStdin> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        loop {
            match self.pipe.write(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.wait_until_ready(PollFlags::POLLOUT)?
                }
                result => return result,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
