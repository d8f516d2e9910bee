//! The belief base: the clauses of one module.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::builtins;
use super::index::InsertPosition;
use super::query::BeliefRule;
use super::table::{ClauseTable, StoredClause};
use super::watch::WatchIndex;
use crate::diagnostic::Span;
use crate::term::{Bindings, Functor, RandomStream, Symbol, Term};

/// The index of a predicate within one belief base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PredicateId(pub(super) u32);

/// A reference to a predicate from compiled code. `id_hint` only saves a hash lookup and is
/// verified on use, so the same code can run on any belief base.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PredicateRef {
    pub(crate) functor: Functor,
    id_hint: PredicateId,
}

impl From<Functor> for PredicateRef {
    fn from(functor: Functor) -> PredicateRef {
        PredicateRef { functor, id_hint: PredicateId(0) }
    }
}

/// An attempt to add a clause for a predicate that the language defines.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is part of Prolog, and cannot be redefined")]
pub struct RedefinitionError(pub Functor);

/// The declarations and initial clauses that the modules of one program share, copy-on-write.
#[derive(Clone, Default)]
pub(crate) struct PredicateTable {
    /// The user predicates. Each shadows the library predicate with the same functor.
    pub(crate) predicates: IndexSet<Functor, FxBuildHasher>,
    pub(crate) tabled: Vec<Functor>,
    /// The libraries named in `use_module`.
    pub(crate) libraries: Vec<Symbol>,
    /// The declared predicates whose functor is also that of an unavailable built-in.
    pub(super) declared: Vec<Functor>,
    /// The clauses at load time, indexed by [`PredicateId`].
    pub(super) initial_tables: Vec<Option<Arc<ClauseTable>>>,
    /// The predicates whose clauses duapl provides.
    pub(super) provided: Vec<PredicateId>,
    /// Whether any predicate is `~/1` or `bel/2`, whose facts can contradict other facts.
    pub(super) has_negation: bool,
}

/// An ordered Prolog program. Clones share the clauses that existed at load time.
#[derive(Clone)]
pub struct BeliefBase {
    pub(super) predicate_table: Arc<PredicateTable>,
    /// The tables that have changed since load time, indexed by [`PredicateId`].
    pub(super) changed_tables: Vec<Option<Box<ClauseTable>>>,
    pub(super) version: u64,
    rules_id: u64,
    /// Whether the module can gain facts of predicates that its program never adds by name.
    pub(crate) expects_any_fact: bool,
    pub(crate) random: RandomStream,
    pub(crate) watches: Option<Box<WatchIndex>>,
}

impl Default for BeliefBase {
    fn default() -> BeliefBase {
        BeliefBase {
            predicate_table: Arc::default(),
            changed_tables: Vec::new(),
            version: 0,
            rules_id: 0,
            expects_any_fact: false,
            random: RandomStream::new(0, ""),
            watches: None,
        }
    }
}

impl BeliefBase {
    /// Iterates over the facts, ground or not, grouped by predicate and in clause order.
    pub fn iter_facts(&self) -> impl Iterator<Item = &Term> {
        self.iter_tables()
            .filter(|(functor, _)| !self.is_provided(*functor))
            .flat_map(|(_, table)| table.iter())
            .filter_map(|entry| entry.clause.as_fact())
    }

    /// Iterates over the predicates that the module defines or references.
    pub fn iter_predicates(&self) -> impl Iterator<Item = Functor> {
        self.predicate_table.predicates.iter().copied()
    }

    /// Iterates over the predicates that have or have had a clause, with their tables.
    pub(crate) fn iter_tables(&self) -> impl Iterator<Item = (Functor, &ClauseTable)> {
        let numbered = (0..).map(PredicateId).zip(self.iter_predicates());
        numbered.filter_map(|(predicate, functor)| Some((functor, self.get_table(predicate)?)))
    }

    pub(crate) fn get_predicate_table(&self) -> &PredicateTable {
        &self.predicate_table
    }

