//! One process's end of all its links.

use crate::doorbell::Doorbell;
use crate::idle::Pacing;
use crate::payloads::{Payloads, Place};
use crate::pool::{Leases, Pool};
use crate::ring::{Body, INLINE_BYTES, Reader, Writer};
use crate::shuttles::Shuttles;
use crate::station::{Interest, Station};

use crate::{Arena, Error, Head, Idle, Peer, Woken};
use std::os::fd::OwnedFd;
use std::ptr::NonNull;

/// The largest payload of one frame.
pub const MAX_PAYLOAD: usize = 32 << 10;

/// [`Endpoint::send_some`] cuts payloads only at multiples of this, so no plain number is split.
pub const FRAGMENT_UNIT: usize = 32;

/// A frame as it lies in shared memory.
pub struct Frame<'a> {
    /// Its sender.
    pub from: Peer,
    /// Its head.
    pub head: Head,
    /// Its payload.
    pub payload: &'a [u8],
}

/// What a receiver has done with a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Taken it, and wants this sender's next.
    More,
    /// Taken it, and wants no more from this sender now.
    Enough,
}

/// One sender's frames are taken at most this many at a time, so that it cannot starve the others.
const BURST_FRAMES: usize = 64;

/// Slots go back in batches, or a sender at a full ring would take the count's line for every one.
/// It is well below any ring's capacity.
const RELEASE_FRAMES: u32 = 16;

const NO_LINK: u16 = u16::MAX;

/// A station in the endpoint's own arena, found once.
#[derive(Clone, Copy)]
struct StationRef(NonNull<Station>);

impl std::ops::Deref for StationRef {
    type Target = Station;

    #[inline(always)]
    fn deref(&self) -> &Station {
        // SAFETY: these never leave the endpoint, which owns the mapping.
        unsafe { self.0.as_ref() }
    }
}

struct Outbound {
    ring: Writer,
    station: StationRef,
    leases: Leases,
}

