//! Peer discovery, and the detection of nodes whose programs or settings differ.
//!
//! Each process has a random instance ID. It publishes handshakes until it has received one with
//! the same list of instances from every node. Packets are then addressed by instance ID instead of
//! node name, so that no later process can join the run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::JoinError;

/// A peer that has sent no handshake for this long is discarded.
const PEER_EXPIRY: Duration = Duration::from_millis(1_500);
/// The delay before the fingerprint of a missing node is checked, if that node sends handshakes
/// under another default run ID.
const MISMATCH_DELAY: Duration = Duration::from_secs(3);

/// Encoded as JSON with stable keys, so that any version can report a version mismatch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Handshake {
    pub(super) run: String,
    pub(super) node: String,
    pub(super) instance: u64,
    /// The start time of the process, in microseconds since the Unix epoch.
    #[serde(rename = "since")]
    pub(super) start_time: u64,
    /// Every setting that determines the result of the run.
    #[serde(rename = "terms")]
    pub(super) fingerprint: IndexMap<String, String>,
    /// The instance ID of each node; empty until all nodes are discovered.
    #[serde(rename = "roster")]
    pub(super) instances: Vec<u64>,
    pub(super) has_begun: bool,
}

pub(super) struct PeerDiscovery {
    pub(super) local_handshake: Handshake,
    nodes: Vec<String>,
    /// Each peer's handshake with the times of its first and last receipt, oldest process first.
    others: BTreeMap<(u64, u64), (Handshake, Instant, Instant)>,
    /// Whether a handshake must be published without waiting for the regular interval.
    pub(super) needs_handshake: bool,
}

impl Handshake {
    fn get_start_order(&self) -> (u64, u64) {
        (self.start_time, self.instance)
    }

    /// Returns an upper bound on the encoded size of the handshake of any of `nodes`.
    pub(super) fn compute_max_size(&self, nodes: &[String]) -> usize {
        let node = nodes.iter().max_by_key(|node| node.len()).cloned().unwrap_or_default();
        let instances = vec![u64::MAX; nodes.len()];
        let largest = Handshake { node, instance: u64::MAX, instances, ..self.clone() };
        serde_json::to_vec(&largest).unwrap_or_default().len()
    }

    fn check_fingerprint(&self, other: &Handshake) -> Result<(), JoinError> {
        // Within a version only the per-file keys vary, and the `program` key covers those files.
        let mut common = self
            .fingerprint
            .iter()
            .filter_map(|(key, local_value)| Some((key, local_value, other.fingerprint.get(key)?)));
        let Some((key, local_value, remote_value)) =
            common.find(|(_, local_value, remote_value)| local_value != remote_value)
        else {
            return Ok(());
        };
        let remote_value = crate::system::sanitize_line(&format!("{remote_value:.200}"));
        let node = crate::system::sanitize_line(&format!("{:.64}", other.node));
        Err(JoinError::Mismatch {
            key: key.clone(),
            node,
            local_value: local_value.clone(),
            remote_value,
        })
    }
}

impl PeerDiscovery {
    pub(super) fn new(local_handshake: Handshake, nodes: Vec<String>) -> PeerDiscovery {
        PeerDiscovery { local_handshake, nodes, others: BTreeMap::new(), needs_handshake: true }
    }

    pub(super) fn handle_handshake(
        &mut self,
        other: Handshake,
        now: Instant,
    ) -> Result<(), JoinError> {
        let (is_same_run, key) = (other.run == self.local_handshake.run, other.get_start_order());
        if other.instance == self.local_handshake.instance {
            return Ok(());
        } else if !is_same_run && other.has_begun {
            self.others.remove(&key);
            return Ok(());
        } else if other.has_begun && other.instances.contains(&self.local_handshake.instance) {
            self.local_handshake.has_begun = other.instances.len() == self.nodes.len();
            self.local_handshake.instances = other.instances;
            return Ok(());
        } else if other.has_begun {
            let (run, node) = (other.run, self.local_handshake.node.clone());
            return Err(JoinError::AlreadyStarted { run, node });
        } else if is_same_run
            && other.node == self.local_handshake.node
            && key < self.local_handshake.get_start_order()
        {
            return Err(JoinError::NameTaken { run: other.run, node: other.node });
        }
        // A duplicate of a node exits by itself, so its mismatch must not abort the other nodes.
        let oldest = self.find_instance(&other.node).map(Handshake::get_start_order);
        if is_same_run && oldest.is_none_or(|oldest| key <= oldest) {
            self.local_handshake.check_fingerprint(&other)?;
        }
        let known_since = self.others.get(&key).map(|(_, first_seen, _)| *first_seen);
        self.needs_handshake |= known_since.is_none();
        self.others.insert(key, (other, known_since.unwrap_or(now), now));
        Ok(())
    }

    fn find_instance(&self, node: &str) -> Option<&Handshake> {
        let others = self.others.values().map(|(other, ..)| other);
        [&self.local_handshake]
            .into_iter()
            .chain(others)
            .find(|peer| peer.run == self.local_handshake.run && peer.node == node)
    }

    pub(super) fn list_missing_nodes(&self) -> Vec<String> {
        self.nodes.iter().filter(|node| self.find_instance(node).is_none()).cloned().collect()
    }

    /// Discards expired peers, and sets `has_begun` once all nodes agree on `instances`.
    pub(super) fn update_state(&mut self, now: Instant) -> Result<(), JoinError> {
        if self.local_handshake.has_begun {
            return Ok(());
        }
        self.others.retain(|_, (.., last_seen)| now < *last_seen + PEER_EXPIRY);
        let missing = self.list_missing_nodes();
        for (other, first_seen, _) in self.others.values() {
            if missing.contains(&other.node) && now >= *first_seen + MISMATCH_DELAY {
                self.local_handshake.check_fingerprint(other)?;
            }
        }
        let all: Option<Vec<&Handshake>> =
            self.nodes.iter().map(|node| self.find_instance(node)).collect();
        let instances = Vec::from_iter(all.iter().flatten().map(|peer| peer.instance));
        let has_same_instances = |peer: &&Handshake| {
            peer.instance == self.local_handshake.instance || peer.instances == instances
        };
        self.local_handshake.has_begun = all.is_some_and(|all| all.iter().all(has_same_instances));
        self.needs_handshake |= self.local_handshake.instances != instances;
        self.local_handshake.instances = instances;
        Ok(())
    }
}
