//! The native solver, for the relational fragment: facts, and rules that do not recurse.
//!
//! It has no side effects, so on any goal outside the fragment it stops and defers the whole query
//! to Scryer. Invariant: both engines return the same solutions in the same order.

mod expression;
mod library;
pub(super) mod lists;

use std::hint::cold_path;
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) use expression::CompiledExpression;
pub(super) use library::{NativeBuiltin, get_list_length};

use super::builtins::{self, Builtin};
use super::index::IndexKey;
use super::query::{BeliefRule, CompiledGoal, Conjunction, PredicateCall};
use super::table::{ClauseTable, StoredClause};
use super::watch::ReadSet;
use super::{BeliefBase, PredicateId};
use crate::term::arithmetic::{self, ArithmeticError};
use crate::term::{Bindings, Pattern, RandomStream, Term, ensure_stack_capacity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SolveResult {
    /// A solution was accepted, and its bindings are kept.
    Found,
    Failed,
    /// Failed after a cut, which removed the alternatives of the frame at this depth.
    Cut(u32),
    /// [`NativeSolver::stop`] has the reason.
    Stopped,
}

/// Why the solver stopped early.
pub(super) enum SolverStop {
    Defer,
    Error(ArithmeticError),
    InferenceLimit,
    Interrupted,
}

/// The clause, or other scope of a cut, that is being solved.
pub(super) struct CutFrame<'a> {
    pub(super) base: u32,
    depth: u32,
    predicate: Option<PredicateId>,
    caller: Option<&'a CutFrame<'a>>,
}

/// The work that remains after a goal succeeds.
pub(super) enum Continuation<'a> {
    Accept,
    Solve(&'a [CompiledGoal], &'a CutFrame<'a>, &'a Continuation<'a>),
    Visit(&'a dyn Fn(&mut NativeSolver<'_>) -> SolveResult),
}

pub(super) struct NativeSolver<'a> {
    pub(super) beliefs: &'a BeliefBase,
    /// For a goal query, the facts that replace the clauses of `beliefs`.
    pub(super) goal_atoms: Option<&'a [Term]>,
    pub(super) bindings: &'a mut Bindings,
    pub(super) reads: &'a mut ReadSet,
    pub(super) random: RandomStream,
    /// The inferences that may be made before [`NativeSolver::check_limits`] runs again.
    pub(super) inferences_until_check: u64,
    /// The inferences that the limit allows after `inferences_until_check`.
    pub(super) inferences_after_check: u64,
    pub(super) interrupt: &'a AtomicBool,
    pub(super) stop: Option<SolverStop>,
    /// The number of open choice points, each of which holds native stack.
    pub(super) nesting: u32,
}

/// The maximum number of inferences between two polls of the interrupt flag.
pub(super) const POLL_INTERVAL: u64 = 4096;
/// Below this nesting depth, any thread has enough stack without a check.
const SHALLOW_NESTING: u32 = 16;
/// A deeper proof is deferred to Scryer, which needs less memory for it.
const MAX_NESTING: u32 = 10_000;
/// A larger `findall` is deferred to Scryer, which needs less memory for it.
const MAX_FINDALL_SOLUTIONS: usize = 5_000_000;

impl<'a> NativeSolver<'a> {
    /// Solves `goals`, whose slots are the cells from `base`.
    #[inline(always)]
    pub(super) fn run_query(
        &mut self,
        goals: &[CompiledGoal],
        base: u32,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        self.bindings.has_rejected_cycle = false;
        let result = self.solve_goals(
            goals,
            &CutFrame { base, depth: 0, predicate: None, caller: None },
            continuation,
        );
        // Prolog has no occurs check, so a query that would build a cyclic term is deferred.
        if self.bindings.has_rejected_cycle { self.stop_solver(SolverStop::Defer) } else { result }
    }

    #[cold]
    pub(super) fn stop_solver(&mut self, stop: SolverStop) -> SolveResult {
        self.stop = Some(stop);
        SolveResult::Stopped
    }

    /// Counts one inference, and returns whether solving may continue.
    #[inline(always)]
    fn count_inference(&mut self) -> bool {
        match self.inferences_until_check.checked_sub(1) {
            Some(remaining) => self.inferences_until_check = remaining,
            None => return self.check_limits(),
        }
        true
    }

    #[cold]
    #[inline(never)]
    fn check_limits(&mut self) -> bool {
        let count = self.inferences_after_check.min(POLL_INTERVAL);
        if count == 0 {
            self.stop_solver(SolverStop::InferenceLimit);
        } else if self.interrupt.load(Ordering::Relaxed) {
            self.stop_solver(SolverStop::Interrupted);
        } else {
            self.inferences_after_check -= count;
            self.inferences_until_check = count - 1;
        }
        self.stop.is_none()
    }

