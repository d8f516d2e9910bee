//! Solving tests: belief, goal and plan queries, with backtracking across the parts.

use super::plan_execution::PlanContext;
use crate::agent::failure::to_halt;
use crate::agent::state::goal_base::GoalKey;
use crate::agent::state::ids::GoalId;
use crate::agent::state::stack::{Slot, resolve_slot};
use crate::agent::{Goal, Halt, Plan, TransitionSystem};
use crate::beliefs::{SolutionStream, builtins};
use crate::program::{Action, CompiledStep, CompiledTestPart};
use crate::syntax::TestKind;
use crate::term::{Bindings, Symbol, Term, TrailMark};

/// The state of the search for a test's solutions. The test's slots are the engine's cells from
/// 0, which must not be modified between solutions.
pub(crate) struct TestSearch {
    /// One level for each part that has been entered.
    levels: Vec<SearchLevel>,
    is_started: bool,
    /// Whether only the first solution will be requested.
    is_first_only: bool,
    /// The fact that a plan test matches for the executing plan, which is outside the plan base.
    plan_fact: Option<Term>,
}

struct SearchLevel {
    mark: TrailMark,
    /// The lower bound for the next goal, or `None` once the part has no clauses left.
    next_goal: Option<GoalId>,
    source: Option<(ClauseSource, SolutionStream)>,
}

enum ClauseSource {
    Beliefs,
    Goal(Goal),
    Plans(Vec<Term>),
}

impl ClauseSource {
    fn get_atoms(&self) -> Option<&[Term]> {
        match self {
            ClauseSource::Beliefs => None,
            ClauseSource::Goal(goal) => Some(goal.get_atoms()),
            ClauseSource::Plans(facts) => Some(facts),
        }
    }
}

/// A part threw an exception, which fails the whole test.
struct PartError;

impl TestSearch {
    pub(crate) fn new_exhaustive() -> TestSearch {
        TestSearch { levels: Vec::new(), is_started: false, is_first_only: false, plan_fact: None }
    }

    pub(crate) fn new_first_only() -> TestSearch {
        TestSearch { is_first_only: true, ..TestSearch::new_exhaustive() }
    }

    /// `plan_fact` is the result of [`build_step_fact`] for the plan that has the test.
    pub(in crate::agent) fn new_in_plan(plan_fact: Option<Term>) -> TestSearch {
        TestSearch { plan_fact, ..TestSearch::new_exhaustive() }
    }

    /// Returns the goal that satisfies the last part in the current solution.
    pub(in crate::agent) fn get_matched_goal(&self) -> Option<&Goal> {
        match &self.levels.last()?.source {
            Some((ClauseSource::Goal(goal), _)) => Some(goal),
            _ => None,
        }
    }
}

