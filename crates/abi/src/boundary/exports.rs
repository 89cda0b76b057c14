//! The symbols that programs link to.
#![allow(unused_variables, unused_unsafe, clippy::redundant_closure, reason = "generated code")]

use std::ffi::c_char;
use std::ptr;

use muster_mpi::SendMode;

use super::FromC;
use super::c_types::*;
use super::collective::Form;
use super::state::after_freeing;
use crate::calls;
use crate::constants::{COMM_NULL, FILE_NULL, SUCCESS};
use crate::entry::Call;
use crate::tools::answer;

/// Exports `$symbol` as a way into `body`, which takes the call site after MPI's parameters.
///
/// The site travels in the first floating-point register. No MPI function has an argument there,
/// so the others stay where the caller put them, and a jump is all that it takes.
macro_rules! symbol {
    ($symbol:ident, ($($parameter:ident: $type:ty),*) -> $result:ty) => {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $symbol($($parameter: $type),*) -> $result {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("movq xmm0, qword ptr [rsp]", "jmp {}", sym body);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!("fmov d0, x30", "b {}", sym body);
        }

        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $symbol($($parameter: $type),*) -> $result {
            // SAFETY: the body asks what this function asks.
            unsafe { body($($parameter,)* 0.0) }
        }
    };
}

/// Exports a function and its profiling twin. Neither calls the other, so a tool that defines one
/// sees only the program's calls.
macro_rules! export {
    (
        $name:ident, $twin:ident, ($($parameter:ident: $type:ty),*) -> $result:ty,
        |$site:ident| $work:expr
    ) => {
        // The module puts the function's name into profiles and stack traces.
        #[allow(non_snake_case)]
        mod $name {
            use super::*;

            unsafe extern "C-unwind" fn body($($parameter: $type,)* site_bits: f64) -> $result {
                let $site = site_bits.to_bits() as usize;
                // SAFETY: these are the arguments of the MPI call now running.
                unsafe { $work }
            }
            symbol!($name, ($($parameter: $type),*) -> $result);
            symbol!($twin, ($($parameter: $type),*) -> $result);
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

/// `MPI_COMM_DUP_FN` and its like.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Dup_fn(
    _owner: int,
    _keyval: int,
    _state: *mut void,
    value: *mut void,
    copy: *mut *mut void,
    keep: *mut int,
) -> int {
    // SAFETY: a copy callback is given places for its two results.
    unsafe { (*copy, *keep) = (value, 1) };
    SUCCESS
}

/// Exports pointers that mean something by their value alone, and are never followed.
macro_rules! sentinels {
    ($($name:ident = $address:literal),*) => {$(
        #[unsafe(no_mangle)]
        static mut $name: *mut void = ptr::without_provenance_mut($address);
    )*};
}

sentinels!(MPI_UNWEIGHTED = 4, MPI_WEIGHTS_EMPTY = 8, MPI_T_PVAR_ALL_HANDLES = 8);
sentinels!(MPI_F_STATUS_IGNORE = 1, MPI_F_STATUSES_IGNORE = 1);
sentinels!(MPI_F08_STATUS_IGNORE = 1, MPI_F08_STATUSES_IGNORE = 1);