    /// Makes the next inference poll the interrupt flag, if an operation on `term` is slow.
    #[inline]
    fn schedule_poll_if_large(&mut self, term: &Term) {
        if matches!(term, Term::Big(_)) || u64::from(term.size()) > POLL_INTERVAL {
            self.inferences_after_check += std::mem::take(&mut self.inferences_until_check);
        }
    }

    fn solve_goals(
        &mut self,
        mut goals: &[CompiledGoal],
        frame: &CutFrame<'_>,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        let base = frame.base;
        while let Some((goal, rest)) = goals.split_first() {
            goals = rest;
            let is_true = match goal {
                CompiledGoal::Call(_) if !self.count_inference() => return SolveResult::Stopped,
                CompiledGoal::Call(call) => {
                    match self.find_single_clause(call, base) {
                        Some((_, StoredClause::Fact(fact))) => Ok(self
                            .bindings
                            .match_patterns_inline(&call.arguments, base, fact.arguments())),
                        Some((_, StoredClause::General(rule))) if rule.is_flat => {
                            self.solve_flat_rule(rule, call, frame)
                        }
                        Some((predicate, StoredClause::General(rule))) => {
                            return self.solve_with_continuation(
                                rest,
                                frame,
                                continuation,
                                |solver, next| {
                                    limit_cut_scope(
                                        frame,
                                        solver.try_rule(predicate, rule, call, frame, next),
                                    )
                                },
                            );
                        }
                        None => {
                            return self.solve_with_continuation(
                                rest,
                                frame,
                                continuation,
                                |solver, next| solver.solve_call(call, frame, next),
                            );
                        }
                    }
                }
                CompiledGoal::Cut => {
                    return match self.solve_with_continuation(
                        rest,
                        frame,
                        continuation,
                        Self::run_continuation,
                    ) {
                        SolveResult::Failed => SolveResult::Cut(frame.depth),
                        result => result,
                    };
                }
                CompiledGoal::Or(branches) => {
                    return self.solve_with_continuation(
                        rest,
                        frame,
                        continuation,
                        |solver, next| solver.solve_disjunction(branches, frame, next),
                    );
                }
                CompiledGoal::IfThenElse(condition, then_goals, else_goals) => {
                    let branch =
                        match self.solve_opaque_goals(condition, frame, &Continuation::Accept) {
                            SolveResult::Found => then_goals,
                            SolveResult::Stopped => return SolveResult::Stopped,
                            _ => else_goals,
                        };
                    return self.solve_with_continuation(
                        rest,
                        frame,
                        continuation,
                        |solver, next| solver.solve_goals(branch, frame, next),
                    );
                }
                _ => self.solve_deterministic_goal(goal, frame),
            };
            match is_true {
                Ok(true) => {}
                Ok(false) => return SolveResult::Failed,
                Err(SolverStopped) => return SolveResult::Stopped,
            }
        }
        if matches!(continuation, Continuation::Accept) {
            SolveResult::Found
        } else {
            self.run_continuation(continuation)
        }
    }

    /// [`NativeSolver::solve_deterministic_goal_slow`], with a fast path for small integers.
    #[inline(always)]
    fn solve_deterministic_goal(
        &mut self,
        goal: &CompiledGoal,
        frame: &CutFrame<'_>,
    ) -> Result<bool, SolverStopped> {
        let base = frame.base;
        match goal {
            CompiledGoal::Compare(accepted, left, right)
                if let Some(left) = left.evaluate_small_integer(self.bindings, base)
                    && let Some(right) = right.evaluate_small_integer(self.bindings, base) =>
            {
                Ok(accepted.contains_ordering(left.cmp(&right)))
            }
            CompiledGoal::Is(result, expression)
                if let Some(value) = expression.evaluate_small_integer(self.bindings, base) =>
            {
                Ok(self.bindings.match_integer(result, base, value))
            }
            _ => self.solve_deterministic_goal_slow(goal, frame),
        }
    }

