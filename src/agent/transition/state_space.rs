//! Breadth-first search over the belief bases that belief updates can produce.
//!
//! A state is the set of facts in which it differs from the start state. Each state is loaded
//! into one scratch belief base, so preconditions are ordinary queries and can use rules.

use std::sync::atomic::Ordering;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::variable_map::build_frame_tuple;
use crate::agent::failure::to_halt;
use crate::agent::state::stack::check_term_size;
use crate::agent::{AbortReason, Halt, StepError, StepResult};
use crate::beliefs::{
    BeliefBase, InsertPosition, QueryAbort, QueryEngine, SideEffect, SolutionStream,
    list_contradictions,
};
use crate::program::{CompiledEffect, CompiledSearch, SearchOperator};
use crate::term::{Bindings, Pattern, Symbol, Term, TermBuffer};

/// The maximum number of states in one search.
const MAX_STATES: usize = 1_000_000;
/// The maximum total number of facts in the states of one search.
const MAX_FACTS: usize = 50_000_000;

type FxIndexMap<Key, Value> = IndexMap<Key, Value, FxBuildHasher>;

pub(crate) struct PlanningResult {
    /// If the goal is reachable, each action of the plan with the index of its operator.
    pub(crate) actions: Option<Vec<(usize, Term)>>,
    pub(crate) state_count: usize,
}

/// An operator with a solution of its precondition.
struct GroundOperator {
    action: usize,
    /// For each effect, whether it adds, and the index of its fact in `StateSpace::facts`.
    effects: Box<[(bool, u32)]>,
    /// Whether an effect removes a non-ground pattern.
    is_open: bool,
}

pub(crate) struct StateSpace<'a> {
    search: &'a CompiledSearch,
    engine: &'a mut QueryEngine,
    start: BeliefBase,
    scratch: BeliefBase,
    /// The state that is loaded in `scratch`.
    loaded: Vec<u32>,
    /// Whether `scratch` has its facts in the order that executing the actions would produce. This
    /// costs a replay per state, so it is enabled only after an action sets `needs_order`.
    keeps_order: bool,
    needs_order: bool,
    /// Each fact that an effect mentions, and whether it is believed in the start state.
    facts: FxIndexMap<Term, bool>,
    /// Keyed by the operator's index and the values of its slots.
    instances: FxIndexMap<(usize, Term), Option<GroundOperator>>,
    /// Each action, with the latest state in which it was applicable and its instance there.
    actions: FxIndexMap<Term, Option<(usize, usize)>>,
    /// The states in breadth-first order, each with the indexes of its predecessor and instance.
    states: FxIndexMap<Box<[u32]>, (usize, usize)>,
    fact_count: usize,
}

impl<'a> StateSpace<'a> {
    /// The goal's slots are the engine's cells from 0, and stay bound if the goal is reached.
    pub(super) fn find_plan(
        search: &'a CompiledSearch,
        beliefs: &BeliefBase,
        engine: &'a mut QueryEngine,
    ) -> StepResult<PlanningResult> {
        let start = beliefs.clone_without_watches();
        let (loaded, facts, instances, actions, states) = Default::default();
        let mut space = StateSpace {
            search,
            engine,
            scratch: start.clone(),
            start,
            loaded,
            keeps_order: false,
            needs_order: false,
            facts,
            instances,
            actions,
            states,
            fact_count: 0,
        };
        let mut goal = space.search_breadth_first()?;
        if space.needs_order {
            space.keeps_order = true;
            space.actions.values_mut().for_each(|latest| *latest = None);
            goal = space.search_breadth_first()?;
        }
        let get_action = |instance: usize| {
            let ((operator, _), instance) = space.instances.get_index(instance)?;
            Some((*operator, space.actions.get_index(instance.as_ref()?.action)?.0.clone()))
        };
        let actions =
            goal.map(|state| space.trace_path(state).into_iter().filter_map(get_action).collect());
        Ok(PlanningResult { actions, state_count: space.states.len() })
    }

    /// Returns the index of the first state in which the goal holds.
    fn search_breadth_first(&mut self) -> StepResult<Option<usize>> {
        self.states = FxIndexMap::from_iter([(Box::default(), (0, 0))]);
        let (mut state, mut instances, mut successor) = (0, Vec::new(), Vec::new());
        while state < self.states.len() && self.needs_order == self.keeps_order {
            self.load_state(state);
            let holds = self.engine.prove_query(&self.search.goal, 0, &mut self.scratch, None);
            if holds.map_err(to_halt)? {
                return Ok(Some(state));
            }
            self.list_applicable_instances(state, &mut instances)?;
            for instance in instances.drain(..) {
                self.compute_successor(state, instance, &mut successor);
                if !self.states.contains_key(&successor[..]) {
                    self.fact_count += successor.len();
                    self.states.insert(successor[..].into(), (state, instance));
                }
            }
            self.check_limits()?;
            state += 1;
        }
        Ok(None)
    }

