//! The adapter for Scryer Prolog. No other module calls Scryer.
//!
//! Scryer holds only cached state. Rules are translated and consulted once for each program. A
//! small relation is cached there as a list and patched. For everything else, a running query
//! calls back to the *host*, which has the belief base, the evaluator and the random generator.
//!
//! Invariants: Scryer reads only text that [`encode`] wrote, runs only goals that
//! [`super::builtins`] lists, and can be dropped between any two queries.

mod arithmetic;
mod atoms;
mod cache;
mod database;
mod decode;
mod encode;
mod error;
mod grammar;
mod host;
mod library;
mod machine;
mod output;
mod program;
mod relation_cache;
mod scope;
mod tabling;
#[cfg(test)]
mod tests;
mod text;
mod threads;
mod translate;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) use grammar::expand_grammar_rule;

use super::solution::SolutionBatch;
use super::{BeliefBase, CompiledQuery};
use crate::term::{RandomStream, Term};

/// The maximum length of a list that one built-in call may create.
const MAX_LIST_LENGTH: usize = 5_000_000;

pub(super) struct ScryerRequest<'a> {
    pub(super) query: &'a CompiledQuery,
    /// A `'$tuple'` of values for the variables of `query.goal`. Unbound ones are numbered from 0.
    pub(super) values: &'a Term,
    /// The zero-based indexes of the solutions to return. Solving stops after the last.
    pub(super) range: std::ops::Range<usize>,
    pub(super) random: RandomStream,
    pub(super) max_inferences: u64,
    pub(super) interrupt: &'a Arc<AtomicBool>,
}

/// Solves `request` on the current thread's Scryer machine, which starts lazily.
pub(super) fn solve_request(beliefs: &BeliefBase, request: &ScryerRequest<'_>) -> SolutionBatch {
    threads::with_machine(|cache| cache::solve_request(cache, beliefs, request))
}
