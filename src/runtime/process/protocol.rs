//! The messages between duapl and an environment in another process; see `docs/protocol.md`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::system::Drawing;
use crate::term::Term;

/// The version that the `start` request and its reply must both contain.
pub const PROTOCOL_VERSION: u32 = 1;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum ProcessRequest<'a> {
    Start { protocol: u32, name: String, parameters: IndexMap<String, String>, seed: u64 },
    Register { agent: &'a str },
    Action { agent: &'a str, action: Term },
    Tick { round: u64, idle: bool },
    Edit { edit: Term },
    State,
}

/// The wire format of a request.
#[derive(Serialize)]
pub(super) struct NumberedRequest<'a> {
    pub(super) id: u64,
    #[serde(flatten)]
    pub(super) request: &'a ProcessRequest<'a>,
}

/// The reply to any request. The request type determines which fields are used.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProcessReply {
    pub(super) id: Option<u64>,
    pub(super) protocol: Option<u32>,
    pub(super) ticks: bool,
    pub(super) result: Option<Term>,
    pub(super) refused: Option<String>,
    pub(super) events: Vec<ReplyEvent>,
    pub(super) busy: bool,
    pub(super) waiting: bool,
    pub(super) state: serde_json::Value,
    pub(super) drawing: Option<Box<Drawing>>,
    pub(super) error: Option<String>,
}

/// An event for `agent`, or for all agents if that is `None`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReplyEvent {
    pub(super) agent: Option<String>,
    pub(super) event: Term,
}
