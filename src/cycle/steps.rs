//! The list of a cycle's steps, with precomputed properties.

use std::ops::Deref;

use super::{Step, StepKind};

/// The steps of a cycle, in order. Create the list with `collect`.
#[derive(Clone, Debug, Default)]
pub struct CycleSteps {
    steps: Vec<Step>,
    /// Whether `steps` equals [`PUBLISHED_STEPS`].
    pub(super) is_published_order: bool,
    /// Whether there is both an `events` and a `messages` step.
    pub(super) has_queue_steps: bool,
}

/// The published cycle of 2APL, which most programs use. Because the steps are known at compile
/// time, the compiler can specialize the generic `run_step` for each of them.
pub(super) static PUBLISHED_STEPS: [Step; 6] = [
    Step::new(StepKind::GoalRules),
    Step::new(StepKind::PgRules { repeats: false }),
    Step::new(StepKind::Execute { actions: 1 }),
    Step::new(StepKind::Events),
    Step::new(StepKind::PrRules { by_rule: false, only_stuck: false }),
    Step::new(StepKind::Messages),
];

impl FromIterator<Step> for CycleSteps {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> CycleSteps {
        let steps = Vec::from_iter(steps);
        let has_step =
            |is_kind: fn(&StepKind) -> bool| steps.iter().any(|step| is_kind(&step.kind));
        CycleSteps {
            is_published_order: steps == PUBLISHED_STEPS,
            has_queue_steps: has_step(|kind| matches!(kind, StepKind::Messages))
                && has_step(|kind| matches!(kind, StepKind::Events)),
            steps,
        }
    }
}

impl Deref for CycleSteps {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.steps
    }
}

#[cfg(test)]
mod tests {
    use crate::cycle::Cycle;
    use crate::syntax::Language;

    #[test]
    fn default_2apl_cycle_equals_published_order() {
        assert!(Cycle::of_language(Language::TwoApl).steps.is_published_order);
        assert!(!Cycle::of_language(Language::ThreeApl).steps.is_published_order);
    }
}
