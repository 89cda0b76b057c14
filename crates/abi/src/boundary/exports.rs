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

            pub unsafe extern "C-unwind" fn body($($parameter: $type,)* site_bits: f64) -> $result {
                let $site = site_bits.to_bits() as usize;
                // SAFETY: these are the arguments of the MPI call now running.
                unsafe { $work }
            }
            symbol!($name, ($($parameter: $type),*) -> $result);
            symbol!($twin, ($($parameter: $type),*) -> $result);
        }
    };
}

/// The bodies of the standard ABI's functions, through which `libmpi_abi` passes its callers' sites.
#[repr(transparent)]
struct Bodies<const COUNT: usize>([*const void; COUNT]);

// SAFETY: they are the addresses of functions.
unsafe impl<const COUNT: usize> Sync for Bodies<COUNT> {}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

/// Tells the recorder which job a member of a group is in, and its rank there. MPI has no way to ask.
#[unsafe(no_mangle)]
unsafe extern "C" fn muster_group_origin(
    group: MPI_Group,
    rank: int,
    origin: &mut [u64; 2],
) -> int {
    Call { name: "muster_group_origin", site: 0, errors_to: COMM_NULL.into() }.run(|| {
        // SAFETY: the recorder has just got the group from this library.
        let group: &muster_mpi::Group = unsafe { FromC::from_c(group, "group") }?;
        let (job, rank) =
            super::state::universe()?.origin_of(group, rank as usize).unwrap_or_default();
        *origin = [job, rank.into()];
        Ok(())
    })
}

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
