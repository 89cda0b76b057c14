//! What the engine counts anyway, gathered for tools.

use super::{Engine, Envelope};
use muster_transport::Peer;
use muster_witness::Balance;

/// A rank's traffic so far, and its queues now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gauges {
    /// The messages that it has sent, those of collectives included.
    pub messages_sent: u64,
    /// The messages that have reached it, matched or not.
    pub messages_received: u64,
    /// The receives that wait for a message.
    pub posted_receives: u64,
    /// The messages that wait for a receive.
    pub unexpected_messages: u64,
    /// What those count toward [`crate::UNEXPECTED_LIMIT`].
    pub unexpected_bytes: u64,
    /// The sends that wait for room.
    pub queued_sends: u64,
    /// The peers that it has sent any message to.
    pub peers_sent_to: u64,
}

impl Engine {
    /// It takes a step for each peer.
    pub fn gauges(&self) -> Gauges {
        let mut gauges = Gauges::default();
        self.inbox.measure(&mut gauges);
        self.outbox.measure(&mut gauges);
        gauges
    }

    pub fn ended_count(&self) -> u64 {
        self.transfers.ended_count
    }

    /// Whether a task has yet to learn that its transfer has ended.
    pub fn has_woken(&self) -> bool {
        !self.transfers.woken.is_empty()
    }

    pub fn balance_with(&self, peer: Peer) -> Balance {
        Balance { sent: self.outbox.said_to(peer), received: self.inbox.heard_from(peer) }
    }

    /// The messages that no receive has matched, oldest first, each with its sender and its length.
    pub fn unreceived(&self) -> impl Iterator<Item = (Envelope, Peer, usize)> {
        self.inbox.unreceived()
    }

    pub fn unreceived_count(&self) -> u64 {
        self.gauges().unexpected_messages
    }
}
