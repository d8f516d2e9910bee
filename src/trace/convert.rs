//! Conversion of runtime events to trace entries.

use std::sync::Arc;

use super::entry::{
    Entry, TraceCause, TraceClause, TraceEnding, TraceMessage, TraceSpan, TraceTrigger,
};
use crate::agent::{self, Event, PlanCause, StepInstance};
use crate::beliefs::split_clause;
use crate::term::{Functor, Symbol, Term};

impl From<&Event> for Entry {
    fn from(event: &Event) -> Entry {
        Entry::new(event, |step| step.to_string().into())
    }
}

impl Entry {
    /// Converts `event`. `format_step` returns the text of a step, which lets the caller cache it.
    #[inline]
    pub(super) fn new(event: &Event, format_step: impl FnOnce(&StepInstance) -> Arc<str>) -> Entry {
        match event {
            Event::Printed(text) => Entry::Printed { text: text.clone() },
            Event::Wrote(text) => Entry::Wrote { text: text.clone() },
            Event::QueryError { ball, span } => {
                Entry::QueryError { ball: format_term(ball), at: (*span).into() }
            }
            Event::Warned(warning) => Entry::Warned {
                code: warning.code.to_owned(),
                text: warning.message.clone(),
                at: warning.get_span().map(TraceSpan::from),
            },
            Event::PlanCreated { plan, cause, span } => {
                let (cause, rule, goal) = match cause {
                    PlanCause::Initial => (TraceCause::Initial, None, None),
                    PlanCause::PgRule(rule, goal) => {
                        (TraceCause::PgRule, Some(rule + 1), goal.as_ref())
                    }
                    PlanCause::PcRule(rule) => (TraceCause::PcRule, Some(rule + 1), None),
                };
                let goal = goal.map(format_conjunction);
                Entry::PlanCreated { plan: *plan, cause, rule, goal, at: (*span).into() }
            }
            Event::Acted { plan, step } => {
                Entry::Acted { plan: *plan, step: format_step(step), at: step.get_span().into() }
            }
            Event::Called { rule, span } => Entry::Called { rule: rule + 1, at: (*span).into() },
            Event::Failed { plan, step, failure } => Entry::Failed {
                plan: *plan,
                step: format_step(step),
                reason: failure.to_string(),
                at: step.get_span().into(),
            },
            Event::PlanRevised { plan, rule, span } => {
                Entry::PlanRevised { plan: *plan, rule: rule + 1, at: (*span).into() }
            }
            Event::PlanEnded { plan, ending } => {
                let ending = match ending {
                    agent::PlanEndReason::Finished => TraceEnding::Finished,
                    agent::PlanEndReason::Achieved => TraceEnding::Achieved,
                    agent::PlanEndReason::Abandoned => TraceEnding::Abandoned,
                };
                Entry::PlanEnded { plan: *plan, ending }
            }
            Event::BeliefAdded { clause, first } => {
                Entry::BeliefAdded { clause: clause.into(), first: *first }
            }
            Event::BeliefRemoved(clause) => Entry::BeliefRemoved(clause.into()),
            Event::GoalAdopted { goal, first } => {
                Entry::GoalAdopted { goal: goal.to_string(), first: *first }
            }
            Event::GoalDropped(goal) => Entry::GoalDropped { goal: goal.to_string() },
            Event::GoalAchieved(goal) => Entry::GoalAchieved { goal: goal.to_string() },
            Event::Answered { environment, result } => Entry::Answered {
                environment: environment.to_string(),
                result: format_term(result),
            },
            Event::Refused { plan, environment, action, reason } => Entry::Refused {
                plan: *plan,
                environment: environment.to_string(),
                action: format_term(action),
                reason: reason.clone(),
            },
            Event::Sent(envelope) => Entry::Sent {
                receiver: envelope.receiver.printed(),
                message: (&envelope.message).into(),
            },
            Event::Lost(envelope) => Entry::Lost {
                receiver: envelope.receiver.printed(),
                message: (&envelope.message).into(),
            },
            Event::Delivered(trigger) => Entry::Delivered((&**trigger).into()),
            Event::Taken { trigger, wanted: is_handled } => {
                Entry::Taken { trigger: (&**trigger).into(), wanted: *is_handled }
            }
            Event::ReliedOn(fact) => Entry::ReliedOn { belief: format_term(fact) },
            Event::ModuleCreated(child) => {
                Entry::ModuleCreated { child: child.as_str().to_owned() }
            }
            Event::ModuleReleased(child) => {
                Entry::ModuleReleased { child: child.as_str().to_owned() }
            }
            Event::ControlPassed(to) => Entry::ControlPassed { to: to.as_str().to_owned() },
            Event::GoalRuleApplied { rule, span } => {
                Entry::GoalRuleApplied { rule: rule + 1, at: (*span).into() }
            }
            Event::GoalSuspended(goal) => Entry::GoalSuspended { goal: goal.to_string() },
            Event::GoalResumed(goal) => Entry::GoalResumed { goal: goal.to_string() },
            Event::Waiting { plan, step, until } => Entry::Waiting {
                plan: *plan,
                step: format_step(step),
                until: *until,
                at: step.get_span().into(),
            },
            Event::TryFailed { plan, step, failure } => Entry::TryFailed {
                plan: *plan,
                step: format_step(step),
                reason: failure.to_string(),
                at: step.get_span().into(),
            },
            Event::PlanFound { actions, states } => Entry::PlanFound {
                actions: actions.iter().map(Term::printed).collect(),
                states: *states,
            },
            Event::Broadcast(message) => Entry::Broadcast { message: (&**message).into() },
            Event::Spawned { by } => Entry::Spawned { by: by.as_str().to_owned() },
            Event::Stopped { by } => Entry::Stopped { by: by.as_str().to_owned() },
        }
    }
}

