//! Common list predicates, as functions of ground arguments.
//!
//! A call to Scryer would cost far more than these operations. `None` defers the query to Scryer.

use crate::term::Term;

/// Computes the last argument of a predicate from the others, or `Some(None)` if the call fails.
pub(crate) type ListFunction = fn(&[Term]) -> Option<Option<Term>>;

/// A longer result is deferred to Scryer, which enforces the size limit.
const MAX_ELEMENTS: usize = 1_000_000;

pub(crate) fn sort_list(inputs: &[Term]) -> Option<Option<Term>> {
    rearrange_list(&inputs[0], |items| items.sort())
}

pub(crate) fn sort_distinct_elements(inputs: &[Term]) -> Option<Option<Term>> {
    rearrange_list(&inputs[0], |items| {
        items.sort();
        items.dedup();
    })
}

pub(crate) fn reverse_list(inputs: &[Term]) -> Option<Option<Term>> {
    rearrange_list(&inputs[0], |items| items.reverse())
}

pub(crate) fn append_lists(inputs: &[Term]) -> Option<Option<Term>> {
    let size = inputs[0].size().saturating_add(inputs[1].size());
    let front = inputs[0].as_list().filter(|_| size as usize <= MAX_ELEMENTS)?;
    Some(Some(Term::list_with_tail(front.into_iter().cloned(), inputs[1].clone())))
}

pub(crate) fn get_last_element(inputs: &[Term]) -> Option<Option<Term>> {
    Some(inputs[0].as_list()?.pop().cloned())
}

/// Returns the element at an index that counts from `FIRST`.
pub(crate) fn get_nth_element<const FIRST: i64>(inputs: &[Term]) -> Option<Option<Term>> {
    let mut elements = inputs[1].elements();
    let found = elements.nth(inputs[0].as_integer()?.checked_sub(FIRST)?.try_into().ok()?).cloned();
    (found.is_some() || *elements.get_tail() == Term::NIL).then_some(found)
}

pub(crate) fn sum_list(inputs: &[Term]) -> Option<Option<Term>> {
    Some(Some(collect_integers(&inputs[0])?.into_iter().try_fold(0, i64::checked_add)?.into()))
}

pub(crate) fn find_max_element(inputs: &[Term]) -> Option<Option<Term>> {
    Some(Some(collect_integers(&inputs[0])?.into_iter().max()?.into()))
}

pub(crate) fn find_min_element(inputs: &[Term]) -> Option<Option<Term>> {
    Some(Some(collect_integers(&inputs[0])?.into_iter().min()?.into()))
}

fn rearrange_list(list: &Term, rearrange: fn(&mut Vec<&Term>)) -> Option<Option<Term>> {
    let mut items = list.as_list()?;
    rearrange(&mut items);
    Some(Some(Term::list(items.into_iter().cloned())))
}

fn collect_integers(list: &Term) -> Option<Vec<i64>> {
    list.as_list()?.into_iter().map(Term::as_integer).collect()
}
