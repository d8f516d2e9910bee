//! The snapshots from which any earlier round is reached by running forwards.
//!
//! Runs are deterministic, so the snapshot schedule affects only how long rewinding takes.
//! Invariant: the state after each user change is stored, so a replay never reapplies a change.

use std::collections::BTreeMap;
use std::time::Duration;

use super::checkpoints::Checkpoints;
use crate::system::{Record, System, SystemSnapshot};

const MAX_SNAPSHOTS: usize = 256;

pub(super) struct Timeline {
    /// Snapshots at the end of some rounds, before any user change in that round.
    checkpoints: Checkpoints<SystemSnapshot>,
    changes: BTreeMap<u64, ChangeSet>,
    pub(super) furthest_round: u64,
}

/// The user's changes after one round.
pub(super) struct ChangeSet {
    pub(super) snapshot: SystemSnapshot,
    pub(super) descriptions: Vec<String>,
    pub(super) records: Vec<Record>,
    /// The sets of this and later rounds that this set replaced. `undo_changes` restores them.
    replaced: BTreeMap<u64, ChangeSet>,
}

impl Timeline {
    pub(super) fn new(system: &mut System) -> Timeline {
        let furthest_round = system.round();
        let checkpoints =
            Checkpoints::new(MAX_SNAPSHOTS, furthest_round, || system.take_snapshot());
        Timeline { checkpoints, changes: BTreeMap::new(), furthest_round }
    }

    /// Records that a round took `duration`. An idle round, which ends a run, is never saved, so
    /// that a restored snapshot can always continue.
    pub(super) fn record_round(&mut self, system: &mut System, duration: Duration, is_idle: bool) {
        self.furthest_round = self.furthest_round.max(system.round());
        if !is_idle {
            self.checkpoints.record_round(system.round(), duration, || system.take_snapshot());
        }
    }

    /// Advances the round counter over idle rounds. Stops before `last_round`, and before the next
    /// round that has a user change.
    pub(super) fn skip_idle_rounds(&self, system: &mut System, last_round: u64) {
        let change_set = self.changes.range(system.round() + 1..).next();
        let next_round = change_set.map_or(last_round, |(round, _)| last_round.min(*round));
        system.skip_idle_rounds(next_round - 1);
    }

    /// Returns the latest snapshot at or before `round`, with its round.
    pub(super) fn find_latest_snapshot(&self, round: u64) -> (u64, &SystemSnapshot) {
        let saved = self.checkpoints.find_latest_checkpoint(round);
        let change_set =
            self.changes.range(..=round).next_back().filter(|entry| *entry.0 >= saved.0);
        change_set.map_or(saved, |(round, change_set)| (*round, &change_set.snapshot))
    }

    /// Restores `system` from the latest snapshot at or before `round`.
    pub(super) fn restore_snapshot(&mut self, system: &mut System, round: u64) {
        system.restore_snapshot(self.find_latest_snapshot(round).1);
        self.checkpoints.reset_timer();
    }

    pub(super) fn get_changes(&self) -> &BTreeMap<u64, ChangeSet> {
        &self.changes
    }

    /// Stores the state after a change, and moves any later changes to `ChangeSet::replaced`.
    pub(super) fn record_change(
        &mut self,
        system: &mut System,
        description: Option<String>,
        mut records: Vec<Record>,
    ) {
        let (round, snapshot) = (system.round(), system.take_snapshot());
        let mut descriptions = Vec::from_iter(description);
        let mut replaced = self.changes.split_off(&round);
        if let Some(earlier) = replaced.get(&round) {
            descriptions.splice(0..0, earlier.descriptions.iter().cloned());
            records.splice(0..0, earlier.records.iter().cloned());
        }
        if replaced.len() == 1
            && let Some(earlier) = replaced.remove(&round)
        {
            replaced = earlier.replaced;
        }
        self.changes.insert(round, ChangeSet { snapshot, descriptions, records, replaced });
        self.checkpoints.discard_after_round(round);
        self.furthest_round = round;
    }

    /// Removes the latest changes at or before `round` and all later ones, and restores those that
    /// they replaced. Returns their round, and the descriptions of the removed changes.
    pub(super) fn undo_changes(&mut self, round: u64) -> Option<(u64, Vec<String>)> {
        let round = *self.changes.range(..=round).next_back()?.0;
        let mut removed = self.changes.split_off(&round);
        self.changes.append(&mut removed.get_mut(&round)?.replaced);
        self.checkpoints.discard_after_round(round);
        self.furthest_round =
            self.changes.keys().fold(round, |furthest_round, later| furthest_round.max(*later));
        let restored_count = self.changes.get(&round).map_or(0, |kept| kept.descriptions.len());
        let descriptions = removed.into_values().flat_map(|change_set| change_set.descriptions);
        Some((round, descriptions.skip(restored_count).collect()))
    }

    /// Returns whether the latest changes replaced others, which undoing them restores.
    pub(super) fn has_replaced_changes(&self) -> bool {
        self.changes.last_key_value().is_some_and(|(_, change_set)| !change_set.replaced.is_empty())
    }

    pub(super) fn count_snapshots(&self) -> usize {
        self.checkpoints.len() + self.changes.len()
    }
}
