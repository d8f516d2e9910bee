//! The configuration from which agents are created.

use std::sync::Arc;

use super::EnvironmentId;
use crate::agent::Module;
use crate::beliefs::BeliefBase;
use crate::cycle::Cycle;
use crate::program::Program;
use crate::term::Atom;

/// The configuration that any number of agents can share.
#[derive(Clone)]
pub struct AgentTemplate {
    /// The agent program.
    pub program: Arc<Program>,
    /// The initial belief base.
    pub beliefs: BeliefBase,
    /// The deliberation cycle.
    pub cycle: Cycle,
    /// The environments that the agents can access.
    pub environments: Vec<EnvironmentId>,
}

impl AgentTemplate {
    /// Uses the beliefs of `program`, the default cycle of its language, and no environment.
    pub fn new(program: Arc<Program>) -> AgentTemplate {
        let (beliefs, cycle) =
            (program.get_beliefs().clone(), Cycle::of_language(program.get_language()));
        AgentTemplate { program, beliefs, cycle, environments: Vec::new() }
    }

    /// Returns a copy of the template that uses `cycle`.
    pub(crate) fn with_cycle(&self, cycle: &Cycle) -> Arc<AgentTemplate> {
        Arc::new(AgentTemplate { cycle: cycle.clone(), ..self.clone() })
    }

    #[inline]
    pub(super) fn create_root(&self, name: Atom, seed: u64) -> Module {
        Module::new(name, self.program.clone(), self.beliefs.clone(), seed)
    }
}

/// The error of adding an agent under a name that is in use.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the agent name `{0}` is declared twice")]
pub struct DuplicateAgentName(pub Atom);