    #[inline(always)]
    fn solve_flat_rule(
        &mut self,
        rule: &BeliefRule,
        call: &PredicateCall,
        caller: &CutFrame<'_>,
    ) -> Result<bool, SolverStopped> {
        let Some(base) = self.enter_rule(rule, call, caller) else { return Ok(false) };
        let frame = CutFrame { base, ..*caller };
        for goal in &rule.goals {
            if !self.solve_deterministic_goal(goal, &frame)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    pub(super) fn run_continuation(&mut self, continuation: &Continuation<'_>) -> SolveResult {
        match continuation {
            Continuation::Accept => SolveResult::Found,
            Continuation::Solve(goals, frame, continuation) => {
                self.solve_goals(goals, frame, continuation)
            }
            Continuation::Visit(visit) => visit(self),
        }
    }

    /// Calls `solve` with a continuation that runs `rest` and then `continuation`.
    #[inline(never)]
    fn solve_with_continuation(
        &mut self,
        rest: &[CompiledGoal],
        frame: &CutFrame<'_>,
        continuation: &Continuation<'_>,
        solve: impl FnOnce(&mut Self, &Continuation<'_>) -> SolveResult,
    ) -> SolveResult {
        let next = Continuation::Solve(rest, frame, continuation);
        self.run_nested_query(|solver| {
            solve(solver, if rest.is_empty() { continuation } else { &next })
        })
    }

    #[inline]
    fn run_nested_query(&mut self, solve: impl FnOnce(&mut Self) -> SolveResult) -> SolveResult {
        self.nesting += 1;
        let result = match self.nesting {
            ..SHALLOW_NESTING => solve(self),
            MAX_NESTING.. => self.stop_solver(SolverStop::Defer),
            _ => ensure_stack_capacity(|| solve(self)),
        };
        self.nesting -= 1;
        result
    }

    /// Tries each of `alternatives` in turn, undoing the bindings of those that fail.
    #[inline]
    pub(super) fn try_alternatives<T>(
        &mut self,
        alternatives: impl IntoIterator<Item = T>,
        mut attempt: impl FnMut(&mut Self, T) -> SolveResult,
    ) -> SolveResult {
        let mark = self.bindings.create_mark();
        for alternative in alternatives {
            if !self.count_inference() {
                return SolveResult::Stopped;
            }
            match attempt(self, alternative) {
                SolveResult::Failed => self.bindings.undo_to_mark(mark),
                result => return result,
            }
        }
        SolveResult::Failed
    }

    #[inline]
    pub(super) fn run_continuation_if(
        &mut self,
        is_true: bool,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        if is_true { self.run_continuation(continuation) } else { SolveResult::Failed }
    }

    fn solve_disjunction(
        &mut self,
        branches: &[Conjunction],
        frame: &CutFrame<'_>,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        self.try_alternatives(branches, |solver, branch| {
            solver.solve_goals(branch, frame, continuation)
        })
    }

    /// Solves `goals` in a new cut scope. Undoes the bindings on failure.
    fn solve_opaque_goals(
        &mut self,
        goals: &[CompiledGoal],
        frame: &CutFrame<'_>,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        let mark = self.bindings.create_mark();
        let scope = CutFrame { depth: frame.depth + 1, ..*frame };
        match self.run_nested_query(|solver| solver.solve_goals(goals, &scope, continuation)) {
            SolveResult::Failed | SolveResult::Cut(_) => {
                self.bindings.undo_to_mark(mark);
                SolveResult::Failed
            }
            result => result,
        }
    }

    /// Runs a goal that has at most one solution.
    #[inline(never)]
    fn solve_deterministic_goal_slow(
        &mut self,
        goal: &CompiledGoal,
        frame: &CutFrame<'_>,
    ) -> Result<bool, SolverStopped> {
        let base = frame.base;
        let (result, value) = match goal {
            CompiledGoal::Unify(left, right) => (left, self.bindings.build_term(right, base)),
            CompiledGoal::Is(result, expression) => {
                let value = expression.evaluate_number(self.bindings, base, &mut self.random);
                (result, self.check_evaluation(value)?)
            }
            CompiledGoal::Fold { name, operator, operands, result } => {
                let [left, right] =
                    operands.each_ref().map(|operand| self.bindings.build_term(operand, base));
                (
                    result,
                    self.check_evaluation(arithmetic::fold_operation(
                        *name, *operator, left, right,
                    ))?,
                )
            }
            CompiledGoal::Findall { template, goal, result } => {
                (result, self.solve_findall(template, goal, frame)?)
            }
            CompiledGoal::Compare(accepted, left, right) => {
                let left = left.evaluate_number(self.bindings, base, &mut self.random);
                let left = self.check_evaluation(left)?;
                let right = right.evaluate_number(self.bindings, base, &mut self.random);
                return Ok(accepted.contains_ordering(arithmetic::compare_numbers(
                    &left,
                    &self.check_evaluation(right)?,
                )));
            }
            CompiledGoal::Order(accepted, left, right) => {
                let left = self.resolve_pattern(left, base);
                self.schedule_poll_if_large(&left);
                return Ok(accepted.contains_ordering(left.cmp(&self.resolve_pattern(right, base))));
            }
            CompiledGoal::Not(goals) => {
                let mark = self.bindings.create_mark();
                let result = self.solve_opaque_goals(goals, frame, &Continuation::Accept);
                self.bindings.undo_to_mark(mark);
                return if result == SolveResult::Stopped {
                    Err(SolverStopped)
                } else {
                    Ok(result == SolveResult::Failed)
                };
            }
            CompiledGoal::Fail => return Ok(false),
            _ => {
                self.stop_solver(SolverStop::Defer);
                return Err(SolverStopped);
            }
        };
        Ok(self.bindings.match_pattern(result, base, &value))
    }

    fn check_evaluation(
        &mut self,
        value: Result<Term, ArithmeticError>,
    ) -> Result<Term, SolverStopped> {
        let value = value.map_err(|error| {
            self.stop_solver(SolverStop::Error(error));
            SolverStopped
        })?;
        self.schedule_poll_if_large(&value);
        Ok(value)
    }

    /// Returns the term for `pattern` with all bindings applied.
    pub(super) fn resolve_pattern(&self, pattern: &Pattern, base: u32) -> Term {
        self.bindings.resolve_term(&self.bindings.build_term(pattern, base))
    }

    fn solve_findall(
        &mut self,
        template: &Pattern,
        goals: &[CompiledGoal],
        frame: &CutFrame<'_>,
    ) -> Result<Term, SolverStopped> {
        let found = std::cell::RefCell::new(Vec::new());
        let collect_solution = |solver: &mut NativeSolver<'_>| {
            let mut found = found.borrow_mut();
            found.push(
                solver.bindings.detach_term(&solver.bindings.build_term(template, frame.base)),
            );
            if found.len() > MAX_FINDALL_SOLUTIONS {
                solver.stop_solver(SolverStop::Defer)
            } else {
                SolveResult::Failed
            }
        };
        if self.solve_opaque_goals(goals, frame, &Continuation::Visit(&collect_solution))
            == SolveResult::Stopped
        {
            return Err(SolverStopped);
        }
        let found: Vec<Term> =
            found.take().iter().map(|term| self.bindings.attach_term(term)).collect();
        Ok(Term::list(found))
    }