    /// Whether a clause of `functor` has been added or removed since load time.
    pub(crate) fn has_changed(&self, functor: Functor) -> bool {
        let predicate = self.resolve_predicate(functor.into());
        predicate.is_some_and(|id| matches!(self.changed_tables.get(id.0 as usize), Some(Some(_))))
    }

    /// Returns a counter that increases with each change.
    #[inline]
    pub(crate) fn get_version(&self) -> u64 {
        self.version
    }

    /// Two belief bases with the same ID have the same rules, directives and shadowed library
    /// predicates. Their facts, ground or not, may differ.
    pub(crate) fn get_rules_id(&self) -> u64 {
        self.rules_id
    }

    /// Returns the ID of a user predicate, or `None` for an unknown or library predicate.
    #[inline(always)]
    pub(crate) fn resolve_predicate(&self, reference: PredicateRef) -> Option<PredicateId> {
        if self.predicate_table.predicates.get_index(reference.id_hint.0 as usize)
            == Some(&reference.functor)
        {
            return Some(reference.id_hint);
        }
        self.find_predicate(reference.functor)
    }

    #[inline(never)]
    fn find_predicate(&self, functor: Functor) -> Option<PredicateId> {
        self.predicate_table
            .predicates
            .get_index_of(&functor)
            .map(|index| PredicateId(index as u32))
    }

    #[inline(always)]
    pub(crate) fn get_table(&self, predicate: PredicateId) -> Option<&ClauseTable> {
        match self.changed_tables.get(predicate.0 as usize) {
            Some(Some(table)) => Some(table),
            _ => self.predicate_table.initial_tables.get(predicate.0 as usize)?.as_deref(),
        }
    }

    pub(crate) fn find_table(&self, functor: Functor) -> Option<&ClauseTable> {
        self.get_table(self.resolve_predicate(functor.into())?)
    }

    #[inline(always)]
    pub(super) fn get_table_mut(&mut self, predicate: PredicateId) -> &mut ClauseTable {
        let index = predicate.0 as usize;
        if !matches!(self.changed_tables.get(index), Some(Some(_))) {
            self.copy_table(index);
        }
        self.changed_tables[index].get_or_insert_default()
    }

    #[inline(never)]
    fn copy_table(&mut self, index: usize) {
        if self.changed_tables.len() <= index {
            self.changed_tables.resize_with(index + 1, || None);
        }
        let initial = self.predicate_table.initial_tables.get(index).and_then(Option::as_deref);
        self.changed_tables[index] = initial.cloned().map(Box::new);
    }

    /// Makes `functor` a user predicate, which shadows any library predicate.
    pub(crate) fn declare_predicate(
        &mut self,
        functor: Functor,
    ) -> Result<PredicateId, RedefinitionError> {
        self.declare_dynamic_predicate(functor);
        self.insert_predicate(functor)
    }

    /// Makes a call of `functor` fail, not raise `existence_error`. Shadows no library predicate.
    pub(crate) fn declare_dynamic_predicate(&mut self, functor: Functor) {
        if builtins::may_be_missing(functor, self) {
            Arc::make_mut(&mut self.predicate_table).declared.push(functor);
        }
    }

    /// Makes the [flags](builtins::for_each_flag) of `goal` false until they are added.
    pub(crate) fn declare_flags(&mut self, goal: &Term, is_test: bool) {
        builtins::for_each_flag(goal, is_test, &mut |flag| self.declare_dynamic_predicate(flag));
    }

    fn insert_predicate(&mut self, functor: Functor) -> Result<PredicateId, RedefinitionError> {
        if let Some(predicate) = self.resolve_predicate(functor.into()) {
            if self.predicate_table.provided.contains(&predicate) {
                self.convert_to_user_predicate(predicate);
            }
            return Ok(predicate);
        }
        if builtins::is_core(functor) {
            return Err(RedefinitionError(functor));
        }
        let predicate_table = Arc::make_mut(&mut self.predicate_table);
        let (index, _) = predicate_table.predicates.insert_full(functor);
        predicate_table.has_negation |= super::negation::is_negation_functor(functor);
        if builtins::is_library(functor) {
            self.record_rule_change();
        }
        // Earlier lookups of the then unknown predicate recorded no read, so wake every watcher.
        self.wake_all_watchers();
        Ok(PredicateId(index as u32))
    }

