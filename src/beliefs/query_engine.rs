//! Runs queries in the native solver where possible, and otherwise in Scryer.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hint::cold_path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::index::{IndexKey, InsertPosition};
use super::scryer::{self, ScryerRequest};
use super::solution::{
    BatchEnd, ClauseUpdate, QueryAbort, QueryEffects, QuerySolution, SolutionBatch,
};
use super::solver::{Continuation, NativeSolver, POLL_INTERVAL, SolveResult, SolverStop};
use super::watch::ReadSet;
use super::{BeliefBase, CompiledQuery, split_clause};
use crate::diagnostic::Span;
use crate::term::arithmetic::ArithmeticError;
use crate::term::{Bindings, MAX_TERM_SIZE, RandomStream, Symbol, Term};

/// Which engine runs belief queries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EngineChoice {
    /// The native solver where possible, and otherwise Scryer.
    #[default]
    Auto,
    /// Always Scryer, which returns the same solutions more slowly.
    Scryer,
}

/// An abort, with the span of its query.
pub(crate) type SpannedAbort = Box<(QueryAbort, Span)>;

#[derive(Debug, PartialEq)]
pub(crate) enum SideEffect {
    Asserted(Term, InsertPosition),
    Retracted(Term),
    Wrote(String),
    /// An uncaught exception, after which the query has no further solution.
    Threw(Term, Span),
}

/// The working memory for queries. There is one for each thread, and it holds no agent's state.
pub(crate) struct QueryEngine {
    pub(crate) bindings: Bindings,
    pub(crate) reads: ReadSet,
    /// The caller drains these after each query.
    pub(crate) side_effects: Vec<SideEffect>,
    /// Whether to discard the database updates, output and random state of queries.
    pub(crate) discards_effects: bool,
    pub(crate) choice: EngineChoice,
    pub(crate) max_inferences: u64,
    pub(crate) interrupt: Arc<AtomicBool>,
}

impl QueryEngine {
    pub(crate) fn new(
        choice: EngineChoice,
        max_inferences: u64,
        interrupt: Arc<AtomicBool>,
    ) -> QueryEngine {
        let (bindings, reads, side_effects, discards_effects) = Default::default();
        QueryEngine {
            bindings,
            reads,
            side_effects,
            discards_effects,
            choice,
            max_inferences,
            interrupt,
        }
    }

    /// Binds the first solution of `query`, whose slots are the cells from `base`, and returns
    /// whether one exists. For a goal query, `goal_atoms` replaces the clauses of `beliefs`.
    #[inline(always)]
    pub(crate) fn prove_query(
        &mut self,
        query: &CompiledQuery,
        base: u32,
        beliefs: &mut BeliefBase,
        goal_atoms: Option<&[Term]>,
    ) -> Result<bool, SpannedAbort> {
        if query.is_trivial() {
            return Ok(true);
        }
        if !self.is_native(goal_atoms) {
            cold_path();
            return self.prove_query_in_scryer(query, base, beliefs, goal_atoms);
        }
        let mark = self.bindings.create_mark();
        let (result, stop, random) =
            self.solve_query_natively(query, base, beliefs, goal_atoms, &Continuation::Accept);
        if result != SolveResult::Found {
            self.bindings.undo_to_mark(mark);
        }
        if random != beliefs.random && !matches!(stop, Some(SolverStop::Defer)) {
            cold_path();
            (self.reads.is_volatile, beliefs.random) = (true, random);
        }
        match stop {
            None => Ok(result == SolveResult::Found),
            Some(stop) => self.handle_solver_stop(stop, query, base, beliefs, goal_atoms),
        }
    }

    #[cold]
    #[inline(never)]
    fn handle_solver_stop(
        &mut self,
        stop: SolverStop,
        query: &CompiledQuery,
        base: u32,
        beliefs: &mut BeliefBase,
        goal_atoms: Option<&[Term]>,
    ) -> Result<bool, SpannedAbort> {
        match stop {
            SolverStop::Defer => self.prove_query_in_scryer(query, base, beliefs, goal_atoms),
            _ => self
                .handle_batch_end(self.get_batch_end(SolveResult::Stopped, Some(stop)), query)
                .map(|()| false),
        }
    }

