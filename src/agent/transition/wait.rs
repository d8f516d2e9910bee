//! `wait`, and the queue that keeps blocked plans out of the cycle.
//!
//! A plan whose execution only waited sleeps on the facts that it read, and on its deadline.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::plan_execution::PlanContext;
use crate::agent::state::module::MentalState;
use crate::agent::state::plan::{Deadline, StepState};
use crate::agent::state::stack::{Stack, evaluate_pattern};
use crate::agent::{
    Event, ExecutionResult, Failure, Halt, Module, PlanId, StepError, StepInstance, StepResult,
    TransitionSystem,
};
use crate::beliefs::Watcher;
use crate::program::{CompiledStep, CompiledTest, Program};
use crate::term::Term;

/// The latest round in which a wait can time out. The rounds after it still fit in a `u64`.
const MAX_DEADLINE: u64 = 10u64.pow(18);

/// Returns the deadline of a wait that begins in `round` and lasts `timeout` rounds.
fn compute_deadline(round: u64, timeout: Term) -> Result<Deadline, Failure> {
    let round_count = match timeout {
        Term::Integer(count) => count.max(0) as u64,
        Term::Float(count) => count.ceil() as u64,
        Term::Big(count) if *count > 0.into() => return Ok(Deadline::Never),
        Term::Big(_) => 0,
        _ => return Err(Failure::InvalidTimeout),
    };
    let deadline = round.checked_add(round_count).filter(|deadline| *deadline <= MAX_DEADLINE);
    Ok(deadline.map_or(Deadline::Never, Deadline::Round))
}

/// The runnable and waiting plans of a module. A suspended plan is in none of the collections.
#[derive(Clone, Default)]
pub(crate) struct WaitQueue {
    runnable: BTreeSet<PlanId>,
    /// The plans whose last execution stopped at a `wait`, each with its earliest deadline.
    waiting: FxHashMap<PlanId, Deadline>,
    /// The rounds of those deadlines that have not yet woken their plan.
    timers: BTreeSet<(u64, PlanId)>,
    /// The earliest deadline of the executing plan.
    pending_deadline: Deadline,
}

impl WaitQueue {
    pub(crate) fn schedule_plan(&mut self, plan: PlanId) {
        self.runnable.insert(plan);
    }

    pub(crate) fn wake_plan(&mut self, plan: PlanId) {
        if self.waiting.contains_key(&plan) {
            self.runnable.insert(plan);
        }
    }

    pub(crate) fn wake_all_plans(&mut self) {
        self.runnable.extend(self.waiting.keys());
    }

    /// Removes `plan` until [`WaitQueue::schedule_plan`] adds it again.
    pub(crate) fn remove_plan(&mut self, plan: PlanId) {
        self.runnable.remove(&plan);
        self.set_deadline(plan, None);
    }

    /// Records that `plan` waits until `deadline`, or with `None` that it does not wait.
    fn set_deadline(&mut self, plan: PlanId, deadline: Option<Deadline>) {
        let previous = match deadline {
            Some(deadline) => self.waiting.insert(plan, deadline),
            None => self.waiting.remove(&plan),
        };
        if let Some(Deadline::Round(round)) = previous {
            self.timers.remove(&(round, plan));
        }
        if let Some(Deadline::Round(round)) = deadline {
            self.timers.insert((round, plan));
        }
    }
}

impl MentalState {
    /// Called when the module is created, and when a debugger adds a plan, which may have a `wait`.
    pub(crate) fn create_wait_queue_if_needed(&mut self, program: &Program) {
        if self.caches.wait_queue.is_none() && program.extensions.can_block_plans() {
            let runnable = self.plans.iter().map(|plan| plan.id).collect();
            self.caches.wait_queue = Some(Box::new(WaitQueue { runnable, ..WaitQueue::default() }));
        }
    }
}

impl Module {
    /// Counts the plans that are blocked at a `wait` and are not suspended.
    pub fn count_waiting_plans(&self) -> usize {
        self.state.caches.wait_queue.as_ref().map_or(0, |queue| queue.waiting.len())
    }

    /// Returns the earliest deadline of the plans of the module that has control.
    #[inline]
    pub(crate) fn get_next_timer(&self) -> Option<u64> {
        Some(self.get_active_module().state.caches.wait_queue.as_ref()?.timers.first()?.0)
    }
}