    /// Returns a reference to `functor`, if possible with a valid `id_hint`. Shadows no built-in.
    pub(crate) fn register_predicate(&mut self, functor: Functor) -> PredicateRef {
        let mut id = self.resolve_predicate(functor.into());
        if id.is_none() && !builtins::is_library(functor) {
            id = self.insert_predicate(functor).ok();
            if let Some(predicate) = id.filter(|_| super::is_provided(functor)) {
                self.provide_predicate(predicate);
            }
        }
        id.map_or(functor.into(), |id_hint| PredicateRef { functor, id_hint })
    }

    /// Runs a `table` directive.
    pub(crate) fn declare_tabled_predicate(
        &mut self,
        functor: Functor,
    ) -> Result<(), RedefinitionError> {
        self.declare_predicate(functor)?;
        Arc::make_mut(&mut self.predicate_table).tabled.push(functor);
        self.record_rule_change();
        Ok(())
    }

    /// Runs a `use_module` directive.
    pub(crate) fn import_library(&mut self, library: Symbol) {
        if !self.predicate_table.libraries.contains(&library) {
            Arc::make_mut(&mut self.predicate_table).libraries.push(library);
            self.record_rule_change();
        }
    }

    /// Ends loading: moves the current clauses to `initial_tables`, which clones share.
    pub(crate) fn share_tables(&mut self) {
        let initial = &mut Arc::make_mut(&mut self.predicate_table).initial_tables;
        initial.resize(initial.len().max(self.changed_tables.len()), None);
        for (initial, changed) in initial.iter_mut().zip(std::mem::take(&mut self.changed_tables)) {
            if let Some(mut table) = changed {
                table.shrink_to_fit();
                *initial = Some(table.into());
            }
        }
    }

    /// Returns a copy for speculative updates, which wake no watchers.
    pub(crate) fn clone_without_watches(&self) -> BeliefBase {
        let (predicate_table, changed_tables) =
            (self.predicate_table.clone(), self.changed_tables.clone());
        BeliefBase { predicate_table, changed_tables, watches: None, ..*self }
    }

    /// Whether a fact identical to `fact` is stored.
    pub(crate) fn has_fact(&self, fact: &Term) -> bool {
        let table = fact.functor().and_then(|functor| self.find_table(functor));
        table.is_some_and(|table| {
            table.find_slot(fact.arguments(), |clause| clause.as_fact() == Some(fact)).is_some()
        })
    }

    /// Adds a fact, whose variables are numbered from 0, unless an identical one is stored.
    /// Returns whether it was added.
    #[inline(always)]
    pub(crate) fn add_fact(
        &mut self,
        reference: PredicateRef,
        fact: Term,
        position: InsertPosition,
    ) -> Result<bool, RedefinitionError> {
        let predicate = match self.resolve_predicate(reference) {
            Some(predicate) if self.predicate_table.provided.is_empty() => predicate,
            _ => self.insert_predicate(reference.functor)?,
        };
        let is_identical = |clause: &StoredClause| clause.as_fact() == Some(&fact);
        if self
            .get_table(predicate)
            .is_some_and(|table| table.find_slot(fact.arguments(), is_identical).is_some())
        {
            return Ok(false);
        }
        let clause = if fact.is_ground() {
            StoredClause::Fact(fact)
        } else {
            StoredClause::General(Arc::new(BeliefRule::new(fact, Term::TRUE, None, self)))
        };
        self.record_clause_change(predicate, &clause);
        self.get_table_mut(predicate).insert_clause(clause, position);
        Ok(true)
    }

    /// Adds a fact or a rule `Head :- Body`, whose variables are numbered from 0.
    /// Returns whether it was added.
    pub(crate) fn add_clause(
        &mut self,
        clause: &Term,
        span: Option<Span>,
        position: InsertPosition,
    ) -> Result<bool, RedefinitionError> {
        let (head, body) = split_clause(clause);
        let Some(functor) = head.functor() else { return Ok(false) };
        if *body == Term::TRUE {
            return self.add_fact(functor.into(), head.clone(), position);
        }
        let predicate = self.insert_predicate(functor)?;
        let clause = StoredClause::General(Arc::new(BeliefRule::new(
            head.clone(),
            body.clone(),
            span,
            self,
        )));
        self.record_clause_change(predicate, &clause);
        self.get_table_mut(predicate).insert_clause(clause, position);
        Ok(true)
    }

