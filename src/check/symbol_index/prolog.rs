//! Indexes the predicates that Prolog text defines, calls, asserts and retracts.

use rustc_hash::FxHashMap;

use super::SymbolIndex;
use super::{NameKind, NameLocation, NameRole};
use crate::beliefs::builtins::{self, ClauseOperation};
use crate::beliefs::is_provided;
use crate::diagnostic::Span;
use crate::syntax::Language;
use crate::term::{Functor, Symbol, Term};

/// How Prolog interprets a term.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PrologUsage {
    Data,
    /// A goal that is called with this number of extra arguments.
    Goal(u32),
    Clause(NameRole),
}

impl SymbolIndex {
    /// Indexes `term` from left to right, counting names to compute each `NameLocation::ordinal`.
    pub(crate) fn index_prolog(
        &mut self,
        term: &Term,
        usage: PrologUsage,
        enclosing_span: Span,
        module: Option<Symbol>,
    ) {
        let mut name_counts: FxHashMap<Symbol, u32> = FxHashMap::default();
        let mut pending = vec![(term, usage, None)];
        while let Some((term, usage, caller)) = pending.pop() {
            let Some(functor @ Functor { name, .. }) = term.functor() else {
                self.has_dynamic_assert |= usage == PrologUsage::Clause(NameRole::Adds);
                self.has_dynamic_call |= matches!(usage, PrologUsage::Goal(_));
                continue;
            };
            let count = name_counts.entry(name).or_default();
            let location =
                NameLocation { enclosing_span, ordinal: std::mem::replace(count, *count + 1) };
            let first_new_index = self.occurrences.len();
            match usage {
                PrologUsage::Data => {}
                _ if name == Symbol::TILDE || name == Symbol::NECK => {}
                PrologUsage::Clause(role) => {
                    self.add_occurrence(NameKind::Predicate, role, term, location, module)
                }
                PrologUsage::Goal(0) => {
                    self.add_occurrence(NameKind::Predicate, NameRole::Uses, term, location, module)
                }
                PrologUsage::Goal(extra_count) => {
                    // A built-in may call or assert its arguments.
                    let called = Functor { arity: functor.arity + extra_count as usize, name };
                    self.has_dynamic_call |= (0..called.arity).any(|index| {
                        PrologUsage::Goal(0).get_argument_usage(called, index) != PrologUsage::Data
                    });
                    let arguments = term.arguments().iter().cloned();
                    let call =
                        Term::compound(name, arguments.chain((0..extra_count).map(Term::Variable)));
                    self.add_occurrence(
                        NameKind::Predicate,
                        NameRole::Uses,
                        &call,
                        location,
                        module,
                    );
                }
            }
            self.occurrences[first_new_index..]
                .iter_mut()
                .for_each(|occurrence| occurrence.caller = caller);
            for (index, argument) in term.arguments().iter().enumerate().rev() {
                let argument_usage = usage.get_argument_usage(functor, index);
                let is_redefinable = || {
                    usage == PrologUsage::Goal(0)
                        && argument_usage != PrologUsage::Data
                        && name != Symbol::TILDE
                        && !builtins::is_core(functor)
                };
                pending.push((
                    argument,
                    argument_usage,
                    caller.or_else(|| is_redefinable().then_some(functor)),
                ));
            }
        }
    }
}

impl PrologUsage {
    fn get_argument_usage(self, functor: Functor, index: usize) -> PrologUsage {
        if self == PrologUsage::Data {
            return self;
        }
        match (self, functor.name.as_str(), functor.arity, index) {
            (_, "~", 1, _) | (PrologUsage::Clause(_), ":-", 2, 0) => self,
            (PrologUsage::Clause(_), ":-", 2, 1) => PrologUsage::Goal(0),
            (PrologUsage::Clause(_) | PrologUsage::Goal(1..), ..) => PrologUsage::Data,
            _ => match builtins::get_clause_operation(functor) {
                Some(ClauseOperation::Assert) => PrologUsage::Clause(NameRole::Adds),
                Some(ClauseOperation::Retract) => PrologUsage::Clause(NameRole::Removes),
                None => builtins::count_added_arguments(functor, index)
                    .map_or(PrologUsage::Data, PrologUsage::Goal),
            },
        }
    }
}

/// Whether `language` itself defines or adds the predicate `functor`.
pub(crate) fn is_built_in(functor: Functor, language: Language) -> bool {
    let is_messaging =
        matches!((functor.name.as_str(), functor.arity), ("received" | "sent", 3) | ("event", 2));
    builtins::is_core(functor)
        || builtins::is_library(functor)
        || is_provided(functor)
        || is_messaging && language == Language::ThreeApl
}
