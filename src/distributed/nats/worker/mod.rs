//! The thread that performs all NATS I/O. It runs no agents, so a node in a long query still reads
//! its packets and sends heartbeats.

mod join;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::{Client, Message, Subject, Subscriber};
use futures_util::StreamExt;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::channel::{
    Channel, FRAME_SIZE_LIMIT, FrameTooLarge, HEADER_SIZE, PacketHeader, PacketKind,
};
use super::discovery::{Handshake, PeerDiscovery};
use super::{NodeConfig, gateway};
use crate::system::sanitize_line;

const TICK_INTERVAL: Duration = Duration::from_millis(50);
/// Larger chunks would delay heartbeats on a slow network.
const MAX_CHUNK_SIZE: usize = 128 << 10;
/// The maximum time to wait for the server to receive the last packets.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) enum WorkerCommand {
    Send(usize, Vec<u8>),
    /// Publishes a gateway output or reply on this subject.
    Publish(Subject, Vec<u8>),
    /// The run has ended normally.
    Close,
    /// This node cannot continue.
    Leave,
}

/// The worker's ends of the queues that it shares with the node.
pub(super) struct WorkerQueues {
    pub(super) commands: UnboundedReceiver<WorkerCommand>,
    pub(super) frames: mpsc::Sender<(usize, Vec<u8>)>,
    /// The description of a link failure. It is set before `frames` is closed.
    pub(super) failure: Arc<OnceLock<String>>,
    pub(super) inputs: mpsc::SyncSender<Message>,
    pub(super) interrupt: Arc<AtomicBool>,
}

pub(super) struct NatsWorker {
    config: NodeConfig,
    queues: WorkerQueues,
    client: Client,
    server: String,
    discovery: PeerDiscovery,
    handshakes: Subscriber,
    packets: Subscriber,
    inputs: Option<Subscriber>,
    /// One channel per node. The local node's carries only heartbeats, which show that the server
    /// is reachable.
    channels: Vec<(Subject, Channel)>,
    /// The gateway messages that have not been published yet.
    outputs: VecDeque<(Subject, Vec<u8>)>,
    is_closing: bool,
}

impl NatsWorker {
    async fn send_handshake(&mut self) -> Result<(), String> {
        self.discovery.needs_handshake = false;
        let handshake = serde_json::to_vec(&self.discovery.local_handshake).unwrap_or_default();
        self.publish_message(self.config.get_handshake_subject().into(), handshake).await.map(drop)
    }

    /// Returns `false` while the client is disconnected or congested, and fails if no retry can
    /// succeed.
    async fn publish_message(&self, subject: Subject, payload: Vec<u8>) -> Result<bool, String> {
        let (size, max_size, server) = (payload.len(), self.client.max_payload(), &self.server);
        if self.client.connection_state() != State::Connected {
            return Ok(false);
        } else if size > max_size {
            return Err(format!(
                "a message on `{subject}` has {size} bytes, \
                 but the NATS server at {server} has a `max_payload` of {max_size}"
            ));
        }
        match timeout(TICK_INTERVAL, self.client.publish(subject, payload.into())).await {
            Ok(Err(error)) => {
                Err(format!("cannot publish to the NATS server at {server}: {error}"))
            }
            result => Ok(result.is_ok()),
        }
    }

    /// Waits until the server has received all published messages, which `Client::flush` does not.
    async fn wait_for_server(&mut self) {
        let subject = self.config.format_instance_subject(self.discovery.local_handshake.instance);
        if self.publish_message(subject.into(), Vec::new()).await == Ok(true) {
            let echo = async {
                while self.packets.next().await.is_some_and(|message| !message.payload.is_empty()) {
                }
            };
            timeout(FLUSH_TIMEOUT, echo).await.ok();
        }
    }

    /// Transfers frames until the run ends or the link fails.
    pub(super) async fn run_event_loop(mut self) {
        let (kind, reason) = match self.handle_events_until_closed().await {
            Err(reason) if !self.is_closing => (PacketKind::Abort, format!("{reason:.300}")),
            _ => (PacketKind::Done, String::new()),
        };
        if kind == PacketKind::Abort {
            self.queues.failure.get_or_init(|| reason.clone());
            // Interrupts a long query, so that the node detects the failure.
            self.queues.interrupt.store(true, Ordering::Relaxed);
        }
        if !self.outputs.is_empty() {
            let count = self.outputs.len();
            (self.config.warn)(&format!("the gateway could not publish its last {count} messages"));
        }
        let reason = &reason.as_bytes()[..reason.len().min(self.get_chunk_size())];
        self.notify_peers(kind, reason).await;
        self.wait_for_server().await;
    }

    /// A peer that misses this packet times out.
    async fn notify_peers(&mut self, kind: PacketKind, body: &[u8]) {
        for node in (0..self.channels.len()).filter(|node| *node != self.config.local_index) {
            let packet = self.channels[node].1.build_packet(kind, body, Instant::now());
            self.publish_message(self.channels[node].0.clone(), packet).await.ok();
        }
    }

