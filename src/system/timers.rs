//! Waking agents whose timeout is due, and skipping the idle rounds before that.

use super::{AgentId, ExternalResources, System, SystemState};

impl SystemState {
    /// Wakes the agents whose timeout is due.
    #[inline(always)]
    pub(super) fn fire_timers(&mut self) {
        while !self.timers.is_empty()
            && let Some(&(round, id)) = self.timers.first()
            && round <= self.round
        {
            self.timers.pop_first();
            self.wake_agent(id);
        }
    }

    /// Schedules the next timeout of agent `id`. It is called after an idle cycle.
    #[inline]
    pub(super) fn set_timer(&mut self, id: AgentId) {
        if let Some(round) =
            self.agents[id.0 as usize].root.get_next_timer().filter(|round| *round > self.round)
        {
            self.timers.insert((round, id));
        }
    }

    /// Returns the round of the next timeout, and discards stale timers before it.
    #[inline(always)]
    pub(crate) fn find_next_timer(&mut self) -> Option<u64> {
        while let Some(&(round, id)) = self.timers.first() {
            if self.agents[id.0 as usize].root.get_next_timer() == Some(round) {
                return Some(round);
            }
            self.timers.pop_first();
        }
        None
    }
}

impl System {
    /// If only timeouts are pending, advances the round counter to just before the next one, at
    /// most to `last_round`. No round is skipped if an environment ticks.
    #[inline(always)]
    pub fn skip_idle_rounds(&mut self, last_round: u64) {
        let state = &mut self.state;
        if !state.timers.is_empty()
            && state.scheduled.is_empty()
            && state.messages.is_empty()
            && state.started_count == state.agents.len()
            && let Some(due_round) = state.find_next_timer()
        {
            self.skip_rounds_before(due_round, last_round);
        }
    }

    /// As [`System::skip_idle_rounds`], given that no agent runs before `due_round`.
    pub(crate) fn skip_rounds_before(&mut self, due_round: u64, last_round: u64) {
        let ExternalResources { script, pending_events, ticking, .. } = &self.external;
        let has_work = self.state.has_requests() || !pending_events.is_empty();
        if !(self.is_halted() || has_work) && ticking.is_empty() {
            let round = &mut self.state.round;
            let next_edit = script.get(script.partition_point(|edit| edit.round <= *round));
            let due_round = next_edit.map_or(due_round, |edit| due_round.min(edit.round));
            *round = last_round.min(due_round.saturating_sub(1)).max(*round);
        }
    }
}
