//! Running one cycle of one agent.

use super::step_executor::StepExecutor;
use super::steps::PUBLISHED_STEPS;
use super::{Cycle, Step, StepKind};
use crate::agent::{Halt, StopTest, StuckPlanDigest, TransitionSystem};
use crate::term::Term;

/// Whether a cycle made progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CycleProgress {
    Idle,
    Busy,
}

pub(super) type CycleResult<T = ()> = Result<T, Box<Halt>>;

impl Cycle {
    /// Runs the cycle once, in the module that has control: `root` or a descendant.
    #[inline(always)]
    pub(crate) fn run_cycle(&self, root: &mut TransitionSystem<'_>) -> CycleResult<CycleProgress> {
        if !self.steps.is_published_order || root.has_passed_control() {
            return Ok(self.run_module(root, None)?.0);
        }
        let mut iteration = CycleIteration::new(root);
        let has_passed_control = iteration.run_step(0, &PUBLISHED_STEPS[0])?
            || iteration.run_step(1, &PUBLISHED_STEPS[1])?
            || iteration.run_step(2, &PUBLISHED_STEPS[2])?
            || iteration.run_step(3, &PUBLISHED_STEPS[3])?
            || iteration.run_step(4, &PUBLISHED_STEPS[4])?
            || iteration.run_step(5, &PUBLISHED_STEPS[5])?;
        Ok(if has_passed_control {
            iteration.finish_cycle_early()
        } else {
            iteration.finish_cycle()
        })
    }

    /// Runs the cycle once in `module`. Also returns the solution of `stop`, if that test holds.
    #[inline(never)]
    fn run_module(
        &self,
        module: &mut TransitionSystem<'_>,
        mut stop: Option<&StopTest<'_>>,
    ) -> CycleResult<(CycleProgress, Option<Term>)> {
        if module.has_passed_control() {
            let progress = module.run_child(|child, stop| self.run_module(child, Some(stop)))?;
            return Ok((progress.unwrap_or(CycleProgress::Idle), None));
        }
        let mut iteration = CycleIteration::new(module);
        for (index, step) in self.steps.iter().enumerate() {
            if let Some(stop) = stop.take_if(|_| self.is_execution_step(step))
                && let Some(solution) = iteration.module.check_stop_test(stop)?
            {
                return Ok((iteration.finish_cycle_early(), Some(solution)));
            }
            if iteration.run_step(index, step)? {
                return Ok((iteration.finish_cycle_early(), None));
            }
        }
        // Unlike the published cycle, this one may leave events queued.
        iteration.module.check_event_queue_limit()?;
        Ok((iteration.finish_cycle(), None))
    }

    fn is_execution_step(&self, step: &Step) -> bool {
        match step.kind {
            StepKind::Execute { .. } => true,
            StepKind::Custom(_) => !self.has_step("execute"),
            _ => false,
        }
    }
}

/// One iteration over the steps of a cycle.
struct CycleIteration<'a, 'd> {
    module: &'a mut TransitionSystem<'d>,
    /// The belief version and the stuck plans at the start of the iteration.
    initial_state: (u64, StuckPlanDigest),
    has_progress: bool,
}

impl<'a, 'd> CycleIteration<'a, 'd> {
    #[inline(always)]
    fn new(module: &'a mut TransitionSystem<'d>) -> Self {
        let before = (module.state.beliefs.get_version(), module.state.plans.get_stuck_digest());
        CycleIteration { module, initial_state: before, has_progress: false }
    }

    /// Runs `step`, and returns whether control has passed to a child.
    #[inline(always)]
    fn run_step(&mut self, index: usize, step: &Step) -> CycleResult<bool> {
        let (state, program) = (&self.module.state, self.module.program);
        let (has_goal_tracker, has_stuck_plans) =
            (state.goal_tracker.is_some(), state.plans.get_stuck_digest().count > 0);
        let (has_events, has_messages) = (!state.events.is_empty(), !state.inbox.is_empty());
        let has_plans = state.plans.get_entry_count() > 0;
        let executor = |module| StepExecutor {
            module,
            step,
            step_index: index,
            remaining_count: step.limit,
            has_progress: false,
        };
        let (has_progress, has_passed_control) = match step.kind {
            StepKind::GoalRules if has_goal_tracker => (self.module.apply_goal_rules()?, false),
            StepKind::PgRules { repeats } if self.module.may_apply_pg_rules() => {
                (executor(self.module).apply_pg_rules(repeats)?, false)
            }
            StepKind::Execute { actions } if has_plans => {
                executor(self.module).execute_plans(actions)?
            }
            StepKind::PrRules { by_rule, only_stuck } => {
                let only_stuck = only_stuck || !program.get_dialect().revises_any_plan;
                let is_due = !only_stuck || has_stuck_plans;
                (is_due && executor(self.module).apply_pr_rules(by_rule, only_stuck)?, false)
            }
            StepKind::Events if has_events => (executor(self.module).take_events()?, false),
            StepKind::Messages if has_messages => (executor(self.module).take_messages()?, false),
            StepKind::Custom(ref custom) => executor(self.module).run_custom_step(&**custom)?,
            _ => return Ok(false),
        };
        self.has_progress |= has_progress;
        Ok(has_passed_control)
    }

    /// Ends an iteration in which control has left the module.
    #[inline(always)]
    fn finish_cycle_early(self) -> CycleProgress {
        self.module.state.plans.clear_all_stuck_flags();
        CycleProgress::Busy
    }

    #[inline(always)]
    fn finish_cycle(self) -> CycleProgress {
        let state = &mut self.module.state;
        state.plans.compact_entries_if_needed();
        if self.has_progress
            || self.initial_state != (state.beliefs.get_version(), state.plans.get_stuck_digest())
        {
            CycleProgress::Busy
        } else {
            CycleProgress::Idle
        }
    }
}
