//! A running query's view of the clauses: the belief base, overlaid with the query's updates.
//!
//! Invariant: a call sees the clauses that existed when it started (the logical update view),
//! although it fetches them in batches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::HostError;
use super::program::to_clause_term;
use crate::beliefs::index::{IndexKey, InsertPosition};
use crate::beliefs::solution::ClauseUpdate;
use crate::beliefs::table::{ClauseEntry, ClauseTable, StoredClause};
use crate::beliefs::{BeliefBase, split_clause};
use crate::term::{Bindings, Functor, Symbol, Term};

/// A rank is a clause's sort key. Its magnitude exceeds this offset if the query added the clause.
const ADDED_RANK_OFFSET: i64 = 1 << 50;
/// The size of a call's first batch of clauses, and the growth factor of later batches.
const FETCH_SIZE: i64 = 8;

type RankedClause = (i64, StoredClause);

#[derive(Default)]
pub(super) struct QueryDatabase {
    changes: FxHashMap<Functor, PredicateChanges>,
    pub(super) updates: Vec<ClauseUpdate>,
    bindings: Bindings,
}

#[derive(Default)]
struct PredicateChanges {
    added: ClauseTable,
    /// The ranks of the belief base's clauses that have been removed.
    removed_ranks: FxHashSet<i64>,
    /// Every removed clause with its rank, oldest first.
    removed: Vec<RankedClause>,
}

impl QueryDatabase {
    /// Returns the next batch of ranked clauses whose heads unify with `goal`, and a cursor if more
    /// remain. The initial `cursor` is `0`.
    pub(super) fn fetch_clauses(
        &mut self,
        beliefs: &BeliefBase,
        goal: &Term,
        cursor: &Term,
    ) -> Result<(Vec<RankedClause>, Option<Term>), HostError> {
        let functor = require_callable_term(goal)?;
        let changes = self.changes.get(&functor);
        let current = iter_candidates(beliefs.find_table(functor), changes, goal);
        let mut unifies = build_head_matcher(&mut self.bindings, goal);
        let to_owned = |(rank, clause): (i64, &StoredClause)| (rank, clause.clone());
        let (mut found, [version, removal_count, count]): (Vec<_>, _) = match *cursor.arguments() {
            [
                Term::Integer(version),
                Term::Integer(removal_count),
                Term::Integer(count),
                Term::Integer(last),
            ] => {
                let removed_since = changes
                    .iter()
                    .flat_map(|changes| changes.removed.iter().skip(removal_count as usize));
                let is_pending = |(rank, clause): &(i64, &StoredClause)| {
                    *rank > last && rank.abs() <= ADDED_RANK_OFFSET + version && unifies(clause)
                };
                let pending = current
                    .chain(removed_since.map(|(rank, clause)| (*rank, clause)))
                    .filter(is_pending);
                let mut pending: Vec<_> = pending.collect();
                pending.sort_by_key(|(rank, _)| *rank);
                let pending = pending.into_iter().take(count as usize + 1).map(to_owned);
                (pending.collect(), [version, removal_count, count])
            }
            _ => {
                let first =
                    current.filter(|(_, clause)| unifies(clause)).take(FETCH_SIZE as usize + 1);
                let version = changes.map_or(0, |changes| changes.added.get_stamp().version);
                let removal_count = changes.map_or(0, |changes| changes.removed.len() as i64);
                (first.map(to_owned).collect(), [version, removal_count, FETCH_SIZE])
            }
        };
        let has_more = found.len() > count as usize;
        found.truncate(count as usize);
        let cursor = found.last().filter(|_| has_more).map(|(last, _)| {
            let fields = [version, removal_count, count * FETCH_SIZE, *last];
            Term::compound(Symbol::TUPLE, fields.map(Term::Integer))
        });
        Ok((found, cursor))
    }

    /// Whether the query has added or removed a clause of `functor`, or tried to.
    pub(super) fn has_changed(&self, functor: Functor) -> bool {
        self.changes.contains_key(&functor)
    }

