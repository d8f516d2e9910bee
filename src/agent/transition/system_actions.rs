//! `raise`, `broadcast`, `spawn`, `stop` and `halt`.
//!
//! Invariant: an action that affects other agents goes through the outbox, so it takes effect
//! between rounds and in message order, on any thread or node.

use crate::agent::state::stack::{Stack, evaluate_patterns};
use crate::agent::{
    AbortReason, Envelope, Event, Failure, Halt, MAX_QUEUE_LENGTH, Message, PendingEnvelope,
    PlanEndReason, Recipient, StepResult, TransitionSystem,
};
use crate::beliefs::AgentFacts;
use crate::diagnostic::Span;
use crate::program::CompiledStep;
use crate::syntax::BuiltInProcedure;
use crate::term::{Atom, Bindings, Symbol, Term};

/// A request from a module to the system.
pub(crate) enum SystemRequest {
    /// The name of the new agent, and its program file.
    Spawn(Atom, Symbol),
    Stop(Atom),
    Halt,
    /// A new module needs the facts of `agent/1`.
    AgentList,
}

impl PendingEnvelope {
    /// Returns whether the message is for every agent except the sender.
    #[inline]
    pub fn is_broadcast(&self) -> bool {
        matches!(self.receiver, Recipient::Broadcast)
    }

    #[inline]
    pub(crate) fn is_request(&self) -> bool {
        matches!(self.receiver, Recipient::System)
    }

    pub(crate) fn to_request(&self) -> Option<SystemRequest> {
        Some(match self.message.get_content().parts().filter(|_| self.is_request())? {
            ("spawn", [Term::Atom(name), Term::Atom(file)]) => {
                SystemRequest::Spawn(name.clone(), file.to_symbol())
            }
            ("stop", [Term::Atom(name)]) => SystemRequest::Stop(name.clone()),
            ("halt", []) => SystemRequest::Halt,
            _ => SystemRequest::AgentList,
        })
    }
}

impl TransitionSystem<'_> {
    #[inline(never)]
    pub(crate) fn execute_built_in(
        &mut self,
        built_in: BuiltInProcedure,
        step: &CompiledStep,
        stack: &mut Stack,
        cells: &mut Bindings,
    ) -> StepResult {
        let call = Term::compound(
            step.signature.get_functor().expect("a call has a name").name,
            evaluate_patterns(&step.arguments, stack, cells)?,
        );
        match (built_in, call.arguments()) {
            _ if !call.is_ground() => return Err(Failure::NotGround.into()),
            (BuiltInProcedure::Raise, [event]) if self.state.events.len() >= MAX_QUEUE_LENGTH => {
                return Err(AbortReason::from_full_queue(&self.state.name, "events", event).into());
            }
            (BuiltInProcedure::Raise, [event]) => self.queue_event(event.clone(), "self"),
            (BuiltInProcedure::Broadcast, [performative, content]) => {
                let message =
                    Message::new(self.state.name.clone(), performative.clone(), content.clone());
                self.emit_detail(|| Event::Broadcast(Box::new(message.clone())));
                let receiver = Recipient::Broadcast;
                self.context.outbox.push(Envelope { receiver, message, loss_span: None });
            }
            (BuiltInProcedure::Spawn, [Term::Atom(_), Term::Atom(file)]) => {
                self.load_program(file.to_symbol())?;
                self.send_request(call, Some(step.source.span));
            }
            (BuiltInProcedure::Stop, [Term::Atom(_)]) | (BuiltInProcedure::Halt, []) => {
                self.send_request(call, Some(step.source.span))
            }
            _ => return Err(Failure::InvalidName.into()),
        }
        Ok(())
    }

    fn send_request(&mut self, request: Term, loss_span: Option<Span>) {
        let message = Message::new(self.state.name.clone(), Term::NIL, request);
        self.context.outbox.push(Envelope { receiver: Recipient::System, message, loss_span });
    }

    /// Stops an agent: removes everything except the beliefs of its root module.
    pub(crate) fn stop_agent(&mut self, by: Atom) {
        self.emit_detail(|| Event::Stopped { by });
        while let Some((child, _)) = self.state.children.first() {
            self.release_module(*child).ok();
        }
        (0..self.state.plans.get_entry_count())
            .for_each(|index| self.remove_plan(index, PlanEndReason::Abandoned));
        let goals: Vec<_> = self.state.goals.iter().map(|(id, _)| id).collect();
        goals.into_iter().for_each(|id| self.remove_goal(id, Event::GoalDropped));
        self.state.execution = None;
        self.state.inbox.clear();
        self.state.events.clear();
    }

    /// Updates the `agent/1` facts of this module and its descendants from `agent_list`.
    pub(crate) fn update_agent_list(
        &mut self,
        agent_list: &mut AgentFacts,
    ) -> Result<(), Box<Halt>> {
        self.state.beliefs.set_agent_facts(agent_list);
        for (_, child) in &mut self.state.children {
            child.as_transition_system(self.context, self.host).update_agent_list(agent_list)?;
        }
        self.context.reset_bindings();
        self.run_post_step_checks()
    }

    /// Sets `my_name/1` in a new module, and requests the `agent/1` facts if a child needs them.
    pub(crate) fn initialize_identity(&mut self) {
        self.state.beliefs.set_name(&self.state.name);
        if self.state.depth > 0 && self.state.beliefs.needs_agent_facts() {
            self.send_request(Term::atom("agent_list"), None);
        }
    }
}
