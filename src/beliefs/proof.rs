//! The proof tree of a goal that has a solution.
//!
//! The tree is reconstructed afterwards by solving subgoals again without their side effects, so
//! ordinary queries record nothing.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{
    BeliefBase, BeliefRule, ClauseTable, CompiledQuery, IndexKey, QueryEngine, StoredClause,
};
use crate::diagnostic::Span;
use crate::term::{Bindings, Functor, Symbol, Term, ensure_stack_capacity};

/// The maximum number of recursive calls that [`QueryEngine::find_used_facts`] expands.
const MAX_RECURSIVE_CALLS: u32 = 64;
/// The maximum number of distinct calls that are expanded inside one all-solutions goal.
const MAX_ENUMERATED_CALLS: usize = 256;

/// A subgoal of a proof. The variables of its terms are cells of [`QueryEngine::bindings`].
pub(crate) struct Proof {
    pub(crate) goal: Term,
    pub(crate) justification: Justification,
}

/// Why a subgoal is part of a proof.
pub(crate) enum Justification {
    Fact(Term),
    /// `values` has the value of each variable of `rule`.
    Rule {
        rule: Arc<BeliefRule>,
        values: Vec<Term>,
        premises: Vec<Proof>,
    },
    /// The goal is negated, and has no solution.
    Negation,
    /// The goal is a built-in, or no single clause reproduces its solution.
    Opaque,
    /// The goal has rules, which the caller chose not to expand.
    Unexpanded,
}

/// Receives a call and its ancestors, and returns whether to expand the rules for that call.
pub(crate) type ExpansionFilter<'a> = &'a mut dyn FnMut(&Term, &[Term]) -> bool;

impl QueryEngine {
    /// Returns the proof of each conjunct of `goal`, whose variables are cells bound to a solution.
    pub(crate) fn build_proof(
        &mut self,
        goal: &Term,
        beliefs: &BeliefBase,
        should_expand: ExpansionFilter<'_>,
    ) -> Vec<Proof> {
        let (mark, mut proofs) = (self.bindings.create_mark(), Vec::new());
        ProofBuilder { engine: self, beliefs, should_expand, ancestors: Vec::new() }
            .add_proofs(goal, &mut proofs);
        self.bindings.undo_to_mark(mark);
        proofs
    }

    /// Returns the facts of `predicates` in the proof of the current solution of `query`. A result
    /// has variables where the query enumerated all facts that unify with it.
    pub(crate) fn find_used_facts(
        &mut self,
        query: &CompiledQuery,
        base: u32,
        beliefs: &BeliefBase,
        predicates: &[Functor],
    ) -> Vec<Term> {
        let has_facts = |functor: &Functor| {
            beliefs.find_table(*functor).is_some_and(|table| table.iter().next().is_some())
        };
        if !predicates.iter().any(has_facts)
            || !may_reach_predicates(&query.goal, beliefs, predicates)
        {
            return Vec::new();
        }
        let goal =
            query.goal.substitute(&mut |index| Term::Variable(base + query.slots[index as usize]));
        let mut recursive_call_count = 0;
        let mut pending = self.build_proof(&goal, beliefs, &mut |call, ancestors| {
            let is_relevant = may_reach_predicates(call, beliefs, predicates);
            let is_recursive = ancestors.iter().any(|caller| caller.functor() == call.functor());
            recursive_call_count += u32::from(is_relevant && is_recursive);
            is_relevant && (!is_recursive || recursive_call_count <= MAX_RECURSIVE_CALLS)
        });
        let mut used = Vec::new();
        pending.reverse();
        while let Some(Proof { goal, justification }) = pending.pop() {
            match justification {
                Justification::Fact(fact) if is_call_to(&fact, predicates) => used.push(fact),
                Justification::Rule { premises, .. } => pending.extend(premises.into_iter().rev()),
                Justification::Opaque if let Some(generator) = get_generator(&goal) => {
                    used.extend(find_enumerated_calls(generator, beliefs, predicates));
                }
                _ => {}
            }
        }
        used
    }
}

