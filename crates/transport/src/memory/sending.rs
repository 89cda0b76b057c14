//! Finding room for a frame: in the ring, in a shuttle, or in the pool.

use super::{Memory, StationRef, wake};
use crate::arena::{Arena, Seat};
use crate::payloads::Place;
use crate::pool::Leases;
use crate::ring::{Body, INLINE_BYTES, Writer};
use crate::station::Interest;
use crate::{FRAGMENT_UNIT, Head, MAX_PAYLOAD, Peer};

pub(super) struct Outbound {
    ring: Writer,
    station: StationRef,
    leases: Leases,
    /// Pieces sent through the ring alone, for want of a block, since the link last had one.
    crawled_frames: u32,
    /// How many more blocks it may take as one whose reader is at work.
    trusted_blocks: u32,
}

impl Memory {
    #[inline(always)]
    pub fn send(
        &mut self,
        to: Peer,
        head: Head,
        length: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        if length > INLINE_BYTES {
            return self.send_outside_ring(to, head, length, fill);
        }
        self.push(
            to,
            head,
            length,
            #[inline(always)]
            |body| fill(&mut body.data[..length]),
        )
    }

    /// Sends a frame with as much of `wanted` bytes as there is room for, and returns how many.
    #[inline]
    pub fn send_some(
        &mut self,
        to: Peer,
        head: Head,
        wanted: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> usize {
        let mut length = wanted.min(MAX_PAYLOAD);
        if length > INLINE_BYTES
            && self.payloads.shuttles.is_empty()
            && !self.pool.fits(length)
            && !self.open_block(to)
        {
            if !self.link(to).leases.is_empty() {
                return 0;
            }
            // Other peers hold the pool, and may be away for long: go on through the ring alone.
            length = FRAGMENT_UNIT;
            let link = self.link(to);
            link.crawled_frames += u32::from(link.ring.has_room());
        }
        if self.send(to, head, length, fill) { length } else { 0 }
    }

    #[inline(never)]
    pub(super) fn send_outside_ring(
        &mut self,
        to: Peer,
        head: Head,
        length: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        assert!(length <= MAX_PAYLOAD);
        if !self.link(to).ring.has_room() {
            return false;
        }
        let shuttle =
            self.payloads.shuttles.take().map(|offset| Place { offset, is_shuttle: true });
        let Some(place) = shuttle.or_else(|| self.take_from_pool(to, length)) else { return false };
        // SAFETY: these bytes are this frame's alone, and earlier readers are done with them.
        fill(unsafe { self.payloads.at(place, length).as_mut() });
        let sent = self.push(to, head, length, |body| place.store(body));
        if !place.is_shuttle {
            self.payloads.prepare_after(place, length);
        }
        sent
    }

    fn take_from_pool(&mut self, to: Peer, length: usize) -> Option<Place> {
        if !self.pool.fits(length) && !self.open_block(to) {
            return None;
        }
        let link = self.outbound[to.index()].as_deref_mut()?;
        if link.leases.is_empty() {
            self.lessees.push(to);
        }
        Some(Place {
            offset: self.pool.take(length, &mut link.leases, link.ring.written()),
            is_shuttle: false,
        })
    }

    #[inline(always)]
    fn push(&mut self, to: Peer, head: Head, length: usize, fill: impl FnOnce(&mut Body)) -> bool {
        let link = self.link(to);
        let station = link.station;
        let pushed = link.ring.push(
            #[inline(always)]
            |body| {
                fill(body);
                body.length = (length as u32).to_le();
                body.head = head.to_le_bytes();
            },
        );
        if pushed && station.wants(Interest::Frames) {
            wake(&self.doorbell, &station);
        }
        pushed
    }

    /// Whether the ring to `to` has a free slot, and its reader has not asked senders to hold back.
    pub(super) fn is_open_to(&mut self, to: Peer) -> bool {
        !self.is_congested(to) && self.link(to).ring.has_room()
    }

    /// Gives the pool a fresh block for a payload to `to`, if that link may have one.
    fn open_block(&mut self, to: Peer) -> bool {
        let held = self.link(to).leases.len();
        if !self.may_open_block(to) {
            self.reclaim();
            let link = self.link(to);
            if link.leases.len() < held || link.ring.unread() < link.crawled_frames {
                link.trusted_blocks = held as u32 + 1;
            }
            if !self.may_open_block(to) {
                return false;
            }
        }
        let link = self.link(to);
        (link.crawled_frames, link.trusted_blocks) = (0, link.trusted_blocks.saturating_sub(1));
        if let Some(untouched) = self.pool.open_block() {
            self.arena.populate(untouched);
        }
        true
    }

    fn may_open_block(&self, to: Peer) -> bool {
        self.outbound[to.index()]
            .as_ref()
            .is_some_and(|link| self.pool.may_open_block(&link.leases, link.trusted_blocks > 0))
    }

    fn reclaim(&mut self) {
        self.lessees.retain(|peer| {
            self.outbound[peer.index()].as_deref_mut().is_some_and(|link| {
                let unread = link.ring.unread();
                self.pool.reclaim(&mut link.leases, link.ring.written(), unread);
                !link.leases.is_empty()
            })
        });
    }

    #[inline(always)]
    fn link(&mut self, to: Peer) -> &mut Outbound {
        self.outbound[to.index()]
            .get_or_insert_with(|| connect(&self.arena, &self.neighbours, self.own, to))
    }

    /// Whether `peer` has asked its senders to hold back.
    #[inline(always)]
    pub fn is_congested(&mut self, peer: Peer) -> bool {
        self.link(peer).station.is_congested()
    }
}

#[cold]
fn connect(arena: &Arena, neighbours: &[Peer], own: Seat, to: Peer) -> Box<Outbound> {
    let to = Seat(neighbours.binary_search(&to).expect("the peer is on this host") as u32);
    let station = StationRef(arena.station(to).into());
    station.knock(own);
    // SAFETY: a link is made once, and the endpoint that keeps it owns the mapping.
    let ring = unsafe { Writer::new(arena.ring(own, to)) };
    Box::new(Outbound {
        ring,
        station,
        leases: Leases::default(),
        crawled_frames: 0,
        trusted_blocks: 0,
    })
}
