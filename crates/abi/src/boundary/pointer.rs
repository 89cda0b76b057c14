//! Results, arrays, strings and statuses that C passes by address.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::slice;

use super::FromC;
use crate::fault::{Fault, Result};
use crate::status::CStatus;

/// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
const IGNORED_STATUS: usize = 1;

#[cold]
fn null(name: &str, needs: &str) -> Fault {
    fault!(ERR_ARG, "{name} is a null pointer, but it must be {needs}")
}

/// Where a result goes.
pub struct Out<T: 'static>(&'static Cell<T>);

impl<T: Copy> Out<T> {
    /// The value that the caller put there, for a parameter that is an input too.
    #[inline(always)]
    pub fn get(&self) -> T {
        self.0.get()
    }

    /// Stores the result. It cannot fail, but returns `Ok` so that it can end a body.
    #[inline(always)]
    pub fn set(&self, value: impl Into<T>) -> Result {
        self.0.set(value.into());
        Ok(())
    }

    #[inline(always)]
    pub fn as_cell(&self) -> &Cell<T> {
        self.0
    }
}

impl<T> FromC<*mut T> for Out<T> {
    #[inline(always)]
    unsafe fn from_c(raw: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: it is null or the address of a `T` of the caller's.
        let place = unsafe { raw.cast::<Cell<T>>().as_ref() };
        place.map(Self).ok_or_else(|| null(name, "the address of a variable"))
    }
}

/// An input array, whose length other arguments give.
pub struct Array<T> {
    start: *const T,
    name: &'static str,
}

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.start.is_null()
    }

    #[inline(always)]
    pub fn first(&self, length: usize) -> Result<&[T]> {
        if length == 0 {
            return Ok(&[]);
        } else if self.start.is_null() {
            return Err(null(self.name, "an array"));
        }
        // SAFETY: the caller's array is as long as MPI says, which is what bodies ask for.
        Ok(unsafe { slice::from_raw_parts(self.start, length) })
    }
}

impl<T> FromC<*const T> for Array<T> {
    #[inline(always)]
    unsafe fn from_c(start: *const T, name: &'static str) -> Result<Self> {
        Ok(Self { start, name })
    }
}

/// An array for results. It is made of cells because C may pass one array twice.
pub type ArrayOut<T> = Array<Cell<T>>;

impl<T> ArrayOut<T> {
    /// Stores `values` at the start.
    pub fn fill(&self, values: impl ExactSizeIterator<Item = T>) -> Result {
        self.first(values.len())?.iter().zip(values).for_each(|(place, value)| place.set(value));
        Ok(())
    }
}

impl<T> FromC<*mut T> for ArrayOut<T> {
    #[inline(always)]
    unsafe fn from_c(start: *mut T, name: &'static str) -> Result<Self> {
        Ok(Self { start: start.cast(), name })
    }
}

impl FromC<*const c_char> for &'static CStr {
    unsafe fn from_c(raw: *const c_char, name: &'static str) -> Result<Self> {
        if raw.is_null() {
            return Err(null(name, "a string"));
        }
        // SAFETY: it is a C string of the caller's.
        Ok(unsafe { CStr::from_ptr(raw) })
    }
}

/// An `argv`, which may be null.
pub struct Strings(*const *const c_char);

impl Strings {
    /// The first `count`, or as many as come before a null pointer.
    pub fn first(&self, count: usize) -> Vec<&CStr> {
        let count = if self.0.is_null() { 0 } else { count };
        // SAFETY: the array holds `count` pointers, each null or to a C string.
        let string = |index| unsafe { <&CStr>::from_c(*self.0.add(index), "argv").ok() };
        (0..count).map_while(string).collect()
    }
}

impl FromC<*const *const c_char> for Strings {
    unsafe fn from_c(raw: *const *const c_char, _: &'static str) -> Result<Self> {
        Ok(Self(raw))
    }
}

/// An `argv` for each of several programs, or null for none.
pub struct StringLists(*const *const *const c_char);

