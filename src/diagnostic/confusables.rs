//! The characters that word processors, web pages and legacy encodings substitute for ASCII.

use std::borrow::Cow;

use super::{Diagnostic, FileId, Span};

/// Whether `character` is a Unicode space, the zero-width ones included.
pub(crate) fn is_white_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200b}' | '\u{feff}')
}

/// Returns a description of `character` and a fix, if it is easily mistaken for ASCII.
pub(crate) fn describe_confusable(character: char) -> Option<(&'static str, &'static str)> {
    Some(match character {
        '‘' | '’' | '“' | '”' | '„' | '«' | '»' | '´' => {
            ("a typographic quote", "use a straight quote, ' or \"")
        }
        '‐'..='―' | '−' => ("a typographic dash", "use the hyphen, `-`"),
        '\u{200c}'..='\u{200f}' | '\u{2060}' | '\u{ad}' => ("an invisible character", "delete it"),
        _ => return None,
    })
}

impl Diagnostic {
    /// Returns the error for a U+FFFD in `span`, which decoding substitutes for invalid bytes.
    pub(crate) fn from_invalid_encoding(span: Span) -> Diagnostic {
        let error = Diagnostic::new_error("invalid-encoding", "this text is not UTF-8");
        error.with_label(span, "").with_help("save the file with the encoding UTF-8")
    }
}

/// A format that a library parses, and so has no duapl lexer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Markup {
    Toml,
    Xml,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TextRegion {
    Code,
    Quoted,
    Comment,
}

impl Markup {
    /// Replaces each Unicode space outside quotes by ASCII spaces, preserving byte offsets.
    /// Fails on an invalid byte outside comments.
    pub(crate) fn normalize_text(
        self,
        file: FileId,
        text: &str,
    ) -> Result<Cow<'_, str>, Diagnostic> {
        let mut normalized = Cow::Borrowed(text);
        for (offset, character, region) in self.find_non_ascii_characters(text) {
            let range = offset..offset + character.len_utf8();
            if character == char::REPLACEMENT_CHARACTER && region != TextRegion::Comment {
                return Err(Diagnostic::from_invalid_encoding(Span::new(file, range)));
            } else if is_white_space(character) && region != TextRegion::Quoted {
                normalized.to_mut().replace_range(range.clone(), &"   "[..range.len()]);
            }
        }
        Ok(normalized)
    }

    /// Adds to a parser's `error` a label for a confusable character on its line of `text`.
    pub(crate) fn label_confusable(self, error: Diagnostic, text: &str) -> Diagnostic {
        let Some(span) = error.get_span() else { return error };
        let error_offset = text.floor_char_boundary(span.start as usize);
        let start = text[..error_offset].rfind('\n').unwrap_or(0);
        let end =
            text[error_offset..].find('\n').map_or(text.len(), |length| error_offset + length);
        for (offset, character, region) in self.find_non_ascii_characters(&text[..end]) {
            if offset >= start
                && region == TextRegion::Code
                && let Some((description, help)) = describe_confusable(character)
            {
                let label = format!("this is {description} (U+{:04X})", u32::from(character));
                let span = Span::new(span.file, offset..offset + character.len_utf8());
                return error.with_label(span, label).with_help(help);
            }
        }
        error
    }

    /// Returns each non-ASCII character of `text`, with its offset and region.
    fn find_non_ascii_characters(self, text: &str) -> Vec<(usize, char, TextRegion)> {
        use TextRegion::{Code, Comment, Quoted};
        if text.is_ascii() {
            return Vec::new();
        }
        let delimiters: &[_] = match self {
            Markup::Toml => {
                &[("#", "\n", Comment), ("\"\"\"", "\"\"\"", Quoted), ("'''", "'''", Quoted)]
            }
            Markup::Xml => &[("<!--", "-->", Comment), (">", "<", Comment)],
        };
        let delimiters = delimiters.iter().chain(&[("\"", "\"", Quoted), ("'", "'", Quoted)]);
        let (mut found, mut offset, mut closing_delimiter, mut region) = (Vec::new(), 0, "", Code);
        while let Some(character) = text[offset..].chars().next() {
            let rest = &text[offset..];
            let has_escapes = self == Markup::Toml && closing_delimiter.starts_with('"');
            offset += match region {
                Code if let Some(row) = delimiters.clone().find(|row| rest.starts_with(row.0)) => {
                    (_, closing_delimiter, region) = *row;
                    row.0.len()
                }
                Quoted | Comment if rest.starts_with(closing_delimiter) => {
                    region = Code;
                    // An angle bracket may also open the next region.
                    closing_delimiter.trim_end_matches(['<', '>']).len()
                }
                Quoted if has_escapes && matches!(rest.get(..2), Some(r"\\" | "\\\"")) => 2,
                _ => {
                    found.extend((!character.is_ascii()).then_some((offset, character, region)));
                    character.len_utf8()
                }
            };
        }
        found
    }
}
