//! One argument, of Fortran's or of C's.

use std::{ptr, slice};

/// An address or a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Word(pub isize);

impl Word {
    pub const NULL: Self = Self(0);

    pub fn at<T>(address: *const T) -> Self {
        Self(address.expose_provenance() as isize)
    }

    pub fn pointer<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.0 as usize)
    }

    /// The value at this address.
    pub unsafe fn get<T: Copy>(self) -> T {
        // SAFETY: the caller knows that a `T` is there.
        unsafe { self.pointer::<T>().read_unaligned() }
    }

    pub unsafe fn set<T: Copy>(self, value: T) {
        // SAFETY: the caller knows that a `T` is there.
        unsafe { self.pointer::<T>().write_unaligned(value) }
    }

    /// The array at this address. A negative length counts as none, and the C library reports it.
    pub unsafe fn array<'a, T>(self, length: isize) -> &'a mut [T] {
        if length <= 0 {
            return &mut [];
        }
        // SAFETY: the caller knows that so many are there.
        unsafe { slice::from_raw_parts_mut(self.pointer(), length as usize) }
    }
}

impl From<i32> for Word {
    fn from(number: i32) -> Self {
        Self(number as isize)
    }
}
