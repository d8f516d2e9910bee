//! Rebuilding the state of a run from its trace. No term is parsed and no program is executed, so
//! every version of duapl replays a trace to the same state.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::header::TraceRole;
use super::module_state::{ModuleState, ReplayBeliefs};
use super::{Entry, Round, TraceError, TraceLine};
use crate::runtime::{AgentState, State};

/// The state of a system at the end of a round. Clone it to take a snapshot.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// The number of the last applied round.
    pub round: u64,
    /// The stop reason, if the run stopped after `round`; see [`State::stop`].
    pub stop: Option<String>,
    /// The agents, in declaration order.
    pub agents: IndexMap<String, ReplayAgent>,
    /// For each environment, an object with its `state`, and its `drawing` if it has one.
    pub environments: IndexMap<String, Value>,
    roles: Vec<(Arc<TraceRole>, Arc<ReplayBeliefs>)>,
    /// The number of agents that have a role. They come first in `agents`, in declaration order.
    ordered_agent_count: usize,
}

/// An agent in a replay.
#[derive(Clone, Debug, Default)]
pub struct ReplayAgent {
    /// The cycle, environments and initial beliefs.
    pub role: Option<Arc<TraceRole>>,
    /// The lines printed by all of the agent's modules.
    pub prints: Vec<Arc<str>>,
    /// The modules, keyed by full name, with the root first.
    pub modules: IndexMap<String, ModuleState>,
    /// The module that control last passed to.
    pub active_module: Option<String>,
    /// Whether the agent is stopped. A stopped agent keeps only its beliefs.
    pub is_stopped: bool,
}

impl Replay {
    /// Applies `round`, which must be the next round of the trace.
    pub fn apply(&mut self, round: &Round) -> Result<(), TraceError> {
        self.round = round.number;
        let apply =
            |line| self.apply_line(line).map_err(|problem| TraceLine::build_error(line, problem));
        round.lines.iter().try_for_each(apply)
    }

    /// Records that the trace has no further round. If the run has not stopped, the trace is
    /// truncated, and `stop` becomes `cut-off`.
    pub fn mark_end_of_trace(&mut self) {
        self.stop.get_or_insert_with(|| "cut-off".into());
    }

    /// Returns the state that `--state` would write if the run stopped after the current round.
    pub fn state(&self) -> State {
        let convert_agent = |(name, agent): (&String, &ReplayAgent)| {
            let prints = agent.prints.iter().map(ToString::to_string).collect();
            let root = agent.modules.get(name).map(ModuleState::to_agent_state).unwrap_or_default();
            (name.clone(), AgentState { prints, ..root })
        };
        let convert_environment =
            |(name, view): (&String, &Value)| (name.clone(), view["state"].clone());
        State {
            format: 1,
            stop: self.stop.clone().unwrap_or_else(|| "max-cycles".into()),
            cycles: self.round,
            agents: self.agents.iter().map(convert_agent).collect(),
            environments: self.environments.iter().map(convert_environment).collect(),
        }
    }

    fn apply_line(&mut self, line: &TraceLine) -> Result<(), &'static str> {
        match &line.entry {
            Entry::Role { role, .. } if *role != self.roles.len() => {
                return Err("the roles are not numbered in order");
            }
            Entry::Role { details, .. } => {
                let beliefs = ReplayBeliefs::new(&details.beliefs);
                self.roles.push((Arc::new(TraceRole::clone(details)), Arc::new(beliefs)));
            }
            Entry::Environment { name, patch } => {
                let view = self.environments.entry(name.clone()).or_default();
                super::patch::apply_patch(view, patch)?;
            }
            Entry::RunEnded { stop, .. } => self.stop = Some(stop.clone()),
            Entry::Input { .. } | Entry::Unknown => {}
            entry => {
                let subject = line.agent.as_deref().zip(line.get_module());
                let (agent, module) = subject.ok_or("the line has no `agent` key")?;
                return self.apply_to_agent(agent, module, entry);
            }
        }
        Ok(())
    }

    fn apply_to_agent(
        &mut self,
        name: &str,
        module: &str,
        entry: &Entry,
    ) -> Result<(), &'static str> {
        let agent = get_or_insert_default(&mut self.agents, name);
        match entry {
            Entry::Agent { role } => {
                let (role, beliefs) =
                    self.roles.get(*role).ok_or("`role` refers to an undefined role")?;
                get_or_insert_default(&mut agent.modules, name).beliefs = beliefs.clone();
                // An agent that reuses a stopped agent's name keeps that agent's index.
                if agent.role.replace(role.clone()).is_some() {
                    return Ok(());
                }
                let index = self.agents.get_index_of(name).unwrap_or_default();
                self.agents.swap_indices(index, self.ordered_agent_count);
                self.ordered_agent_count += 1;
            }
            Entry::Spawned { .. } => (agent.modules, agent.is_stopped) = (IndexMap::new(), false),
            Entry::Stopped { .. } => {
                (agent.is_stopped, agent.active_module) = (true, None);
                get_or_insert_default(&mut agent.modules, name).pending_triggers.clear();
            }
            Entry::Printed { text } => agent.prints.push(text.as_str().into()),
            Entry::ControlPassed { to } => agent.active_module = Some(to.clone()),
            Entry::ModuleCreated { child } => {
                _ = agent.modules.insert(child.clone(), ModuleState::default())
            }
            Entry::ModuleReleased { child } => {
                agent.modules.retain(|name, _| !super::is_in_subtree(name, child))
            }
            // These entries may refer to a module that has been released.
            Entry::Lost { .. } | Entry::Warned { .. } => {}
            entry => {
                get_or_insert_default(&mut agent.modules, name);
                get_or_insert_default(&mut agent.modules, module).apply_entry(entry)?;
            }
        }
        Ok(())
    }
}

/// Unlike `IndexMap::entry`, allocates a key only if `key` is absent.
pub(super) fn get_or_insert_default<'a, T: Default>(
    map: &'a mut IndexMap<String, T>,
    key: &str,
) -> &'a mut T {
    let index =
        map.get_index_of(key).unwrap_or_else(|| map.insert_full(key.into(), T::default()).0);
    &mut map[index]
}
