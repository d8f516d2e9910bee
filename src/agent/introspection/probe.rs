//! Runs the interpreter's own tests and applicability checks on a copy of a module, so that an
//! explanation agrees with execution and changes nothing.

use crate::agent::transition::test_evaluation::{TestSearch, build_step_fact};
use crate::agent::{Event, Goal, Halt, PlanId, StepInstance};
use crate::agent::{Module, NullHost, Plan, Settings, ThreadContext, TransitionSystem};
use crate::beliefs::{ExpansionFilter, Proof};
use crate::program::{CompiledTestPart, GroupKind};
use crate::term::{Symbol, Term};

/// The maximum number of inferences that an explanation spends on one query.
const MAX_INFERENCES: u64 = 5_000_000;

/// Evaluates conditions in one module. Every evaluation starts from the module's current state.
pub(crate) struct Probe<'a> {
    original: &'a Module,
    /// A copy of `original`, kept for as long as no evaluation has had a side effect on it.
    copy: Option<Module>,
    context: ThreadContext,
    /// The plan whose test is evaluated, and the fact that a plan test `P(...)` matches for it.
    current_plan: Option<(PlanId, Term)>,
}

/// The reason why a test neither succeeded nor failed.
pub(crate) enum ProbeError {
    Threw(Term),
    Aborted(Box<Halt>),
}

/// A solution of a test.
pub(crate) struct TestSolution {
    pub(crate) values: Vec<Term>,
    /// The goal that satisfied the last part, if that is a goal test.
    pub(crate) goal: Option<Goal>,
}

impl<'a> Probe<'a> {
    pub(crate) fn new(module: &'a Module, settings: &Settings) -> Probe<'a> {
        let max_inferences = settings.max_inferences.min(MAX_INFERENCES);
        let context = ThreadContext::new(&Settings { max_inferences, ..settings.clone() });
        Probe { original: module, copy: None, context, current_plan: None }
    }

    /// Runs `operation` on a copy of the module, with empty bindings.
    pub(super) fn run_on_copy<T>(
        &mut self,
        operation: impl FnOnce(&mut TransitionSystem<'_>) -> T,
    ) -> T {
        let mut copy = self.copy.take().unwrap_or_else(|| self.original.clone());
        self.context.reset_bindings();
        self.context.events.clear();
        let result = operation(&mut copy.as_transition_system(&mut self.context, &mut NullHost));
        self.copy = has_same_beliefs(&copy, self.original).then_some(copy);
        result
    }

    /// Sets the plan and step in which subsequent tests are evaluated; `None` means no plan.
    pub(crate) fn set_current_step(&mut self, current: Option<(&Plan, &StepInstance)>) {
        self.current_plan = current.map(|(plan, step)| {
            let groups = std::iter::successors(Some(&plan.stack), |stack| {
                stack.frames.last()?.group.as_ref()?.get_current_branch()
            });
            let mut groups = groups.filter_map(|stack| stack.frames.last()?.group.as_ref());
            let is_atomic = groups.any(|group| group.kind == GroupKind::Atomic);
            let values = Vec::from_iter(step.get_variables().1.into_iter().map(Some));
            (plan.id, build_step_fact(step.get_step(), &values, &plan.cells, is_atomic))
        });
    }

    /// Returns up to `limit` solutions of `test`. The test has `slot_count` slots; the leading
    /// slots are initialized from `values`, and each solution has their final values.
    pub(crate) fn solve_test(
        &mut self,
        test: &[CompiledTestPart],
        slot_count: u32,
        values: &[Term],
        limit: usize,
    ) -> Result<Vec<TestSolution>, ProbeError> {
        let (plan_id, plan_fact) = self.current_plan.clone().unzip();
        let mut solutions = Vec::new();
        let result = self.run_on_copy(|module| {
            let bindings = &mut module.context.engine.bindings;
            bindings.allocate_cells(slot_count);
            bindings.unify_frame(0, &Term::compound(Symbol::TUPLE, values.to_vec()));
            // A plan is outside the plan base while it executes.
            let index = plan_id.and_then(|id| module.state.plans.find_index(id));
            let plan = index.and_then(|index| module.state.plans.take_plan(index));
            let (mut search, mut result) = (TestSearch::new_in_plan(plan_fact), Ok(true));
            while solutions.len() < limit && result == Ok(true) {
                result = module.solve_test(test, &mut search);
                solutions.extend((result == Ok(true)).then(|| TestSolution {
                    values: read_slots(module, 0, values.len() as u32),
                    goal: search.get_matched_goal().cloned(),
                }));
            }
            if let Some((index, plan)) = index.zip(plan) {
                module.state.plans.restore_plan(index, plan);
            }
            result
        });
        let thrown = self.context.events.drain(..).find_map(|(_, event)| match event {
            Event::QueryError { ball, .. } => Some(ProbeError::Threw(ball)),
            _ => None,
        });
        match result.err().map(ProbeError::Aborted).or(thrown) {
            Some(error) if solutions.is_empty() => Err(error),
            _ => Ok(solutions),
        }
    }

    /// Returns the proof of each conjunct of `goal`, whose variables keep their numbers.
    pub(crate) fn build_proof(&mut self, goal: &Term, filter: ExpansionFilter<'_>) -> Vec<Proof> {
        self.context.reset_bindings();
        self.context.engine.bindings.allocate_cells(goal.variable_count());
        self.context.engine.build_proof(goal, self.original.get_beliefs(), filter)
    }
}

/// Returns whether `copy` and its descendants have the beliefs and random state of `original`.
fn has_same_beliefs(copy: &Module, original: &Module) -> bool {
    let get_state =
        |module: &Module| (module.get_beliefs().get_version(), module.get_beliefs().random);
    let mut children = copy.iter_children().zip(original.iter_children());
    get_state(copy) == get_state(original)
        && children.all(|(copy, child)| has_same_beliefs(copy, child))
}

/// Returns the values of the `count` cells from `base`, with their variables numbered from 0.
pub(super) fn read_slots(module: &TransitionSystem<'_>, base: u32, count: u32) -> Vec<Term> {
    module.context.engine.bindings.detach_frame(base, count).arguments().to_vec()
}
