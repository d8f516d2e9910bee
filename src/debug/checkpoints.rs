//! A bounded set of saved states, densest near the current round.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The minimum running time between two checkpoints.
const MIN_INTERVAL: Duration = Duration::from_millis(8);
/// The running time between two checkpoints is at least this multiple of `save_cost`.
const COST_RATIO: u32 = 4;
/// Bounds the sum of the save times, which are a proxy for memory use.
const MAX_TOTAL_COST: Duration = Duration::from_millis(100);
const MIN_CAPACITY: usize = 8;

pub(super) struct Checkpoints<T> {
    first: (u64, T),
    later: BTreeMap<u64, T>,
    max_capacity: usize,
    /// The running time since the last checkpoint was saved or restored.
    time_since_save: Duration,
    save_cost: Duration,
}

impl<T> Checkpoints<T> {
    /// Saves the state after `round` as the first checkpoint, which is never evicted.
    pub(super) fn new(
        max_capacity: usize,
        round: u64,
        save_state: impl FnOnce() -> T,
    ) -> Checkpoints<T> {
        let start_time = Instant::now();
        let (first, save_cost) = ((round, save_state()), start_time.elapsed());
        let time_since_save = Duration::ZERO;
        Checkpoints { first, later: BTreeMap::new(), max_capacity, time_since_save, save_cost }
    }

    /// Records that `round` took `duration`, and calls `save_state` if a checkpoint is due.
    #[inline]
    pub(super) fn record_round(
        &mut self,
        round: u64,
        duration: Duration,
        save_state: impl FnOnce() -> T,
    ) {
        self.time_since_save += duration;
        if self.time_since_save < MIN_INTERVAL.max(self.save_cost * COST_RATIO) {
            return;
        }
        let start_time = Instant::now();
        self.later.insert(round, save_state());
        // The estimate at most doubles, since one slow save is usually scheduling noise.
        self.save_cost = start_time.elapsed().min(self.save_cost * 2).max(Duration::from_micros(1));
        self.reset_timer();
        let capacity = MAX_TOTAL_COST.div_duration_f64(self.save_cost) as usize;
        while self.len() > capacity.clamp(MIN_CAPACITY, self.max_capacity) {
            self.evict_checkpoint(round);
        }
    }

    /// Call this when the current state equals a checkpoint.
    pub(super) fn reset_timer(&mut self) {
        self.time_since_save = Duration::ZERO;
    }

    /// Evicts the checkpoint that leaves the smallest gap relative to its distance from
    /// `current_round`, so that gaps grow with that distance.
    fn evict_checkpoint(&mut self, current_round: u64) {
        let rounds: Vec<u64> =
            [self.first.0].into_iter().chain(self.later.keys().copied()).collect();
        let relative_gap = |window: &[u64]| {
            (window[2] - window[0]) as f64 / window[1].abs_diff(current_round) as f64
        };
        if let Some(window) = rounds
            .windows(3)
            .min_by(|left, right| relative_gap(left).total_cmp(&relative_gap(right)))
        {
            self.later.remove(&window[1]);
        }
    }

    /// Returns the latest checkpoint at or before `round`, or else the first checkpoint.
    pub(super) fn find_latest_checkpoint(&self, round: u64) -> (u64, &T) {
        let later = self.later.range(..=round).next_back();
        later.map_or((self.first.0, &self.first.1), |(round, state)| (*round, state))
    }

    pub(super) fn discard_after_round(&mut self, round: u64) {
        self.later.retain(|saved_round, _| *saved_round <= round);
    }

    pub(super) fn len(&self) -> usize {
        1 + self.later.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn count_is_bounded_and_gaps_grow_with_distance_from_current_round() {
        let mut checkpoints = Checkpoints::new(32, 0, || ());
        (1..=10_000)
            .for_each(|round| checkpoints.record_round(round, Duration::from_secs(9), || ()));
        assert!(checkpoints.len() <= 32);
        for distance in [1, 10, 100, 1000] {
            let round = 10_000 - distance;
            assert!(
                round - checkpoints.find_latest_checkpoint(round).0 <= 10 * distance,
                "{distance}"
            );
        }
    }
}
