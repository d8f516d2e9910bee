//! Sending messages, and dequeuing messages and events.

use std::fmt;

use crate::agent::state::stack::{Slot, evaluate_pattern};
use crate::agent::{Event, Failure, Halt, PlanCause, StepResult, TransitionSystem, Trigger};
use crate::beliefs::CompiledQuery;
use crate::diagnostic::Span;
use crate::program::{CompiledStep, Program};
use crate::term::{Atom, Bindings, Functor, Symbol, Term, release_terms};

/// The maximum length of a module's inbox, and of its event queue.
pub(crate) const MAX_QUEUE_LENGTH: usize = 4_000_000;

/// A ground message. `Display` formats the `message/5` term that a PC-rule's head matches.
#[derive(Clone, Debug, PartialEq)]
pub struct Message(
    /// Sender, performative, language, ontology and content.
    pub [Term; 5],
);

impl Message {
    /// Creates a message with the default language and ontology.
    pub fn new(sender: Atom, performative: Term, content: Term) -> Message {
        Message([
            Term::Atom(sender),
            performative,
            Symbol::PROLOG.into(),
            Symbol::APL_FUNCTION.into(),
            content,
        ])
    }

    /// Returns the full name of the sending module.
    pub fn get_sender(&self) -> &Term {
        &self.0[0]
    }

    /// Returns the performative.
    pub fn get_performative(&self) -> &Term {
        &self.0[1]
    }

    /// Returns the content.
    pub fn get_content(&self) -> &Term {
        &self.0[4]
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Term::compound(Symbol::MESSAGE, self.0.clone()).fmt(formatter)
    }
}

/// A message with its receiver.
#[derive(Clone, Debug, PartialEq)]
pub struct Envelope<Receiver = Term> {
    /// The receiver that the sender specified.
    pub receiver: Receiver,
    /// The message.
    pub message: Message,
    /// The span of the warning if the receiver does not exist. `None` in 2APL, which does not warn.
    pub loss_span: Option<Span>,
}

/// A message or request between its sender's outbox and its delivery.
pub type PendingEnvelope = Envelope<Recipient>;

/// The destination of a pending message.
#[derive(Clone, Debug, PartialEq)]
pub enum Recipient {
    /// The module with this full name, if there is one.
    Module(Term),
    /// Every agent except that of the sender.
    Broadcast,
    /// The system, which handles requests such as `spawn`.
    System,
}

impl Recipient {
    /// Returns the name of the receiving module, if it is an atom.
    #[inline]
    pub fn as_atom(&self) -> Option<&Atom> {
        if let Recipient::Module(name) = self { name.as_atom() } else { None }
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Recipient::Module(name) => name.fmt(formatter),
            Recipient::Broadcast => formatter.write_str("all"),
            Recipient::System => formatter.write_str("the system"),
        }
    }
}

impl From<Envelope> for PendingEnvelope {
    #[inline]
    fn from(Envelope { receiver, message, loss_span }: Envelope) -> PendingEnvelope {
        Envelope { receiver: Recipient::Module(receiver), message, loss_span }
    }
}

/// The arguments of `event/2`: the event, then the name of its source.
#[derive(Clone)]
pub(crate) struct QueuedEvent(pub(crate) [Term; 2]);

impl QueuedEvent {
    pub(crate) fn get_term(&self) -> &Term {
        &self.0[0]
    }
}

