//! A queue of one-line slots from one writer to one reader.
//!
//! A slot's stamp shares a cache line with its body, so a small message costs one line's journey.
//! The stamp is the slot's number in the stream, so nobody has to clear it. The reader counts what
//! it has consumed in a line of its own, which the writer reads only when it runs out of room.

use crate::sync::{AtomicU32, UnsafeCell, evict, needs_eviction, prefetch_for_write};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The payload that fits in a slot.
pub const INLINE_BYTES: usize = 40;
/// Each store to a line that both sides kept from the last lap would wait for the other's cache, and no two of
/// those waits overlap. So on AMD's processors the writer evicts the slot that lies this far ahead.
const EVICTION_LEAD: u32 = 7;

/// A slot's contents. Words are little-endian.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Body {
    pub length: u32,
    pub head: [u8; 16],
    pub data: [u8; INLINE_BYTES],
}

#[repr(C, align(64))]
pub struct Slot {
    pub stamp: AtomicU32,
    pub body: UnsafeCell<Body>,
}

/// Where a ring lies. All of it starts as zeros.
#[derive(Clone, Copy)]
pub struct Memory {
    pub slots: NonNull<Slot>,
    pub capacity: u32,
    pub consumed: NonNull<AtomicU32>,
}

/// One side's place in the stream.
struct Cursor {
    memory: Memory,
    index: u32,
    passed: u32,
}

impl Cursor {
    #[inline(always)]
    fn slot(&self) -> &Slot {
        // SAFETY: `index` stays below the capacity, and the memory outlives the cursor.
        unsafe { self.memory.slots.add(self.index as usize).as_ref() }
    }

    #[inline(always)]
    fn consumed(&self) -> &AtomicU32 {
        // SAFETY: the memory outlives the cursor.
        unsafe { self.memory.consumed.as_ref() }
    }

    #[inline(always)]
    fn stamp(&self) -> u32 {
        self.passed.wrapping_add(1).to_le()
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.passed = self.passed.wrapping_add(1);
        self.index = if self.index + 1 == self.memory.capacity { 0 } else { self.index + 1 };
    }
}

pub struct Writer {
    cursor: Cursor,
    known_consumed: u32,
    evicts: bool,
}

impl Writer {
    /// # Safety
    /// The memory must outlive the writer, and never have had another.
    pub unsafe fn new(memory: Memory) -> Self {
        let evicts = needs_eviction() && memory.capacity > EVICTION_LEAD;
        Self { cursor: Cursor { memory, index: 0, passed: 0 }, known_consumed: 0, evicts }
    }

    /// How many slots have been written, wrapping.
    #[inline]
    pub fn written(&self) -> u32 {
        self.cursor.passed
    }

    /// How many of the latest slots the reader has yet to finish with.
    pub fn unread(&mut self) -> u32 {
        self.known_consumed = u32::from_le(self.cursor.consumed().load(Acquire));
        self.written().wrapping_sub(self.known_consumed)
    }

    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        let capacity = self.cursor.memory.capacity;
        self.written().wrapping_sub(self.known_consumed) < capacity || self.unread() < capacity
    }

    /// Fills and publishes the next slot, or returns false when the ring is full.
    #[inline(always)]
    pub fn push(&mut self, fill: impl FnOnce(&mut Body)) -> bool {
        if !self.has_room() {
            return false;
        }
        let slot = self.cursor.slot();
        // SAFETY: the reader has counted this slot as consumed, and waits for the stamp below.
        slot.body.with_mut(
            #[inline(always)]
            |body| fill(unsafe { &mut *body }),
        );
        slot.stamp.store(self.cursor.stamp(), Release);
        self.cursor.advance();
        prefetch_for_write(std::ptr::from_ref(self.cursor.slot()).cast());
        if self.evicts {
            let Cursor { memory, index, .. } = self.cursor;
            let ahead = index + EVICTION_LEAD;
            let ahead = ahead.checked_sub(memory.capacity).unwrap_or(ahead);
            // SAFETY: it is below the capacity.
            unsafe { evict(memory.slots.add(ahead as usize).as_ptr().cast()) };
        }
        true
    }
}

pub struct Reader(Cursor);

impl Reader {
    /// # Safety
    /// The memory must outlive the reader, and never have had another.
    pub unsafe fn new(memory: Memory) -> Self {
        Self(Cursor { memory, index: 0, passed: 0 })
    }

    /// Reads the next slot, if there is one, and moves past it if `read` returns true. Returns whether it did.
    #[inline(always)]
    pub fn pop_if(&mut self, read: impl FnOnce(&Body) -> bool) -> bool {
        let slot = self.0.slot();
        if slot.stamp.load(Acquire) != self.0.stamp() {
            return false;
        }
        // SAFETY: the stamp published the body, and the writer waits for `release`.
        let is_consumed = slot.body.with(
            #[inline(always)]
            |body| read(unsafe { &*body }),
        );
        if is_consumed {
            self.0.advance();
        }
        is_consumed
    }

    /// How many slots have been popped, wrapping.
    #[inline(always)]
    pub fn popped(&self) -> u32 {
        self.0.passed
    }

    /// Hands the popped slots back to the writer.
    #[inline(always)]
    pub fn release(&mut self) {
        self.0.consumed().store(self.popped().to_le(), Release);
    }
}
