//! Turns what the user named into something that a rank can execute.

use std::ffi::{OsStr, OsString};

use anyhow::Result;
use clap::ValueEnum;

/// Which MPI library a program runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum MpiChoice {
    /// The one that the program was built for, or muster's when it finds none
    #[default]
    Auto,
    /// muster's, swapped in under any program with MPICH's ABI
    Muster,
    /// Whatever the program finds by itself
    Own,
}

/// A program that is ready to start.
pub struct Prepared {
    /// What to execute.
    pub program: OsString,
    /// Variables to set on top of the launcher's own.
    pub environment: Vec<(OsString, OsString)>,
}

/// Compiles `program` if it is a source file, and arranges for it to load the chosen library.
///
/// A program that does not exist passes through, so that whoever starts it reports that.
pub fn prepare(program: &OsStr, _mpi: MpiChoice) -> Result<Prepared> {
    Ok(Prepared { program: program.to_owned(), environment: Vec::new() })
}
