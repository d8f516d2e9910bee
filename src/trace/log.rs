//! The human-readable event log.

use std::io::{self, Write};

use super::Entry;
use crate::diagnostic::SourceMap;
use crate::system::{Observer, Record};

/// An observer that writes one line per event: the round, module, description and location.
pub struct EventLog<W> {
    writer: W,
    error: Option<io::Error>,
}

impl<W: Write> EventLog<W> {
    pub fn new(writer: W) -> EventLog<W> {
        EventLog { writer, error: None }
    }

    /// Writes the line for `entry`, if it is an event.
    pub fn write_entry(&mut self, round: u64, module: &str, entry: &Entry, files: &SourceMap) {
        if self.error.is_some() || !entry.is_event() {
            return;
        }
        let indent = if entry.is_transition() { "" } else { "  " };
        let location = entry.get_span().map(|span| format!("  ({})", files.locate(span)));
        let line =
            format!("{round:>5}  {module}  {indent}{entry}{}\n", location.unwrap_or_default());
        self.write_lines(&line);
    }

    /// Writes lines that are already formatted.
    pub(crate) fn write_lines(&mut self, lines: &str) {
        self.error = self.error.take().or_else(|| self.writer.write_all(lines.as_bytes()).err());
    }

    /// Whether writing has failed. [`EventLog::finish_log`] returns the error.
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub fn flush_output(&mut self) {
        self.error = self.error.take().or_else(|| self.writer.flush().err());
    }

    /// Flushes the writer, and returns the first write error.
    pub fn finish_log(mut self) -> io::Result<()> {
        self.flush_output();
        self.error.map_or(Ok(()), Err)
    }
}

impl<W: Write> Observer for EventLog<W> {
    fn wants_details(&self) -> bool {
        true
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        self.write_entry(record.round, record.module.as_str(), &Entry::from(&record.event), files);
    }
}
