//! The sending side: what waits to go to each peer, and in which order.

use super::matching::find_from_both_ends;
use super::protocol::{Announcement, Packet};
use super::transfer::{Stage, Transfer, Transfers};
use super::{EAGER_LIMIT, Envelope};
use crate::Encoding;
use crate::region::Region;
use muster_transport::{Endpoint, FRAGMENT_UNIT, MAX_PAYLOAD, Peer};
use std::collections::VecDeque;

/// Up to this length a message goes as one frame.
pub const WHOLE_LIMIT: usize = 16 << 10;

/// How much of a longer message goes in one frame. The receiver copies each piece out while the
/// sender copies the next in, so the first piece is pure delay; but each piece has a cost too.
/// Equal pieces keep the same parts of the transport's blocks in the cache.
#[inline]
fn piece_bytes(length: usize) -> usize {
    let longest = if length <= EAGER_LIMIT { WHOLE_LIMIT } else { MAX_PAYLOAD };
    length.div_ceil(length.div_ceil(longest)).next_multiple_of(FRAGMENT_UNIT)
}

/// So much of a long message crosses a network unasked, which keeps that busy while the receiver's
/// answer travels. With its headers it fits two of the kernel's largest segments.
const LEAD_BYTES: usize = 120 << 10;

/// How many bytes of a message follow its announcement at once, unless the receiver is congested.
fn pushed_bytes(length: usize, is_remote: bool) -> Option<usize> {
    if length <= EAGER_LIMIT { Some(length) } else { is_remote.then_some(LEAD_BYTES) }
}

enum Waiting {
    Message(u32),
    Withdrawal(Envelope, Announcement),
}

/// All that waits for room on the way to one peer.
#[derive(Default)]
struct Lane {
    /// These go first: the peer may be waiting for nothing else.
    replies: VecDeque<Packet>,
    /// In the order of their sends, which MPI's matching must keep.
    envelopes: VecDeque<Waiting>,
    /// Matched sends, whose bytes may go in any order.
    streams: VecDeque<u32>,
    is_listed: bool,
    messages_sent: u64,
    /// Accepts, withdrawals and their answers, from when they are queued.
    replies_made: u64,
}

impl Lane {
    fn is_empty(&self) -> bool {
        self.replies.is_empty() && self.envelopes.is_empty() && self.streams.is_empty()
    }
}

pub struct Outbox {
    lanes: Vec<Lane>,
    /// The peers whose lanes hold something.
    backlog: Vec<Peer>,
}

impl Outbox {
    pub fn new(peers: usize) -> Self {
        Self { lanes: (0..peers).map(|_| Lane::default()).collect(), backlog: Vec::new() }
    }

    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn owes_replies(&self) -> bool {
        self.backlog.iter().any(|peer| !self.lanes[peer.index()].replies.is_empty())
    }

    pub fn measure(&self, gauges: &mut super::Gauges) {
        for lane in &self.lanes {
            gauges.messages_sent += lane.messages_sent;
            gauges.queued_sends += (lane.envelopes.len() + lane.streams.len()) as u64;
            gauges.peers_sent_to += u64::from(lane.messages_sent > 0);
        }
    }

    pub fn make_room_for(&mut self, peers: usize) {
        self.lanes.resize_with(peers, Lane::default);
    }

    /// How many frames have gone to it, other than pieces of messages, and one more while any waits to go.
    pub fn said_to(&self, peer: Peer) -> u64 {
        let lane = &self.lanes[peer.index()];
        lane.messages_sent + lane.replies_made + u64::from(!lane.is_empty())
    }

    pub fn count_message(&mut self, to: Peer) {
        self.lane(to).messages_sent += 1;
    }

    /// Sends a short, contiguous message at once, if nothing is in its way.
    #[inline(always)]
    pub fn try_send_whole(
        &mut self,
        endpoint: &mut Endpoint,
        to: Peer,
        (envelope, encoding): (Envelope, Encoding),
        region: &Region,
    ) -> bool {
        let lane = self.lane(to);
        let sent = lane.envelopes.is_empty()
            && region.len() <= WHOLE_LIMIT
            && region.bytes().is_some_and(
                #[inline(always)]
                |bytes| {
                    endpoint.send_if_welcome(to, Packet::Whole(envelope, encoding).encode(), bytes)
                },
            );
        lane.messages_sent += u64::from(sent);
        sent
    }

