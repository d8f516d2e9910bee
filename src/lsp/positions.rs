//! Conversion between byte offsets and the protocol's positions.

use gen_lsp_types::{Position, Range};
use line_index::{LineIndex, WideEncoding, WideLineCol};

/// The unit of a position's `character`.
#[derive(Clone, Copy)]
pub(super) struct PositionEncoding {
    pub name: &'static str,
    /// `None` for UTF-8.
    wide: Option<WideEncoding>,
}

impl PositionEncoding {
    const UTF_8: PositionEncoding = PositionEncoding { name: "utf-8", wide: None };
    const UTF_16: PositionEncoding =
        PositionEncoding { name: "utf-16", wide: Some(WideEncoding::Utf16) };
    const UTF_32: PositionEncoding =
        PositionEncoding { name: "utf-32", wide: Some(WideEncoding::Utf32) };

    pub fn from_name(name: &str) -> Option<PositionEncoding> {
        [Self::UTF_8, Self::UTF_16, Self::UTF_32].into_iter().find(|known| known.name == name)
    }
}

impl Default for PositionEncoding {
    fn default() -> PositionEncoding {
        PositionEncoding::UTF_16
    }
}

pub(super) struct PositionMap<'a> {
    text: &'a str,
    index: LineIndex,
    encoding: PositionEncoding,
}

impl<'a> PositionMap<'a> {
    pub fn new(text: &'a str, encoding: PositionEncoding) -> PositionMap<'a> {
        // In the protocol a lone `\r` also ends a line. The replacements keep every offset.
        let index = LineIndex::new(&text.replace("\r\n", " \n").replace('\r', "\n"));
        PositionMap { text, index, encoding }
    }

    /// A position past the end of its line, or of the text, is clamped to that end.
    pub fn get_offset(&self, Position { line, character }: Position) -> usize {
        let Some(line_range) = self.index.line(line) else { return self.text.len() };
        let line_text = self.text[line_range].trim_end_matches(['\r', '\n']);
        let position = WideLineCol { line, col: character.min(line_text.len() as u32) };
        let converted = self.encoding.wide.and_then(|wide| self.index.to_utf8(wide, position));
        let column = converted.map_or(position.col, |converted| converted.col);
        usize::from(line_range.start()) + line_text.floor_char_boundary(column as usize)
    }

    pub fn get_range(&self, bytes: std::ops::Range<usize>) -> Range {
        Range { start: self.get_position(bytes.start), end: self.get_position(bytes.end) }
    }

    fn get_position(&self, offset: usize) -> Position {
        let position = self.index.line_col((self.text.floor_char_boundary(offset) as u32).into());
        let converted = self.encoding.wide.and_then(|wide| self.index.to_wide(wide, position));
        let character = converted.map_or(position.col, |converted| converted.col);
        Position { line: position.line, character }
    }
}
