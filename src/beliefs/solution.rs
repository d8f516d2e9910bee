//! Query results, in the form that both the native solver and Scryer return.

use super::index::InsertPosition;
use crate::term::{Functor, RandomStream, Term};

/// A range of a query's solutions, and how solving ended after them.
pub(crate) struct SolutionBatch {
    pub(crate) solutions: Vec<QuerySolution>,
    pub(crate) end: BatchEnd,
    /// The side effects between the last solution and `end`.
    pub(crate) trailing_effects: QueryEffects,
    /// The user predicates on which the solutions can depend.
    pub(crate) dependencies: std::sync::Arc<[Functor]>,
    /// Whether a rerun with the same clauses for `dependencies` could differ in result or effect.
    pub(crate) is_volatile: bool,
}

pub(crate) struct QuerySolution {
    /// A `'$tuple'` of the values of the goal's variables. Unbound variables are numbered from 0.
    pub(crate) values: Term,
    /// The side effects since the previous solution, even if that solution was skipped.
    pub(crate) effects: QueryEffects,
}

#[derive(Default)]
pub(crate) struct QueryEffects {
    pub(crate) updates: Vec<ClauseUpdate>,
    /// The text written by `write/1` and the other output built-ins.
    pub(crate) output: String,
    /// The new generator state, if the query generated random numbers.
    pub(crate) random: Option<RandomStream>,
}

/// A database update by a query. A clause is a fact or `Head :- Body`, with variables numbered
/// from 0 in order of first occurrence.
pub(crate) enum ClauseUpdate {
    Assert(Term, InsertPosition),
    /// Removes the first identical clause.
    Retract(Term),
}

pub(crate) enum BatchEnd {
    /// The query may have more solutions.
    Full,
    Exhausted,
    /// An uncaught exception, with its ball.
    Error(Term),
    Aborted(QueryAbort),
}

/// Why a query was aborted. Unlike an uncaught exception, an abort ends the run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum QueryAbort {
    /// The query exceeded this maximum number of inferences.
    #[error("this query made more than {0} inferences")]
    InferenceLimit(u64),
    /// A term or another resource exceeded its size limit. The field is the `resource_error`.
    #[error("this would make a term that is too large ({0})")]
    SizeLimit(Term),
    /// The query exceeded its stack size limit.
    #[error("this query recursed too deeply, probably without end")]
    DepthLimit,
    /// The interrupt flag was set.
    #[error("interrupted")]
    Interrupted,
    /// Scryer itself failed, for instance by running out of memory.
    #[error("the Prolog engine failed: {0}")]
    EngineFailure(String),
}
