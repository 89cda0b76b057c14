//! The programs of `tests/programs/arrays`.

use std::path::PathBuf;

use super::programs::build_once;
use super::{Architecture, Built, muster};

/// They come before the source on the command line.
const LIBRARIES: [&str; 2] = ["-Wl,--no-as-needed", "-lhpf"];

/// That C program, built with `muster cc`.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    build_once(&format!("arrays/{name}.c"), "", muster().arg("cc").args(LIBRARIES))
}

/// The same, for that processor.
#[track_caller]
pub fn program_for(architecture: Architecture, name: &str) -> PathBuf {
    let mut compiler = architecture.muster();
    build_once(&format!("arrays/{name}.c"), architecture.name(), compiler.arg("cc").args(LIBRARIES))
}

/// That Fortran program, built with `muster fc`.
#[track_caller]
pub fn fortran_program(name: &str) -> PathBuf {
    build_once(&format!("arrays/{name}.f90"), "fortran", muster().arg("fc"))
}
