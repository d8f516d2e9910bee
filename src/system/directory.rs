//! The directory service `ams`, with which agents register descriptions and look up other agents.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::agent::{Envelope, Message, PendingEnvelope};
use crate::term::{Atom, Symbol, Term};

/// An agent with this name shadows the directory.
const DIRECTORY_NAME: &str = "ams";

/// Maps each description to the agent names, in registration order.
#[derive(Clone, Default)]
pub(crate) struct Directory(FxHashMap<Term, IndexSet<Term, FxBuildHasher>>);

impl Directory {
    pub(crate) fn is_receiver_of(envelope: &PendingEnvelope) -> bool {
        envelope.receiver.as_atom().is_some_and(|name| name.as_str() == DIRECTORY_NAME)
    }

    /// Removes all registrations of the stopped agent `name`.
    pub(super) fn unregister_agent(&mut self, name: &Term) {
        self.0.retain(|_, names| !(names.shift_remove(name) && names.is_empty()));
    }

    /// Executes the request in `message`, and returns the reply, if any.
    pub(super) fn handle_message(&mut self, message: &Message) -> Option<PendingEnvelope> {
        let sender = message.get_sender();
        let (performative, content) =
            match (message.get_performative().parts(), message.get_content().parts()) {
                (Some(("inform", [])), Some(("description", [description]))) => {
                    self.0.entry(description.clone()).or_default().insert(sender.clone());
                    return None;
                }
                (Some(("cancel", [])), Some(("description", [description]))) => {
                    let names = self.0.get_mut(description)?;
                    if names.shift_remove(sender) && names.is_empty() {
                        self.0.remove(description);
                    }
                    return None;
                }
                (Some(("query", [])), Some(("description", [description]))) => {
                    let names = self.0.get(description).into_iter().flatten().cloned();
                    let arguments = [description.clone(), Term::list(names.collect::<Vec<_>>())];
                    ("reply", Term::compound(Symbol::new("agents"), arguments))
                }
                _ => ("not_understood", message.get_content().clone()),
            };
        let message = Message::new(Atom::new(DIRECTORY_NAME), Term::atom(performative), content);
        Some(Envelope { receiver: sender.clone(), message, loss_span: None }.into())
    }
}

impl super::System {
    /// Iterates over the pairs of agent name and description, sorted by description.
    pub(crate) fn iter_registrations(&self) -> impl Iterator<Item = (&Term, &Term)> {
        let mut entries = Vec::from_iter(&self.state.directory.0);
        entries.sort_by_cached_key(|(description, _)| description.to_string());
        entries
            .into_iter()
            .flat_map(|(description, names)| names.iter().map(move |name| (name, description)))
    }
}