impl TransitionSystem<'_> {
    /// Adds a message to the outbox, for delivery at the start of the next round.
    #[inline(never)]
    pub(super) fn execute_send_action(
        &mut self,
        step: &CompiledStep,
        slots: &mut [Slot],
        cells: &mut Bindings,
    ) -> StepResult {
        let [receiver, performative, language, ontology, content] = &*step.arguments else {
            return Ok(());
        };
        let receiver = evaluate_pattern(receiver, slots, cells)?;
        let message = Message([
            Term::Atom(self.state.name.clone()),
            evaluate_pattern(performative, slots, cells)?,
            evaluate_pattern(language, slots, cells)?,
            evaluate_pattern(ontology, slots, cells)?,
            evaluate_pattern(content, slots, cells)?,
        ]);
        if !receiver.is_ground() || !message.0[1..].iter().all(Term::is_ground) {
            return Err(Failure::NotGround.into());
        }
        let dialect = self.program.get_dialect();
        if dialect.has_strict_addressing
            && receiver.as_atom().and(message.get_performative().as_atom()).is_none()
        {
            return Err(Failure::InvalidAddress.into());
        }
        if dialect.stores_triggers_as_beliefs {
            self.add_trigger_belief(
                Symbol::SENT,
                &[&receiver, message.get_performative(), message.get_content()],
            );
        }
        let loss_span = dialect.has_strict_addressing.then_some(step.source.span);
        let envelope = Envelope { receiver, message, loss_span };
        self.emit_detail(|| Event::Sent(Box::new(envelope.clone())));
        self.context.outbox.push(envelope.into());
        Ok(())
    }

    #[inline(never)]
    fn add_trigger_belief(&mut self, name: Symbol, arguments: &[&Term]) {
        let fact = Term::compound(name, arguments.iter().copied().cloned());
        // `name` is never a core predicate, so `add_belief` cannot fail.
        self.add_belief(Functor { name, arity: arguments.len() }.into(), fact).ok();
    }

    /// In 3APL, emits `ReliedOn` for each `received/3` or `event/2` fact that `query` used.
    #[cold]
    pub(crate) fn report_used_triggers(&mut self, query: &CompiledQuery, base: u32) {
        if self.program.get_dialect().stores_triggers_as_beliefs {
            let functors = [(Symbol::RECEIVED, 3), (Symbol::EVENT, 2)];
            let functors = functors.map(|(name, arity)| Functor { name, arity });
            for fact in
                self.context.engine.find_used_facts(query, base, &self.state.beliefs, &functors)
            {
                self.emit_event(Event::ReliedOn(fact));
            }
        }
    }

    /// Handles the oldest message, or the newest if `from_back`. Returns false if there is none.
    #[inline(never)]
    pub(crate) fn take_message(&mut self, from_back: bool) -> Result<bool, Box<Halt>> {
        self.context.pause_if_due()?;
        let inbox = &mut self.state.inbox;
        let Some(mut message) = (if from_back { inbox.pop_back() } else { inbox.pop_front() })
        else {
            return Ok(false);
        };
        self.context.reset_bindings();
        let belief = (
            Symbol::RECEIVED,
            &[message.get_sender(), message.get_performative(), message.get_content()][..],
        );
        self.handle_trigger(Program::MESSAGE_RULES, &message.0, belief, || {
            Trigger::Message(message.clone())
        })?;
        release_terms(&mut message.0);
        std::mem::forget(message);
        Ok(true)
    }

    /// Handles the oldest event, or the newest if `from_back`. Returns false if there is none.
    #[inline(never)]
    pub(crate) fn take_event(&mut self, from_back: bool) -> Result<bool, Box<Halt>> {
        self.context.pause_if_due()?;
        let events = &mut self.state.events;
        let Some(QueuedEvent(event)) =
            (if from_back { events.pop_back() } else { events.pop_front() })
        else {
            return Ok(false);
        };
        let belief = (Symbol::EVENT, &event.each_ref()[..]);
        let change = self.program.find_change_rules(&event);
        let (rules_index, arguments) = change.unwrap_or((Program::EVENT_RULES, &event));
        self.context.reset_bindings();
        // The variables of an event are the first cells.
        self.context.engine.bindings.allocate_cells(event[0].variable_count());
        self.handle_trigger(rules_index, arguments, belief, || Trigger::Event(event.clone()))?;
        Ok(true)
    }

    /// Creates a plan from the selected PC-rule (2APL), or adds `belief` to the beliefs (3APL).
    #[inline(always)]
    fn handle_trigger(
        &mut self,
        rules_index: usize,
        arguments: &[Term],
        belief: (Symbol, &[&Term]),
        trigger: impl FnOnce() -> Trigger,
    ) -> Result<(), Box<Halt>> {
        if self.program.get_dialect().stores_triggers_as_beliefs {
            self.emit_detail(|| Event::Taken { trigger: Box::new(trigger()), wanted: true });
            self.add_trigger_belief(belief.0, belief.1);
            return self.run_post_step_checks();
        }
        let selected = self.select_pc_rule(&self.program.pc_rules[rules_index], arguments)?;
        self.emit_detail(|| Event::Taken {
            trigger: Box::new(trigger()),
            wanted: selected.is_some(),
        });
        if let Some((rule, base)) = selected {
            let plan = self.instantiate_plan(&rule.body, base);
            self.add_plan(plan, rule.body.span, || PlanCause::PcRule(rule.index));
        } else if arguments.len() > 1 {
            // A belief change has one argument, and is not logged as unhandled.
            self.state.hooks.unhandled.record_unmatched_trigger(arguments);
        }
        self.remove_achieved_goals()
    }
}
