//! The outputs of `duapl run`, in a single process or on a node: prints, log, trace and state.

use std::io::{self, BufWriter, IsTerminal, Stderr};
use std::path::{Path, PathBuf};

use clap::Args;

use super::CommandError;
use super::console::Console;
use super::output_files::OutputFiles;
use super::progress::ProgressLine;

use super::run::write_state;
use crate::diagnostic::SourceMap;
use crate::runtime::{AtomicFile, Project, State, Stop};
use crate::system::{Observer, Record, System};
use crate::trace::{EventLog, Recorder};

/// Options for recording the steps of a run.
#[derive(Args, Default)]
pub(super) struct RecordArgs {
    /// Describe each step on standard error
    #[arg(long)]
    pub(super) log: bool,
    /// Write every event to this file as JSON Lines, for `duapl replay`
    #[arg(long, value_name = "FILE")]
    pub(super) trace: Option<PathBuf>,
}

pub(super) struct RunOutput {
    log: Option<EventLog<BufWriter<Stderr>>>,
    trace: Option<Recorder<AtomicFile>>,
    trace_path: PathBuf,
    console: Console,
    pub(super) progress: ProgressLine,

    /// If `None`, the state is written to the console.
    state_file: Option<(PathBuf, AtomicFile)>,
}

impl RunOutput {
    /// `state_path` is the value of `--state`.
    pub(super) fn open_outputs(
        (project, system): (&Project, &System),
        record_args: &RecordArgs,
        state_path: Option<&Path>,
        is_quiet: bool,
    ) -> Result<RunOutput, CommandError> {
        // The state includes the prints, and printing them first would make the output
        // invalid JSON.
        let shows_state = state_path == Some(Path::new("-"));
        let (mut files, state_path) =
            (OutputFiles::new(project), state_path.filter(|_| !shows_state));
        let state_file = state_path.map(|path| files.create_file(path)).transpose()?;
        let trace_path = record_args.trace.as_deref();
        if trace_path == Some(Path::new("-")) {
            let message = "`--trace` takes a file; for a pipe, use `--quiet --trace /dev/stdout`";
            return Err(CommandError::Usage(message.into()));
        }
        let trace_file = trace_path.map(|path| files.create_incremental_file(path)).transpose()?;
        let capacity = if io::stderr().is_terminal() { 0 } else { 1 << 15 };
        let open_log = || EventLog::new(BufWriter::with_capacity(capacity, io::stderr()));
        Ok(RunOutput {
            log: record_args.log.then(open_log),
            trace: trace_file.map(|file| Recorder::new(file, system, project.entry)),
            trace_path: record_args.trace.clone().unwrap_or_default(),
            console: Console::new(project.is_mas, is_quiet || shows_state),
            progress: ProgressLine::new(),

            state_file: state_path.map(PathBuf::from).zip(state_file),
        })
    }

    /// Flushes the prints, the log and the trace, so that a slow run can be monitored.
    pub(super) fn flush_output(&mut self) {
        self.console.flush_output();
        self.log.iter_mut().for_each(EventLog::flush_output);
        self.trace.iter_mut().for_each(Recorder::flush);
    }

    pub(super) fn show_progress(&self, round: u64) {
        // The progress line would mix with the log.
        if self.log.is_none() {
            self.progress.show_round(round);
        }
    }

    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.console.error.is_some()
            || self.log.as_ref().is_some_and(EventLog::has_failed)
            || self.trace.as_ref().is_some_and(Recorder::has_failed)
    }

    /// Ends the log and the trace, and writes `state`.
    pub(super) fn finish_output(
        mut self,
        stop: &Stop,
        state: Option<State>,
    ) -> Result<(), CommandError> {
        drop(self.progress);
        let log_result = self.log.map_or(Ok(()), EventLog::finish_log);
        let trace_result = self.trace.map_or(Ok(()), |trace| trace.finish(stop)?.commit_file());
        match (state, self.state_file) {
            (Some(state), Some((path, mut file))) => write_state(&state, &mut file)
                .and_then(|()| file.commit_file())
                .map_err(CommandError::wrap_write_error(&path))?,
            (Some(state), None) => write_state(&state, &mut self.console.output)?,
            (None, _) => {}
        }
        let console_result = self.console.finish_output();
        trace_result.map_err(|error| match error.kind() {
            // A closed pipe is handled as on standard output.
            io::ErrorKind::BrokenPipe => CommandError::Output(error),
            _ => CommandError::File(self.trace_path, error),
        })?;
        Ok(log_result.and(console_result)?)
    }
}

impl Observer for RunOutput {
    fn wants_details(&self) -> bool {
        self.log.is_some() || self.trace.is_some()
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        self.log.observe(record, files);
        self.trace.observe(record, files);
        self.console.observe(record, files);
    }

    #[inline(always)]
    fn end_round(&mut self, system: &System) {
        self.trace.end_round(system);
    }
}

#[cfg(feature = "nats")]
impl crate::distributed::OutputSink for RunOutput {
    fn write_output(&mut self, record: &Record, files: &SourceMap) {
        self.console.observe(record, files);
    }

    fn write_log(&mut self, lines: &str) {
        self.log.iter_mut().for_each(|log| log.write_lines(lines));
    }

    fn write_trace(&mut self, round: u64, lines: &str) {
        self.trace.iter_mut().for_each(|trace| trace.write_lines(round, lines));
    }

    fn finish_round(&mut self, round: u64, is_waiting: bool) -> bool {
        if is_waiting || self.progress.is_due() {
            self.flush_output();
            self.show_progress(round);
        }
        !self.has_failed()
    }
}
