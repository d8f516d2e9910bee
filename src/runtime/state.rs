//! The textual state of a system, in the format that `--state` writes.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Stop;
use crate::agent::{Event, Module};
use crate::diagnostic::SourceMap;
use crate::system::{AgentId, Observer, Record, System};

/// The state at the end of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// The version of this format.
    pub format: u32,
    /// Why the run stopped; see [`Stop::as_str`].
    pub stop: String,
    /// The number of rounds.
    pub cycles: u64,
    /// Each agent's root module, in declaration order.
    pub agents: IndexMap<String, AgentState>,
    /// The state that each environment reports, by name.
    pub environments: IndexMap<String, serde_json::Value>,
}

/// The state of one agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentState {
    /// The lines that the agent and its modules printed.
    pub prints: Vec<String>,
    /// The facts of the belief base.
    pub beliefs: Vec<String>,
    /// The goals, in order.
    pub goals: Vec<String>,
    /// The remaining steps of each plan, oldest plan first.
    pub plans: Vec<String>,
}

impl State {
    /// Captures the current state of `system`.
    pub fn new(system: &System, stop: &Stop, prints: &Prints) -> State {
        let build_agent_state = |(id, root): (AgentId, &Module)| {
            (root.get_name().to_string(), AgentState::new(root, prints.of(id)))
        };
        let environments = system
            .environments()
            .map(|(name, environment)| (name.to_string(), environment.state()));
        let agents = system.agents().map(build_agent_state);
        State::from_parts(stop, system.round(), agents, environments)
    }

    pub(crate) fn from_parts(
        stop: &Stop,
        cycles: u64,
        agents: impl Iterator<Item = (String, AgentState)>,
        environments: impl Iterator<Item = (String, serde_json::Value)>,
    ) -> State {
        let mut by_name = IndexMap::<String, AgentState>::with_capacity(agents.size_hint().0);
        for (name, state) in agents {
            // A stopped agent may have had the same name, and its prints are kept.
            let entry = by_name.entry(name).or_default();
            let earlier = std::mem::replace(entry, state);
            entry.prints.splice(..0, earlier.prints);
        }
        let (agents, environments) = (by_name, environments.collect());
        State { format: 1, stop: stop.as_str().to_owned(), cycles, agents, environments }
    }
}

impl AgentState {
    /// Captures the current state of `module`.
    pub fn new(module: &Module, prints: &[String]) -> AgentState {
        AgentState {
            prints: prints.to_vec(),
            beliefs: module.get_beliefs().iter_facts().map(ToString::to_string).collect(),
            goals: module.iter_goals().map(ToString::to_string).collect(),
            plans: module.iter_plans().map(|plan| module.format_plan(plan)).collect(),
        }
    }
}

/// An observer that collects the printed lines of each agent.
#[derive(Clone, Debug, Default)]
pub struct Prints(Vec<Vec<String>>);

impl Prints {
    /// Removes and returns the lines that `agent` and its modules have printed.
    pub fn take(&mut self, agent: AgentId) -> Vec<String> {
        self.0.get_mut(agent.0 as usize).map(std::mem::take).unwrap_or_default()
    }

    /// Returns the lines that `agent` and its modules have printed.
    pub fn of(&self, agent: AgentId) -> &[String] {
        self.0.get(agent.0 as usize).map_or(&[], Vec::as_slice)
    }
}

impl Observer for Prints {
    fn observe(&mut self, record: &Record, _: &SourceMap) {
        if let Event::Printed(line) = &record.event {
            let agent = record.agent.0 as usize;
            self.0.resize_with(self.0.len().max(agent + 1), Vec::new);
            self.0[agent].push(line.clone());
        }
    }
}
