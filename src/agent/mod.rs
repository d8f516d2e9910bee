//! The state of one agent, and one function for each transition rule.
//!
//! Invariant: nothing here reads a clock, a file or an unseeded generator, so the same program,
//! seed and inputs produce the same events.

mod agenda;
mod candidate_set;
mod context;
mod event;
mod failure;
mod introspection;
mod state;
mod transition;

pub use context::Settings;
pub(crate) use context::{ModuleHost, NullHost, ThreadContext, TransitionSystem};
pub use event::{Event, PlanCause, PlanEndReason, Trigger};
pub use failure::{AbortReason, Failure, Halt};
pub(crate) use failure::{StepError, StepResult};
pub(crate) use introspection::commands;
pub use introspection::display::StepInstance;
pub(crate) use introspection::display::StepTextCache;
pub(crate) use introspection::plan_diff::{PlanDiff, PlanDiffer};
pub(crate) use introspection::probe::{Probe, ProbeError, TestSolution};
pub use introspection::query::Solution;
pub(crate) use introspection::query::SolutionCursor;
pub(crate) use introspection::rule_checks::{RuleCheck, RuleVerdict};
pub(crate) use introspection::unhandled_triggers::UnhandledTrigger;
pub(crate) use introspection::wait_reason::WaitReason;
pub(crate) use introspection::watchpoint::Watchpoint;
pub(crate) use introspection::watchpoint::check_watchpoints;
pub use state::goal_base::Goal;
pub(crate) use state::ids::{PlanId, RuleId};
pub use state::module::Module;
pub(crate) use state::module::TransitionSubject;
pub use state::plan::Plan;
pub(crate) use state::plan_base::StuckPlanDigest;
pub(crate) use transition::child_modules::StopTest;
pub use transition::messages::{Envelope, Message};
pub(crate) use transition::messages::{MAX_QUEUE_LENGTH, QueuedEvent};
pub(crate) use transition::messages::{PendingEnvelope, Recipient};
pub(crate) use transition::plan_execution::ExecutionResult;
pub(crate) use transition::rule_selection::FailedCondition;
pub(crate) use transition::system_actions::SystemRequest;
