//! The clauses of one predicate, in order.
//!
//! A small table is a plain vector. A larger table has hash indexes, built on demand for the
//! arguments that are ground in a lookup, so lookups and updates take constant time.

use std::sync::Arc;

use super::index::{HashIndex, IndexKey, InsertPosition, RingIter};
use super::query::BeliefRule;
use super::{BeliefBase, allocate_unique_id};
use crate::term::Term;

const MAX_UNINDEXED_CLAUSES: usize = 8;

#[derive(Clone)]
pub(crate) enum StoredClause {
    /// A ground fact.
    Fact(Term),
    /// A rule, or a fact with variables.
    General(Arc<BeliefRule>),
}

impl StoredClause {
    pub(crate) fn get_head(&self) -> &Term {
        match self {
            StoredClause::Fact(fact) => fact,
            StoredClause::General(rule) => &rule.head,
        }
    }

    /// Creates a clause for a table that belongs to no belief base.
    pub(super) fn from_head_and_body(head: &Term, body: &Term) -> StoredClause {
        if *body == Term::TRUE && head.is_ground() {
            return StoredClause::Fact(head.clone());
        }
        let rule = BeliefRule::new(head.clone(), body.clone(), None, &mut BeliefBase::default());
        StoredClause::General(Arc::new(rule))
    }

    /// The body of a fact is `true`.
    pub(crate) fn get_head_and_body(&self) -> (&Term, &Term) {
        static TRUE: Term = Term::TRUE;
        match self {
            StoredClause::Fact(fact) => (fact, &TRUE),
            StoredClause::General(rule) => (&rule.head, &rule.body),
        }
    }

    /// Returns the fact, ground or not, or `None` for a rule.
    pub(crate) fn as_fact(&self) -> Option<&Term> {
        match self {
            StoredClause::General(rule) if rule.body != Term::TRUE => None,
            _ => Some(self.get_head()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct ClauseEntry {
    pub(crate) clause: StoredClause,
    /// Identifies the clause for the lifetime of the table, and increases in clause order.
    pub(crate) sequence: i64,
}

/// One state of one table. Equal stamps mean equal clauses, even across agents and threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TableStamp {
    /// Unique for each table, and for each copy of a table.
    pub(crate) table_id: u64,
    pub(crate) version: i64,
}

pub(crate) struct ClauseTable {
    entries: Vec<ClauseEntry>,
    stamp: TableStamp,
    /// If this is `None`, `entries` is in clause order and has no free slots.
    indexes: Option<Box<ClauseIndexes>>,
}

#[derive(Clone, Default)]
struct ClauseIndexes {
    /// One ring of all clauses. Its `next` field links the indexes of the ground facts.
    order: HashIndex,
    /// The slots of the clauses that are not ground facts, in order.
    general_slots: Vec<u32>,
    free_slots: Vec<u32>,
}

impl Default for ClauseTable {
    fn default() -> ClauseTable {
        ClauseTable {
            entries: Vec::new(),
            stamp: TableStamp { table_id: allocate_unique_id(), version: 0 },
            indexes: None,
        }
    }
}

impl Clone for ClauseTable {
    fn clone(&self) -> ClauseTable {
        let stamp = TableStamp { table_id: allocate_unique_id(), ..self.stamp };
        ClauseTable { entries: self.entries.clone(), stamp, indexes: self.indexes.clone() }
    }
}

impl ClauseTable {
    pub(crate) fn len(&self) -> usize {
        self.entries.len() - self.indexes.as_ref().map_or(0, |indexes| indexes.free_slots.len())
    }

    pub(crate) fn get_stamp(&self) -> TableStamp {
        self.stamp
    }

    /// Frees the unused capacity, and the indexes, which are rebuilt on demand.
    pub(super) fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
        if let Some(indexes) = &mut self.indexes {
            indexes.order.next.take();
        }
    }

    /// Returns all entries if the table has no indexes, in which case a lookup needs no key.
    #[inline]
    pub(crate) fn get_unindexed_entries(&self) -> Option<&[ClauseEntry]> {
        self.indexes.is_none().then_some(&self.entries)
    }

    /// Iterates over all entries in clause order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &ClauseEntry> {
        self.iter_candidates(IndexKey::ANY).map(|(_, entry)| entry)
    }

    /// Iterates over the rules and non-ground facts in order, without scanning indexed facts.
    pub(crate) fn iter_general_clauses(&self) -> impl Iterator<Item = (i64, &Arc<BeliefRule>)> {
        let listed = self.indexes.iter().flat_map(|indexes| &indexes.general_slots);
        let listed = listed.map(|slot| &self.entries[*slot as usize]);
        self.get_unindexed_entries().into_iter().flatten().chain(listed).filter_map(|entry| {
            match &entry.clause {
                StoredClause::General(rule) => Some((entry.sequence, rule)),
                StoredClause::Fact(_) => None,
            }
        })
    }

    /// Iterates over the clauses that may match `key`, in order, each with its slot.
    #[inline]
    pub(crate) fn iter_candidates(&self, key: IndexKey) -> CandidateIter<'_> {
        let Some(indexes) = &self.indexes else {
            return CandidateIter { entries: &self.entries, cursor: CandidateCursor::Linear(0) };
        };
        let mut index = &indexes.order;
        while index.mask != key.mask {
            index = index.next.get_or_init(|| self.build_index(indexes, key.mask));
        }
        let general = if key.mask == 0 { &[][..] } else { &indexes.general_slots };
        CandidateIter {
            entries: &self.entries,
            cursor: CandidateCursor::Indexed(index.iter_ring(key.hash), general),
        }
    }

