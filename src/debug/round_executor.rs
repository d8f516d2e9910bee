//! Executes rounds under the debugger.
//!
//! A round cannot be resumed from its middle. To show one more transition, the round is run again
//! from its start and paused later.

use std::time::Instant;

use super::view::get_event_span;
use super::{Breakpoint, Debugger, ExecutionState, Pause, forward_records};
use crate::agent::Event;
use crate::diagnostic::{SourceMap, Span};
use crate::runtime::{RoundError, RoundExecutor, attach_abort_reason};
use crate::system::{Activity, AgentId, Observer, Record, System};

/// The maximum number of events that are buffered before they are forwarded to the observer.
/// The buffer is discarded if the round is interrupted, because that round is undone.
const MAX_BUFFERED_EVENTS: usize = 4096;

/// When to pause before the last round.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PauseCondition {
    Never,
    AtBreakpoint,
    AfterTransition,
}

pub(super) struct DebugExecutor<'a> {
    debugger: &'a mut Debugger,
    condition: PauseCondition,
    observer: &'a mut dyn Observer,
    /// Reused by every round.
    buffer: Vec<Record>,
    /// The pause that is due once the current round has ended.
    pending_pause: Option<Pause>,
}

impl<'a> DebugExecutor<'a> {
    pub(super) fn new(
        debugger: &'a mut Debugger,
        condition: PauseCondition,
        observer: &'a mut dyn Observer,
    ) -> DebugExecutor<'a> {
        DebugExecutor { debugger, condition, observer, buffer: Vec::new(), pending_pause: None }
    }

    /// Runs the next round from its start, and forwards all events but the first `reported_count`.
    /// With `event_limit`, pauses after the transition that reaches that many events.
    fn run_round(
        &mut self,
        reported_count: usize,
        event_limit: Option<usize>,
    ) -> Result<Activity, RoundError<Pause>> {
        let (debugger, start_time) = (&mut *self.debugger, Instant::now());
        let next_state = ExecutionState::BetweenRounds { is_idle: false };
        let start = match std::mem::replace(&mut debugger.state, next_state) {
            ExecutionState::InsideRound { start, .. } => {
                debugger.system.restore_snapshot(&start);
                Some(start)
            }
            _ => event_limit.map(|_| Box::new(debugger.system.take_snapshot())),
        };
        let is_checked = self.condition == PauseCondition::AtBreakpoint && event_limit.is_none();
        let breakpoints = if is_checked { &debugger.breakpoints[..] } else { &[] };
        let mut filter = EventFilter {
            counts_events: start.is_some() || !breakpoints.is_empty(),
            observer: self.observer,
            buffer: &mut self.buffer,
            breakpoints,
            reported_count,
            event_count: 0,
            transition_span: None,
            hit: None,
        };
        let result = match event_limit {
            Some(limit) => debugger.system.run_until_event(limit, &mut filter),
            None => debugger.system.step(&mut filter).map(Some),
        };
        let EventFilter { event_count, hit, .. } = filter;
        let result = result.map_err(|halt| attach_abort_reason(&debugger.system, halt));
        if hit.is_some() || !result.as_ref().is_err_and(|halt| halt.is_interruption()) {
            forward_records(&self.buffer, debugger.files(), self.observer);
        }
        self.buffer.clear();
        if hit.is_some() {
            match start {
                Some(start) => debugger.state = ExecutionState::InsideRound { start, event_count },
                None => debugger.rewind_to_round(debugger.round),
            }
            self.pending_pause = hit;
            return self.run_round(event_count, Some(event_count));
        }
        if self.condition == PauseCondition::AfterTransition && event_count > reported_count {
            self.pending_pause = Some(Pause::Arrived);
        }
        let activity = result?;
        if let (None, Some(start)) = (activity, start) {
            debugger.state = ExecutionState::InsideRound { start, event_count };
            return Err(RoundError::Break(self.pending_pause.take().unwrap_or(Pause::Arrived)));
        }
        let is_idle = activity == Some(Activity::Idle);
        debugger.round = debugger.system.round();
        debugger.timeline.record_round(&mut debugger.system, start_time.elapsed(), is_idle);
        debugger.state = ExecutionState::BetweenRounds { is_idle };
        if debugger.timeline.get_changes().contains_key(&debugger.round) {
            debugger.restore_snapshot(debugger.round);
        }
        Ok(if debugger.is_idle() { Activity::Idle } else { Activity::Busy })
    }
}

impl RoundExecutor for DebugExecutor<'_> {
    type Break = Pause;

    fn get_system(&self) -> &System {
        &self.debugger.system
    }

    fn get_round_count(&self) -> u64 {
        self.debugger.round
    }

    fn execute_round(&mut self) -> Result<Activity, RoundError<Pause>> {
        let reported_count = match self.debugger.state {
            ExecutionState::InsideRound { event_count, .. } => event_count,
            _ => 0,
        };
        let is_single_transition = self.condition == PauseCondition::AfterTransition;
        self.run_round(reported_count, is_single_transition.then_some(reported_count + 1))
    }

    fn end_round(&mut self) -> Result<(), Pause> {
        self.observer.end_round(&self.debugger.system);
        Ok(())
    }

    fn check_round(&mut self, activity: Activity) -> Result<Activity, Pause> {
        self.pending_pause.take().map_or(Ok(activity), Err)
    }

    fn skip_idle_rounds(&mut self, last_round: u64) {
        let Debugger { timeline, system, round, .. } = self.debugger;
        timeline.skip_idle_rounds(system, last_round);
        *round = system.round();
    }
}

/// Forwards the unreported events of a round, up to the first that hits a breakpoint.
struct EventFilter<'a> {
    observer: &'a mut dyn Observer,
    buffer: &'a mut Vec<Record>,
    breakpoints: &'a [(u32, Breakpoint)],
    /// Whether `event_count` must be comparable between two executions of the round.
    counts_events: bool,
    reported_count: usize,
    event_count: usize,
    /// The step or rule of the current transition, with its agent.
    transition_span: Option<(AgentId, Span)>,
    hit: Option<Pause>,
}

impl Observer for EventFilter<'_> {
    fn wants_details(&self) -> bool {
        self.counts_events || self.observer.wants_details()
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        if self.hit.is_some() {
            return;
        }
        self.event_count += 1;
        if self.event_count <= self.reported_count {
            return;
        }
        if self.buffer.len() == MAX_BUFFERED_EVENTS {
            forward_records(self.buffer, files, self.observer);
            self.buffer.clear();
        }
        self.buffer.push(record.clone());
        if self.breakpoints.is_empty() {
            return;
        }
        let earlier_span = self.transition_span.filter(|(agent, _)| *agent == record.agent);
        let span = get_event_span(&record.event).or(earlier_span.map(|(_, span)| span));
        let span = span.filter(|_| !matches!(record.event, Event::Taken { .. }));
        self.transition_span = span.map(|span| (record.agent, span));
        let hit = self.breakpoints.iter().find(|(_, breakpoint)| breakpoint.matches_record(record));
        if let Some(&(number, _)) = hit {
            self.hit = Some(Pause::Breakpoint { number, record: Box::new(record.clone()), span });
        }
    }
}
