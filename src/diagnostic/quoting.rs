//! Quoting a user's text in a log line or a message.

use std::fmt::{self, Write};

/// Formats `text` in double quotes, escaping control characters, line separators and bidirectional
/// overrides. Unlike `{:?}`, it keeps combining marks, joiners and variation selectors.
pub(crate) fn quote_text(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |formatter| {
        formatter.write_char('"')?;
        for character in text.chars() {
            let needs_escape = character.is_control()
                || matches!(character, '"' | '\\' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if needs_escape {
                write!(formatter, "{}", character.escape_debug())?;
            } else {
                formatter.write_char(character)?;
            }
        }
        formatter.write_char('"')
    })
}
