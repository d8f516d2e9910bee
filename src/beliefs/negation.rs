//! Strong negation: which facts contradict each other.

use super::BeliefBase;
use crate::term::{Bindings, Functor, Symbol, Term, ensure_stack_capacity};

/// Whether `functor` is `~/1` or `bel/2`, the predicates whose facts can contain a negation.
pub(super) fn is_negation_functor(functor: Functor) -> bool {
    matches!((functor.name.as_str(), functor.arity), ("~", 1) | ("bel", 2))
}

/// Returns the facts that cannot be believed together with `fact`.
pub(crate) fn list_contradictions(fact: &Term) -> Vec<Term> {
    let mut contradictions = vec![Term::compound(Symbol::TILDE, [fact.clone()])];
    match (fact.functor(), fact.parts()) {
        (_, Some(("~", [negated]))) => contradictions.push(negated.clone()),
        (Some(functor), Some(("bel", [agent, belief]))) if belief.functor().is_some() => {
            let inner = ensure_stack_capacity(|| list_contradictions(belief)).into_iter();
            contradictions
                .extend(inner.map(|inner| Term::compound(functor.name, [agent.clone(), inner])));
        }
        _ => {}
    }
    contradictions
}

impl BeliefBase {
    /// Whether adding a fact of `functor` may require removing a contradicting fact.
    #[inline]
    pub(crate) fn may_contradict_facts(&self, functor: Functor) -> bool {
        self.predicate_table.has_negation || functor.name == Symbol::TILDE
    }

    /// Removes and returns the facts that contradict `fact`.
    pub(crate) fn remove_contradictions(&mut self, fact: &Term) -> Vec<Term> {
        let (mut bindings, mut removed) = (Bindings::default(), Vec::new());
        for contradiction in list_contradictions(&bindings.attach_term(fact)) {
            while let Some(functor) = contradiction.functor()
                && let Some(clause) =
                    self.remove_fact(functor.into(), &contradiction, &mut bindings)
            {
                removed.push(clause.get_head().clone());
            }
        }
        removed
    }
}
