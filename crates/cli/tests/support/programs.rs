//! The C programs under `tests/programs/`, each built once for a whole suite.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Run, command, muster, scratch, workspace};

/// The path of a source file, given as in `"launcher/flood.c"`.
pub fn source(name: &str) -> PathBuf {
    workspace().join("tests/programs").join(name)
}

/// That source, built with `muster cc`.
#[track_caller]
pub fn mpi_program(name: &str) -> PathBuf {
    build_once(name, "", muster().arg("cc"))
}

/// That source, built with `mpicc_abi`.
#[track_caller]
pub fn standard_abi_program(name: &str) -> PathBuf {
    let prefix = PathBuf::from(muster().arg("prefix").succeed().trim_end());
    build_once(name, "standard-abi", &mut command(prefix.join("bin/mpicc_abi")))
}

/// That source, built with the system's compiler and no MPI.
#[track_caller]
pub fn plain_program(name: &str) -> PathBuf {
    build_once(name, "", &mut command("cc"))
}

/// `variant` tells apart the builds of one source.
#[track_caller]
pub(super) fn build_once(name: &str, variant: &str, compiler: &mut Command) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let built = Arc::clone(BUILT.lock().unwrap().entry(format!("{name}{variant}")).or_default());
    built.get_or_init(|| build(name, variant, compiler)).clone()
}

fn build(name: &str, variant: &str, compiler: &mut Command) -> PathBuf {
    let folder = scratch();
    let unfinished = folder.path().join("program");
    // For `muster_trace.h`, which goes with any MPI.
    compiler.arg("-idirafter").arg(workspace().join("crates/cli/carried"));
    compiler.args(["-O1", "-g", "-pthread", "-o"]).arg(&unfinished).arg(source(name)).arg("-lm");
    compiler.succeed();

    // A rename, because another test process may be running the last build.
    let programs = Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs").join(variant);
    let program = programs.join(name).with_extension("");
    std::fs::create_dir_all(program.parent().unwrap()).unwrap();
    std::fs::rename(unfinished, &program).unwrap();
    program
}
