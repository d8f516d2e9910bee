//! Caches the latest events of a run, so that a step does not have to run earlier rounds again.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::protocol::CommandOutput;
use super::run::{AdvanceMode, EventItem, InspectedRun};

/// The capacity of the cache. The oldest round is evicted first.
pub(super) const MAX_EVENTS: usize = 100_000;
/// The approximate number of module cycles whose events are fetched after a seek.
const FETCH_AGENT_CYCLES: u64 = 2000;

/// The events of a range of rounds.
#[derive(Default)]
pub(super) struct EventCache {
    events: VecDeque<EventItem>,
    /// The cached rounds, or `None` if the cache is invalid.
    rounds: Option<RangeInclusive<u64>>,
    /// The latest round that had more than `MAX_EVENTS` events, of which the first were evicted.
    truncated_round: Option<u64>,
}

impl EventCache {
    /// Caches the events of `rounds`, or of as many of the latest as fit.
    pub(super) fn fetch_rounds(
        run: &mut dyn InspectedRun,
        rounds: RangeInclusive<u64>,
    ) -> EventCache {
        let mut cache = EventCache { rounds: Some(rounds.clone()), ..EventCache::default() };
        let is_complete = run.visit_history(rounds, &mut |event| cache.push_event(event));
        if is_complete { cache } else { EventCache::default() }
    }

    /// Returns the number of rounds to fetch before the current round.
    pub(super) fn compute_window(run: &dyn InspectedRun) -> u64 {
        FETCH_AGENT_CYCLES
            / run.iter_modules().take(FETCH_AGENT_CYCLES as usize + 1).count().max(1) as u64
    }

    /// Returns whether `round` is cached, with enough earlier rounds or events.
    fn covers_round(&self, round: u64, window: u64) -> bool {
        self.rounds.as_ref().is_some_and(|rounds| {
            rounds.contains(&round)
                && (*rounds.start() <= round.saturating_sub(window / 4)
                    || self.find_round_start(round) > MAX_EVENTS / 8)
        })
    }

    /// Refetches the cache unless it covers the current round.
    pub(super) fn ensure_current_round(&mut self, run: &mut dyn InspectedRun) {
        let (current_round, window) =
            (run.get_position().get_current_round(), EventCache::compute_window(run));
        if !self.covers_round(current_round, window) {
            *self =
                EventCache::fetch_rounds(run, current_round.saturating_sub(window)..=current_round);
        }
    }

    /// Advances `run` and caches its events. Returns whether the run can continue.
    pub(super) fn advance_run(
        &mut self,
        run: &mut dyn InspectedRun,
        mode: AdvanceMode,
        output: &mut CommandOutput,
    ) -> bool {
        let start_round = run.get_position().round;
        let can_continue =
            run.advance_and_visit_events(mode, &mut |event| self.push_event(event), output);
        let position = run.get_position();
        // The events of a reapplied user change are not visited, so the cache is incomplete.
        let advanced_rounds = start_round + 1..=position.round;
        if position.changes.iter().any(|(round, _)| advanced_rounds.contains(round)) {
            *self = EventCache::default();
        }
        self.truncate_after_round(position.get_current_round());
        can_continue
    }

    /// Seeks `run` to the end of `round`, and updates the cache.
    pub(super) fn seek_round(
        &mut self,
        run: &mut dyn InspectedRun,
        round: u64,
        output: &mut CommandOutput,
    ) {
        let window = EventCache::compute_window(run);
        if round < run.get_position().get_current_round() && self.covers_round(round, window) {
            run.seek_round(round, output);
            let current_round = run.get_position().get_current_round();
            return if current_round <= round {
                self.truncate_after_round(current_round)
            } else {
                *self = EventCache::default()
            };
        }
        // The seek executes the last `window` rounds anyway, so their events are cached.
        *self = EventCache::default();
        let Some(base_round) = round.checked_sub(window + 1) else {
            return run.seek_round(round, output);
        };
        run.seek_round(base_round, output);
        if output.0.is_empty() && run.get_position().round == base_round {
            self.rounds = Some(base_round + 1..=base_round);
            self.advance_run(run, AdvanceMode::ToRound(round), output);
        }
    }

    fn truncate_after_round(&mut self, last_round: u64) {
        self.rounds = self.rounds.take().map(|rounds| *rounds.start()..=last_round);
        self.events.truncate(self.events.partition_point(|event| event.get_round() <= last_round));
    }

    fn push_event(&mut self, event: EventItem) {
        let round = event.get_round();
        self.events.push_back(event);
        if self.events.len() <= MAX_EVENTS {
            return;
        }
        let oldest_round = self.events[0].get_round();
        let first_round = if oldest_round < round {
            self.events.drain(..self.find_round_start(oldest_round + 1));
            oldest_round + 1
        } else {
            self.events.pop_front();
            *self.truncated_round.insert(round)
        };
        self.rounds = self.rounds.take().map(|rounds| first_round..=*rounds.end());
    }

    /// Returns the first cached round, if its first events have been evicted.
    pub(super) fn get_truncated_round(&self) -> Option<u64> {
        self.truncated_round.filter(|round| self.get_first_round() == Some(*round))
    }

    pub(super) fn get_first_round(&self) -> Option<u64> {
        self.rounds.as_ref().map(|rounds| *rounds.start())
    }

    pub(super) fn iter_round_events(
        &self,
        round: u64,
    ) -> impl DoubleEndedIterator<Item = &EventItem> {
        self.events
            .range(self.find_round_start(round)..self.find_round_start(round.saturating_add(1)))
    }

    /// Returns the index of the first event of `round`.
    pub(super) fn find_round_start(&self, round: u64) -> usize {
        self.events.partition_point(|event| event.get_round() < round)
    }

    pub(super) fn get_events(&self) -> &VecDeque<EventItem> {
        &self.events
    }
}
