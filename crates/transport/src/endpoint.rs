//! One process's end of all its links, through shared memory and over the network.

use crate::doorbell::{Doorbell, Nap};
use crate::foreign::Door;
use crate::memory::Memory;
use crate::remote::Remote;
use crate::station::Interest;
use crate::{Frame, Head, Idle, Launcher, MAX_PAYLOAD, Peer, Receiver, Roster, Settings, Woken};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

/// Sends and receives frames. A link to a peer is made by the first frame sent to it.
pub struct Endpoint {
    pub(crate) memory: Memory,
    /// Absent while the whole job shares memory and has met no other.
    pub(crate) remote: Option<Box<Remote>>,
    pub(crate) roster: Rc<Roster>,
    pub(crate) launcher: Rc<dyn Launcher>,
    /// A job of one rank reads them only if it meets another.
    pub(crate) settings: Option<Settings>,
    pub(crate) door: Option<Rc<Door>>,
}

impl Endpoint {
    /// The job's ranks and their hosts.
    #[inline]
    pub fn roster(&self) -> &Rc<Roster> {
        &self.roster
    }

    /// Makes [`Self::idle`] report when the other end of this socket closes.
    pub fn watch(&mut self, lifeline: OwnedFd) {
        self.memory.doorbell.lifeline = Some(lifeline);
    }

    /// Has a sleep end when this socket is readable too.
    pub fn wake_for(&mut self, visitor: Option<OwnedFd>) {
        self.memory.doorbell.visitor = visitor;
    }

    /// Whether frames to `peer` go over the network.
    #[inline(always)]
    pub fn is_remote(&self, peer: Peer) -> bool {
        self.remote.is_some() && self.roster.is_remote(peer)
    }

    #[inline(always)]
    fn remote_for(&mut self, peer: Peer) -> Option<&mut Remote> {
        self.remote.as_deref_mut().filter(|_| self.roster.is_remote(peer))
    }

    /// Sends a frame whose payload `fill` writes, or returns false when there is no room for it now.
    ///
    /// A payload of up to [`crate::FRAGMENT_UNIT`] bytes needs only that `to` keeps receiving. A larger
    /// one can also be held up by other peers, which [`Self::send_some`] never is.
    #[inline(always)]
    pub fn send(
        &mut self,
        to: Peer,
        head: Head,
        length: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        match self.remote_for(to) {
            Some(remote) => remote.send_filled(to, head, length, fill),
            None => self.memory.send(to, head, length, fill),
        }
    }

    /// Sends a frame, unless there is no room for it, `to` has asked its senders to hold back, or
    /// [`Self::is_look_overdue`].
    #[inline(always)]
    pub fn send_if_welcome(&mut self, to: Peer, head: Head, payload: &[u8]) -> bool {
        if let Some(remote) = self.remote_for(to) {
            return remote.send_if_welcome(to, head, payload);
        }
        // SAFETY: a frame's room is as long as it was asked to be, and is no part of the payload.
        let fill = |room: &mut [u8]| unsafe {
            crate::copy(payload.as_ptr(), room.as_mut_ptr(), payload.len())
        };
        !self.memory.is_congested(to) && self.memory.send(to, head, payload.len(), fill)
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
        let Some(remote) = self.remote_for(to) else {
            return self.memory.send_some(to, head, wanted, fill);
        };
        let length = wanted.min(MAX_PAYLOAD);
        if remote.send_filled(to, head, length, fill) { length } else { 0 }
    }

    /// Sends the first of `bytes` to a remote peer straight from where they lie, and returns how many.
    /// They arrive as a run: frames with this head, cut anew.
    ///
    /// The caller must come back with the rest, since other frames to `to` may be refused until then.
    pub fn send_run(&mut self, to: Peer, head: Head, bytes: &[u8]) -> usize {
        self.remote_for(to).expect("runs go over the network").send_run(to, head, bytes)
    }

    /// Says that more will follow the next frame to `to` at once, so that they can travel together.
    #[inline]
    pub fn expect_more(&mut self, to: Peer) {
        if let Some(remote) = self.remote_for(to) {
            remote.expect_more(to);
        }
    }

    /// Whether `peer` has asked its senders to hold back.
    #[inline(always)]
    pub fn is_congested(&mut self, peer: Peer) -> bool {
        match self.remote_for(peer) {
            Some(remote) => remote.is_congested(peer),
            None => self.memory.is_congested(peer),
        }
    }