    /// Returns the clause of a predicate that has exactly one. Such a call needs no choice point,
    /// and is the most common kind in agent programs.
    #[inline(always)]
    fn find_single_clause(
        &mut self,
        call: &PredicateCall,
        base: u32,
    ) -> Option<(PredicateId, &'a StoredClause)> {
        if self.goal_atoms.is_some() || self.is_tabled(call) {
            return None;
        }
        let predicate = self.beliefs.resolve_predicate(call.predicate)?;
        let [entry] = self.beliefs.get_table(predicate)?.get_unindexed_entries()? else {
            return None;
        };
        if self.reads.is_recording {
            self.reads.record_lookup(predicate, self.build_key(call, base));
        }
        Some((predicate, &entry.clause))
    }

    #[inline]
    fn is_tabled(&self, call: &PredicateCall) -> bool {
        let tabled = &self.beliefs.get_predicate_table().tabled;
        !tabled.is_empty() && tabled.contains(&call.predicate.functor)
    }

    #[inline(never)]
    fn build_key(&self, call: &PredicateCall, base: u32) -> IndexKey {
        let mut key = IndexKey::ANY;
        for (index, argument) in call.arguments.iter().enumerate() {
            match argument {
                Pattern::Constant(value) => key.add_argument(index, value),
                Pattern::Slot(slot) => match self.bindings.get_value(base + slot) {
                    open @ Term::Compound(_) if !open.is_ground() => {
                        key.add_argument(index, &self.bindings.resolve_term(open));
                    }
                    value => key.add_argument(index, value),
                },
                _ => key.add_argument(index, &self.resolve_pattern(argument, base)),
            }
        }
        key
    }

    fn solve_call(
        &mut self,
        call: &PredicateCall,
        frame: &CutFrame<'_>,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        let predicate = self.beliefs.resolve_predicate(call.predicate);
        if let Some(goal_atoms) = self.goal_atoms {
            let is_called = |atom: &&Term| atom.functor() == Some(call.predicate.functor);
            if predicate.is_some() || goal_atoms.iter().any(|atom| is_called(&atom)) {
                let called = goal_atoms.iter().filter(is_called);
                return self.try_alternatives(called, |solver, atom| {
                    let atom = solver.bindings.attach_term(atom);
                    solver.try_fact(&atom, call, frame, continuation)
                });
            }
        } else if let Some(predicate) = predicate {
            return self.try_clauses(predicate, call, frame, continuation);
        }
        match call.builtin {
            Some(Builtin { native: Some(native), .. }) => {
                self.call_native_builtin(*native, &call.arguments, frame.base, continuation)
            }
            Some(builtin) if builtin.get_kind(self.beliefs).is_some() => {
                self.stop_solver(SolverStop::Defer)
            }
            _ => self.fail_undefined_call(call, frame),
        }
    }

