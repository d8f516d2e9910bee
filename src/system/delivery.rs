//! Delivering messages and events, at the start of a round.

use super::host::RaisedEvent;
use super::queue_limit::QueueKind;
use super::rollback::LogEntry;
use super::{
    AgentId, AgentStatus, Directory, EnvironmentId, Observer, RoundSynchronizer, Stage, System,
    SystemState,
};
use crate::agent::{
    Envelope, Event, MAX_QUEUE_LENGTH, Module, PendingEnvelope, QueuedEvent, Recipient, Trigger,
};
use crate::diagnostic::Diagnostic;
use crate::term::{Atom, Term};

impl SystemState {
    /// Returns the agent that would own a module with the full name `module`.
    pub(crate) fn find_owner(&self, module: &Atom) -> Option<AgentId> {
        self.by_name.get(module).copied().or_else(|| {
            let name = module.as_str();
            name.match_indices('.')
                .find_map(|(end, _)| self.by_name.get(&Atom::new(&name[..end])).copied())
        })
    }

    /// Replaces each broadcast in `messages` with a copy for each receiver.
    #[cold]
    pub(crate) fn expand_broadcasts(&self, messages: Vec<PendingEnvelope>) -> Vec<PendingEnvelope> {
        let mut expanded = Vec::with_capacity(messages.len());
        for envelope in messages {
            if !envelope.is_broadcast() {
                expanded.push(envelope);
                continue;
            }
            let sender =
                envelope.message.get_sender().as_atom().and_then(|name| self.find_owner(name));
            let receivers = (0..)
                .zip(&self.agents)
                .filter(|(id, agent)| Some(AgentId(*id)) != sender && !agent.is_stopped());
            expanded.extend(receivers.map(|(_, agent)| PendingEnvelope {
                receiver: Recipient::Module(Term::Atom(agent.name.clone())),
                ..envelope.clone()
            }));
        }
        expanded
    }
}

impl System {
    /// Delivers the pending messages, and appends the directory's replies to `self.replies`.
    #[inline(never)]
    pub(super) fn deliver_pending_messages(&mut self, observer: &mut dyn Observer) {
        let mut messages = std::mem::take(&mut self.state.messages);
        if messages.iter().any(PendingEnvelope::is_broadcast) {
            messages = self.state.expand_broadcasts(messages);
        }
        for envelope in messages.drain(..) {
            // Fast path: the receiver is a root module that reads its inbox, and tracing is off.
            if let Some(name) = envelope.receiver.as_atom()
                && let Some(&id) = self.state.by_name.get(name)
                && let agent = &mut self.state.agents[id.0 as usize]
                && !(self.context.emits_details || agent.is_stopped() || agent.undo_log.is_some())
                && agent.template.cycle.has_queue_steps()
                && agent.root.state.inbox.len() < MAX_QUEUE_LENGTH
            {
                agent.root.state.inbox.push_back(envelope.message);
                if let Recipient::Module(name) = envelope.receiver {
                    name.drop_term_inline();
                }
                self.state.wake_agent(id);
            } else {
                self.deliver_envelope(envelope, observer);
            }
        }
        self.state.messages = messages;
    }

    #[inline(never)]
    pub(crate) fn deliver_envelope(
        &mut self,
        envelope: PendingEnvelope,
        observer: &mut dyn Observer,
    ) {
        let found = envelope.receiver.as_atom().and_then(|name| {
            let id = self.state.find_owner(name)?;
            let agent =
                Some(&mut self.state.agents[id.0 as usize]).filter(|agent| !agent.is_stopped())?;
            agent.log_input(|| LogEntry::Message(Box::new(envelope.clone())));
            Some((id, agent.root.find_module_mut(name.as_str())?))
        });
        let Some((id, module)) = found else {
            if Directory::is_receiver_of(&envelope) {
                return self.replies.extend(self.state.directory.handle_message(&envelope.message));
            }
            let Envelope { receiver, message, loss_span } = envelope;
            let Recipient::Module(receiver) = receiver else { return };
            return self.report_lost_message(Envelope { receiver, message, loss_span }, observer);
        };
        if self.context.emits_details {
            let event = Event::Delivered(Box::new(Trigger::Message(envelope.message.clone())));
            self.context.events.push((module.get_name().clone(), event));
        }
        module.state.inbox.push_back(envelope.message);
        if module.state.inbox.len() == 1 {
            self.warn_if_queue_unread(id, "messages", observer);
        } else if module.state.inbox.len() > MAX_QUEUE_LENGTH {
            let name = module.get_name().clone();
            self.record_queue_overflow(id, &name, QueueKind::Messages);
        }
        self.state.wake_agent(id);
        self.flush_events(id, observer);
    }

