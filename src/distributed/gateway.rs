//! Messages from and to external programs, as the JSON that `docs/nodes.md` describes.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::Node;
use super::routing::find_running_owner;
use crate::agent::{Message, PendingEnvelope, Recipient};
use crate::term::{Atom, Term};

/// Keeps continuous input from delaying a round indefinitely.
const MAX_INPUTS_PER_ROUND: usize = 10_000;

/// Transports JSON from and to external programs.
pub trait Gateway {
    /// Passes the next input to `accept_input`, and reports the result to its sender. Returns
    /// whether an input arrived within `timeout`.
    fn receive_input(
        &mut self,
        timeout: Duration,
        accept_input: &mut dyn FnMut(&[u8]) -> Result<(), String>,
    ) -> bool;

    /// Sends `message` to the external client called `receiver`.
    fn send_output(&mut self, receiver: &str, message: Value);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GatewayInput {
    from: String,
    to: String,
    performative: Option<String>,
    content: Term,
}

#[derive(Debug, thiserror::Error)]
enum InputError {
    #[error("the input is not a valid message: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("`from` is `{0:.80}`, which `--gateway` does not list")]
    Sender(String),
    #[error("there is no agent `{0:.80}`")]
    Receiver(String),
    #[error("`content` contains a variable")]
    NotGround,
}

impl Node {
    /// Queues the available inputs, waiting at most `timeout` for the first.
    pub(super) fn receive_inputs(&mut self, gateway: &mut dyn Gateway, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        for _ in 0..MAX_INPUTS_PER_ROUND {
            let timeout = match self.synchronizer.pending_inputs.is_empty() {
                true => deadline.saturating_duration_since(Instant::now()),
                false => Duration::ZERO,
            };
            let mut accept_input =
                |bytes: &[u8]| self.queue_input(bytes).map_err(|error| error.to_string());
            if !gateway.receive_input(timeout, &mut accept_input) {
                break;
            }
        }
    }

    fn queue_input(&mut self, bytes: &[u8]) -> Result<(), InputError> {
        let GatewayInput { from, to, performative, content } = crate::term::parse_json(bytes)?;
        let (sender, receiver) = (Atom::new(&from), Atom::new(&to));
        let is_agent = |name| find_running_owner(&self.system, name).is_some();
        if !self.synchronizer.external_clients.contains(&sender) || is_agent(&sender) {
            return Err(InputError::Sender(from));
        } else if !is_agent(&receiver) {
            return Err(InputError::Receiver(to));
        } else if !content.is_ground() {
            return Err(InputError::NotGround);
        }
        let performative = Term::atom(performative.as_deref().unwrap_or("inform"));
        let message = Message::new(sender, performative, content);
        let envelope = PendingEnvelope {
            receiver: Recipient::Module(Term::Atom(receiver)),
            message,
            loss_span: None,
        };
        self.synchronizer.pending_inputs.push(envelope);
        Ok(())
    }

    pub(super) fn publish_outputs(&mut self, gateway: &mut dyn Gateway) {
        for envelope in self.synchronizer.outputs.drain(..) {
            let mut message = encode_message(&envelope);
            message["round"] = self.system.round().into();
            gateway.send_output(envelope.receiver.as_atom().map_or("", Atom::as_str), message);
        }
    }
}

/// Returns a message in the format of gateway input.
pub(super) fn encode_message(PendingEnvelope { receiver, message, .. }: &PendingEnvelope) -> Value {
    json!({
        "from": message.get_sender(),
        "to": receiver.as_atom().cloned().map(Term::Atom),
        "performative": message.get_performative(),
        "content": message.get_content(),
    })
}
