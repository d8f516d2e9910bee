//! Messages between nodes.
//!
//! A message for the root of an agent goes to that agent's node. Any other goes to every node: its
//! receiver may be spawned before delivery, and each node has a copy of the directory. The sender's
//! node keeps a copy of every message, since a loss is recorded there.

use rustc_hash::FxHashSet;

use super::NodeFault;
use super::node::NodeSynchronizer;
use super::protocol::{BarrierMessage, OrderedEnvelope};
use crate::agent::PendingEnvelope;
use crate::runtime::RoundError;
use crate::system::{AgentId, Directory, MessageSource, RoundSynchronizer, Stage, System};
use crate::term::Atom;

impl NodeSynchronizer {
    /// Moves the sent messages to `outgoing`. Returns whether any is not a lifecycle request.
    pub(super) fn route_messages(&mut self, system: &mut System) -> bool {
        let (System { state, context, replies, .. }, placement) =
            (system, &self.sequencer.placement);
        self.outgoing[placement.local_index].reserve(2 * context.outbox.len());
        let sent = context.outbox.drain(..).filter_map(|envelope| {
            let sender = state.find_owner(envelope.message.get_sender().as_atom()?)?;
            Some((MessageSource::Agent(sender), envelope))
        });
        let inputs = self.pending_inputs.drain(..).map(|input| (MessageSource::Gateway, input));
        for (sequence, (source, envelope)) in sent.chain(inputs).enumerate() {
            let name =
                envelope.receiver.as_atom().filter(|_| !Directory::is_receiver_of(&envelope));
            let nodes = match name.and_then(|name| state.by_name.get(name)) {
                Some(id) => placement.get_node(*id)..placement.get_node(*id) + 1,
                None => 0..self.outgoing.len(),
            };
            let message = OrderedEnvelope { source, sequence, envelope };
            for node in nodes.filter(|node| *node != placement.local_index) {
                self.outgoing[node].push(message.clone());
            }
            self.outgoing[placement.local_index].push(message);
        }
        let (kept, source) = (&mut self.outgoing[placement.local_index], MessageSource::Directory);
        let replies = replies.drain(..).enumerate();
        kept.extend(replies.map(|(sequence, envelope)| OrderedEnvelope {
            source,
            sequence,
            envelope,
        }));
        kept.iter().any(|message| !message.envelope.is_request())
    }

    /// Queues the messages of a barrier for the next round.
    pub(super) fn accept_messages(&mut self, system: &mut System, messages: Vec<OrderedEnvelope>) {
        self.incoming = messages;
        self.incoming.sort_by_key(|message| (message.source, message.sequence));
        let requests = self.incoming.extract_if(.., |message| message.envelope.is_request());
        system.state.messages.extend(requests.map(|request| request.envelope));
        system.state.extract_requests();
    }

    pub(super) fn deliver_incoming_messages(
        &mut self,
        system: &mut System,
    ) -> Result<(), RoundError<NodeFault>> {
        let missing = self.find_missing_modules(system)?;
        for OrderedEnvelope { source, sequence, envelope } in std::mem::take(&mut self.incoming) {
            self.enter_stage(system, Stage::Message(source, sequence));
            if source == MessageSource::Gateway && self.sequencer.placement.is_coordinator() {
                self.delivered_inputs.push(envelope.clone());
            }
            if envelope.is_broadcast() {
                for copy in system.state.expand_broadcasts(vec![envelope]) {
                    self.deliver_envelope(system, copy, &missing);
                }
            } else {
                self.deliver_envelope(system, envelope, &missing);
            }
        }
        Ok(())
    }

    #[inline]
    fn deliver_envelope(
        &mut self,
        system: &mut System,
        envelope: PendingEnvelope,
        missing: &FxHashSet<Atom>,
    ) {
        let placement = &self.sequencer.placement;
        match envelope.receiver.as_atom().map(|name| (name, find_running_owner(system, name))) {
            Some((name, Some(id))) if !placement.is_local(id) && !missing.contains(name) => {}
            Some((name, None)) if self.external_clients.contains(name) => {
                self.outputs.extend(placement.is_coordinator().then_some(envelope));
            }
            _ => system.deliver_envelope(envelope, self),
        }
    }

    /// Only the owning node can tell whether a child module exists, so a message to a child module
    /// from another node needs a barrier.
    fn find_missing_modules(
        &mut self,
        system: &mut System,
    ) -> Result<FxHashSet<Atom>, RoundError<NodeFault>> {
        let mut local_message =
            BarrierMessage { stage: Stage::ModuleLookup, ..BarrierMessage::default() };
        let (placement, mut needs_barrier) = (&self.sequencer.placement, false);
        for OrderedEnvelope { envelope, .. } in &self.incoming {
            if let Some(name) = envelope.receiver.as_atom()
                && name.as_str().contains('.')
                && !system.state.by_name.contains_key(name)
                && let Some(id) = find_running_owner(system, name)
                && let Some(sender) = envelope.message.get_sender().as_atom()
                && let Some(sender) = system.state.find_owner(sender)
                && placement.get_node(sender) != placement.get_node(id)
            {
                needs_barrier = true;
                if placement.is_local(id) && system.agent(id).find_module(name).is_none() {
                    local_message.missing_modules.push(name.to_string());
                }
            }
        }
        if needs_barrier {
            local_message = self.wait_at_barrier(system, local_message)?;
        }
        Ok(local_message.missing_modules.iter().map(|name| Atom::new(name)).collect())
    }
}

/// Returns the agent that has or could have a module of this name, unless it is stopped.
pub(super) fn find_running_owner(system: &System, module: &Atom) -> Option<AgentId> {
    system.state.find_owner(module).filter(|id| !system.is_stopped(*id))
}
