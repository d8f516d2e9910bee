//! Explains the state of a plan: why its action fails or waits, and why no PR-rule repairs it.

use super::finding::{Finding, RuleKind};
use super::frame::{VariableFrame, classify_mismatch, compute_distance, mask_arithmetic};
use super::program_text::{RuleSyntax, suggest_functor};
use super::query_failure::describe_unbound_variables;
use super::{Explainer, Explanation, describe_omitted, limit_explanations};
use crate::agent::{FailedCondition, Failure, Plan, RuleVerdict, StepInstance, WaitReason};
use crate::debug::view::abbreviate_text;
use crate::syntax::{self, AstStepKind};
use crate::term::{Symbol, Term};

impl Explainer<'_> {
    pub(super) fn explain_plan(&mut self, plan: &Plan) -> Explanation {
        let Some(next) = self.module.get_next_step(plan) else { return Finding::Truncated.into() };
        let (number, step, span) =
            (plan.number(), abbreviate_text(next.to_string()), next.get_span());
        if self.module.is_suspended(plan) {
            return Finding::PlanSuspended { plan: number, step }.with_span(span);
        }
        let Some(failure) = plan.get_failure() else {
            let steps = self.module.list_next_steps(plan);
            let count = steps.len();
            let mut branches = self.explain_items(steps, |explainer, (step, wait_reason)| {
                explainer.explain_next_step(plan, &step, wait_reason)
            });
            let explanation = match count {
                1 => branches.remove(0),
                _ => {
                    Finding::Branches { plan: number, count }.with_span(span).with_reasons(branches)
                }
            };
            let may_queue =
                self.module.iter_plans().nth(1).is_some() && !self.module.is_plan_waiting(plan);
            let step_limit = self.describe_step_limit("execute").filter(|_| may_queue);
            return explanation.with_reasons(self.describe_missing_control().or(step_limit));
        };
        let stuck = Finding::Stuck { plan: number, step }.with_span(span);
        let mut causes = self.explain_action_failure(plan, &next, failure);
        if let (Failure::NoAttemptLeft(count), [cause]) = (failure, &mut causes[..]) {
            cause.because = self.explain_failed_attempts(plan, *count);
        }
        let alternatives = self.module.list_alternative_steps(plan);
        causes.extend(alternatives.iter().find_map(|step| self.explain_unblocked_step(plan, step)));
        stuck.with_reasons(causes).with_reasons(self.explain_pr_rules(plan))
    }

    /// Returns an explanation if `step`, which failed on the earlier beliefs or goals, now succeeds.
    fn explain_unblocked_step(&mut self, plan: &Plan, step: &StepInstance) -> Option<Explanation> {
        if let (AstStepKind::Update(call), names) = step.instantiate_syntax() {
            let mut rules = self.explain_call(RuleKind::BeliefUpdate, &call, &names).into_iter();
            return rules.find(|rule| matches!(rule.finding, Finding::Applies { .. }));
        }
        step.get_syntax().get_test()?;
        self.explain_step_test(plan, step)
            .is_none()
            .then(|| Finding::WillRetry.with_span(step.get_span()))
    }

    /// Explains the recorded failures among the `count` attempts of a `retry`.
    fn explain_failed_attempts(&mut self, plan: &Plan, count: usize) -> Vec<Explanation> {
        let mut explanations = Vec::new();
        for (step, failure) in plan.get_failed_attempts() {
            let failed = Finding::AttemptFailed { step: abbreviate_text(step.to_string()) }
                .with_span(step.get_span());
            explanations
                .push(failed.with_reasons(self.explain_action_failure(plan, step, failure)));
        }
        if !explanations.is_empty() {
            explanations.extend(describe_omitted(count.saturating_sub(explanations.len())));
        }
        explanations
    }

    /// Reports whether `next`, a step that has not failed, is running or waiting.
    fn explain_next_step(
        &mut self,
        plan: &Plan,
        next: &StepInstance,
        wait_reason: Option<WaitReason>,
    ) -> Explanation {
        let (number, step, span) =
            (plan.number(), abbreviate_text(next.to_string()), next.get_span());
        match wait_reason {
            None => Finding::Running { plan: number, step }.with_span(span),
            Some(WaitReason::Rejected(count)) => {
                Finding::Refused { plan: number, step, refusals: count }.with_span(span)
            }
            Some(WaitReason::WaitStep(until)) => {
                let waiting = Finding::Waiting { plan: number, step, until };
                waiting.with_span(span).with_reasons(self.explain_step_test(plan, next))
            }
        }
    }

    /// Explains why the test of `step` fails. Returns `None` if it holds, or there is no test.
    fn explain_step_test(&mut self, plan: &Plan, step: &StepInstance) -> Option<Explanation> {
        let (test, (names, values)) = (step.get_syntax().get_test()?, step.get_variables());
        self.probe.set_current_step(Some((plan, step)));
        let frame = VariableFrame { values, ..VariableFrame::new(names, true) };
        let failure = self.explain_test_failure(test, &frame);
        self.probe.set_current_step(None);
        failure
    }

    fn explain_action_failure(
        &mut self,
        plan: &Plan,
        step: &StepInstance,
        failure: &Failure,
    ) -> Vec<Explanation> {
        let (action, names) = &step.instantiate_syntax();
        let generic = Explanation::from(Finding::Failure { reason: failure.to_string() });
        match (action, failure) {
            (AstStepKind::Update(call), Failure::UnknownUpdate | Failure::Precondition) => {
                self.explain_call(RuleKind::BeliefUpdate, call, names)
            }
            // In 3APL a call is an abstract plan, which only the PR-rules explain.
            (AstStepKind::Call(_), _)
                if self.module.get_program().get_dialect().revises_any_plan =>
            {
                Vec::new()
            }
            (
                AstStepKind::Call(call) | AstStepKind::Retry(call, _),
                Failure::UnknownProcedure | Failure::NoRuleApplies,
            ) => self.explain_call(RuleKind::PcRule, call, names),
            (_, Failure::NoSolution) if action.get_test().is_some() => {
                vec![self.explain_step_test(plan, step).unwrap_or(Finding::WillRetry.into())]
            }
            (_, Failure::TimedOut | Failure::Invariant | Failure::NoPlan) => {
                vec![generic.with_reasons(self.explain_step_test(plan, step))]
            }
            (_, Failure::NotGround) => {
                let mut terms = Vec::new();
                action.clone().visit_terms(&mut |term| terms.push(term.clone()));
                vec![describe_unbound_variables(&terms, names).unwrap_or(generic)]
            }
            (_, Failure::NoEnvironment(_)) => {
                let all_names: Vec<Symbol> =
                    self.system.environments().map(|(name, _)| name).collect();
                let attached = self.system.get_template(self.agent).environments.iter();
                let environments = Vec::from_iter(attached.map(|id| all_names[id.0].to_string()));
                let reason = (!environments.is_empty())
                    .then(|| Finding::Environments { names: environments }.into());
                vec![generic.with_reasons(reason)]
            }
            _ => vec![generic],
        }
    }

    /// Explains the belief updates or PC-rules for `call`, which may be a message or an event.
    pub(super) fn explain_call(
        &mut self,
        kind: RuleKind,
        call: &Term,
        names: &[Symbol],
    ) -> Vec<Explanation> {
        let Some(functor) = call.functor() else { return Vec::new() };
        let rules = self.collect_rules(kind);
        let heads = rules.iter().filter_map(|rule| Some((*rule, rule.get_callable_head()?)));
        let mut candidates: Vec<_> =
            heads.clone().filter(|(_, head)| head.functor() == Some(functor)).collect();
        if candidates.is_empty() {
            let defined =
                heads.filter_map(|(rule, head)| Some((head.functor()?, Some(rule.get_span()))));
            let rule = kind.to_language_variant(self.module.get_program().get_language());
            let missing = Finding::NoSuchRule { rule, name: functor.to_string() };
            return vec![missing.with_reasons(suggest_functor(functor, defined))];
        }
        // Keeps the rules whose head matches, or else those whose head is most similar.
        let get_distance = |head: &Term| compute_distance(&mask_arithmetic(head), call);
        let min_distance = candidates.iter().map(|(_, head)| get_distance(head)).min();
        candidates.retain(|(_, head)| Some(get_distance(head)) == min_distance);
        let explain = |(rule, _)| self.explain_rule_for_call(rule, call, names);
        limit_explanations(candidates.into_iter().map(explain).collect())
    }

    pub(super) fn explain_rule_for_call(
        &mut self,
        rule: RuleSyntax<'_>,
        call: &Term,
        names: &[Symbol],
    ) -> Explanation {
        match self.check_callable_rule(rule, Some(call)) {
            Some(check) if check.verdict != RuleVerdict::Blocked(FailedCondition::HeadMismatch) => {
                self.describe_check(rule, check)
            }
            _ => {
                let head = rule.get_callable_head().unwrap_or(call);
                let difference =
                    self.describe_difference((head, &rule.create_frame().names), (call, names));
                self.describe_rule(rule, |rule| Finding::HeadDiffers { rule })
                    .with_reasons([difference.into()])
            }
        }
    }

    fn explain_pr_rules(&mut self, plan: &Plan) -> Vec<Explanation> {
        let rules = self.collect_rules(RuleKind::PrRule);
        if rules.is_empty() {
            return vec![Finding::NoRepairRules.into()];
        }
        let results = rules.iter().filter_map(|rule| self.explain_pr_rule(*rule, plan));
        let (relevant, irrelevant): (Vec<_>, Vec<_>) =
            results.partition(|(_, is_relevant)| *is_relevant);
        let to_explanations = |rules: Vec<(Explanation, bool)>| {
            limit_explanations(rules.into_iter().map(|rule| rule.0).collect())
        };
        match (relevant.len(), irrelevant.len()) {
            (0, 1) => to_explanations(irrelevant),
            (0, _) => vec![Finding::NoRepairMatches.into()],
            _ => to_explanations(relevant),
        }
    }

    /// Explains a PR-rule for `plan`. Also returns whether its head matches or nearly matches.
    pub(super) fn explain_pr_rule(
        &mut self,
        rule_syntax: RuleSyntax<'_>,
        plan: &Plan,
    ) -> Option<(Explanation, bool)> {
        let RuleSyntax::Pr(index, rule) = rule_syntax else { return None };
        let (name, frame) = (self.build_rule_name(rule_syntax), rule_syntax.create_frame());
        let format_step = |explainer: &Self, step: &syntax::AstStep| {
            abbreviate_text(explainer.create_printer(&frame.names).format_step(&step.value))
        };
        let compiled = &self.module.get_program().pr_rules[index];
        let check = self.probe.check_pr_rule(compiled, plan);
        let is_mismatch = check.verdict == RuleVerdict::Blocked(FailedCondition::HeadMismatch);
        let match_count = is_mismatch.then(|| self.probe.count_matching_steps(compiled, plan));
        // All steps of the head may match in a block that PR-rules do not revise, such as `retry`.
        let Some(match_count) = match_count.filter(|count| *count < rule.head.len()) else {
            return Some((self.describe_check(rule_syntax, check), true));
        };
        let expected = &rule.head[match_count];
        let (mut steps, names) = self.module.to_plan_syntax(plan);
        if let (AstStepKind::Atomic(inner), false) =
            (&steps.first()?.value, matches!(rule.head[0].value, AstStepKind::Atomic(_)))
        {
            steps = [&inner[..], &steps[1..]].concat();
        }
        let is_variable = |step: &syntax::AstStep| matches!(step.value, AstStepKind::Variable(_));
        // After a plan variable, the step could have been anywhere in the plan.
        let actual =
            steps.get(match_count).filter(|_| !rule.head[..match_count].iter().any(is_variable));
        let Some(actual) = actual.filter(|_| !is_variable(expected)) else {
            let finding = match is_variable(expected) {
                true => Finding::NothingLeft { rule: name, variable: format_step(self, expected) },
                false => {
                    Finding::PlanTooShort { rule: name, expected: format_step(self, expected) }
                }
            };
            return Some((finding.with_span(rule.span), true));
        };
        let calls = get_called_term(&expected.value).zip(get_called_term(&actual.value));
        let note = calls.and_then(|(expected, actual)| classify_mismatch(expected, actual));
        let is_same_kind =
            std::mem::discriminant(&expected.value) == std::mem::discriminant(&actual.value);
        let is_relevant = match_count > 0
            || note.is_some()
            || calls
                .map_or(is_same_kind, |(expected, actual)| expected.functor() == actual.functor());
        let actual = abbreviate_text(self.create_printer(&names).format_step(&actual.value));
        let difference =
            Finding::Differs { expected: format_step(self, expected), found: actual, note };
        let mismatch = Finding::HeadDiffers { rule: name }.with_span(rule.span);
        Some((mismatch.with_reasons([difference.into()]), is_relevant))
    }
}

fn get_called_term(step: &AstStepKind) -> Option<&Term> {
    match step {
        AstStepKind::Update(call) | AstStepKind::Call(call) | AstStepKind::Retry(call, _) => {
            Some(call)
        }
        AstStepKind::External { action, .. } => Some(action),
        _ => None,
    }
}
