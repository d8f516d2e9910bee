//! Executing the actions of one plan.

use crate::agent::state::plan::{PlanOrigin, StepState};
use crate::agent::state::stack::Stack;
use crate::agent::{
    Event, Halt, Plan, PlanEndReason, PlanId, StepError, StepInstance, StepResult, TransitionSystem,
};
use crate::program::{Action, CompiledStep};
use crate::term::Bindings;

/// The result of [`TransitionSystem::execute_plan`].
#[derive(Clone, Copy, Default)]
pub(crate) struct ExecutionResult {
    /// An action succeeded, so the execution counts as a transition.
    pub(crate) has_acted: bool,
    /// An external action is pending, or the plan was removed: progress without a transition.
    pub(crate) has_changed: bool,
    pub(crate) has_passed_control: bool,
    /// The execution stopped at a `wait`.
    pub(super) is_blocked: bool,
}

/// The parts of the executing plan that all its stacks share.
pub(crate) struct PlanContext<'a> {
    pub(crate) id: PlanId,
    pub(crate) cells: &'a mut Bindings,
    pub(crate) origin: Option<&'a PlanOrigin>,
    pub(crate) step_state: &'a mut StepState,
    pub(crate) has_acted: bool,
    /// The number of groups that enclose the current step.
    pub(crate) depth: u32,
    pub(crate) is_atomic: bool,
}

impl Plan {
    #[inline]
    pub(crate) fn split_context(&mut self) -> (&mut Stack, PlanContext<'_>) {
        let Plan { id, stack, cells, origin, step_state, .. } = self;
        let (id, origin) = (*id, origin.as_ref());
        let (has_acted, depth, is_atomic) = (false, 0, false);
        (stack, PlanContext { id, cells, origin, step_state, has_acted, depth, is_atomic })
    }
}

