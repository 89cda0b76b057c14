//! An endpoint's public face in the arena: how to wake it, and who has called.
//!
//! Every word has a fixed width and is little-endian, since unlike processors can share a host.

use crate::arena::{MAX_ENDPOINTS, Seat};
use crate::spread::Sighting;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, compiler_fence, fence};

/// The length of a doorbell's name.
pub const NAME_BYTES: usize = 5;

/// What a sleeper wants to be woken for. Each includes those before it.
#[derive(Clone, Copy)]
pub enum Interest {
    Frames = 1,
    Room = 2,
}

/// Read by every sender, and written rarely, so that it stays in all their caches.
#[repr(C, align(128))]
struct Signals {
    asleep: AtomicU8,
    congested: AtomicU8,
    knocked: AtomicU8,
    doorbell: [AtomicU8; NAME_BYTES],
}

#[repr(C)]
pub struct Station {
    signals: Signals,
    sighting: AtomicU32,
    /// A bit for each peer whose ring has yet to be noticed.
    callers: [AtomicU8; MAX_ENDPOINTS as usize / 8],
}

const _: () = assert!(size_of::<Station>() == 768);

impl Station {
    pub fn set_doorbell(&self, name: [u8; NAME_BYTES]) {
        self.signals.doorbell.iter().zip(name).for_each(|(cell, byte)| cell.store(byte, Relaxed));
    }

    pub fn set_congested(&self, congested: bool) {
        self.signals.congested.store(congested.into(), Relaxed);
    }

    #[inline(always)]
    pub fn is_congested(&self) -> bool {
        self.signals.congested.load(Relaxed) != 0
    }

    pub fn set_sighting(&self, sighting: Sighting) {
        self.sighting.store(sighting.0.to_le(), Relaxed);
    }

    pub fn sighting(&self) -> Sighting {
        Sighting(u32::from_le(self.sighting.load(Relaxed)))
    }

    /// Tells the owner that `caller` now writes to their ring.
    pub fn knock(&self, caller: Seat) {
        self.callers[caller.0 as usize / 8].fetch_or(1 << (caller.0 % 8), AcqRel);
        self.signals.knocked.swap(1, SeqCst);
    }

    #[inline(always)]
    pub fn is_knocked(&self) -> bool {
        self.signals.knocked.load(Relaxed) != 0
    }

    /// Visits each peer that has knocked since the last call.
    pub fn answer(&self, endpoints: u32, mut visit: impl FnMut(Seat)) {
        self.signals.knocked.swap(0, SeqCst);
        for (group, bits) in (0..endpoints.div_ceil(8)).zip(&self.callers) {
            let mut bits = bits.swap(0, AcqRel);
            while bits != 0 {
                visit(Seat(group * 8 + bits.trailing_zeros()));
                bits &= bits - 1;
            }
        }
    }

    pub fn announce_sleep(&self, interest: Interest) {
        self.signals.asleep.store(interest as u8, Release);
        fence(SeqCst);
    }

    pub fn announce_waking(&self) {
        self.signals.asleep.store(0, Relaxed);
    }

    /// Whether the owner sleeps and wants to hear of what the caller has just stored.
    ///
    /// A processor fence here would make every send wait for its cache line. Without one, that store
    /// can land just after the sleeper's last look; see [`crate::idle`] for how the sleeper copes.
    #[inline(always)]
    pub fn wants(&self, news: Interest) -> bool {
        compiler_fence(SeqCst);
        self.signals.asleep.load(Relaxed) >= news as u8
    }

    /// The doorbell to ring, unless another caller is already ringing it.
    pub fn claim_wakeup(&self) -> Option<[u8; NAME_BYTES]> {
        (self.signals.asleep.swap(0, AcqRel) != 0)
            .then(|| self.signals.doorbell.each_ref().map(|byte| byte.load(Relaxed)))
    }
}
