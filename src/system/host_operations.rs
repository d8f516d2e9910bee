//! Operations that tests and host programs apply to a system between rounds.

use super::{AgentId, EnvironmentId, Observer, System};
use crate::agent::{Halt, Watchpoint, check_watchpoints};
use crate::beliefs::BeliefBase;
use crate::term::Term;

impl System {
    /// Queues `event` from `environment` for delivery to `agent` in the next round.
    pub fn raise_event(&mut self, environment: EnvironmentId, agent: AgentId, event: Term) {
        self.external.pending_events.push((environment, Some(agent), event));
    }

    /// Evaluates every agent, rule, goal and waiting plan in every round; call it before startup.
    /// The run is identical but slower, so tests compare it with a run in which agents sleep.
    pub fn disable_sleeping(&mut self) {
        self.context.hooks.never_sleeps = true;
    }

    /// Returns the belief base with which `agent` will start.
    pub(crate) fn get_initial_beliefs_mut(&mut self, agent: AgentId) -> &mut BeliefBase {
        &mut self.state.agents[agent.0 as usize].edit_root().state.beliefs
    }

    /// Adds `watchpoint` to the root module of `agent`, and returns its index there.
    pub fn add_watchpoint(&mut self, agent: AgentId, watchpoint: Watchpoint) -> usize {
        let name = self.agent(agent).get_name().clone();
        // Only updating the agent list can abort here, and the run reports that abort again.
        self.provide_builtin_facts((agent, name.as_str()), watchpoint.iter_goals(), &mut ()).ok();
        let state = &mut self.state.agents[agent.0 as usize].edit_root().state;
        let watchpoints = state.hooks.watchpoints.get_or_insert_default();
        watchpoints.push(watchpoint);
        watchpoints.len() - 1
    }

    /// Evaluates the watchpoints of `agent`, to detect changes that its root module did not make.
    pub fn check_watchpoints(
        &mut self,
        agent: AgentId,
        observer: &mut dyn Observer,
    ) -> Result<(), Box<Halt>> {
        self.with_agent(agent, observer, check_watchpoints)
    }
}
