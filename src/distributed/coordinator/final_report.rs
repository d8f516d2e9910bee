//! The end of a run: the coordinator collects the state, and sends the result to all nodes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{NodeExecutor, NodeResult};
use crate::debug::{TerminationReport, explain_unfinished_modules, truncate_summary};
use crate::distributed::protocol::WireHalt;
use crate::distributed::{NodeFault, Placement};
use crate::runtime::{AgentState, State, Stop};
use crate::system::{AgentId, EnvironmentId};

#[derive(Default, Serialize, Deserialize)]
struct FinalReport {
    /// The name and state of each agent.
    agents: BTreeMap<AgentId, (String, AgentState)>,
    /// The name and JSON state of each environment, by index.
    environments: BTreeMap<usize, (String, String)>,
    environment_faults: BTreeMap<usize, WireHalt>,
    explanations: Vec<(AgentId, String)>,
    /// The number of modules with unfinished goals, plans or input.
    unfinished_count: usize,
    termination: Option<TerminationReport>,
}

impl NodeExecutor<'_> {
    pub(super) fn finish_run(&mut self, stop: Stop) -> Result<NodeResult, NodeFault> {
        let mut report = self.build_final_report();
        let (system, sequencer) = (&self.node.system, &self.node.synchronizer.sequencer);
        let (peers, is_coordinator) =
            (&mut *sequencer.peers.lock_peers(), sequencer.placement.is_coordinator());
        let (fault, termination): (Option<WireHalt>, _) = if is_coordinator {
            for node in peers.iter_other_nodes() {
                report.merge_report(peers.receive_report(node)?);
            }
            let result = (report.environment_faults.values().next().cloned(), report.termination);
            peers.iter_other_nodes().for_each(|node| peers.send_report(node, &result));
            result
        } else {
            peers.send_report(Placement::COORDINATOR, &std::mem::take(&mut report));
            peers.receive_report(Placement::COORDINATOR)?
        };
        let stop = match (fault, stop) {
            (Some(fault), Stop::Idle | Stop::MaxRounds) => fault.into_halt(system.files()).into(),
            (_, stop) => stop,
        };
        let agents = (report.agents.into_iter()).map(|(id, (name, state))| {
            (name, AgentState { prints: self.prints.take(id), ..state })
        });
        let environments = (report.environments.into_values())
            .map(|(name, state)| (name, serde_json::from_str(&state).unwrap_or_default()));
        let state = (is_coordinator && self.options.state)
            .then(|| State::from_parts(&stop, system.round(), agents, environments));
        report.explanations.sort_by_key(|(id, _)| *id);
        let explanations = report.explanations.into_iter().map(|(_, text)| text).collect();
        let summary = truncate_summary(explanations, report.unfinished_count, |explanation| {
            explanation.render(system.files())
        });
        Ok(NodeResult { stop, termination, state, summary })
    }

    fn build_final_report(&self) -> FinalReport {
        let (system, placement) = (&self.node.system, &self.node.synchronizer.sequencer.placement);
        let (explanations, unfinished_count) = explain_unfinished_modules(system);
        let mut report = FinalReport {
            explanations: explanations
                .iter()
                .map(|(id, explanation)| (*id, explanation.render(system.files())))
                .collect(),
            unfinished_count,
            termination: Some(TerminationReport::from_system(system)),
            ..FinalReport::default()
        };
        for (id, root) in
            system.agents().filter(|(id, _)| self.options.state && placement.is_local(*id))
        {
            report.agents.insert(id, (root.get_name().to_string(), AgentState::new(root, &[])));
        }
        for (index, (name, environment)) in system.environments().enumerate() {
            if self.options.state && placement.environments[index] == placement.local_index {
                report
                    .environments
                    .insert(index, (name.to_string(), environment.state().to_string()));
            }
            // An environment can fail while its state is requested.
            let halt =
                environment.fault().map(|fault| system.convert_fault(EnvironmentId(index), fault));
            report.environment_faults.extend(halt.map(|halt| (index, WireHalt::from(&*halt))));
        }
        report
    }
}

impl FinalReport {
    fn merge_report(&mut self, other: FinalReport) {
        self.termination = self
            .termination
            .into_iter()
            .chain(other.termination)
            .reduce(TerminationReport::merge_report);
        self.agents.extend(other.agents);
        self.environments.extend(other.environments);
        self.environment_faults.extend(other.environment_faults);
        self.explanations.extend(other.explanations);
        self.unfinished_count = self.unfinished_count.saturating_add(other.unfinished_count);
    }
}
