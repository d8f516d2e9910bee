//! The belief base, and the two engines that query it: a native solver and Scryer Prolog.
//!
//! Invariant: the belief base is the source of truth. Scryer's copy of it is only a cache.

mod base;
pub(crate) mod builtins;
mod index;
mod negation;
mod proof;
mod provided;
mod query;
mod query_engine;
mod scryer;
mod solution;
mod solver;
mod table;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::atomic::{AtomicU64, Ordering};

pub use base::{BeliefBase, RedefinitionError};
pub(crate) use base::{PredicateId, PredicateRef, split_clause};
pub(crate) use index::{IndexKey, InsertPosition};
pub(crate) use negation::list_contradictions;
pub(crate) use proof::{ExpansionFilter, Justification, Proof};
pub(crate) use provided::AgentFacts;
pub use provided::is_provided;
pub(crate) use query::{BeliefRule, CompiledQuery, is_arithmetic_comparison};
pub use query_engine::EngineChoice;
pub(crate) use query_engine::{
    QueryEngine, SideEffect, SolutionStream, SpannedAbort, to_error_ball, to_query_abort,
};
pub(crate) use scryer::expand_grammar_rule;
pub use solution::QueryAbort;
pub(crate) use table::{ClauseTable, StoredClause};
pub(crate) use watch::Watcher;

/// Returns a nonzero ID that is unique in this process. It keys caches and never affects results.
fn allocate_unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
