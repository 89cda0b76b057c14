//! Taking frames from the rings of the peers that have called.

use super::{Memory, StationRef, wake};
use crate::doorbell::Doorbell;
use crate::payloads::{Payloads, Place};
use crate::ring::Reader;
use crate::station::Interest;
use crate::{Flow, Frame, Head, Peer};

/// One sender's frames are taken at most this many at a time, so that it cannot starve the others.
const BURST_FRAMES: usize = 64;

/// Slots go back in batches, or a sender at a full ring would take the count's line for every one.
/// It is well below any ring's capacity.
const RELEASE_FRAMES: u32 = 16;

/// The place of a peer that has not called.
pub(super) const NO_LINK: u16 = u16::MAX;

pub(super) struct Inbound {
    ring: Reader,
    station: StationRef,
    peer: Peer,
}

impl Inbound {
    #[inline(always)]
    fn pop_if(
        &mut self,
        payloads: &mut Payloads,
        doorbell: &Doorbell,
        take: impl FnOnce(Frame<'_>) -> bool,
    ) -> bool {
        let mut is_leased = false;
        let taken = self.ring.pop_if(
            #[inline(always)]
            |body| {
                let is_in_shuttle = Place::of(body).is_some_and(|place| place.is_shuttle);
                is_leased = Place::of(body).is_some() && !is_in_shuttle;
                let head = Head::from_le_bytes(body.head);
                payloads.read(
                    body,
                    #[inline(always)]
                    |payload| take(Frame { from: self.peer, head, payload, is_in_shuttle }),
                )
            },
        );
        if taken && (is_leased || self.ring.popped().is_multiple_of(RELEASE_FRAMES)) {
            self.ring.release();
            if self.station.wants(Interest::Room) {
                wake(doorbell, &self.station);
            }
        }
        taken
    }
}

impl Memory {
    /// Hands `handle` the next frames from each peer that has sent any. Returns whether there were any.
    #[inline(always)]
    pub fn receive(&mut self, mut handle: impl FnMut(Frame<'_>) -> Flow) -> bool {
        if self.station.is_knocked() {
            self.accept_callers();
        }
        let mut any = false;
        for link in &mut self.inbound {
            for _ in 0..BURST_FRAMES {
                let mut flow = Flow::Enough;
                any |= link.pop_if(
                    &mut self.payloads,
                    &self.doorbell,
                    #[inline(always)]
                    |frame| {
                        flow = handle(frame);
                        true
                    },
                );
                if flow == Flow::Enough {
                    break;
                }
            }
        }
        any
    }

    /// Waits a few tens of microseconds for the next frame from a peer, or from any. The frame stays
    /// where it is unless `take` returns a value for it.
    #[inline(always)]
    pub fn receive_soon<T>(
        &mut self,
        from: Option<Peer>,
        mut take: impl FnMut(Frame<'_>) -> Option<T>,
    ) -> Option<T> {
        // A newcomer could otherwise be kept waiting by a peer that always has a frame ready.
        if self.station.is_knocked() {
            self.accept_callers();
        }
        let mut looks = 0;
        loop {
            let (first, count) = match from {
                Some(peer) => (self.inbound_places[peer.index()].into(), 1),
                None => (self.next_turn, self.inbound.len()),
            };
            let mut place = first;
            for _ in 0..count {
                let mut seen = None;
                self.inbound.get_mut(place)?.pop_if(
                    &mut self.payloads,
                    &self.doorbell,
                    #[inline(always)]
                    |frame| seen.insert(take(frame)).is_some(),
                );
                place = if place + 1 == self.inbound.len() { 0 } else { place + 1 };
                if let Some(taken) = seen {
                    self.next_turn = place;
                    return taken;
                }
            }
            if self.station.is_knocked() || !self.pacing.linger(&mut looks, &self.arena) {
                return None;
            }
        }
    }

    /// Like [`Self::receive_soon`], but if the frame is expected, `work` may change its payload, and the
    /// same memory goes on to `to` under a new head. Returns false, with the frame left, if it cannot.
    pub fn relay_soon(
        &mut self,
        from: Peer,
        is_expected: impl Fn(Frame<'_>) -> bool,
        work: impl FnOnce(&mut [u8]),
        to: Peer,
        head: Head,
    ) -> bool {
        if !self.is_open_to(to) {
            return false;
        }
        let take = |frame: Frame<'_>| {
            Some(frame.payload.len()).filter(|_| frame.is_in_shuttle && is_expected(frame))
        };
        let Some(length) = self.receive_soon(Some(from), take) else { return false };
        // The shuttle that was read last is the next to be used, so it already holds the payload.
        self.send_outside_ring(to, head, length, work)
    }

    #[cold]
    fn accept_callers(&mut self) {
        self.station.answer(self.arena.endpoints(), |seat| {
            let peer = self.neighbours[seat.0 as usize];
            self.inbound_places[peer.index()] = self.inbound.len() as u16;
            self.inbound.push(Inbound {
                // SAFETY: a peer knocks once, and the endpoint owns the mapping.
                ring: unsafe { Reader::new(self.arena.ring(seat, self.own)) },
                station: StationRef(self.arena.station(seat).into()),
                peer,
            });
        });
    }
}
