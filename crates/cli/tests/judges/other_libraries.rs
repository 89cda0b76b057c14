//! Other MPIs' libraries under muster's launcher, and under muster's programs.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Account, Run, source, workspace};
use crate::{assert_agreed, peer};

/// Keeps the peers' libraries off the network.
const SHARED_MEMORY_ONLY: [(&str, &str); 2] = [("UCX_TLS", "self,sm"), ("I_MPI_FABRICS", "shm")];

/// Builds `./NAME` from `FOLDER/NAME.c` for MPICH 5, with these flags for the linker.
fn build_for_mpich(account: &Account, program: &str, linker_flags: &[String]) {
    let program = source(program);
    let mut compiler = account.command("cc");
    compiler.arg(&program).arg("-o").arg(program.file_stem().unwrap()).args(linker_flags);
    compiler.arg("-I").arg(peer("mpich").join("include")).arg("-L").arg(peer("mpich").join("lib"));
    compiler.args(["-lmpi", "-Wl,--allow-shlib-undefined"]).succeed();
}

fn run_exchange(account: &Account, mpi: &str) -> Command {
    let mut muster = account.muster(&["run", "-n", "3", "--mpi", mpi, "./exchange"]);
    muster.envs(SHARED_MEMORY_ONLY);
    muster
}

#[test]
fn a_program_of_debians_mpich_runs_on_its_own_library_or_on_musters() {
    let account = Account::new();
    account
        .command("mpicc.mpich")
        .arg(source("judges/exchange.c"))
        .args(["-o", "exchange"])
        .succeed();
    assert_agreed(&run_exchange(&account, "auto").succeed(), 3, "MPICH");
    assert_agreed(&run_exchange(&account, "muster").succeed(), 3, "muster");
}

#[test]
fn a_program_of_mpich_5_with_an_rpath_runs_on_its_own_library_or_on_musters() {
    let account = Account::new();
    let rpath =
        format!("-Wl,--disable-new-dtags,-z,now,-rpath,{}", peer("mpich").join("lib").display());
    build_for_mpich(&account, "judges/exchange.c", &[rpath]);
    assert_agreed(&run_exchange(&account, "auto").succeed(), 3, "MPICH Version:      5.");
    assert_agreed(&run_exchange(&account, "muster").succeed(), 3, "muster");
}

#[test]
fn mpich_5s_shared_memory_goes_with_a_job_that_crashes() {
    let account = Account::new();
    build_for_mpich(&account, "launcher/fate.c", &[]);
    let crash = "grep -om1 '/dev/shm/mpich_shm_.*' /proc/$PPID/maps >&2 && kill -KILL $PPID";
    let mut muster = account.muster(&["run", "-n", "2", "./fate", "start", crash]);
    muster.envs(SHARED_MEMORY_ONLY).env("LD_LIBRARY_PATH", peer("mpich").join("lib"));
    let finished = muster.finish();
    let file = finished.stderr.lines().find(|line| line.starts_with("/dev/shm/"));
    assert!(file.is_some_and(|file| !Path::new(file).exists()), "{finished:?}");
}

#[test]
fn a_program_runs_on_intels_library() {
    let account = Account::new();
    build_for_mpich(&account, "judges/exchange.c", &[]);
    let mut muster = run_exchange(&account, "auto");
    muster.env("I_MPI_ROOT", peer("intel")).env("LD_LIBRARY_PATH", peer("intel").join("lib"));
    assert_agreed(&muster.succeed(), 3, "Intel");
}

#[test]
fn the_examples_binary_gives_the_same_result_on_mpich_5() {
    let account = Account::new();
    account
        .muster(&["cc", "-O2", "-o", "heat"])
        .arg(workspace().join("examples/heat.c"))
        .arg("-lm")
        .succeed();
    let on_muster = account.muster(&["run", "-n", "2", "./heat"]).succeed();

    // With muster's files gone, only MPICH's library can answer.
    fs::remove_dir_all(account.home()).unwrap();
    let mut mpiexec = account.command(peer("mpich").join("bin/mpiexec"));
    mpiexec.envs(SHARED_MEMORY_ONLY).env("LD_LIBRARY_PATH", peer("mpich").join("lib"));
    assert!(!on_muster.is_empty());
    assert_eq!(mpiexec.args(["-n", "2", "./heat"]).succeed(), on_muster);
}

#[test]
fn every_constant_and_layout_equals_that_in_mpich_5s_header() {
    let account = Account::new();
    fs::write(account.path("probe.c"), muster_abi_table::c_probe()).unwrap();
    let probe = |prefix: &Path| {
        account.command("cc").args(["probe.c", "-I"]).arg(prefix.join("include")).succeed();
        account.command(account.path("a.out")).succeed()
    };
    let (ours, theirs) = (probe(&account.prefix()), probe(&peer("mpich")));
    assert!(ours.contains("MPI_COMM_WORLD"), "{ours}");
    let differences: Vec<_> = ours.lines().zip(theirs.lines()).filter(|(a, b)| a != b).collect();
    assert!(ours == theirs, "{differences:#?}");
}
