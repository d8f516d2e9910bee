//! A count of the atoms in Scryer's table.
//!
//! The table is global to the process, an insertion costs time linear in its size, and it is freed
//! only when no machine exists. So once it is too large, the machines of all threads are dropped.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashSet;

/// Scryer stores atoms of up to this length inline, outside the table.
const MAX_INLINE_BYTES: usize = 6;
/// The approximate table size at which insertions cost more than restarting the machines.
const MIN_RESET_ATOMS: usize = 10_000;
/// The maximum number of non-inline atoms in one query, since their total cost is quadratic.
const MAX_QUERY_ATOMS: usize = 200_000;

static ATOM_TABLE: LazyLock<Mutex<AtomTable>> = LazyLock::new(Mutex::default);
static NEEDS_RESET: AtomicBool = AtomicBool::new(false);

/// The hashes of the atoms in Scryer's table.
#[derive(Default)]
struct AtomTable {
    current: FxHashSet<u32>,
    /// The contents before the last reset. An atom that is added again is live, not garbage.
    previous: FxHashSet<u32>,
    reused_count: usize,
}

impl AtomTable {
    /// Returns whether the table now needs a reset.
    fn add_atom(&mut self, hash: u32) -> bool {
        self.reused_count +=
            usize::from(self.current.insert(hash) && self.previous.contains(&hash));
        self.current.len() - self.reused_count > MIN_RESET_ATOMS.max(self.reused_count)
    }

    fn reset_atoms(&mut self) {
        *self = AtomTable { previous: std::mem::take(&mut self.current), ..AtomTable::default() };
    }
}

/// Counts the atoms that one machine adds to the table.
#[derive(Default)]
pub(super) struct AtomCounter {
    /// Avoids locking `ATOM_TABLE` for an atom that this machine has already added.
    machine_atoms: FxHashSet<u32>,
    query_atoms: FxHashSet<u32>,
}

impl AtomCounter {
    pub(super) fn begin_query(&mut self) {
        self.query_atoms.clear();
        self.query_atoms.shrink_to(64);
    }

    /// Returns whether the query is still within [`MAX_QUERY_ATOMS`].
    #[inline]
    pub(super) fn count_atom(&mut self, text: &str, hash: u32) -> bool {
        if text.len() > MAX_INLINE_BYTES
            && self.query_atoms.insert(hash)
            && self.machine_atoms.insert(hash)
            && ATOM_TABLE.lock().unwrap_or_else(PoisonError::into_inner).add_atom(hash)
        {
            NEEDS_RESET.store(true, Ordering::Relaxed);
        }
        self.query_atoms.len() <= MAX_QUERY_ATOMS
    }
}

/// Whether all machines should be dropped before the next query.
pub(super) fn needs_reset() -> bool {
    NEEDS_RESET.load(Ordering::Relaxed)
}

/// Records that all machines were dropped, which frees Scryer's table.
pub(super) fn record_reset() {
    ATOM_TABLE.lock().unwrap_or_else(PoisonError::into_inner).reset_atoms();
    NEEDS_RESET.store(false, Ordering::Relaxed);
}

#[cfg(test)]
mod tests {
    use super::{AtomTable, MIN_RESET_ATOMS};

    #[test]
    fn only_new_atoms_trigger_a_table_reset() {
        let mut table = AtomTable::default();
        let add_generation = |table: &mut AtomTable, generation: u32| {
            let size = 3 * MIN_RESET_ATOMS as u32;
            (generation * size..(generation + 1) * size)
                .filter(|hash| table.add_atom(*hash))
                .count()
                > 0
        };
        assert!(add_generation(&mut table, 0));
        table.reset_atoms();
        assert!(!add_generation(&mut table, 0));
        table.reset_atoms();
        assert!(add_generation(&mut table, 1));
    }
}
