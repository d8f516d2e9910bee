//! Reading a trace, one whole round at a time.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use serde::Deserialize;

use super::Entry;
use super::header::{FORMAT_VERSION, SIGNATURE, TraceHeader};
use crate::diagnostic::SourceMap;
use crate::runtime::LineDecoder;

/// A file whose first line has more bytes than this is rejected as not a trace.
const MAX_HEADER_SIZE: u64 = 1 << 16;

/// Why a trace cannot be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the error messages document the variants")]
pub enum TraceError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("the file is not a trace; record one with `duapl run FILE --trace TRACE`")]
    NotATrace,
    #[error("the trace has format {0}, but the maximum is {FORMAT_VERSION}; use a newer duapl")]
    Newer(u64),
    #[error("line {line} is damaged: {problem}")]
    Damaged { line: u64, problem: String },
}

/// A line of a trace after the first.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct TraceLine {
    /// The line number in the file, from 1.
    #[serde(skip)]
    pub number: u64,
    /// The round, from 0 for the start.
    pub round: u64,
    /// The name of the agent that the entry refers to, if any.
    pub agent: Option<String>,
    module: Option<String>,
    /// The content of the line.
    #[serde(flatten)]
    pub entry: Entry,
}

impl TraceLine {
    /// Returns the full name of the module that the entry refers to, if any.
    pub fn get_module(&self) -> Option<&str> {
        self.module.as_deref().or(self.agent.as_deref())
    }

    pub(super) fn build_error(&self, problem: impl Into<String>) -> TraceError {
        TraceError::Damaged { line: self.number, problem: problem.into() }
    }
}

/// The lines of one round. The last round also includes the `run-ended` line.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    /// The round number, from 0 for the start.
    pub number: u64,
    /// The lines, except for the sources, which [`Reader::files`] returns.
    pub lines: Vec<TraceLine>,
}

/// A position between two rounds of a trace.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bookmark {
    offset: u64,
    line_number: u64,
    round: u64,
    has_ended: bool,
}

/// Reads a trace in bounded memory. Every span in a returned round is valid in [`Reader::files`].
pub struct Reader<R> {
    input: R,
    decoder: LineDecoder,
    header: TraceHeader,
    files: SourceMap,
    buffer: Vec<u8>,
    /// The position after the last line that was read.
    position: Bookmark,
    round_end: Bookmark,
    /// Sources up to this offset are already in `files`, and are skipped after a seek.
    max_offset: u64,
    lookahead: Option<Result<TraceLine, TraceError>>,
}

impl<R: BufRead> Reader<R> {
    /// Reads and validates the header.
    pub fn new(mut input: R) -> Result<Reader<R>, TraceError> {
        let mut buffer = Vec::new();
        let decoder = LineDecoder::new(&mut input)?;
        let first = decoder.read_line(&mut input.by_ref().take(MAX_HEADER_SIZE), &mut buffer)?;
        let first: serde_json::Value = serde_json::from_str(&first).unwrap_or_default();
        // Check `trace` and `format` first: a newer header may differ in every other key.
        let header = match first["format"].as_u64().filter(|_| first["trace"] == SIGNATURE) {
            None | Some(0) => return Err(TraceError::NotATrace),
            Some(format) if format > FORMAT_VERSION.into() => {
                return Err(TraceError::Newer(format));
            }
            Some(_) => {
                TraceHeader::deserialize(first).map_err(|error| convert_json_error(1, &error))?
            }
        };
        let files = SourceMap::default();
        let position =
            Bookmark { offset: buffer.len() as u64, line_number: 1, ..Bookmark::default() };
        Ok(Reader {
            input,
            decoder,
            header,
            files,
            buffer,
            position,
            round_end: position,
            max_offset: 0,
            lookahead: None,
        })
    }

    /// Returns the position after the last round that was returned.
    pub fn bookmark(&self) -> Bookmark {
        self.round_end
    }

