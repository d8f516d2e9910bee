//! Snapshots of an environment that cannot be cloned: its calls are recorded and replayed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::{ActionError, Activity, Actor, AgentId, Drawing, Environment, Events, Fault, Tick};
use crate::term::Term;

/// An environment proxy that reads a shared [`CallLog`] at `position`.
#[derive(Clone)]
pub(super) struct RecordedEnvironment {
    log: Arc<Mutex<CallLog>>,
    position: usize,
}

struct CallLog {
    environment: Box<dyn Environment>,
    entries: Vec<(LoggedCall, LoggedResult, Events)>,
    /// The log position, state and drawing at the end of each round that changed them.
    views: Vec<(usize, Value, Option<Drawing>)>,
    last_view_position: Option<usize>,
    needs_ticks: bool,
}

impl CallLog {
    fn record_view(&mut self) {
        let position = self.entries.len();
        if self.last_view_position.replace(position) != Some(position) {
            let (state, drawing) = (self.environment.state(), self.environment.drawing());
            if self.views.last().is_none_or(|last| (&last.1, &last.2) != (&state, &drawing)) {
                self.views.push((position, state, drawing));
            }
        }
    }

    /// Returns the last view that was recorded at or before `position`.
    fn find_view(&self, position: usize) -> Option<&(usize, Value, Option<Drawing>)> {
        self.views[..self.views.partition_point(|view| view.0 <= position)].last()
    }
}

#[derive(PartialEq)]
enum LoggedCall {
    Register(AgentId),
    Perform(AgentId, Term),
    Tick(u64),
    Edit(Term),
}

type LoggedResult = Result<Option<Term>, ActionError>;

/// A placeholder environment, in which every action succeeds without a result.
pub(crate) struct NullEnvironment;

impl Environment for NullEnvironment {
    fn perform(&mut self, _: Actor<'_>, _: &Term, _: &mut Events) -> LoggedResult {
        Ok(None)
    }
}

impl RecordedEnvironment {
    /// Replaces the environment in `slot` with a recording proxy, and returns a snapshot of it.
    pub(super) fn wrap_environment(slot: &mut Box<dyn Environment>) -> Box<dyn Environment> {
        let environment = std::mem::replace(slot, Box::new(NullEnvironment));
        let (needs_ticks, (entries, views, last_view_position)) =
            (environment.wants_ticks(), Default::default());
        let mut log = CallLog { environment, entries, views, last_view_position, needs_ticks };
        log.record_view();
        let recorded = RecordedEnvironment { log: Arc::new(Mutex::new(log)), position: 0 };
        *slot = Box::new(recorded.clone());
        Box::new(recorded)
    }

    fn lock_log(&self) -> MutexGuard<'_, CallLog> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the log if `position` is its end, so that the inner environment's state applies.
    fn lock_log_if_current(&self) -> Option<MutexGuard<'_, CallLog>> {
        Some(self.lock_log()).filter(|log| log.entries.len() == self.position)
    }

    fn record_or_replay_call(
        &mut self,
        call: LoggedCall,
        events: &mut Events,
        execute: impl FnOnce(&mut dyn Environment, &mut Events) -> LoggedResult,
    ) -> LoggedResult {
        let mut log = self.lock_log();
        if log.entries.len() == self.position {
            let mut raised = Events::default();
            let result = execute(&mut *log.environment, &mut raised);
            // A refused edit is not logged, since a replay does not repeat it.
            if matches!((&call, &result), (LoggedCall::Edit(_), Err(_))) {
                return result;
            }
            log.entries.push((call, result, raised));
        } else if log.entries[self.position].0 != call {
            let fault = "this call differs from the recorded call, and the environment has no snapshots\n\
                 to run different actions, restart with `:reload`";
            return Err(Fault(fault.into()).into());
        }
        let (_, result, raised) = &log.entries[self.position];
        events.0.extend_from_slice(&raised.0);
        let result = result.clone();
        drop(log);
        self.position += 1;
        result
    }
}

impl Environment for RecordedEnvironment {
    fn register(&mut self, agent: Actor<'_>, events: &mut Events) -> Result<(), Fault> {
        let result =
            self.record_or_replay_call(LoggedCall::Register(agent.id), events, |inner, events| {
                Ok(inner.register(agent, events).map(|()| None)?)
            });
        result.map(drop).map_err(|error| Fault(error.to_string()))
    }

    fn perform(&mut self, agent: Actor<'_>, action: &Term, events: &mut Events) -> LoggedResult {
        let call = LoggedCall::Perform(agent.id, action.clone());
        self.record_or_replay_call(call, events, |inner, events| {
            inner.perform(agent, action, events)
        })
    }

    fn tick(&mut self, tick: Tick, events: &mut Events) -> Result<Activity, Fault> {
        let mut result = Ok(None);
        if self.lock_log().needs_ticks {
            // The log encodes `Busy` as `Some(true)` and `Idle` as `None`.
            result = self.record_or_replay_call(
                LoggedCall::Tick(tick.round),
                events,
                |inner, events| {
                    Ok((inner.tick(tick, events)? == Activity::Busy).then_some(Term::TRUE))
                },
            );
        }
        if let Some(mut log) = self.lock_log_if_current() {
            log.record_view();
        }
        let result = result.map_err(|error| Fault(error.to_string()))?;
        Ok(if result.is_some() { Activity::Busy } else { Activity::Idle })
    }

    fn edit(&mut self, edit: &Term, events: &mut Events) -> Result<(), ActionError> {
        let call = LoggedCall::Edit(edit.clone());
        self.record_or_replay_call(call, events, |inner, events| {
            inner.edit(edit, events).map(|()| None)
        })
        .map(drop)
    }

    fn state(&self) -> Value {
        let current = self.lock_log_if_current().map(|log| log.environment.state());
        current
            .or_else(|| Some(self.lock_log().find_view(self.position)?.1.clone()))
            .unwrap_or_default()
    }

    fn drawing(&self) -> Option<Drawing> {
        let current = self.lock_log_if_current().map(|log| log.environment.drawing());
        current.unwrap_or_else(|| self.lock_log().find_view(self.position)?.2.clone())
    }

    fn fault(&self) -> Option<Fault> {
        self.lock_log_if_current()?.environment.fault()
    }

    fn is_never_wrapped(&self, action: &Term) -> bool {
        self.lock_log().environment.is_never_wrapped(action)
    }

    fn snapshot(&self) -> Option<Box<dyn Environment>> {
        Some(Box::new(self.clone()))
    }
}
