//! A bounded log of the messages and events that no rule handled, or that had no receiver.

use crate::agent::{Envelope, Message, Module, Trigger};
use crate::term::{Symbol, Term};

/// The maximum number of entries in a module's log.
const MAX_GROUPS: usize = 8;

/// A group of similar unhandled messages or events.
#[derive(Clone, Debug, PartialEq)]
pub struct UnhandledTrigger {
    /// The first trigger of the group.
    pub first: Trigger,
    /// The unknown receiver of messages that this module sent, or `None` if no rule matched.
    pub receiver: Option<Term>,
    /// The number of triggers in the group.
    pub count: u64,
}

/// Boxed to one word, since the log of most modules is empty.
#[derive(Clone, Default)]
#[allow(clippy::box_collection, reason = "keeps an idle agent small")]
pub(crate) struct UnhandledTriggerLog(Option<Box<Vec<UnhandledTrigger>>>);

impl UnhandledTriggerLog {
    /// Records the `arguments` of a `message/5` or an `event/2` that no rule handled.
    #[cold]
    pub(crate) fn record_unmatched_trigger(&mut self, arguments: &[Term]) {
        self.record_trigger(arguments, None);
    }

    /// Records a message whose receiver does not exist.
    pub(crate) fn record_lost_message(&mut self, envelope: &Envelope) {
        self.record_trigger(&envelope.message.0, Some(&envelope.receiver));
    }

    fn record_trigger(&mut self, arguments: &[Term], receiver: Option<&Term>) {
        let groups = self.0.get_or_insert_default();
        let is_same_group = |group: &&mut UnhandledTrigger| {
            group.receiver.as_ref() == receiver
                && match (group.first.get_arguments(), arguments) {
                    ([_, one, _, _, first], [_, other, _, _, next])
                    | ([first, one], [next, other]) => one == other && has_same_shape(first, next),
                    _ => false,
                }
        };
        if let Some(group) = groups.iter_mut().find(is_same_group) {
            group.count += 1;
        } else if groups.len() < MAX_GROUPS {
            let message = <&[Term; 5]>::try_from(arguments).map(|terms| Message(terms.clone()));
            let event = || Trigger::Event([arguments[0].clone(), arguments[1].clone()]);
            let first = message.map_or_else(|_| event(), Trigger::Message);
            groups.push(UnhandledTrigger { first, receiver: receiver.cloned(), count: 1 });
        }
    }
}

fn has_same_shape(left: &Term, right: &Term) -> bool {
    match (left, right) {
        (Term::Compound(_), _) | (_, Term::Compound(_)) => left.functor() == right.functor(),
        (Term::Atom(_), _) | (_, Term::Atom(_)) => left == right,
        _ => true,
    }
}

impl Trigger {
    /// Returns the `message/5` or `event/2` term that is matched against a rule's head.
    pub fn to_term(&self) -> Term {
        let name =
            if matches!(self, Trigger::Message(_)) { Symbol::MESSAGE } else { Symbol::EVENT };
        Term::compound(name, self.get_arguments().iter().cloned())
    }

    fn get_arguments(&self) -> &[Term] {
        match self {
            Trigger::Message(message) => &message.0,
            Trigger::Event(event) => event,
        }
    }
}

impl Module {
    /// Returns the first few groups of triggers that no rule handled, or that had no receiver.
    pub fn get_unhandled_triggers(&self) -> &[UnhandledTrigger] {
        self.state.hooks.unhandled.0.as_deref().map_or(&[], Vec::as_slice)
    }
}