    #[inline(never)]
    fn prove_query_in_scryer(
        &mut self,
        query: &CompiledQuery,
        base: u32,
        beliefs: &mut BeliefBase,
        goal_atoms: Option<&[Term]>,
    ) -> Result<bool, SpannedAbort> {
        let values = self.bindings.detach_term(&build_variable_tuple(query, base));
        let mut batch =
            self.solve_batch_in_scryer(query, &values, 0..1, beliefs.random, beliefs, goal_atoms);
        match batch.solutions.pop() {
            Some(solution) => Ok(self.accept_solution(solution, query, base, beliefs)),
            None => {
                self.apply_effects(batch.trailing_effects, query, beliefs);
                self.handle_batch_end(batch.end, query).map(|()| false)
            }
        }
    }

    /// Like [`QueryEngine::prove_query`] with `base` 0, but without effects or recorded reads.
    pub(super) fn prove_query_without_effects(
        &mut self,
        query: &CompiledQuery,
        beliefs: &BeliefBase,
    ) -> bool {
        let reads = std::mem::take(&mut self.reads);
        let values = self.bindings.detach_term(&build_variable_tuple(query, 0));
        let mut batch =
            self.solve_batch(query, &values, 0..1, beliefs, None).unwrap_or_else(|| {
                self.solve_batch_in_scryer(query, &values, 0..1, beliefs.random, beliefs, None)
            });
        self.reads = reads;
        batch.solutions.pop().is_some_and(|solution| self.bind_values(&solution.values, query, 0))
    }

    #[inline]
    fn is_native(&self, goal_atoms: Option<&[Term]>) -> bool {
        self.choice == EngineChoice::Auto || goal_atoms.is_some()
    }

    #[inline(always)]
    fn solve_query_natively(
        &mut self,
        query: &CompiledQuery,
        base: u32,
        beliefs: &BeliefBase,
        goal_atoms: Option<&[Term]>,
        continuation: &Continuation<'_>,
    ) -> (SolveResult, Option<SolverStop>, RandomStream) {
        let mut solver = NativeSolver {
            beliefs,
            goal_atoms,
            bindings: &mut self.bindings,
            reads: &mut self.reads,
            random: beliefs.random,
            inferences_until_check: self.max_inferences.min(POLL_INTERVAL),
            inferences_after_check: self.max_inferences.saturating_sub(POLL_INTERVAL),
            interrupt: &self.interrupt,
            stop: None,
            nesting: 0,
        };
        let result = solver.run_query(&query.body, base, continuation);
        (result, solver.stop, solver.random)
    }

    fn get_batch_end(&self, result: SolveResult, stop: Option<SolverStop>) -> BatchEnd {
        match stop {
            Some(SolverStop::Error(error)) => match to_query_abort(&error) {
                Some(abort) => BatchEnd::Aborted(abort),
                None => BatchEnd::Error(to_error_ball(error)),
            },
            Some(SolverStop::InferenceLimit) => {
                BatchEnd::Aborted(QueryAbort::InferenceLimit(self.max_inferences))
            }
            Some(SolverStop::Interrupted) => BatchEnd::Aborted(QueryAbort::Interrupted),
            _ if result == SolveResult::Found => BatchEnd::Full,
            _ => BatchEnd::Exhausted,
        }
    }

