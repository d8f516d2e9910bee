//! Keeps traversals polynomial on terms that share subterms.
//!
//! After `X1 = f(X0, X0), X2 = f(X1, X1), ...`, a tree traversal takes exponential time. Only
//! terms with several compound arguments cause this, so results are cached only where a traversal
//! recurses into a compound argument.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Smaller traversals are faster without a cache.
const MIN_LOOKUP_COUNT: u32 = 10_000;

/// The results of one traversal, keyed by the addresses of compounds that outlive it.
pub(super) struct SubtermCache<K, V = ()> {
    lookup_count: u32,
    results: Option<Box<FxHashMap<K, V>>>,
}

impl<K: Hash + Eq, V> SubtermCache<K, V> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        SubtermCache { lookup_count: 0, results: None }
    }

    #[inline]
    pub(super) fn get_result(&mut self, key: &K) -> Option<&V> {
        self.lookup_count = self.lookup_count.saturating_add(1);
        self.results.as_ref()?.get(key)
    }

    #[inline]
    pub(super) fn insert_result_with(&mut self, key: K, make_result: impl FnOnce() -> V) {
        if self.lookup_count >= MIN_LOOKUP_COUNT {
            self.results.get_or_insert_default().insert(key, make_result());
        }
    }
}

impl<K: Hash + Eq> SubtermCache<K> {
    /// Records a visit to `key`. Returns false only if `key` has been visited before.
    #[inline]
    pub(super) fn record_visit(&mut self, key: K) -> bool {
        let is_new = self.get_result(&key).is_none();
        self.insert_result_with(key, || ());
        is_new
    }
}
