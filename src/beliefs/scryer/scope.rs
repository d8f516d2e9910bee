//! Finds the variables that Scryer's compiler would initialise incorrectly.
//!
//! In `( A, p(X) ; B, ( C ; D ) ), q(X)` it leaves `X` uninitialised on the second branch, so `q`
//! reads a stale value. In `( var(X) -> A ; B )`, or with an arithmetic condition, a fresh `X`
//! overwrites the register that holds the cut point.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::term::Term;

/// The variables of the clause that is being translated.
#[derive(Default)]
pub(super) struct VariableScope {
    occurrences: FxHashMap<u32, usize>,
    /// The variables that are initialised on every path to the current goal.
    pub(super) initialized: FxHashSet<u32>,
}

impl VariableScope {
    pub(super) fn new(parameters: &[Term], body: &Term) -> VariableScope {
        let mut scope = VariableScope::default();
        parameters.iter().for_each(|parameter| scope.mark_variables_initialized(parameter));
        body.for_each_variable(&mut |variable| {
            *scope.occurrences.entry(variable).or_default() += 1;
        });
        scope
    }

    /// Returns the variables of `goal` that may be uninitialised and also occur outside it.
    pub(super) fn find_escaping_variables(&self, goal: &Term) -> Vec<Term> {
        let mut inside = IndexMap::<u32, usize>::new();
        goal.for_each_variable(&mut |variable| *inside.entry(variable).or_default() += 1);
        inside.retain(|variable, count| {
            !self.initialized.contains(variable) && self.occurrences.get(variable) != Some(count)
        });
        inside.into_keys().map(Term::Variable).collect()
    }

    /// Returns the variables of `term` that may be uninitialised.
    pub(super) fn find_uninitialized_variables(&self, term: &Term) -> Vec<Term> {
        let mut variables = IndexSet::new();
        term.for_each_variable(&mut |variable| _ = variables.insert(variable));
        variables
            .into_iter()
            .filter(|variable| !self.initialized.contains(variable))
            .map(Term::Variable)
            .collect()
    }

    pub(super) fn mark_variables_initialized(&mut self, term: &Term) {
        term.for_each_variable(&mut |variable| _ = self.initialized.insert(variable));
    }
}
