//! The steps that are replaced by other steps: branches, loops and groups.

use super::plan_execution::PlanContext;
use crate::agent::state::stack::{ActiveGroup, Stack, share_slot};
use crate::agent::{AbortReason, StepError, StepResult, TransitionSystem};

use crate::program::{Action, CompiledStep, CompiledTest, GroupKind};
use crate::term::{Bindings, ensure_stack_capacity};

/// The maximum number of steps in one execution of an atomic block.
const MAX_ATOMIC_STEPS: u64 = 10_000_000;
/// The maximum nesting depth of groups. It bounds the recursion of cloning and dropping a plan.
pub(super) const MAX_GROUP_DEPTH: u32 = 1_000;

impl TransitionSystem<'_> {
    /// Replaces an `if` with one of its branches. `test` binds only the then-branch.
    #[inline(never)]
    pub(crate) fn execute_if_step(
        &mut self,
        test: &CompiledTest,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let slots = stack.get_slots_mut();
        for slot in &step.shared_slots {
            share_slot(&mut slots[*slot as usize], plan.cells);
        }
        let slot_count = slots.len() as u32;
        let holds = self.solve_test_in_frame(test, step, slots, plan)?;
        self.context.map_unbound_variables();
        stack.pop_step();
        if let Some(block) = step.blocks.get(usize::from(!holds)) {
            self.push_bound_block(stack, plan.cells, *block, 0, slot_count);
        }
        Ok(())
    }

    /// If `test` holds, pushes the loop body with renamed variables; otherwise removes the `while`.
    #[inline(never)]
    pub(super) fn execute_while_step(
        &mut self,
        test: &CompiledTest,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let slots = stack.get_slots_mut();
        let slot_count = slots.len() as u32;
        if self.solve_test_in_frame(test, step, slots, plan)? {
            self.push_bound_block(stack, plan.cells, step.blocks[0], 0, slot_count);
        } else {
            stack.pop_step();
        }
        Ok(())
    }

    /// If the first step is a group that has not begun, creates a stack for each of its blocks.
    pub(super) fn begin_group(&self, stack: &mut Stack, cells: &mut Bindings) {
        let Some(frame) = stack.frames.last().filter(|frame| frame.group.is_none()) else { return };
        let (index, step) = (frame.next, self.program.get_step(frame.next));
        let Action::Group(kind) = step.action else { return };
        // A `maintain`, `parallel` or `retry` keeps its slots, and all its branches share them.
        let (slots, keeps_slots) = (stack.get_slots_mut(), kind.is_extension());
        let shared = if keeps_slots { &step.source.slots } else { &step.shared_slots };
        shared.iter().for_each(|slot| _ = share_slot(&mut slots[*slot as usize], cells));
        let mut kept_slots = if keeps_slots { slots.to_vec() } else { Vec::new() };
        let build_branch = |block: &crate::program::Block| {
            let mut branch = Stack::default();
            branch.push_block(*block, self.program, cells, |copy, _| copy.extend_from_slice(slots));
            branch
        };
        let branches = step.blocks.iter().map(build_branch).collect();
        stack.pop_step();
        stack.push_group(index, ActiveGroup::new(kind, branches));
        if keeps_slots {
            stack.slots.append(&mut kept_slots);
        }
    }

    #[inline(never)]
    pub(super) fn execute_group(
        &mut self,
        kind: GroupKind,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        self.begin_group(stack, plan.cells);
        if kind == GroupKind::Atomic && plan.is_atomic {
            // A nested atomic block is equivalent to its body.
            stack.commit_branch(0);
            return Ok(());
        }
        if plan.depth == MAX_GROUP_DEPTH {
            return Err(AbortReason::GroupDepth(MAX_GROUP_DEPTH).into());
        }
        plan.depth += 1;
        let result = ensure_stack_capacity(|| match kind {
            GroupKind::Atomic => self.execute_atomic_block(stack, plan),
            GroupKind::Choice | GroupKind::Parallel => self.execute_first_branch(stack, plan),
            _ => self.execute_extension_block(kind, stack, plan),
        });
        plan.depth -= 1;
        result
    }

    fn execute_atomic_block(
        &mut self,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let Some(group) = stack.get_group_mut() else { return Ok(()) };
        plan.is_atomic = true;
        let result = self.execute_to_completion(&mut group.branches[0], plan);
        plan.is_atomic = false;
        if group.branches[0].is_empty() {
            stack.pop_step();
        }
        result
    }

    /// Executes steps until `stack` is empty or a step returns an error. There is no rollback.
    pub(super) fn execute_to_completion(
        &mut self,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        for _ in 0..MAX_ATOMIC_STEPS {
            self.execute_step(stack, plan)?;
            self.remove_achieved_goals()?;
            self.check_goal_instance(plan)?;
            if stack.is_empty() {
                return Ok(());
            }
            self.check_interrupt()?;
        }
        Err(AbortReason::AtomicSteps(MAX_ATOMIC_STEPS).into())
    }

    /// Executes one action of the leftmost unblocked branch of a 3APL choice or parallel.
    fn execute_first_branch(
        &mut self,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let Some(group) = stack.get_group_mut() else { return Ok(()) };
        let mut first_failure = None;
        for index in 0..group.branches.len() {
            match self.execute_step(&mut group.branches[index], plan) {
                Err(StepError::Failed(failure)) => _ = first_failure.get_or_insert(failure),
                Err(error) => return Err(error),
                Ok(()) if group.kind == GroupKind::Choice => {
                    stack.commit_branch(index);
                    return Ok(());
                }
                Ok(()) => {
                    group.branches[index..].rotate_left(1);
                    group.branches.retain(|branch| !branch.is_empty());
                    if group.branches.len() == 1 {
                        stack.commit_branch(0);
                    }
                    return Ok(());
                }
            }
        }
        first_failure.map_or(Ok(()), |failure| Err(failure.into()))
    }
}