impl TransitionSystem<'_> {
    /// Resets the bindings, imports `slots`, and binds them to the first solution of `test`.
    #[inline(always)]
    pub(super) fn solve_test_in_frame(
        &mut self,
        test: &[CompiledTestPart],
        step: &CompiledStep,
        slots: &[Slot],
        plan: &PlanContext<'_>,
    ) -> Result<bool, Box<Halt>> {
        self.context.import_frame(slots, plan.cells);
        match test {
            [CompiledTestPart { module: None, kind: TestKind::Belief, query, .. }] => {
                self.prove_condition(query, 0)
            }
            _ => self.solve_parts(test, step, slots, plan),
        }
    }

    #[inline(never)]
    fn solve_parts(
        &mut self,
        test: &[CompiledTestPart],
        step: &CompiledStep,
        slots: &[Slot],
        plan: &PlanContext<'_>,
    ) -> Result<bool, Box<Halt>> {
        let has_plan_test = test.iter().any(|part| part.kind == TestKind::Plan);
        let plan_fact =
            has_plan_test.then(|| build_step_fact(step, slots, plan.cells, plan.is_atomic));
        self.solve_test(test, &mut TestSearch { plan_fact, ..TestSearch::new_first_only() })
    }

    /// Binds the next solution of `test`. If there is none, undoes the test's bindings.
    pub(crate) fn solve_test(
        &mut self,
        test: &[CompiledTestPart],
        search: &mut TestSearch,
    ) -> Result<bool, Box<Halt>> {
        let mut should_descend = !std::mem::replace(&mut search.is_started, true);
        loop {
            if should_descend {
                if search.levels.len() == test.len() {
                    return Ok(true);
                }
                let mark = self.context.engine.bindings.create_mark();
                search.levels.push(SearchLevel {
                    mark,
                    next_goal: Some(GoalId::MIN),
                    source: None,
                });
            }
            let depth = search.levels.len();
            let Some(level) = search.levels.last_mut() else { return Ok(false) };
            let part = &test[depth - 1];
            if part.module.is_some() || part.kind == TestKind::Plan {
                self.context.engine.reads.record_unwatchable_read();
            }
            let plan_fact = search.plan_fact.as_ref().filter(|_| part.module.is_none());
            let is_final =
                search.is_first_only && depth == test.len() && part.kind != TestKind::ExactGoal;
            let found = self.run_in_module(part.module, |target| {
                let found = match is_final {
                    true => target.solve_part_once(part, plan_fact)?,
                    false => target.solve_part_next(part, level, plan_fact)?,
                };
                if part.module.is_some() {
                    target.remove_achieved_goals()?;
                }
                Ok::<_, Box<Halt>>(found)
            });
            match found.unwrap_or(Ok(Ok(false)))? {
                Ok(found) => should_descend = found,
                Err(PartError) => {
                    self.context.engine.bindings.undo_to_mark(search.levels[0].mark);
                    search.levels.clear();
                    return Ok(false);
                }
            }
            if !should_descend {
                search.levels.pop();
            }
        }
    }

    /// Binds the first solution of `part`, without keeping state for backtracking.
    fn solve_part_once(
        &mut self,
        part: &CompiledTestPart,
        plan_fact: Option<&Term>,
    ) -> Result<Result<bool, PartError>, Box<Halt>> {
        let mut next_goal = Some(GoalId::MIN);
        while let Some(clauses) = self.find_next_clauses(part, &mut next_goal, plan_fact) {
            let beliefs = &mut self.state.beliefs;
            let found =
                self.context.engine.prove_query(&part.query, 0, beliefs, clauses.get_atoms());
            match (self.report_side_effects(), found.map_err(to_halt)?) {
                (true, _) => return Ok(Err(PartError)),
                (false, true) => return Ok(Ok(true)),
                (false, false) => {}
            }
        }
        Ok(Ok(false))
    }

    fn solve_part_next(
        &mut self,
        part: &CompiledTestPart,
        level: &mut SearchLevel,
        plan_fact: Option<&Term>,
    ) -> Result<Result<bool, PartError>, Box<Halt>> {
        loop {
            self.context.engine.bindings.undo_to_mark(level.mark);
            let Some((clauses, solutions)) = &mut level.source else {
                let Some(clauses) = self.find_next_clauses(part, &mut level.next_goal, plan_fact)
                else {
                    return Ok(Ok(false));
                };
                let solutions =
                    SolutionStream::new(&part.query, 0, &self.state.beliefs, &self.context.engine);
                level.source = Some((clauses, solutions));
                continue;
            };
            let found = solutions.bind_next_solution(
                &part.query,
                0,
                &mut self.state.beliefs,
                clauses.get_atoms(),
                &mut self.context.engine,
            );
            let (has_thrown, found) = (self.report_side_effects(), found.map_err(to_halt)?);
            match clauses {
                _ if has_thrown => return Ok(Err(PartError)),
                _ if !found => level.source = None,
                ClauseSource::Goal(goal)
                    if part.kind == TestKind::ExactGoal && !self.is_exact_match(part, goal) => {}
                _ => return Ok(Ok(true)),
            }
        }
    }

    /// Returns the next set of clauses against which `part` is solved.
    fn find_next_clauses(
        &mut self,
        part: &CompiledTestPart,
        next_goal: &mut Option<GoalId>,
        plan_fact: Option<&Term>,
    ) -> Option<ClauseSource> {
        let min_id = next_goal.take()?;
        match part.kind {
            TestKind::Belief => Some(ClauseSource::Beliefs),
            TestKind::Goal if part.query.is_trivial() => Some(ClauseSource::Beliefs),
            TestKind::Plan => {
                let plans = self.state.plans.iter().filter_map(|plan| self.build_plan_fact(plan));
                Some(ClauseSource::Plans(plans.chain(plan_fact.cloned()).collect()))
            }
            TestKind::Goal | TestKind::ExactGoal => {
                let ground = self.resolve_atoms(part).into_iter().find(Term::is_ground);
                let by_predicate =
                    || part.atoms.first().map(|(functor, _)| GoalKey::from_predicate(*functor));
                let key = ground.as_ref().map(GoalKey::from_atom).or_else(by_predicate);
                self.context.engine.reads.record_signal(key.unwrap_or(GoalKey::ANY).0);
                let (id, goal) = self.state.goals.find_next_goal(key, min_id)?;
                *next_goal = Some(id.get_successor());
                Some(ClauseSource::Goal(goal.clone()))
            }
        }
    }

    /// Returns the atoms that `part` requires of a goal, under the current bindings.
    fn resolve_atoms(&self, part: &CompiledTestPart) -> Vec<Term> {
        let bindings = &self.context.engine.bindings;
        part.atoms
            .iter()
            .map(|(_, atom)| bindings.resolve_term(&bindings.build_term(atom, 0)))
            .collect()
    }

    /// Returns whether `goal` has exactly the atoms of the current solution of `part`.
    fn is_exact_match(&self, part: &CompiledTestPart, goal: &Goal) -> bool {
        // `part.atoms` omits library predicates, but an atom of the goal shadows the library's.
        let is_shadowed = |literal: &&Term| {
            literal.functor().is_some_and(|functor| {
                part.atoms.iter().all(|(required, _)| *required != functor)
                    && goal.get_atoms().iter().any(|atom| atom.functor() == Some(functor))
                    && builtins::is_library(functor)
            })
        };
        let (bindings, query) = (&self.context.engine.bindings, &part.query);
        let mut atoms = self.resolve_atoms(part);
        atoms.extend(query.goal.iter_conjuncts().filter(is_shadowed).map(|literal| {
            bindings.resolve_term(
                &literal.substitute(&mut |index| Term::Variable(query.slots[index as usize])),
            )
        }));
        goal.has_exact_atoms(&atoms)
    }

    fn build_plan_fact(&self, plan: &Plan) -> Option<Term> {
        let frame = plan.stack.frames.last()?;
        let slots = &plan.stack.slots[frame.base..];
        Some(build_step_fact(self.program.get_step(frame.next), slots, &plan.cells, false))
    }
}

/// Returns the fact that a plan test `P(...)` matches for a plan whose next step is `step`.
pub(in crate::agent) fn build_step_fact(
    step: &CompiledStep,
    slots: &[Slot],
    cells: &Bindings,
    is_atomic: bool,
) -> Term {
    let name = step.action.get_predicate_name();
    let environment = match &step.action {
        _ if is_atomic => return Term::atom("atomicplan"),
        Action::Send => None,
        Action::External(environment) => Some(Term::from(*environment)),
        _ => return Term::atom(name),
    };
    let mut value = |slot| resolve_slot(slots, slot, cells);
    let arguments =
        step.arguments.iter().map(|argument| argument.build_term(&mut value).unwrap_or(Term::NIL));
    Term::compound(Symbol::new(name), environment.into_iter().chain(arguments)).renumbered()
}
