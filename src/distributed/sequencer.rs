//! Serialising access to what agents share: environments, and the numbering of files.
//!
//! Nodes run concurrently until an agent uses a shared resource. That agent then waits until every
//! other node has passed its logical time. A waiting node serves calls to its environments.

use std::sync::Arc;

use super::peers::{Peers, SharedPeers};
use super::protocol::{EnvironmentCall, FrameBody, ProgramLoad};
use super::remote_environment::execute_call;
use super::{NodeFault, Placement};
use crate::agent::{Event, Halt};
use crate::program::Program;
use crate::syntax::AGENT_LIMIT;
use crate::system::{AccessSequencer, AgentId, ExternalResources, LogicalTime, Stage, System};
use crate::term::Symbol;

pub(super) struct Sequencer {
    pub(super) peers: SharedPeers,
    pub(super) placement: Placement,
    /// For each node, a lower bound on its agent IDs. In `Stage::Cycles`, an agent does not wait
    /// for a node whose bound exceeds the agent's ID.
    min_agent_ids: Vec<AgentId>,
}

impl Sequencer {
    /// Creates a sequencer, and sets it as the sequencer of `system`.
    pub(super) fn attach_to_system(
        system: &mut System,
        placement: Placement,
        peers: SharedPeers,
    ) -> Arc<Sequencer> {
        let mut min_agent_ids = vec![AgentId(placement.agents.len() as u32); placement.nodes.len()];
        for (id, node) in placement.agents.iter().enumerate().rev() {
            min_agent_ids[*node] = AgentId(id as u32);
        }
        let sequencer = Arc::new(Sequencer { peers, placement, min_agent_ids });
        system.external.sequencer = Some(sequencer.clone());
        sequencer
    }

    /// Reads frames and serves calls until `is_done`, then loads what other nodes have loaded.
    pub(super) fn serve_calls_until(
        &self,
        peers: &mut Peers,
        external: &mut ExternalResources,
        is_done: impl Fn(&Peers) -> bool,
    ) -> Result<(), NodeFault> {
        peers.check_fault()?;
        while !is_done(peers) {
            match peers.read_frame(|_, peer| peer.barrier.is_none())? {
                (node, FrameBody::Call(index, call)) => {
                    if !self.validate_call(peers, node, index, &call) {
                        let reason = format!("environment {index} does not accept this call");
                        return Err(peers.reject_frame(node, reason));
                    }
                    external.call_count += 1;
                    let environment = &mut *external.environments[index].environment;
                    peers.send_frame(node, execute_call(environment, call));
                }
                (node, other) => peers.record_progress(node, other)?,
            }
        }
        peers.pending_loads.sort_by_key(|(_, load)| load.time);
        for (node, ProgramLoad { file, digest, .. }) in std::mem::take(&mut peers.pending_loads) {
            peers.loaded_files.insert(Symbol::new(&file));
            if load_program_with_digest(external, Symbol::new(&file), &mut drop).1 != digest {
                let node = peers.all[node].name.clone();
                return Err(peers.record_fault(NodeFault::ProgramDiffers { node, file }));
            }
        }
        Ok(())
    }

    /// Returns whether `node` may make this call of the environment with this `index`.
    fn validate_call(
        &self,
        peers: &mut Peers,
        node: usize,
        index: usize,
        call: &EnvironmentCall,
    ) -> bool {
        self.placement.environments.get(index) == Some(&self.placement.local_index)
            && match *call {
                EnvironmentCall::Register(agent, _) => {
                    peers.registrations.insert((index, agent));
                    agent.0 < AGENT_LIMIT && self.placement.get_node(agent) == node
                }
                EnvironmentCall::Perform(agent, ..) => {
                    peers.registrations.contains(&(index, agent))
                }
                EnvironmentCall::Tick { .. } | EnvironmentCall::Edit(_) => {
                    node == Placement::COORDINATOR
                }
            }
    }
}

impl AccessSequencer for Sequencer {
    fn is_remote(&self, agent: AgentId) -> bool {
        !self.placement.is_local(agent)
    }

    fn wait_for_turn(
        &self,
        external: &mut ExternalResources,
        time: LogicalTime,
    ) -> Result<(), Box<Halt>> {
        let peers = &mut *self.peers.lock_peers();
        if peers.turns.last().is_some_and(|(last_time, _)| *last_time == time) {
            return Ok(());
        }
        let have_passed = |peers: &Peers| {
            peers.iter_other_nodes().all(|node| {
                peers.all[node].barrier.is_some()
                    || peers.all[node].reached > Some(time)
                    || time.stage == Stage::Cycles && Some(self.min_agent_ids[node]) > time.agent
            })
        };
        if !have_passed(peers) {
            peers.broadcast_frame(FrameBody::Reached(time));
        }
        self.serve_calls_until(peers, external, have_passed).map_err(|_| Halt::from_interrupt())?;
        let mut aborts = peers.all.iter().filter_map(|peer| peer.barrier.as_ref()?.abort.as_ref());
        if aborts.any(|(abort_time, _)| *abort_time <= time) {
            return Err(Halt::from_interrupt());
        }
        peers.turns.push((time, external.pending_events.len()));
        Ok(())
    }

    fn load_program(
        &self,
        external: &mut ExternalResources,
        time: LogicalTime,
        file: Symbol,
        warn: &mut dyn FnMut(Event),
    ) -> Option<Arc<Program>> {
        let is_loaded = self.peers.lock_peers().loaded_files.contains(&file);
        if !is_loaded {
            self.wait_for_turn(external, time).ok()?;
        }
        let peers = &mut *self.peers.lock_peers();
        if !peers.loaded_files.insert(file) {
            return external.load_program(file, warn);
        }
        let (program, digest) = load_program_with_digest(external, file, warn);
        peers.broadcast_frame(FrameBody::Loaded(ProgramLoad {
            time,
            file: file.as_str().into(),
            digest,
        }));
        program
    }
}

/// Returns the program, and the digest of the files that this call has read.
fn load_program_with_digest(
    external: &mut ExternalResources,
    file: Symbol,
    warn: &mut dyn FnMut(Event),
) -> (Option<Arc<Program>>, [u8; 32]) {
    let file_count = external.loader.files.count();
    (external.load_program(file, warn), external.loader.files.digest(file_count))
}
