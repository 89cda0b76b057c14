//! Point-to-point messages between peers: everything else in the crate is built on these calls.
//! None of them waits.

mod gauges;
mod inbox;
mod matching;
mod outbox;
mod protocol;
mod transfer;

pub use gauges::Gauges;
pub(crate) use matching::{ANY, Envelope};
pub(crate) use outbox::WHOLE_LIMIT;
pub(crate) use transfer::{Fold, Observer, Stage, Transfer, Treatment};

use crate::region::Region;
use crate::{Encoding, Result, Status};
use inbox::{Arrivals, Inbox};
use muster_transport::{Endpoint, Frame, Peer};
use outbox::Outbox;
use protocol::Packet;
use transfer::{Transfers, status_of};

/// A standard send of up to this many bytes does not wait for its receive.
pub const EAGER_LIMIT: usize = 256 << 10;

/// Once a rank holds this many bytes of messages that it has not asked for, its senders keep their
/// bytes until it does.
pub const UNEXPECTED_LIMIT: usize = 32 << 20;

/// Where a message goes, and what it says of itself.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub to: Peer,
    pub envelope: Envelope,
}

/// Which messages a receive takes.
#[derive(Clone, Copy)]
pub(crate) struct Selector {
    pub from: Option<Peer>,
    pub pattern: Envelope,
}

/// A message that has been set aside for one receive.
pub(crate) struct Claim(Envelope, u32);

pub(crate) struct Engine {
    pub endpoint: Endpoint,
    /// How many tasks and waiting threads depend on what arrives, which rules out the short cuts.
    pub onlookers: u32,
    transfers: Transfers,
    inbox: Inbox,
    outbox: Outbox,
    is_congested: bool,
}

impl Engine {
    pub fn new(endpoint: Endpoint) -> Self {
        let peers = endpoint.roster().size() as usize;
        Self {
            endpoint,
            onlookers: 0,
            transfers: Transfers::default(),
            inbox: Inbox::new(peers),
            outbox: Outbox::new(peers),
            is_congested: false,
        }
    }

    /// Starts a send, and returns its transfer unless it is already over.
    #[inline(always)]
    pub fn send(
        &mut self,
        route: Route,
        region: &Region,
        synchronous: bool,
        site: usize,
    ) -> Option<u32> {
        self.send_encoded(route, region, Encoding::NONE, synchronous, site)
    }

    /// [`Self::send`] for a message that says how its bytes are encoded.
    #[inline(always)]
    pub fn send_encoded(
        &mut self,
        route: Route,
        region: &Region,
        encoding: Encoding,
        synchronous: bool,
        site: usize,
    ) -> Option<u32> {
        if !synchronous
            && self.outbox.try_send_whole(
                &mut self.endpoint,
                route.to,
                (route.envelope, encoding),
                region,
            )
        {
            return None;
        }
        self.queue_send(route, region, encoding, synchronous, site)
    }

    #[inline(never)]
    fn queue_send(
        &mut self,
        route: Route,
        region: &Region,
        encoding: Encoding,
        synchronous: bool,
        site: usize,
    ) -> Option<u32> {
        if self.endpoint.is_look_overdue() {
            self.progress();
        }
        let send = self.transfers.insert(
            Stage::Queued,
            region.clone(),
            route.envelope,
            Some(route.to),
            site,
        );
        self.transfers[send].awaits_match = synchronous;
        self.transfers[send].encoding = encoding;
        self.outbox.queue_message(route.to, send);
        self.outbox.flush_to(&mut self.endpoint, &mut self.transfers, route.to);
        if self.transfers[send].is_over() {
            self.transfers.discard(send);
            return None;
        }
        Some(send)
    }

    /// Starts a receive, and returns its transfer.
    #[inline(always)]
    pub fn receive(
        &mut self,
        selector: Selector,
        region: Region,
        treatment: Option<Box<Treatment>>,
        site: usize,
    ) -> u32 {
        let receive =
            self.transfers.insert(Stage::Posted, region, selector.pattern, selector.from, site);
        if treatment.is_some() {
            self.transfers[receive].treatment = treatment;
        }
        if let Some(sender) =
            self.inbox.post(&mut self.transfers, &mut self.outbox, selector.pattern, receive)
        {
            self.outbox.flush_to(&mut self.endpoint, &mut self.transfers, sender);
            self.update_congestion();
        }
        receive
    }

    /// The short cut of a receive that is about to be waited for. If nothing else is under way, and
    /// the very next frame is a whole message that fits, `take` reads it where it lies.
    ///
    /// `take` may decline a payload. It must not call into the crate.
    #[inline(always)]
    pub fn receive_directly(
        &mut self,
        selector: Selector,
        mut take: impl FnMut(&[u8]) -> bool,
    ) -> Option<Status> {
        if !self.is_at_rest() {
            return None;
        }
        self.endpoint.receive_soon(
            selector.from,
            #[inline(always)]
            |frame| {
                let envelope = Packet::whole(frame.head)
                    .filter(|&envelope| selector.pattern.accepts(envelope))?;
                if !take(frame.payload) {
                    return None;
                }
                self.inbox.count_message(frame.from);
                Some(status_of(envelope, frame.payload.len()))
            },
        )
    }

