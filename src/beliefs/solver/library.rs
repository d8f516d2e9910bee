//! The library predicates that the native solver implements, in their common modes.
//!
//! Any other mode, and so every error, is deferred to Scryer.

use super::lists::ListFunction;
use super::{Continuation, NativeSolver, SolveResult, SolverStop};
use crate::term::{Pattern, Term, TermBuffer};

#[derive(Clone, Copy, Debug)]
pub(crate) enum NativeBuiltin {
    /// A test of a term's outermost node.
    TypeTest(fn(&Term) -> bool),
    /// A test of a whole term.
    DeepTest(fn(&Term) -> bool),
    Member,
    Memberchk,
    Length,
    Between,
    Function(ListFunction),
}

/// Returns the length of `list`, or `None` if it is not a proper list.
pub(crate) fn get_list_length(list: &Term) -> Option<i64> {
    let mut elements = list.elements();
    let count = elements.by_ref().count();
    (*elements.get_tail() == Term::NIL).then_some(count as i64)
}

impl NativeSolver<'_> {
    pub(super) fn call_native_builtin(
        &mut self,
        native: NativeBuiltin,
        arguments: &[Pattern],
        base: u32,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        let build_argument = |argument| match native {
            NativeBuiltin::TypeTest(_) => self.bindings.build_term(argument, base),
            _ => self.resolve_pattern(argument, base),
        };
        let arguments: TermBuffer = arguments.iter().map(build_argument).collect();
        arguments.iter().for_each(|argument| self.schedule_poll_if_large(argument));
        match (native, &arguments[..]) {
            (NativeBuiltin::TypeTest(test) | NativeBuiltin::DeepTest(test), [term]) => {
                self.run_continuation_if(test(term), continuation)
            }
            (NativeBuiltin::Member, [element, list]) => {
                self.solve_member(element, list, continuation)
            }
            (NativeBuiltin::Memberchk, [element, list]) => {
                match self.solve_member(element, list, &Continuation::Accept) {
                    SolveResult::Found => self.run_continuation(continuation),
                    result => result,
                }
            }
            (NativeBuiltin::Length, [list, count @ (Term::Variable(_) | Term::Integer(0..))])
                if let Some(length) = get_list_length(list) =>
            {
                self.unify_terms_and_continue(count, &Term::Integer(length), continuation)
            }
            (
                NativeBuiltin::Between,
                [Term::Integer(low), Term::Integer(high), Term::Integer(value)],
            ) => self.run_continuation_if((low..=high).contains(&value), continuation),
            (
                NativeBuiltin::Between,
                [Term::Integer(low), Term::Integer(high), variable @ Term::Variable(_)],
            ) => self.try_alternatives(*low..=*high, |solver, value| {
                solver.unify_terms_and_continue(variable, &value.into(), continuation)
            }),
            (NativeBuiltin::Function(function), [inputs @ .., output])
                if inputs.iter().all(Term::is_ground)
                    && let Some(value) = function(inputs) =>
            {
                value.map_or(SolveResult::Failed, |value| {
                    self.unify_terms_and_continue(output, &value, continuation)
                })
            }
            _ => self.stop_solver(SolverStop::Defer),
        }
    }

    fn solve_member(
        &mut self,
        element: &Term,
        list: &Term,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        let mut items = list.elements();
        match self.try_alternatives(items.by_ref(), |solver, item| {
            solver.unify_terms_and_continue(element, item, continuation)
        }) {
            SolveResult::Failed if *items.get_tail() != Term::NIL => {
                self.stop_solver(SolverStop::Defer)
            }
            result => result,
        }
    }

    fn unify_terms_and_continue(
        &mut self,
        left: &Term,
        right: &Term,
        continuation: &Continuation<'_>,
    ) -> SolveResult {
        let is_unified = self.bindings.unify_terms(left, right);
        self.run_continuation_if(is_unified, continuation)
    }
}
