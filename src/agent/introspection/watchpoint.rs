//! Queries that are evaluated after every action, so that transient states are detected.

use std::sync::Arc;

use super::probe::read_slots;
use crate::agent::transition::test_evaluation::TestSearch;
use crate::agent::{Halt, Module, TransitionSystem};
use crate::diagnostic::Span;
use crate::program::{CompiledTestPart, compile_user_query};
use crate::syntax::{UserQuery, Variables};
use crate::term::Term;

/// A query that is hit once it has a solution, or has none if `awaits_solution` is false.
#[derive(Clone)]
pub struct Watchpoint {
    test: Arc<[CompiledTestPart]>,
    slot_count: u32,
    variable_count: u32,
    awaits_solution: bool,
    hit_values: Option<Vec<Term>>,
}

impl Watchpoint {
    /// Compiles `query`, which was parsed with `variables` from the text at `span`.
    pub fn new(
        query: &UserQuery,
        variables: &Variables,
        span: Span,
        awaits_solution: bool,
    ) -> Watchpoint {
        let (mut test, slot_count) = compile_user_query(query, variables, span);
        test.iter_mut().for_each(|part| part.query.span = span);
        let (test, variable_count) = (test.into(), variables.len() as u32);
        Watchpoint { test, slot_count, variable_count, awaits_solution, hit_values: None }
    }

    /// Iterates over the Prolog goal of each part of the query.
    pub(crate) fn iter_goals(&self) -> impl Iterator<Item = &Term> {
        self.test.iter().map(|part| &part.query.goal)
    }

    /// Returns the value of each variable when the watchpoint was hit, or `None` before that.
    pub fn get_hit_values(&self) -> Option<&[Term]> {
        self.hit_values.as_deref()
    }
}

impl Module {
    /// Returns the watchpoints, in the order in which they were set.
    pub fn get_watchpoints(&self) -> &[Watchpoint] {
        self.state.hooks.watchpoints.as_ref().map_or(&[], |list| list)
    }
}

/// Evaluates each watchpoint that has not been hit.
#[cold]
pub(crate) fn check_watchpoints(module: &mut TransitionSystem<'_>) -> Result<(), Box<Halt>> {
    let Some(mut watchpoints) = module.state.hooks.watchpoints.take() else { return Ok(()) };
    let saved_bindings = std::mem::take(&mut module.context.engine.bindings);
    // A watchpoint must not affect the run: restore the random state, and discard side effects.
    let random = module.state.beliefs.random;
    module.context.engine.discards_effects = true;
    let mut pending = watchpoints.iter_mut().filter(|watchpoint| watchpoint.hit_values.is_none());
    let result = pending.try_for_each(|watchpoint| check_watchpoint(module, watchpoint));
    module.context.engine.discards_effects = false;
    module.state.beliefs.random = random;
    module.context.engine.bindings = saved_bindings;
    module.state.hooks.watchpoints = Some(watchpoints);
    result
}

fn check_watchpoint(
    module: &mut TransitionSystem<'_>,
    watchpoint: &mut Watchpoint,
) -> Result<(), Box<Halt>> {
    module.context.engine.bindings.clear_cells();
    module.context.engine.bindings.allocate_cells(watchpoint.slot_count);
    let holds = module.solve_test(&watchpoint.test, &mut TestSearch::new_first_only())?;
    if holds == watchpoint.awaits_solution {
        watchpoint.hit_values = Some(read_slots(module, 0, watchpoint.variable_count));
    }
    Ok(())
}
