//! Text formatting for messages.

/// Formats `count` with the singular or plural of `noun`: `1 plan`, `2 plans`.
pub fn format_count(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Replaces everything after the first `max_characters` of `text` with `...`.
pub(crate) fn truncate_text(mut text: String, max_characters: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(max_characters) {
        text.replace_range(end.., "...");
    }
    text
}
