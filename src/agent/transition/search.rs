//! `search for`: a step that is replaced by a shortest sequence of belief updates.

use super::plan_execution::PlanContext;
use super::state_space::{PlanningResult, StateSpace};
use crate::agent::state::plan::StepState;
use crate::agent::state::stack::Stack;
use crate::agent::{Event, Failure, StepResult, TransitionSystem};
use crate::beliefs::SideEffect;
use crate::program::{CompiledSearch, CompiledStep};
use crate::term::{Pattern, Term};

impl TransitionSystem<'_> {
    /// Executes `search for`. The query's solution in the final state binds the remaining steps.
    #[inline(never)]
    pub(crate) fn execute_search(
        &mut self,
        search: &CompiledSearch,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        // A stuck plan is executed in every cycle; skip the search if the beliefs are unchanged.
        let failed = StepState::SearchFailed { belief_version: self.state.beliefs.get_version() };
        if std::mem::take(plan.step_state) == failed {
            *plan.step_state = failed;
            return Err(Failure::NoPlan.into());
        }
        self.context.import_frame(stack.get_slots_mut(), plan.cells);
        let engine = &mut self.context.engine;
        engine.reads.stop_recording();
        let was_volatile = std::mem::take(&mut engine.reads.is_volatile);
        let search_result = StateSpace::find_plan(search, &self.state.beliefs, engine);
        let is_repeatable = !engine.reads.is_volatile && !self.context.hooks.never_sleeps;
        engine.reads.is_volatile |= was_volatile;
        // Discard the side effects of queries in hypothetical states.
        engine.side_effects.retain(|effect| matches!(effect, SideEffect::Threw(..)));
        self.report_side_effects();
        let PlanningResult { actions: Some(actions), state_count } = search_result? else {
            *plan.step_state = if is_repeatable { failed } else { StepState::Initial };
            return Err(Failure::NoPlan.into());
        };

        let terms: Vec<Term> = actions.iter().map(|(_, action)| action.clone()).collect();
        let result: Option<&Pattern> = step.arguments.last().filter(|_| search.binds_result);
        let bindings = &mut self.context.engine.bindings;
        if result
            .is_some_and(|result| !bindings.match_pattern(result, 0, &Term::list(terms.clone())))
        {
            return Err(Failure::NoPlan.into());
        }
        self.emit_detail(|| Event::PlanFound { actions: terms, states: state_count });
        self.context.bind_frame(stack, plan.cells);
        stack.pop_step();
        for (operator, action) in actions.iter().rev().filter(|_| result.is_none()) {
            let call = search.operators[*operator].call;
            stack.push_block(call, self.program, plan.cells, |slots, _| {
                slots.extend(action.arguments().iter().cloned().map(Some))
            });
        }
        Ok(())
    }
}
