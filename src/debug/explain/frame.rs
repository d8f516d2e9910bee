//! Variable bindings of a rule, and helpers that instantiate, compare and format terms.

use super::finding::{Finding, MismatchKind};
use super::queries::find_source_goal;
use crate::debug::view;
use crate::diagnostic::compute_edit_distance;
use crate::syntax::{AstQuery, Variables};
use crate::term::{Bindings, Pattern, Symbol, Term, ensure_stack_capacity};

/// A value for each variable of a rule or query.
#[derive(Clone)]
pub(super) struct VariableFrame {
    pub(super) names: Vec<Symbol>,
    /// The unbound variables in these terms are numbered from 0.
    pub(super) values: Vec<Term>,
    /// True for agent source, in which arithmetic is folded, and false for Prolog text.
    pub(super) folds_arithmetic: bool,
    /// The Prolog query that the user entered, if these are its variables.
    pub(super) user_goal: Option<Term>,
}

impl VariableFrame {
    pub(super) fn new(names: Vec<Symbol>, folds_arithmetic: bool) -> VariableFrame {
        let values = (0..names.len() as u32).map(Term::Variable).collect();
        VariableFrame { names, values, folds_arithmetic, user_goal: None }
    }

    pub(super) fn from_variables(variables: &Variables) -> VariableFrame {
        VariableFrame::new(variables.iter().map(|variable| variable.name).collect(), true)
    }

    pub(super) fn with_values(&self, mut values: Vec<Term>) -> VariableFrame {
        values.truncate(self.names.len());
        VariableFrame { values, ..self.clone() }
    }

    fn compile_pattern(&self, term: &Term) -> Pattern {
        if self.folds_arithmetic { Pattern::with_folding(term) } else { Pattern::new(term) }
    }

    /// Replaces the variables of `term` with `values`.
    pub(super) fn instantiate_term(&self, term: &Term) -> Term {
        let mut get_value = |slot: u32| self.values[slot as usize].clone();
        self.compile_pattern(term)
            .build_term(&mut get_value)
            .unwrap_or_else(|_| term.substitute(&mut get_value))
    }

    /// Returns a name for each variable that is still unbound in `values`.
    pub(super) fn get_unbound_names(&self) -> Vec<Symbol> {
        let count = self.values.iter().map(Term::variable_count).max().unwrap_or(0);
        let mut names = vec![Symbol::new("_"); count as usize];
        for (name, value) in self.names.iter().zip(&self.values).rev() {
            if let Term::Variable(variable) = value {
                names[*variable as usize] = *name;
            }
        }
        names
    }

    /// Unifies `head` with `call`, whose variables are renamed apart, and returns the bindings.
    pub(super) fn match_head(&self, head: &Term, call: &Term) -> Option<VariableFrame> {
        let mut bindings = Bindings::default();
        bindings.allocate_cells(self.values.len() as u32);
        let slots = Term::compound(Symbol::TUPLE, (0..bindings.get_top()).map(Term::Variable));
        let values = bindings.attach_term(&Term::compound(Symbol::TUPLE, self.values.clone()));
        let call = bindings.attach_term(call);
        let is_match = bindings.unify_terms(&slots, &values)
            && bindings.match_pattern(&self.compile_pattern(head), 0, &call);
        is_match.then(|| self.with_values(bindings.detach_term(&slots).arguments().to_vec()))
    }
}

/// Returns whether `left` and `right` unify once their variables are renamed apart.
pub(crate) fn can_unify(left: &Term, right: &Term) -> bool {
    if left.is_ground() && right.is_ground() {
        return left == right;
    }
    let mut bindings = Bindings::default();
    let left = bindings.attach_term(left);
    bindings.can_unify(&left, right)
}

