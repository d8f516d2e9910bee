//! The basic actions: the steps that are removed from the plan when they succeed.

use smallvec::SmallVec;

use super::plan_execution::PlanContext;
use crate::agent::state::plan::StepState;
use crate::agent::state::stack::{Stack, evaluate_pattern, evaluate_patterns};
use crate::agent::{Event, Failure, Goal, StepError, StepResult, TransitionSystem};
use crate::program::{Action, CompiledStep, CompiledTest, GoalQueries};
use crate::syntax::{GoalOperation, TestKind};
use crate::term::{Bindings, Symbol, Term};

impl TransitionSystem<'_> {
    #[inline(always)]
    pub(crate) fn execute_basic_action(
        &mut self,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        match &step.action {
            Action::Skip => Ok(()),
            Action::Change(effects) => self.execute_belief_change(effects, stack, plan.cells),
            Action::Update(update) => self.execute_belief_update(*update, step, stack, plan.cells),
            Action::Test(test) => self.execute_test_action(test, step, stack, plan),
            Action::Send => self.execute_send_action(step, stack.get_slots_mut(), plan.cells),
            Action::External(environment) => {
                self.execute_external_action(*environment, step, stack, plan)
            }
            _ => self.execute_rare_action(step, stack, plan),
        }
    }

    #[inline(never)]
    fn execute_rare_action(
        &mut self,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let cells = &mut *plan.cells;
        match &step.action {
            Action::Print => {
                let term = evaluate_pattern(&step.arguments[0], stack.get_slots_mut(), cells)?;
                self.emit_event(Event::Printed(term.printed()));
                Ok(())
            }
            Action::Goal { module, operation, queries } => {
                let goal = build_goal(step, queries, stack, cells)?;
                self.run_in_module(*module, |target| target.execute_goal_action(*operation, goal))?
            }
            Action::Create { file, module } => self.create_module(*file, *module),
            Action::Clone { original, module } => self.clone_module(*original, *module),
            Action::Wait { test, is_timed } => {
                self.execute_wait(test.as_ref(), *is_timed, step, stack, plan)
            }
            Action::BuiltIn(built_in) => self.execute_built_in(*built_in, step, stack, cells),
            Action::Release(module) => self.release_module(*module),
            Action::UpdateBeliefs(module, effects) => {
                let mut parts = Vec::new();
                self.import_effects(effects, stack, cells, &mut parts)?;
                if !parts.iter().all(Term::is_ground) {
                    return Err(Failure::NotGround.into());
                }
                self.run_in_module(Some(*module), |child| {
                    child.apply_effects(effects, &mut parts)?;
                    Ok(child.run_post_step_checks()?)
                })?
            }
            _ => Ok(()),
        }
    }

    /// Executes a test action, whose solution binds all the remaining steps of the plan.
    #[inline(never)]
    fn execute_test_action(
        &mut self,
        test: &CompiledTest,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        if test.iter().any(|part| part.kind == TestKind::Plan && part.module.is_none()) {
            return Err(Failure::OwnPlans.into());
        }
        if !self.solve_test_in_frame(test, step, stack.get_slots_mut(), plan)? {
            return Err(Failure::NoSolution.into());
        }
        self.context.bind_frame(stack, plan.cells);
        Ok(())
    }

    /// Adopts or drops `goal`, according to `operation`.
    fn execute_goal_action(&mut self, operation: GoalOperation, goal: Goal) -> StepResult {
        let (goals, dialect) = (&self.state.goals, self.program.get_dialect());
        let is_adoption = matches!(operation, GoalOperation::AdoptFirst | GoalOperation::AdoptLast);
        if !goal.get_atoms().iter().all(Term::is_ground) {
            let should_fail = is_adoption || dialect.dropping_nonground_goal_fails;
            return if should_fail { Err(Failure::NotGround.into()) } else { Ok(()) };
        }
        let dropped: SmallVec<_, 2> = match operation {
            GoalOperation::Drop => goals.find_equal_goal(&goal).into_iter().collect(),
            GoalOperation::DropSubgoals => goals.find_subgoals(&goal).into_iter().collect(),
            GoalOperation::DropSupergoals => goals.find_supergoals(goal.get_atoms()).collect(),
            GoalOperation::AdoptFirst | GoalOperation::AdoptLast => {
                if !self.is_goal_believed(&goal)? {
                    self.add_goal(goal, operation == GoalOperation::AdoptFirst);
                } else if dialect.adopting_believed_goal_fails {
                    return Err(Failure::AlreadyAchieved.into());
                }
                return Ok(());
            }
        };
        dropped.into_iter().for_each(|id| self.remove_goal(id, Event::GoalDropped));
        Ok(())
    }

    /// Performs an external action in `environment`, and unifies the response with its result.
    #[inline(never)]
    fn execute_external_action(
        &mut self,
        environment: Symbol,
        step: &CompiledStep,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let (slots, cells) = (stack.get_slots_mut(), &mut *plan.cells);
        let action = evaluate_pattern(&step.arguments[0], slots, cells)?;
        let mut result = evaluate_pattern(&step.arguments[1], slots, cells)?;
        let timeout = evaluate_pattern(&step.arguments[2], slots, cells)?;
        if !timeout.is_number() {
            return Err(Failure::InvalidTimeout.into());
        }
        self.context.engine.reads.is_volatile = true;
        let response = self.host.perform_action(environment, &action, self.program);
        let count = match std::mem::take(plan.step_state) {
            StepState::Rejected { count } => count + 1,
            _ => 1,
        };
        if let Err(StepError::Failed(Failure::Refused(reason))) = &response
            && (timeout < Term::Integer(0) || timeout >= Term::Integer(count as i64))
        {
            *plan.step_state = StepState::Rejected { count };
            if count == 1 {
                let plan_id = plan.id.0;
                self.emit_detail(|| Event::Refused {
                    plan: plan_id,
                    environment,
                    action,
                    reason: reason.to_string(),
                });
            }
            return Err(StepError::Waiting);
        }
        let response = response?;
        if let Some(result) = &response {
            self.emit_detail(|| Event::Answered { environment, result: result.clone() });
        }
        let response = match (response, &result) {
            (response, _) if self.program.get_dialect().results_are_tested => match response {
                Some(list) if list.as_list().is_some() => list,
                other => Term::list(other),
            },
            (Some(response), Term::Variable(_)) => response,
            _ => return Ok(()),
        };
        self.context.reset_bindings();
        self.context.import_term(&mut result, cells);
        let response = self.context.engine.bindings.attach_term(&response);
        if !self.context.engine.bindings.unify_terms(&result, &response) {
            return Err(Failure::ResultMismatch.into());
        }
        self.context.bind_variables(cells);
        Ok(())
    }
}

fn build_goal(
    step: &CompiledStep,
    queries: &GoalQueries,
    stack: &mut Stack,
    cells: &mut Bindings,
) -> StepResult<Goal> {
    Ok(Goal::new(evaluate_patterns(&step.arguments[1..], stack, cells)?, queries.clone()))
}
