//! The MPI library as a C program sees it. The programs in `tests/programs/mpi/` check themselves.

mod arrays;
mod check;
mod collectives;
mod errors;
mod export;
mod files;
mod hangs;
mod limits;
mod messages;
mod objects;
mod other_jobs;
mod profiles;
mod pvm;
mod pvm_troubles;
mod standard_abi;
mod start_up;
#[path = "../support/mod.rs"]
mod support;
mod tcp;
mod tools;
mod traces;
mod windows;

use std::path::PathBuf;
use std::process::Command;

use support::{Run, mpi_program, muster};

fn program(name: &str) -> PathBuf {
    mpi_program(&format!("mpi/{name}.c"))
}

/// `muster run` of the program `name`.
fn job(name: &str, ranks: usize) -> Command {
    let mut command = muster();
    command.args(["run", "-n", &ranks.to_string()]).arg(program(name));
    command
}

/// Runs all of a program's cases on each number of ranks.
#[track_caller]
fn passes(name: &str, rank_counts: &[usize]) {
    cases_pass(name, &[], rank_counts);
}

#[track_caller]
fn cases_pass(name: &str, cases: &[&str], rank_counts: &[usize]) {
    for &ranks in rank_counts {
        assert_eq!(job(name, ranks).args(cases).succeed(), "passed\n", "on {ranks} ranks");
    }
}
