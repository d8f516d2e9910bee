//! Connecting the worker and discovering its peers, before the first round.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use futures_util::StreamExt;
use tokio::time::{MissedTickBehavior, interval};

use super::{NatsWorker, WorkerQueues};
use crate::distributed::nats::channel::{ACK_THRESHOLD, Channel};
use crate::distributed::nats::connect::connect_to_server;
use crate::distributed::nats::discovery::{Handshake, PeerDiscovery};
use crate::distributed::nats::{JoinError, NodeConfig};

/// The minimum and maximum interval between two handshakes.
const HANDSHAKE_INTERVALS: [Duration; 2] = [Duration::from_millis(4), Duration::from_millis(250)];
/// The bytes that all peers together may have in flight to a node: half of NATS's `max_pending`.
const TOTAL_WINDOW_SIZE: usize = 32 << 20;
const MAX_WINDOW_SIZE: usize = 4 << 20;

impl NatsWorker {
    /// Connects, and waits until all nodes have joined with equal fingerprints.
    pub(in crate::distributed::nats) async fn join_run(
        config: NodeConfig,
        queues: WorkerQueues,
    ) -> Result<NatsWorker, JoinError> {
        let (client, server) = connect_to_server(&config.url, config.warn).await?;
        let to_join_error = |error: &dyn std::error::Error| JoinError::Unreachable {
            server: server.clone(),
            reason: error.to_string(),
        };
        let instance = getrandom::u64().map_err(|error| JoinError::Start(error.to_string()))?;
        let subscribe = async |subject: String| {
            client.subscribe(subject).await.map_err(|error| to_join_error(&error))
        };
        let packets = subscribe(config.format_instance_subject(instance)).await?;
        let handshakes = subscribe(config.get_handshake_subject()).await?;
        let inputs = match config.local_index == 0 && config.has_gateway {
            true => Some(subscribe(config.format_subject("in")).await?),
            false => None,
        };
        let local_handshake = Handshake {
            run: config.get_run_id().into(),
            node: config.nodes[config.local_index].clone(),
            instance,
            start_time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
            fingerprint: config.fingerprint.clone(),
            instances: Vec::new(),
            has_begun: false,
        };
        // Handshakes differ in size, so a node that checked only its own would wait for the others.
        let (size, max_size) =
            (local_handshake.compute_max_size(&config.nodes), client.max_payload());
        if size > max_size {
            return Err(JoinError::Publish(format!(
                "a handshake has up to {size} bytes, \
                 but the NATS server at {server} has a `max_payload` of {max_size}"
            )));
        }
        let mut worker = NatsWorker {
            discovery: PeerDiscovery::new(local_handshake, config.nodes.clone()),
            channels: Vec::new(),
            outputs: VecDeque::new(),
            is_closing: false,
            config,
            queues,
            client,
            server,
            handshakes,
            packets,
            inputs,
        };
        let wait_result = worker.wait_for_peers().await;
        let send_result = worker.send_handshake().await.map_err(JoinError::Publish);
        if let Err(error) = wait_result.and(send_result) {
            worker.wait_for_server().await;
            return Err(error);
        }
        let (instances, now) = (&worker.discovery.local_handshake.instances, Instant::now());
        let window =
            (TOTAL_WINDOW_SIZE / instances.len()).clamp(2 * ACK_THRESHOLD, MAX_WINDOW_SIZE);
        let create_channel = |peer: &u64| {
            (
                worker.config.format_instance_subject(*peer).into(),
                Channel::new(instance, window, now),
            )
        };
        worker.channels = instances.iter().map(create_channel).collect();
        Ok(worker)
    }

    async fn wait_for_peers(&mut self) -> Result<(), JoinError> {
        let (start_time, mut ticks) = (Instant::now(), interval(HANDSHAKE_INTERVALS[0]));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut last_handshake, mut has_shown_status) = (start_time, false);
        while !self.discovery.local_handshake.has_begun {
            tokio::select! {
                Some(message) = self.handshakes.next() => {
                    if let Ok(other) = serde_json::from_slice(&message.payload) {
                        self.discovery.handle_handshake(other, Instant::now())?;
                    }
                    continue;
                }
                _ = ticks.tick() => self.discovery.update_state(Instant::now())?,
            }
            if self.discovery.needs_handshake || last_handshake.elapsed() >= HANDSHAKE_INTERVALS[1]
            {
                self.send_handshake().await.map_err(JoinError::Publish)?;
                last_handshake = Instant::now();
            }
            if self.queues.interrupt.load(Ordering::Relaxed) {
                return Err(JoinError::Interrupted);
            }
            let (elapsed, run) = (start_time.elapsed(), self.config.get_run_id());
            if elapsed > self.config.join_timeout && !self.discovery.local_handshake.has_begun {
                let (nodes, timeout) =
                    (self.discovery.list_missing_nodes(), self.config.join_timeout);
                return Err(JoinError::Missing { nodes, run: run.into(), timeout });
            }
            if elapsed.as_secs() > 0 && !std::mem::replace(&mut has_shown_status, true) {
                let missing = self.discovery.list_missing_nodes().join("`, `");
                if !missing.is_empty() {
                    (self.config.show_status)(&format!(
                        "Waiting for `{missing}` to join run {run}."
                    ));
                }
            }
        }
        Ok(())
    }
}
