//! The MPI library's C functions, with the binary interface of MPICH.
//!
//! `build.rs` generates an export for every function in `muster-abi-table`. An export turns C's
//! arguments into the checked types of [`boundary`], runs the safe function of the same name in
//! [`calls`], and hands any [`fault::Fault`] to an error handler. A function with no body there is
//! exported too, and reports that it is missing. What handles stand for is in [`objects`].
#![deny(unsafe_code)]

#[macro_use]
mod fault;

#[allow(unsafe_code)]
mod boundary;
mod calls;
mod codes;
mod entry;
mod life;
mod objects;
mod status;
mod tools;

#[allow(dead_code, reason = "the table has constants for functions that are not built")]
mod constants {
    use crate::boundary::c_types::*;
    use crate::boundary::handle::{FileHandle, Handle};

    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}
