//! Source files, spans and locations.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The index of a file in a [`SourceMap`].
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct FileId(pub u32);

/// A range of bytes in a file.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Span {
    /// The file.
    pub file: FileId,
    /// The offset of the first byte.
    pub start: u32,
    /// The offset after the last byte.
    pub end: u32,
}

impl Span {
    /// Creates the span of `bytes` in `file`.
    pub fn new(file: FileId, bytes: std::ops::Range<usize>) -> Span {
        Span { file, start: bytes.start as u32, end: bytes.end as u32 }
    }

    /// Returns the span from the start of `self` to the end of `last`.
    #[must_use]
    pub fn extend_to_span(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    /// Returns the range of byte offsets.
    pub fn to_range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A file that has been read.
#[derive(Debug)]
pub struct SourceFile {
    /// The path as it is shown to the user.
    pub path: PathBuf,
    /// The whole text.
    pub text: String,
    line_starts: OnceLock<Vec<u32>>,
    is_ascii: OnceLock<bool>,
}

impl SourceFile {
    /// Returns the offset of each line. Source text from a trace or a host program may begin with
    /// a byte-order mark, which span offsets include and the first line excludes.
    pub fn get_line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let breaks = self.text.match_indices('\n').map(|(offset, _)| offset as u32 + 1);
            std::iter::once(if self.text.starts_with('\u{feff}') { 3 } else { 0 })
                .chain(breaks)
                .collect()
        })
    }
}

/// The files of a system. Cloning shares their text.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    files: Vec<Arc<SourceFile>>,
}

/// A position as a path, line and column. `Display` writes `path:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The file.
    pub path: &'a Path,
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
}

impl SourceMap {
    /// Adds a file.
    pub fn add(&mut self, path: impl Into<PathBuf>, text: impl Into<String>) -> FileId {
        let (line_starts, is_ascii) = Default::default();
        let file = SourceFile { path: path.into(), text: text.into(), line_starts, is_ascii };
        self.files.push(Arc::new(file));
        FileId(self.files.len() as u32 - 1)
    }

    /// Returns the file with this ID. Panics if the ID is out of range.
    pub fn file(&self, file: FileId) -> &Arc<SourceFile> {
        &self.files[file.0 as usize]
    }

    /// Returns the number of files.
    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// Iterates over the files in insertion order.
    pub fn files(&self) -> impl Iterator<Item = (FileId, &Arc<SourceFile>)> {
        (0..).map(FileId).zip(&self.files)
    }

    /// Returns the SHA-256 digest of the file texts after the first `skipped_count`, without paths.
    pub fn digest(&self, skipped_count: usize) -> [u8; 32] {
        let mut digest = Sha256::new();
        for file in self.files.iter().skip(skipped_count) {
            digest.update((file.text.len() as u64).to_le_bytes());
            digest.update(&file.text);
        }
        digest.finalize().into()
    }

    /// Returns the source text of `span`.
    pub fn text(&self, span: Span) -> &str {
        self.file(span.file).text.get(span.to_range()).unwrap_or_default()
    }

    /// Returns the location of the start of `span`.
    pub fn locate(&self, span: Span) -> Location<'_> {
        let file = self.file(span.file);
        let line = file.get_line_starts().partition_point(|start| *start <= span.start).max(1);
        let before = file.text.get(file.get_line_starts()[line - 1] as usize..span.start as usize);
        // A generated program may be one long line with thousands of spans, so avoid rescanning.
        let count_characters = |text: &str| match file.is_ascii.get_or_init(|| file.text.is_ascii())
        {
            true => text.len(),
            false => text.chars().count(),
        };
        Location { path: &file.path, line, column: before.map_or(0, count_characters) + 1 }
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.path.display(), self.line, self.column)
    }
}
