//! A reliable, ordered channel of frames to and from one peer, over packets that may be lost.
//!
//! The frames form a byte stream, in which the end of each frame takes one more offset. Every
//! packet carries its offset, so the next packet reveals a loss. The peer reports the gap, and all
//! unacknowledged bytes are retransmitted with the current chunk size. There is no retransmission
//! timer, so a slow network causes no duplicates.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// The maximum size of a frame, which contains one round's data for one node.
pub const FRAME_SIZE_LIMIT: usize = 1 << 30;

/// An encoded header is smaller than this.
pub(super) const HEADER_SIZE: usize = 48;
/// The number of received bytes that triggers an acknowledgement, keeping the send window open.
pub(super) const ACK_THRESHOLD: usize = 64 << 10;
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(200);

/// The start of a packet. The bytes of a chunk, or the reason for an abort, follow it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct PacketHeader {
    /// The sending instance.
    pub(super) sender: u64,
    /// The offset up to which the sender has received.
    received: u64,
    /// The offset of this packet in the sender's stream.
    offset: u64,
    /// The number of the sender's retransmissions.
    attempt: u32,
    /// The receiver's latest `attempt` in which the sender has detected a gap.
    gap: Option<u32>,
    pub(super) kind: PacketKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum PacketKind {
    Heartbeat,
    Chunk {
        is_last: bool,
    },
    /// The run has ended, and the sender needs no further data.
    Done,
    /// The sender cannot continue.
    Abort,
}

impl PacketHeader {
    pub(super) fn encode_packet(&self, body: &[u8]) -> Vec<u8> {
        let mut packet = Vec::with_capacity(HEADER_SIZE + body.len());
        postcard::to_extend(self, &mut packet).ok();
        packet.extend_from_slice(body);
        packet
    }

    pub(super) fn decode_packet(packet: &[u8]) -> Option<(PacketHeader, &[u8])> {
        postcard::take_from_bytes(packet).ok()
    }
}

/// A frame above [`FRAME_SIZE_LIMIT`].
#[derive(Debug, PartialEq)]
pub(super) struct FrameTooLarge;

pub(super) struct Channel {
    instance: u64,
    /// The maximum number of unacknowledged bytes.
    window: u64,
    /// The frames that are not fully acknowledged, each with its offset.
    frames: VecDeque<(u64, Vec<u8>)>,
    /// Offsets in the outgoing stream, in ascending order.
    acknowledged: u64,
    sent: u64,
    end: u64,
    attempt: u32,
    gap: Option<u32>,
    received: u64,
    partial_frame: Vec<u8>,
    /// The number of bytes that have arrived since the last packet to the peer.
    unacknowledged_size: usize,
    last_sent: Instant,
    pub(super) last_received: Instant,
}

impl Channel {
    pub(super) fn new(instance: u64, window: usize, now: Instant) -> Channel {
        Channel {
            instance,
            window: window as u64,
            frames: VecDeque::new(),
            acknowledged: 0,
            sent: 0,
            end: 0,
            attempt: 0,
            gap: None,
            received: 0,
            partial_frame: Vec::new(),
            unacknowledged_size: 0,
            last_sent: now,
            last_received: now,
        }
    }

    pub(super) fn push_frame(&mut self, frame: Vec<u8>) -> Result<(), FrameTooLarge> {
        if frame.len() > FRAME_SIZE_LIMIT {
            return Err(FrameTooLarge);
        }
        let offset = self.end;
        self.end += frame.len() as u64 + 1;
        self.frames.push_back((offset, frame));
        Ok(())
    }

    /// Whether the peer has acknowledged every frame.
    pub(super) fn is_drained(&self) -> bool {
        self.frames.is_empty()
    }

    /// Returns the next packet that is due now, with at most `chunk_size` bytes of a frame.
    pub(super) fn poll_packet(&mut self, chunk_size: usize, now: Instant) -> Option<Vec<u8>> {
        if self.sent == self.end || self.sent - self.acknowledged >= self.window {
            let needs_ack = self.unacknowledged_size >= ACK_THRESHOLD;
            return needs_ack.then(|| self.build_packet(PacketKind::Heartbeat, &[], now));
        }
        let (offset, frame) =
            &self.frames[self.frames.partition_point(|frame| frame.0 <= self.sent) - 1];
        let unsent = &frame[(self.sent - offset) as usize..];
        let (chunk, is_last) =
            (&unsent[..unsent.len().min(chunk_size)], unsent.len() <= chunk_size);
        let packet = self.build_header(PacketKind::Chunk { is_last }).encode_packet(chunk);
        self.sent += chunk.len() as u64 + u64::from(is_last);
        (self.unacknowledged_size, self.last_sent) = (0, now);
        Some(packet)
    }

