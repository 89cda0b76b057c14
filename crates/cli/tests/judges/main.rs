//! muster beside other people's programs and tools. `cargo xtask judges` installs them and runs this.
//!
//! A judge that is absent is a failure, never a skip.

#[path = "../support/mod.rs"]
mod support;

mod aimk;
mod arrays_fortran;
mod build_systems;
mod check;
mod containers;
mod cylc;
mod debugging;
mod debugging_arrays;
mod exports;
mod fortran;
mod hangs;
mod open_mpi;
mod other_libraries;
mod packages;
mod poe;
mod prebuilt;
mod pvm;
mod pvm_examples;
mod python;
mod standard_abi;
mod tracing;

use support::peer;

/// Checks the output of `exchange.c`, or of a program that reports as it does.
#[track_caller]
fn assert_agreed(output: &str, ranks: u32, library: &str) {
    assert!(output.starts_with(&format!("{ranks} ranks agree on {library}")), "{output}");
}
