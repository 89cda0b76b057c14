//! One process's end of its links through the host's arena.

mod receiving;
mod sending;

use crate::arena::{Arena, Seat};
use crate::doorbell::Doorbell;
use crate::idle::Pacing;
use crate::payloads::Payloads;
use crate::pool::Pool;
use crate::shuttles::Shuttles;
use crate::station::{Interest, Station};
use crate::{Error, Idle, Peer, Woken};
use receiving::{Inbound, NO_LINK};
use sending::Outbound;
use std::ptr::NonNull;
use std::time::Duration;

/// A station in the endpoint's own arena, found once.
#[derive(Clone, Copy)]
pub struct StationRef(NonNull<Station>);

impl std::ops::Deref for StationRef {
    type Target = Station;

    #[inline(always)]
    fn deref(&self) -> &Station {
        // SAFETY: these never leave the endpoint, which owns the mapping.
        unsafe { self.0.as_ref() }
    }
}

/// Sends and receives frames within a host. A link to a peer is made by the first frame sent to it.
pub struct Memory {
    own: Seat,
    pub station: StationRef,
    /// The peer in each seat, in rising order.
    neighbours: Vec<Peer>,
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
    pub pacing: Pacing,
    pub doorbell: Doorbell,
    pub arena: Arena,
}

impl Memory {
    /// Takes a seat in the arena of `neighbours`.
    ///
    /// # Safety
    /// No other endpoint may ever take the same seat.
    pub unsafe fn join(
        arena: Arena,
        neighbours: Vec<Peer>,
        own: Seat,
        has_network: bool,
    ) -> Result<Self, Error> {
        let doorbell = Doorbell::new()?;
        let station = StationRef(arena.station(own).into());
        station.set_doorbell(doorbell.name);
        arena.add_own_cpus();

        let peers = neighbours.last().map_or(0, |last| last.index() + 1);
        Ok(Self {
            own,
            station,
            neighbours,
            outbound: (0..peers).map(|_| None).collect(),
            inbound: Vec::new(),
            inbound_places: vec![NO_LINK; peers],
            next_turn: 0,
            pool: Pool::new(arena.pool(own)),
            payloads: Payloads {
                memory: arena.payloads(),
                shuttles: Shuttles::new(arena.shuttles(own)),
            },
            lessees: Vec::new(),
            pacing: Pacing::new(own, has_network),
            doorbell,
            arena,
        })
    }

    /// One step of a wait that is past spinning. `sleep` is called when it comes to that.
    pub fn rest(
        &mut self,
        idle: &mut Idle,
        interest: Interest,
        sleep: impl FnOnce(&Doorbell, Duration) -> Woken,
    ) -> Woken {
        self.pacing
            .rest(idle, &self.arena, &self.station, interest, |nap| sleep(&self.doorbell, nap))
    }
}

#[cold]
fn wake(doorbell: &Doorbell, sleeper: &Station) {
    if let Some(name) = sleeper.claim_wakeup() {
        doorbell.ring(name);
    }
}