    pub fn queue_message(&mut self, to: Peer, send: u32) {
        self.listed_lane(to).envelopes.push_back(Waiting::Message(send));
    }

    pub fn queue_reply(&mut self, to: Peer, reply: Packet) {
        self.listed_lane(to).replies.push_back(reply);
        self.lane(to).replies_made += 1;
    }

    /// Acts on the receiver's word that a send has been matched.
    pub fn on_accept(&mut self, transfers: &mut Transfers, from: Peer, send: u32, receive: u32) {
        let transfer = &mut transfers[send];
        transfer.awaits_match = false;
        match transfer.stage {
            Stage::Offered if transfer.length > 0 => {
                transfer.stage = Stage::Streaming { receive };
                self.listed_lane(from).streams.push_back(send);
            }
            Stage::Pushing => transfer.stage = Stage::PushingTo { receive },
            _ => transfers.end(send, Stage::Sent),
        }
    }

    /// Takes a send back if it has not left, or asks its receiver to give it up.
    pub fn cancel(&mut self, transfers: &mut Transfers, send: u32) {
        let transfer = &transfers[send];
        let Some(to) = transfer.peer else { return };
        if transfer.stage == Stage::Queued {
            let envelopes = &mut self.lane(to).envelopes;
            let is_it = |(_, waiting): &(usize, &Waiting)| matches!(waiting, Waiting::Message(id) if *id == send);
            if let Some((position, _)) = find_from_both_ends(envelopes.iter().enumerate(), is_it) {
                envelopes.remove(position);
            }
            transfers.end(send, Stage::Cancelled);
        } else if transfer.awaits_match {
            let withdrawal =
                Waiting::Withdrawal(transfer.envelope, announcement(transfer, send, None));
            self.listed_lane(to).envelopes.push_back(withdrawal);
            self.lane(to).replies_made += 1;
        }
    }

    /// Sends what there is room for. Returns whether anything went.
    #[inline(never)]
    pub fn flush(&mut self, endpoint: &mut Endpoint, transfers: &mut Transfers) -> bool {
        let mut any = false;
        self.backlog.retain(|&to| {
            let lane = &mut self.lanes[to.index()];
            any |= lane.flush(endpoint, transfers, to);
            lane.is_listed = !lane.is_empty();
            lane.is_listed
        });
        any
    }

    /// [`Self::flush`] for one peer.
    #[inline(never)]
    pub fn flush_to(&mut self, endpoint: &mut Endpoint, transfers: &mut Transfers, to: Peer) {
        let lane = &mut self.lanes[to.index()];
        lane.flush(endpoint, transfers, to);
        if lane.is_empty() && self.backlog.pop_if(|&mut last| last == to).is_some() {
            lane.is_listed = false;
        }
    }

    #[inline(always)]
    fn lane(&mut self, peer: Peer) -> &mut Lane {
        &mut self.lanes[peer.index()]
    }

    fn listed_lane(&mut self, peer: Peer) -> &mut Lane {
        if !std::mem::replace(&mut self.lane(peer).is_listed, true) {
            self.backlog.push(peer);
        }
        self.lane(peer)
    }
}

impl Lane {
    fn flush(&mut self, endpoint: &mut Endpoint, transfers: &mut Transfers, to: Peer) -> bool {
        let mut any = false;
        while self.replies.front().is_some_and(|reply| endpoint.send(to, reply.encode(), 0, |_| ()))
        {
            self.replies.pop_front();
            any = true;
        }
        while self.advance_envelope(endpoint, transfers, to) {
            any = true;
        }
        // One piece at a time, so that a long stream takes turns with receiving.
        if let Some(&send) = self.streams.front()
            && let Stage::Streaming { receive } = transfers[send].stage
        {
            let transfer = &mut transfers[send];
            any |= send_piece(endpoint, to, Packet::Pulled { receive }, transfer, transfer.length);
            if transfer.moved == transfer.length {
                self.streams.pop_front();
                transfers.end(send, Stage::Sent);
            }
        }
        any
    }

