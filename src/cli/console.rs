//! Console output of a run: prints go to standard output, diagnostics to standard error.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use crate::agent::Event;
use crate::diagnostic::{Diagnostic, SourceMap, Span};
use crate::system::{Observer, Record};
use rustc_hash::FxHashSet;

/// Writes a line to standard error. A write error is ignored, because it cannot be reported.
pub(super) fn print_message(text: impl std::fmt::Display) {
    writeln!(anstream::stderr(), "{text}").ok();
}

/// Writes `diagnostics` to standard error.
pub(super) fn print_diagnostics(diagnostics: &[Diagnostic], files: &SourceMap) {
    for diagnostic in diagnostics {
        print_message(diagnostic.render(files, true) + "\n");
    }
}

/// Ignores `BrokenPipe` errors, so that a closed pipe does not change a command's exit status.
pub(super) struct BrokenPipeFilter<W>(pub(super) W);

impl<W: Write> Write for BrokenPipeFilter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).or_else(|error| ignore_broken_pipe(error, bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().or_else(|error| ignore_broken_pipe(error, ()))
    }
}

fn ignore_broken_pipe<T>(error: io::Error, success: T) -> io::Result<T> {
    if error.kind() == io::ErrorKind::BrokenPipe { Ok(success) } else { Err(error) }
}

/// An observer that writes the prints and warnings of a run.
pub(super) struct Console {
    pub(super) output: BufWriter<StdoutLock<'static>>,
    /// If true, the output is flushed after each write.
    is_terminal: bool,
    shows_module_names: bool,
    is_quiet: bool,
    /// The code and span of each warning printed so far, to suppress duplicates.
    shown: FxHashSet<(&'static str, Option<Span>)>,
    /// The first write error on standard output.
    pub(super) error: Option<io::Error>,
}

impl Console {
    pub(super) fn new(shows_module_names: bool, is_quiet: bool) -> Console {
        let output = io::stdout().lock();
        let is_terminal = output.is_terminal();
        let output = BufWriter::with_capacity(1 << 15, output);
        let shown = FxHashSet::default();
        Console { output, is_terminal, shows_module_names, is_quiet, shown, error: None }
    }

    pub(super) fn flush_output(&mut self) {
        let result = self.output.flush();
        self.error = self.error.take().or(result.err());
    }

    /// Flushes the output, and returns the first write error.
    pub(super) fn finish_output(&mut self) -> io::Result<()> {
        self.flush_output();
        self.error.take().map_or(Ok(()), Err)
    }

    pub(super) fn write_text(&mut self, text: std::fmt::Arguments<'_>) {
        if !self.is_quiet && self.error.is_none() {
            self.error = self.output.write_fmt(text).err();
            if self.is_terminal {
                super::progress::hide_line();
                self.flush_output();
            }
        }
    }

    fn print_warning_once(
        &mut self,
        code: &'static str,
        span: Option<Span>,
        files: &SourceMap,
        create_warning: impl FnOnce() -> Diagnostic,
    ) {
        if self.shown.insert((code, span)) {
            self.flush_output();
            super::progress::hide_line();
            print_diagnostics(&[create_warning()], files);
        }
    }
}

impl Observer for Console {
    fn observe(&mut self, record: &Record, files: &SourceMap) {
        match &record.event {
            Event::Printed(line) if self.shows_module_names => {
                self.write_text(format_args!("[{}] {line}\n", record.module.as_str()))
            }
            Event::Printed(line) => self.write_text(format_args!("{line}\n")),
            // Prolog's output goes to standard error, so that it does not mix with the results.
            Event::Wrote(text) if !self.is_quiet => {
                self.flush_output();
                super::progress::hide_line();
                io::stderr().write_all(text.as_bytes()).ok();
            }
            Event::QueryError { ball, span } => {
                self.print_warning_once("query-error", Some(*span), files, || {
                    Event::query_error(ball, *span)
                })
            }
            Event::Warned(warning) => {
                self.print_warning_once(warning.code, warning.get_span(), files, || {
                    (**warning).clone()
                })
            }
            _ => {}
        }
    }
}
