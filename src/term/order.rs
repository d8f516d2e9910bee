//! The standard order of terms: variables, numbers, atoms, compounds.

use std::cmp::Ordering;

use super::{Compound, SubtermCache, Term, arithmetic, ensure_stack_capacity};

impl Ord for Term {
    fn cmp(&self, other: &Term) -> Ordering {
        let (left, right) = (self, other);
        match (left, right) {
            (Term::Compound(left_term), Term::Compound(right_term)) => {
                compare_compounds(left_term, right_term)
            }
            (Term::Variable(left_term), Term::Variable(right_term)) => left_term.cmp(right_term),
            (Term::Atom(left_term), Term::Atom(right_term)) => {
                left_term.as_str().cmp(right_term.as_str())
            }
            _ if left.is_number() && right.is_number() => arithmetic::compare_numbers(left, right)
                .then_with(|| get_type_rank(left).cmp(&get_type_rank(right))),
            _ => get_type_rank(left).cmp(&get_type_rank(right)),
        }
    }
}

pub(super) fn compare_compounds(left: &Compound, right: &Compound) -> Ordering {
    compare_with_cache(left, right, &mut SubtermCache::new())
}

/// Skips the pairs in `visited`: they are equal, since a difference ends the comparison.
fn compare_with_cache<'a>(
    mut left: &'a Compound,
    mut right: &'a Compound,
    visited: &mut SubtermCache<[usize; 2]>,
) -> Ordering {
    'tails: loop {
        let (left_terms, right_terms) = (left.get_arguments(), right.get_arguments());
        let order = left_terms
            .len()
            .cmp(&right_terms.len())
            .then_with(|| left.get_name().cmp(&right.get_name()));
        if order.is_ne() {
            return order;
        }
        for (index, pair) in left_terms.iter().zip(right_terms).enumerate() {
            let order = match pair {
                (Term::Compound(left_term), Term::Compound(right_term))
                    if index + 1 == left_terms.len() =>
                {
                    (left, right) = (left_term, right_term);
                    continue 'tails;
                }
                (Term::Compound(left_term), Term::Compound(right_term)) => {
                    if !visited.record_visit([left_term, right_term].map(Compound::get_address)) {
                        continue;
                    }
                    ensure_stack_capacity(|| compare_with_cache(left_term, right_term, visited))
                }
                (left_term, right_term) => left_term.cmp(right_term),
            };
            if order.is_ne() {
                return order;
            }
        }
        return Ordering::Equal;
    }
}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Term) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn get_type_rank(term: &Term) -> u8 {
    match term {
        Term::Variable(_) => 0,
        Term::Float(_) => 1,
        Term::Integer(_) | Term::Big(_) => 2,
        Term::Atom(_) => 3,
        Term::Compound(_) => 4,
    }
}
