//! How each kind of value goes into the engine and comes back, under its name in the table.
//!
//! A handle that is made at run time has the same bits in both ABIs. So has a number with no name,
//! unless the other ABI has given it one: then it trades places, and so stays invalid.

use crate::constants::{BUFFER_AUTOMATIC, IN_PLACE, SUCCESS};
use crate::engine;
use crate::types::*;

/// A kind of value that differs between the ABIs.
pub trait Kind {
    type Standard: Copy;
    type Engine: Copy + PartialEq;
    /// What a result holds until the engine writes it.
    const UNSET: Self::Engine;
    /// The address that the engine is given in place of a null pointer.
    const FOR_NULL: usize = 0;

    fn inward(value: Self::Standard) -> Self::Engine;
    fn outward(value: Self::Engine) -> Self::Standard;

    /// Passes on what the engine has written.
    #[inline(always)]
    fn store(value: Self::Engine, place: &mut Self::Standard) {
        if value != Self::UNSET {
            *place = Self::outward(value);
        }
    }
}

/// A kind of handle.
pub trait Object {
    /// The handle for one that the engine has given to a callback.
    fn of(handle: int) -> Handle;
}

macro_rules! handles {
    ($kind:ident: $engine:ty, $($standard:literal = $value:literal),*) => {
        pub enum $kind {}

        impl Object for $kind {
            #[inline(always)]
            fn of(handle: int) -> Handle {
                match handle as u32 {
                    $($value => $standard,)*
                    other => other as Handle,
                }
            }
        }

        impl Kind for $kind {
            type Standard = Handle;
            type Engine = $engine;
            const UNSET: $engine = int::MIN as $engine;

            #[inline(always)]
            fn inward(handle: Handle) -> $engine {
                PREDEFINED.get(handle).copied().unwrap_or(handle as u32) as $engine
            }

            #[inline(always)]
            fn outward(handle: $engine) -> Handle {
                Self::of(handle as int)
            }
        }
    };
}

macro_rules! translated {
    ($kind:ident: $type:ty, |$value:ident| $inward:expr, $outward:expr) => {
        pub enum $kind {}

        impl Kind for $kind {
            type Standard = $type;
            type Engine = $type;
            const UNSET: $type = <$type>::MIN;

            #[inline]
            fn inward($value: $type) -> $type {
                $inward
            }

            #[inline]
            fn outward($value: $type) -> $type {
                $outward
            }
        }
    };
}

macro_rules! numbers {
    ($kind:ident: $type:ty, $($standard:literal = $engine:literal),*) => {
        translated!(
            $kind: $type,
            |value| match value { $($standard => $engine,)* other => other },
            match value { $($engine => $standard,)* other => other }
        );
    };
}

/// For sets of bits. Both ABIs use the same ones, in another order.
macro_rules! flags {
    ($kind:ident: $type:ty, $($standard:literal = $engine:literal),*) => {
        translated!(
            $kind: $type,
            |value| value & !($($standard)|*) $(| (<$type>::from(value & $standard != 0) * $engine))*,
            value & !($($engine)|*) $(| (<$type>::from(value & $engine != 0) * $standard))*
        );
    };
}

include!(concat!(env!("OUT_DIR"), "/kinds.rs"));

// `MPI_T_PVAR_ALL_HANDLES`.
numbers!(pvar: Handle, 1 = 8, 8 = 1);

/// What a call returns.
#[inline(always)]
pub fn code(returned: int) -> int {
    #[cold]
    #[inline(never)]
    fn failure(returned: int) -> int {
        errorcode::outward(returned)
    }
    if returned == SUCCESS { SUCCESS } else { failure(returned) }
}

/// An address that may be `MPI_IN_PLACE` or `MPI_BUFFER_AUTOMATIC`, which the engine has negated.
pub enum buffer {}

impl Kind for buffer {
    type Standard = *mut void;
    type Engine = *mut void;
    const UNSET: *mut void = std::ptr::without_provenance_mut(isize::MIN as usize);

    #[inline(always)]
    fn inward(address: *mut void) -> *mut void {
        address.map_addr(|at| if is_special(at) { at.wrapping_neg() } else { at })
    }

    fn outward(address: *mut void) -> *mut void {
        address.map_addr(|at| if is_special(at.wrapping_neg()) { at.wrapping_neg() } else { at })
    }
}

#[inline(always)]
fn is_special(address: usize) -> bool {
    matches!(address, IN_PLACE | BUFFER_AUTOMATIC)
}

/// An array of weights, or `MPI_UNWEIGHTED` or `MPI_WEIGHTS_EMPTY`.
pub fn weights(array: *mut int) -> *mut int {
    let variable = match array.addr() {
        10 => c"MPI_UNWEIGHTED",
        11 => c"MPI_WEIGHTS_EMPTY",
        _ => return array,
    };
    // SAFETY: the engine's variable of that name holds a pointer.
    unsafe { *engine::symbol(variable).cast() }
}

/// `MPI_Status` in the standard ABI.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Status {
    source: int,
    tag: int,
    error: int,
    length: [u32; 2],
    unused: [int; 3],
}

/// `MPI_Status` in the engine.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct EngineStatus {
    length: [u32; 2],
    source: int,
    tag: int,
    error: int,
}

pub enum status {}

impl Kind for status {
    type Standard = Status;
    type Engine = EngineStatus;
    /// No message is so long. The lowest bit of the second word, for a cancelled transfer, is clear.
    const UNSET: EngineStatus =
        EngineStatus { length: [!0, !1], source: int::MIN, tag: int::MIN, error: int::MIN };
    /// The engine's `MPI_STATUS_IGNORE`.
    const FOR_NULL: usize = 1;

    fn inward(Status { source, tag: label, error, length, .. }: Status) -> EngineStatus {
        let (source, error) = (rank::inward(source), errorcode::inward(error));
        EngineStatus { length, source, tag: tag::inward(label), error }
    }

    fn outward(value: EngineStatus) -> Status {
        let mut new = Status::default();
        Self::store(value, &mut new);
        new
    }

    /// A call sets only some of the fields.
    #[inline]
    fn store(value: EngineStatus, place: &mut Status) {
        rank::store(value.source, &mut place.source);
        tag::store(value.tag, &mut place.tag);
        if value.error != Self::UNSET.error {
            place.error = code(value.error);
        }
        if value.length != Self::UNSET.length {
            place.length = value.length;
        }
    }
}
