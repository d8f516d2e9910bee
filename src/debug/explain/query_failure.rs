//! Explains why a query has no solution, by finding the first condition that fails.

use super::finding::Finding;
use super::frame::{VariableFrame, can_unify, compute_distance};
use super::queries::{build_belief_test, convert_prolog_goal, split_conjuncts};
use super::{Explainer, Explanation, HistorySubject, MAX_LISTED, limit_explanations};
use crate::agent::ProbeError;
use crate::beliefs::builtins;
use crate::diagnostic::Span;
use crate::syntax::{AstQuery, AstTestPart, Spanned, TestKind};
use crate::term::{Functor, Symbol, Term, ensure_stack_capacity};

/// The maximum number of nested rules in the explanation of a failure.
const MAX_RULE_DEPTH: usize = 4;
/// The maximum number of facts that `describe_similar_facts` compares.
const MAX_COMPARED_FACTS: usize = 10_000;

impl Explainer<'_> {
    /// Returns `None` if the belief query holds.
    pub(super) fn explain_query_failure(
        &mut self,
        query: &AstQuery,
        frame: &VariableFrame,
    ) -> Option<Explanation> {
        self.explain_test_failure(&build_belief_test(query), frame)
    }

    /// Returns `None` if `test` holds. The failed condition is the first that has no solution in
    /// conjunction with those before it.
    pub(super) fn explain_test_failure(
        &mut self,
        test: &[AstTestPart],
        frame: &VariableFrame,
    ) -> Option<Explanation> {
        if self.solve_test(test, frame, 1).is_ok_and(|solutions| !solutions.is_empty()) {
            return None;
        }
        let mut prefix_solutions = vec![frame.clone()];
        for (index, part) in test.iter().enumerate() {
            for (subpart, condition) in iter_prefixes(part) {
                let prefix = [&test[..index], std::slice::from_ref(&subpart)].concat();
                let mut explanation = match self.solve_test(&prefix, frame, 2) {
                    Ok(solutions) if !solutions.is_empty() => {
                        prefix_solutions = solutions;
                        continue;
                    }
                    Ok(_) => self.explain_part_failure(&subpart, condition, &prefix_solutions[0]),
                    Err(error) => self.describe_error(part, condition, &prefix_solutions[0], error),
                };
                let bindings = self.describe_bindings(condition, frame, &prefix_solutions);
                explanation.because.splice(0..0, bindings);
                let literals = subpart.query.collect_literals();
                let is_random = literals.iter().any(|literal| is_random(&literal.value));
                explanation.because.extend(is_random.then(|| Finding::Nondeterministic.into()));
                return Some(explanation);
            }
        }
        None
    }

    /// Reports the variables of `condition` that the preceding conditions have bound.
    fn describe_bindings(
        &self,
        condition: &AstQuery,
        initial_frame: &VariableFrame,
        solutions: &[VariableFrame],
    ) -> Option<Explanation> {
        let mut slots = indexmap::IndexSet::new();
        condition.to_term(&mut Term::clone).for_each_variable(&mut |slot| {
            slots.insert(slot as usize);
        });
        let (frame, names) = (&solutions[0], solutions[0].get_unbound_names());
        let is_unbound =
            |frame: &VariableFrame, slot: usize| matches!(frame.values[slot], Term::Variable(_));
        let bindings: Vec<String> = (slots.into_iter())
            .filter(|slot| is_unbound(initial_frame, *slot) && !is_unbound(frame, *slot))
            .map(|slot| {
                format!("{} = {}", frame.names[slot], self.format_term(&frame.values[slot], &names))
            })
            .collect();
        let finding =
            Finding::ReachedWith { bindings: bindings.join(", "), others: solutions.len() > 1 };
        (!bindings.is_empty()).then(|| finding.into())
    }

    fn describe_error(
        &mut self,
        part: &AstTestPart,
        condition: &AstQuery,
        frame: &VariableFrame,
        error: ProbeError,
    ) -> Explanation {
        let literal = self.format_query(condition, frame);
        let exception = match error {
            ProbeError::Threw(exception) => exception,
            ProbeError::Aborted(halt) => {
                return Finding::Aborted { literal, reason: halt.reason.to_string() }
                    .with_span(condition.get_span());
            }
        };
        let error = match exception.parts() {
            Some(("error", [error, _])) => error,
            _ => &exception,
        };
        let mut instance = frame.instantiate_term(&condition.to_term(&mut Term::clone));
        if let Some(("is", [_, value])) = instance.parts() {
            instance = value.clone();
        }
        let is_instantiation_error = *error == Term::atom("instantiation_error");
        let is_call = part.module.is_none()
            && part.kind == TestKind::Belief
            && matches!(condition, AstQuery::Literal(_));
        let cause =
            (is_call.then(|| self.find_throwing_clause(&instance, condition.get_span())).flatten())
                .or_else(|| {
                    describe_unbound_variables([&instance], &frame.get_unbound_names())
                        .filter(|_| is_instantiation_error)
                });
        Finding::Error { literal, error: self.format_term(error, &[]) }
            .with_span(condition.get_span())
            .with_reasons(cause)
    }

    /// Explains the first clause for `call` whose body throws an exception.
    fn find_throwing_clause(&mut self, call: &Term, span: Span) -> Option<Explanation> {
        let is_error = |reason: &Explanation| matches!(reason.finding, Finding::Error { .. });
        let failures = self.explain_clause_failures(call, call.functor()?, span);
        failures.into_iter().find(|clause| clause.because.iter().any(is_error))
    }

    fn explain_part_failure(
        &mut self,
        part: &AstTestPart,
        condition: &AstQuery,
        frame: &VariableFrame,
    ) -> Explanation {
        let explanation = self.run_in_module(part.module, |target| {
            let literal = target.format_query(condition, frame);
            match (part.kind, condition) {
                (TestKind::Belief, _) => target.explain_condition_failure(condition, frame),
                (TestKind::ExactGoal, _) => {
                    let goals = AstTestPart { kind: TestKind::Goal, ..part.clone() };
                    let superset = target.find_matching_goals(&goals, frame, 1).pop().map(|goal| {
                        let goal = target.format_goal(&goal);
                        Finding::InGoal { literal: literal.clone(), goal }.into()
                    });
                    Finding::NoExactGoal { literal }.with_span(part.span).with_reasons(superset)
                }
                (_, AstQuery::Literal(call)) if is_built_in(&call.value) => {
                    Finding::False { literal }.with_span(call.span)
                }
                (TestKind::Plan, _) => Finding::NotInPlans { literal }.with_span(part.span),
                (TestKind::Goal, _) => Finding::NotInGoals { literal }
                    .with_span(condition.get_span())
                    .with_reasons(target.describe_goals()),
            }
        });
        let name = part.module.map(|name| name.to_string()).unwrap_or_default();
        explanation.unwrap_or_else(|| Finding::NoModule { name }.with_span(part.span))
    }

    pub(super) fn describe_goals(&self) -> Option<Explanation> {
        let goals: Vec<String> =
            self.module.iter_goals().take(MAX_LISTED).map(|goal| self.format_goal(goal)).collect();
        let omitted_count = self.module.iter_goals().count() - goals.len();
        (!goals.is_empty()).then(|| Finding::OtherGoals { goals, more: omitted_count }.into())
    }

    fn explain_condition_failure(
        &mut self,
        condition: &AstQuery,
        frame: &VariableFrame,
    ) -> Explanation {
        let (text, span) = (self.format_query(condition, frame), condition.get_span());
        match condition {
            AstQuery::Literal(literal) => self.explain_literal_failure(literal, frame),
            AstQuery::Not(inner) => match self.find_first_solution(inner, frame) {
                Some(solution) => {
                    let instance = self.format_query(inner, &solution);
                    let finding = Finding::NegationFails { literal: text, solution: instance };
                    finding.with_span(span).with_reasons(self.prove_query(inner, &solution))
                }
                None => Finding::False { literal: text }.with_span(span),
            },
            AstQuery::Or(branches) | AstQuery::And(branches) => {
                let count = branches.len().saturating_sub(MAX_LISTED);
                let omitted = (count > 1).then(|| Finding::More { count }.into());
                let listed =
                    if omitted.is_some() { &branches[..MAX_LISTED] } else { &branches[..] };
                let failures = listed.iter().filter_map(|branch| {
                    ensure_stack_capacity(|| self.explain_query_failure(branch, frame))
                });
                let reasons: Vec<Explanation> = failures.chain(omitted).collect();
                Finding::NoAlternative { query: text }.with_span(span).with_reasons(reasons)
            }
        }
    }

    fn explain_literal_failure(
        &mut self,
        literal: &Spanned<Term>,
        frame: &VariableFrame,
    ) -> Explanation {
        let (call, names) = (frame.instantiate_term(&literal.value), frame.get_unbound_names());
        let text = self.format_term(&call, &names);
        let Some(functor) = call.functor().filter(|functor| self.is_user_predicate(*functor))
        else {
            return Finding::False { literal: text }.with_span(literal.span);
        };
        if let Some(("unknown", [belief])) = call.parts()
            && self.module.get_beliefs().is_provided(functor)
        {
            let proof =
                self.prove_either_polarity(belief, &VariableFrame::new(names, false), literal.span);
            return Finding::False { literal: text }.with_span(literal.span).with_reasons(proof);
        }
        let mut reasons = Vec::from_iter(self.describe_similar_facts(&call, functor));
        reasons.extend(self.explain_clause_failures(&call, functor, literal.span));
        reasons.extend(self.explain_producers(&call, functor));
        let subject = self
            .may_have_changed(functor)
            .then(|| self.qualify_subject(HistorySubject::MissingFact(call)));
        let failure = Finding::NotBelieved { literal: text }.with_span(literal.span);
        Explanation { subject, because: reasons, ..failure }
    }

    /// Returns the proof of `belief` or of its strong negation.
    fn prove_either_polarity(
        &mut self,
        belief: &Term,
        frame: &VariableFrame,
        span: Span,
    ) -> Vec<Explanation> {
        let positive = belief.as_compound(Symbol::TILDE).map_or(belief, |[inner]| inner);
        let literals = [positive.clone(), Term::compound(Symbol::TILDE, [positive.clone()])];
        let branches = literals.iter().map(|literal| convert_prolog_goal(literal, span));
        self.prove_query(&AstQuery::Or(branches.collect()), frame)
    }

    /// Returns whether the program defines `functor`, or no built-in or library does.
    pub(super) fn is_user_predicate(&self, functor: Functor) -> bool {
        self.module.get_beliefs().resolve_predicate(functor.into()).is_some()
            || !(builtins::is_core(functor) || builtins::is_library(functor))
    }

    /// Lists the facts of `functor` that are most similar to `call`.
    fn describe_similar_facts(&self, call: &Term, functor: Functor) -> Option<Explanation> {
        let table = self.get_table(functor)?;
        let facts = table.iter().filter_map(|entry| entry.clause.as_fact());
        let mut nearest: Vec<&Term> = facts.take(MAX_COMPARED_FACTS).collect();
        nearest.sort_by_cached_key(|fact| compute_distance(call, fact));
        let facts: Vec<String> =
            nearest.iter().take(MAX_LISTED).map(|fact| self.format_fact(fact)).collect();
        let rule_count =
            table.iter_general_clauses().filter(|(_, rule)| rule.body != Term::TRUE).count();
        let omitted_count = table.len() - rule_count - facts.len();
        (!facts.is_empty()).then(|| Finding::OtherFacts { facts, more: omitted_count }.into())
    }

    /// Explains why each rule for `functor` fails to prove `call`, which is written at `span`.
    fn explain_clause_failures(
        &mut self,
        call: &Term,
        functor: Functor,
        span: Span,
    ) -> Vec<Explanation> {
        let rules =
            self.get_table(functor).into_iter().flat_map(|table| table.iter_general_clauses());
        let rules: Vec<_> =
            rules.map(|(_, rule)| rule).filter(|rule| rule.body != Term::TRUE).collect();
        if !rules.is_empty()
            && (self.call_stack.len() >= MAX_RULE_DEPTH
                || self.call_stack.contains(call)
                || !self.consume_rule_budget())
        {
            return vec![Finding::Truncated.into()];
        }
        let has_matching_head = rules.iter().any(|rule| can_unify(&rule.head, call));
        self.call_stack.push(call.clone());
        let mut failures = Vec::new();
        for rule in rules {
            let frame = self.create_clause_frame(rule);
            let head = self.format_term(&rule.head, &frame.names);
            let explanation = match frame.match_head(&rule.head, call) {
                None if has_matching_head => continue,
                None => Finding::ClauseDiffers { head }.into(),
                Some(frame) => {
                    let body = convert_prolog_goal(&rule.body, rule.span.unwrap_or(span));
                    match self.explain_query_failure(&body, &frame) {
                        Some(failure) => Finding::ClauseFails { head }.with_reasons([failure]),
                        None => Finding::CutOff { head }.into(),
                    }
                }
            };
            failures.push(Explanation { span: rule.span, ..explanation });
        }
        self.call_stack.pop();
        limit_explanations(failures)
    }
}

