//! The NATS gateway: subjects, replies to requests, and sequence numbers.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use async_nats::{Message, Subject};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::worker::WorkerCommand;
use crate::distributed::Gateway;
use crate::system::sanitize_line;

/// A [`Gateway`] on the subjects `duapl.RUN.in` and `duapl.RUN.out.NAME`.
pub struct NatsGateway {
    pub(super) commands: UnboundedSender<WorkerCommand>,
    pub(super) inputs: Receiver<Message>,
    /// The output subject without the client name.
    pub(super) subject_prefix: String,
    /// The number of messages sent to each external client.
    pub(super) sent_counts: FxHashMap<String, u64>,
    pub(super) warn: fn(&str),
}

impl Gateway for NatsGateway {
    fn receive_input(
        &mut self,
        timeout: Duration,
        accept_input: &mut dyn FnMut(&[u8]) -> Result<(), String>,
    ) -> bool {
        let Ok(message) = self.inputs.recv_timeout(timeout) else { return false };
        let result = accept_input(&message.payload);
        if let Some((subject, payload)) = build_reply(message, result, self.warn) {
            self.commands.send(WorkerCommand::Publish(subject, payload)).ok();
        }
        true
    }

    fn send_output(&mut self, receiver: &str, mut message: Value) {
        let count = self.sent_counts.entry(receiver.into()).or_default();
        *count += 1;
        message["sequence"] = (*count).into();
        let subject = format!("{}.{receiver}", self.subject_prefix).into();
        self.commands.send(WorkerCommand::Publish(subject, message.to_string().into())).ok();
    }
}

/// Returns the reply if `input` has a reply subject. Otherwise a rejection is passed to `warn`.
pub(super) fn build_reply(
    input: Message,
    result: Result<(), String>,
    warn: fn(&str),
) -> Option<(Subject, Vec<u8>)> {
    let result = result.map_err(|error| format!("{error:.300}"));
    // A client must not be able to make the node publish on the subjects of a run.
    let subject = input.reply.filter(|subject| !subject.starts_with("duapl."));
    if let (None, Err(error)) = (&subject, &result) {
        warn(&format!("the gateway rejected a message: {}", sanitize_line(error)));
    }
    let reply = match result {
        Ok(()) => json!({ "accepted": true }),
        Err(error) => json!({ "accepted": false, "error": error }),
    };
    Some((subject?, reply.to_string().into()))
}
