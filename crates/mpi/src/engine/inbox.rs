//! The receiving side: pairing messages with receives, and keeping those that come early.

use super::matching::{Posted, Unexpected};
use super::outbox::Outbox;
use super::protocol::{Announcement, Packet};
use super::transfer::{Stage, Transfers, status_of};
use super::{Envelope, UNEXPECTED_LIMIT};
use crate::{Encoding, Status};
use muster_transport::{Flow, Frame, Head, Peer, Receiver};
use slab::Slab;

/// Counted for each buffered message beside its payload, so that empty ones push back too.
const MESSAGE_CHARGE: usize = 16;

/// A message that no receive has matched.
struct Early {
    from: Peer,
    announcement: Announcement,
    /// What has been pushed so far.
    bytes: Vec<u8>,
}

impl Early {
    fn charge(&self) -> usize {
        self.announcement.pushed.map_or(0, |count| count as usize + MESSAGE_CHARGE)
    }
}

/// Where a peer's pushed bytes go.
#[derive(Clone, Copy)]
enum Sink {
    Receive(u32),
    Early(u32),
}

#[derive(Clone, Copy, Default)]
struct Sender {
    sink: Option<Sink>,
    messages_received: u64,
    /// Accepts, withdrawals and their answers.
    replies_received: u64,
}

pub struct Inbox {
    posted: Posted,
    unexpected: Unexpected,
    early: Slab<Early>,
    senders: Vec<Sender>,
    buffered_bytes: usize,
}

impl Inbox {
    pub fn new(peers: usize) -> Self {
        let senders = vec![Sender::default(); peers];
        Self {
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            early: Slab::new(),
            senders,
            buffered_bytes: 0,
        }
    }

    #[inline(always)]
    pub fn has_early_messages(&self) -> bool {
        !self.unexpected.is_empty()
    }

    #[inline(always)]
    pub fn count_message(&mut self, from: Peer) {
        self.sender(from).messages_received += 1;
    }

