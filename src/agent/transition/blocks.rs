//! `maintain` and `parallel`: steps that execute nested plans on separate stacks.

use super::control_flow::MAX_GROUP_DEPTH;
use super::plan_execution::PlanContext;
use super::rule_selection::{Applicability, FailedCondition, SelectionPolicy, TriedInstances};
use crate::agent::state::plan::StepState;
use crate::agent::state::stack::{ActiveGroup, Stack};
use crate::agent::{Failure, StepError, StepInstance, StepResult, TransitionSystem};
use crate::program::{CompiledStep, CompiledTest, GroupKind, PrRule};
use crate::term::{Bindings, ensure_stack_capacity};

/// The state of a group besides its branches. A repair that rebuilds the group resets it.
#[derive(Clone, Default)]
pub(crate) struct GroupState {
    /// The index of the branch that has the next action.
    pub(crate) branch_index: usize,
    /// Whether the invariant of a `maintain` failed, in which case no branch has the next action.
    pub(crate) is_invariant_broken: bool,
    /// The state of the first step of each branch of a `parallel`.
    pub(crate) step_states: Vec<StepState>,
    pub(super) tried: TriedInstances,
    /// The step and failure of the first few failed attempts of a `retry`.
    pub(super) failures: Vec<(StepInstance, Failure)>,
}

impl GroupState {
    /// Updates the state after the current branch has been removed.
    pub(crate) fn remove_branch_state(&mut self) {
        if self.branch_index < self.step_states.len() {
            self.step_states.remove(self.branch_index);
        }
        self.branch_index = 0;
    }
}

impl TransitionSystem<'_> {
    /// Executes a `maintain`, `parallel` or `retry`. Entering the block is not an action.
    #[inline(never)]
    pub(super) fn execute_extension_block(
        &mut self,
        kind: GroupKind,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let Some(frame) = stack.frames.last() else { return Ok(()) };
        let step = self.program.get_step(frame.next);
        match kind {
            GroupKind::Maintain { invariant } => {
                let invariant = &self.program.extensions.invariants[invariant as usize];
                self.execute_maintain_block(invariant, step, stack, plan)
            }
            GroupKind::Retry { procedure, slot } => {
                self.execute_retry(procedure as usize, slot as usize, step, stack, plan)
            }
            _ => self.execute_parallel_block(stack, plan),
        }
    }

    /// Checks `invariant` before each action and while the plan waits. The check binds no variable.
    fn execute_maintain_block(
        &mut self,
        invariant: &CompiledTest,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let holds = self.solve_test_in_frame(invariant, step, stack.get_slots_mut(), plan)?;
        let Some(group) = stack.get_group_mut() else { return Ok(()) };
        group.state.is_invariant_broken = !holds;
        let Some(body) = group.branches.first_mut().filter(|_| holds) else {
            return Err(Failure::Invariant.into());
        };
        let result = self.execute_step(body, plan);
        if body.is_empty() {
            stack.pop_step();
        }
        result
    }

    /// Executes one action of each branch. A failure blocks the other branches, because the next
    /// execution starts with the failed branch.
    fn execute_parallel_block(
        &mut self,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let Some(ActiveGroup { branches, state, .. }) = stack.get_group_mut() else {
            return Ok(());
        };
        state.step_states.resize(branches.len(), StepState::Initial);
        let (mut overall, mut next_index) = (Err(StepError::Blocked), state.branch_index);
        for _ in 0..branches.len() {
            state.branch_index = next_index % branches.len();
            *plan.step_state = state.step_states[state.branch_index];
            let result = self.execute_step(&mut branches[state.branch_index], plan);
            state.step_states[state.branch_index] = std::mem::take(plan.step_state);
            next_index = state.branch_index + 1;
            match result {
                Ok(()) => overall = Ok(()),
                Err(StepError::Waiting) => overall = overall.or(result),
                Err(StepError::Blocked) => {}
                Err(error) => return Err(error),
            }
            if branches[state.branch_index].is_empty() {
                next_index = state.branch_index;
                branches.remove(next_index);
                state.remove_branch_state();
            }
            if plan.has_acted && !branches.is_empty() {
                self.remove_achieved_goals()?;
                self.check_goal_instance(plan)?;
            }
        }
        state.branch_index = 0;
        if branches.is_empty() {
            stack.pop_step();
        }
        overall
    }

    /// Applies `rule` to the failed branch of the group in the top frame of `stack`.
    pub(super) fn rewrite_failed_branch(
        &mut self,
        rule: &PrRule,
        stack: &mut Stack,
        cells: &mut Bindings,
        depth: u32,
        policy: &mut impl SelectionPolicy<PrRule>,
    ) -> Applicability {
        let head_mismatch = Ok(Err(FailedCondition::HeadMismatch));
        let has_failed_branch = |group: &&mut ActiveGroup| {
            depth < MAX_GROUP_DEPTH && group.get_current_branch().is_some()
        };
        let Some(ActiveGroup { kind, branches, state }) =
            stack.get_group_mut().filter(has_failed_branch)
        else {
            return head_mismatch;
        };
        let branch = &mut branches[state.branch_index];
        let result = ensure_stack_capacity(|| match kind {
            // `apply_pr_rule` has already matched the front of the atomic block's body.
            GroupKind::Atomic => self.rewrite_failed_branch(rule, branch, cells, depth + 1, policy),
            GroupKind::Retry { .. } => head_mismatch,
            _ => self.apply_pr_rule(rule, branch, cells, depth + 1, policy),
        })?;
        if let (Ok(()), Some(step_state)) = (result, state.step_states.get_mut(state.branch_index))
        {
            *step_state = StepState::Initial;
        }
        Ok(result)
    }
}
