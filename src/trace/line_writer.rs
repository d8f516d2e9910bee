//! Writing the lines of a trace.

use std::io::{self, Write};

use serde::Serialize;

use super::Entry;
use super::entry::TraceClause;
use crate::term::Atom;

/// The agent name and the full module name of a line.
pub(super) type LineSubject<'a> = Option<(&'a Atom, &'a Atom)>;

/// The buffer is flushed once it has this many bytes.
const BUFFER_SIZE: usize = 1 << 16;

const LINE_PREFIX: &[u8] = br#"{"round":"#;

/// An observer cannot return errors, so the first is stored in `error`, and writing stops.
pub(super) struct TraceWriter<W> {
    pub(super) writer: W,
    buffer: Vec<u8>,
    pub(super) round: u64,
    /// The round of the previous line, and the cached JSON prefix for that round.
    prefix: (u64, Vec<u8>),
    pub(super) error: Option<io::Error>,
}

impl<W: Write> TraceWriter<W> {
    pub(super) fn new(writer: W) -> TraceWriter<W> {
        let (buffer, prefix) =
            (Vec::with_capacity(2 * BUFFER_SIZE), (0, [LINE_PREFIX, b"0"].concat()));
        TraceWriter { writer, buffer, round: 0, prefix, error: None }
    }

    pub(super) fn write_entry(&mut self, subject: LineSubject<'_>, entry: &Entry) {
        let (round, prefix) = &mut self.prefix;
        if std::mem::replace(round, self.round) != self.round {
            prefix.truncate(LINE_PREFIX.len());
            prefix.extend_from_slice(
                self.round.format_into(&mut core::fmt::NumBuffer::new()).as_bytes(),
            );
        }
        self.buffer.extend_from_slice(prefix);
        if let Some((agent, module)) = subject {
            self.write_string(r#","agent":"#, agent.as_str());
            if agent != module {
                self.write_string(r#","module":"#, module.as_str());
            }
        }
        self.write_fields(entry);
        self.end_line();
    }

    /// Fast paths write the most frequent entries, with the same output as `Serialize`.
    #[inline]
    fn write_fields(&mut self, entry: &Entry) {
        match entry {
            Entry::RoundEnded => self.write_raw_json(r#","event":"round-ended"}"#),
            Entry::Acted { plan, step, at } => {
                self.write_value(r#","event":"acted","plan":"#, plan);
                self.write_string(r#","step":"#, step);
                self.write_value(r#","at":"#, at);
                self.write_raw_json("}");
            }
            Entry::PlanSteps { plan, front, keep } => {
                self.write_value(r#","event":"plan-steps","plan":"#, plan);
                self.write_raw_json(r#","front":["#);
                for (index, step) in front.iter().enumerate() {
                    self.write_string(if index == 0 { "" } else { "," }, step);
                }
                self.write_value(r#"],"keep":"#, keep);
                self.write_raw_json("}");
            }
            Entry::BeliefAdded { clause, first: false } if !clause.rule => {
                self.write_fact(r#","event":"belief-added","belief":"#, clause);
            }
            Entry::BeliefRemoved(clause) if !clause.rule => {
                self.write_fact(r#","event":"belief-removed","belief":"#, clause);
            }
            _ => {
                // Replace the opening brace with a comma, to continue the line's object.
                let brace_index = self.buffer.len();
                self.write_value("", entry);
                self.buffer.iter_mut().skip(brace_index).take(1).for_each(|byte| *byte = b',');
            }
        }
    }

    #[inline]
    fn write_fact(&mut self, prefix: &str, clause: &TraceClause) {
        self.write_string(prefix, &clause.belief);
        self.write_string(r#","predicate":"#, &clause.predicate);
        self.write_raw_json("}");
    }

    pub(super) fn write_json_line(&mut self, line: &impl Serialize) {
        self.write_value("", line);
        self.end_line();
    }

    /// Appends complete lines.
    pub(super) fn write_lines(&mut self, lines: &str) {
        self.write_raw_json(lines);
        if self.buffer.len() >= BUFFER_SIZE {
            self.flush_buffer();
        }
    }

    #[inline(always)]
    fn write_raw_json(&mut self, json: &str) {
        self.buffer.extend_from_slice(json.as_bytes());
    }

    #[inline(always)]
    fn write_value(&mut self, prefix: &str, value: &(impl Serialize + ?Sized)) {
        self.write_raw_json(prefix);
        if let Err(error) = serde_json::to_writer(&mut self.buffer, value) {
            self.error.get_or_insert(error.into());
        }
    }

    #[inline(always)]
    fn write_string(&mut self, prefix: &str, text: &str) {
        // Without an early exit, the compiler can vectorize this loop.
        let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
        if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
            return self.write_value(prefix, text);
        }
        self.write_raw_json(prefix);
        self.write_raw_json("\"");
        self.write_raw_json(text);
        self.write_raw_json("\"");
    }

    #[inline]
    fn end_line(&mut self) {
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_SIZE {
            self.flush_buffer();
        }
    }

    pub(super) fn flush_buffer(&mut self) {
        if self.error.is_none() {
            let result = self.writer.write_all(&self.buffer);
            self.error = result.and_then(|()| self.writer.flush()).err();
        }
        self.buffer.clear();
    }

    pub(super) fn into_writer(mut self) -> io::Result<W> {
        self.flush_buffer();
        self.error.map_or(Ok(self.writer), Err)
    }
}
