//! The next step of each branch of a plan, and the reason why that step waits.

use crate::agent::state::plan::StepState;
use crate::agent::{Module, Plan, StepInstance};
use crate::program::{Action, GroupKind};

/// The reason why a step that has not failed is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitReason {
    /// A `wait` step, with the round of its timeout if it has one.
    WaitStep(Option<u64>),
    /// An external action, with the number of consecutive times that the environment refused it.
    Rejected(u64),
}

impl Module {
    /// Returns the next step of `plan`, a plan of this module, or of each of its parallel branches.
    pub fn list_next_steps(&self, plan: &Plan) -> Vec<(StepInstance, Option<WaitReason>)> {
        let (mut steps, mut pending) = (Vec::new(), vec![(&plan.stack, plan.step_state)]);
        while let Some((stack, step_state)) = pending.pop() {
            let Some(frame) = stack.frames.last() else { continue };
            match frame.group.as_deref() {
                Some(group) if group.kind == GroupKind::Fork => {
                    let get_state =
                        |index| group.state.step_states.get(index).copied().unwrap_or_default();
                    let branches = group.branches.iter().enumerate().rev();
                    pending.extend(branches.map(|(index, branch)| (branch, get_state(index))));
                }
                Some(group) if let Some(branch) = group.get_current_branch() => {
                    pending.push((branch, step_state))
                }
                _ => {
                    let reason = match (&self.program.get_step(frame.next).action, step_state) {
                        (Action::Wait { .. }, StepState::Waiting(deadline)) => {
                            Some(WaitReason::WaitStep(deadline.to_round()))
                        }
                        (Action::External(_), StepState::Rejected { count }) => {
                            Some(WaitReason::Rejected(count))
                        }
                        _ => None,
                    };
                    let step = StepInstance::from_stack(&self.program, stack, &plan.cells);
                    steps.extend(step.map(|step| (step, reason)));
                }
            }
        }
        steps
    }

    /// Returns the steps that `plan` tries, in order, if its next step fails: the first step of
    /// each later branch of a 3APL choice or parallel.
    pub(crate) fn list_alternative_steps(&self, plan: &Plan) -> Vec<StepInstance> {
        let (mut steps, mut pending) = (Vec::new(), vec![&plan.stack]);
        while let Some(stack) = pending.pop() {
            match stack.frames.last().and_then(|frame| frame.group.as_deref()) {
                Some(group) if matches!(group.kind, GroupKind::Choice | GroupKind::Parallel) => {
                    pending.extend(group.branches.iter().rev())
                }
                Some(group) if let Some(branch) = group.get_current_branch() => {
                    pending.push(branch)
                }
                _ => steps.extend(StepInstance::from_stack(&self.program, stack, &plan.cells)),
            }
        }
        steps.into_iter().skip(1).collect()
    }

    /// Returns whether every branch of `plan` is blocked by a `wait` or by an environment.
    pub fn is_plan_waiting(&self, plan: &Plan) -> bool {
        let has_group = plan.stack.frames.last().is_some_and(|frame| frame.group.is_some());
        (plan.step_state != StepState::Initial || has_group)
            && plan.failure.is_none()
            && self.list_next_steps(plan).iter().all(|(_, reason)| reason.is_some())
    }
}
