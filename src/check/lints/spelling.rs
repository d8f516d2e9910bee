//! Spelling suggestions for unknown names.

use std::cell::Cell;

use crate::diagnostic::compute_edit_distance;

/// The number of spelling searches that remain. A search scans all known names, so without a limit
/// a file with thousands of unknown names would take quadratic time.
pub(super) struct SearchBudget(Cell<usize>);

impl Default for SearchBudget {
    fn default() -> SearchBudget {
        SearchBudget(Cell::new(50))
    }
}

impl SearchBudget {
    /// Decrements the budget. Returns `None` if it is exhausted.
    pub fn consume_search(&self) -> Option<()> {
        self.0.get().checked_sub(1).map(|remaining| self.0.set(remaining))
    }
}

/// Returns the candidate with the smallest edit distance to `name`, if that is small enough.
pub(super) fn find_similar_name<T>(
    name: &str,
    candidates: impl IntoIterator<Item = (impl AsRef<str>, T)>,
) -> Option<T> {
    let max_distance = (name.len() / 3).min(2);
    let lowercase_name = name.to_ascii_lowercase();
    // One edit changes the letter set by at most two elements, which excludes most names cheaply.
    let to_letter_set = |name: &str| {
        name.bytes().fold(0u128, |set, letter| set | 1 << (letter.to_ascii_lowercase() & 127))
    };
    let name_letters = to_letter_set(name);
    let plausible = candidates.into_iter().filter(|(other, _)| {
        other.as_ref().len().abs_diff(name.len()) <= max_distance
            && (to_letter_set(other.as_ref()) ^ name_letters).count_ones() as usize
                <= 2 * max_distance
    });
    // Names that differ only in trailing digits, such as `Row1` and `Row2`, are not typos.
    let get_stem_length =
        |name: &str| name.trim_end_matches(|last: char| last.is_ascii_digit()).len();
    let scored = plausible.filter_map(|(other, value)| {
        let other = other.as_ref();
        let is_series = other[..get_stem_length(other)] == name[..get_stem_length(name)];
        let distance = compute_edit_distance(&lowercase_name, &other.to_ascii_lowercase());
        (!is_series && distance <= max_distance).then_some((distance, value))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, value)| value)
}
