//! Dropping stopped agents, so that a run can spawn under new names without bound.
//!
//! Invariant: dropping stopped agents changes neither the behaviour nor the order of the others.

use super::{AgentEntry, AgentId, AgentStatus, SystemState};

/// After this many stops, the stopped agents become [`AgentStatus::Expired`].
const STOPS_PER_SWEEP: usize = 10_000;

#[derive(Clone, Default)]
pub(super) struct StoppedAgents {
    /// The agents that were stopped since the last sweep. Some may have been spawned again.
    recent: Vec<AgentId>,
    /// Whether there was a sweep since agents were last dropped.
    has_expired: bool,
}

impl SystemState {
    pub(super) fn record_stop(&mut self, id: AgentId) {
        self.stopped.recent.push(id);
        if self.stopped.recent.len() == STOPS_PER_SWEEP {
            for id in self.stopped.recent.drain(..) {
                let agent = &mut self.agents[id.0 as usize];
                // An agent with an environment never expires: the environment stores its ID.
                if agent.is_stopped() && agent.template.environments.is_empty() {
                    agent.status = AgentStatus::Expired;
                }
            }
            self.stopped.has_expired = true;
        }
    }

    /// Drops the expired agents, if there are any, and returns the new IDs, indexed by old ID.
    pub(super) fn drop_expired_agents(&mut self) -> Option<Vec<Option<AgentId>>> {
        if !std::mem::take(&mut self.stopped.has_expired) {
            return None;
        }
        let has_environment = |agent: &AgentEntry| !agent.template.environments.is_empty();
        let fixed_count = self.agents.iter().rposition(has_environment).map_or(0, |last| last + 1);
        let (mut new_ids, mut kept_count) = (Vec::with_capacity(self.agents.len()), 0);
        self.agents.retain(|agent| {
            let is_kept = new_ids.len() < fixed_count || agent.status != AgentStatus::Expired;
            new_ids.push(is_kept.then_some(AgentId(kept_count)));
            kept_count += u32::from(is_kept);
            is_kept
        });
        let get_new_id = |id: &AgentId| new_ids[id.0 as usize];
        let renumber = |id: &mut AgentId| get_new_id(id).map(|new_id| *id = new_id).is_some();
        self.by_name.retain(|_, id| renumber(id));
        self.scheduled.retain_mut(renumber);
        self.stopped.recent.retain_mut(renumber);
        self.timers =
            self.timers.iter().filter_map(|(round, id)| Some((*round, get_new_id(id)?))).collect();
        self.agent_list_readers = self.agent_list_readers.iter().filter_map(get_new_id).collect();
        self.started_count = self.agents.len();
        Some(new_ids)
    }
}