    pub(super) fn build_packet(&mut self, kind: PacketKind, body: &[u8], now: Instant) -> Vec<u8> {
        (self.unacknowledged_size, self.last_sent) = (0, now);
        self.build_header(kind).encode_packet(body)
    }

    fn build_header(&self, kind: PacketKind) -> PacketHeader {
        let Channel { instance: sender, received, sent: offset, attempt, gap, .. } = *self;
        PacketHeader { sender, received, offset, attempt, gap, kind }
    }

    /// Returns an acknowledgement or a heartbeat, if one is due.
    pub(super) fn poll_heartbeat(&mut self, now: Instant) -> Option<Vec<u8>> {
        (self.unacknowledged_size > 0 || now >= self.last_sent + HEARTBEAT_INTERVAL)
            .then(|| self.build_packet(PacketKind::Heartbeat, &[], now))
    }

    /// Processes a packet, and returns the frame that it completes, if any.
    pub(super) fn receive_packet(
        &mut self,
        header: PacketHeader,
        chunk: &[u8],
        now: Instant,
    ) -> Result<Option<Vec<u8>>, FrameTooLarge> {
        self.last_received = now;
        let acknowledged = if header.kind == PacketKind::Done { self.end } else { header.received };
        self.acknowledged = acknowledged.clamp(self.acknowledged, self.end);
        self.sent = self.sent.max(self.acknowledged);
        while self
            .frames
            .pop_front_if(|frame| frame.0 + (frame.1.len() as u64) < self.acknowledged)
            .is_some()
        {}
        if header.gap == Some(self.attempt) {
            (self.sent, self.attempt) = (self.acknowledged, self.attempt.wrapping_add(1));
        }
        if header.offset > self.received && self.gap.replace(header.attempt) != self.gap {
            self.unacknowledged_size += ACK_THRESHOLD;
        }
        let PacketKind::Chunk { is_last } = header.kind else { return Ok(None) };
        self.unacknowledged_size += chunk.len() + HEADER_SIZE;
        if header.offset != self.received {
            return Ok(None);
        }
        if self.partial_frame.len() + chunk.len() > FRAME_SIZE_LIMIT {
            return Err(FrameTooLarge);
        }
        self.received += chunk.len() as u64 + u64::from(is_last);
        self.partial_frame.extend_from_slice(chunk);
        Ok(is_last.then(|| std::mem::take(&mut self.partial_frame)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::term::tests::create_seeded_config(256))]

        /// `copies` has the number of times that each packet is delivered, in either direction.
        /// The chunk size varies.
        #[test]
        fn frames_arrive_once_and_in_order_despite_loss_and_duplication(
            frames in vec(vec(any::<u8>(), 0..40), 0..12),
            copies in vec(0..3usize, 0..200),
        ) {
            let (start, mut copies) = (Instant::now(), copies.into_iter());
            let mut channels = [Channel::new(1, 30, start), Channel::new(2, 30, start)];
            let mut arrived = [Vec::new(), Vec::new()];
            for channel in &mut channels {
                frames.iter().for_each(|frame| channel.push_frame(frame.clone()).unwrap());
            }
            for step in 0..4_000 {
                let (now, from) = (start + HEARTBEAT_INTERVAL * step, step as usize % 2);
                let mut packets = Vec::from_iter(channels[from].poll_heartbeat(now));
                packets.extend(std::iter::from_fn(|| channels[from].poll_packet(1 + step as usize % 9, now)));
                for packet in packets {
                    let (header, chunk) = PacketHeader::decode_packet(&packet).unwrap();
                    for _ in 0..copies.next().unwrap_or(1) {
                        arrived[1 - from].extend(channels[1 - from].receive_packet(header, chunk, now).unwrap());
                    }
                }
                if channels.iter().all(Channel::is_drained) {
                    break;
                }
            }
            prop_assert!(channels.iter().all(Channel::is_drained));
            prop_assert_eq!(arrived, [frames.clone(), frames]);
        }
    }

    #[test]
    fn largest_header_fits_header_size() {
        let (max, kind) = (u64::MAX, PacketKind::Chunk { is_last: true });
        let (attempt, gap) = (u32::MAX, Some(u32::MAX));
        let header = PacketHeader { sender: max, received: max, offset: max, attempt, gap, kind };
        assert!(header.encode_packet(&[]).len() < HEADER_SIZE);
    }
}