impl TransitionSystem<'_> {
    /// `wait until` succeeds and binds like a test action, and fails on timeout; a `wait` without
    /// a test succeeds on timeout. The deadline is kept until the step succeeds or is repaired.
    pub(crate) fn execute_wait(
        &mut self,
        test: Option<&CompiledTest>,
        is_timed: bool,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        if let Some(test) = test
            && self.solve_test_in_frame(test, step, stack.get_slots_mut(), plan)?
        {
            self.context.bind_frame(stack, plan.cells);
            *plan.step_state = StepState::Initial;
            return Ok(());
        }
        let round = self.context.round;
        let (deadline, is_new) = match (*plan.step_state, step.arguments.last()) {
            (StepState::Waiting(deadline), _) => (deadline, false),
            (_, Some(timeout)) if is_timed => {
                let timeout = evaluate_pattern(timeout, stack.get_slots_mut(), plan.cells)?;
                (compute_deadline(round, timeout)?, true)
            }
            _ => (Deadline::Never, true),
        };
        *plan.step_state = StepState::Waiting(deadline);
        if deadline <= Deadline::Round(round) {
            if test.is_some() {
                return Err(Failure::TimedOut.into());
            }
            *plan.step_state = StepState::Initial;
            return Ok(());
        }
        if is_new
            && self.context.emits_details
            && let Some(step) = StepInstance::from_stack(self.program, stack, plan.cells)
        {
            self.emit_event(Event::Waiting { plan: plan.id.0, step, until: deadline.to_round() });
        }
        if let Some(queue) = &mut self.state.caches.wait_queue {
            queue.pending_deadline = queue.pending_deadline.min(deadline);
        }
        Err(StepError::Blocked)
    }

    /// Executes the plan at `index` unless it is suspended, and puts it to sleep if it only waited.
    #[inline(never)]
    pub(super) fn execute_blockable_plan(
        &mut self,
        index: usize,
        max_actions: u64,
    ) -> Result<ExecutionResult, Box<Halt>> {
        let mut execution = ExecutionResult::default();
        let Some(id) = self.state.plans.get_plan(index).map(|plan| plan.id) else {
            return Ok(execution);
        };
        // The goal check records its own read set, so it must not be pending during execution.
        self.remove_achieved_goals()?;
        let is_suspended = self.state.is_plan_suspended(id);
        let Some(queue) = &mut self.state.caches.wait_queue else { return Ok(execution) };
        if is_suspended {
            queue.remove_plan(id);
            return Ok(execution);
        }
        queue.pending_deadline = Deadline::Never;
        let version = self.state.beliefs.get_version();
        let (_, is_asleep) = self.evaluate_with_watcher(Watcher::Wait { plan: id.0 }, |this| {
            execution = this.execute_actions(index, max_actions)?;
            let has_only_waited = execution.is_blocked
                && !execution.has_acted
                && version == this.state.beliefs.get_version();
            Ok((!has_only_waited).then_some(()))
        })?;
        if let Some(queue) = &mut self.state.caches.wait_queue {
            queue.set_deadline(id, execution.is_blocked.then_some(queue.pending_deadline));
            if is_asleep {
                queue.runnable.remove(&id);
            }
        }
        Ok(execution)
    }

    /// Removes the blocked plans from the front of the non-empty `indexes`, or from its back.
    #[inline(never)]
    pub(crate) fn skip_blocked_plans(
        &mut self,
        indexes: Range<usize>,
        from_back: bool,
    ) -> Range<usize> {
        self.schedule_woken_watchers();
        let plans = &self.state.plans;
        let Some(queue) = &mut self.state.caches.wait_queue else { return indexes };
        while queue.timers.first().is_some_and(|(round, _)| *round <= self.context.round) {
            queue.runnable.extend(queue.timers.pop_first().map(|(_, plan)| plan));
        }
        let mut runnable =
            queue.runnable.range(plans.get_id(indexes.start)..=plans.get_id(indexes.end - 1));
        let id = if from_back { runnable.next_back() } else { runnable.next() };
        match id.and_then(|id| plans.find_index(*id)) {
            Some(index) if from_back => indexes.start..index + 1,
            Some(index) => index..indexes.end,
            None => 0..0,
        }
    }
}
