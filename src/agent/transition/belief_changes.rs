//! The consequences of a belief change: strong negation, and the events `+b` and `-b`.

use crate::agent::{
    AbortReason, Event, Halt, MAX_QUEUE_LENGTH, QueuedEvent, TransitionSystem, Trigger,
};
use crate::program::Program;
use crate::term::{Functor, Symbol, Term};

/// The source name of a belief change event.
const BELIEF_CHANGE_SOURCE: &str = "beliefs";

impl Program {
    /// For a belief change event, returns the index of its rules in `pc_rules`, and the fact.
    pub(super) fn find_change_rules<'e>(
        &self,
        [event, source]: &'e [Term; 2],
    ) -> Option<(usize, &'e [Term])> {
        let functor = event.functor().filter(|_| !self.extensions.handled_changes.is_empty())?;
        let is_change = matches!(
            (event.parts(), source.parts()),
            (Some(("+" | "-", [_])), Some((BELIEF_CHANGE_SOURCE, [])))
        );
        Some((self.pc_rules.get_index_of(&functor).filter(|_| is_change)?, event.arguments()))
    }
}

impl TransitionSystem<'_> {
    /// Removes the beliefs that contradict `fact` under strong negation.
    #[cold]
    pub(crate) fn remove_contradicting_beliefs(&mut self, fact: &Term) {
        for opposite in self.state.beliefs.remove_contradictions(fact) {
            self.emit_detail(|| Event::BeliefRemoved(opposite.clone()));
            self.record_belief_change(false, &opposite);
        }
    }

    /// Queues an event for the added or removed `fact`, if a PC-rule handles that change.
    #[inline]
    pub(crate) fn record_belief_change(&mut self, is_added: bool, fact: &Term) {
        if !self.program.extensions.handled_changes.is_empty() {
            self.queue_belief_change(is_added, fact);
        }
    }

    #[cold]
    fn queue_belief_change(&mut self, is_added: bool, fact: &Term) {
        let is_handled = |functor: Functor| {
            self.program.extensions.handled_changes.contains(&(is_added, functor))
        };
        if fact.functor().is_some_and(is_handled) {
            let sign = if is_added { Symbol::PLUS } else { Symbol::MINUS };
            self.queue_event(Term::compound(sign, [fact.clone()]), BELIEF_CHANGE_SOURCE);
        }
    }

    /// Aborts if belief changes have filled the event queue. Other sources check when they enqueue.
    #[inline]
    pub(crate) fn check_event_queue_limit(&self) -> Result<(), Box<Halt>> {
        let Some(event) = self.state.events.get(MAX_QUEUE_LENGTH).map(QueuedEvent::get_term) else {
            return Ok(());
        };
        Err(Box::new(Halt {
            reason: AbortReason::from_full_queue(&self.state.name, "events", event),
            span: None,
        }))
    }

    pub(super) fn queue_event(&mut self, event: Term, source: &str) {
        let event = [event, Term::atom(source)];
        self.emit_detail(|| Event::Delivered(Box::new(Trigger::Event(event.clone()))));
        self.state.events.push_back(QueuedEvent(event));
    }
}
