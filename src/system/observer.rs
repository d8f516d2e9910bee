//! The observer interface to the events of a run.

use super::{AgentId, System};
use crate::agent::{Event, ThreadContext};
use crate::diagnostic::SourceMap;
use crate::term::Atom;

/// An event with its round, agent and module.
#[derive(Clone, Debug)]
pub struct Record {
    /// The round number, starting at 1; 0 during startup.
    pub round: u64,
    /// The agent that owns the module.
    pub agent: AgentId,
    /// The full name of the module.
    pub module: Atom,
    /// The event.
    pub event: Event,
}

/// Reads the event stream of a run.
pub trait Observer {
    /// Whether all events are required. Otherwise only output and warning events are constructed.
    fn wants_details(&self) -> bool {
        false
    }

    /// Receives the next event. `files` resolves the spans in `record`.
    fn observe(&mut self, record: &Record, files: &SourceMap);

    /// Receives the system after startup, after each round (even an aborted one), and after each
    /// range of skipped rounds. The run loop calls it, for example in `runtime::drive`.
    fn end_round(&mut self, _system: &System) {}
}

/// Passes the events that `context` has buffered for `agent` to `observer`.
pub(super) fn report_events(
    context: &mut ThreadContext,
    round: u64,
    agent: AgentId,
    files: &SourceMap,
    observer: &mut dyn Observer,
) {
    context.hooks.events_before_pause =
        context.hooks.events_before_pause.saturating_sub(context.events.len());
    for (module, event) in context.events.drain(..) {
        observer.observe(&Record { round, agent, module, event }, files);
    }
}

/// Discards all events.
impl Observer for () {
    fn observe(&mut self, _: &Record, _: &SourceMap) {}
}

/// Collects all events.
impl Observer for Vec<Record> {
    fn wants_details(&self) -> bool {
        true
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        self.push(record.clone());
    }
}

/// Forwards to the observer, if there is one.
impl<O: Observer> Observer for Option<O> {
    fn wants_details(&self) -> bool {
        self.as_ref().is_some_and(O::wants_details)
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        if let Some(observer) = self {
            observer.observe(record, files);
        }
    }

    #[inline(always)]
    fn end_round(&mut self, system: &System) {
        if let Some(observer) = self {
            observer.end_round(system);
        }
    }
}

/// Forwards to both observers. If either requests details, both receive them.
impl<A: Observer, B: Observer> Observer for (A, B) {
    fn wants_details(&self) -> bool {
        self.0.wants_details() || self.1.wants_details()
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        self.0.observe(record, files);
        self.1.observe(record, files);
    }

    #[inline(always)]
    fn end_round(&mut self, system: &System) {
        self.0.end_round(system);
        self.1.end_round(system);
    }
}
