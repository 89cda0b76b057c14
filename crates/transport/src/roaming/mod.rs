//! An endpoint that belongs to no job: it comes and goes alone, and another's end is no fault.
//!
//! It sends whole messages, through a `pipe` on its own host and over TCP to others. What a busy receiver has no room
//! for is put aside, up to 256 MiB for each, and needs nothing more from the sender.
//! The caller passes the cards around, and says who has gone.

mod far;
mod near;
mod parcel;
mod pipe;
#[cfg(test)]
mod tests;

pub use parcel::{Body, Label, Parcel, Spares};

use crate::arena::{Arena, Seat};
use crate::doorbell::{Doorbell, Nap};
use crate::idle::Pacing;
use crate::station::Interest;
use crate::{Error, Idle, Peer, Settings, Woken, while_trying};
use far::Far;
use near::{Near, Outlet};
use parcel::Tray;
use rustix::event::{PollFd, PollFlags, epoll};
use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

/// A sender waits so long for a receiver that takes nothing, which is enough for a sleeper to wake.
const PATIENCE: Duration = Duration::from_micros(500);
/// The first message waits so long for its link, which a stopped receiver does not make.
const LINK_PATIENCE: Duration = Duration::from_secs(1);
const SCRATCH_BYTES: usize = 64 << 10;

/// Tells a roamer from all others that there have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(pub u64);

/// What has come of an introduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Messages can be sent.
    Open,
    /// It has too many calls waiting; try again.
    Busy,
    /// It has ended.
    Gone,
}

enum Route {
    Near(Outlet),
    Far { peer: Peer, is_stalled: bool, since: Instant },
}

/// See the module.
pub struct Roamer {
    own: Name,
    routes: BTreeMap<Name, Route>,
    near: Near,
    far: Option<Far>,
    /// What has come, in order, for the caller to take.
    pub parcels: Vec<Parcel>,
    scratch: Vec<u8>,
    doorbell: Doorbell,
    pacing: Pacing,
    /// Its one seat tells `pacing` of the CPUs.
    arena: Arena,
    beacon: Option<OwnedFd>,
}

impl Roamer {
    /// One that only its own host can reach.
    pub fn new() -> Result<Roamer, Error> {
        let (arena, doorbell) = (Arena::create(1)?, Doorbell::new()?);
        arena.add_own_cpus();
        Ok(Roamer {
            own: Name(0),
            routes: BTreeMap::new(),
            near: Near::open(&doorbell)?,
            far: None,
            parcels: Vec::new(),
            scratch: vec![0; SCRATCH_BYTES],
            doorbell,
            pacing: Pacing::new(Seat(0), false),
            arena,
            beacon: None,
        })
    }

    /// It must have a name before it sends, or listens to other hosts.
    pub fn set_name(&mut self, own: Name) {
        self.own = own;
    }

    /// What lets the roamers of this host call it.
    pub fn near_card(&self) -> &str {
        &self.near.card
    }

    /// Listens on the network, and returns what lets other hosts call. It holds a secret.
    pub fn far_card(&mut self, settings: &Settings, abort: fn(&str) -> !) -> Result<&str, Error> {
        let far = self.far.take().map_or_else(|| Far::open(self.own, settings, abort), Ok)?;
        Ok(&self.far.insert(far).card)
    }

    /// Whether it has been introduced, and is not known to have gone.
    #[inline]
    pub fn knows(&self, name: Name) -> bool {
        self.routes.contains_key(&name)
    }

    /// Opens the way to one on this host.
    pub fn introduce_near(&mut self, name: Name, card: &str) -> Result<Reach, Error> {
        crate::tcp::make_room_for_connections(2 * self.routes.len() as u32);
        let outlet = Outlet::open(self.own, card)?;
        Ok(outlet.map_or_else(std::convert::identity, |outlet| {
            self.routes.insert(name, Route::Near(outlet));
            Reach::Open
        }))
    }

    /// And to one on another, which messages call `title`. This one must be listening too.
    pub fn introduce_far(&mut self, name: Name, card: &str, title: String) -> Result<(), Error> {
        let peer = self.far.as_mut().and_then(|far| far.introduce(name, card, title));
        let (peer, since) = (peer.ok_or(Error::OtherRelease)?, Instant::now());
        let route = Route::Far { peer, is_stalled: false, since };
        self.routes.insert(name, route);
        self.pacing.note_network();
        Ok(())
    }

