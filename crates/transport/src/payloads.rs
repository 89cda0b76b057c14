//! Finding a frame's payload: in its slot, in its sender's pool, or in a shuttle.

use crate::ring::{Body, INLINE_BYTES};
use crate::shuttles::Shuttles;
use crate::sync::prefetch_for_write;
use std::ptr::NonNull;

/// Where a payload that is too long for its slot lies.
#[derive(Clone, Copy)]
pub struct Place {
    pub offset: u32,
    pub is_shuttle: bool,
}

impl Place {
    #[inline(always)]
    pub fn store(self, body: &mut Body) {
        body.data[..4].copy_from_slice(&self.offset.to_le_bytes());
        body.data[4] = self.is_shuttle.into();
    }

    /// `None` if the payload is in the slot.
    #[inline(always)]
    pub fn of(body: &Body) -> Option<Self> {
        let [a, b, c, d, is_shuttle, ..] = body.data;
        (u32::from_le(body.length) as usize > INLINE_BYTES).then_some(Self {
            offset: u32::from_le_bytes([a, b, c, d]),
            is_shuttle: is_shuttle != 0,
        })
    }
}

pub struct Payloads {
    /// Every endpoint's pool and shuttles, in the arena that outlives this.
    pub memory: NonNull<[u8]>,
    pub shuttles: Shuttles,
}

impl Payloads {
    #[inline(always)]
    pub fn at(&self, place: Place, length: usize) -> NonNull<[u8]> {
        let room = self.memory.len().checked_sub(place.offset as usize);
        assert!(room.is_some_and(|room| length <= room), "shared memory was overwritten");
        // SAFETY: checked above.
        NonNull::slice_from_raw_parts(
            unsafe { self.memory.cast::<u8>().add(place.offset as usize) },
            length,
        )
    }

    /// Shows `take` a frame's payload, and returns whether it took it.
    #[inline(always)]
    pub fn read(&mut self, body: &Body, take: impl FnOnce(&[u8]) -> bool) -> bool {
        let length = u32::from_le(body.length) as usize;
        let place = Place::of(body);
        let taken = take(match place {
            None => &body.data[..length],
            // SAFETY: the sender leaves these bytes alone at least until the slot is consumed.
            Some(place) => unsafe { self.at(place, length).as_ref() },
        });
        match place {
            Some(place) if taken && place.is_shuttle => self.shuttles.keep(place.offset),
            Some(_) if taken => self.shuttles.note_pooled_arrival(),
            _ => {}
        }
        taken
    }

    /// Fetches the pool's next lines ahead of the next payload, which is likely to be as long as this one.
    #[inline]
    pub fn prepare_after(&self, place: Place, length: usize) {
        let next =
            self.at(place, length).cast::<u8>().as_ptr().wrapping_add(length.next_multiple_of(64));
        for line in (0..length.min(1024)).step_by(64) {
            prefetch_for_write(next.wrapping_add(line));
        }
    }
}