/// Returns the successively longer prefixes of `part`, each with its last condition. The last
/// prefix is equivalent to `part`.
fn iter_prefixes(part: &AstTestPart) -> impl Iterator<Item = (AstTestPart, &AstQuery)> {
    let conditions = split_conjuncts(&part.query);
    let kind = if part.kind == TestKind::ExactGoal { TestKind::Goal } else { part.kind };
    // Even `true` fails in a module that does not exist.
    let needs_whole_part = kind != part.kind || conditions.is_empty();
    let prefixes = (0..conditions.len()).map(move |last| {
        let query = AstQuery::And(conditions[..=last].iter().copied().cloned().collect());
        (AstTestPart { query, kind, ..*part }, conditions[last])
    });
    prefixes.chain(needs_whole_part.then(|| (part.clone(), &part.query)))
}

/// Returns whether `literal` is a built-in whose arithmetic draws a random number.
fn is_random(literal: &Term) -> bool {
    let mut pending = vec![literal];
    while let Some(term) = pending.pop() {
        if matches!(term.parts(), Some(("rand", []) | ("random", [_]))) {
            return is_built_in(literal);
        }
        pending.extend(term.arguments());
    }
    false
}

fn is_built_in(literal: &Term) -> bool {
    literal.functor().is_some_and(builtins::is_core)
}

/// Returns `None` if all `terms` are ground.
pub(super) fn describe_unbound_variables<'t>(
    terms: impl IntoIterator<Item = &'t Term>,
    names: &[Symbol],
) -> Option<Explanation> {
    let mut variables = indexmap::IndexSet::new();
    for term in terms {
        term.for_each_variable(&mut |variable| {
            variables.insert(names.get(variable as usize).map_or("_", |name| name.as_str()));
        });
    }
    let variables: Vec<String> = variables.into_iter().map(String::from).collect();
    (!variables.is_empty()).then(|| Finding::Unbound { variables }.into())
}
