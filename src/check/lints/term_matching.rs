//! Static comparison of source terms.

use rustc_hash::FxHashMap;

use crate::term::{Symbol, Term, ensure_stack_capacity};

/// Whether `left` and `right` may unify at run time. A variable may match any term, and an
/// arithmetic expression any number or expression.
pub(super) fn may_match(mut left: &Term, mut right: &Term) -> bool {
    // Iterates on the last argument, so that a long list does not overflow the stack.
    loop {
        match (left, right) {
            (Term::Variable(_), _) | (_, Term::Variable(_)) => return true,
            (Term::Compound(left_node), Term::Compound(right_node))
                if left.functor() == right.functor() =>
            {
                let ([lefts @ .., left_last], [rights @ .., right_last]) =
                    (left_node.get_arguments(), right_node.get_arguments())
                else {
                    return true;
                };
                if is_arithmetic(left) {
                    return true;
                }
                if !lefts
                    .iter()
                    .zip(rights)
                    .all(|(left, right)| ensure_stack_capacity(|| may_match(left, right)))
                {
                    return false;
                }
                (left, right) = (left_last, right_last);
            }
            _ => {
                let is_numeric = |term: &Term| term.is_number() || is_arithmetic(term);
                return left == right
                    || is_arithmetic(left) && is_numeric(right)
                    || is_arithmetic(right) && is_numeric(left);
            }
        }
    }
}

/// Whether `term` is an arithmetic expression that the agent languages replace with its value.
pub(super) fn is_arithmetic(term: &Term) -> bool {
    [Symbol::PLUS, Symbol::MINUS, Symbol::TIMES, Symbol::SLASH]
        .into_iter()
        .any(|operator| term.as_compound::<2>(operator).is_some())
}

/// Whether `specific` is an instance of `general`. Their variables are treated as distinct.
pub(super) fn subsumes_term(general: &Term, specific: &Term) -> bool {
    if !may_match(general, specific) {
        return false;
    }
    let mut bindings: FxHashMap<u32, &Term> = FxHashMap::default();
    let mut pending = vec![(general, specific)];
    while let Some((general, specific)) = pending.pop() {
        let is_match = match general {
            Term::Variable(variable) => *bindings.entry(*variable).or_insert(specific) == specific,
            Term::Compound(_) => general.functor() == specific.functor(),
            _ => general == specific,
        };
        if !is_match {
            return false;
        }
        pending.extend(general.arguments().iter().zip(specific.arguments()));
    }
    true
}

/// Iterates over `term` and all its subterms, in pre-order.
pub(super) fn iter_subterms(term: &Term) -> impl Iterator<Item = &Term> {
    let mut pending = vec![term];
    std::iter::from_fn(move || {
        pending.pop().inspect(|term| pending.extend(term.arguments().iter().rev()))
    })
}

/// Returns the variables of `term`, from left to right.
pub(super) fn collect_variables(term: &Term) -> Vec<u32> {
    let mut variables = Vec::new();
    term.for_each_variable(&mut |variable| variables.push(variable));
    variables
}
