//! Naive implementations of substitution, unification and arithmetic folding.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use duapl::term::{Symbol, Term};

pub fn build_term<const N: usize>(name: &str, arguments: [Term; N]) -> Term {
    Term::compound(Symbol::new(name), arguments)
}

pub fn list_elements(list: &Term) -> Vec<Term> {
    list.elements().cloned().collect()
}

/// Returns `term` with `transform` applied to each argument.
pub fn map_arguments(term: &Term, transform: impl FnMut(&Term) -> Term) -> Term {
    match term {
        Term::Compound(compound) => {
            Term::compound(compound.get_name(), compound.get_arguments().iter().map(transform))
        }
        _ => term.clone(),
    }
}

/// Returns a copy of `term` with new variables, numbered above all existing variables.
pub fn rename_variables(term: &Term) -> Term {
    static NEXT_VARIABLE: AtomicU32 = AtomicU32::new(0);
    if term.is_ground() {
        return term.clone();
    }
    let term = term.renumbered();
    let base = NEXT_VARIABLE.fetch_add(term.variable_count(), Ordering::Relaxed);
    term.substitute(&mut |variable| Term::Variable(base + variable))
}

/// Evaluates each operation that `mark_arithmetic` has marked and whose operands are integers.
pub fn fold_arithmetic(source: &Term) -> Term {
    let source = map_arguments(source, fold_arithmetic);
    match source.parts() {
        Some(("$written", [operation])) => match operation.arguments() {
            [Term::Integer(_), Term::Integer(_)] => evaluate_integer(operation).unwrap().into(),
            _ => operation.clone(),
        },
        _ => source,
    }
}

pub fn evaluate_integer(expression: &Term) -> Option<i64> {
    match expression.parts() {
        Some(("+", [left, right])) => Some(evaluate_integer(left)? + evaluate_integer(right)?),
        Some(("-", [left, right])) => Some(evaluate_integer(left)? - evaluate_integer(right)?),
        _ => expression.as_integer(),
    }
}

/// A Prolog error, which ends the whole query.
#[derive(Clone, Debug)]
pub struct PrologError;

#[derive(Clone, Debug, Default)]
pub struct Substitution(BTreeMap<u32, Term>);

impl Substitution {
    pub fn apply_to_term(&self, term: &Term) -> Term {
        term.substitute(&mut |variable| match self.0.get(&variable) {
            Some(value) => self.apply_to_term(value),
            None => Term::Variable(variable),
        })
    }

    /// Extends this substitution to unify `left` and `right`. Of two variables, binds the newer.
    pub fn unify_terms(&self, left: &Term, right: &Term) -> Option<Substitution> {
        match (self.apply_to_term(left), self.apply_to_term(right)) {
            (left, right) if left == right => Some(self.clone()),
            (Term::Variable(first), Term::Variable(second)) => {
                Some(self.with_binding(first.max(second), Term::Variable(first.min(second))))
            }
            (Term::Variable(variable), value) | (value, Term::Variable(variable)) => {
                let mut occurs = false;
                value.for_each_variable(&mut |other| occurs |= other == variable);
                if occurs {
                    mark_run_unspecified();
                    return None;
                }
                Some(self.with_binding(variable, value))
            }
            (Term::Compound(left), Term::Compound(right))
                if left.get_name() == right.get_name()
                    && left.get_arguments().len() == right.get_arguments().len() =>
            {
                let mut pairs = left.get_arguments().iter().zip(right.get_arguments());
                pairs.try_fold(self.clone(), |bindings, (left, right)| {
                    bindings.unify_terms(left, right)
                })
            }
            _ => None,
        }
    }

    /// Applies this substitution to `part` only. Aliasing two variables of `scope` is unspecified.
    pub fn apply_to_part(&self, part: &Term, scope: &Term) -> Term {
        let mut aliases = BTreeMap::new();
        scope.for_each_variable(&mut |variable| {
            if let Term::Variable(alias) = self.apply_to_term(&Term::Variable(variable))
                && *aliases.entry(alias).or_insert(variable) != variable
            {
                mark_run_unspecified();
            }
        });
        self.apply_to_term(part)
    }

    fn with_binding(&self, variable: u32, value: Term) -> Substitution {
        let mut extended = self.clone();
        extended.0.insert(variable, value);
        extended
    }
}

thread_local! {
    /// Set when the language allows several outcomes for the run: it has created a cyclic term,
    /// or aliased two variables of a plan in only a part of that plan.
    pub static IS_UNSPECIFIED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

fn mark_run_unspecified() {
    IS_UNSPECIFIED.set(true);
}
