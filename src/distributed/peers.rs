//! The connection to the other nodes, and the frames received from them in the current stage.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{BarrierMessage, FrameBody, NodeFrame, ProgramLoad};
use crate::system::{AgentId, LogicalTime};
use crate::term::Symbol;

/// The transport to the other nodes, which are numbered from 0.
///
/// Each frame arrives once, complete and in order, or else `receive_frame` fails.
pub trait NodeLink: Send {
    /// Sends a frame without blocking.
    fn send_frame(&mut self, node: usize, frame: Vec<u8>);

    /// Blocks until a frame arrives from any node.
    fn receive_frame(&mut self) -> Result<(usize, Vec<u8>), NodeFault>;

    /// Fails if the link is known to be broken. A run on one node never calls `receive_frame`.
    fn check_connection(&self) -> Result<(), NodeFault> {
        Ok(())
    }
}

/// Why the nodes cannot continue together.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NodeFault {
    #[error("{0}")]
    Lost(String),
    #[error("node `{node}` sent an invalid frame: {reason}")]
    InvalidFrame { node: String, reason: String },
    #[error("the program `{file}` differs between this node and node `{node}`")]
    ProgramDiffers { node: String, file: String },
}

/// The sequencer and each remote environment have a handle. They never lock it at the same time.
#[derive(Clone)]
pub(super) struct SharedPeers(Arc<Mutex<Peers>>);

pub(super) struct Peers {
    link: Box<dyn NodeLink>,
    pub(super) local_index: usize,
    /// Includes an entry for this node.
    pub(super) all: Vec<Peer>,
    /// This node's turns in the current stage, each with the number of events pending before it.
    pub(super) turns: Vec<(LogicalTime, usize)>,
    /// The programs that other nodes have loaded and this one has not, each with that node.
    pub(super) pending_loads: Vec<(usize, ProgramLoad)>,
    pub(super) loaded_files: FxHashSet<Symbol>,
    /// The remote agents that are registered with each local environment.
    pub(super) registrations: FxHashSet<(usize, AgentId)>,
    /// The first fault, which every later read returns again.
    fault: Option<NodeFault>,
}

#[derive(Default)]
pub(super) struct Peer {
    pub(super) name: String,
    unread: VecDeque<Vec<u8>>,
    pub(super) reached: Option<LogicalTime>,
    /// The peer's barrier message. Its later frames belong to the next stage, except for responses.
    pub(super) barrier: Option<Box<BarrierMessage>>,
}

impl SharedPeers {
    pub(super) fn new(
        link: Box<dyn NodeLink>,
        names: &[String],
        local_index: usize,
    ) -> SharedPeers {
        let all = names.iter().map(|name| Peer { name: name.clone(), ..Peer::default() }).collect();
        let (turns, pending_loads, loaded_files, registrations, fault) = Default::default();
        let peers = Peers {
            link,
            local_index,
            all,
            turns,
            pending_loads,
            loaded_files,
            registrations,
            fault,
        };
        SharedPeers(Arc::new(Mutex::new(peers)))
    }

    pub(super) fn lock_peers(&self) -> MutexGuard<'_, Peers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Peers {
    pub(super) fn iter_other_nodes(&self) -> impl Iterator<Item = usize> + use<> {
        let local_index = self.local_index;
        (0..self.all.len()).filter(move |node| *node != local_index)
    }

    pub(super) fn send_frame(&mut self, node: usize, body: FrameBody) {
        self.link.send_frame(node, NodeFrame(body).to_bytes());
    }

    pub(super) fn broadcast_frame(&mut self, body: FrameBody) {
        let bytes = NodeFrame(body).to_bytes();
        self.iter_other_nodes().for_each(|node| self.link.send_frame(node, bytes.clone()));
    }

    /// Sends `report` to `node` between two rounds.
    pub(super) fn send_report(&mut self, node: usize, report: &impl Serialize) {
        self.send_frame(node, FrameBody::Report(postcard::to_vec(report).unwrap_or_default()));
    }

    pub(super) fn receive_report<T: DeserializeOwned>(
        &mut self,
        node: usize,
    ) -> Result<T, NodeFault> {
        let FrameBody::Report(bytes) = self.read_frame_from(node)? else {
            return Err(self.reject_frame(node, "expected a `Report` frame"));
        };
        postcard::from_bytes(&bytes).map_err(|error| self.reject_frame(node, error))
    }

    pub(super) fn check_fault(&self) -> Result<(), NodeFault> {
        self.fault.clone().map_or_else(|| self.link.check_connection(), Err)
    }

    pub(super) fn record_fault(&mut self, fault: NodeFault) -> NodeFault {
        self.fault.get_or_insert(fault).clone()
    }

    pub(super) fn reject_frame(&mut self, node: usize, reason: impl ToString) -> NodeFault {
        let node = self.all[node].name.clone();
        self.record_fault(NodeFault::InvalidFrame { node, reason: reason.to_string() })
    }

    pub(super) fn read_frame_from(&mut self, node: usize) -> Result<FrameBody, NodeFault> {
        self.read_frame(|sender, _| sender == node).map(|(_, body)| body)
    }

    /// Returns the next frame of any node that `is_selected` accepts.
    pub(super) fn read_frame(
        &mut self,
        is_selected: impl Fn(usize, &Peer) -> bool,
    ) -> Result<(usize, FrameBody), NodeFault> {
        self.check_fault()?;
        loop {
            let mut peers =
                self.all.iter_mut().enumerate().filter(|(node, peer)| is_selected(*node, peer));
            if let Some((node, bytes)) =
                peers.find_map(|(node, peer)| Some((node, peer.unread.pop_front()?)))
            {
                let frame = NodeFrame::from_bytes(&bytes)
                    .map_err(|error| self.reject_frame(node, error))?;
                return Ok((node, frame.0));
            }
            let (node, bytes) =
                self.link.receive_frame().map_err(|fault| self.record_fault(fault))?;
            self.all[node].unread.push_back(bytes);
        }
    }

    /// Records the progress of `node` in the current stage.
    pub(super) fn record_progress(
        &mut self,
        node: usize,
        body: FrameBody,
    ) -> Result<(), NodeFault> {
        match body {
            FrameBody::Reached(time) => self.all[node].reached = Some(time),
            FrameBody::Loaded(load) => self.pending_loads.push((node, load)),
            FrameBody::Barrier(message) if self.all[node].barrier.is_none() => {
                self.all[node].barrier = Some(message)
            }
            _ => return Err(self.reject_frame(node, "expected `Reached`, `Loaded` or `Barrier`")),
        }
        Ok(())
    }
}
