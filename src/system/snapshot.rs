//! Snapshots of a system's state, and pausing within a round.

use super::call_log::RecordedEnvironment;
use super::host::RaisedEvent;
use super::{Activity, Environment, EnvironmentId, Observer, System, SystemState};
use crate::agent::Halt;

/// All state that determines the future behaviour of a system.
pub struct SystemSnapshot {
    state: SystemState,
    environments: Vec<Box<dyn Environment>>,
    pending_events: Vec<RaisedEvent>,
}

impl System {
    /// Copies the state. If an environment has no snapshots, its calls are recorded from now on,
    /// and are replayed after [`System::restore_snapshot`].
    pub fn take_snapshot(&mut self) -> SystemSnapshot {
        let ticking = &mut self.external.ticking;
        let environments =
            self.external.environments.iter_mut().enumerate().map(|(index, entry)| {
                entry.environment.snapshot().unwrap_or_else(|| {
                    // The call log records the state at the end of each round, so it needs ticks.
                    if let Err(insert_index) = ticking.binary_search_by_key(&index, |id| id.0) {
                        ticking.insert(insert_index, EnvironmentId(index));
                    }
                    RecordedEnvironment::wrap_environment(&mut entry.environment)
                })
            });
        let environments = environments.collect();
        SystemSnapshot {
            state: self.state.clone(),
            environments,
            pending_events: self.external.pending_events.clone(),
        }
    }

    /// Restores an earlier or later `snapshot` of this system.
    pub fn restore_snapshot(&mut self, snapshot: &SystemSnapshot) {
        self.state.clone_from(&snapshot.state);
        self.external.pending_events.clone_from(&snapshot.pending_events);
        for (entry, saved) in self.external.environments.iter_mut().zip(&snapshot.environments) {
            if let Some(copy) = saved.snapshot() {
                entry.environment = copy;
            }
        }
    }

    /// Runs a round up to the end of the transition that emits event number `event_count`. Returns
    /// `None` if the round is incomplete: the state can then be read, but the run can continue only
    /// from a snapshot.
    pub(crate) fn run_until_event(
        &mut self,
        event_count: usize,
        observer: &mut dyn Observer,
    ) -> Result<Option<Activity>, Box<Halt>> {
        self.context.hooks.events_before_pause = event_count;
        let result = self.step(observer);
        let is_due =
            std::mem::replace(&mut self.context.hooks.events_before_pause, usize::MAX) == 0;
        match result {
            Err(halt) if is_due && halt.is_interruption() && !self.is_interrupted() => Ok(None),
            result => result.map(Some),
        }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.settings.interrupt.load(std::sync::atomic::Ordering::Relaxed)
    }
}
