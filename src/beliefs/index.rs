//! Hash indexes over the facts of a large table.

use std::sync::OnceLock;

use hashbrown::HashTable;

use crate::term::{Term, combine_hashes, widen_hash};

/// The argument indexes that are ground in a lookup, and the hash of their values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct IndexKey {
    /// Bit `n` stands for argument `n`. Arguments past the 32nd are never part of a key.
    pub(super) mask: u32,
    pub(super) hash: u32,
}

impl IndexKey {
    /// The empty key, which matches every clause.
    pub(crate) const ANY: IndexKey = IndexKey { mask: 0, hash: 0 };

    /// Returns the key of all ground `arguments`.
    #[inline]
    pub(crate) fn from_arguments(arguments: &[Term]) -> IndexKey {
        IndexKey::from_masked_arguments(u32::MAX, arguments)
    }

    /// Returns the key of the ground `arguments` that `mask` selects.
    #[inline]
    pub(super) fn from_masked_arguments(mask: u32, arguments: &[Term]) -> IndexKey {
        let mut key = IndexKey::ANY;
        for (index, argument) in arguments.iter().take(32).enumerate() {
            if mask >> index & 1 == 1 {
                key.add_argument(index, argument);
            }
        }
        key
    }

    /// Adds `argument` if it is ground. Calls must be in ascending order of `index`.
    #[inline]
    pub(super) fn add_argument(&mut self, index: usize, argument: &Term) {
        if index < 32 && argument.is_ground() {
            self.mask |= 1 << index;
            self.hash = combine_hashes(self.hash, argument.get_structural_hash());
        }
    }
}

/// Where a clause is inserted among the clauses of its predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InsertPosition {
    Front,
    Back,
}

/// Maps each hash of the arguments in `mask` to a ring (a circular linked list) of table slots in
/// clause order. Facts with colliding hashes share a ring, so callers must still unify.
#[derive(Clone, Default)]
pub(super) struct HashIndex {
    pub(super) mask: u32,
    /// Pairs of a hash and the first slot of its ring.
    ring_heads: HashTable<(u32, u32)>,
    links: Vec<RingLink>,
    /// The table's next index. The list grows through `&self`, so shared tables gain indexes too.
    pub(super) next: OnceLock<Box<HashIndex>>,
}

#[derive(Clone, Copy, Default)]
struct RingLink {
    previous: u32,
    next: u32,
}

impl HashIndex {
    pub(super) fn new(mask: u32) -> HashIndex {
        HashIndex { mask, ..HashIndex::default() }
    }

    pub(super) fn insert_slot(&mut self, slot: u32, arguments: &[Term], position: InsertPosition) {
        if self.links.len() <= slot as usize {
            self.links.resize(slot as usize + 1, RingLink::default());
        }
        let hash = IndexKey::from_masked_arguments(self.mask, arguments).hash;
        self.links[slot as usize] = RingLink { previous: slot, next: slot };
        let entry = self.ring_heads.entry(
            widen_hash(hash),
            |ring| ring.0 == hash,
            |ring| widen_hash(ring.0),
        );
        let first = &mut entry.or_insert((hash, slot)).into_mut().1;
        let last = self.links[*first as usize].previous;
        self.links[slot as usize] = RingLink { previous: last, next: *first };
        self.links[last as usize].next = slot;
        self.links[*first as usize].previous = slot;
        if position == InsertPosition::Front {
            *first = slot;
        }
    }

    pub(super) fn remove_slot(&mut self, slot: u32, arguments: &[Term]) {
        let RingLink { previous, next } = self.links[slot as usize];
        self.links[previous as usize].next = next;
        self.links[next as usize].previous = previous;
        let hash = IndexKey::from_masked_arguments(self.mask, arguments).hash;
        if let Ok(mut ring) =
            self.ring_heads.find_entry(widen_hash(hash), |ring| *ring == (hash, slot))
        {
            if next == slot {
                ring.remove();
            } else {
                ring.get_mut().1 = next;
            }
        }
    }

    /// Iterates over the slots with this `hash`, in clause order.
    #[inline]
    pub(super) fn iter_ring(&self, hash: u32) -> RingIter<'_> {
        let first =
            self.ring_heads.find(widen_hash(hash), |ring| ring.0 == hash).map(|ring| ring.1);
        RingIter { links: &self.links, first: first.unwrap_or(0), current: first }
    }
}

pub(super) struct RingIter<'a> {
    links: &'a [RingLink],
    first: u32,
    pub(super) current: Option<u32>,
}

impl Iterator for RingIter<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        let slot = self.current?;
        let next = self.links[slot as usize].next;
        self.current = (next != self.first).then_some(next);
        Some(slot)
    }
}