    /// Whether senders should keep their bytes until a receive asks for them.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.buffered_bytes > UNEXPECTED_LIMIT
    }

    pub fn measure(&self, gauges: &mut super::Gauges) {
        gauges.messages_received = self.senders.iter().map(|it| it.messages_received).sum();
        gauges.posted_receives = self.posted.count() as u64;
        gauges.unexpected_messages = self.early.len() as u64;
        gauges.unexpected_bytes = self.buffered_bytes as u64;
    }

    pub fn make_room_for(&mut self, peers: usize) {
        self.senders.resize_with(peers, Sender::default);
    }

    /// How many frames have come from it, other than pieces of messages.
    pub fn heard_from(&self, peer: Peer) -> u64 {
        let sender = &self.senders[peer.index()];
        sender.messages_received + sender.replies_received
    }

    pub fn unreceived(&self) -> impl Iterator<Item = (Envelope, Peer, usize)> {
        self.unexpected.iter().map(|(envelope, id)| {
            let early = &self.early[id as usize];
            (envelope, early.from, early.announcement.length)
        })
    }

    /// Gives a new receive the oldest message that it accepts, or makes it wait. Returns the sender.
    #[inline(always)]
    pub fn post(
        &mut self,
        transfers: &mut Transfers,
        outbox: &mut Outbox,
        pattern: Envelope,
        receive: u32,
    ) -> Option<Peer> {
        let Some((envelope, id)) = self.unexpected.take(pattern) else {
            self.posted.push(pattern, receive);
            return None;
        };
        Some(self.deliver_early(transfers, outbox, envelope, id, receive))
    }

    #[inline(never)]
    pub fn deliver_early(
        &mut self,
        transfers: &mut Transfers,
        outbox: &mut Outbox,
        envelope: Envelope,
        id: u32,
        receive: u32,
    ) -> Peer {
        let Early { from, announcement, bytes } = self.remove_early(id);
        pair(transfers, outbox, from, envelope, announcement, receive);
        if announcement.pushed.is_some_and(|count| bytes.len() < count as usize) {
            self.sender(from).sink = Some(Sink::Receive(receive));
        }
        fill(transfers, receive, &bytes);
        from
    }

    pub fn probe(&mut self, pattern: Envelope) -> Option<Status> {
        let (envelope, id) = self.unexpected.peek(pattern)?;
        let Announcement { length, encoding, .. } = self.early[id as usize].announcement;
        Some(Status { encoding, ..status_of(envelope, length) })
    }

    /// Hides the oldest message that fits from all receives, until [`Self::deliver_early`].
    pub fn claim(&mut self, pattern: Envelope) -> Option<(Envelope, u32)> {
        self.unexpected.take(pattern)
    }

    pub fn cancel(&mut self, transfers: &mut Transfers, receive: u32) {
        self.posted.remove(transfers[receive].envelope, receive);
        transfers.end(receive, Stage::Cancelled);
    }

    /// Asks for more frames only while receives are waiting, so that few messages have to be kept.
    #[inline(always)]
    fn on_frame(
        &mut self,
        transfers: &mut Transfers,
        outbox: &mut Outbox,
        frame: Frame<'_>,
    ) -> Flow {
        let Some(envelope) = Packet::whole(frame.head) else {
            return self.on_protocol_frame(transfers, outbox, frame);
        };
        self.on_whole(transfers, frame, envelope, Encoding::NONE)
    }

    #[inline(always)]
    fn on_whole(
        &mut self,
        transfers: &mut Transfers,
        Frame { from, payload, .. }: Frame<'_>,
        envelope: Envelope,
        encoding: Encoding,
    ) -> Flow {
        self.count_message(from);
        let Some(receive) = self.posted.take(envelope) else {
            let announcement = Announcement {
                length: payload.len(),
                encoding,
                send: 0,
                pushed: Some(payload.len() as u32),
                awaits_match: false,
            };
            self.keep(from, envelope, announcement, payload);
            return Flow::Enough;
        };
        let transfer = &mut transfers[receive];
        (transfer.envelope, transfer.length, transfer.encoding) =
            (envelope, payload.len(), encoding);
        transfer.store(payload);
        transfers.end(receive, Stage::Received);
        if self.posted.is_empty() { Flow::Enough } else { Flow::More }
    }

    #[inline(never)]
    fn on_protocol_frame(
        &mut self,
        transfers: &mut Transfers,
        outbox: &mut Outbox,
        frame: Frame<'_>,
    ) -> Flow {
        let Frame { from, head, payload, .. } = frame;
        let mut is_filling = false;
        let packet = Packet::decode(head);
        let is_reply = matches!(
            packet,
            Packet::Accept { .. } | Packet::Withdraw(_) | Packet::Withdrawn { .. }
        );
        self.sender(from).replies_received += u64::from(is_reply);
        match packet {
            Packet::Announce(envelope) => {
                self.on_announce(transfers, outbox, from, envelope, Announcement::decode(payload))
            }
            Packet::Pushed => {
                match self.sender(from).sink.expect("pushed bytes follow their announcement") {
                    Sink::Receive(receive) => is_filling = !fill(transfers, receive, payload),
                    Sink::Early(id) => self.early[id as usize].bytes.extend_from_slice(payload),
                }
            }
            Packet::Pulled { receive } => is_filling = !fill(transfers, receive, payload),
            Packet::Accept { send, receive } => outbox.on_accept(transfers, from, send, receive),
            Packet::Withdraw(envelope) => {
                self.on_withdraw(outbox, from, envelope, Announcement::decode(payload).send)
            }
            Packet::Withdrawn { send } => transfers.end(send, Stage::Cancelled),
            Packet::Whole(envelope, encoding) => {
                return self.on_whole(transfers, frame, envelope, encoding);
            }
        }
        flow_while(is_filling, outbox)
    }

    /// The receive that a piece with this head goes to, unless its message is unexpected.
    fn destination(&mut self, from: Peer, head: Head) -> Option<u32> {
        match (Packet::decode(head), self.sender(from).sink) {
            (Packet::Pulled { receive }, _) | (Packet::Pushed, Some(Sink::Receive(receive))) => {
                Some(receive)
            }
            _ => None,
        }
    }

    fn on_announce(
        &mut self,
        transfers: &mut Transfers,
        outbox: &mut Outbox,
        from: Peer,
        envelope: Envelope,
        announcement: Announcement,
    ) {
        let sink = match self.posted.take(envelope) {
            Some(receive) => {
                pair(transfers, outbox, from, envelope, announcement, receive);
                fill(transfers, receive, &[]);
                Sink::Receive(receive)
            }
            None => Sink::Early(self.keep(from, envelope, announcement, &[])),
        };
        self.count_message(from);
        self.sender(from).sink = announcement.pushed.map(|_| sink);
    }

    /// If the message has been matched, the sender learns that from the accept instead.
    fn on_withdraw(&mut self, outbox: &mut Outbox, from: Peer, envelope: Envelope, send: u32) {
        let is_the_one = |id: u32| {
            let early = &self.early[id as usize];
            early.from == from && early.announcement.awaits_match && early.announcement.send == send
        };
        if let Some((_, id)) = self.unexpected.take_if(envelope, is_the_one) {
            self.remove_early(id);
            outbox.queue_reply(from, Packet::Withdrawn { send });
        }
    }

    #[inline(never)]
    fn keep(
        &mut self,
        from: Peer,
        envelope: Envelope,
        announcement: Announcement,
        first_bytes: &[u8],
    ) -> u32 {
        let mut bytes = Vec::with_capacity(announcement.pushed.unwrap_or(0) as usize);
        bytes.extend_from_slice(first_bytes);
        let early = Early { from, announcement, bytes };
        self.buffered_bytes += early.charge();
        let id = self.early.insert(early) as u32;
        self.unexpected.push(envelope, id);
        id
    }

    fn remove_early(&mut self, id: u32) -> Early {
        let early = self.early.remove(id as usize);
        self.buffered_bytes -= early.charge();
        early
    }

    #[inline(always)]
    fn sender(&mut self, peer: Peer) -> &mut Sender {
        &mut self.senders[peer.index()]
    }
}

