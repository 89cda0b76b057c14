//! `aimk` and `pvmgetarch`, with which PVM's programs are built.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};
use muster_prefix::{Prefix, own_architecture};

use crate::prefix;
use crate::shell::print;

const MAKEFILE: &str = "Makefile.aimk";

/// `pvmgetarch`
pub fn print_architecture() -> Result<ExitCode> {
    print(format!("{}\n", own_architecture().pvm_name()).as_bytes())
}

/// Becomes `make`, in the architecture's own folder unless the makefile is an ordinary one.
pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let own_flags = arguments.iter().take_while(|word| *word == "-here").count();
    let (prefix, architecture) = (prefix::unpack()?, own_architecture().pvm_name());
    let mut make = make_for(&prefix, architecture);
    let has_own = ["Makefile", "makefile"].map(|it| Path::new(architecture).join(it).is_file());
    let (has_own, has_common) = (has_own.contains(&true), Path::new(MAKEFILE).is_file());
    if own_flags == 0 && (has_own || has_common) {
        if !has_own {
            let sources = std::env::current_dir().context("the working folder is gone")?;
            std::fs::create_dir_all(architecture)
                .with_context(|| format!("cannot create {architecture}/"))?;
            make.arg("-f").arg(prefix.pvm_definitions());
            make.arg("-f").arg(sources.join(MAKEFILE)).env("AIMK_SRC", sources);
        }
        print(format!("making in {architecture}/ for {architecture}\n").as_bytes())?;
        make.current_dir(architecture).env("PWD", std::path::absolute(architecture)?);
    } else {
        print(format!("making in . for {architecture}\n").as_bytes())?;
    }
    let reason = make.arg(format!("PVM_ARCH={architecture}")).args(&arguments[own_flags..]).exec();
    Err(anyhow!("cannot run make: {reason}\n  install GNU make, which aimk hands its work to"))
}

/// A `PVM_ROOT` that is already set names another PVM, so it is replaced.
fn make_for(prefix: &Prefix, architecture: &str) -> Command {
    let mut make = Command::new("make");
    make.env("PVM_ROOT", prefix.path()).env("PVM_ARCH", architecture);
    // These serve the makefiles that spell out where PVM once was, or do not use ARCHLIB.
    for (name, folder) in [
        ("CPATH", prefix.include_dir()),
        ("LIBRARY_PATH", prefix.pvm_library_dir()),
        ("LD_RUN_PATH", prefix.library_dir()),
    ] {
        let rest = std::env::var_os(name).filter(|rest| !rest.is_empty());
        let folders = Vec::from_iter([folder.into()].into_iter().chain(rest));
        make.env(name, folders.join(OsStr::new(":")));
    }
    make
}