    /// Seeks to `bookmark`, which must come from this reader.
    pub fn return_to(&mut self, bookmark: Bookmark) -> io::Result<()>
    where
        R: Seek,
    {
        self.input.seek(SeekFrom::Start(bookmark.offset))?;
        self.max_offset = self.max_offset.max(self.position.offset);
        (self.position, self.round_end, self.lookahead) = (bookmark, bookmark, None);
        Ok(())
    }

    /// Returns the first line of the trace.
    pub fn header(&self) -> &TraceHeader {
        &self.header
    }

    /// Returns the source files of the rounds that have been read.
    pub fn files(&self) -> &SourceMap {
        &self.files
    }

    /// Whether the `run-ended` line has been read. If this is false after the last round, the
    /// trace is truncated.
    pub fn has_ended(&self) -> bool {
        self.position.has_ended
    }

    /// Returns the next round, or `None` at the end. An incomplete last round is skipped.
    pub fn next_round(&mut self) -> Result<Option<Round>, TraceError> {
        let mut lines = Vec::new();
        loop {
            let Some(line) = self.read_line().transpose()? else { return Ok(None) };
            if self.position.has_ended || line.round < self.position.round {
                return Err(line.build_error("the line is out of order"));
            }
            self.position.round = line.round;
            match &line.entry {
                Entry::RoundEnded => break,
                Entry::RunEnded { .. } => {
                    return Err(line.build_error("the run ends inside a round"));
                }
                Entry::Source { file, .. }
                    if self.position.offset <= self.max_offset
                        && (*file as usize) < self.files.count() => {}
                Entry::Source { file, .. } if *file as usize != self.files.count() => {
                    return Err(line.build_error("the files are not numbered in order"));
                }
                Entry::Source { path, text, .. } => _ = self.files.add(path, text),
                _ => lines.push(line),
            }
        }
        lines.iter().try_for_each(|line| self.check_spans(line))?;
        self.round_end = self.position;
        self.lookahead = self.read_line();
        let is_last = |line: &mut Result<TraceLine, _>| {
            matches!(line, Ok(TraceLine { entry: Entry::RunEnded { .. }, .. }))
        };
        if let Some(Ok(last)) = self.lookahead.take_if(is_last) {
            self.position.has_ended = true;
            self.round_end = self.position;
            lines.push(last);
        }
        Ok(Some(Round { number: self.position.round, lines }))
    }

    fn read_line(&mut self) -> Option<Result<TraceLine, TraceError>> {
        if self.lookahead.is_some() {
            return self.lookahead.take();
        }
        loop {
            let text = match self.decoder.read_line(&mut self.input, &mut self.buffer) {
                Ok(text) if text.is_empty() => return None,
                Ok(text) => text,
                Err(error) => return Some(Err(error.into())),
            };
            self.position.line_number += 1;
            let parsed = (!text.trim_ascii().is_empty()).then(|| serde_json::from_str(&text));
            let is_complete = text.ends_with('\n');
            self.position.offset += self.buffer.len() as u64;
            match parsed {
                None => {}
                Some(Ok(line)) => {
                    return Some(Ok(TraceLine { number: self.position.line_number, ..line }));
                }
                // The file is truncated inside this line.
                Some(Err(_)) if !is_complete => return None,
                Some(Err(error)) => {
                    return Some(Err(convert_json_error(self.position.line_number, &error)));
                }
            }
        }
    }

    fn check_spans(&self, line: &TraceLine) -> Result<(), TraceError> {
        let has_file = |file: u32| (file as usize) < self.files.count();
        let is_valid = match (&line.entry, line.entry.get_span()) {
            (Entry::Module { file, .. }, _) => has_file(*file),
            (_, Some(span)) => {
                has_file(span.file.0)
                    && self.files.file(span.file).text.get(span.to_range()).is_some()
            }
            (_, None) => true,
        };
        is_valid.ok_or_else(|| line.build_error("the span is outside the source files"))
    }
}

/// Removes the location from the message of `error`, since it is relative to the single line.
fn convert_json_error(line: u64, error: &serde_json::Error) -> TraceError {
    let location = format!(" at line {} column {}", error.line(), error.column());
    TraceError::Damaged { line, problem: error.to_string().replace(&location, "") }
}
