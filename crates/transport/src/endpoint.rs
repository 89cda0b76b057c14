//! One process's end of all its links.

use crate::doorbell::Doorbell;
use crate::idle::Pacing;
use crate::pool::{Leases, Pool};
use crate::ring::{Body, INLINE_BYTES, Reader, Writer};
use crate::station::{Interest, Station};
use crate::sync::prefetch_for_write;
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
    pool: NonNull<[u8]>,
    peer: Peer,
}

/// Sends and receives frames. A link to a peer is made by the first frame sent to it.
pub struct Endpoint {
    own: Peer,
    station: StationRef,
    outbound: Vec<Option<Box<Outbound>>>,
    inbound: Vec<Inbound>,
    pool: Pool,
    pool_memory: NonNull<u8>,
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
        let pool = arena.pool(own);
        Ok(Self {
            own,
            station,
            outbound: Vec::new(),
            inbound: Vec::new(),
            pool: Pool::new(pool.len()),
            pool_memory: pool.cast(),
            lessees: Vec::new(),
            pacing: Pacing::new(),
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
            return self.send_pooled(to, head, length, fill);
        }
        self.push(to, head, length, |body| fill(&mut body.data[..length]))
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
        if length > INLINE_BYTES && !self.pool.fits(length) && !self.open_block(to) {
            if !self.link(to).leases.is_empty() {
                return 0;
            }
            // Other peers hold the whole pool, and may be away for long: go on through the ring alone.
            length = FRAGMENT_UNIT;
        }
        if self.send(to, head, length, fill) { length } else { 0 }
    }

    #[inline]
    fn send_pooled(
        &mut self,
        to: Peer,
        head: Head,
        length: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        assert!(length <= MAX_PAYLOAD);
        if !(self.link(to).ring.has_room() && (self.pool.fits(length) || self.open_block(to))) {
            return false;
        }
        let Some(link) = self.outbound[to.index()].as_deref_mut() else { return false };
        if link.leases.is_empty() {
            self.lessees.push(to);
        }
        let offset = self.pool.take(length, &mut link.leases, link.ring.written());
        let start = self.pool_memory.as_ptr().wrapping_add(offset);
        // SAFETY: the pool gave these bytes to this frame alone, and earlier readers are done with them.
        fill(unsafe { std::slice::from_raw_parts_mut(start, length) });
        let sent = self.push(to, head, length, |body| {
            body.data[..4].copy_from_slice(&(offset as u32).to_le_bytes())
        });
        // The next payload is likely to be of the same size.
        let next = start.wrapping_add(length.next_multiple_of(64));
        for line in (0..length.min(1024)).step_by(64) {
            prefetch_for_write(next.wrapping_add(line));
        }
        sent
    }

    #[inline(always)]
    fn push(&mut self, to: Peer, head: Head, length: usize, fill: impl FnOnce(&mut Body)) -> bool {
        let link = self.link(to);
        let station = link.station;
        let pushed = link.ring.push(|body| {
            fill(body);
            body.length = (length as u32).to_le();
            body.head = head.map(u32::to_le);
        });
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
            self.arena.populate(self.own, untouched);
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
        if to.index() >= self.outbound.len() {
            self.outbound.resize_with(to.index() + 1, || None);
        }
        self.outbound[to.index()].get_or_insert_with(|| connect(&self.arena, self.own, to))
    }

    /// Hands `handle` the next frame from each peer that has sent one. Returns whether there was any.
    #[inline(always)]
    pub fn receive(&mut self, mut handle: impl FnMut(Frame<'_>)) -> bool {
        if self.station.is_knocked() {
            self.accept_callers();
        }
        let mut any = false;
        for link in &mut self.inbound {
            let received = link.ring.pop(|body| {
                let payload = payload_of(body, link.pool);
                handle(Frame { from: link.peer, head: body.head.map(u32::from_le), payload });
            });
            if received && link.station.wants(Interest::Room) {
                wake(&self.doorbell, &link.station);
            }
            any |= received;
        }
        any
    }

    #[cold]
    fn accept_callers(&mut self) {
        self.station.answer(self.arena.endpoints(), |peer| {
            self.inbound.push(Inbound {
                // SAFETY: a peer knocks once, and the endpoint owns the mapping.
                ring: unsafe { Reader::new(self.arena.ring(peer, self.own)) },
                station: StationRef(self.arena.station(peer).into()),
                pool: self.arena.pool(peer),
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

#[inline(always)]
fn payload_of(body: &Body, pool: NonNull<[u8]>) -> &[u8] {
    let length = u32::from_le(body.length) as usize;
    if length <= INLINE_BYTES {
        return &body.data[..length];
    }
    let offset =
        u32::from_le_bytes([body.data[0], body.data[1], body.data[2], body.data[3]]) as usize;
    assert!(offset <= pool.len() && length <= pool.len() - offset, "shared memory was overwritten");
    // SAFETY: the bytes are in the sender's pool, which leaves them alone until the slot is consumed.
    unsafe { std::slice::from_raw_parts(pool.cast::<u8>().as_ptr().add(offset), length) }
}

#[cold]
fn wake(doorbell: &Doorbell, sleeper: &Station) {
    if let Some(name) = sleeper.claim_wakeup() {
        doorbell.ring(name);
    }
}