    fn check_limits(&mut self) -> StepResult {
        // Keep one exception: a query that throws in one state usually throws in most states.
        self.engine.side_effects.retain(|effect| matches!(effect, SideEffect::Threw(..)));
        self.engine.side_effects.truncate(1);
        if self.engine.interrupt.load(Ordering::Relaxed) {
            return Err(AbortReason::Query(QueryAbort::Interrupted).into());
        }
        match (self.states.len() > MAX_STATES, self.fact_count > MAX_FACTS) {
            (true, _) => Err(AbortReason::SearchSize(MAX_STATES, "states").into()),
            (_, true) => Err(AbortReason::SearchSize(MAX_FACTS, "changed facts").into()),
            _ => Ok(()),
        }
    }

    /// Returns the operator instances on the path from the start state to `state`.
    fn trace_path(&self, mut state: usize) -> Vec<usize> {
        let mut instances = Vec::new();
        while state > 0 {
            instances.push(self.states[state].1);
            state = self.states[state].0;
        }
        instances.reverse();
        instances
    }

    fn load_state(&mut self, state: usize) {
        if self.keeps_order {
            (self.scratch, self.loaded) = (self.start.clone(), Vec::new());
            for instance in self.trace_path(state) {
                self.fact_count += 1;
                self.apply_effects(instance);
            }
            return;
        }
        let Some((target, _)) = self.states.get_index(state) else { return };
        let is_absent = |set: &[u32], fact: &u32| set.binary_search(fact).is_err();
        let undone = self.loaded.iter().filter(|fact| is_absent(target, fact));
        for fact in undone.chain(target.iter().filter(|fact| is_absent(&self.loaded, fact))) {
            if let Some((fact, _)) = self.facts.get_index(*fact as usize)
                && !self.scratch.remove_clause(fact)
            {
                self.scratch.add_clause(fact, None, InsertPosition::Back).ok();
            }
        }
        self.loaded.clear();
        self.loaded.extend_from_slice(target);
    }

    /// Appends the first instance of each applicable action, which execution would also select.
    fn list_applicable_instances(
        &mut self,
        state: usize,
        instances: &mut Vec<usize>,
    ) -> StepResult {
        let mark = self.engine.bindings.create_mark();
        for (operator_index, operator) in self.search.operators.iter().enumerate() {
            let query = &operator.update.precondition;
            let base = self.engine.bindings.allocate_cells(operator.update.slot_count);
            let frame = build_frame_tuple(base, operator.update.slot_count);
            let mut solutions =
                SolutionStream::new(query, base, &self.scratch, self.engine).with_large_batches();
            let unbound = self.engine.bindings.create_mark();
            while solutions
                .bind_next_solution(query, base, &mut self.scratch, None, self.engine)
                .map_err(to_halt)?
            {
                let key = (operator_index, self.engine.bindings.detach_term(&frame));
                self.engine.bindings.undo_to_mark(unbound);
                let instance = match self.instances.get_index_of(&key) {
                    Some(instance) => instance,
                    None => {
                        let instance = self.instantiate_operator(operator, key.1.arguments())?;
                        self.instances.insert_full(key, instance).0
                    }
                };
                let Some(GroundOperator { action, effects, .. }) = &self.instances[instance] else {
                    continue;
                };
                match &mut self.actions[*action] {
                    Some((latest, first)) if *latest == state => {
                        self.needs_order |= self.instances[*first]
                            .as_ref()
                            .is_some_and(|first| first.effects != *effects);
                    }
                    latest => {
                        *latest = Some((state, instance));
                        instances.push(instance);
                    }
                }
            }
            self.engine.bindings.undo_to_mark(mark);
        }
        Ok(())
    }

