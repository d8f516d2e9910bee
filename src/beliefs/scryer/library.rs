//! Loads the predicates of `lang/library.pl` on demand. Loading the whole file would increase a
//! machine's startup time by a quarter.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

pub(super) const SOURCE: &str = include_str!("../../../lang/library.pl");

/// Must be loaded before any of [`PATCHED_LIBRARIES`].
pub(super) const PATCHES: &str = include_str!("../../../lang/patches.pl");
pub(super) const PATCHED_LIBRARIES: [&str; 3] = ["clpb", "clpz", "ugraphs"];

/// The clauses for each name, of any arity. A line that is not indented begins a clause.
static CLAUSES: LazyLock<FxHashMap<&str, String>> = LazyLock::new(|| {
    let (mut clauses, mut name) = (FxHashMap::<_, String>::default(), "");
    for line in SOURCE.split_inclusive('\n').filter(|line| !line.starts_with(['%', '\n'])) {
        if !line.starts_with(' ') {
            name = split_words(line).next().unwrap_or_default();
        }
        clauses.entry(name).or_default().push_str(line);
    }
    clauses
});

/// Returns a superset of the predicate names in `code`.
fn split_words(code: &str) -> impl Iterator<Item = &str> {
    let tokens = code.split([' ', '\n', '(', ')', '[', ']', ',', ';', '|', ':', '\'']);
    tokens.map(|token| token.trim_end_matches('.')).filter(|word| !word.is_empty())
}

/// Tracks which library predicates one machine has loaded.
#[derive(Default)]
pub(super) struct LibraryLoader {
    loaded: FxHashSet<&'static str>,
}

impl LibraryLoader {
    /// Whether every library predicate that `code` references is loaded.
    pub(super) fn has_required_clauses(&self, code: &str) -> bool {
        split_words(code).all(|word| self.loaded.contains(word) || !CLAUSES.contains_key(word))
    }

    /// Returns the unloaded clauses that `code` needs, transitively, and marks them as loaded.
    pub(super) fn take_required_clauses(&mut self, code: &str) -> String {
        let (mut text, mut pending) = (String::new(), vec![code]);
        while let Some(code) = pending.pop() {
            for (name, clauses) in split_words(code).filter_map(|word| CLAUSES.get_key_value(word))
            {
                if self.loaded.insert(name) {
                    text += clauses;
                    pending.push(clauses);
                }
            }
        }
        text
    }
}
