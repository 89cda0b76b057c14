//! The builds for other processors that `cargo xtask foreign` makes, and programs for those.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use super::programs::build_once;
use super::{Architecture, Run, command};

/// What there is for one processor. For this machine's own, it is the binary under test and no emulator.
pub trait Built: Copy {
    /// The path of its muster.
    fn binary(self) -> PathBuf;

    /// That muster, under emulation. Its compilers are the cross compilers.
    fn muster(self) -> Command;

    /// That source, built with its `muster cc`.
    fn mpi_program(self, name: &str) -> PathBuf;

    /// The words that run a program of its kind on this machine, on its own MPI library.
    fn launch(self, program: &Path) -> Vec<OsString>;
}

impl Built for Architecture {
    #[track_caller]
    fn binary(self) -> PathBuf {
        if self.is_native() {
            return super::binary().into();
        }
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(self.triple());
        let binary = folder.join("debug/muster");
        assert!(binary.exists(), "run this suite with `cargo xtask foreign`");
        binary
    }

    #[track_caller]
    fn muster(self) -> Command {
        let words = self.emulate(&self.binary(), None);
        let mut muster = command(&words[0]);
        muster.args(&words[1..]);
        muster.env("MUSTER_CC", self.tool("gcc")).env("MUSTER_FC", self.tool("gfortran"));
        muster
    }

    #[track_caller]
    fn mpi_program(self, name: &str) -> PathBuf {
        build_once(name, self.name(), self.muster().arg("cc"))
    }

    #[track_caller]
    fn launch(self, program: &Path) -> Vec<OsString> {
        // The launcher supplies its own libraries, which are for another processor.
        self.emulate(program, Some(&prefix(self).join("lib")))
    }
}

fn prefix(architecture: Architecture) -> PathBuf {
    static KNOWN: Mutex<BTreeMap<Architecture, PathBuf>> = Mutex::new(BTreeMap::new());
    let ask = || architecture.muster().arg("prefix").succeed().trim_end().into();
    KNOWN.lock().unwrap().entry(architecture).or_insert_with(ask).clone()
}

/// One job of that source on this machine, with a rank on each of those processors, in their order.
#[track_caller]
pub fn mixed_job(name: &str, ranks: &[Architecture], arguments: &[&str]) -> Command {
    mixed_job_of(|architecture| architecture.mpi_program(name), ranks, arguments)
}

/// The same for a program that `build` makes.
#[track_caller]
pub fn mixed_job_of(
    build: impl Fn(Architecture) -> PathBuf,
    ranks: &[Architecture],
    arguments: &[&str],
) -> Command {
    let mut mpiexec = command(prefix(Architecture::X86_64).join("bin/mpiexec"));
    for (rank, architecture) in ranks.iter().enumerate() {
        mpiexec.args((rank > 0).then_some(":")).args(["-n", "1"]);
        mpiexec.args(architecture.launch(&build(*architecture))).args(arguments);
    }
    mpiexec
}