    /// Whether so much has been sent since the last [`Self::receive`] that a peer's request to hold
    /// back may be lying unread.
    #[inline(always)]
    pub fn is_look_overdue(&self) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.is_look_overdue())
    }

    /// Asks peers to hold back what they can, or lifts that. Frames are still accepted.
    pub fn set_congested(&mut self, congested: bool) {
        self.memory.station.set_congested(congested);
        self.remote.iter_mut().for_each(|remote| remote.set_congested(congested));
    }

    /// Hands over the next frames from each peer that has sent any. Returns whether there were any.
    #[inline(always)]
    pub fn receive(&mut self, receiver: &mut impl Receiver) -> bool {
        let any = self.memory.receive(
            #[inline(always)]
            |frame| receiver.on_frame(frame),
        );
        any | self.remote.as_mut().is_some_and(|remote| remote.receive(receiver))
    }

    /// Waits a few tens of microseconds for the next frame from a peer, or from any. The frame stays
    /// where it is unless `take` returns a value for it.
    #[inline(always)]
    pub fn receive_soon<T>(
        &mut self,
        from: Option<Peer>,
        take: impl FnMut(Frame<'_>) -> Option<T>,
    ) -> Option<T> {
        if let Some(remote) = &mut self.remote {
            let from = from?;
            if self.roster.is_remote(from) {
                let (Memory { pacing, arena, .. }, mut looks) = (&mut self.memory, 0);
                return remote.receive_soon(from, take, &mut || pacing.linger(&mut looks, arena));
            }
            remote.flush();
        }
        self.memory.receive_soon(from, take)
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
        !self.is_remote(from)
            && !self.is_remote(to)
            && self.memory.relay_soon(from, is_expected, work, to, head)
    }

    /// Pauses after a look that found nothing, for longer the longer the wait has lasted.
    /// `wants_room` says that a refused frame is waiting to be sent.
    #[inline(always)]
    pub fn idle(&mut self, idle: &mut Idle, wants_room: bool) -> Woken {
        if self.memory.pacing.spin(idle) {
            return Woken::LookAgain;
        }
        let interest = if wants_room { Interest::Room } else { Interest::Frames };
        self.memory.rest(idle, interest, |bell, nap| sleep(bell, self.remote.as_deref_mut(), nap))
    }

    /// [`Self::idle`], but where that would sleep, this returns the sleep for the caller to take.
    #[inline]
    pub fn idle_apart(&mut self, idle: &mut Idle, wants_room: bool) -> Option<Nap> {
        let mut nap = None;
        if !self.memory.pacing.spin(idle) {
            let interest = if wants_room { Interest::Room } else { Interest::Frames };
            let _ = self.memory.rest(idle, interest, |bell, longest| {
                nap = prepare_nap(bell, self.remote.as_deref_mut(), longest);
                Woken::LookAgain
            });
        }
        nap
    }

    /// Ends a [`Nap`] that another thread is taking.
    pub fn rouse(&self) {
        self.memory.doorbell.ring(self.memory.doorbell.name);
    }

    /// Ends a spell of [`Self::idle`].
    #[inline(always)]
    pub fn resume(&mut self, idle: &mut Idle) {
        if idle.reset() {
            self.memory.station.announce_waking();
        }
    }

    /// To be called after a look that found nothing, by a caller that will not wait. It returns true now and then.
    #[inline]
    pub fn note_fruitless_poll(&mut self) -> bool {
        self.memory.pacing.note_fruitless_poll(&self.memory.arena)
    }

    /// Whether some frame that was sent still waits for its connection, or for room in it.
    pub fn has_unsent(&mut self) -> bool {
        self.remote.as_mut().is_some_and(|remote| remote.has_unsent())
    }

    /// Takes leave of the peers, once none of them will send any more, and waits until that is safe.
    pub fn close(&mut self) -> Woken {
        self.door = None;
        let Some(mut remote) = self.remote.take() else { return Woken::LookAgain };
        let mut idle = Idle::default();
        while !remote.take_leave() {
            let sleep = |bell: &Doorbell, nap| sleep(bell, Some(&mut remote), nap);
            if self.memory.rest(&mut idle, Interest::Frames, sleep) == Woken::Orphaned {
                return Woken::Orphaned;
            }
        }
        self.resume(&mut idle);
        Woken::LookAgain
    }
}

#[cold]
fn sleep(bell: &Doorbell, remote: Option<&mut Remote>, nap: Duration) -> Woken {
    prepare_nap(bell, remote, nap).map_or(Woken::LookAgain, |nap| nap.take(Duration::MAX))
}

/// `None` means that there may be news already.
fn prepare_nap(bell: &Doorbell, remote: Option<&mut Remote>, longest: Duration) -> Option<Nap> {
    let interests = remote.map_or(Some(Vec::new()), Remote::prepare_sleep)?;
    Some(bell.prepare_nap(longest, &interests))
}