    /// Returns the solutions with an index in `range`, or `None` if the native solver defers.
    fn solve_batch(
        &mut self,
        query: &CompiledQuery,
        values: &Term,
        range: std::ops::Range<usize>,
        beliefs: &BeliefBase,
        goal_atoms: Option<&[Term]>,
    ) -> Option<SolutionBatch> {
        let mark = self.bindings.create_mark();
        let base =
            self.bindings.allocate_cells(query.slots.iter().max().map_or(0, |slot| slot + 1));
        let (template, values) =
            (build_variable_tuple(query, base), self.bindings.attach_term(values));
        self.bindings.unify_terms(&template, &values);
        let state = RefCell::new((0, beliefs.random, Vec::new()));
        let collect_solution = |solver: &mut NativeSolver<'_>| {
            let (count, previous_random, solutions) = &mut *state.borrow_mut();
            let effects = build_random_effects(*previous_random, solver.random);
            *previous_random = solver.random;
            if range.contains(count) {
                let values = solver.bindings.detach_term(&template);
                if values.size() > MAX_TERM_SIZE {
                    let error = ArithmeticError::from_resource_limit("term_size");
                    return solver.stop_solver(SolverStop::Error(error));
                }
                solutions.push(QuerySolution { values, effects });
            }
            *count += 1;
            if *count == range.end { SolveResult::Found } else { SolveResult::Failed }
        };
        let (result, stop, random) = self.solve_query_natively(
            query,
            base,
            beliefs,
            goal_atoms,
            &Continuation::Visit(&collect_solution),
        );
        self.bindings.undo_to_mark(mark);
        let (_, previous_random, solutions) = state.into_inner();
        self.reads.is_volatile |= random != beliefs.random;
        (!matches!(stop, Some(SolverStop::Defer))).then(|| SolutionBatch {
            solutions,
            end: self.get_batch_end(result, stop),
            trailing_effects: build_random_effects(previous_random, random),
            dependencies: Arc::default(),
            is_volatile: false,
        })
    }

    fn solve_batch_in_scryer(
        &mut self,
        query: &CompiledQuery,
        values: &Term,
        range: std::ops::Range<usize>,
        random: RandomStream,
        beliefs: &BeliefBase,
        goal_atoms: Option<&[Term]>,
    ) -> SolutionBatch {
        let (max_inferences, interrupt) = (self.max_inferences, &self.interrupt);
        let request = ScryerRequest { query, values, range, random, max_inferences, interrupt };
        let Some(goal_atoms) = goal_atoms else {
            let batch = scryer::solve_request(beliefs, &request);
            self.reads.is_volatile |= batch.is_volatile;
            if self.reads.is_recording {
                let functors = batch.dependencies.iter().copied().map(Into::into);
                for predicate in functors.filter_map(|functor| beliefs.resolve_predicate(functor)) {
                    self.reads.record_lookup(predicate, IndexKey::ANY);
                }
            }
            return batch;
        };
        let mut goal_beliefs = BeliefBase::default();
        for atom in goal_atoms {
            // An atom that names a core predicate is not a valid clause, so it is skipped.
            goal_beliefs.add_clause(atom, None, InsertPosition::Back).ok();
        }
        let mut batch = scryer::solve_request(&goal_beliefs, &request);
        self.reads.is_volatile |= batch.is_volatile;
        // The updates of a goal query are discarded with its temporary belief base.
        let effects = batch.solutions.iter_mut().map(|solution| &mut solution.effects);
        effects.chain([&mut batch.trailing_effects]).for_each(|effects| effects.updates.clear());
        batch
    }

    fn accept_solution(
        &mut self,
        solution: QuerySolution,
        query: &CompiledQuery,
        base: u32,
        beliefs: &mut BeliefBase,
    ) -> bool {
        self.apply_effects(solution.effects, query, beliefs);
        self.bind_values(&solution.values, query, base)
    }

    fn bind_values(&mut self, values: &Term, query: &CompiledQuery, base: u32) -> bool {
        let values = self.bindings.attach_term(values);
        let mut pairs = query.slots.iter().zip(values.arguments());
        pairs.all(|(slot, value)| self.bindings.unify_cell(base + slot, value))
    }

    fn apply_effects(
        &mut self,
        effects: QueryEffects,
        query: &CompiledQuery,
        beliefs: &mut BeliefBase,
    ) {
        if self.discards_effects {
            return;
        }
        beliefs.random = effects.random.unwrap_or(beliefs.random);
        for update in effects.updates {
            match update {
                ClauseUpdate::Assert(clause, position) => {
                    self.side_effects.push(match beliefs.add_clause(&clause, None, position) {
                        Ok(true) => SideEffect::Asserted(strip_true_body(clause), position),
                        Ok(false) => continue,
                        Err(error) => SideEffect::Threw(Term::atom(&error.to_string()), query.span),
                    });
                }
                ClauseUpdate::Retract(clause) if beliefs.remove_clause(&clause) => {
                    self.side_effects.push(SideEffect::Retracted(strip_true_body(clause)));
                }
                ClauseUpdate::Retract(_) => {}
            }
        }
        if !effects.output.is_empty() {
            self.side_effects.push(SideEffect::Wrote(effects.output));
        }
    }

    fn handle_batch_end(
        &mut self,
        end: BatchEnd,
        query: &CompiledQuery,
    ) -> Result<(), SpannedAbort> {
        match end {
            BatchEnd::Full | BatchEnd::Exhausted => {}
            BatchEnd::Error(ball) => self.side_effects.push(SideEffect::Threw(ball, query.span)),
            BatchEnd::Aborted(abort) => return Err(Box::new((abort, query.span))),
        }
        Ok(())
    }
}

/// A cursor over the solutions of a query. No query stays open between batches: each batch solves
/// it again from the start. Batch sizes grow geometrically, which bounds the repeated work.
pub(crate) struct SolutionStream {
    values: Term,
    random: RandomStream,
    /// The beliefs before the query's first update, against which later batches are solved.
    original_beliefs: Option<Box<BeliefBase>>,
    fetched_count: usize,
    min_batch_size: usize,
    solutions: VecDeque<QuerySolution>,
    trailing_effects: QueryEffects,
    end: BatchEnd,
}

