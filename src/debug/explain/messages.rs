//! Explains lost, unread and unhandled messages and events, and rules that are not called.

use super::finding::{Finding, RuleKind};
use super::frame::is_similar_name;
use super::program_text::{RuleSyntax, suggest_functor};
use super::{Explainer, Explanation};
use crate::agent::{Trigger, UnhandledTrigger};
use crate::diagnostic::compute_edit_distance;
use crate::syntax::AstStepKind;
use crate::term::{Symbol, Term};

impl Explainer<'_> {
    pub(super) fn explain_unhandled_trigger(&mut self, trigger: &UnhandledTrigger) -> Explanation {
        let call = trigger.first.to_term();
        let (item, count) = (self.format_term(&call, &[]), trigger.count);
        if let Some(receiver) = &trigger.receiver {
            return self.explain_lost_message(item, count, receiver);
        }
        let mut reasons = self.explain_call(RuleKind::PcRule, &call, &[]);
        for explanation in &mut reasons {
            match &explanation.finding {
                Finding::NoSuchRule { name, .. } => {
                    explanation.finding = Finding::NoTriggerRule { predicate: name.clone() };
                }
                Finding::Applies { rule } => {
                    explanation.finding = Finding::GuardFailedEarlier { rule: rule.clone() }
                }
                _ => {}
            }
        }
        Finding::Unhandled { item, count }.with_reasons(reasons)
    }

    fn explain_lost_message(&self, item: String, count: u64, receiver: &Term) -> Explanation {
        let names = self.system.agents().map(|(_, agent)| agent.get_name().as_str());
        let receiver_name = receiver.as_atom().map_or("", |name| name.as_str());
        let similar = names.filter(|name| is_similar_name(receiver_name, name));
        let similar = similar.min_by_key(|name| compute_edit_distance(receiver_name, name));
        let send = self.iter_steps().find(
            |(_, syntax)| matches!(syntax, AstStepKind::Send([target, ..]) if target == receiver),
        );
        let lost = Finding::Lost { item, count, receiver: self.format_term(receiver, &[]) };
        let lost =
            lost.with_reasons(similar.map(|name| Finding::DidYouMean { name: name.into() }.into()));
        Explanation { span: send.map(|(step, _)| step.source.span), ..lost }
    }

    /// Reports the message queue and the event queue, each if it is not empty.
    pub(super) fn explain_unread_triggers(&self) -> Vec<Explanation> {
        let module = self.module;
        let message = module.iter_inbox().next().cloned().map(Trigger::Message);
        let event = module.iter_events().next().cloned().map(Trigger::Event);
        let explain = |first: Option<Trigger>, count: usize, step| {
            let item = self.format_term(&first?.to_term(), &[]);
            let reasons = [self.describe_step_limit(step), self.describe_missing_control()];
            Some(
                Finding::Unread { item, count: count as u64 }
                    .with_reasons(reasons.into_iter().flatten()),
            )
        };
        let messages = explain(message, module.iter_inbox().count(), "messages");
        messages.into_iter().chain(explain(event, module.iter_events().count(), "events")).collect()
    }

    /// Explains why a belief update or PC-rule has not been applied.
    pub(super) fn explain_callable_rule(
        &mut self,
        rule: RuleSyntax<'_>,
        head: &Term,
    ) -> Vec<Explanation> {
        let module = self.module;
        let unhandled =
            module.get_unhandled_triggers().iter().filter(|trigger| trigger.receiver.is_none());
        let unhandled = unhandled.map(|trigger| (trigger.first.to_term(), trigger.count));
        let mut explanations = Vec::new();
        for (call, count) in unhandled.filter(|(call, _)| call.functor() == head.functor()) {
            let item = self.format_term(&call, &[]);
            let reason = self.explain_rule_for_call(rule, &call, &[]);
            explanations.push(Finding::Unhandled { item, count }.with_reasons([reason]));
        }
        for plan in module.iter_plans().filter(|plan| plan.get_failure().is_some()).take(100) {
            if let Some((
                AstStepKind::Update(call) | AstStepKind::Call(call) | AstStepKind::Retry(call, _),
                _,
            )) = module.get_next_step(plan).map(|step| step.instantiate_syntax())
                && call.functor() == head.functor()
            {
                explanations.push(self.explain_plan(plan));
            }
        }
        if !explanations.is_empty() {
            return super::limit_explanations(explanations);
        }
        let (name, span) = (self.build_rule_name(rule), rule.get_span());
        let is_trigger =
            matches!(head.parts(), Some(("message", [_, _, _, _, _]) | ("event", [_, _])));
        let inactive_reason = match head.functor() {
            _ if let RuleSyntax::Pc(pc_rule) = rule
                && let Some((is_addition, _)) = pc_rule.get_belief_change() =>
            {
                let failure = self.explain_query_failure(rule.get_guard(), &rule.create_frame());
                let finding = Finding::AwaitsChange { rule: name, adds: is_addition };
                Some(finding.with_span(span).with_reasons(failure))
            }
            _ if is_trigger => Some(Finding::AwaitsTrigger { rule: name }.with_span(span)),
            Some(functor) if !self.is_called(head) => {
                let called = self.iter_steps().filter_map(|(step, syntax)| match syntax {
                    AstStepKind::Update(call) | AstStepKind::Call(call) => {
                        Some((call.functor()?, Some(step.source.span)))
                    }
                    _ => None,
                });
                let trigger_heads = [(Symbol::MESSAGE, 5), (Symbol::EVENT, 2)]
                    .map(|(name, arity)| (crate::term::Functor { name, arity }, None));
                let suggestion = suggest_functor(functor, called.chain(trigger_heads));
                Some(Finding::NeverCalled { rule: name }.with_span(span).with_reasons(suggestion))
            }
            _ => None,
        };
        let check_guard =
            || self.check_callable_rule(rule, None).map(|check| self.describe_check(rule, check));
        let Some(mut explanation) = inactive_reason.or_else(check_guard) else { return Vec::new() };
        match &explanation.finding {
            Finding::Applies { rule } => {
                explanation.finding = Finding::WouldApply { rule: rule.clone() }
            }
            // A call could bind the variables of the head, and the guard could then hold.
            Finding::GuardFails { .. } if !head.is_ground() => {
                explanation.because.push(Finding::HeadUnbound.into())
            }
            _ => {}
        }
        vec![explanation]
    }
}
