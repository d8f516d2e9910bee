//! The past events of a run. No log is kept: the requested rounds are run again.

use std::convert::Infallible;
use std::ops::RangeInclusive;

use super::{Debugger, ExecutionState, Timeline};
use crate::diagnostic::SourceMap;
use crate::runtime::{RoundError, RoundExecutor, Runner, Stop};
use crate::system::{Activity, Observer, Record, System};

impl Debugger {
    /// Visits every event of `rounds`, up to the current position. The second argument of `visit`
    /// is whether the event is from a change that the user made after that round; round 0 has only
    /// such events. Returns `false` if it was interrupted.
    pub fn history(
        &mut self,
        rounds: RangeInclusive<u64>,
        visit: &mut dyn FnMut(&Record, bool),
    ) -> bool {
        let (current, last_round) = (self.system.take_snapshot(), self.round.min(*rounds.end()));
        self.timeline
            .restore_snapshot(&mut self.system, rounds.start().saturating_sub(1).min(last_round));
        let (system, timeline) = (&mut self.system, &self.timeline);
        let mut executor = HistoryExecutor { system, timeline, rounds: &rounds, visit };
        let mut is_complete = Runner::with_last_round(last_round).run_from_start(&mut executor)
            == Ok(Stop::MaxRounds);
        if let ExecutionState::InsideRound { start, event_count } = &self.state
            && rounds.contains(&(self.round + 1))
        {
            self.system.restore_snapshot(start);
            is_complete &=
                self.system.run_until_event(*event_count, &mut EventVisitor(visit)).is_ok();
        }
        self.system.restore_snapshot(&current);
        is_complete
    }
}

/// Repeats completed rounds, with the user's changes.
struct HistoryExecutor<'a> {
    system: &'a mut System,
    timeline: &'a Timeline,
    rounds: &'a RangeInclusive<u64>,
    visit: &'a mut dyn FnMut(&Record, bool),
}

impl RoundExecutor for HistoryExecutor<'_> {
    type Break = Infallible;

    fn get_system(&self) -> &System {
        self.system
    }

    fn execute_round(&mut self) -> Result<Activity, RoundError<Infallible>> {
        let is_requested = self.rounds.contains(&(self.system.round() + 1));
        self.system.step(&mut is_requested.then_some(EventVisitor(self.visit)))?;
        // A change by the user may wake an idle system.
        Ok(Activity::Busy)
    }

    fn end_round(&mut self) -> Result<(), Infallible> {
        let round = self.system.round();
        if let Some(change) = self.timeline.get_changes().get(&round) {
            self.system.restore_snapshot(&change.snapshot);
            if self.rounds.contains(&round) {
                change.records.iter().for_each(|record| (self.visit)(record, true));
            }
        }
        Ok(())
    }

    fn skip_idle_rounds(&mut self, last_round: u64) {
        self.timeline.skip_idle_rounds(self.system, last_round);
    }
}

pub(super) struct EventVisitor<'a>(pub(super) &'a mut dyn FnMut(&Record, bool));

impl Observer for EventVisitor<'_> {
    fn wants_details(&self) -> bool {
        true
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        self.0(record, false);
    }
}
