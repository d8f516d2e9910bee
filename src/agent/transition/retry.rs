//! `retry`: a call that backtracks to the next applicable rule instance when its body fails.

use rustc_hash::FxHashMap;

use super::plan_execution::PlanContext;
use super::rule_selection::RetryPolicy;
use crate::agent::state::plan::StepState;
use crate::agent::state::stack::{Stack, evaluate_patterns};
use crate::agent::{Event, Failure, Plan, StepError, StepInstance, StepResult, TransitionSystem};
use crate::program::CompiledStep;
use crate::term::{Bindings, Symbol, Term};

/// The maximum number of failed attempts that a `retry` records for explanations.
const MAX_RECORDED_FAILURES: usize = 4;

impl Plan {
    /// Returns the first few failed attempts, if the plan's next step is an exhausted `retry`.
    pub(crate) fn get_failed_attempts(&self) -> &[(StepInstance, Failure)] {
        let group =
            self.stack.get_innermost_stack().frames.last().and_then(|frame| frame.group.as_deref());
        group.map_or(&[][..], |group| &group.state.failures[..])
    }
}

impl TransitionSystem<'_> {
    /// Executes one action of the current attempt. If it fails or none exists, starts the next.
    ///
    /// An attempt uses a copy of the arguments, stored in `slot`, so that its bindings reach the
    /// caller only if it succeeds.
    pub(super) fn execute_retry(
        &mut self,
        procedure: usize,
        slot: usize,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        if let Some(group) = stack.get_group_mut()
            && let Some(attempt) = group.branches.first_mut()
        {
            match self.execute_step(attempt, plan) {
                Ok(()) if !attempt.is_empty() => return Ok(()),
                Ok(()) => {
                    plan.has_acted = true;
                    if unify_attempt_result(slot, step, stack, plan.cells)? {
                        stack.pop_step();
                        return Ok(());
                    }
                }
                Err(StepError::Failed(failure)) => {
                    let is_kept = group.state.failures.len() < MAX_RECORDED_FAILURES;
                    let failed = attempt.get_innermost_stack();
                    if (is_kept || self.context.emits_details)
                        && let Some(step) =
                            StepInstance::from_stack(self.program, failed, plan.cells)
                    {
                        if is_kept {
                            group.state.failures.push((step.clone(), failure.clone()));
                        }
                        self.emit_detail(|| Event::TryFailed { plan: plan.id.0, step, failure });
                    }
                }
                Err(error) => return Err(error),
            }
            *plan.step_state = StepState::Initial;
        }
        self.start_next_attempt(procedure, slot, step, stack, plan)
    }

    fn start_next_attempt(
        &mut self,
        procedure: usize,
        slot: usize,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        stack.get_group_mut().into_iter().for_each(|group| group.branches.clear());
        let (rules, cells) = (&self.program.pc_rules[procedure], &mut *plan.cells);
        let mut copies = FxHashMap::default();
        let copy = evaluate_call_arguments(step, stack, cells)?.substitute(&mut |cell| {
            Term::Variable(*copies.entry(cell).or_insert_with(|| cells.allocate_cells(1)))
        });
        let mut imported = copy.clone();
        stack.get_slots_mut()[slot] = Some(copy);
        self.context.reset_bindings();
        self.context.import_term(&mut imported, cells);

        let is_observed = self.context.emits_details;
        let observed = is_observed.then(|| StepInstance::from_stack(self.program, stack, cells));
        let Some(group) = stack.get_group_mut() else { return Ok(()) };
        let mut policy = RetryPolicy::new(&mut group.state.tried);
        let Some((rule, base)) =
            self.select_pc_rule_with(rules, imported.arguments(), &mut policy)?
        else {
            return Err(match (rules.is_empty(), group.state.tried.len()) {
                (true, _) => Failure::UnknownProcedure,
                (false, 0) => Failure::NoRuleApplies,
                (false, count) => Failure::NoAttemptLeft(count),
            }
            .into());
        };
        policy.record_selected_instance(rule);
        let mut attempt = Stack::default();
        self.context.map_unbound_variables();
        self.push_bound_block(&mut attempt, cells, rule.body.block, base, rule.body.slot_count);
        group.branches.push(attempt);
        plan.has_acted = true;
        if let Some(step) = observed.flatten() {
            self.emit_event(Event::Acted { plan: plan.id.0, step });
            self.emit_event(Event::Called { rule: rule.index, span: rule.body.span });
        }
        Ok(())
    }
}

/// Returns the arguments of the call `step`, as a tuple.
fn evaluate_call_arguments(
    step: &CompiledStep,
    stack: &mut Stack,
    cells: &mut Bindings,
) -> StepResult<Term> {
    Ok(Term::compound(Symbol::TUPLE, evaluate_patterns(&step.arguments, stack, cells)?))
}

/// Unifies the caller's arguments with the attempt's copy in `slot`. Returns false only if
/// another branch of the plan has bound them during the attempt.
fn unify_attempt_result(
    slot: usize,
    step: &CompiledStep,
    stack: &mut Stack,
    cells: &mut Bindings,
) -> StepResult<bool> {
    let (arguments, mark) = (evaluate_call_arguments(step, stack, cells)?, cells.create_mark());
    let copy = stack.get_slots_mut()[slot].as_ref();
    let is_unified = copy.is_some_and(|copy| cells.unify_terms(&arguments, copy));
    if !is_unified {
        cells.undo_to_mark(mark);
    }
    Ok(is_unified)
}