/// The maximum number of buffered solutions.
const MAX_BATCH_SIZE: usize = 1 << 20;

impl SolutionStream {
    /// Starts `query`, whose slots are the cells from `base`, with their current bindings.
    pub(crate) fn new(
        query: &CompiledQuery,
        base: u32,
        beliefs: &BeliefBase,
        engine: &QueryEngine,
    ) -> SolutionStream {
        SolutionStream {
            values: engine.bindings.detach_term(&build_variable_tuple(query, base)),
            random: beliefs.random,
            original_beliefs: None,
            fetched_count: 0,
            min_batch_size: 1,
            solutions: VecDeque::new(),
            trailing_effects: QueryEffects::default(),
            end: BatchEnd::Full,
        }
    }

    /// Skips the small initial batches, for a caller that consumes every solution.
    pub(crate) fn with_large_batches(self) -> SolutionStream {
        SolutionStream { min_batch_size: 1024, ..self }
    }

    /// Binds the next solution, as [`QueryEngine::prove_query`] binds the first. The caller must
    /// have undone the bindings of the previous solution.
    pub(crate) fn bind_next_solution(
        &mut self,
        query: &CompiledQuery,
        base: u32,
        beliefs: &mut BeliefBase,
        goal_atoms: Option<&[Term]>,
        engine: &mut QueryEngine,
    ) -> Result<bool, SpannedAbort> {
        if self.solutions.is_empty() && matches!(self.end, BatchEnd::Full) {
            self.fetch_batch(query, beliefs, goal_atoms, engine);
        }
        let Some(solution) = self.solutions.pop_front() else {
            engine.apply_effects(std::mem::take(&mut self.trailing_effects), query, beliefs);
            let end = std::mem::replace(&mut self.end, BatchEnd::Exhausted);
            return engine.handle_batch_end(end, query).map(|()| false);
        };
        if !solution.effects.updates.is_empty() && matches!(self.end, BatchEnd::Full) {
            self.original_beliefs.get_or_insert_with(|| Box::new(beliefs.clone()));
        }
        Ok(engine.accept_solution(solution, query, base, beliefs))
    }

    fn fetch_batch(
        &mut self,
        query: &CompiledQuery,
        beliefs: &mut BeliefBase,
        goal_atoms: Option<&[Term]>,
        engine: &mut QueryEngine,
    ) {
        let batch_size = (3 * self.fetched_count).clamp(self.min_batch_size, MAX_BATCH_SIZE);
        let range = self.fetched_count..self.fetched_count + batch_size;
        self.fetched_count = range.end;
        let beliefs = self.original_beliefs.as_deref_mut().unwrap_or(beliefs);
        let current_random = std::mem::replace(&mut beliefs.random, self.random);
        let is_native = engine.is_native(goal_atoms);
        let batch = (is_native
            .then(|| engine.solve_batch(query, &self.values, range.clone(), beliefs, goal_atoms)))
        .flatten()
        .unwrap_or_else(|| {
            engine.solve_batch_in_scryer(
                query,
                &self.values,
                range,
                self.random,
                beliefs,
                goal_atoms,
            )
        });
        beliefs.random = current_random;
        (self.solutions, self.trailing_effects, self.end) =
            (batch.solutions.into(), batch.trailing_effects, batch.end);
    }
}

/// Returns a `'$tuple'` of the cells of the variables of `query`.
fn build_variable_tuple(query: &CompiledQuery, base: u32) -> Term {
    Term::compound(Symbol::TUPLE, query.slots.iter().map(|slot| Term::Variable(base + slot)))
}

fn build_random_effects(before: RandomStream, after: RandomStream) -> QueryEffects {
    QueryEffects { random: (before != after).then_some(after), ..QueryEffects::default() }
}

fn strip_true_body(clause: Term) -> Term {
    match split_clause(&clause) {
        (head, body) if *body == Term::TRUE => head.clone(),
        _ => clause,
    }
}

/// Returns the abort for `error`, if it is a `resource_error`.
pub(crate) fn to_query_abort(error: &ArithmeticError) -> Option<QueryAbort> {
    matches!(error.0.parts(), Some(("resource_error", _)))
        .then(|| QueryAbort::SizeLimit((*error.0).clone()))
}

/// Returns the Prolog exception term for `error`.
pub(crate) fn to_error_ball(error: ArithmeticError) -> Term {
    Term::compound(Symbol::new("error"), [*error.0, Term::Variable(0)])
}
