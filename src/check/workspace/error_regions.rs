//! The text that a syntax error excludes from the tree. Lints assume that it may define any name
//! that it contains.

use rustc_hash::FxHashSet;

use crate::check::symbol_index::SymbolIndex;
use crate::diagnostic::Span;
use crate::term::is_word_character;

#[derive(Default)]
pub(crate) struct ErrorRegions {
    errors: Vec<Span>,
    /// The words outside the items that parsed without errors.
    words: FxHashSet<String>,
}

impl ErrorRegions {
    pub fn new(text: &str, symbols: &SymbolIndex, errors: Vec<Span>) -> ErrorRegions {
        let mut regions = ErrorRegions { errors, words: FxHashSet::default() };
        if regions.errors.is_empty() {
            return regions;
        }
        let mut intact_spans: Vec<Span> = symbols
            .items
            .iter()
            .map(|item| item.span)
            .filter(|span| !regions.has_error_in(*span))
            .collect();
        intact_spans.sort();
        let starts = [0].into_iter().chain(intact_spans.iter().map(|span| span.end as usize));
        let ends = intact_spans.iter().map(|span| span.start as usize).chain([text.len()]);
        let gaps = starts.zip(ends).filter_map(|(start, end)| text.get(start..end));
        regions.words = gaps
            .flat_map(|gap| gap.split(|character| !is_word_character(character)))
            .map(str::to_owned)
            .collect();
        regions
    }

    /// Whether the span `item` overlaps an error, so that the item's tree may be incomplete.
    pub fn has_error_in(&self, item: Span) -> bool {
        self.errors.iter().any(|error| error.start <= item.end && item.start <= error.end)
    }

    /// Whether `name` occurs in the unparsed text.
    pub fn may_mention(&self, name: &str) -> bool {
        self.words.contains(name)
    }
}
