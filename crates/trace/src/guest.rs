//! How a library of muster's that is no MPI, such as PVM's, has the recorder write its calls down.
//!
//! The two may be of different builds, so a change here needs a new [`SYMBOL`].

use std::ffi::CStr;

use crate::{Part, event::ACTS};

/// The recorder's file.
pub const LIBRARY: &str = "libmuster-recorder.so";
/// The name under which it exports its [`Guest`].
pub const SYMBOL: &CStr = c"muster_recorder_guest_1";

/// The recorder's functions. Each text and list is a start and a length.
#[repr(C)]
pub struct Guest {
    /// Opens a call, by its name, which must last, and its return address or 0.
    pub begin: unsafe extern "C" fn(*const u8, usize, usize),
    /// Closes the open one, if there is one.
    pub end: unsafe extern "C" fn(*const RawPart, usize),
    /// Numbers a communicator. It takes the caller's job, each member's job and rank, and how many of those are local.
    pub group: unsafe extern "C" fn(u32, *const [u32; 2], usize, usize) -> u32,
    /// Takes a [`Note`] and its text. The last two are for markers.
    pub note: unsafe extern "C" fn(i32, *const u8, usize, i32, i32),
}

/// What a program says of itself.
#[allow(missing_docs)]
pub enum Note {
    Begin,
    End,
    Pause,
    Resume,
}

/// A [`Part`] in a layout that stays.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawPart(u64, u32, u32, i32, i32);

impl From<Part> for RawPart {
    fn from(Part { act, communicator, peer, tag, bytes }: Part) -> RawPart {
        RawPart(bytes, act as u32, communicator, peer, tag)
    }
}

impl RawPart {
    /// Unless its act is a later build's.
    pub fn read(&self) -> Option<Part> {
        let RawPart(bytes, act, communicator, peer, tag) = *self;
        Some(Part { act: *ACTS.get(act as usize)?, communicator, peer, tag, bytes })
    }
}
