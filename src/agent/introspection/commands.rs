//! Debugger operations on a module, such as running a plan that a user entered.

use std::sync::Arc;

use crate::agent::{Halt, Module, PlanEndReason, PlanId, TransitionSystem};
use crate::program::CompiledBody;
use crate::syntax::InitialPlan;

/// The maximum number of iterations of [`run_plan`]. The cycle executes any remaining steps.
const MAX_ACTIONS: u32 = 10_000;

impl Module {
    /// Compiles `plan` into this module's private copy of its program.
    pub(crate) fn compile_plan(&mut self, plan: &InitialPlan) -> CompiledBody {
        let body = Arc::make_mut(&mut self.program).add_plan(plan);
        self.state.create_wait_queue_if_needed(&self.program);
        body
    }

    /// Resets the round-robin state of this module and its descendants, for a change of cycle.
    pub(crate) fn reset_round_robin(&mut self) {
        self.state.latest_subjects.clear();
        self.state.children.iter_mut().for_each(|(_, child)| child.reset_round_robin());
    }
}

/// Runs `operation` in the module with the full name `name`: `module` or a descendant.
pub(crate) fn run_in_descendant<T>(
    module: &mut TransitionSystem<'_>,
    name: &str,
    operation: impl FnOnce(&mut TransitionSystem<'_>) -> T,
) -> Option<T> {
    if module.state.name.as_str() == name {
        return Some(operation(module));
    }
    let descendant =
        module.state.children.iter_mut().find_map(|(_, child)| child.find_module_mut(name))?;
    Some(operation(&mut descendant.as_transition_system(module.context, module.host)))
}

/// Adds `body` as a plan, and executes and repairs only that plan. Returns the plan's number.
pub(crate) fn run_plan(
    module: &mut TransitionSystem<'_>,
    body: &CompiledBody,
) -> Result<u64, Box<Halt>> {
    let number = module.add_initial_plan(body);
    let (index, rule_count) =
        (module.state.plans.get_entry_count() - 1, module.program.pr_rules.len() as u32);
    for _ in 0..MAX_ACTIONS {
        module.check_interrupt()?;
        let result = module.execute_plan(index, 1)?;
        let is_stuck = module.state.plans.is_stuck(index);
        let has_progress =
            if is_stuck { module.apply_pr_rules(index, 0..rule_count)? } else { result.has_acted };
        if !has_progress || result.has_passed_control {
            break;
        }
    }
    Ok(number)
}

/// Removes the plan `number`, if it exists.
pub(crate) fn discard_plan(module: &mut TransitionSystem<'_>, number: u64) {
    if let Some(index) = module.state.plans.find_index(PlanId(number)) {
        module.remove_plan(index, PlanEndReason::Abandoned);
    }
}
