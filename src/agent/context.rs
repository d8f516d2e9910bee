//! The settings, host and per-thread state that the transition rules use.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use super::failure::to_halt;
use super::introspection::hooks::DebugHooks;
use super::state::module::MentalState;
use super::transition::variable_map::VariableMap;
use super::{AbortReason, Event, Failure, Goal, Halt, PendingEnvelope, Plan, StepResult};
use crate::beliefs::{
    CompiledQuery, EngineChoice, InsertPosition, QueryEngine, SideEffect, SolutionStream,
};
use crate::program::Program;
use crate::term::{Atom, Symbol, Term, truncate_terms};

const MAX_BUFFERED_EVENTS: usize = 1024;

/// The settings of a run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The seed of each module's random generator, combined with the module's name.
    pub seed: u64,
    /// The maximum number of inferences per query.
    pub max_inferences: u64,
    /// The engine that solves belief queries.
    pub engine: EngineChoice,
    /// A flag that any thread can set to interrupt a long query or atomic block.
    pub interrupt: Arc<AtomicBool>,
    /// If set before `interrupt`, the run is reported as aborted for this reason.
    pub abort_reason: Arc<Mutex<Option<AbortReason>>>,
}

impl Settings {
    /// Sets `abort_reason` to `reason`, and returns the previous value.
    pub fn replace_abort_reason(&self, reason: Option<AbortReason>) -> Option<AbortReason> {
        let mut current = self.abort_reason.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut current, reason)
    }
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            seed: 0,
            max_inferences: 100_000_000,
            engine: EngineChoice::Auto,
            interrupt: Arc::default(),
            abort_reason: Arc::default(),
        }
    }
}

/// The services that the system provides to a module.
pub(crate) trait ModuleHost {
    /// Performs the external `action` in `environment`, for a module that runs `program`.
    fn perform_action(
        &mut self,
        environment: Symbol,
        action: &Term,
        program: &Program,
    ) -> StepResult<Option<Term>>;

    /// Loads `file` for `create` or `spawn`, and passes its warnings and errors to `warn`.
    fn load_program(&mut self, file: Symbol, warn: &mut dyn FnMut(Event)) -> Option<Arc<Program>>;

    /// Drains the buffered events before the end of the cycle, if the host has an observer.
    fn report_events(&mut self, _: &mut ThreadContext) {}
}

/// A host without environments or files, for probes and for programs that need neither.
pub(crate) struct NullHost;

impl ModuleHost for NullHost {
    fn perform_action(
        &mut self,
        environment: Symbol,
        _: &Term,
        _: &Program,
    ) -> StepResult<Option<Term>> {
        Err(Failure::NoEnvironment(environment).into())
    }

    fn load_program(&mut self, _: Symbol, _: &mut dyn FnMut(Event)) -> Option<Arc<Program>> {
        None
    }
}

/// The working memory and output queues of one thread.
pub(crate) struct ThreadContext {
    pub(crate) engine: QueryEngine,
    pub(crate) outbox: Vec<PendingEnvelope>,
    /// The buffered events, each with the full name of its module.
    pub(crate) events: Vec<(Atom, Event)>,
    /// Whether the observer requests detail events as well as output events.
    pub(crate) emits_details: bool,
    /// The current round.
    pub(crate) round: u64,
    pub(crate) hooks: DebugHooks,
    pub(super) seed: u64,
    pub(super) variable_map: VariableMap,
    /// See [`TransitionSystem::with_scratch`].
    scratch: Vec<Term>,
    /// Ended plans, whose allocations are reused for new plans.
    #[allow(clippy::vec_box, reason = "the pool reuses the box allocations")]
    pub(super) plan_pool: Vec<Box<Plan>>,
}

impl ThreadContext {
    pub(crate) fn new(settings: &Settings) -> ThreadContext {
        let interrupt = settings.interrupt.clone();
        ThreadContext {
            engine: QueryEngine::new(settings.engine, settings.max_inferences, interrupt),
            outbox: Vec::new(),
            events: Vec::new(),
            emits_details: false,
            round: 0,
            hooks: DebugHooks { events_before_pause: usize::MAX, never_sleeps: false },
            seed: settings.seed,
            variable_map: VariableMap::default(),
            scratch: Vec::new(),
            plan_pool: Vec::new(),
        }
    }

    /// Copies the per-round settings from `source`, the context of another thread.
    pub(crate) fn copy_round_state(&mut self, source: &ThreadContext) {
        (self.emits_details, self.round) = (source.emits_details, source.round);
        self.hooks.never_sleeps = source.hooks.never_sleeps;
    }

    /// Clears the bindings of the previous transition.
    #[inline(always)]
    pub(super) fn reset_bindings(&mut self) {
        self.engine.bindings.clear_cells();
        self.variable_map.clear_entries_if_used();
    }
}

/// A module, with the context and host that it runs in. The transition rules are its methods.
pub(crate) struct TransitionSystem<'a> {
    pub(crate) program: &'a Arc<Program>,
    pub(crate) state: &'a mut MentalState,
    pub(crate) context: &'a mut ThreadContext,
    pub(crate) host: &'a mut dyn ModuleHost,
}