    #[cold]
    fn report_lost_message(&mut self, envelope: Envelope, observer: &mut dyn Observer) {
        let Term::Atom(sender) = envelope.message.get_sender().clone() else { return };
        let Some(id) = self.state.find_owner(&sender) else { return };
        let agent = &mut self.state.agents[id.0 as usize];
        agent.log_input(|| LogEntry::LostMessage(Box::new(envelope.clone())));
        record_loss(&mut agent.root, &envelope);
        if let Some(span) = envelope.loss_span {
            let message =
                format!("there is no agent `{}`, so this message is lost", envelope.receiver);
            let warning = Diagnostic::new_warning("lost-message", message).with_label(span, "");
            self.context.events.push((sender.clone(), Event::Warned(Box::new(warning))));
        }
        if self.context.emits_details {
            self.context.events.push((sender, Event::Lost(Box::new(envelope))));
        }
        self.flush_events(id, observer);
    }

    #[inline(never)]
    pub(super) fn deliver_events<S: RoundSynchronizer + ?Sized>(&mut self, synchronizer: &mut S) {
        let events = std::mem::take(&mut self.external.pending_events);
        for (index, event) in events.into_iter().enumerate() {
            synchronizer.enter_stage(self, Stage::Event(index));
            self.deliver_event(event, synchronizer.get_observer());
        }
    }

    #[inline]
    fn deliver_event(
        &mut self,
        (environment, agent, event): RaisedEvent,
        observer: &mut dyn Observer,
    ) {
        let event = [event.renumbered(), self.external.environments[environment.0].name.into()];
        let agent_count = self.state.agents.len() as u32;
        let receivers =
            agent.map_or(0..agent_count, |AgentId(id)| id..id.saturating_add(1).min(agent_count));
        for id in receivers.map(AgentId) {
            if !self.can_receive_event(id, environment) {
                continue;
            }
            let agent = &mut self.state.agents[id.0 as usize];
            agent.log_input(|| LogEntry::Event(Box::new(event.clone())));
            agent.root.state.events.push_back(QueuedEvent(event.clone()));
            if self.context.emits_details {
                let delivered = Event::Delivered(Box::new(Trigger::Event(event.clone())));
                self.context.events.push((agent.name.clone(), delivered));
                self.flush_events(id, observer);
            }
            let root = self.agent(id);
            if root.state.events.len() == 1 {
                self.warn_if_queue_unread(id, "events", observer);
            } else if root.state.events.len() > MAX_QUEUE_LENGTH {
                self.record_queue_overflow(id, &root.get_name().clone(), QueueKind::Events);
            }
            self.state.wake_agent(id);
        }
    }

    #[inline(always)]
    fn can_receive_event(&self, id: AgentId, environment: EnvironmentId) -> bool {
        let agent = &self.state.agents[id.0 as usize];
        matches!(agent.status, AgentStatus::Sleeping | AgentStatus::Scheduled)
            && agent.template.environments.contains(&environment)
    }

    /// Iterates over the events, each with its source, that `id` receives in the next round.
    pub(crate) fn iter_pending_events(&self, id: AgentId) -> impl Iterator<Item = [Term; 2]> {
        self.external.pending_events.iter().filter_map(move |(environment, receiver, event)| {
            let is_receiver = receiver.is_none_or(|receiver| receiver == id)
                && self.can_receive_event(id, *environment);
            let source = self.external.environments[environment.0].name;
            is_receiver.then(|| [event.renumbered(), source.into()])
        })
    }

    /// Warns if the agent's cycle lacks `step`. It is called when a queue becomes non-empty, which
    /// happens only once for a queue that is never read.
    #[inline]
    fn warn_if_queue_unread(&mut self, id: AgentId, step: &str, observer: &mut dyn Observer) {
        let agent = &self.state.agents[id.0 as usize];
        if !agent.template.cycle.has_queue_steps()
            && let Some(warning) =
                agent.template.cycle.check_unread_queue(step, &agent.template.program)
        {
            self.context.events.push((agent.name.clone(), Event::Warned(Box::new(warning))));
            self.flush_events(id, observer);
        }
    }
}

/// Records in the sending module, `root` or a descendant, that `envelope` has no receiver.
pub(super) fn record_loss(root: &mut Module, envelope: &Envelope) {
    let sender = envelope.message.get_sender().as_atom();
    if let Some(module) = sender.and_then(|name| root.find_module_mut(name.as_str())) {
        module.state.hooks.unhandled.record_lost_message(envelope);
    }
}