/// Replaces each arithmetic subterm of `term`, whose value is unknown, with a fresh variable.
pub(super) fn mask_arithmetic(term: &Term) -> Term {
    fn mask_subterm(term: &Term, last_variable: &mut u32) -> Term {
        match (term.parts(), term.functor()) {
            (Some(("+" | "-" | "*" | "/", [_, _])), _) => {
                *last_variable += 1;
                Term::Variable(*last_variable)
            }
            (Some((_, arguments)), Some(functor)) => Term::compound(
                functor.name,
                arguments.iter().map(|argument| {
                    ensure_stack_capacity(|| mask_subterm(argument, last_variable))
                }),
            ),
            _ => term.clone(),
        }
    }
    mask_subterm(term, &mut term.variable_count())
}

/// Returns whether `left` may be a misspelling of `right`.
pub(super) fn is_similar_name(left: &str, right: &str) -> bool {
    let max_distance = (left.len().max(right.len()) / 3).min(2);
    left.eq_ignore_ascii_case(right) || compute_edit_distance(left, right) <= max_distance
}

/// Returns the first innermost pair of subterms that do not unify.
pub(super) fn find_conflict<'t>(expected: &'t Term, actual: &'t Term) -> (&'t Term, &'t Term) {
    let mut pair = (expected, actual);
    while pair.0.functor() == pair.1.functor()
        && pair.0.as_compound::<2>(Symbol::CONS).is_none()
        && let mut arguments = pair.0.arguments().iter().zip(pair.1.arguments())
        && let Some(inner) = arguments.find(|(expected, actual)| !can_unify(expected, actual))
    {
        pair = inner;
    }
    pair
}

/// Returns how the functors differ, if the difference is a likely typo.
pub(super) fn classify_mismatch(expected: &Term, actual: &Term) -> Option<MismatchKind> {
    let (expected, actual) = (expected.functor()?, actual.functor()?);
    if expected.name == actual.name {
        let arity = MismatchKind::Arity { expected: expected.arity, found: actual.arity };
        return (expected.arity != actual.arity).then_some(arity);
    }
    is_similar_name(expected.name.as_str(), actual.name.as_str()).then_some(MismatchKind::Spelling)
}

/// Returns 0 if the terms unify, and otherwise a cost that is lowest for a likely typo.
pub(super) fn compute_distance(expected: &Term, actual: &Term) -> usize {
    if can_unify(expected, actual) {
        0
    } else if expected.functor() == actual.functor() && expected.size() < 200 {
        let pairs = expected.arguments().iter().zip(actual.arguments());
        pairs.map(|(expected, actual)| compute_distance(expected, actual)).sum::<usize>().max(1)
    } else if classify_mismatch(expected, actual).is_some() {
        1
    } else {
        3
    }
}

impl super::Explainer<'_> {
    /// Reports the innermost subterms in which a rule's `head` differs from `call`.
    pub(super) fn describe_difference(
        &self,
        head: (&Term, &[Symbol]),
        call: (&Term, &[Symbol]),
    ) -> Finding {
        let (expected, actual) = find_conflict(head.0, call.0);
        let (note, found) = (classify_mismatch(expected, actual), self.format_term(actual, call.1));
        Finding::Differs { expected: self.format_term(expected, head.1), found, note }
    }

    pub(super) fn format_term(&self, term: &Term, names: &[Symbol]) -> String {
        view::format_term(self.module, term, names)
    }

    /// Formats `query` with the values of `frame` substituted.
    pub(super) fn format_query(&self, query: &AstQuery, frame: &VariableFrame) -> String {
        let names = frame.get_unbound_names();
        // An `AstQuery` does not record whether a negation was written as `not` or `\+`.
        if let Some(goal) = frame.user_goal.as_ref().and_then(|goal| find_source_goal(goal, query))
        {
            return self.format_term(&frame.instantiate_term(goal), &names);
        }
        let mut query = query.clone();
        query.visit_terms(&mut |term| *term = frame.instantiate_term(term));
        match &query {
            AstQuery::Literal(literal) => self.format_term(&literal.value, &names),
            _ if !frame.folds_arithmetic => {
                self.format_term(&query.to_term(&mut Term::clone), &names)
            }
            _ => view::abbreviate_text(self.create_printer(&names).format_query(&query)),
        }
    }
}
