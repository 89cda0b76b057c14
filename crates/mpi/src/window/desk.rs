//! Short copies that a waiting rank makes in its own memory for a neighbour.
//!
//! A system call costs several times what a few cache lines do. So an origin first leaves its errand on
//! the target's desk. If that is not taken up at once, it takes it back, closes the desk, and asks the kernel.

use crate::runtime::Runtime;
use std::cell::{RefCell, UnsafeCell};
use std::hint::spin_loop;
use std::ptr::{NonNull, with_exposed_provenance_mut};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

/// What fits in a cache line beside the rest.
const MOST_BYTES: usize = 48;

/// About as long as the system call would take.
const PATIENCE_SPINS: u32 = 64;

/// A waiting rank looks at no more desks than this: those of its latest windows.
const MOST_ATTENDED: usize = 8;

/// Its rank has not been seen waiting since an origin last gave up on it.
const CLOSED: u8 = 0;
const OPEN: u8 = 1;
/// The origin is filling it in, or the rank is at work.
const BUSY: u8 = 2;
const READ: u8 = 3;
const WRITE: u8 = 4;
const DONE: u8 = 5;

/// All zeros when the window is made. Whoever has set it to [`BUSY`], and the origin after [`DONE`], own the rest.
#[repr(C, align(128))]
pub struct Desk {
    state: AtomicU8,
    length: AtomicU8,
    /// Little-endian.
    address: AtomicU64,
    bytes: UnsafeCell<[u8; MOST_BYTES]>,
}

impl Desk {
    /// Fills `out` from the rank's memory, and returns true, if the rank is at hand to do that.
    ///
    /// # Safety
    /// The rank's window must expose those bytes.
    pub unsafe fn read(&self, runtime: &Runtime, address: usize, out: &mut [u8]) -> bool {
        let length = out.len();
        let collect = |bytes: &[u8]| out.copy_from_slice(bytes);
        self.ask(runtime, READ, address, length, |_| (), collect)
    }

    /// The reverse of [`Self::read`].
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn write(&self, runtime: &Runtime, address: usize, bytes: &[u8]) -> bool {
        self.ask(runtime, WRITE, address, bytes.len(), |room| room.copy_from_slice(bytes), |_| ())
    }

    #[inline(always)]
    fn ask(
        &self,
        runtime: &Runtime,
        errand: u8,
        address: usize,
        length: usize,
        fill: impl FnOnce(&mut [u8]),
        collect: impl FnOnce(&[u8]),
    ) -> bool {
        if length > MOST_BYTES || !self.change(OPEN, BUSY) {
            return false;
        }
        self.length.store(length as u8, Relaxed);
        self.address.store((address as u64).to_le(), Relaxed);
        // SAFETY: the caller has made it busy.
        fill(&mut unsafe { &mut *self.bytes.get() }[..length]);
        self.state.store(errand, Release);

        let mut spins = 0;
        while self.state.load(Acquire) != DONE {
            // The target may be waiting at this rank's desk.
            runtime.desks.attend();
            spins += 1;
            if spins < PATIENCE_SPINS {
                spin_loop();
            } else if self.change(errand, CLOSED) {
                return false;
            } else {
                std::thread::yield_now();
            }
        }
        // SAFETY: the rank has done with it, and nobody else takes it until it is open.
        collect(&unsafe { &*self.bytes.get() }[..length]);
        self.state.store(OPEN, Release);
        true
    }

    /// Returns whether there was an errand.
    fn attend(&self) -> bool {
        let errand = self.state.load(Relaxed);
        if errand == CLOSED {
            self.change(CLOSED, OPEN);
        }
        if !matches!(errand, READ | WRITE) || !self.change(errand, BUSY) {
            return false;
        }
        let memory: *mut u8 =
            with_exposed_provenance_mut(u64::from_le(self.address.load(Relaxed)) as usize);
        let (length, bytes) = (usize::from(self.length.load(Relaxed)), self.bytes.get().cast());
        let (from, to) = if errand == READ { (memory, bytes) } else { (bytes, memory) };
        // SAFETY: this rank has made it busy, and the origin vouches for the memory.
        unsafe { muster_transport::copy(from, to, length.min(MOST_BYTES)) };
        self.state.store(DONE, Release);
        true
    }

    #[inline(always)]
    fn change(&self, from: u8, to: u8) -> bool {
        self.state.compare_exchange(from, to, Acquire, Relaxed).is_ok()
    }
}

/// A rank's own desks, one for each window whose memory its neighbours cannot map.
#[derive(Default)]
pub struct Desks(RefCell<Vec<NonNull<Desk>>>);

impl Desks {
    /// Runs the errands that wait, and returns whether there were any.
    #[inline(always)]
    pub fn attend(&self) -> bool {
        !self.0.borrow().is_empty() && self.attend_latest()
    }

    #[inline(never)]
    fn attend_latest(&self) -> bool {
        let desks = self.0.borrow();
        // SAFETY: a desk is listed only while its attendance lasts.
        let latest = desks.iter().rev().take(MOST_ATTENDED).map(|desk| unsafe { desk.as_ref() });
        latest.fold(false, |any, desk| any | desk.attend())
    }
}

/// While this lives, the rank looks at a desk when it waits.
pub struct Attendance(Rc<Runtime>, NonNull<Desk>);

impl Attendance {
    /// # Safety
    /// The desk must outlive it.
    pub unsafe fn new(runtime: &Rc<Runtime>, desk: &Desk) -> Self {
        runtime.desks.0.borrow_mut().push(desk.into());
        Self(runtime.clone(), desk.into())
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let mut desks = self.0.desks.0.borrow_mut();
        let place = desks.iter().rposition(|&desk| desk == self.1);
        desks.remove(place.expect("it has been listed"));
    }
}
