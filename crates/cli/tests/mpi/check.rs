//! `muster run --check`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Run, mpi_program, muster, source, standard_abi_program, wait_until};
use crate::traces::account;

const MISTAKES: &str = "check/mistakes.c";
const LOOK_ALIKES: &str = "check/look_alikes.c";
const CLEAN: &str = "muster: the check found nothing wrong in ";

fn checked(program: PathBuf, ranks: u32) -> Command {
    let mut command = muster();
    command.args(["run", "--check", "-n", &ranks.to_string()]).arg(program);
    command
}

/// The scene has one finding, which has these words and names just the lines that are marked for it.
fn assert_found(scene: &str, ranks: u32, status: i32, words: &[&str]) {
    let finished = checked(mpi_program(MISTAKES), ranks).arg(scene).finish();
    let said = &finished.stderr;
    assert!(said.contains("the check found 1 mistake in"), "{finished:?}");
    assert!(
        words.iter().all(|it| said.contains(it)) && finished.code() == Some(status),
        "{finished:?}"
    );
    // A report of a deadlock or a crash may come before it.
    let numbers = said.rsplit("error: ").next().unwrap().split("mistakes.c:").skip(1);
    let named =
        BTreeSet::from_iter(numbers.filter_map(|it| it.split_whitespace().next()?.parse().ok()));
    let (text, mark) =
        (std::fs::read_to_string(source(MISTAKES)).unwrap(), format!("/* {scene} */"));
    let marked = (1..).zip(text.lines()).filter(|it| it.1.contains(&mark)).map(|it| it.0);
    assert_eq!(named, BTreeSet::<u32>::from_iter(marked), "{finished:?}");
}

#[test]
fn types_that_do_not_match_are_found_once_however_often_and_on_however_many_ranks() {
    let words = [
        "(10 times)",
        "ranks 0,2: MPI_Send",
        "sends 4 MPI_INT",
        "ranks 1,3: MPI_Recv",
        "expects 4 MPI_FLOAT",
    ];
    assert_found("type", 4, 125, &words);
    assert_found(
        "member",
        2,
        125,
        &["expects 2 of {2 MPI_INT, 1 MPI_FLOAT}, with MPI_FLOAT as value 3"],
    );
    assert_found("probed", 2, 125, &["MPI_Mrecv"]);
}

#[test]
fn collectives_that_disagree_are_found() {
    assert_found("root", 3, 125, &["ranks 0-1: MPI_Bcast", "has root 0", "has root 1"]);
    assert_found(
        "operation",
        4,
        125,
        &["rank 2: MPI_Iallreduce", "applies MPI_SUM", "applies MPI_MAX"],
    );
    assert_found("count", 3, 125, &["rank 2: MPI_Gatherv", "sends 3 MPI_INT", "expects 4 MPI_INT"]);
    assert_found("spread", 3, 125, &["collective's type", "ranks 1-2: MPI_Bcast"]);
    assert_found("skipped", 3, 125, &["ranks 1-2: MPI_Finalize"]);
}

#[test]
fn a_job_that_hangs_in_different_collectives_is_ended() {
    assert_found("kind", 3, 125, &["rank 0: MPI_Barrier", "rank 1: MPI_Bcast"]);
}

#[test]
fn buffers_that_are_changed_or_shared_in_flight_are_found() {
    assert_found("changed", 1, 125, &["changed while it is being sent"]);
    assert_found("freed", 1, 125, &["changed while it is being sent"]);
    assert_found("shared", 2, 125, &["ranks 0-1: MPI_Irecv", "receives into it", "sends from it"]);
}

#[test]
fn what_is_left_at_the_end_is_found() {
    assert_found("leaked", 2, 125, &["a request is never completed\n"]);
    assert_found("unreceived", 2, 125, &["sends 3 MPI_INT with tag 7", "rank 1: MPI_Finalize"]);
}

#[test]
fn programs_that_need_buffering_are_found_and_still_run_to_their_end() {
    assert_found("ring", 3, 125, &["sends are buffered (100 times)", "ranks 0-2: MPI_Send"]);
    assert_found("barrier", 2, 125, &["sends are buffered", "would wait in MPI_Wait"]);
    assert_found("loose", 2, 125, &["a collective returns before"]);
}

#[test]
fn findings_come_out_of_a_job_that_aborts_or_crashes_and_the_ranks_status_stays() {
    assert_found("length", 2, 14, &["sends 8 MPI_INT", "expects 4 MPI_INT"]);
    let finished = checked(mpi_program(MISTAKES), 2).arg("crash").finish();
    assert!(
        finished.stderr.contains("expects 4 MPI_FLOAT") && finished.code() == Some(134),
        "{finished:?}"
    );
}

#[test]
fn a_finding_is_said_while_the_job_runs_on() {
    let running = checked(mpi_program(MISTAKES), 2).arg("endless").start();
    wait_until("the finding is said", || running.stderr().contains("(5 times so far)"));
}

#[test]
fn a_correct_program_gets_one_line() {
    for program in [mpi_program(LOOK_ALIKES), standard_abi_program(LOOK_ALIKES)] {
        let finished = checked(program, 3).finish();
        let is_clean = finished.stderr.starts_with(CLEAN) && finished.stderr.lines().count() == 1;
        assert!(
            is_clean && finished.stderr.ends_with(" of 3 ranks\n") && finished.status.success(),
            "{finished:?}"
        );
    }
}

#[test]
fn the_librarys_own_test_programs_get_no_finding() {
    for name in ["completion", "derived_messages", "inter_collectives", "reductions", "threads"] {
        let finished = checked(crate::program(name), 3).finish();
        assert!(
            finished.stderr.starts_with(CLEAN) && finished.text() == "passed\n",
            "{finished:?}"
        );
    }
}

#[test]
fn variables_turn_it_on_and_a_trace_can_be_made_as_well() {
    let (account, program) = (account(), mpi_program(MISTAKES));
    for (line, status) in [
        ("MUSTER_CHECK=1 MUSTER_TRACE=t mpiexec -n 2", 125),
        ("MP_EUIDEVELOP=yes MP_PROCS=2 poe", 1),
        ("MP_EUIDEVELOP=no MP_PROCS=2 poe", 0),
    ] {
        let finished = account.classic(&format!("{line} {program:?} type")).finish();
        let outcome = (finished.code(), finished.stderr.contains("expects 4 MPI_FLOAT"));
        assert_eq!(outcome, (Some(status), status != 0), "{finished:?}");
    }
    let report = account.report(&["t"]);
    assert_eq!(crate::support::row(&report["call_sites"], "/call", "MPI_Send")["count"], 5);
}

#[test]
fn a_job_that_was_not_seen_is_not_called_clean() {
    let finished = checked("true".into(), 2).finish();
    assert!(
        finished.stderr.starts_with("warning: the check saw no MPI call of ranks 0-1"),
        "{finished:?}"
    );
    assert!(!finished.stderr.contains(CLEAN) && finished.status.success(), "{finished:?}");
}
