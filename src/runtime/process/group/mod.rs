//! A shell command and its descendants, which never outlive duapl.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus, Stdio};

use process_wrap::std::ChildWrapper;
#[cfg(unix)]
use unix::Supervisor;
#[cfg(windows)]
use windows::Supervisor;

/// A running command. Dropping it kills the command and its descendants.
pub(super) struct ProcessGroup {
    shell: Box<dyn ChildWrapper>,
    /// `None` once the group has been killed.
    supervisor: Option<Supervisor>,
}

/// The standard streams of a command. None blocks after [`ProcessGroup::kill_all_processes`].
pub(super) struct Streams {
    pub stdin: Box<dyn Write + Send>,
    pub stdout: Box<dyn Read + Send>,
    pub stderr: Box<dyn Read + Send>,
}

impl ProcessGroup {
    /// Runs `command_line` in the system's shell, with the settings that `configure` adds.
    pub(super) fn spawn_command(
        command_line: &str,
        configure: impl FnOnce(&mut Command),
    ) -> io::Result<(ProcessGroup, Streams)> {
        let supervisor = Supervisor::new()?;
        let mut command = supervisor.build_shell_command(command_line);
        configure(
            command
                .command_mut()
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped()),
        );
        let mut shell = command.spawn()?;
        let streams = Streams {
            stdin: supervisor.wrap_writer(take_pipe(shell.stdin())?)?,
            stdout: supervisor.wrap_reader(take_pipe(shell.stdout())?),
            stderr: supervisor.wrap_reader(take_pipe(shell.stderr())?),
        };
        Ok((ProcessGroup { shell, supervisor: Some(supervisor) }, streams))
    }

    /// Returns the exit status of the shell if it has exited, even if descendants are running.
    pub(super) fn poll_exit_status(&mut self) -> Option<ExitStatus> {
        self.shell.inner_mut().try_wait().ok().flatten()
    }

    /// Kills every process of the group. An error can only mean that they have exited already.
    pub(super) fn kill_all_processes(&mut self) {
        if self.supervisor.take().is_some() {
            self.shell.start_kill().ok();
            self.shell.inner_mut().wait().ok();
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill_all_processes();
    }
}

fn take_pipe<T>(pipe: &mut Option<T>) -> io::Result<T> {
    Ok(pipe.take().ok_or(io::ErrorKind::BrokenPipe)?)
}

/// Returns the arguments for `cmd.exe`. With `/S` it strips the outer quotes and keeps all others.
/// Python 3 is called `python` on Windows, so one `.mas` file runs on every platform.
#[cfg(any(windows, test))]
fn format_cmd_arguments(command_line: &str) -> String {
    match command_line.trim_start().strip_prefix("python3 ") {
        Some(arguments) => format!("/S /C \"python {arguments}\""),
        None => format!("/S /C \"{command_line}\""),
    }
}

#[test]
fn cmd_arguments_keep_inner_quotes_and_use_the_windows_name_of_python() {
    assert_eq!(format_cmd_arguments(r#""a b.exe" "c d""#), r#"/S /C ""a b.exe" "c d"""#);
    assert_eq!(format_cmd_arguments("python3 -u w.py"), r#"/S /C "python -u w.py""#);
    assert_eq!(format_cmd_arguments("python3.13 w.py"), r#"/S /C "python3.13 w.py""#);
}
