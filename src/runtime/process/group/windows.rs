//! Job objects on Windows. No descendant can leave the job, so terminating it closes every pipe.

use std::io::{self, Read, Write};
use std::os::windows::process::CommandExt;
use std::process::ChildStdin;

use process_wrap::std::{CommandWrap, CreationFlags, JobObject, KillOnDrop};

/// Prevents Ctrl-C from reaching the command, so that it can still report its state.
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

pub(super) struct Supervisor;

impl Supervisor {
    pub(super) fn new() -> io::Result<Supervisor> {
        Ok(Supervisor)
    }

    pub(super) fn build_shell_command(&self, command_line: &str) -> CommandWrap {
        let arguments = super::format_cmd_arguments(command_line);
        let mut command = CommandWrap::with_new("cmd", |cmd| _ = cmd.raw_arg(arguments));
        // `KillOnDrop` also terminates the job when duapl is killed. `JobObject` is the outermost
        // wrapper, so that `start_kill` reaches the job and `inner_mut` the shell.
        command.wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP)).wrap(KillOnDrop).wrap(JobObject);
        command
    }

    pub(super) fn wrap_reader(&self, pipe: impl Read + Send + 'static) -> Box<dyn Read + Send> {
        Box::new(pipe)
    }

    pub(super) fn wrap_writer(&self, pipe: ChildStdin) -> io::Result<Box<dyn Write + Send>> {
        Ok(Box::new(pipe))
    }
}
