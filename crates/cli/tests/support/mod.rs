//! What every suite that drives the binary needs.
//!
//! A suite takes it in with `#[path = "../support/mod.rs"] mod support;`.

// Each suite is a crate of its own and uses a different part.
#![allow(dead_code, unused_imports)]

mod account;
pub mod arrays;
mod foreign;
pub mod hangs;
mod hosts;
mod other_mpis;
mod pool;
mod process;
mod programs;
pub mod pvm;
mod reports;
mod slurm;
pub mod terminal;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use account::{Account, assert_ran_on_muster};
pub use foreign::{Built, mixed_job, mixed_job_of};
pub use hosts::{Hosts, On};
pub use muster_test_hosts::Architecture;
pub use other_mpis::OtherMpi;
pub use pool::Daemons;
pub use process::{Finished, Run, Running};
pub use programs::{mpi_program, plain_program, source, standard_abi_program};
pub use reports::{assert_every_way, line_of, row};
pub use slurm::Slurm;

/// How long anything may take. Only a failing test waits this long, so it is generous.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// The binary under test.
pub fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_muster"))
}

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The `MUSTER_HOME` that the tests share, which keeps them out of the user's own.
pub fn home() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("muster-home")
}

/// The folder that holds the MPIs that xtask installed.
pub fn peers() -> PathBuf {
    std::env::var_os("MUSTER_PEERS").expect("run this suite with `cargo xtask`").into()
}

/// The prefix of one of those: `mpich`, `openmpi` or `intel`.
pub fn peer(name: &str) -> PathBuf {
    peers().join(name)
}

/// An empty folder that is removed when the value is dropped.
pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Any program, with the tests' `MUSTER_HOME`, no input, and both outputs captured.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // Cargo puts its build folders on the library path, and they may hold a `libmpi.so`.
    command.env("MUSTER_HOME", home()).env_remove("LD_LIBRARY_PATH");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The binary under test, set up as by [`command`].
pub fn muster() -> Command {
    command(binary())
}

/// Returns once `condition` holds, and fails the test if it does not by the deadline.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_within(DEADLINE, condition), "gave up waiting until {what}");
}

fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}
