//! The standard ABI, beside MPICH 5's.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Account, Run, source};
use crate::{assert_agreed, peer};

/// A folder in which MPICH 5's header for this ABI is `mpi.h`.
fn mpichs_headers(account: &Account) -> PathBuf {
    let folder = account.path("include");
    fs::create_dir(&folder).unwrap();
    fs::copy(peer("mpich").join("include/mpi_abi.h"), folder.join("mpi.h")).unwrap();
    folder
}

#[test]
fn every_constant_and_layout_equals_that_in_mpich_5s_header() {
    let account = Account::new();
    fs::write(account.path("probe.c"), muster_abi_table::standard::c_probe()).unwrap();
    let probe = |headers: &Path| {
        account.command("cc").args(["probe.c", "-I"]).arg(headers).succeed();
        account.command(account.path("a.out")).succeed()
    };
    let ours = probe(&account.prefix().join("include/mpi_abi"));
    let theirs = probe(&mpichs_headers(&account));
    assert!(ours.contains("MPI_COMM_WORLD"), "{ours}");
    let differences: Vec<_> = ours.lines().zip(theirs.lines()).filter(|(a, b)| a != b).collect();
    assert!(ours == theirs, "{differences:#?}");
}

#[test]
fn a_program_built_for_mpich_5_runs_on_its_own_library_or_on_musters() {
    let account = Account::new();
    let libraries = peer("mpich").join("lib");
    let mut compiler = account.command("cc");
    compiler.arg(source("judges/exchange.c")).arg("-I").arg(mpichs_headers(&account));
    compiler.arg("-L").arg(&libraries).arg(format!("-Wl,-rpath,{}", libraries.display()));
    compiler.args(["-lmpi_abi", "-Wl,--allow-shlib-undefined"]).succeed();
    for (mpi, library) in [("auto", "MPICH"), ("muster", "muster")] {
        let mut muster = account.muster(&["run", "-n", "3", "--mpi", mpi, "./a.out"]);
        assert_agreed(&muster.env("UCX_TLS", "self,sm").succeed(), 3, library);
    }
}

#[test]
fn a_program_built_for_muster_runs_on_mpich_5() {
    let account = Account::new();
    let compiler = account.prefix().join("bin/mpicc_abi");
    account.command(compiler).arg(source("judges/exchange.c")).succeed();
    let mut muster = account.muster(&["run", "-n", "3", "--mpi", "own", "./a.out"]);
    muster.env("UCX_TLS", "self,sm").env("LD_LIBRARY_PATH", peer("mpich").join("lib"));
    assert_agreed(&muster.succeed(), 3, "MPICH");
}
