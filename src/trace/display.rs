//! Human-readable descriptions of events.

use std::fmt;

use super::entry::{Entry, TraceCause, TraceEnding, TraceMessage, TraceTrigger};
use crate::agent::Event;
use crate::diagnostic::quote_text;

/// Describes `event` in one line, without its round, module or location:
/// `PG-rule 1 makes plan 2 for delivered`, `plan 2: Ride()`, `believes fell`.
pub fn describe_event(event: &Event) -> String {
    Entry::from(event).to_string()
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Entry::Printed { text } => write!(formatter, "prints {}", quote_text(text)),
            Entry::Wrote { text } => write!(formatter, "writes {}", quote_text(text)),
            Entry::QueryError { ball, .. } => {
                write!(formatter, "a query fails with the error {ball}")
            }
            Entry::Warned { text, .. } => write!(formatter, "warning: {text}"),
            Entry::PlanCreated { plan, cause, rule, goal, .. } => {
                match (cause, rule.unwrap_or_default()) {
                    (TraceCause::Initial, _) => write!(formatter, "starts with plan {plan}")?,
                    (TraceCause::PgRule, rule) => {
                        write!(formatter, "PG-rule {rule} makes plan {plan}")?
                    }
                    (TraceCause::PcRule, rule) => {
                        write!(formatter, "PC-rule {rule} makes plan {plan}")?
                    }
                }
                goal.iter().try_for_each(|goal| write!(formatter, " for {goal}"))
            }
            Entry::Acted { plan, step, .. } => write!(formatter, "plan {plan}: {step}"),
            Entry::Called { rule, .. } => write!(formatter, "PC-rule {rule} takes the call"),
            Entry::Failed { plan, step, reason, .. } => {
                write!(formatter, "plan {plan} is stuck at {step}: {reason}")
            }
            Entry::PlanRevised { plan, rule, .. } => {
                write!(formatter, "PR-rule {rule} revises plan {plan}")
            }
            Entry::PlanEnded { plan, ending } => match ending {
                TraceEnding::Finished => write!(formatter, "plan {plan} is finished"),
                TraceEnding::Achieved => {
                    write!(formatter, "plan {plan} ends, as its goal is achieved")
                }
                TraceEnding::Abandoned => {
                    write!(formatter, "plan {plan} ends, as its goal is dropped")
                }
            },
            Entry::BeliefAdded { clause, .. } => write!(formatter, "believes {}", clause.belief),
            Entry::BeliefRemoved(clause) => {
                write!(formatter, "no longer believes {}", clause.belief)
            }
            Entry::GoalAdopted { goal, .. } => write!(formatter, "adopts the goal {goal}"),
            Entry::GoalDropped { goal } => write!(formatter, "drops the goal {goal}"),
            Entry::GoalAchieved { goal } => write!(formatter, "achieves the goal {goal}"),
            Entry::Answered { environment, result } => {
                write!(formatter, "{environment} answers {result}")
            }
            Entry::Refused { plan, environment, action, reason } => {
                write!(formatter, "plan {plan} waits, as {environment} refuses {action}: {reason}")
            }
            Entry::Sent { receiver, message } => write!(formatter, "sends {message} to {receiver}"),
            Entry::Lost { receiver, message } => {
                write!(formatter, "{message} is lost, as there is no {receiver}")
            }
            Entry::Delivered(trigger) => write!(formatter, "receives {trigger}"),
            Entry::Taken { trigger, wanted: true } => write!(formatter, "takes {trigger}"),
            Entry::Taken { trigger, .. } => write!(formatter, "has no rule for {trigger}"),
            Entry::ReliedOn { belief } => write!(formatter, "relies on {belief}"),
            Entry::ModuleCreated { child } => write!(formatter, "creates the module {child}"),
            Entry::ModuleReleased { child } => write!(formatter, "releases the module {child}"),
            Entry::ControlPassed { to } => write!(formatter, "passes control to {to}"),
            Entry::GoalRuleApplied { rule, .. } => write!(formatter, "goal rule {rule} applies"),
            Entry::GoalSuspended { goal } => write!(formatter, "suspends the goal {goal}"),
            Entry::GoalResumed { goal } => write!(formatter, "resumes the goal {goal}"),
            Entry::Waiting { plan, step, until, .. } => {
                write!(formatter, "plan {plan} waits at {step}")?;
                until
                    .iter()
                    .try_for_each(|round| write!(formatter, ", which ends by round {round}"))
            }
            Entry::TryFailed { plan, step, reason, .. } => {
                write!(formatter, "plan {plan} gives up a try at {step}: {reason}")
            }
            Entry::PlanFound { actions, states } => {
                write!(formatter, "finds [{}] among {states} states", actions.join(", "))
            }
            Entry::Broadcast { message } => write!(formatter, "sends {message} to all"),
            Entry::Spawned { by } => write!(formatter, "is spawned by {by}"),
            Entry::Stopped { by } => write!(formatter, "is stopped by {by}"),
            Entry::Source { path, .. } => write!(formatter, "reads {path}"),
            Entry::Role { role, .. } => write!(formatter, "there is a role {role}"),
            Entry::Agent { role } => write!(formatter, "has role {role}"),
            Entry::Module { .. } => write!(formatter, "has started"),
            Entry::Predicates { predicates } => write!(formatter, "has {}", predicates.join(", ")),
            Entry::PlanSteps { plan, .. } => write!(formatter, "plan {plan} has other steps left"),
            Entry::Environment { name, .. } => write!(formatter, "{name} has changed"),
            Entry::Input { source, .. } => write!(formatter, "input arrives from {source}"),
            Entry::RoundEnded => write!(formatter, "the round ends"),
            Entry::RunEnded { stop, .. } => write!(formatter, "the run ends: {stop}"),
            Entry::Unknown => write!(formatter, "does something that only a newer duapl can show"),
        }
    }
}

impl fmt::Display for TraceMessage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.performative, self.content)
    }
}

impl fmt::Display for TraceTrigger {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TraceTrigger::Message { message } => {
                write!(formatter, "{message} from {}", message.sender)
            }
            TraceTrigger::Event { term, environment } => {
                write!(formatter, "the event {term} from {environment}")
            }
        }
    }
}
