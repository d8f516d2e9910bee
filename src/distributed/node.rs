//! One process's part of a system, and its implementation of the round's synchronisation points.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::peers::SharedPeers;
use super::protocol::{BarrierMessage, OrderedEnvelope};
use super::remote_environment::RemoteEnvironment;
use super::sequencer::Sequencer;
use super::{NodeFault, NodeLink, Placement};
use crate::agent::{Event, PendingEnvelope};
use crate::diagnostic::SourceMap;
use crate::runtime::RoundError;
use crate::system::{
    AgentId, LogicalTime, Observer, Record, RoundSynchronizer, Stage, StageResult, System,
};
use crate::term::Atom;

/// This process's part of a system.
pub struct Node {
    pub(super) system: System,
    pub(super) synchronizer: NodeSynchronizer,
}

pub(super) struct NodeSynchronizer {
    pub(super) sequencer: Arc<Sequencer>,
    stage: Stage,
    /// The events of the current round: those of local agents, and every spawn.
    pub(super) records: Vec<(LogicalTime, Record)>,
    /// For each node, the messages to send to it at the next barrier.
    pub(super) outgoing: Vec<Vec<OrderedEnvelope>>,
    /// The messages that the next round delivers.
    pub(super) incoming: Vec<OrderedEnvelope>,
    pub(super) external_clients: FxHashSet<Atom>,
    /// On the coordinator: gateway input that has not been routed yet.
    pub(super) pending_inputs: Vec<PendingEnvelope>,
    /// On the coordinator: gateway input that the current round has delivered.
    pub(super) delivered_inputs: Vec<PendingEnvelope>,
    /// On the coordinator: messages for external clients.
    pub(super) outputs: Vec<PendingEnvelope>,
    pub(super) next_active_round: Option<u64>,
    /// For each node, whether it has a report for the current round.
    pub(super) has_report: Vec<bool>,
    /// Whether any node has been interrupted.
    pub(super) is_interrupted: bool,
}

impl Node {
    /// Creates a node from a `system` that has not started. The environments of other nodes are
    /// replaced with proxies, so `system` may have placeholders for them.
    pub fn new(mut system: System, placement: Placement, link: Box<dyn NodeLink>) -> Node {
        let peers = SharedPeers::new(link, &placement.nodes, placement.local_index);
        for (index, entry) in system.external.environments.iter_mut().enumerate() {
            let node = placement.environments[index];
            if node != placement.local_index {
                entry.environment = Box::new(RemoteEnvironment::new(peers.clone(), node, index));
            }
        }
        let (stage, records, incoming, external_clients) = Default::default();
        let (pending_inputs, delivered_inputs, outputs) = Default::default();
        let synchronizer = NodeSynchronizer {
            outgoing: vec![Vec::new(); placement.nodes.len()],
            has_report: vec![false; placement.nodes.len()],
            sequencer: Sequencer::attach_to_system(&mut system, placement, peers),
            next_active_round: None,
            is_interrupted: false,
            stage,
            records,
            incoming,
            external_clients,
            pending_inputs,
            delivered_inputs,
            outputs,
        };
        Node { system, synchronizer }
    }

    /// The agents of other nodes are placeholders in the returned system.
    pub fn get_system(&self) -> &System {
        &self.system
    }

    /// Sets the `names` of the external clients. They must be equal on all nodes.
    pub fn set_external_clients(&mut self, names: &[String]) {
        self.synchronizer.external_clients = names.iter().map(|name| Atom::new(name)).collect();
    }
}

impl Observer for NodeSynchronizer {
    fn observe(&mut self, record: &Record, _: &SourceMap) {
        // A trace numbers templates in order of appearance, so every node must record every spawn.
        if self.sequencer.placement.is_local(record.agent)
            || matches!(record.event, Event::Spawned { .. })
        {
            self.records.push((LogicalTime::new(self.stage, record.agent), record.clone()));
        }
    }
}

impl RoundSynchronizer for NodeSynchronizer {
    type Error = RoundError<NodeFault>;

    fn get_observer(&mut self) -> &mut dyn Observer {
        self
    }

    #[inline]
    fn enter_stage(&mut self, system: &mut System, stage: Stage) {
        self.stage = stage;
        if stage == Stage::Cycles {
            system.prepare_rollback();
        }
    }

    fn has_messages(&self, _: &System) -> bool {
        !self.incoming.is_empty()
    }

    fn deliver_messages(&mut self, system: &mut System) -> Result<(), Self::Error> {
        self.deliver_incoming_messages(system)
    }

    fn collect_messages(&mut self, system: &mut System) -> bool {
        let has_messages = self.route_messages(system);
        self.next_active_round = match has_messages || !system.state.scheduled.is_empty() {
            true => Some(system.round() + 1),
            false => system.state.find_next_timer(),
        };
        has_messages
    }

    fn acquire_environments(&mut self, system: &System) -> bool {
        let turn = (LogicalTime::new(Stage::Ticks, None), system.external.pending_events.len());
        self.sequencer.peers.lock_peers().turns.push(turn);
        self.sequencer.placement.is_coordinator()
    }

    fn renumber_agents(&mut self, system: &mut System, new_ids: &[Option<AgentId>]) {
        let Sequencer { placement, peers, .. } = &*self.sequencer;
        let kept = (0..).zip(new_ids).filter(|(_, new_id)| new_id.is_some());
        let agents = kept.map(|(old_id, _)| placement.get_node(AgentId(old_id))).collect();
        let placement = Placement { agents, ..placement.clone() };
        self.sequencer = Sequencer::attach_to_system(system, placement, peers.clone());
    }

    fn finish_stage(
        &mut self,
        system: &mut System,
        stage: Stage,
        is_busy: StageResult<bool>,
    ) -> Result<bool, Self::Error> {
        let mut message = BarrierMessage { stage, ..BarrierMessage::default() };
        match is_busy {
            Ok(is_busy) => message.is_busy = is_busy,
            Err(abort) => message.abort = Some((abort.time, (&*abort.halt).into())),
        }
        Ok(self.wait_at_barrier(system, message)?.is_busy)
    }
}
