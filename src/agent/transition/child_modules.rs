//! The actions on child modules, and the passing of control.

use super::plan_execution::PlanContext;
use super::test_evaluation::TestSearch;
use crate::agent::state::ids::PlanId;
use crate::agent::state::stack::Stack;
use crate::agent::{
    AbortReason, Event, Failure, Halt, Module, StepError, StepResult, TransitionSystem,
};
use crate::program::{Action, CompiledTestPart, StepIndex};
use crate::term::{Atom, Functor, RandomStream, Symbol, Term};

/// The maximum number of ancestors of a module.
const MAX_MODULE_DEPTH: u32 = 100;

/// An `execute` step that has passed control.
#[derive(Clone)]
pub(crate) struct ChildExecution {
    pub(crate) child: Symbol,
    plan: PlanId,
    step: StepIndex,
    /// The slots of the step, as a detached tuple.
    values: Term,
}

/// The test of an `execute` step. When it holds in the child, control returns to `caller`.
pub(crate) struct StopTest<'a> {
    test: &'a [CompiledTestPart],
    values: &'a Term,
    caller: &'a Atom,
}

impl TransitionSystem<'_> {
    /// Runs `operation` in the child with the short name `name`, or in this module for `None`.
    #[inline]
    pub(super) fn run_in_module<T>(
        &mut self,
        name: Option<Symbol>,
        operation: impl FnOnce(&mut TransitionSystem<'_>) -> T,
    ) -> Result<T, Failure> {
        let Some(name) = name else { return Ok(operation(self)) };
        let index = self.find_child_index(name)?;
        let (_, child) = &mut self.state.children[index];
        Ok(operation(&mut child.as_transition_system(self.context, self.host)))
    }

    fn find_child_index(&self, name: Symbol) -> Result<usize, Failure> {
        self.state.children.iter().position(|child| child.0 == name).ok_or(Failure::NoModule(name))
    }

    /// Returns the full name for a new child, after checking for duplicates and the depth limit.
    fn build_child_name(&self, name: Symbol) -> StepResult<Atom> {
        if self.state.get_child(name).is_some() {
            return Err(Failure::ModuleExists(name).into());
        }
        if self.state.depth == MAX_MODULE_DEPTH {
            return Err(AbortReason::ModuleDepth(MAX_MODULE_DEPTH).into());
        }
        Ok(Atom::new(&format!("{}.{name}", self.state.name)))
    }

    fn add_child(&mut self, name: Symbol, mut child: Module) {
        child.state.depth = self.state.depth + 1;
        self.emit_detail(|| Event::ModuleCreated(child.get_name().clone()));
        self.state.children.push((name, child));
    }

    pub(super) fn create_module(&mut self, file: Symbol, name: Symbol) -> StepResult {
        let full_name = self.build_child_name(name)?;
        let program = self.load_program(file)?;
        let mut beliefs = program.beliefs.clone();
        // With `updateBB`, the parent can add facts of predicates that the child never mentions.
        beliefs.expects_any_fact = true;
        self.add_child(name, Module::new(full_name, program, beliefs, self.context.seed));
        Ok(self.run_in_module(Some(name), |child| child.initialize_module())??)
    }

    /// Copies the beliefs, goals, plans and rules of `original`, but not its queues or children.
    pub(super) fn clone_module(&mut self, original: Symbol, name: Symbol) -> StepResult {
        let index = self.find_child_index(original)?;
        let full_name = self.build_child_name(name)?;
        let original = &mut self.state.children[index].1;
        let grandchildren = std::mem::take(&mut original.state.children);
        let mut copy = original.clone();
        original.state.children = grandchildren;
        copy.state.beliefs.random = RandomStream::new(self.context.seed, full_name.as_str());
        copy.state.name = full_name;
        copy.state.inbox.clear();
        copy.state.events.clear();
        self.add_child(name, copy);
        Ok(self.run_in_module(Some(name), |child| child.initialize_identity())?)
    }

    pub(super) fn release_module(&mut self, name: Symbol) -> StepResult {
        let (_, child) = self.state.children.remove(self.find_child_index(name)?);
        self.emit_detail(|| Event::ModuleReleased(child.get_name().clone()));
        Ok(())
    }

    /// Executes `execute`: passes control to `child`. The step remains until control returns.
    pub(super) fn pass_control(
        &mut self,
        child: Symbol,
        stack: &mut Stack,
        plan: &mut PlanContext<'_>,
    ) -> StepResult {
        let target = self.state.children[self.find_child_index(child)?].1.get_name().clone();
        let Some(step) = stack.frames.last().map(|frame| frame.next) else { return Ok(()) };
        let slots = stack.get_slots_mut();
        self.context.import_frame(slots, plan.cells);
        let values = self.context.engine.bindings.detach_frame(0, slots.len() as u32);
        self.state.execution =
            Some(Box::new(ChildExecution { child, plan: plan.id, step, values }));
        self.emit_detail(|| Event::ControlPassed(target));
        Ok(self.run_in_module(Some(child), |child| child.release_retained_goals())??)
    }

    /// Returns whether a descendant has control.
    #[inline]
    pub(crate) fn has_passed_control(&self) -> bool {
        self.state.execution.is_some()
    }

    /// Runs `cycle` in the child that has control. If `cycle` returns a solution of the stop test,
    /// control returns to this module.
    pub(crate) fn run_child<T>(
        &mut self,
        cycle: impl FnOnce(
            &mut TransitionSystem<'_>,
            &StopTest<'_>,
        ) -> Result<(T, Option<Term>), Box<Halt>>,
    ) -> Result<Option<T>, Box<Halt>> {
        let Some(execution) = self.state.execution.as_deref().cloned() else { return Ok(None) };
        let Action::Execute(_, test) = &self.program.get_step(execution.step).action else {
            return Ok(None);
        };
        let stop = StopTest { test, values: &execution.values, caller: &self.state.name.clone() };
        let child_result = self.run_in_module(Some(execution.child), |child| cycle(child, &stop));
        let Ok(child_result) = child_result else { return Ok(None) };
        let (result, solution) = child_result?;
        if let Some(solution) = solution {
            self.state.execution = None;
            self.resume_plan(execution.plan, &solution);
        }
        Ok(Some(result))
    }

    /// Removes the `execute` step of the plan `id`, and binds the remaining steps to `solution`.
    fn resume_plan(&mut self, id: PlanId, solution: &Term) {
        let Some(index) = self.state.plans.find_index(id) else { return };
        let Some(mut plan) = self.state.plans.take_plan(index) else { return };
        let (context, cells) = (&mut *self.context, &mut plan.cells);
        plan.stack.update_innermost_stack(|stack| {
            context.import_frame(stack.get_slots_mut(), cells);
            context.engine.bindings.unify_frame(0, solution);
            context.bind_frame(stack, cells);
            stack.pop_step();
        });
        self.restore_or_end_plan(index, plan);
    }

    /// Solves the stop test. If it holds, runs the `stop` procedure and returns the solution.
    pub(crate) fn check_stop_test(
        &mut self,
        stop: &StopTest<'_>,
    ) -> Result<Option<Term>, Box<Halt>> {
        self.context.reset_bindings();
        let bindings = &mut self.context.engine.bindings;
        let values = stop.values.arguments();
        let offset = values.len() as u32;
        for value in values {
            bindings.push_cell(value.substitute(&mut |variable| Term::Variable(offset + variable)));
        }
        bindings.allocate_cells(stop.values.variable_count());
        let holds = self.solve_test(stop.test, &mut TestSearch::new_first_only())?;
        let solution = holds.then(|| self.context.engine.bindings.detach_frame(0, offset));
        self.run_post_step_checks()?;
        if holds {
            self.run_stop_procedure()?;
            self.emit_detail(|| Event::ControlPassed(stop.caller.clone()));
        }
        Ok(solution)
    }

    /// Runs the body of `stop` as an atomic block. A failure discards the remaining steps.
    fn run_stop_procedure(&mut self) -> Result<(), Box<Halt>> {
        let Some(rules) = self.program.pc_rules.get(&Functor::new("stop", 0)) else {
            return Ok(());
        };
        self.context.reset_bindings();
        if let Some((rule, base)) = self.select_pc_rule(rules, &[])? {
            let mut plan = self.instantiate_plan(&rule.body, base);
            let (stack, mut plan_context) = plan.split_context();
            plan_context.is_atomic = true;
            if let Err(StepError::Halted(halt)) =
                self.execute_to_completion(stack, &mut plan_context)
            {
                return Err(halt);
            }
            self.state.execution = None;
        }
        self.run_post_step_checks()
    }
}
