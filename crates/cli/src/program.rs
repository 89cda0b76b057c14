//! Turns what the user named into something that a rank can execute.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, bail};
use clap::ValueEnum;
use muster_prefix::{Compiler, Folders, Language, Linkage, Prefix, Runtime, compile_cached};

use crate::prefix::PAYLOAD;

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
pub fn prepare(program: &OsStr, arguments: &[OsString], mpi: MpiChoice) -> Result<Prepared> {
    let source = Path::new(program);
    let program = match Language::of_source(source) {
        Some(language) if source.is_file() => {
            let folders = Folders::from_environment()?;
            let compiler = Compiler::new(language, Prefix::unpack(&folders, &PAYLOAD)?);
            compile_cached(&folders, &compiler, source)?.into()
        }
        _ => program.to_owned(),
    };
    let environment = match mpi {
        MpiChoice::Auto => supply_if_needed(&program, arguments)?,
        MpiChoice::Muster => swap_in(&program, arguments)?,
        MpiChoice::Own => Vec::new(),
    };
    Ok(Prepared { program, environment })
}

fn supply_if_needed(program: &OsStr, arguments: &[OsString]) -> Result<Vec<(OsString, OsString)>> {
    // A program that muster cannot see, inside a script, loads the prefix's library. Keeping that
    // current is a courtesy which must not stop a job that needs no MPI.
    let _ = Folders::from_environment().and_then(|folders| Prefix::refresh(&folders, &PAYLOAD));
    let linkage = match Linkage::of(program) {
        Linkage::Unseen => Linkage::among(arguments),
        seen => seen,
    };
    Ok(match linkage {
        Linkage::Muster => runtime()?.supply(),
        Linkage::Missing => runtime()?.supply_both_names()?,
        Linkage::Compatible | Linkage::Incompatible(_) | Linkage::Unseen => Vec::new(),
    })
}

fn swap_in(program: &OsStr, arguments: &[OsString]) -> Result<Vec<(OsString, OsString)>> {
    let linkage = match Linkage::of(program) {
        // Preloading only where it takes that, since AddressSanitizer refuses to start under it.
        Linkage::Muster => return Ok(runtime()?.supply()),
        Linkage::Missing => return Ok(runtime()?.supply_both_names()?),
        // A wrapper may change the library path, so it gets the preload whatever it runs.
        Linkage::Unseen => Linkage::among(arguments),
        seen => seen,
    };
    if let Linkage::Incompatible(library) = linkage {
        bail!(
            "muster's MPI library cannot replace {library}, which has another binary interface\n  \
             build the program with `muster cc`, or leave out `--mpi muster`"
        );
    }
    Ok(runtime()?.swap()?)
}

fn runtime() -> Result<Runtime<'static>> {
    Ok(Runtime::unpack(&Folders::from_environment()?, &PAYLOAD)?)
}