impl StringLists {
    pub fn get(&self, program: usize) -> Strings {
        // SAFETY: the caller's array has an entry for each program, which is what bodies ask for.
        Strings(if self.0.is_null() { std::ptr::null() } else { unsafe { *self.0.add(program) } })
    }
}

impl FromC<*const *const *const c_char> for StringLists {
    unsafe fn from_c(raw: *const *const *const c_char, _: &'static str) -> Result<Self> {
        Ok(Self(raw))
    }
}

/// A string that only the root may read, since the other ranks can pass anything.
pub struct RootText(*const c_char);

impl RootText {
    pub fn read(&self) -> Option<&CStr> {
        // SAFETY: at the root it is null or a C string of the caller's.
        unsafe { <&CStr>::from_c(self.0, "").ok() }
    }
}

impl FromC<*const c_char> for RootText {
    unsafe fn from_c(raw: *const c_char, _: &'static str) -> Result<Self> {
        Ok(Self(raw))
    }
}

/// Where a string result goes.
pub struct TextOut(ArrayOut<u8>);

impl TextOut {
    /// Stores as much of `text` as fits in `capacity` bytes with its terminator, and returns how
    /// much that is.
    pub fn set(&self, text: &[u8], capacity: usize) -> Result<i32> {
        let Some(room) = capacity.checked_sub(1) else { return Ok(0) };
        let length = text.len().min(room);
        self.0.first(length + 1)?[length].set(0);
        self.0.fill(text[..length].iter().copied())?;
        Ok(length as i32)
    }
}

impl FromC<*mut c_char> for TextOut {
    unsafe fn from_c(raw: *mut c_char, name: &'static str) -> Result<Self> {
        Ok(Self(Array { start: raw.cast(), name }))
    }
}

/// Where statuses go, unless the caller ignores them.
pub struct StatusesOut(ArrayOut<CStatus>);

impl StatusesOut {
    /// Places for `count` statuses, or for none if they are ignored.
    #[inline(always)]
    pub fn first(&self, count: usize) -> Result<&[Cell<CStatus>]> {
        if self.0.start.is_null() && count > 0 {
            return Err(null(self.0.name, "an array, or MPI_STATUSES_IGNORE"));
        }
        self.0.first(if self.0.start.addr() == IGNORED_STATUS { 0 } else { count })
    }
}

impl FromC<*mut CStatus> for StatusesOut {
    #[inline(always)]
    unsafe fn from_c(raw: *mut CStatus, name: &'static str) -> Result<Self> {
        Ok(Self(Array { start: raw.cast(), name }))
    }
}

/// Where a status goes, unless the caller ignores it.
pub type StatusOut = Option<&'static Cell<CStatus>>;

impl FromC<*mut CStatus> for StatusOut {
    #[inline(always)]
    unsafe fn from_c(raw: *mut CStatus, name: &'static str) -> Result<Self> {
        match raw.addr() {
            0 => Err(null(name, "the address of an MPI_Status, or MPI_STATUS_IGNORE")),
            IGNORED_STATUS => Ok(None),
            // SAFETY: it is the address of a status of the caller's.
            _ => Ok(Some(unsafe { &*raw.cast() })),
        }
    }
}

/// For a status that the call reads or edits, in its C or Fortran form.
macro_rules! real_statuses {
    ($($raw:ty),*) => {$(
        impl FromC<$raw> for &'static Cell<CStatus> {
            unsafe fn from_c(raw: $raw, name: &'static str) -> Result<Self> {
                ensure!(
                    raw.addr() > IGNORED_STATUS,
                    ERR_ARG,
                    "{name} is null or MPI_STATUS_IGNORE, but this call needs a real status"
                );
                // SAFETY: it is the address of a status, and all its forms have one layout.
                Ok(unsafe { &*raw.cast() })
            }
        }
    )*};
}

real_statuses!(*const CStatus, *mut CStatus, *const i32, *mut i32);
