//! The engine's copies of what the program passes by address.
//!
//! Each is made before the call, gives the engine a `pointer`, and is told to `finish` after it. The
//! program's own memory is written only where the engine wrote, since other threads may be reading it.

use std::{iter, ptr, slice};

use smallvec::SmallVec;

use crate::kinds::Kind;

/// The copy of a longer array is on the heap.
const STACK_ELEMENTS: usize = 256;

#[inline(always)]
fn unless_null<K: Kind>(place: *mut K::Standard, copy: *mut K::Engine) -> *mut K::Engine {
    if place.is_null() { ptr::without_provenance_mut(K::FOR_NULL) } else { copy }
}

/// A result.
pub struct Out<K: Kind> {
    place: *mut K::Standard,
    copy: K::Engine,
}

impl<K: Kind> Out<K> {
    #[inline(always)]
    pub fn new(place: *mut K::Standard) -> Self {
        Self { place, copy: K::UNSET }
    }

    #[inline(always)]
    pub fn pointer(&mut self) -> *mut K::Engine {
        unless_null::<K>(self.place, &mut self.copy)
    }

    #[inline]
    pub unsafe fn finish(&self) {
        // SAFETY: it is null or the address of the program's variable.
        if let Some(place) = unsafe { self.place.as_mut() } {
            K::store(self.copy, place);
        }
    }
}

/// A value that the call reads, and may change.
pub struct InOut<K: Kind> {
    out: Out<K>,
    before: K::Engine,
}

impl<K: Kind> InOut<K> {
    #[inline]
    pub unsafe fn new(place: *mut K::Standard) -> Self {
        // SAFETY: it is null or the address of the program's variable.
        let before = unsafe { place.as_ref() }.map_or(K::UNSET, |value| K::inward(*value));
        Self { out: Out { place, copy: before }, before }
    }

    #[inline(always)]
    pub fn pointer(&mut self) -> *mut K::Engine {
        self.out.pointer()
    }

    #[inline]
    pub unsafe fn finish(&self) {
        if self.out.copy != self.before {
            // SAFETY: the same promise.
            unsafe { self.out.finish() }
        }
    }
}

/// An array. It is filled where it lies, since it is too large to move.
pub struct Array<K: Kind> {
    place: *mut K::Standard,
    copy: SmallVec<[K::Engine; STACK_ELEMENTS]>,
}

impl<K: Kind> Array<K> {
    #[inline(always)]
    pub fn new(place: *mut K::Standard) -> Self {
        Self { place, copy: SmallVec::new() }
    }

    /// The engine reports a null array or a negative length.
    fn usable(&self, length: i64) -> usize {
        if self.place.is_null() { 0 } else { length.try_into().unwrap_or(0) }
    }

    /// For an array that the call reads.
    #[inline(never)]
    pub unsafe fn load(&mut self, length: i64) {
        if let length @ 1.. = self.usable(length) {
            // SAFETY: the program's array is as long as MPI says.
            let values = unsafe { slice::from_raw_parts(self.place, length) };
            self.copy.extend(values.iter().map(|value| K::inward(*value)));
        }
    }

    /// For an array of results.
    #[inline(never)]
    pub fn clear(&mut self, length: i64) {
        self.copy.extend(iter::repeat_n(K::UNSET, self.usable(length)));
    }

    #[inline(always)]
    pub fn pointer(&mut self) -> *mut K::Engine {
        unless_null::<K>(self.place, self.copy.as_mut_ptr())
    }

    /// Ends a call that began with [`Self::clear`].
    #[inline(never)]
    pub unsafe fn finish(&self) {
        for (index, &value) in self.copy.iter().enumerate() {
            // SAFETY: the copy is no longer than the program's array.
            K::store(value, unsafe { &mut *self.place.add(index) });
        }
    }

    /// Ends a call that began with [`Self::load`].
    #[inline(never)]
    pub unsafe fn update(&self) {
        for (index, &value) in self.copy.iter().enumerate() {
            // SAFETY: the copy is no longer than the program's array.
            let place = unsafe { &mut *self.place.add(index) };
            if K::inward(*place) != value {
                K::store(value, place);
            }
        }
    }
}
