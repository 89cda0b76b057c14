//! Turns what the user named into something that a rank can execute.

use std::path::Path;

use anyhow::{Result, bail};
use clap::ValueEnum;
use muster_job::Program;
use muster_prefix::{
    Compiler, Folders, Language, Linkage, Prefix, Runtime, SearchEntries, compile_cached,
};

use crate::prefix::PAYLOAD;

/// Open MPI's library from version 3 on, and in version 2. It wants PMIx, and without that each
/// rank takes itself for the whole job.
const OPEN_MPI: [&str; 2] = ["libmpi.so.40", "libmpi.so.20"];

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

/// Compiles `program` if it is a source file, and arranges for it to load the chosen library.
///
/// A program that does not exist passes through, so that whoever starts it reports that.
pub fn prepare(program: &mut Program, mpi: MpiChoice, job_size: u32) -> Result<()> {
    let source = Path::new(&program.executable);
    if let Some(language) = Language::of_source(source).filter(|_| source.is_file()) {
        let folders = Folders::from_environment()?;
        let compiler = Compiler::new(language, Prefix::unpack(&folders, &PAYLOAD)?);
        program.executable = compile_cached(&folders, &compiler, source)?.into();
    }

    // A program that muster cannot see, inside a script, loads the prefix's library. Keeping that
    // current is a courtesy which must not stop a job that needs no MPI.
    let _ = Folders::from_environment().and_then(|folders| Prefix::refresh(&folders, &PAYLOAD));

    let entries = match mpi {
        MpiChoice::Auto => supply_if_needed(program, job_size)?,
        MpiChoice::Muster => swap_in(program)?,
        MpiChoice::Own => Vec::new(),
    };
    for (name, mut value) in entries {
        let given = program.environment.iter().rfind(|(given, _)| given == name);
        let rest = given.map(|(_, rest)| rest.clone()).or_else(|| std::env::var_os(name));
        // An empty entry would mean the working folder.
        if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
            value.extend([":".as_ref(), rest.as_os_str()]);
        }
        program.environment.push((name.into(), value));
    }
    Ok(())
}

fn supply_if_needed(program: &Program, job_size: u32) -> Result<SearchEntries> {
    let linkage = match Linkage::of(&program.executable, &program.environment) {
        Linkage::Unseen => Linkage::among(&program.arguments, &program.environment),
        seen => seen,
    };
    Ok(match linkage {
        Linkage::Muster => runtime()?.supply(),
        Linkage::Missing => runtime()?.supply_both_names()?,
        Linkage::Incompatible(library) if job_size > 1 && OPEN_MPI.contains(&&*library) => bail!(
            "the program needs Open MPI's {library}, whose ranks cannot find each other under muster\n  \
             build it with `muster cc`, or use Open MPI's mpirun\n  \
             to run {job_size} separate jobs of one rank, add `--mpi own`"
        ),
        Linkage::Compatible | Linkage::Incompatible(_) | Linkage::Unseen => Vec::new(),
    })
}

fn swap_in(program: &Program) -> Result<SearchEntries> {
    let linkage = match Linkage::of(&program.executable, &program.environment) {
        // Preloading only where it takes that, since AddressSanitizer refuses to start under it.
        Linkage::Muster => return Ok(runtime()?.supply()),
        Linkage::Missing => return Ok(runtime()?.supply_both_names()?),
        // A wrapper may change the library path, so it gets the preload whatever it runs.
        Linkage::Unseen => Linkage::among(&program.arguments, &program.environment),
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
