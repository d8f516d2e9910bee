//! Deliberation cycles as data. The language defines which transitions are allowed; a cycle only
//! selects their order, their number, and the plans to which they apply.

mod custom;
mod file;
mod missing_steps;
mod presets;
mod run;
mod step_executor;
mod steps;

use std::sync::Arc;

pub use custom::{CustomStep, Moves};
pub(crate) use run::CycleProgress;
pub(crate) use steps::CycleSteps;

/// An ordered list of steps.
#[derive(Clone, Debug)]
pub struct Cycle {
    /// The display name.
    pub name: String,
    /// A short description of the cycle's purpose.
    pub description: String,
    /// The steps, in execution order.
    pub steps: CycleSteps,
}

/// One step of a cycle.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The kind of transition that the step applies.
    pub kind: StepKind,
    /// The maximum number of transitions per cycle; `u64::MAX` for no limit.
    pub limit: u64,
    /// The order in which the step visits its candidates.
    pub select: Select,
}

/// The kind of a step, with the options that are specific to that kind.
#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    /// Applies the `drop`, `adopt` and `suspend` goal rules.
    GoalRules,
    /// Applies PG-rules.
    PgRules {
        /// Whether a rule is applied repeatedly until it is no longer applicable.
        repeats: bool,
    },
    /// Executes plans.
    Execute {
        /// The maximum number of actions per plan.
        actions: u64,
    },
    /// Applies PR-rules.
    PrRules {
        /// Whether the outer loop is over rules rather than over plans.
        by_rule: bool,
        /// Whether only stuck plans are rewritten, even where the language allows more.
        only_stuck: bool,
    },
    /// Handles the events in the event queue.
    Events,
    /// Handles the messages in the inbox.
    Messages,
    /// Runs a user-defined step.
    Custom(Arc<dyn CustomStep>),
}

/// The order in which a step visits its candidates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Select {
    /// Rules in source order; plans, events and messages oldest first.
    #[default]
    First,
    /// The reverse of `First`.
    Last,
    /// In ascending order, starting after the rule or plan of the step's latest transition.
    RoundRobin,
}

impl Cycle {
    /// Creates a cycle from `steps`, with an empty description.
    pub fn new(name: &str, steps: impl IntoIterator<Item = Step>) -> Cycle {
        Cycle { name: name.into(), description: String::new(), steps: steps.into_iter().collect() }
    }

    fn has_step(&self, name: &str) -> bool {
        self.steps.iter().any(|step| step.kind.get_name() == name)
    }
}

impl Step {
    /// Creates a step with no limit and the order [`Select::First`].
    pub const fn new(kind: StepKind) -> Step {
        Step { kind, limit: u64::MAX, select: Select::First }
    }

    /// Returns `limit`, or `None` if the step has no limit.
    pub(crate) fn get_limit(&self) -> Option<u64> {
        (self.limit != u64::MAX).then_some(self.limit)
    }

    /// Creates a user-defined step with no limit.
    pub fn custom(step: impl CustomStep + 'static) -> Step {
        Step::new(StepKind::Custom(Arc::new(step)))
    }
}

impl StepKind {
    /// Returns the value of the step's `do` key in a cycle file.
    pub fn get_name(&self) -> &str {
        match self {
            StepKind::GoalRules => "goal-rules",
            StepKind::PgRules { .. } => "pg-rules",
            StepKind::Execute { .. } => "execute",
            StepKind::PrRules { .. } => "pr-rules",
            StepKind::Events => "events",
            StepKind::Messages => "messages",
            StepKind::Custom(step) => step.name(),
        }
    }
}
