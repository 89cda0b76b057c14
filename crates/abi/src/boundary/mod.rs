//! Everything that trusts the C caller: all of this crate's unsafe code.
//!
//! Only the generated exports make these types, through [`FromC`]. They vouch that the program
//! keeps MPI's rules: pointers reach as much memory as the call's other arguments say, and calls
//! come from one thread at a time. So the types' methods are safe to call while that call lasts.

#[macro_use]
mod symbol;

mod adapter;
pub mod c_types;
pub mod callback;
pub mod collective;
pub mod conversion;
mod exports;
pub mod handle;
pub mod memory;
pub mod number;
pub mod pointer;
pub mod process;
pub mod socket;
pub mod state;
pub mod table;
pub mod transfer;
pub mod untyped;
pub mod window;

use crate::fault::Result;

/// Conversion of one C argument, or of a buffer and what describes it, to a body's parameter.
pub trait FromC<Raw>: Sized {
    /// Checks what can be checked. `name` is the parameter's name in `mpi.h`.
    ///
    /// # Safety
    ///
    /// `raw` was passed to the MPI call now running, by a program that keeps MPI's rules, and the
    /// result does not outlast the call unless MPI says that the argument does.
    unsafe fn from_c(raw: Raw, name: &'static str) -> Result<Self>;
}

/// For values that a body takes as they are.
macro_rules! unchanged {
    ($($raw:ty),*) => {$(
        impl FromC<$raw> for $raw {
            #[inline(always)]
            unsafe fn from_c(raw: $raw, _: &'static str) -> Result<Self> {
                Ok(raw)
            }
        }
    )*};
}

unchanged!(i32, *mut std::ffi::c_void);

/// An argument that the call has no use for.
pub struct Unused;

impl<Raw> FromC<Raw> for Unused {
    unsafe fn from_c(_: Raw, _: &'static str) -> Result<Self> {
        Ok(Self)
    }
}

/// For ranks and tags that may have a special value.
macro_rules! converted {
    ($($type:ident: $convert:ident),*) => {$(
        impl FromC<i32> for muster_mpi::$type {
            #[inline(always)]
            unsafe fn from_c(raw: i32, _: &'static str) -> Result<Self> {
                crate::status::$convert(raw)
            }
        }
    )*};
}

converted!(Destination: destination, Source: source, TagFilter: tag_filter);