struct ProofBuilder<'a> {
    engine: &'a mut QueryEngine,
    beliefs: &'a BeliefBase,
    should_expand: ExpansionFilter<'a>,
    /// The calls that are being expanded, outermost first.
    ancestors: Vec<Term>,
}

impl ProofBuilder<'_> {
    fn add_proofs(&mut self, goal: &Term, proofs: &mut Vec<Proof>) {
        let goal = self.engine.bindings.dereference_term(goal).clone();
        ensure_stack_capacity(|| match goal.parts() {
            Some(("!" | "true", [])) => {}
            Some((";", [left, right])) => {
                let condition = left.as_compound(Symbol::ARROW).map(|[condition, _]| condition);
                if self.bind_first_solution(condition.unwrap_or(left)) {
                    return self.add_proofs(left, proofs);
                }
                proofs.extend(condition.map(|condition| self.build_negation(condition)));
                self.add_proofs(right, proofs);
            }
            Some(("," | "->", operands @ [_, _]) | ("once" | "call", operands @ [_])) => {
                operands.iter().for_each(|operand| self.add_proofs(operand, proofs));
            }
            Some(("\\+" | "not", [negated])) => proofs.push(self.build_negation(negated)),
            _ => {
                let goal = self.engine.bindings.resolve_term(&goal);
                let justification = self.find_clause(&goal).unwrap_or(Justification::Opaque);
                proofs.push(Proof { goal, justification });
            }
        });
    }

    fn build_negation(&self, goal: &Term) -> Proof {
        Proof {
            goal: self.engine.bindings.resolve_term(goal),
            justification: Justification::Negation,
        }
    }

    /// Returns the first clause that proves `call`.
    fn find_clause(&mut self, call: &Term) -> Option<Justification> {
        let table = self.beliefs.find_table(call.functor()?)?;
        let mut is_expanded = false;
        for (_, entry) in table.iter_candidates(IndexKey::from_arguments(call.arguments())) {
            match (&entry.clause, entry.clause.as_fact()) {
                (_, Some(fact)) if self.engine.bindings.can_unify(call, fact) => {
                    return Some(Justification::Fact(fact.clone()));
                }
                (StoredClause::General(rule), None) => {
                    is_expanded = is_expanded || (self.should_expand)(call, &self.ancestors);
                    if !is_expanded {
                        return Some(Justification::Unexpanded);
                    }
                    let mark = self.engine.bindings.create_mark();
                    self.ancestors.push(call.clone());
                    let justification = self.expand_rule(rule, call);
                    self.ancestors.pop();
                    if justification.is_some() {
                        return justification;
                    }
                    self.engine.bindings.undo_to_mark(mark);
                }
                _ => {}
            }
        }
        None
    }

    fn expand_rule(&mut self, rule: &Arc<BeliefRule>, call: &Term) -> Option<Justification> {
        let base = self.engine.bindings.get_top();
        let body = unify_head(rule, call, &mut self.engine.bindings)?;
        self.bind_first_solution(&self.exclude_cycles(&body)).then(|| {
            let resolve_slot =
                |slot| self.engine.bindings.resolve_term(&Term::Variable(base + slot));
            let (values, mut premises) =
                ((0..rule.variable_count).map(resolve_slot).collect(), Vec::new());
            self.add_proofs(&body, &mut premises);
            Justification::Rule { rule: rule.clone(), values, premises }
        })
    }

    /// Returns `body` with the constraint that none of its calls is an ancestor. Only a tabled
    /// predicate terminates on such a cycle.
    fn exclude_cycles(&self, body: &Term) -> Term {
        let mut constrained = body.clone();
        let has_tabling = !self.beliefs.get_predicate_table().tabled.is_empty();
        let mut pending = Vec::from_iter(has_tabling.then_some(body));
        while let Some(goal) = pending.pop() {
            if let Some(("," | ";" | "->", operands)) = goal.parts() {
                pending.extend(operands);
            }
            for ancestor in self.ancestors.iter().filter(|call| call.functor() == goal.functor()) {
                let differs = Term::compound(Symbol::new("\\=="), [goal.clone(), ancestor.clone()]);
                constrained = Term::compound(Symbol::COMMA, [constrained, differs]);
            }
        }
        constrained
    }

    /// Binds the first solution of `goal`, and returns whether it has one.
    fn bind_first_solution(&mut self, goal: &Term) -> bool {
        let query = CompiledQuery::new(goal, Span::default(), &mut Into::into);
        self.engine.prove_query_without_effects(&query, self.beliefs)
    }
}

