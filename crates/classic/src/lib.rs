//! The syntax of older parallel systems in, `job` types out. It does no I/O.

#![forbid(unsafe_code)]

pub mod job_file;
pub mod lam;
pub mod loadleveler;
pub mod mpiexec;
pub mod poe;
pub mod pse;
mod text;
mod words;

pub use text::{MAX_FILE_BYTES, TextError, lines_of};