    /// Removes the first fact that unifies with `pattern`, whose variables are cells of
    /// `bindings`. Nothing is bound.
    pub(crate) fn remove_fact(
        &mut self,
        reference: PredicateRef,
        pattern: &Term,
        bindings: &mut Bindings,
    ) -> Option<StoredClause> {
        self.remove_matching_fact(reference, pattern.arguments(), bindings)
    }

    /// Like [`BeliefBase::remove_fact`], but takes only the `arguments` of the pattern.
    #[inline(always)]
    pub(crate) fn remove_matching_fact(
        &mut self,
        reference: PredicateRef,
        arguments: &[Term],
        bindings: &mut Bindings,
    ) -> Option<StoredClause> {
        let (predicate, is_ground) =
            (self.resolve_predicate(reference)?, arguments.iter().all(Term::is_ground));
        let slot = self.get_table(predicate)?.find_slot(arguments, |clause| match clause {
            StoredClause::Fact(fact) if is_ground => {
                fact.arguments().iter().zip(arguments).all(|(left, right)| left == right)
            }
            _ => clause.as_fact().is_some_and(|fact| bindings.can_unify_arguments(arguments, fact)),
        })?;
        Some(self.remove_clause_at(predicate, slot))
    }

    /// Removes the first clause that is a variant of `clause`, and returns whether one existed.
    pub(crate) fn remove_clause(&mut self, clause: &Term) -> bool {
        let (head, body) = split_clause(clause);
        let is_match = |stored: &StoredClause| match stored {
            StoredClause::Fact(fact) => fact == head && *body == Term::TRUE,
            StoredClause::General(rule) => rule.head == *head && rule.body == *body,
        };
        let found = head.functor().and_then(|functor| {
            let predicate = self.resolve_predicate(functor.into())?;
            Some((predicate, self.get_table(predicate)?.find_slot(head.arguments(), is_match)?))
        });
        found.map(|(predicate, slot)| self.remove_clause_at(predicate, slot)).is_some()
    }

    #[inline(always)]
    fn remove_clause_at(&mut self, predicate: PredicateId, slot: u32) -> StoredClause {
        let clause = self.get_table_mut(predicate).remove_clause(slot);
        self.record_clause_change(predicate, &clause);
        clause
    }

    #[inline(always)]
    pub(super) fn record_clause_change(&mut self, predicate: PredicateId, clause: &StoredClause) {
        self.version += 1;
        if self.watches.is_some() || matches!(clause, StoredClause::General(_)) {
            self.notify_clause_change(predicate, clause);
        }
    }

    #[inline(never)]
    fn notify_clause_change(&mut self, predicate: PredicateId, clause: &StoredClause) {
        match (clause, &mut self.watches) {
            (StoredClause::Fact(fact), Some(watches)) => {
                watches.notify_fact_change(predicate, fact.arguments())
            }
            (StoredClause::Fact(_), None) => {}
            (StoredClause::General(_), _) if clause.as_fact().is_some() => self.wake_all_watchers(),
            (StoredClause::General(_), _) => self.record_rule_change(),
        }
    }

    pub(super) fn record_rule_change(&mut self) {
        self.rules_id = super::allocate_unique_id();
        self.wake_all_watchers();
    }

    pub(super) fn wake_all_watchers(&mut self) {
        if let Some(watches) = &mut self.watches {
            watches.wake_all_watchers();
        }
    }
}

/// Returns the head and body of `clause`. A fact has the body `true`.
pub(crate) fn split_clause(clause: &Term) -> (&Term, &Term) {
    static TRUE: Term = Term::TRUE;
    match clause.as_compound(Symbol::NECK) {
        Some([head, body]) => (head, body),
        None => (clause, &TRUE),
    }
}