    /// A short cut like [`Self::receive_directly`], for a message of `length` bytes that `work` reads or
    /// changes, and that is then sent on without being copied. Returns whether it could be taken.
    pub fn relay_directly(
        &mut self,
        selector: Selector,
        route: Route,
        length: usize,
        work: impl FnOnce(&mut [u8]),
    ) -> bool {
        let Some(from) = selector.from.filter(|_| self.is_at_rest()) else { return false };
        let is_expected = |frame: Frame<'_>| {
            frame.payload.len() == length
                && Packet::whole(frame.head)
                    .is_some_and(|envelope| selector.pattern.accepts(envelope))
        };
        let relayed = self.endpoint.relay_soon(
            from,
            is_expected,
            work,
            route.to,
            Packet::Whole(route.envelope, Encoding::NONE).encode(),
        );
        if relayed {
            self.inbox.count_message(from);
            self.outbox.count_message(route.to);
        }
        relayed
    }

    /// Whether nothing is under way that a short cut could overtake or keep waiting.
    #[inline(always)]
    fn is_at_rest(&self) -> bool {
        self.onlookers == 0
            && self.transfers.is_empty()
            && !self.inbox.has_early_messages()
            && !self.outbox.has_backlog()
    }

    /// The oldest message that has arrived, unasked for, and fits the pattern.
    pub fn probe(&mut self, pattern: Envelope) -> Option<Status> {
        self.inbox.probe(pattern)
    }

    /// Sets aside what [`Self::probe`] would find.
    pub fn claim(&mut self, pattern: Envelope) -> Option<Claim> {
        self.inbox.claim(pattern).map(|(envelope, id)| Claim(envelope, id))
    }

    /// Starts to receive a claimed message, and returns the transfer.
    pub fn receive_claimed(
        &mut self,
        Claim(envelope, id): Claim,
        region: Region,
        treatment: Option<Box<Treatment>>,
        site: usize,
    ) -> u32 {
        let receive = self.transfers.insert(Stage::Posted, region, envelope, None, site);
        self.transfers[receive].treatment = treatment;
        let sender =
            self.inbox.deliver_early(&mut self.transfers, &mut self.outbox, envelope, id, receive);
        self.outbox.flush_to(&mut self.endpoint, &mut self.transfers, sender);
        self.update_congestion();
        receive
    }

    /// Takes a frame from each peer and sends what is waiting. Returns whether anything moved.
    #[inline(always)]
    pub fn progress(&mut self) -> bool {
        let Self { inbox, transfers, outbox, .. } = self;
        let mut any = self.endpoint.receive(&mut Arrivals { inbox, transfers, outbox });
        if any {
            self.note_change();
            self.update_congestion();
        }
        if self.outbox.has_backlog() {
            any |= self.outbox.flush(&mut self.endpoint, &mut self.transfers);
            self.transfers.changes += u64::from(any);
        }
        any
    }

    /// A count that rises whenever something happens that a wait may depend on.
    pub fn changes(&self) -> u64 {
        self.transfers.changes + self.transfers.ended_count
    }

    #[inline(always)]
    pub fn note_change(&mut self) {
        self.transfers.changes += 1;
    }

    /// Has [`Self::take_woken`] name this task once the transfer has ended.
    pub fn wake_at_end(&mut self, transfer: u32, task: u32) {
        self.transfers[transfer].observer = Observer::Task(task);
    }

    pub fn take_woken(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.transfers.woken)
    }

    /// Extends the tables to the peers of other jobs.
    pub fn make_room_for(&mut self, peers: usize) {
        self.inbox.make_room_for(peers);
        self.outbox.make_room_for(peers);
    }

    /// The transfers that have yet to end.
    pub fn unfinished(&self) -> impl Iterator<Item = &Transfer> {
        self.transfers.unfinished()
    }

    /// Gives each send that nobody will collect a copy of its bytes, so that its buffer is free.
    pub fn copy_abandoned_sends(&mut self) {
        self.transfers.copy_abandoned_sends();
    }

    /// Whether frames are waiting for room.
    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        self.outbox.has_backlog()
    }

    /// Whether a peer has yet to hear that its message was matched or withdrawn.
    pub fn owes_replies(&self) -> bool {
        self.outbox.owes_replies()
    }

    #[inline(always)]
    pub fn transfer(&self, id: u32) -> &Transfer {
        &self.transfers[id]
    }

    /// Forgets a transfer that is over, and returns its outcome.
    #[inline(always)]
    pub fn collect(&mut self, id: u32) -> Result<Status> {
        let outcome = self.transfers[id].outcome();
        self.transfers.discard(id);
        outcome
    }

    /// Lets a transfer run to its end with nobody to collect it.
    #[inline(never)]
    pub fn abandon(&mut self, id: u32) {
        if self.transfers[id].is_over() {
            self.transfers.discard(id)
        } else {
            self.transfers[id].observer = Observer::Nobody
        }
    }

    /// Cancels a transfer if it has not matched. Either way it still has to end and be collected.
    pub fn cancel(&mut self, id: u32) {
        match self.transfers[id].stage {
            Stage::Posted => self.inbox.cancel(&mut self.transfers, id),
            Stage::Queued | Stage::Pushing | Stage::Pushed | Stage::Offered => {
                self.outbox.cancel(&mut self.transfers, id)
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn update_congestion(&mut self) {
        if self.inbox.is_full() != self.is_congested {
            self.is_congested = !self.is_congested;
            self.endpoint.set_congested(self.is_congested);
        }
    }
}