pub(crate) fn format_term(term: &Term) -> String {
    crate::term::TermWriter::default().format_term(term)
}

/// Formats the `instance` of a PG-rule's head like a goal, with `and` between its atoms.
fn format_conjunction(instance: &Term) -> String {
    let atoms =
        instance.iter_conjuncts().filter(|term| term.as_compound::<4>(Symbol::FOLD).is_none());
    Vec::from_iter(atoms.map(format_term)).join(" and ")
}

/// Returns `name/arity`.
pub(crate) fn format_predicate(functor: Functor) -> String {
    const ARITIES: [&str; 6] = ["/0", "/1", "/2", "/3", "/4", "/5"];
    let name = functor.name.as_str();
    // Called for every belief change, where `format!` would be a large part of the cost.
    ARITIES
        .get(functor.arity)
        .map_or_else(|| format!("{name}/{}", functor.arity), |arity| [name, arity].concat())
}

impl From<&Term> for TraceClause {
    fn from(clause: &Term) -> TraceClause {
        let (head, body) = split_clause(clause);
        let is_rule = *body != Term::TRUE;
        let predicate = head.functor().map(format_predicate).unwrap_or_default();
        let belief = format_term(if is_rule { clause } else { head });
        TraceClause { belief, predicate, rule: is_rule }
    }
}

impl From<&agent::Message> for TraceMessage {
    fn from(
        agent::Message([sender, performative, language, ontology, content]): &agent::Message,
    ) -> TraceMessage {
        let format_unless_default =
            |term: &Term, default: Symbol| (*term != default.into()).then(|| format_term(term));
        TraceMessage {
            sender: sender.printed(),
            performative: format_term(performative),
            content: format_term(content),
            language: format_unless_default(language, Symbol::PROLOG),
            ontology: format_unless_default(ontology, Symbol::APL_FUNCTION),
        }
    }
}

impl From<&agent::Trigger> for TraceTrigger {
    fn from(trigger: &agent::Trigger) -> TraceTrigger {
        match trigger {
            agent::Trigger::Message(message) => TraceTrigger::Message { message: message.into() },
            agent::Trigger::Event([term, environment]) => {
                TraceTrigger::Event { term: format_term(term), environment: environment.printed() }
            }
        }
    }
}