impl TransitionSystem<'_> {
    /// Executes up to `max_actions` actions of the plan at `index`.
    #[inline(always)]
    pub(crate) fn execute_plan(
        &mut self,
        index: usize,
        max_actions: u64,
    ) -> Result<ExecutionResult, Box<Halt>> {
        if self.state.caches.wait_queue.is_some() {
            return self.execute_blockable_plan(index, max_actions);
        }
        self.execute_actions(index, max_actions)
    }

    #[inline(always)]
    pub(super) fn execute_actions(
        &mut self,
        index: usize,
        max_actions: u64,
    ) -> Result<ExecutionResult, Box<Halt>> {
        let mut execution = ExecutionResult::default();
        for _ in 0..max_actions {
            self.context.pause_if_due()?;
            let Some(mut plan) = self.state.plans.take_plan(index) else { break };
            let (result, has_acted) = self.execute_next_action(&mut plan);
            execution.has_acted |= has_acted;
            if let Err(error) = result {
                return self.handle_step_error(index, plan, error, has_acted, execution);
            }
            if plan.failure.is_some() {
                plan.failure = None;
            }
            if plan.stack.is_empty() {
                self.end_plan(index, plan, PlanEndReason::Finished);
            } else {
                plan.compact_cells_if_due();
                self.state.plans.restore_plan(index, plan);
                self.state.plans.clear_stuck_flag(index);
            }
            self.run_post_step_checks()?;
            if max_actions > 1 {
                self.check_interrupt()?;
            }
        }
        Ok(execution)
    }

    #[inline(never)]
    fn handle_step_error(
        &mut self,
        index: usize,
        mut plan: Box<Plan>,
        error: StepError,
        has_acted: bool,
        mut execution: ExecutionResult,
    ) -> Result<ExecutionResult, Box<Halt>> {
        if let StepError::Failed(failure) = &error {
            if plan.failure.replace(failure.clone()).is_none() || has_acted {
                self.report_failure(&plan);
            }
        } else {
            plan.failure = None;
        }
        plan.compact_cells_if_due();
        self.state.plans.restore_plan(index, plan);
        self.state.plans.set_stuck_flag(index, matches!(error, StepError::Failed(_)));
        match error {
            StepError::Failed(_) => {}
            StepError::Waiting => execution.has_changed = true,
            StepError::Blocked => execution.is_blocked = true,
            StepError::ControlPassed => execution.has_passed_control = true,
            StepError::Halted(halt) => return Err(halt),
            StepError::Achieved => {
                execution.has_changed = true;
                self.remove_plan(index, PlanEndReason::Achieved);
            }
        }
        self.run_post_step_checks()?;
        Ok(execution)
    }

    /// Executes one action, unless the goal instance is believed. Also returns `has_acted`.
    #[inline(always)]
    fn execute_next_action(&mut self, plan: &mut Plan) -> (StepResult, bool) {
        let (stack, mut plan_context) = plan.split_context();
        if let Err(error) = self.check_goal_instance(&plan_context) {
            return (Err(error), false);
        }
        let result = self.execute_step_inline(stack, &mut plan_context);
        (result, plan_context.has_acted)
    }

    #[inline(always)]
    pub(super) fn check_goal_instance(&mut self, plan: &PlanContext<'_>) -> StepResult {
        match plan.origin {
            // In 3APL, `run_post_step_checks` has already removed the plans of achieved goals.
            Some(origin)
                if !self.program.get_dialect().drops_plans_with_goal
                    && self.is_achieved(origin)? =>
            {
                Err(StepError::Achieved)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_interrupt(&self) -> Result<(), Box<Halt>> {
        if self.context.engine.interrupt.load(std::sync::atomic::Ordering::Relaxed) {
            return Err(Halt::from_interrupt());
        }
        Ok(())
    }

    fn report_failure(&mut self, plan: &Plan) {
        if self.context.emits_details
            && let Some(failure) = plan.failure.clone()
            && let Some(step) = StepInstance::from_stack(
                self.program,
                plan.stack.get_innermost_stack(),
                &plan.cells,
            )
        {
            self.emit_event(Event::Failed { plan: plan.id.0, step, failure });
        }
    }

    /// Executes the first step of `stack`. The step remains if it returns an error.
    pub(super) fn execute_step(
        &mut self,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        self.execute_step_inline(stack, plan)
    }

    #[inline(always)]
    fn execute_step_inline(&mut self, stack: &mut Stack, plan: &mut PlanContext<'_>) -> StepResult {
        let Some(frame) = stack.frames.last() else { return Ok(()) };
        let step = self.program.get_step(frame.next);
        let result = if let Action::Group(kind) = step.action {
            self.execute_group(kind, stack, plan)
        } else if self.context.emits_details {
            self.execute_observed_step(step, stack, plan)
        } else {
            self.execute_action(step, stack, plan)
        };
        match (result, stack.check_depth()) {
            (Ok(()), Ok(())) => Ok(()),
            (Ok(()), Err(reason)) => Err(attach_step_span(reason.into(), step)),
            (Err(error), _) => Err(attach_step_span(error, step)),
        }
    }

    #[cold]
    fn execute_observed_step(
        &mut self,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let instance = StepInstance::from_stack(self.program, stack, plan.cells);
        self.flush_events_if_full();
        let event_index = self.context.events.len();
        let result = self.execute_action(step, stack, plan);
        if let (Ok(()) | Err(StepError::ControlPassed), Some(step)) = (&result, instance) {
            let event = Event::Acted { plan: plan.id.0, step };
            self.context.events.insert(event_index, (self.state.name.clone(), event));
        }
        result
    }

    #[inline(always)]
    fn execute_action(
        &mut self,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let cells = &mut *plan.cells;
        match &step.action {
            Action::Call(procedure) => {
                self.execute_abstract_action(*procedure, step, stack, cells)?
            }
            Action::If(test) => self.execute_if_step(test, step, stack, plan)?,
            Action::While(test) => self.execute_while_step(test, step, stack, plan)?,
            Action::Search(search) => {
                self.execute_search(&self.program.extensions.searches[*search], step, stack, plan)?
            }
            Action::Execute(child, _) => {
                self.pass_control(*child, stack, plan)?;
                plan.has_acted = true;
                return Err(StepError::ControlPassed);
            }
            _ => {
                self.execute_basic_action(step, stack, plan)?;
                stack.pop_step();
            }
        }
        plan.has_acted = true;
        Ok(())
    }
}

/// If `error` is a halt without a span, sets its span to that of `step`.
#[inline(never)]
fn attach_step_span(mut error: StepError, step: &CompiledStep) -> StepError {
    if let StepError::Halted(halt) = &mut error {
        halt.span.get_or_insert(step.source.span);
    }
    error
}
