//! One process's end of all its links.

mod receiving;
mod sending;

pub use receiving::{Flow, Frame};
pub use sending::{FRAGMENT_UNIT, MAX_PAYLOAD};

use crate::doorbell::Doorbell;
use crate::idle::Pacing;
use crate::payloads::Payloads;
use crate::pool::Pool;
use crate::shuttles::Shuttles;
use crate::station::{Interest, Station};
use crate::{Arena, Error, Idle, Peer, Woken};
use receiving::{Inbound, NO_LINK};
use sending::Outbound;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;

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

    /// Asks peers to hold back what they can, or lifts that. Frames are still accepted.
    pub fn set_congested(&mut self, congested: bool) {
        self.station.set_congested(congested);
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
fn wake(doorbell: &Doorbell, sleeper: &Station) {
    if let Some(name) = sleeper.claim_wakeup() {
        doorbell.ring(name);
    }
}