    /// Fails a call of a predicate without clauses, or defers it if it raises `existence_error`.
    #[inline]
    fn fail_undefined_call(&mut self, call: &PredicateCall, frame: &CutFrame<'_>) -> SolveResult {
        if call.builtin.is_none() || self.goal_atoms.is_some() {
            return SolveResult::Failed;
        }
        cold_path();
        let arguments =
            call.arguments.iter().map(|argument| self.resolve_pattern(argument, frame.base));
        let goal = Term::compound(call.predicate.functor.name, arguments);
        if builtins::is_missing(&goal, self.beliefs) {
            self.stop_solver(SolverStop::Defer)
        } else {
            SolveResult::Failed
        }
    }

    fn try_clauses(
        &mut self,
        predicate: PredicateId,
        call: &PredicateCall,
        frame: &CutFrame<'_>,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        if self.is_tabled(call) {
            return self.stop_solver(SolverStop::Defer);
        }
        let table = self.beliefs.get_table(predicate);
        let needs_key =
            self.reads.is_recording || table.and_then(ClauseTable::get_unindexed_entries).is_none();
        let key = if needs_key { self.build_key(call, frame.base) } else { IndexKey::ANY };
        if self.reads.is_recording {
            self.reads.record_lookup(predicate, key);
        }
        let Some(table) = table else { return self.fail_undefined_call(call, frame) };
        let result = self.try_alternatives(table.iter_candidates(key), |solver, (_, entry)| {
            match &entry.clause {
                StoredClause::Fact(fact) => solver.try_fact(fact, call, frame, continuation),
                StoredClause::General(rule) => {
                    solver.try_rule(predicate, rule, call, frame, continuation)
                }
            }
        });
        limit_cut_scope(frame, result)
    }

    #[inline]
    fn try_fact(
        &mut self,
        fact: &Term,
        call: &PredicateCall,
        frame: &CutFrame<'_>,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        let is_true = self.bindings.match_patterns(&call.arguments, frame.base, fact.arguments());
        self.run_continuation_if(is_true, continuation)
    }

    #[inline]
    fn try_rule(
        &mut self,
        predicate: PredicateId,
        rule: &BeliefRule,
        call: &PredicateCall,
        caller: &CutFrame<'_>,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        let Some(base) = self.enter_rule(rule, call, caller) else { return SolveResult::Failed };
        let mut callers = std::iter::successors(Some(caller), |frame| frame.caller);
        if !rule.goals.is_empty() && callers.any(|frame| frame.predicate == Some(predicate)) {
            return self.stop_solver(SolverStop::Defer);
        }
        let frame = CutFrame {
            base,
            depth: caller.depth + 1,
            predicate: Some(predicate),
            caller: Some(caller),
        };
        self.solve_goals(&rule.goals, &frame, continuation)
    }

    /// Allocates the cells of `rule` and unifies its head with `call`. Returns the first cell.
    #[inline(always)]
    fn enter_rule(
        &mut self,
        rule: &BeliefRule,
        call: &PredicateCall,
        caller: &CutFrame<'_>,
    ) -> Option<u32> {
        let (bindings, base) = (&mut *self.bindings, caller.base);
        let (rule_base, (plain, others)) =
            (bindings.get_top(), call.arguments.split_at(rule.plain_parameter_count));
        for argument in plain {
            bindings.push_cell(bindings.build_term(argument, base));
        }
        bindings.allocate_cells(rule.variable_count - plain.len() as u32);
        for (argument, parameter) in others.iter().zip(&rule.parameters[plain.len()..]) {
            let argument = bindings.build_term(argument, base);
            let matches = bindings.match_pattern(parameter, rule_base, &argument);
            argument.drop_term_inline();
            if !matches {
                return None;
            }
        }
        Some(rule_base)
    }
}

/// Converts a cut in a clause that `caller` called into a plain failure.
#[inline]
fn limit_cut_scope(caller: &CutFrame<'_>, result: SolveResult) -> SolveResult {
    if result == SolveResult::Cut(caller.depth + 1) { SolveResult::Failed } else { result }
}

/// Indicates that [`NativeSolver::stop`] has been set.
struct SolverStopped;
