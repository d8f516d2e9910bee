//! Dependency tracking from facts to the queries that read them.
//!
//! A failed query fails again until a fact that matches one of its lookups is added or removed. So
//! a watcher is registered under the lookup keys. A spurious wakeup is safe; a missed one is a bug.

use std::num::NonZeroI64;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::PredicateId;
use super::index::IndexKey;
use crate::term::Term;

/// What to evaluate again when a fact changes. The fields are the owning module's IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Watcher {
    /// A PG-rule, for one goal if the rule has a head.
    PgRule { rule: u32, goal: Option<NonZeroI64> },
    /// A goal rule, for one goal unless it is an `adopt` rule.
    GoalRule { rule: u32, goal: Option<NonZeroI64> },
    /// Whether a goal is believed.
    Achievement { goal: NonZeroI64 },
    /// Whether the goal instance of a plan is believed or dropped.
    GoalInstance { plan: u64 },
    /// The `wait` steps of a plan.
    Wait { plan: u64 },
}

/// The dependencies of the queries since [`ReadSet::start_recording`].
#[derive(Default)]
pub(crate) struct ReadSet {
    pub(super) is_recording: bool,
    keys: Vec<(PredicateId, IndexKey)>,
    /// With more than [`MAX_KEYS`] signals, the result depends on every signal.
    signals: Vec<u32>,
    /// Set when `keys` would exceed [`MAX_KEYS`]. Only whole predicates are recorded afterwards.
    is_coarse: bool,
    /// Whether a result used randomness or had a side effect, and so cannot be watched.
    pub(crate) is_volatile: bool,
}

const MAX_KEYS: usize = 16;

impl ReadSet {
    #[inline]
    pub(crate) fn start_recording(&mut self) {
        self.keys.clear();
        self.signals.clear();
        (self.is_recording, self.is_coarse, self.is_volatile) = (true, false, false);
    }

    #[inline]
    pub(crate) fn stop_recording(&mut self) {
        self.is_recording = false;
    }

    #[inline]
    pub(super) fn record_lookup(&mut self, predicate: PredicateId, key: IndexKey) {
        if !self.is_coarse && self.keys.len() == MAX_KEYS {
            self.is_coarse = true;
            self.keys.iter_mut().for_each(|read| read.1 = IndexKey::ANY);
            self.keys.sort_unstable_by_key(|read| read.0.0);
            self.keys.dedup();
        }
        let read = (predicate, if self.is_coarse { IndexKey::ANY } else { key });
        if !self.keys.contains(&read) {
            self.keys.push(read);
        }
    }

    /// Records that the result also depends on `signal`. See [`WatchIndex::notify_signal`].
    pub(crate) fn record_signal(&mut self, signal: u32) {
        if self.is_recording && self.signals.len() <= MAX_KEYS && !self.signals.contains(&signal) {
            self.signals.push(signal);
        }
    }

    /// Records that the result also depends on state that sends no change notifications.
    pub(crate) fn record_unwatchable_read(&mut self) {
        self.is_volatile |= self.is_recording;
    }
}

#[derive(Clone, Default)]
pub(crate) struct WatchIndex {
    watchers: FxHashMap<u64, SmallVec<Watcher, 1>>,
    /// For each predicate, the masks of its watched keys.
    masks: Vec<SmallVec<u32, 4>>,
    entry_count: usize,
    /// The watchers that a change has woken. The owning module drains this list.
    pub(crate) woken: Vec<Watcher>,
    /// Whether every watcher has been woken. The owning module resets this flag.
    pub(crate) is_all_woken: bool,
}

impl WatchIndex {
    /// Registers `watcher` for `reads`. `max_watcher_count` bounds the number of distinct watchers.
    pub(crate) fn register_watcher(
        &mut self,
        watcher: Watcher,
        reads: &ReadSet,
        max_watcher_count: usize,
    ) {
        // A woken watcher leaves stale entries under its other keys, so bound their number.
        if self.entry_count > 1024 + 4 * MAX_KEYS * max_watcher_count {
            return self.wake_all_watchers();
        }
        for &(predicate, key) in &reads.keys {
            let index = predicate.0 as usize;
            if self.masks.len() <= index {
                self.masks.resize(index + 1, SmallVec::new());
            }
            if !self.masks[index].contains(&key.mask) {
                self.masks[index].push(key.mask);
            }
            self.add_watcher(hash_lookup(predicate, key), watcher);
        }
        if reads.signals.len() > MAX_KEYS {
            return self.add_watcher(hash_signal(None), watcher);
        }
        for &signal in &reads.signals {
            self.add_watcher(hash_signal(Some(signal)), watcher);
        }
    }

    #[inline(always)]
    fn add_watcher(&mut self, hash: u64, watcher: Watcher) {
        let watchers = self.watchers.entry(hash).or_default();
        if !watchers.iter().rev().take(4).any(|registered| *registered == watcher) {
            watchers.push(watcher);
            self.entry_count += 1;
        }
    }

    /// Wakes the watchers whose keys match an added or removed ground fact with these `arguments`.
    #[inline]
    pub(super) fn notify_fact_change(&mut self, predicate: PredicateId, arguments: &[Term]) {
        let mask_count = self.masks.get(predicate.0 as usize).map_or(0, SmallVec::len);
        for index in 0..mask_count {
            let mask = self.masks[predicate.0 as usize][index];
            self.wake_watchers(hash_lookup(
                predicate,
                IndexKey::from_masked_arguments(mask, arguments),
            ));
        }
    }

    /// Wakes the watchers of `signal`, and the watchers of every signal.
    pub(crate) fn notify_signal(&mut self, signal: u32) {
        self.wake_watchers(hash_signal(Some(signal)));
        self.wake_watchers(hash_signal(None));
    }

    fn wake_watchers(&mut self, hash: u64) {
        if let Some(watchers) = self.watchers.remove(&hash) {
            self.entry_count -= watchers.len();
            self.woken.extend(watchers);
        }
    }

    pub(super) fn wake_all_watchers(&mut self) {
        *self = WatchIndex { is_all_woken: true, ..WatchIndex::default() };
    }
}

/// Returns the hash for the watchers of `signal`, or of every signal if it is `None`.
#[inline]
fn hash_signal(signal: Option<u32>) -> u64 {
    !signal.map_or(1 << 32, u64::from)
}

#[inline]
fn hash_lookup(predicate: PredicateId, key: IndexKey) -> u64 {
    u64::from(predicate.0 ^ key.mask.rotate_left(20)) << 32 | u64::from(key.hash)
}