fn is_call_to(goal: &Term, predicates: &[Functor]) -> bool {
    goal.functor().is_some_and(|functor| predicates.contains(&functor))
}

/// Unifies `call` with the head of a renamed copy of `rule`, and returns the body of that copy.
fn unify_head(rule: &BeliefRule, call: &Term, bindings: &mut Bindings) -> Option<Term> {
    let base = bindings.allocate_cells(rule.variable_count);
    let rename_variables = |term: &Term| term.substitute(&mut |slot| Term::Variable(base + slot));
    bindings.unify_terms(call, &rename_variables(&rule.head)).then(|| rename_variables(&rule.body))
}

/// Returns the argument whose solutions an all-solutions built-in enumerates.
fn get_generator(goal: &Term) -> Option<&Term> {
    match goal.parts()? {
        ("findall" | "bagof" | "setof" | "aggregate_all", [_, generator, _])
        | ("forall", [generator, _])
        | ("^", [_, generator]) => Some(generator),
        _ => None,
    }
}

/// Returns the calls to `predicates` that enumerating all solutions of `generator` may make.
fn find_enumerated_calls(
    generator: &Term,
    beliefs: &BeliefBase,
    predicates: &[Functor],
) -> Vec<Term> {
    let (mut pending, mut calls) = (VecDeque::from([generator.clone()]), Vec::new());
    let mut expanded = FxHashSet::default();
    while let Some(goal) = pending.pop_front() {
        let goal = goal.renumbered();
        if let Some(("," | ";" | "->" | "once" | "call", operands)) = goal.parts() {
            pending.extend(operands.iter().cloned());
        } else if let Some(generator) = get_generator(&goal) {
            pending.push_back(generator.clone());
        } else if is_call_to(&goal, predicates) {
            calls.push(goal);
        } else if let Some(table) = goal.functor().and_then(|functor| beliefs.find_table(functor))
            && expanded.len() < MAX_ENUMERATED_CALLS
            && may_reach_predicates(&goal, beliefs, predicates)
            && expanded.insert(goal.clone())
        {
            pending.extend(table.iter_general_clauses().filter_map(|(_, rule)| {
                let mut bindings = Bindings::default();
                let body = unify_head(rule, &bindings.attach_term(&goal), &mut bindings)?;
                Some(bindings.resolve_term(&body))
            }));
        }
    }
    calls
}

/// Returns whether `goal`, or a rule that it may call, mentions one of `predicates`.
fn may_reach_predicates(goal: &Term, beliefs: &BeliefBase, predicates: &[Functor]) -> bool {
    let (mut pending, mut visited) = (vec![goal], FxHashSet::default());
    while let Some(term) = pending.pop() {
        pending.extend(term.arguments());
        let Some(functor) = term.functor().filter(|functor| visited.insert(*functor)) else {
            continue;
        };
        if predicates.contains(&functor) {
            return true;
        }
        let rules =
            beliefs.find_table(functor).into_iter().flat_map(ClauseTable::iter_general_clauses);
        pending.extend(rules.map(|(_, rule)| &rule.body));
    }
    false
}