struct Inbound {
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
                is_leased = Place::of(body).is_some_and(|place| !place.is_shuttle);
                let head = body.head.map(u32::from_le);
                payloads.read(
                    body,
                    #[inline(always)]
                    |payload| take(Frame { from: self.peer, head, payload }),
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

/// Sends and receives frames. A link to a peer is made by the first frame sent to it.
pub struct Endpoint {
    own: Peer,
    station: StationRef,
    outbound: Vec<Option<Box<Outbound>>>,
    inbound: Vec<Inbound>,
    /// Each peer's place in `inbound`.
    inbound_places: Vec<u16>,
    /// Where the next look at all peers starts, so that each gets its turn.
    next_turn: usize,
    pool: Pool,
    payloads: Payloads,
    /// The peers whose links hold leases.
    lessees: Vec<Peer>,
    pacing: Pacing,
    doorbell: Doorbell,
    arena: Arena,
}

impl Endpoint {
    /// Takes the place of `own` in the arena.
    ///
    /// # Safety
    /// No other endpoint may ever take the same place.
    pub unsafe fn join(arena: Arena, own: Peer) -> Result<Self, Error> {
        let doorbell = Doorbell::new()?;
        let station = StationRef(arena.station(own).into());
        station.set_format();
        station.set_doorbell(doorbell.name);
        arena.add_own_cpus();

        Ok(Self {
            own,
            station,
            outbound: (0..arena.endpoints()).map(|_| None).collect(),
            inbound: Vec::new(),
            inbound_places: vec![NO_LINK; arena.endpoints() as usize],
            next_turn: 0,
            pool: Pool::new(arena.pool(own)),
            payloads: Payloads {
                memory: arena.payloads(),
                shuttles: Shuttles::new(arena.shuttles(own)),
            },
            lessees: Vec::new(),
            pacing: Pacing::new(own),
            doorbell,
            arena,
        })
    }

    /// Makes [`Self::idle`] report when the other end of this socket closes.
    pub fn watch(&mut self, lifeline: OwnedFd) {
        self.doorbell.lifeline = Some(lifeline);
    }

    /// The memory that it shares with its peers.
    pub fn arena(&self) -> &Arena {
        &self.arena
    }

    /// Sends a frame whose payload `fill` writes, or returns false when there is no room for it now.
    ///
    /// A payload of up to [`FRAGMENT_UNIT`] bytes needs only that `to` keeps receiving. A larger one
    /// can also be held up by other peers, which [`Self::send_some`] never is.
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

    /// Sends a frame, unless there is no room for it or `to` has asked its senders to hold back.
    #[inline(always)]
    pub fn send_if_welcome(&mut self, to: Peer, head: Head, payload: &[u8]) -> bool {
        // SAFETY: a frame's room is as long as it was asked to be, and is no part of the payload.
        let fill = |room: &mut [u8]| unsafe {
            crate::copy(payload.as_ptr(), room.as_mut_ptr(), payload.len())
        };
        !self.is_congested(to) && self.send(to, head, payload.len(), fill)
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
            // Other peers hold the whole pool, and may be away for long: go on through the ring alone.
            length = FRAGMENT_UNIT;
        }
        if self.send(to, head, length, fill) { length } else { 0 }
    }

    #[inline(never)]
    fn send_outside_ring(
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
                body.head = head.map(u32::to_le);
            },
        );
        if pushed && station.wants(Interest::Frames) {
            wake(&self.doorbell, &station);
        }
        pushed
    }

    /// Gives the pool a fresh block for a payload to `to`, if that link may have one.
    fn open_block(&mut self, to: Peer) -> bool {
        self.link(to);
        if !self.may_open_block(to) {
            self.reclaim();
            if !self.may_open_block(to) {
                return false;
            }
        }
        if let Some(untouched) = self.pool.open_block() {
            self.arena.populate(untouched);
        }
        true
    }

    fn may_open_block(&self, to: Peer) -> bool {
        self.outbound[to.index()]
            .as_ref()
            .is_some_and(|link| self.pool.may_open_block(&link.leases))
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
        self.outbound[to.index()].get_or_insert_with(|| connect(&self.arena, self.own, to))
    }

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

    #[cold]
    fn accept_callers(&mut self) {
        self.station.answer(self.arena.endpoints(), |peer| {
            self.inbound_places[peer.index()] = self.inbound.len() as u16;
            self.inbound.push(Inbound {
                // SAFETY: a peer knocks once, and the endpoint owns the mapping.
                ring: unsafe { Reader::new(self.arena.ring(peer, self.own)) },
                station: StationRef(self.arena.station(peer).into()),

                peer,
            });
        });
    }

    /// Asks peers to hold back what they can, or lifts that. Frames are still accepted.
    pub fn set_congested(&mut self, congested: bool) {
        self.station.set_congested(congested);
    }

    /// Whether `peer` has asked its senders to hold back.
    #[inline(always)]
    pub fn is_congested(&mut self, peer: Peer) -> bool {
        self.link(peer).station.is_congested()
    }

    /// Pauses after a look that found nothing, for longer the longer the wait has lasted.
    /// `wants_room` says that a refused frame is waiting to be sent.
    #[inline(always)]
    pub fn idle(&mut self, idle: &mut Idle, wants_room: bool) -> Woken {
        if self.pacing.spin(idle) {
            return Woken::LookAgain;
        }
        let interest = if wants_room { Interest::Room } else { Interest::Frames };
        self.pacing.rest(idle, &self.arena, &self.station, &self.doorbell, interest)
    }

    /// Ends a spell of [`Self::idle`], and takes down its notice.
    #[inline(always)]
    pub fn resume(&mut self, idle: &mut Idle) {
        if idle.reset() {
            self.station.announce_waking();
            self.station.clear_notice();
        }
    }

    /// To be called after a look that found nothing, by a caller that will not wait.
    #[inline]
    pub fn note_fruitless_poll(&mut self) {
        self.pacing.note_fruitless_poll(&self.arena);
    }

    /// Says what a drowsy wait is for, where [`Arena::notice`] can read it.
    pub fn post_notice(&mut self, text: &[u8]) {
        self.station.post_notice(text);
    }
}

#[cold]
fn connect(arena: &Arena, own: Peer, to: Peer) -> Box<Outbound> {
    let station = StationRef(arena.station(to).into());
    station.knock(own);
    // SAFETY: a link is made once, and the endpoint that keeps it owns the mapping.
    let ring = unsafe { Writer::new(arena.ring(own, to)) };
    Box::new(Outbound { ring, station, leases: Leases::default() })
}

#[cold]
fn wake(doorbell: &Doorbell, sleeper: &Station) {
    if let Some(name) = sleeper.claim_wakeup() {
        doorbell.ring(name);
    }
}
