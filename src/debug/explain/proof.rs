//! Converts the proof tree of a test to findings.

use super::finding::Finding;
use super::frame::VariableFrame;
use super::queries::split_conjuncts;
use super::{Explainer, Explanation, HistorySubject};
use crate::agent::Goal;
use crate::beliefs::{BeliefRule, Justification, Proof};
use crate::diagnostic::Span;
use crate::syntax::{self, AstQuery, AstTestPart, TestKind};
use crate::term::{Functor, Symbol, Term, ensure_stack_capacity};

/// The maximum number of nested rules in a proof.
const MAX_PROOF_DEPTH: usize = 25;

impl Explainer<'_> {
    /// Returns the proof of `test` for one of its solutions.
    pub(super) fn prove_test(
        &mut self,
        test: &[AstTestPart],
        solution: &VariableFrame,
    ) -> Vec<Explanation> {
        let prove = |part: &AstTestPart| {
            self.run_in_module(part.module, |target| match part.kind {
                TestKind::Belief => target.prove_query(&part.query, solution),
                TestKind::Plan => {
                    let literal = target.format_query(&part.query, solution);
                    vec![Finding::InPlans { literal }.into()]
                }
                TestKind::Goal | TestKind::ExactGoal => {
                    vec![target.prove_goal_test(part, solution)]
                }
            })
        };
        test.iter().filter_map(prove).flatten().collect()
    }

    fn prove_goal_test(&mut self, part: &AstTestPart, solution: &VariableFrame) -> Explanation {
        let literal = self.format_query(&part.query, solution);
        let Some(goal): Option<Goal> = self.find_matching_goals(part, solution, 1).pop() else {
            return Finding::Holds { literal }.into();
        };
        let text = self.format_goal(&goal);
        let finding = match goal.get_atoms() {
            [_] => Finding::IsAGoal { goal: text },
            _ => Finding::InGoal { literal, goal: text },
        };
        let subject = Some(self.qualify_subject(HistorySubject::Goal(goal)));
        Explanation { subject, ..finding.into() }
    }

    /// Returns the proof of each conjunct of a belief query for one of its solutions.
    pub(super) fn prove_query(
        &mut self,
        query: &AstQuery,
        solution: &VariableFrame,
    ) -> Vec<Explanation> {
        let mut explanations = Vec::new();
        for condition in split_conjuncts(query) {
            match condition {
                AstQuery::Literal(literal) => {
                    let (beliefs, rule_budget) = (self.module.get_beliefs(), &mut self.rule_budget);
                    let goal = solution.instantiate_term(&literal.value);
                    let proofs = self.probe.build_proof(&goal, &mut |call, ancestors| {
                        *rule_budget = rule_budget.saturating_sub(1);
                        let is_provided =
                            call.functor().is_some_and(|name| beliefs.is_provided(name));
                        *rule_budget > 0 && ancestors.len() < MAX_PROOF_DEPTH && !is_provided
                    });
                    explanations.extend(self.describe_proofs(proofs, solution));
                }
                AstQuery::Not(negated) => {
                    let literal = self.format_query(negated, solution);
                    explanations.push(Finding::Absent { literal }.into());
                }
                AstQuery::Or(branches) | AstQuery::And(branches) => {
                    let solve =
                        |branch| Some((branch, self.find_first_solution(branch, solution)?));
                    if let Some((branch, solution)) = branches.iter().find_map(solve) {
                        explanations
                            .extend(ensure_stack_capacity(|| self.prove_query(branch, &solution)));
                    }
                }
            }
        }
        explanations
    }

    /// `frame` has the variables of the rule or query that contains the goals of `proofs`.
    fn describe_proofs(&mut self, proofs: Vec<Proof>, frame: &VariableFrame) -> Vec<Explanation> {
        let names = frame.get_unbound_names();
        let describe = |Proof { goal, justification }| -> Explanation {
            let literal = self.format_term(&goal, &names);
            let user_functor =
                goal.functor().filter(|functor| !self.module.get_beliefs().is_provided(*functor));
            match (justification, user_functor) {
                (Justification::Negation, _) => Finding::Absent { literal }.into(),
                (Justification::Opaque, _) | (_, None) => Finding::Holds { literal }.into(),
                (Justification::Unexpanded, _) => {
                    Finding::Holds { literal }.with_reasons([Finding::Truncated.into()])
                }
                (Justification::Fact(fact), Some(functor)) => self.describe_fact(fact, functor),
                (Justification::Rule { rule, values, premises }, _) => {
                    let frame = self.create_clause_frame(&rule).with_values(values);
                    let head = self.format_term(&rule.head, &frame.names);
                    let because = self.describe_proofs(premises, &frame);
                    let finding = Finding::Derived { literal, head };
                    Explanation { span: rule.span, because, ..finding.into() }
                }
            }
        };
        proofs.into_iter().map(describe).collect()
    }

    fn describe_fact(&mut self, fact: Term, functor: Functor) -> Explanation {
        let explanation = Explanation::from(Finding::Fact { fact: self.format_fact(&fact) });
        let span = self.find_fact_span(&fact);
        if self.may_have_changed(functor) {
            let subject = Some(self.qualify_subject(HistorySubject::Fact(fact, span)));
            return Explanation { subject, ..explanation };
        }
        explanation.with_reasons([Explanation { span, ..Finding::InitiallyPresent.into() }])
    }

    /// Returns the unbound variables of `rule`, with their source names if it has a source.
    pub(super) fn create_clause_frame(&self, rule: &BeliefRule) -> VariableFrame {
        let parse = |span: Span| {
            let text = self.system.files().text(span);
            syntax::parse_term(span.file, text, self.module.get_program().get_operators()).ok()
        };
        let source_names = rule
            .span
            .and_then(parse)
            .map(|clause| VariableFrame::from_variables(&clause.variables).names);
        let generate =
            || (0..rule.variable_count).map(|number| Symbol::new(&format!("V{number}"))).collect();
        let names = source_names.filter(|names| names.len() == rule.variable_count as usize);
        VariableFrame::new(names.unwrap_or_else(generate), false)
    }
}
