//! The [`NodeLink`] between nodes, and the gateway, over core NATS.
//!
//! NATS delivers at most once and limits the payload size, so `channel` adds sequence numbers,
//! chunking and retransmission.

mod channel;
mod connect;
mod discovery;
mod fingerprint;
mod gateway;
mod worker;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

pub use gateway::NatsGateway;
use worker::{NatsWorker, WorkerCommand, WorkerQueues};

use super::{NodeFault, NodeLink};
use crate::runtime::{Limits, Project, Setup};

/// The maximum number of nodes in a run.
pub const NODE_LIMIT: usize = 256;
const MAX_QUEUED_INPUTS: usize = 1 << 16;

/// The settings with which a node joins a run. It is not `Debug`, since `url` may hold a password.
#[derive(Clone)]
pub struct NodeConfig {
    url: String,
    nodes: Vec<String>,
    local_index: usize,
    fingerprint: IndexMap<String, String>,
    has_gateway: bool,
    default_run_id: String,
    /// Overrides the default run ID, which is derived from the program and the seed.
    pub run_id: Option<String>,
    /// The maximum time to wait for the other nodes to start.
    pub join_timeout: Duration,
    /// The maximum time without a packet from a node or the server.
    pub timeout: Duration,
    /// Prints a status line, such as the list of missing nodes.
    pub show_status: fn(&str),
    /// Prints a warning.
    pub warn: fn(&str),
}

/// Why a node cannot join a run.
#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error(
        "`--nats` is not the URL of a NATS server, such as `nats://127.0.0.1:4222`\n\
         percent-encode any `/`, `?`, `#` or `,` in a password, or set `NATS_PASSWORD`; \
         several URLs must not have different credentials"
    )]
    Url,
    #[error("`{0}` is not valid UTF-8")]
    NotUnicode(&'static str),
    #[error("only one of `NATS_CERT` and `NATS_KEY` is set, and a client certificate needs both")]
    IncompleteCertificate,
    #[error("{0}")]
    Publish(String),
    #[error("the file that `{0}` names cannot be used: {1}")]
    Setting(&'static str, std::io::ErrorKind),
    #[error("cannot connect to the NATS server at {server}: {reason}")]
    Unreachable { server: String, reason: String },
    #[error("cannot start the NATS client: {0}")]
    Start(String),
    #[error(
        "the nodes differ in their {key}: {local_value} here, and {remote_value} on node `{node}`"
    )]
    Mismatch { key: String, node: String, local_value: String, remote_value: String },
    #[error("run {run} already has a node `{node}`\nuse a different `--run-id` for a second run")]
    NameTaken { run: String, node: String },
    #[error(
        "run {run} has already started, so node `{node}` cannot join\n\
         use a different `--run-id` for a second run"
    )]
    AlreadyStarted { run: String, node: String },
    #[error(
        "`{}` did not join run {run} within {} s\n\
         start every node with the same server and `--run-id`, or raise `--join-timeout`",
        .nodes.join("`, `"), .timeout.as_secs_f64()
    )]
    Missing { nodes: Vec<String>, run: String, timeout: Duration },
    #[error("interrupted")]
    Interrupted,
}

/// Whether `text` is valid as a node name, run ID or client name, all of which occur in subjects.
pub fn is_valid_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=64).contains(&text.len()) && text.bytes().all(is_allowed)
}

impl NodeConfig {
    /// Configures the node at `local_index` of `nodes`, for the server at `url`.
    pub fn new(
        url: &str,
        (nodes, local_index): (&[String], usize),
        external_clients: &[String],
        run_settings: (&Project, &Setup, Limits),
    ) -> NodeConfig {
        let fingerprint = fingerprint::compute_fingerprint(nodes, external_clients, run_settings);
        NodeConfig {
            url: url.into(),
            nodes: nodes.into(),
            local_index,
            has_gateway: !external_clients.is_empty(),
            default_run_id: format!("{}-{}", fingerprint["program"], fingerprint["seed"]),
            fingerprint,
            run_id: None,
            join_timeout: Duration::from_secs(60),
            timeout: Duration::from_secs(10),
            show_status: |_| {},
            warn: |_| {},
        }
    }