    /// Instantiates `operator` with the slot `values`. Returns `None` if its execution would fail.
    fn instantiate_operator(
        &mut self,
        operator: &SearchOperator,
        values: &[Term],
    ) -> StepResult<Option<GroundOperator>> {
        let build_term = |pattern: &Pattern, must_be_ground: bool| {
            check_term_size(pattern.build_term(&mut |slot| values[slot as usize].clone())?)
                .and_then(|term| match term.is_ground() || !must_be_ground {
                    true => Ok(term),
                    false => Err(create_unbound_error(operator, pattern, values)),
                })
        };
        let update = &operator.update;
        let arguments: StepResult<Vec<Term>> =
            update.parameters.iter().map(|parameter| build_term(parameter, true)).collect();
        let build_atom = |effect: &CompiledEffect| match &*effect.parts {
            [atom] if effect.is_addition => build_term(atom, true),
            arguments => {
                let arguments: StepResult<TermBuffer> =
                    arguments.iter().map(|part| build_term(part, false)).collect();
                Ok(Term::compound(effect.predicate.functor.name, arguments?))
            }
        };
        let atoms: StepResult<Vec<Term>> = update.postcondition.iter().map(build_atom).collect();
        let (arguments, atoms) = match arguments.and_then(|arguments| Ok((arguments, atoms?))) {
            Ok(built) if !update.postcondition.iter().any(|effect| effect.is_core) => built,
            Err(halted @ StepError::Halted(_)) => return Err(halted),
            _ => return Ok(None),
        };
        let is_open = !atoms.iter().all(Term::is_ground);
        let mut effects = Vec::new();
        for (effect, atom) in update.postcondition.iter().zip(atoms) {
            if effect.is_addition && self.start.may_contradict_facts(effect.predicate.functor) {
                for opposite in list_contradictions(&atom) {
                    effects.push((false, self.intern_fact(opposite)));
                }
            }
            effects.push((effect.is_addition, self.intern_fact(atom)));
        }
        let entry = self.actions.entry(Term::compound(operator.name, arguments));
        let action = entry.index();
        entry.or_default();
        Ok(Some(GroundOperator { action, effects: effects.into(), is_open }))
    }

    fn intern_fact(&mut self, fact: Term) -> u32 {
        let entry = self.facts.entry(fact);
        let index = entry.index() as u32;
        entry.or_insert_with_key(|fact| self.start.has_fact(fact));
        index
    }

    /// Computes the `successor` of `state` under `instance`. Uses `scratch` only if `is_open`.
    fn compute_successor(&mut self, state: usize, instance: usize, successor: &mut Vec<u32>) {
        let Some(GroundOperator { effects, is_open, .. }) = &self.instances[instance] else {
            return;
        };
        successor.clone_from(&self.loaded);
        if *is_open {
            self.apply_effects(instance);
            successor.clone_from(&self.loaded);
            return self.load_state(state);
        }
        for &(adds, fact) in effects {
            set_membership(successor, fact, adds != self.facts[fact as usize]);
        }
    }

    /// Applies the effects of `instance` to `scratch` and `loaded`.
    fn apply_effects(&mut self, instance: usize) {
        let Some(operator) = &self.instances[instance] else { return };
        let mut bindings = Bindings::default();
        for (adds, mut index) in operator.effects.clone() {
            let Some((fact, _)) = self.facts.get_index(index as usize) else { continue };
            let (fact, Some(functor)) = (bindings.attach_term(fact), fact.functor()) else {
                continue;
            };
            if adds {
                self.scratch.add_fact(functor.into(), fact, InsertPosition::Back).ok();
            } else if let Some(removed) =
                self.scratch.remove_fact(functor.into(), &fact, &mut bindings)
            {
                index = self.intern_fact(removed.get_head().clone());
                if !self.keeps_order && !fact.is_ground() {
                    self.needs_order |=
                        self.scratch.remove_fact(functor.into(), &fact, &mut bindings).is_some();
                }
            } else {
                continue;
            }
            set_membership(&mut self.loaded, index, adds != self.facts[index as usize]);
        }
    }
}

/// Inserts `fact` into the sorted set `state` if `is_member` is set; otherwise removes it.
fn set_membership(state: &mut Vec<u32>, fact: u32, is_member: bool) {
    match (state.binary_search(&fact), is_member) {
        (Err(index), true) => state.insert(index, fact),
        (Ok(index), false) => _ = state.remove(index),
        _ => {}
    }
}

/// Returns the error for a variable of `pattern` that the precondition has left unbound.
#[cold]
fn create_unbound_error(
    operator: &SearchOperator,
    pattern: &Pattern,
    values: &[Term],
) -> StepError {
    let mut unbound = None;
    let mut get_value = |slot: u32| {
        if !values[slot as usize].is_ground() {
            unbound = unbound.or(operator.variables.get(slot as usize));
        }
        values[slot as usize].clone()
    };
    pattern.build_term(&mut get_value).ok();
    let variable = unbound.map_or(Symbol::new("_"), |variable| variable.name);
    let span = unbound.map(|variable| variable.occurrences[0]);
    Box::new(Halt { reason: AbortReason::UnboundAction { action: operator.name, variable }, span })
        .into()
}