impl TransitionSystem<'_> {
    /// Emits a detail event. `build_event` is called only if the observer requests details.
    #[inline(always)]
    pub(crate) fn emit_detail(&mut self, build_event: impl FnOnce() -> Event) {
        if self.context.emits_details {
            self.emit_event(build_event());
        }
    }

    /// Calls `operation` with an empty buffer whose allocation is reused. Calls must not be nested.
    #[inline(always)]
    pub(super) fn with_scratch<T>(
        &mut self,
        operation: impl FnOnce(&mut Self, &mut Vec<Term>) -> T,
    ) -> T {
        let mut scratch = std::mem::take(&mut self.context.scratch);
        let result = operation(self, &mut scratch);
        truncate_terms(&mut scratch, 0);
        // The placeholder has no allocation, so skip the drop code.
        let placeholder = std::mem::replace(&mut self.context.scratch, scratch);
        debug_assert_eq!(placeholder.capacity(), 0);
        std::mem::forget(placeholder);
        result
    }

    #[cold]
    pub(crate) fn emit_event(&mut self, event: Event) {
        self.context.events.push((self.state.name.clone(), event));
        // With details, `execute_observed_step` holds an index into the buffer.
        if !self.context.emits_details {
            self.flush_events_if_full();
        }
    }

    /// Limits the events that one cycle buffers, since an atomic block can emit millions.
    pub(super) fn flush_events_if_full(&mut self) {
        if self.context.events.len() >= MAX_BUFFERED_EVENTS {
            self.host.report_events(self.context);
        }
    }

    /// Loads `file` for `create` or `spawn`, and emits its warnings.
    pub(super) fn load_program(&mut self, file: Symbol) -> Result<Arc<Program>, Failure> {
        let mut warn = |event| self.context.events.push((self.state.name.clone(), event));
        self.host.load_program(file, &mut warn).ok_or(Failure::CannotLoad(file))
    }

    /// Binds the first solution of `query`, whose slots are the cells from `base`.
    #[inline(never)]
    pub(super) fn prove_query(
        &mut self,
        query: &CompiledQuery,
        base: u32,
    ) -> Result<bool, Box<Halt>> {
        let holds = self.context.engine.prove_query(query, base, &mut self.state.beliefs, None);
        self.report_side_effects();
        holds.map_err(to_halt)
    }

    /// [`Self::prove_query`] for a guard, test or precondition; also emits `Event::ReliedOn`.
    #[inline(always)]
    pub(super) fn prove_condition(
        &mut self,
        query: &CompiledQuery,
        base: u32,
    ) -> Result<bool, Box<Halt>> {
        if query.is_trivial() {
            return Ok(true);
        }
        let holds = self.prove_query(query, base)?;
        if self.context.emits_details && holds {
            self.report_used_triggers(query, base);
        }
        Ok(holds)
    }

    /// Binds the next of `solutions`, solved against `goal` if it is set, otherwise the beliefs.
    pub(super) fn bind_next_solution(
        &mut self,
        solutions: &mut SolutionStream,
        query: &CompiledQuery,
        base: u32,
        goal: Option<&Goal>,
    ) -> Result<bool, Box<Halt>> {
        let (beliefs, atoms) = (&mut self.state.beliefs, goal.map(Goal::get_atoms));
        let is_found =
            solutions.bind_next_solution(query, base, beliefs, atoms, &mut self.context.engine);
        self.report_side_effects();
        is_found.map_err(to_halt)
    }

    /// Emits the pending side effects of queries. Returns whether a query threw an exception.
    #[inline]
    pub(super) fn report_side_effects(&mut self) -> bool {
        !self.context.engine.side_effects.is_empty() && self.drain_side_effects()
    }

    #[cold]
    fn drain_side_effects(&mut self) -> bool {
        let mut has_thrown = false;
        for effect in std::mem::take(&mut self.context.engine.side_effects) {
            match effect {
                SideEffect::Asserted(clause, position) => {
                    let beliefs = &self.state.beliefs;
                    let negatable =
                        clause.functor().filter(|key| beliefs.may_contradict_facts(*key));
                    if negatable.is_some() && beliefs.has_fact(&clause) {
                        self.remove_contradicting_beliefs(&clause);
                    }
                    let first = position == InsertPosition::Front;
                    self.emit_detail(|| Event::BeliefAdded { clause: clause.clone(), first });
                    self.record_belief_change(true, &clause);
                }
                SideEffect::Retracted(clause) => {
                    self.emit_detail(|| Event::BeliefRemoved(clause.clone()));
                    self.record_belief_change(false, &clause);
                }
                SideEffect::Wrote(text) => self.emit_event(Event::Wrote(text)),
                SideEffect::Threw(ball, span) => {
                    has_thrown = true;
                    self.emit_event(Event::QueryError { ball, span });
                }
            }
        }
        has_thrown
    }
}
