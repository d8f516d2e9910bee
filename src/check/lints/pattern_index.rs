//! An index of rule heads, which avoids comparing a term with every head.

use rustc_hash::FxHashMap;

use super::term_matching::is_arithmetic;
use crate::term::Term;

/// The maximum depth of the subterms that are indexed.
const MAX_DEPTH: u32 = 8;

/// A collection of items, each keyed by a pattern.
pub(super) struct PatternIndex<T> {
    items: Vec<T>,
    root: PatternSlot,
}

/// The subterms of all patterns at one argument path. The lists hold indexes into `items`.
#[derive(Default)]
struct PatternSlot {
    /// The items with a variable or an arithmetic expression here, which may match any key.
    wildcards: Vec<usize>,
    nodes: FxHashMap<(Term, usize), PatternNode>,
}

#[derive(Default)]
struct PatternNode {
    item_indexes: Vec<usize>,
    arguments: Vec<PatternSlot>,
}

impl<T> Default for PatternIndex<T> {
    fn default() -> PatternIndex<T> {
        PatternIndex { items: Vec::new(), root: PatternSlot::default() }
    }
}

impl<T> PatternIndex<T> {
    pub fn insert_pattern(&mut self, pattern: &Term, item: T) {
        self.root.insert_pattern(pattern, self.items.len(), MAX_DEPTH);
        self.items.push(item);
    }

    /// Returns the items in insertion order.
    pub fn get_items(&self) -> &[T] {
        &self.items
    }

    /// Finds an item that satisfies `predicate`, skipping only patterns that cannot match `term`.
    pub fn find_match(&self, term: &Term, mut predicate: impl FnMut(&T) -> bool) -> Option<&T> {
        let Some(lists) = self.root.find_candidates(term) else {
            return self.items.iter().find(|item| predicate(item));
        };
        lists.into_iter().flatten().map(|index| &self.items[*index]).find(|item| predicate(item))
    }

    pub fn has_match(&self, term: &Term, predicate: impl FnMut(&T) -> bool) -> bool {
        self.find_match(term, predicate).is_some()
    }
}

impl PatternSlot {
    fn insert_pattern(&mut self, pattern: &Term, item_index: usize, remaining_depth: u32) {
        let Some(key) = get_key(pattern) else { return self.wildcards.push(item_index) };
        let node = self.nodes.entry(key).or_default();
        node.item_indexes.push(item_index);
        if remaining_depth > 0 {
            node.arguments.resize_with(pattern.arguments().len(), PatternSlot::default);
            for (slot, argument) in node.arguments.iter_mut().zip(pattern.arguments()) {
                slot.insert_pattern(argument, item_index, remaining_depth - 1);
            }
        }
    }

    /// Returns the candidates for the most selective subterm, or `None` if `term` excludes no item.
    fn find_candidates(&self, term: &Term) -> Option<Vec<&[usize]>> {
        let mut lists = self.nodes.get(&get_key(term)?).map_or(Vec::new(), |node| {
            let arguments = node.arguments.iter().zip(term.arguments());
            let narrowed = arguments.filter_map(|(slot, argument)| slot.find_candidates(argument));
            let smallest =
                narrowed.min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>());
            smallest.unwrap_or_else(|| vec![&node.item_indexes[..]])
        });
        lists.push(&self.wildcards);
        Some(lists)
    }
}

/// Returns the principal functor or constant, or `None` for a variable or arithmetic expression.
fn get_key(term: &Term) -> Option<(Term, usize)> {
    if matches!(term, Term::Variable(_)) || is_arithmetic(term) {
        return None;
    }
    Some(match term {
        Term::Compound(_) => (term.functor()?.name.into(), term.arguments().len()),
        _ => (term.clone(), 0),
    })
}

#[cfg(test)]
mod tests {
    use super::super::term_matching::may_match;
    use super::*;
    use crate::diagnostic::SourceMap;
    use crate::syntax::parse_term;
    use crate::term::Operators;

    fn parse_test_term(text: &str) -> Term {
        let file = SourceMap::default().add(std::path::PathBuf::from("a.pl"), text.to_owned());
        parse_term(file, text, &Operators::default()).unwrap().term
    }

    fn collect_candidates(patterns: &PatternIndex<usize>, term: &Term) -> Vec<usize> {
        let mut visited = Vec::new();
        patterns.has_match(term, |item| {
            visited.push(*item);
            false
        });
        visited
    }

    #[test]
    fn lookup_visits_every_pattern_that_may_match() {
        let leaves =
            ["X", "a", "1", "2.5", "N+1", "f(a)", "f(X)", "f(a,1)", "[1,2,3,4,5,6,7,8,9|T]"];
        let pairs = leaves.iter().flat_map(|left| leaves.map(|right| format!("m({left},{right})")));
        let terms: Vec<Term> =
            pairs.chain(leaves.map(String::from)).map(|text| parse_test_term(&text)).collect();
        let mut patterns = PatternIndex::default();
        terms
            .iter()
            .enumerate()
            .for_each(|(index, pattern)| patterns.insert_pattern(pattern, index));
        for term in &terms {
            let visited = collect_candidates(&patterns, term);
            for (index, pattern) in terms.iter().enumerate() {
                assert!(visited.contains(&index) || !may_match(pattern, term), "{pattern} {term}");
            }
        }
    }

    #[test]
    fn lookup_discriminates_on_nested_arguments() {
        let mut patterns = PatternIndex::default();
        (0..100).for_each(|index| {
            patterns.insert_pattern(&parse_test_term(&format!("m(X, a, k({index}))")), index)
        });
        assert_eq!(collect_candidates(&patterns, &parse_test_term("m(1, a, k(7))")), [7]);
    }
}