    /// Adds `clause`, unless it duplicates a stored fact.
    pub(super) fn assert_clause(
        &mut self,
        beliefs: &BeliefBase,
        clause: &Term,
        position: InsertPosition,
    ) -> Result<(), HostError> {
        let (head, body) = split_clause(clause);
        let functor = require_callable_term(head)?;
        if body.is_number() {
            return Err(HostError::from_type_mismatch("callable", body));
        }
        let changes = self.changes.entry(functor).or_default();
        let is_duplicate = *body == Term::TRUE
            && iter_candidates(beliefs.find_table(functor), Some(changes), head)
                .any(|(_, stored)| stored.as_fact() == Some(head));
        if !is_duplicate {
            changes.added.insert_clause(StoredClause::from_head_and_body(head, body), position);
            self.updates.push(ClauseUpdate::Assert(clause.clone(), position));
        }
        Ok(())
    }

    /// Removes the clause with this `rank` whose head unifies with `head`, if it still exists.
    pub(super) fn erase_clause(
        &mut self,
        beliefs: &BeliefBase,
        head: &Term,
        rank: i64,
    ) -> Result<(), HostError> {
        let functor = require_callable_term(head)?;
        let changes = self.changes.entry(functor).or_default();
        let key = IndexKey::from_arguments(head.arguments());
        let clause = if rank.abs() > ADDED_RANK_OFFSET {
            let found =
                changes.added.iter_candidates(key).find(|(_, entry)| get_added_rank(entry) == rank);
            found.map(|(slot, _)| slot).map(|slot| changes.added.remove_clause(slot))
        } else {
            let Some(table) = beliefs.find_table(functor) else { return Ok(()) };
            let found = table.iter_candidates(key).find(|(_, entry)| entry.sequence == rank);
            let found = found.filter(|_| changes.removed_ranks.insert(rank));
            found.map(|(_, entry)| entry.clause.clone())
        };
        if let Some(clause) = clause {
            self.updates.push(ClauseUpdate::Retract(to_clause_term(&clause)));
            changes.removed.push((rank, clause));
        }
        Ok(())
    }

    /// Removes every clause whose head unifies with `head`.
    pub(super) fn erase_matching_clauses(
        &mut self,
        beliefs: &BeliefBase,
        head: &Term,
    ) -> Result<(), HostError> {
        let functor = require_callable_term(head)?;
        let matching: Vec<(i64, Term)> = {
            let mut unifies = build_head_matcher(&mut self.bindings, head);
            iter_candidates(beliefs.find_table(functor), self.changes.get(&functor), head)
                .filter(|(_, clause)| unifies(clause))
                .map(|(rank, clause)| (rank, clause.get_head().clone()))
                .collect()
        };
        matching.iter().try_for_each(|(rank, head)| self.erase_clause(beliefs, head, *rank))
    }
}

pub(super) fn require_callable_term(goal: &Term) -> Result<Functor, HostError> {
    goal.functor().ok_or_else(|| HostError::from_type_mismatch("callable", goal))
}

fn get_added_rank(entry: &ClauseEntry) -> i64 {
    entry.sequence + entry.sequence.signum() * ADDED_RANK_OFFSET
}

/// Iterates over the current clauses that may match `goal`, in order, with their ranks.
fn iter_candidates<'a>(
    stored: Option<&'a ClauseTable>,
    changes: Option<&'a PredicateChanges>,
    goal: &Term,
) -> impl Iterator<Item = (i64, &'a StoredClause)> + use<'a> {
    let key = IndexKey::from_arguments(goal.arguments());
    let iter_entries = move |table: Option<&'a ClauseTable>| {
        table.into_iter().flat_map(move |table| table.iter_candidates(key)).map(|(_, entry)| entry)
    };
    let added = || {
        iter_entries(changes.map(|changes| &changes.added))
            .map(|entry| (get_added_rank(entry), &entry.clause))
    };
    let stored = (iter_entries(stored).map(|entry| (entry.sequence, &entry.clause))).filter(
        move |(rank, _)| changes.is_none_or(|changes| !changes.removed_ranks.contains(rank)),
    );
    let (front, back) =
        (added().take_while(|added| added.0 < 0), added().skip_while(|added| added.0 < 0));
    front.chain(stored).chain(back)
}

/// Returns a test of whether a clause's head unifies with `goal`. As in Scryer, it allows cycles.
fn build_head_matcher<'a>(
    bindings: &'a mut Bindings,
    goal: &'a Term,
) -> impl FnMut(&StoredClause) -> bool {
    bindings.clear_cells();
    bindings.allocate_cells(goal.variable_count());
    move |clause| {
        bindings.can_unify(goal, clause.get_head())
            | std::mem::take(&mut bindings.has_rejected_cycle)
    }
}
