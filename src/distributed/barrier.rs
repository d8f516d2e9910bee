//! The end of a stage, where the nodes wait for one another and merge their results.

use super::NodeFault;
use super::node::NodeSynchronizer;
use super::protocol::{BarrierMessage, FrameBody, WireEvent, is_known_span};
use crate::runtime::RoundError;
use crate::system::{EnvironmentId, System};

impl NodeSynchronizer {
    /// Sends `local_message` to every node, with the outgoing messages for that node. Applies the
    /// merged messages, events and abort of all nodes, and returns the remaining merged fields.
    pub(super) fn wait_at_barrier(
        &mut self,
        system: &mut System,
        local_message: BarrierMessage,
    ) -> Result<BarrierMessage, RoundError<NodeFault>> {
        let mut merged = self.exchange_results(system, local_message).map_err(RoundError::Break)?;
        self.is_interrupted |= merged.is_interrupted;
        self.next_active_round = merged.next_active_round;
        merged.events.sort_by_key(|(time, ..)| *time);
        for (_, environment, WireEvent(agent, event)) in merged.events.drain(..) {
            system.external.pending_events.push((EnvironmentId(environment), agent, event));
        }
        if !merged.messages.is_empty() {
            self.accept_messages(system, std::mem::take(&mut merged.messages));
        }
        let Some((time, halt)) = merged.abort.take() else { return Ok(merged) };
        let halt = system.abort_round(time.into_round_abort(halt.into_halt(system.files())));
        self.records.retain(|(record_time, _)| *record_time <= time || halt.is_interruption());
        Err(halt.into())
    }

    fn exchange_results(
        &mut self,
        system: &mut System,
        mut local_message: BarrierMessage,
    ) -> Result<BarrierMessage, NodeFault> {
        let peers = &mut *self.sequencer.peers.lock_peers();
        peers.check_fault()?;
        local_message.round = system.round();
        local_message.next_active_round = self.next_active_round;
        local_message.has_report = system.context.emits_details || !self.records.is_empty();
        local_message.is_interrupted = system.is_interrupted();
        // All nodes already have the events that precede the stage's first turn.
        for (time, start) in peers.turns.drain(..).rev() {
            let raised = system.external.pending_events.drain(start..);
            local_message.events.extend(raised.map(|(environment, agent, event)| {
                (time, environment.0, WireEvent(agent, event.renumbered()))
            }));
        }
        for node in peers.iter_other_nodes() {
            let messages = std::mem::take(&mut self.outgoing[node]);
            let message = BarrierMessage { messages, ..local_message.clone() };
            peers.send_frame(node, FrameBody::Barrier(Box::new(message)));
        }
        local_message.messages = std::mem::take(&mut self.outgoing[peers.local_index]);
        self.has_report[peers.local_index] = local_message.has_report;
        self.sequencer.serve_calls_until(peers, &mut system.external, |peers| {
            peers.iter_other_nodes().all(|node| peers.all[node].barrier.is_some())
        })?;
        for node in peers.iter_other_nodes() {
            peers.all[node].reached = None;
            let other = peers.all[node].barrier.take().unwrap_or_default();
            other
                .validate_message(&local_message, system)
                .map_err(|error| peers.reject_frame(node, error))?;
            self.has_report[node] = other.has_report;
            local_message.merge_message(*other);
        }
        Ok(local_message)
    }
}

impl BarrierMessage {
    fn validate_message(
        &self,
        local_message: &BarrierMessage,
        system: &System,
    ) -> Result<(), String> {
        let mut spans = self.messages.iter().filter_map(|message| message.envelope.loss_span);
        let (expected, received) =
            ((local_message.round, local_message.stage), (self.round, self.stage));
        if received != expected {
            Err(format!("expected the barrier {expected:?}, received {received:?}"))
        } else if self.events.iter().any(|event| event.1 >= system.external.environments.len()) {
            Err("an event has an unknown environment index".into())
        } else if spans.any(|span| !is_known_span(span, system.files())) {
            Err("a message has an unknown file number".into())
        } else {
            Ok(())
        }
    }

    fn merge_message(&mut self, mut other: BarrierMessage) {
        self.abort = self.abort.take().into_iter().chain(other.abort).min_by_key(|abort| abort.0);
        self.events.append(&mut other.events);
        self.messages.append(&mut other.messages);
        self.missing_modules.append(&mut other.missing_modules);
        self.is_busy |= other.is_busy;
        self.next_active_round =
            self.next_active_round.into_iter().chain(other.next_active_round).min();
        self.is_interrupted |= other.is_interrupted;
    }
}
