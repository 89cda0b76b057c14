//! The words in shared memory that govern one rank's part of a window.
//!
//! Neighbours change them for themselves, and the rank's service does so for all other origins.
//! Each has a fixed width and is little-endian.

use super::desk::Desk;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// What `MPI_Win_lock` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Any number of origins can hold this.
    Shared,
    /// Its holder is the only one of any kind.
    Exclusive,
}

/// In the lock's word, above the count of those that share it.
const EXCLUSIVE: u32 = 1 << 31;
/// The service has origins in line. It hears only messages, so it must be told when to try again.
const WATCHED: u32 = 1 << 30;

/// A guard is held for nanoseconds, unless its holder has lost its CPU.
const SPINS_PER_YIELD: u32 = 64;

/// All zeros when the window is made. Processors fetch lines in pairs.
#[repr(C, align(128))]
pub struct Control {
    guard: AtomicU32,
    lock: AtomicU32,
    /// Origins of any place that wait for an exclusive lock.
    pub writers_waiting: Counter,
    /// Neighbours that wait for a lock of any kind.
    pub neighbours_waiting: Counter,
    list: [AtomicU64; 3],
    pub desk: Desk,
}

#[repr(transparent)]
pub struct Counter(AtomicU32);

impl Counter {
    pub fn add(&self, change: i32) {
        update(&self.0, |count| Some(count.wrapping_add_signed(change)));
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.0.load(SeqCst) == 0
    }
}

/// Where in the heap a dynamic window's rank lists what it has attached.
#[derive(Clone, Copy)]
pub struct List {
    pub offset: u64,
    pub capacity: usize,
    pub length: usize,
}

/// While this lives, nobody else accumulates into the rank's memory or changes its list.
pub struct Guard<'a>(&'a Control);

impl Control {
    /// Holders wait for nothing, so this need not keep messages moving.
    #[inline(always)]
    pub fn guard(&self) -> Guard<'_> {
        if self.guard.swap(u32::MAX, Acquire) != 0 {
            self.await_guard();
        }
        Guard(self)
    }

    #[cold]
    fn await_guard(&self) {
        let mut spins = 0u32;
        while self.guard.load(Relaxed) != 0 || self.guard.swap(u32::MAX, Acquire) != 0 {
            spins = spins.wrapping_add(1);
            if spins.is_multiple_of(SPINS_PER_YIELD) {
                std::thread::yield_now();
            }
            std::hint::spin_loop();
        }
    }

    #[inline]
    pub fn try_lock(&self, kind: LockKind) -> bool {
        let take = |word: u32| match kind {
            LockKind::Shared => (word & EXCLUSIVE == 0).then_some(word + 1),
            LockKind::Exclusive => (word & !WATCHED == 0).then_some(word | EXCLUSIVE),
        };
        update(&self.lock, take).is_some()
    }

    /// Returns whether the service must be told.
    #[inline]
    pub fn unlock(&self, kind: LockKind) -> bool {
        let held = if kind == LockKind::Shared { 1 } else { EXCLUSIVE };
        update(&self.lock, |word| Some(word - held)) == Some(WATCHED + held)
    }

    /// Whether anyone waits whom a lock of this kind would shut out.
    #[inline]
    pub fn has_rivals(&self, kind: LockKind) -> bool {
        match kind {
            LockKind::Shared => !self.writers_waiting.is_zero(),
            LockKind::Exclusive => self.is_watched() || !self.neighbours_waiting.is_zero(),
        }
    }

    pub fn is_unlocked(&self) -> bool {
        u32::from_le(self.lock.load(SeqCst)) & !WATCHED == 0
    }

    pub fn is_watched(&self) -> bool {
        u32::from_le(self.lock.load(SeqCst)) & WATCHED != 0
    }

    pub fn set_watched(&self, is_watched: bool) {
        update(&self.lock, |word| Some(if is_watched { word | WATCHED } else { word & !WATCHED }));
    }
}

impl Guard<'_> {
    pub fn list(&self) -> List {
        let [offset, capacity, length] =
            self.0.list.each_ref().map(|word| u64::from_le(word.load(Relaxed)));
        List { offset, capacity: capacity as usize, length: length as usize }
    }

    pub fn set_list(&self, list: List) {
        let values = [list.offset, list.capacity as u64, list.length as u64];
        self.0.list.iter().zip(values).for_each(|(word, value)| word.store(value.to_le(), Relaxed));
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.guard.store(0, Release);
    }
}

/// Returns the former value, unless `change` declined it.
#[inline(always)]
fn update(word: &AtomicU32, change: impl Fn(u32) -> Option<u32>) -> Option<u32> {
    let change = |stored| change(u32::from_le(stored)).map(u32::to_le);
    word.fetch_update(SeqCst, SeqCst, change).ok().map(u32::from_le)
}

#[cfg(test)]
mod tests {
    use super::Control;
    use super::LockKind::{Exclusive, Shared};

    #[test]
    fn only_the_last_holder_of_a_watched_lock_tells_the_service() {
        // SAFETY: it is made of integers.
        let control: Control = unsafe { std::mem::zeroed() };
        assert!(control.try_lock(Exclusive) && !control.try_lock(Shared));
        assert!(!control.unlock(Exclusive));
        assert!(
            control.try_lock(Shared) && control.try_lock(Shared) && !control.try_lock(Exclusive)
        );
        control.set_watched(true);
        assert_eq!([control.unlock(Shared), control.unlock(Shared)], [false, true]);
        assert!(control.try_lock(Exclusive) && control.unlock(Exclusive));
    }
}
