//! The errors with which the host rejects a request from a running query.

use indexmap::IndexSet;

use crate::beliefs::solution::QueryAbort;
use crate::beliefs::{to_error_ball, to_query_abort};
use crate::term::arithmetic::ArithmeticError;
use crate::term::{Functor, Symbol, Term};

pub(super) enum HostError {
    /// An exception, which the program may catch.
    Raise(Term),
    Stop(QueryStop),
}

/// Why the host stops a query. A program cannot catch this.
pub(super) enum QueryStop {
    Abort(QueryAbort),
    /// The query modifies a compiled predicate. It restarts with that predicate uncompiled.
    CompiledPredicateChanged(Functor),
    /// A computed goal needs `lang/library.pl` or these Scryer libraries. The query restarts.
    NeedsLibrary(IndexSet<&'static str>),
    /// The query ran for a whole watchdog interval without polling. It restarts with more polls.
    WatchdogExpired,
}

impl HostError {
    /// Returns the ISO exception `error(name(details...), _)`.
    pub(super) fn from_iso_error(name: &str, details: impl IntoIterator<Item = Term>) -> HostError {
        let formal = Term::compound(Symbol::new(name), details);
        let context = Term::Variable(formal.variable_count());
        HostError::Raise(Term::compound(Symbol::new("error"), [formal, context]))
    }

    /// Returns the `existence_error` for `goal`, whose functor is `functor`. For `Module:Goal` it
    /// names the module and the inner predicate.
    pub(super) fn from_unknown_procedure(goal: &Term, functor: Functor) -> HostError {
        let indicator = match goal.parts() {
            Some((":", [module, inner, extra @ ..])) if let Some(inner) = inner.functor() => {
                let name = Term::compound(functor.name, [module.clone(), inner.name.into()]);
                Term::from_indicator(name, inner.arity + extra.len())
            }
            _ => Term::from_indicator(functor.name.into(), functor.arity),
        };
        HostError::from_iso_error("existence_error", [Term::atom("procedure"), indicator])
    }

    /// Returns `type_error(expected, actual)`, or `instantiation_error` if `actual` is unbound.
    pub(super) fn from_type_mismatch(expected: &str, actual: &Term) -> HostError {
        match actual {
            Term::Variable(_) => HostError::from_iso_error("instantiation_error", []),
            _ => HostError::from_iso_error("type_error", [Term::atom(expected), actual.clone()]),
        }
    }
}

impl From<QueryAbort> for HostError {
    fn from(abort: QueryAbort) -> HostError {
        HostError::Stop(QueryStop::Abort(abort))
    }
}

impl From<ArithmeticError> for HostError {
    fn from(error: ArithmeticError) -> HostError {
        to_query_abort(&error)
            .map_or_else(|| HostError::Raise(to_error_ball(error)), HostError::from)
    }
}

/// Returns the abort for exceeding the limit on `resource`.
pub(super) fn build_size_abort(resource: &str) -> QueryAbort {
    QueryAbort::SizeLimit(Term::compound(Symbol::new("resource_error"), [Term::atom(resource)]))
}