    fn build_index(&self, indexes: &ClauseIndexes, mask: u32) -> Box<HashIndex> {
        let mut index = HashIndex::new(mask);
        for slot in indexes.order.iter_ring(IndexKey::ANY.hash) {
            if let StoredClause::Fact(fact) = &self.entries[slot as usize].clause {
                index.insert_slot(slot, fact.arguments(), InsertPosition::Back);
            }
        }
        Box::new(index)
    }

    /// Returns the slot of the first candidate for `arguments` that satisfies `is_match`.
    #[inline(always)]
    pub(crate) fn find_slot(
        &self,
        arguments: &[Term],
        mut is_match: impl FnMut(&StoredClause) -> bool,
    ) -> Option<u32> {
        let Some(entries) = self.get_unindexed_entries() else {
            return self.find_indexed_slot(arguments, &mut is_match);
        };
        entries.iter().position(|entry| is_match(&entry.clause)).map(|slot| slot as u32)
    }

    #[inline(never)]
    fn find_indexed_slot(
        &self,
        arguments: &[Term],
        is_match: &mut dyn FnMut(&StoredClause) -> bool,
    ) -> Option<u32> {
        let mut candidates = self.iter_candidates(IndexKey::from_arguments(arguments));
        candidates.find(|(_, entry)| is_match(&entry.clause)).map(|(slot, _)| slot)
    }

    #[inline(always)]
    pub(crate) fn insert_clause(&mut self, clause: StoredClause, position: InsertPosition) {
        self.stamp.version += 1;
        let sequence =
            if position == InsertPosition::Back { self.stamp.version } else { -self.stamp.version };
        let entry = ClauseEntry { clause, sequence };
        if self.indexes.is_some() || self.entries.len() == MAX_UNINDEXED_CLAUSES {
            return self.insert_indexed_entry(entry, position);
        }
        if self.entries.capacity() == 0 {
            // Most predicates of most agents hold one fact.
            self.entries.reserve_exact(1);
        }
        match position {
            InsertPosition::Back => self.entries.push(entry),
            InsertPosition::Front => self.entries.insert(0, entry),
        }
    }

    #[inline(never)]
    fn insert_indexed_entry(&mut self, entry: ClauseEntry, position: InsertPosition) {
        let indexes = self.indexes.get_or_insert_with(|| {
            let mut indexes = ClauseIndexes::default();
            for (slot, entry) in (0..).zip(&self.entries) {
                indexes.link_slot(slot, &entry.clause, InsertPosition::Back);
            }
            Box::new(indexes)
        });
        let slot = indexes.free_slots.pop().unwrap_or(self.entries.len() as u32);
        indexes.link_slot(slot, &entry.clause, position);
        match self.entries.get_mut(slot as usize) {
            Some(free_entry) => *free_entry = entry,
            None => self.entries.push(entry),
        }
    }

    /// Removes the clause in `slot`, which must come from a lookup since the last update.
    #[inline(always)]
    pub(crate) fn remove_clause(&mut self, slot: u32) -> StoredClause {
        self.stamp.version += 1;
        let Some(indexes) = &mut self.indexes else {
            if self.entries.len() == slot as usize + 1
                && let Some(last) = self.entries.pop()
            {
                return last.clause;
            }
            return self.entries.remove(slot as usize).clause;
        };
        let entry = &mut self.entries[slot as usize];
        let clause = std::mem::replace(&mut entry.clause, StoredClause::Fact(Term::NIL));
        indexes.unlink_slot(slot, &clause);
        clause
    }
}

impl ClauseIndexes {
    fn link_slot(&mut self, slot: u32, clause: &StoredClause, position: InsertPosition) {
        match (clause, position) {
            (StoredClause::General(_), InsertPosition::Back) => self.general_slots.push(slot),
            (StoredClause::General(_), InsertPosition::Front) => self.general_slots.insert(0, slot),
            (StoredClause::Fact(_), _) => {}
        }
        self.visit_indexes(clause, |index, arguments| index.insert_slot(slot, arguments, position));
    }

    #[inline(never)]
    fn unlink_slot(&mut self, slot: u32, clause: &StoredClause) {
        if let StoredClause::General(_) = clause {
            self.general_slots.retain(|general_slot| *general_slot != slot);
        }
        self.visit_indexes(clause, |index, arguments| index.remove_slot(slot, arguments));
        self.free_slots.push(slot);
    }

    /// Visits the indexes in which `clause` belongs.
    fn visit_indexes(
        &mut self,
        clause: &StoredClause,
        mut visit: impl FnMut(&mut HashIndex, &[Term]),
    ) {
        let mut index = &mut self.order;
        visit(index, &[]);
        let StoredClause::Fact(fact) = clause else { return };
        while let Some(next) = index.next.get_mut() {
            visit(next, fact.arguments());
            index = next;
        }
    }
}

pub(crate) struct CandidateIter<'a> {
    entries: &'a [ClauseEntry],
    cursor: CandidateCursor<'a>,
}

enum CandidateCursor<'a> {
    Linear(u32),
    /// The facts that match the key, and the slots of the general clauses to merge with them.
    Indexed(RingIter<'a>, &'a [u32]),
}

impl<'a> Iterator for CandidateIter<'a> {
    type Item = (u32, &'a ClauseEntry);

    #[inline]
    fn next(&mut self) -> Option<(u32, &'a ClauseEntry)> {
        let sequence = |slot: u32| self.entries[slot as usize].sequence;
        let slot = match &mut self.cursor {
            CandidateCursor::Linear(next) => std::mem::replace(next, *next + 1),
            CandidateCursor::Indexed(facts, general) => match general.split_first() {
                Some((first, rest))
                    if facts.current.is_none_or(|fact| sequence(*first) < sequence(fact)) =>
                {
                    *general = rest;
                    *first
                }
                _ => facts.next()?,
            },
        };
        Some((slot, self.entries.get(slot as usize)?))
    }
}
