//! Describes the result of the interpreter's applicability check for a rule.

use super::finding::{Finding, RuleKind};
use super::program_text::RuleSyntax;
use super::{Explainer, Explanation};
use crate::agent::{FailedCondition, RuleCheck, RuleVerdict};
use crate::syntax::AstRule;
use crate::term::Term;

impl Explainer<'_> {
    /// Checks a belief update or PC-rule for `call`; without a call, checks only its guard.
    pub(super) fn check_callable_rule(
        &mut self,
        rule: RuleSyntax<'_>,
        call: Option<&Term>,
    ) -> Option<RuleCheck> {
        let (program, functor) = (self.module.get_program(), rule.get_callable_head()?.functor()?);
        let has_functor = |other: &RuleSyntax<'_>| {
            other.get_callable_head().and_then(Term::functor) == Some(functor)
        };
        let mut candidates = self.collect_rules(rule.get_kind()).into_iter().filter(has_functor);
        let index = candidates.position(|other| other.get_span() == rule.get_span())?;
        Some(match (rule, call) {
            (RuleSyntax::Update(_), Some(call)) => {
                self.probe.check_update(&program.updates[&functor][index], call)
            }
            (RuleSyntax::Update(_), None) => {
                self.probe.check_guard(&program.updates[&functor][index])
            }
            (_, Some(call)) => self.probe.check_pc_rule(&program.pc_rules[&functor][index], call),
            (_, None) => self.probe.check_guard(&program.pc_rules[&functor][index]),
        })
    }

    /// Reports that `rule` applies, or which condition fails and why.
    pub(super) fn describe_check(&mut self, rule: RuleSyntax<'_>, check: RuleCheck) -> Explanation {
        let (name, span) = (self.build_rule_name(rule), rule.get_span());
        let frame = rule.create_frame().with_values(check.values);
        match check.verdict {
            RuleVerdict::Applies => self.describe_applicable_rule(rule),
            RuleVerdict::Blocked(FailedCondition::HeadMismatch) => {
                Finding::HeadDiffers { rule: name }.with_span(span)
            }
            RuleVerdict::Blocked(FailedCondition::HeadBelieved)
                if let RuleSyntax::Pg(_, AstRule { head: Some(head), .. }) = rule =>
            {
                Finding::HeadBelieved { rule: name, instance: self.format_query(head, &frame) }
                    .with_span(span)
            }
            RuleVerdict::Claimed(id) => {
                let plan = self.module.get_plan(id.0).filter(|_| self.explained_plans.insert(id.0));
                let has_plan = Finding::HasPlan { rule: name, plan: id.0 };
                has_plan.with_span(span).with_reasons(plan.map(|plan| self.explain_plan(plan)))
            }
            RuleVerdict::Blocked(FailedCondition::Priority)
                if let Some(priority) = rule.get_priority() =>
            {
                let solution = self.find_first_solution(rule.get_guard(), &frame).unwrap_or(frame);
                let priority = solution.instantiate_term(&priority.value);
                let priority = self.format_term(&priority, &solution.get_unbound_names());
                Finding::NoPriority { rule: name, priority }.with_span(span)
            }
            RuleVerdict::Blocked(FailedCondition::NonGroundEffect) => {
                let reason = "it would add a fact with an unbound variable".into();
                Finding::EffectFails { rule: name, reason }.with_span(span)
            }
            RuleVerdict::EffectFailed(failure) => {
                Finding::EffectFails { rule: name, reason: failure.to_string() }.with_span(span)
            }
            RuleVerdict::Blocked(_) => {
                let failure = self.explain_query_failure(rule.get_guard(), &frame);
                Finding::GuardFails { rule: name }.with_span(span).with_reasons(failure)
            }
        }
    }

    /// Reports that `rule` applies, and what may still delay or override it.
    fn describe_applicable_rule(&self, rule: RuleSyntax<'_>) -> Explanation {
        let step_limit = match rule.get_kind() {
            RuleKind::PgRule => self.describe_step_limit("pg-rules"),
            RuleKind::PrRule => self.describe_step_limit("pr-rules"),
            _ => None,
        };
        let get_functor = |rule: RuleSyntax<'_>| rule.get_callable_head().and_then(Term::functor);
        let has_competitors = match rule.get_kind() {
            RuleKind::PgRule => rule.has_priority(),
            kind => (self.collect_rules(kind).into_iter())
                .any(|other| other.has_priority() && get_functor(other) == get_functor(rule)),
        };
        self.describe_rule(rule, |rule| Finding::Applies { rule })
            .with_reasons(has_competitors.then(|| Finding::Competes.into()))
            .with_reasons(step_limit.into_iter().chain(self.describe_missing_control()))
    }
}