    /// Goes on with a message of which `sent` bytes have left, starting from 0. Returns false if it
    /// must be called again after a while, since its link is not yet made or too much has been put aside.
    /// One for a stranger is dropped.
    pub fn send(&mut self, to: Name, label: &Label, body: &[u8], sent: &mut usize) -> bool {
        let Some(route) = self.routes.get_mut(&to) else { return true };
        let heading = parcel::heading(label, body.len() as u32);
        let mut waits_since = None;
        while *sent < heading.len() + body.len() {
            let parts = [
                heading.get(*sent..).unwrap_or_default(),
                &body[sent.saturating_sub(heading.len())..],
            ];
            let first = if parts[0].is_empty() { parts[1] } else { parts[0] };
            let mut is_late = || waits_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
            let (count, has_given_up) = match (&mut *route, &mut self.far) {
                (Route::Near(outlet), _) => {
                    let mut count = outlet.pipe.write(parts);
                    let progress = Some(outlet.pipe.reader_progress());
                    let gives_up = count == 0 && (outlet.stalled_at == progress || is_late());
                    if gives_up {
                        count = outlet.pipe.spill(first);
                        outlet.stalled_at = Some(outlet.pipe.reader_progress());
                    }
                    outlet.wake_reader(&self.doorbell);
                    (count, gives_up)
                }
                (Route::Far { peer, is_stalled, since }, Some(Far { carrier, .. })) => {
                    // What the kernel does not have would be lost if this process crashed.
                    if !carrier.connect(*peer) && since.elapsed() < LINK_PATIENCE {
                        return false;
                    }
                    let least = Some(parts[0].len() + parts[1].len()).filter(|&it| it <= 16 << 10);
                    let count = carrier.write(*peer, parts, least.unwrap_or(1), false);
                    *is_stalled = count == 0 && (*is_stalled || is_late());
                    carrier.flush();
                    (if *is_stalled { carrier.stow(*peer, first) } else { count }, *is_stalled)
                }
                (Route::Far { .. }, None) => unreachable!("only a listener is introduced"),
            };
            *sent += count;
            match (count, has_given_up) {
                (0, true) => return false,
                (0, false) => drop(self.pacing.note_fruitless_poll(&self.arena)),
                _ => waits_since = None,
            }
        }
        true
    }

    /// Moves what has come from known senders to `parcels`, and says whether anything has moved.
    #[inline]
    pub fn receive(&mut self, spares: &mut Spares) -> bool {
        let mut tray = Tray { spares, parcels: &mut self.parcels };
        let any = self.near.receive(&mut self.scratch, &mut tray);
        let Some(far) = &mut self.far else { return any };
        let mut ended = Vec::new();
        let any = any | far.receive(&mut self.scratch, &mut tray, &mut ended);
        ended.into_iter().for_each(|name| self.forget(name, spares));
        any
    }

    /// Gets to know the new senders of this host. It takes a system call.
    pub fn take_calls(&mut self) -> Result<(), Error> {
        self.near.take_calls()
    }

    /// Receives the last messages of one that has gone, and frees all that it took. Its call must have been taken.
    pub fn forget(&mut self, name: Name, spares: &mut Spares) {
        let mut tray = Tray { spares, parcels: &mut self.parcels };
        self.near.forget(name, &mut self.scratch, &mut tray);
        self.far.iter_mut().for_each(|far| far.forget(name, &mut self.scratch, &mut tray));
        self.routes.remove(&name);
    }

    /// One that the network does not reach, and why. Perhaps it has only ended.
    pub fn take_loss(&mut self) -> Option<(Name, String)> {
        self.far.as_mut()?.take_loss()
    }

    /// Whether this process could end with no message lost.
    pub fn is_delivered(&mut self) -> bool {
        self.far.as_mut().is_none_or(|far| far.carrier.is_delivered())
    }

    /// Spins once, if that is what a wait should still do.
    #[inline]
    pub fn spin(&self, idle: &mut Idle) -> bool {
        self.pacing.spin(idle) || self.pacing.spin_in_grace(idle)
    }

    /// One step of a wait that is past spinning. When it comes to a sleep, the caller takes that, and then calls
    /// [`Self::wake`]. It also ends when one of `others` is readable.
    pub fn rest(&mut self, idle: &mut Idle, others: &[BorrowedFd]) -> Option<Nap> {
        let (Roamer { near, far, doorbell, pacing, arena, .. }, mut nap) = (self, None);
        let _ = pacing.rest(idle, arena, arena.station(Seat(0)), Interest::Frames, |longest| {
            let longest = if near.announce_sleep() { longest } else { Duration::ZERO };
            nap = Some(doorbell.prepare_nap(longest, &interests(near, far, others)));
            Woken::LookAgain
        });
        nap
    }

    /// Spares senders the ringing.
    pub fn wake(&self) {
        self.near.announce_waking();
    }

    /// To be called after a look that found nothing, by a caller that will not wait.
    pub fn note_fruitless_poll(&mut self) {
        self.pacing.note_fruitless_poll(&self.arena);
    }

    /// A descriptor for a program that waits by itself. [`Self::arm_beacon`] keeps it true.
    pub fn beacon(&mut self) -> Result<BorrowedFd<'_>, Error> {
        let fresh = || epoll::create(epoll::CreateFlags::CLOEXEC);
        let beacon = self.beacon.take().map_or_else(fresh, Ok);
        Ok(OwnedFd::as_fd(self.beacon.insert(beacon.map_err(while_trying("make a descriptor"))?)))
    }

    /// Makes the beacon readable as soon as anything comes, here or on `others`; at once if the caller `has_more`.
    pub fn arm_beacon(&mut self, others: &[BorrowedFd], has_more: bool) {
        let Some(beacon) = &self.beacon else { return };
        self.doorbell.silence();
        if !self.near.announce_sleep() || has_more {
            self.doorbell.ring(self.doorbell.name);
        }
        let all = interests(&self.near, &mut self.far, others);
        for source in all.iter().map(AsFd::as_fd).chain([self.doorbell.as_fd()]) {
            // Most are there already, and closing takes one out.
            let _ = epoll::add(beacon, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN);
        }
    }
}

fn interests<'a>(
    near: &'a Near,
    far: &'a mut Option<Far>,
    others: &'a [BorrowedFd],
) -> Vec<PollFd<'a>> {
    let network = far.as_mut().and_then(|far| far.carrier.prepare_sleep()).unwrap_or_default();
    let others = others.iter().map(|other| PollFd::new(other, PollFlags::IN));
    near.interests().chain(network).chain(others).collect()
}
