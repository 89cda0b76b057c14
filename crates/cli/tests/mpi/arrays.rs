//! Distributed arrays as a C program sees them, and as the tools do.

use std::process::Command;

use crate::support::arrays::program;
use crate::support::hangs::assert_lines;
use crate::support::{Account, Run, line_of, row, source};
use crate::traces::account;

const MISHAPS: &str = "arrays/mishaps.c";

fn job(account: &Account, name: &str, ranks: u32, flags: &[&str]) -> Command {
    let mut command = account.muster(&["run", "-n", &ranks.to_string()]);
    command.args(flags).arg(program(name));
    command
}

#[test]
fn the_worked_examples_hold_on_plain_arrays_and_on_one_to_five_ranks() {
    let account = account();
    assert_eq!(account.command(program("examples")).arg("plain").succeed(), "passed\n");
    for ranks in 1..=5 {
        assert_eq!(job(&account, "examples", ranks, &[]).succeed(), "passed\n", "on {ranks}");
    }
}

#[test]
fn inquiries_halos_sections_and_files_work_beside_the_programs_own_messages() {
    let account = account();
    for ranks in 1..=5 {
        let output = job(&account, "mapping", ranks, &[]).arg("file").succeed();
        assert_eq!(output, "passed\n", "on {ranks}");
    }
}

#[test]
fn the_header_serves_cpp() {
    let account = account();
    let mut compiler = account.muster(&["c++", "-Wall", "-Wpedantic", "-Werror", "-o", "sum"]);
    compiler.arg(source("arrays/header.cpp")).arg("-lhpf").succeed();
    assert_eq!(account.muster(&["run", "-n", "2", "./sum"]).succeed(), "(5,-10)\n".repeat(2));
}

#[test]
fn one_ranks_mistake_is_returned_on_every_rank_and_the_arrays_stay_usable() {
    assert_eq!(job(&account(), "mishaps", 3, &[]).arg("returned").succeed(), "passed\n");
}

#[test]
fn an_error_ends_the_job_unless_the_program_asks_for_it() {
    let run = job(&account(), "mishaps", 3, &[]).arg("fatal").finish();
    assert!(run.stderr.contains("has the shape (5), but the array has (6)"), "{run:?}");
    assert_eq!((run.code(), run.text().as_str()), (Some(1), ""), "{run:?}");
}

#[test]
fn a_skipped_operation_is_a_deadlock_at_the_programs_line() {
    let run = job(&account(), "mishaps", 3, &[]).arg("skip").finish();
    let lines = ["at {/* skipped */} for rank 1", "rank 1 waits in MPI_Barrier at {/* barrier */}"];
    assert_lines(&run.stderr, MISHAPS, &lines);
    assert_eq!(run.code(), Some(125));
}

#[test]
fn operations_have_their_names_and_the_programs_lines_in_traces_and_profiles() {
    let account = account();
    job(&account, "mishaps", 3, &["--trace", "t", "--profile", "p"]).arg("none").succeed();
    for report in ["t", "p"].map(|file| account.report(&[file])) {
        for (name, count) in [("DISTRIBUTE", 6), ("SUM_PREFIX", 3), ("GRADE_UP", 3)] {
            assert_eq!(row(&report["regions"], "/name", name)["count"], count, "{name}");
        }
        let is_at_prefix =
            |site: &serde_json::Value| site["location"]["line"] == line_of(MISHAPS, "/* prefix */");
        assert!(report["call_sites"].as_array().unwrap().iter().any(is_at_prefix), "{report:#}");
    }
}

#[test]
fn the_recorder_looks_for_the_programs_line_only_within_the_stack() {
    assert_eq!(job(&account(), "stack_end", 1, &["--trace", "t"]).succeed(), "passed\n");
}

#[test]
fn the_check_finds_nothing_in_the_librarys_own_traffic() {
    let account = account();
    for (name, arguments) in [("examples", &[][..]), ("mapping", &["file"])] {
        let run = job(&account, name, 3, &["--check"]).args(arguments).finish();
        assert!(run.stderr.contains("found nothing wrong") && run.status.success(), "{run:?}");
    }
}