    async fn handle_events_until_closed(&mut self) -> Result<(), String> {
        let mut ticks = interval(TICK_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !(self.is_closing
            && self.outputs.is_empty()
            && self.channels.iter().all(|(_, channel)| channel.is_drained()))
        {
            let input = async { self.inputs.as_mut()?.next().await };
            tokio::select! {
                Some(message) = self.packets.next() => self.handle_packet(&message.payload).await?,
                command = self.queues.commands.recv(), if !self.is_closing => {
                    self.execute_command(command.unwrap_or(WorkerCommand::Leave)).await?
                }
                Some(message) = self.handshakes.next() => {
                    let other = serde_json::from_slice::<Handshake>(&message.payload);
                    self.discovery.needs_handshake |=
                        other.is_ok_and(|other| !other.has_begun && other.run == self.discovery.local_handshake.run);
                }
                Some(message) = input => self.queue_input(message),
                due = ticks.tick() => {
                    // This process was suspended, so the idle times of the peers are invalid.
                    if due.elapsed() > self.config.timeout {
                        let now = Instant::now();
                        self.channels.iter_mut().for_each(|(_, channel)| channel.last_received = now);
                    }
                    self.handle_tick().await?
                }
            }
            self.publish_outputs().await;
        }
        Ok(())
    }

    async fn execute_command(&mut self, command: WorkerCommand) -> Result<(), String> {
        match command {
            WorkerCommand::Send(node, frame) => {
                let result = self.channels[node].1.push_frame(frame);
                result.map_err(|FrameTooLarge| {
                    self.describe_oversized_frame(self.config.local_index)
                })?;
                self.send_packets(node).await?;
            }
            WorkerCommand::Publish(subject, payload) => self.outputs.push_back((subject, payload)),
            WorkerCommand::Close => {
                self.is_closing = true;
                self.notify_peers(PacketKind::Done, &[]).await;
            }
            WorkerCommand::Leave => {
                let name = &self.discovery.local_handshake.node;
                return Err(format!(
                    "node `{name}` has left the run; see its output for the reason"
                ));
            }
        }
        Ok(())
    }

    fn describe_oversized_frame(&self, node: usize) -> String {
        let (name, limit) = (&self.config.nodes[node], FRAME_SIZE_LIMIT >> 20);
        format!("node `{name}` has more than {limit} MiB for another node in one round")
    }

    /// The size changes when the client reconnects to a server with another `max_payload`.
    fn get_chunk_size(&self) -> usize {
        self.client.max_payload().saturating_sub(HEADER_SIZE).clamp(1, MAX_CHUNK_SIZE)
    }

    async fn send_packets(&mut self, node: usize) -> Result<(), String> {
        loop {
            let (chunk_size, (subject, channel)) =
                (self.get_chunk_size(), &mut self.channels[node]);
            let Some(packet) = channel.poll_packet(chunk_size, Instant::now()) else {
                return Ok(());
            };
            let subject = subject.clone();
            self.publish_message(subject, packet).await?;
        }
    }

    async fn publish_outputs(&mut self) {
        while let Some((subject, payload)) = self.outputs.front() {
            match self.publish_message(subject.clone(), payload.clone()).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => (self.config.warn)(&format!("gateway output is lost: {error}")),
            }
            self.outputs.pop_front();
        }
    }

    /// Ignores malformed packets, and packets from instances outside this run.
    async fn handle_packet(&mut self, packet: &[u8]) -> Result<(), String> {
        let Some((header, body)) = PacketHeader::decode_packet(packet) else { return Ok(()) };
        let Some(node) = self
            .discovery
            .local_handshake
            .instances
            .iter()
            .position(|instance| *instance == header.sender)
        else {
            return Ok(());
        };
        if header.kind == PacketKind::Abort {
            return Err(sanitize_line(&String::from_utf8_lossy(body)));
        }
        // This node's own heartbeats may be queued behind the frames that it sends.
        let now = Instant::now();
        self.channels[self.config.local_index].1.last_received = now;
        let frame = self.channels[node].1.receive_packet(header, body, now);
        if let Some(frame) = frame.map_err(|FrameTooLarge| self.describe_oversized_frame(node))? {
            self.queues.frames.send((node, frame)).ok();
        }
        self.send_packets(node).await
    }

    fn queue_input(&mut self, message: Message) {
        if let Err(mpsc::TrySendError::Full(message)) = self.queues.inputs.try_send(message) {
            let rejection = Err("the input queue of the gateway is full".into());
            self.outputs.extend(gateway::build_reply(message, rejection, self.config.warn));
        }
    }

    async fn handle_tick(&mut self) -> Result<(), String> {
        // A closing node must not reject the nodes of the next run. A publish error is ignored,
        // since it only makes the late node time out.
        if self.discovery.needs_handshake && !self.is_closing {
            self.send_handshake().await.ok();
        }
        for node in 0..self.channels.len() {
            if let Some(packet) = self.channels[node].1.poll_heartbeat(Instant::now()) {
                self.publish_message(self.channels[node].0.clone(), packet).await?;
            }
            self.send_packets(node).await?;
        }
        let (timeout, local_index) = (self.config.timeout, self.config.local_index);
        let get_idle_time = |node: usize| self.channels[node].1.last_received.elapsed();
        let Some(timed_out_node) =
            (0..self.channels.len()).find(|node| get_idle_time(*node) > timeout)
        else {
            return Ok(());
        };
        let lost = match get_idle_time(local_index) > timeout / 2 {
            true => format!("the NATS server at {}", self.server),
            false => format!("node `{}`", self.config.nodes[timed_out_node]),
        };
        Err(format!("{lost} is lost: no packet received for {} s", timeout.as_secs_f64()))
    }
}
