//! The assignment of agents and environments to nodes.

use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::program::SourceProvider;
use crate::runtime::{Project, Setup};
use crate::syntax::Spanned;
use crate::system::{AgentId, Environment, NullEnvironment, System};

/// The node of each agent and environment. Nodes are numbered from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// The name of each node.
    pub nodes: Vec<String>,
    /// The index of this node.
    pub local_index: usize,
    /// The node of each agent, by ID. Agents with higher IDs are placed round-robin.
    pub agents: Vec<usize>,
    /// The node of each environment.
    pub environments: Vec<usize>,
}

impl Placement {
    /// The node that collects the output, runs the gateway and ticks the environments.
    pub(super) const COORDINATOR: usize = 0;

    pub(crate) fn is_coordinator(&self) -> bool {
        self.local_index == Placement::COORDINATOR
    }

    #[inline]
    pub(super) fn get_node(&self, AgentId(id): AgentId) -> usize {
        self.agents.get(id as usize).copied().unwrap_or_else(|| id as usize % self.nodes.len())
    }

    #[inline]
    pub(super) fn is_local(&self, agent: AgentId) -> bool {
        self.get_node(agent) == self.local_index
    }
}

impl Project {
    /// As [`Project::load`], for the node at `local_index` of `nodes`. The belief files of remote
    /// agents are read, so that nodes can compare them, but not consulted.
    pub fn load_part(
        sources: impl SourceProvider + 'static,
        path: &Path,
        nodes: &[String],
        local_index: usize,
    ) -> Project {
        Project::load_with_remote_filter(sources, path, &|agents| {
            let groups = Vec::from_iter(agents.iter().map(|agent| (agent.count, &agent.node)));
            let assignments = assign_nodes(&groups, nodes).unwrap_or_default();
            assignments.iter().map(|group_nodes| !group_nodes.contains(&local_index)).collect()
        })
    }

    /// Assigns each declaration to its `node` attribute, and distributes the others evenly.
    /// `local_index` is the index of this node in `nodes`.
    pub fn place(&self, nodes: &[String], local_index: usize) -> Result<Placement, Diagnostic> {
        let groups = Vec::from_iter(self.casts.iter().map(|group| (group.count, &group.node)));
        let environments =
            Vec::from_iter(self.environments.iter().map(|declaration| (None, &declaration.node)));
        let agents = assign_nodes(&groups, nodes)?.concat();
        let environments = assign_nodes(&environments, nodes)?.concat();
        Ok(Placement { nodes: nodes.into(), local_index, agents, environments })
    }

    /// As [`Project::start`], but creates only the local environments. The returned system is valid
    /// only as the argument of `Node::new`.
    pub fn start_part(
        &self,
        setup: &Setup,
        placement: &Placement,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<System> {
        let mut provide_placeholder = |name: &str| {
            let index = self.environments.iter().position(|entry| entry.name.value == name)?;
            let is_remote = placement.environments[index] != placement.local_index;
            is_remote.then(|| Box::new(NullEnvironment) as Box<dyn Environment>)
        };
        self.start_with(setup, &mut provide_placeholder, diagnostics)
    }
}

/// Returns the node index of each member of each group. A group is a `count` and a `node`.
///
/// Adjacent declarations share a node, since they tend to exchange messages. A group with at least
/// one agent per node is distributed separately, since its agents tend to have equal load.
fn assign_nodes(
    groups: &[(Option<u32>, &Option<Spanned<String>>)],
    nodes: &[String],
) -> Result<Vec<Vec<usize>>, Diagnostic> {
    let find_node = |name: &Spanned<String>| {
        nodes.iter().position(|node| *node == name.value).ok_or_else(|| {
            Diagnostic::new_error("unknown-node", format!("there is no node `{}`", name.value))
                .with_label(name.span, "")
                .with_help(format!("`--nodes` lists `{}`", nodes.join("`, `")))
        })
    };
    let groups = groups.iter().map(|(count, node)| (count.unwrap_or(1) as usize, *node));
    let small_groups = groups.clone().filter(|(size, node)| node.is_none() && *size < nodes.len());
    let mut shared_nodes =
        distribute_items_evenly(small_groups.map(|(size, _)| size).sum(), nodes.len());
    let assignments = groups.map(|(size, node)| match node {
        Some(name) => Ok(vec![find_node(name)?; size]),
        None if size < nodes.len() => Ok(shared_nodes.by_ref().take(size).collect()),
        None => Ok(distribute_items_evenly(size, nodes.len()).collect()),
    });
    assignments.collect()
}

/// Returns the node index of each of `count` items, in contiguous ranges.
fn distribute_items_evenly(count: usize, node_count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| index * node_count / count)
}