/// The parts of an engine that what arrives can change.
pub struct Arrivals<'a> {
    pub inbox: &'a mut Inbox,
    pub transfers: &'a mut Transfers,
    pub outbox: &'a mut Outbox,
}

impl Receiver for Arrivals<'_> {
    #[inline(always)]
    fn on_frame(&mut self, frame: Frame<'_>) -> Flow {
        self.inbox.on_frame(self.transfers, self.outbox, frame)
    }

    fn room_for(&mut self, from: Peer, head: Head) -> Option<&mut [u8]> {
        self.transfers[self.inbox.destination(from, head)?].room()
    }

    fn on_stored(&mut self, from: Peer, head: Head, count: usize) -> Flow {
        let receive = self.inbox.destination(from, head).expect("it has given room");
        self.transfers[receive].moved += count;
        flow_while(!end_if_whole(self.transfers, receive), self.outbox)
    }
}

/// Where there is something to send too, the two directions take turns.
fn flow_while(is_filling: bool, outbox: &Outbox) -> Flow {
    if is_filling && !outbox.has_backlog() { Flow::More } else { Flow::Enough }
}

fn pair(
    transfers: &mut Transfers,
    outbox: &mut Outbox,
    from: Peer,
    envelope: Envelope,
    announcement: Announcement,
    receive: u32,
) {
    let transfer = &mut transfers[receive];
    (transfer.stage, transfer.envelope, transfer.peer, transfer.length) =
        (Stage::Filling, envelope, Some(from), announcement.length);
    transfer.encoding = announcement.encoding;
    if announcement.awaits_match {
        outbox.queue_reply(from, Packet::Accept { send: announcement.send, receive });
    }
}

/// Returns whether that was the whole message.
fn fill(transfers: &mut Transfers, receive: u32, bytes: &[u8]) -> bool {
    transfers[receive].store(bytes);
    end_if_whole(transfers, receive)
}

#[inline]
fn end_if_whole(transfers: &mut Transfers, receive: u32) -> bool {
    let is_whole = transfers[receive].moved == transfers[receive].length;
    if is_whole {
        transfers.end(receive, Stage::Received);
    }
    is_whole
}