    /// Sends one frame for the first in line.
    fn advance_envelope(
        &mut self,
        endpoint: &mut Endpoint,
        transfers: &mut Transfers,
        to: Peer,
    ) -> bool {
        let send = match self.envelopes.front() {
            None => return false,
            Some(&Waiting::Message(send)) => send,
            Some(&Waiting::Withdrawal(envelope, announcement)) => {
                return announce(endpoint, to, Packet::Withdraw(envelope), announcement)
                    && self.envelopes.pop_front().is_some();
            }
        };
        let transfer = &mut transfers[send];
        let pushed = pushed_bytes(transfer.length, endpoint.is_remote(to)).unwrap_or(0);
        if transfer.stage == Stage::Queued {
            if !open(endpoint, to, transfer, send) {
                return false;
            }
            self.messages_sent += 1;
        } else if !send_piece(endpoint, to, Packet::Pushed, transfer, pushed) {
            return false;
        }
        if transfer.stage != Stage::Offered && transfer.moved < pushed {
            return true;
        }
        self.envelopes.pop_front();
        match (transfer.stage, transfer.moved == transfer.length) {
            (Stage::PushingTo { receive }, false) => {
                transfer.stage = Stage::Streaming { receive };
                self.streams.push_back(send);
            }
            (Stage::Offered, _) | (_, false) => transfer.stage = Stage::Offered,
            _ if transfer.awaits_match => transfer.stage = Stage::Pushed,
            _ => transfers.end(send, Stage::Sent),
        }
        true
    }
}

/// Chooses a queued send's protocol, and sends its first frame.
fn open(endpoint: &mut Endpoint, to: Peer, transfer: &mut Transfer, send: u32) -> bool {
    if !transfer.awaits_match && send_whole(endpoint, to, transfer) {
        (transfer.stage, transfer.moved) = (Stage::Pushing, transfer.length);
        return true;
    }
    let pushed = pushed_bytes(transfer.length, endpoint.is_remote(to))
        .filter(|_| !endpoint.is_congested(to));
    let announcement = announcement(transfer, send, pushed);
    if pushed > Some(0) {
        endpoint.expect_more(to);
    }
    if !announce(endpoint, to, Packet::Announce(transfer.envelope), announcement) {
        return false;
    }
    transfer.awaits_match = announcement.awaits_match;
    transfer.stage = if pushed.is_some() { Stage::Pushing } else { Stage::Offered };
    true
}

fn announcement(transfer: &Transfer, send: u32, pushed: Option<usize>) -> Announcement {
    Announcement {
        length: transfer.length,
        encoding: transfer.encoding,
        send,
        pushed: pushed.map(|count| count as u32),
        awaits_match: transfer.awaits_match || pushed != Some(transfer.length),
    }
}

fn announce(endpoint: &mut Endpoint, to: Peer, packet: Packet, announcement: Announcement) -> bool {
    endpoint.send(to, packet.encode(), Announcement::BYTES, |payload| {
        payload.copy_from_slice(&announcement.encode())
    })
}

fn send_whole(endpoint: &mut Endpoint, to: Peer, transfer: &Transfer) -> bool {
    let &Transfer { envelope, encoding, ref region, .. } = transfer;
    region.len() <= WHOLE_LIMIT
        && !endpoint.is_congested(to)
        && endpoint.send(to, Packet::Whole(envelope, encoding).encode(), region.len(), |payload| {
            region.read(0, payload)
        })
}

/// Sends some of the bytes before `end`.
fn send_piece(
    endpoint: &mut Endpoint,
    to: Peer,
    packet: Packet,
    transfer: &mut Transfer,
    end: usize,
) -> bool {
    let sent = match transfer.region.bytes().filter(|_| endpoint.is_remote(to)) {
        Some(bytes) => endpoint.send_run(to, packet.encode(), &bytes[transfer.moved..end]),
        None => {
            let wanted = piece_bytes(transfer.length).min(end - transfer.moved);
            endpoint.send_some(to, packet.encode(), wanted, |payload| {
                transfer.region.read(transfer.moved, payload)
            })
        }
    };
    transfer.moved += sent;
    sent > 0
}