    pub fn get_run_id(&self) -> &str {
        self.run_id.as_deref().unwrap_or(&self.default_run_id)
    }

    pub fn format_subject(&self, suffix: &str) -> String {
        format!("duapl.{}.{suffix}", self.get_run_id())
    }

    fn format_instance_subject(&self, instance: u64) -> String {
        self.format_subject(&format!("node.{instance:x}"))
    }

    /// Mismatched nodes have different default run IDs, so they need a common subject to detect it.
    fn get_handshake_subject(&self) -> String {
        if self.run_id.is_some() { self.format_subject("join") } else { "duapl.join".into() }
    }

    /// Waits until all nodes have joined with equal fingerprints. `interrupt` cancels the wait, and
    /// is set later if a node or the server is lost.
    pub fn join_run(
        &self,
        interrupt: Arc<AtomicBool>,
    ) -> Result<(NatsSession, NatsLink, Option<NatsGateway>), JoinError> {
        let to_start_error = |error: std::io::Error| JoinError::Start(error.to_string());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(to_start_error)?;
        let (commands, command_queue) = unbounded_channel();
        let (frame_queue, frames) = mpsc::channel();
        let capacity = if self.has_gateway { MAX_QUEUED_INPUTS } else { 0 };
        let (input_queue, inputs) = mpsc::sync_channel(capacity);
        let failure = Arc::new(OnceLock::new());
        let queues = WorkerQueues {
            commands: command_queue,
            frames: frame_queue,
            inputs: input_queue,
            failure: Arc::clone(&failure),
            interrupt,
        };
        let worker = runtime.block_on(NatsWorker::join_run(self.clone(), queues))?;
        let thread =
            std::thread::Builder::new().spawn(move || runtime.block_on(worker.run_event_loop()));
        let session = NatsSession {
            commands: commands.clone(),
            thread: Some(thread.map_err(to_start_error)?),
        };
        let gateway = (self.has_gateway && self.local_index == 0).then(|| NatsGateway {
            commands: commands.clone(),
            inputs,
            subject_prefix: self.format_subject("out"),
            sent_counts: Default::default(),
            warn: self.warn,
        });
        Ok((session, NatsLink { commands, frames, failure }, gateway))
    }
}

/// A node's connection to a run. Dropping it without [`NatsSession::close_after_acknowledgement`]
/// aborts the other nodes.
pub struct NatsSession {
    commands: UnboundedSender<WorkerCommand>,
    thread: Option<JoinHandle<()>>,
}

impl NatsSession {
    /// Waits until the other nodes have acknowledged all frames.
    pub fn close_after_acknowledgement(self) {
        self.commands.send(WorkerCommand::Close).ok();
    }
}

impl Drop for NatsSession {
    fn drop(&mut self) {
        self.commands.send(WorkerCommand::Leave).ok();
        self.thread.take().map(JoinHandle::join);
    }
}

/// The [`NodeLink`] of a [`NatsSession`].
pub struct NatsLink {
    commands: UnboundedSender<WorkerCommand>,
    frames: mpsc::Receiver<(usize, Vec<u8>)>,
    failure: Arc<OnceLock<String>>,
}

impl NodeLink for NatsLink {
    fn send_frame(&mut self, node: usize, frame: Vec<u8>) {
        // If the worker has exited, `receive_frame` returns the reason.
        self.commands.send(WorkerCommand::Send(node, frame)).ok();
    }

    fn receive_frame(&mut self) -> Result<(usize, Vec<u8>), NodeFault> {
        let create_closed_fault = || NodeFault::Lost("the link is closed".into());
        self.frames
            .recv()
            .map_err(|_| self.check_connection().err().unwrap_or_else(create_closed_fault))
    }

    fn check_connection(&self) -> Result<(), NodeFault> {
        self.failure.get().cloned().map(NodeFault::Lost).map_or(Ok(()), Err)
    }
}
