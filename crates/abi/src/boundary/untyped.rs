//! Results that the caller may decline, and values whose type C does not declare.

use std::ffi::{CStr, c_char, c_void};

use super::FromC;
use super::pointer::{ArrayOut, Out, TextOut};
use crate::fault::Result;

/// Where a result goes, unless the pointer is null.
pub struct Wanted<T: 'static>(pub Option<Out<T>>);

impl<T: Copy> Wanted<T> {
    pub fn set(&self, value: impl Into<T>) {
        self.0.as_ref().inspect(|place| place.as_cell().set(value.into()));
    }
}

impl<T> FromC<*mut T> for Wanted<T> {
    unsafe fn from_c(raw: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: the same promise.
        Ok(Self((!raw.is_null()).then(|| unsafe { Out::from_c(raw, name) }).transpose()?))
    }
}

/// Where a string of the tool interface goes, unless the pointer is null.
pub struct WantedText(Option<TextOut>);

impl WantedText {
    /// `length` gives the room, and takes the bytes stored; with no room, the bytes needed.
    pub fn set(&self, text: &str, length: Wanted<i32>) -> Result {
        let Some(length) = length.0 else { return Ok(()) };
        let stored = match &self.0 {
            Some(place) if length.get() > 0 => place.set(text.as_bytes(), length.get() as usize)?,
            _ => text.len() as i32,
        };
        length.set(stored + 1)
    }
}

impl FromC<*mut c_char> for WantedText {
    unsafe fn from_c(raw: *mut c_char, name: &'static str) -> Result<Self> {
        // SAFETY: the same promise.
        Ok(Self((!raw.is_null()).then(|| unsafe { TextOut::from_c(raw, name) }).transpose()?))
    }
}

/// Room for a value of a type that another argument implies.
pub struct ValueOut(ArrayOut<u8>);

impl ValueOut {
    pub fn set(&self, bytes: &[u8]) -> Result {
        self.0.fill(bytes.iter().copied())
    }
}

impl FromC<*mut c_void> for ValueOut {
    unsafe fn from_c(raw: *mut c_void, name: &'static str) -> Result<Self> {
        // SAFETY: the same promise.
        unsafe { ArrayOut::from_c(raw.cast::<u8>(), name) }.map(Self)
    }
}

/// A value of a type that another argument implies. Bodies read it as that type only.
pub struct Value(*const c_void);

impl Value {
    pub fn number(&self) -> u64 {
        // SAFETY: it is the address of the caller's `unsigned long long`.
        unsafe { self.0.cast::<u64>().read_unaligned() }
    }

    pub fn text(&self) -> &CStr {
        // SAFETY: it is a C string of the caller's.
        unsafe { CStr::from_ptr(self.0.cast()) }
    }
}

impl FromC<*const c_void> for Value {
    unsafe fn from_c(raw: *const c_void, name: &'static str) -> Result<Self> {
        ensure!(!raw.is_null(), ERR_ARG, "{name} is a null pointer, but it must hold a value");
        Ok(Self(raw))
    }
}

/// A handle of the tool interface, which is a pointer to C and a number here.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct ToolHandle(pub usize);

impl ToolHandle {
    pub const NULL: Self = Self(0);
}

impl FromC<Self> for ToolHandle {
    unsafe fn from_c(raw: Self, _: &'static str) -> Result<Self> {
        Ok(raw)
    }
}
