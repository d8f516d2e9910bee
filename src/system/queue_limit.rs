//! The limit on the messages and events that are queued for one module.

use std::fmt::Display;

use super::{AgentId, LogicalTime, Stage, System};
use crate::agent::{AbortReason, Halt, Message};
use crate::diagnostic::Span;
use crate::program::Action;
use crate::term::{Atom, Term};

pub(super) enum QueueKind {
    Messages,
    Events,
}

impl System {
    /// Records that the queue of `kind` in `module` of agent `id` exceeds its limit. The round
    /// aborts after all deliveries, with the overflow of the lowest agent ID.
    #[cold]
    pub(super) fn record_queue_overflow(&mut self, id: AgentId, module: &Atom, kind: QueueKind) {
        let time = LogicalTime::new(Stage::QueueCheck, id);
        if self.queue_overflow.as_ref().is_none_or(|abort| time < abort.time) {
            self.queue_overflow =
                self.describe_overflow(id, module, kind).map(|halt| time.into_round_abort(halt));
        }
    }

    fn describe_overflow(&self, id: AgentId, module: &Atom, kind: QueueKind) -> Option<Box<Halt>> {
        let state = &self.agent(id).find_module(module)?.state;
        let (name, newest, span): (_, &dyn Display, _) = match kind {
            QueueKind::Messages => {
                let newest = state.inbox.back()?;
                ("messages", newest, self.find_send_span(newest))
            }
            QueueKind::Events => ("events", state.events.back()?.get_term(), None),
        };
        Some(Box::new(Halt { reason: AbortReason::from_full_queue(module, name, newest), span }))
    }

    /// Returns the span of the first `send` that can have produced `message`, if a root module sent
    /// it. The programs of child modules are not available on other nodes.
    fn find_send_span(&self, message: &Message) -> Option<Span> {
        let sender = self.state.by_name.get(message.get_sender().as_atom()?)?;
        let can_match = |pattern: &Term, sent: &Term| {
            matches!(pattern, Term::Variable(_)) || pattern.functor() == sent.functor()
        };
        let steps = self.agent(*sender).get_program().steps.iter();
        let send = steps.filter(|step| matches!(step.action, Action::Send)).find(|step| {
            can_match(&step.build_argument(1), message.get_performative())
                && can_match(&step.build_argument(4), message.get_content())
        });
        Some(send?.source.span)
    }
}
