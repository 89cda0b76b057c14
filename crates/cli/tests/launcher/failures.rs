//! Which endings of a rank end the job, and what the user is told.

use std::process::Command;

use crate::support::{Finished, Run, mpi_program, plain_program, scratch};
use crate::{run, run_script, sorted_lines};

fn fate(arguments: &[&str]) -> Command {
    let mut job = run("-n 4");
    job.arg(mpi_program("launcher/fate.c")).args(arguments);
    job
}

/// Checks for the status, and for exactly one message, which blames rank 1 for `cause`.
#[track_caller]
fn assert_blames_rank_1(finished: &Finished, status: i32, cause: &str) {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let headline = format!("error: rank 1 on {} {cause}", host.trim_end());
    let mut lines = finished.stderr.lines();
    assert!(lines.next().is_some_and(|line| line.starts_with(&headline)), "{finished:?}");
    assert!(lines.all(|line| line.starts_with("  ")), "{finished:?}");
    assert_eq!(finished.code(), Some(status), "{finished:?}");
}

#[test]
fn a_crash_is_one_message_with_the_ranks_last_line() {
    let finished = fate(&["crash"]).finish();
    assert_blames_rank_1(&finished, 139, "died of SIGSEGV; the other 3 ranks were stopped");
    assert!(finished.stderr.contains(r#"its last line: "rank 1 of 4 meets its fate""#));
    assert_eq!(finished.text(), "rank 1 of 4 meets its fate\n");
}

#[test]
fn an_abort_gives_its_code_but_never_success() {
    for (code, status) in [("42", 42), ("256", 1), ("0", 1)] {
        let cause = format!("aborted with code {code}");
        assert_blames_rank_1(&fate(&["abort", code]).finish(), status, &cause);
    }
}

#[test]
fn an_exit_without_finalize_ends_the_job() {
    assert_blames_rank_1(
        &fate(&["exit", "0"]).finish(),
        125,
        "exited without calling MPI_Finalize",
    );
    assert_blames_rank_1(&fate(&["exit", "9"]).finish(), 9, "exited with status 9");
}

#[test]
fn an_exit_without_init_ends_a_job_whose_other_ranks_call_it() {
    // The second script calls it only once rank 1 has been collected.
    for others in [":", "until [ -s id ] && [ ! -e /proc/$(cat id) ]; do sleep 0.01; done"] {
        let script = format!(r#"[ $MUSTER_RANK = 1 ] && echo $$ >id && exit; {others}; "$0" well"#);
        let (mut job, folder) = (run_script("-n 3", &script), scratch());
        let finished = job.arg(mpi_program("launcher/fate.c")).current_dir(&folder).finish();
        assert_blames_rank_1(&finished, 125, "exited without calling MPI_Init");
    }
}

#[test]
fn a_bad_status_after_finalize_lets_the_others_finish() {
    let script = r#""$0" return 3 >/dev/null || exit; sleep 0.5; echo saved"#;
    let finished = run_script("-n 2", script).arg(mpi_program("launcher/fate.c")).finish();
    assert_blames_rank_1(&finished, 3, "exited with status 3");
    assert_eq!(finished.text(), "saved\n");
}

#[test]
fn a_rank_that_ends_well_does_not_disturb_the_others() {
    // Scripts often end by signalling their own process group.
    let script =
        "if [ $MUSTER_RANK = 0 ]; then trap '' TERM; kill 0; else sleep 0.5; echo done; fi";
    assert_eq!(run_script("-n 3", script).succeed(), "done\ndone\n");
}

#[test]
fn a_failure_stops_the_others_politely_and_then_by_force() {
    let script = "case $MUSTER_RANK in
        0) trap 'echo cleaned up; exit' TERM; touch 0; sleep 999 & wait;;
        1) until [ -e 0 -a -e 2 ]; do sleep 0.01; done; exit 7;;
        2) trap '' TERM; touch 2; sleep 999;;
        esac";
    let folder = scratch();
    let finished = run_script("-n 3", script).current_dir(&folder).finish();
    assert_blames_rank_1(&finished, 7, "exited with status 7; the other 2 ranks were stopped");
    assert_eq!(finished.text(), "cleaned up\n");
}

#[test]
fn garbage_on_the_pmi_socket_ends_the_job() {
    let mut job = run_script("-n 2", r#"[ $MUSTER_RANK = 0 ] || exec "$0" hello"#);
    let finished = job.arg(plain_program("launcher/pmi.c")).finish();
    assert_blames_rank_1(&finished, 125, r#"broke the PMI protocol by sending "hello""#);
}

#[test]
fn a_timeout_ends_the_job_with_124() {
    let finished = run("-n 2 --timeout 200ms sleep 999").finish();
    assert_eq!(finished.code(), Some(124));
    assert!(finished.stderr.contains("timeout of 200ms"), "{finished:?}");
    assert_eq!(run("--timeout 1h echo quick").succeed(), "quick\n");
}

#[test]
fn a_script_may_run_one_mpi_program_after_another() {
    let mut job = run_script("-n 3 --output 0", r#""$0" well && "$0" well"#);
    assert_eq!(job.arg(mpi_program("launcher/fate.c")).succeed(), "3 finished\n".repeat(2));
}

#[test]
fn a_script_that_goes_on_after_its_program_has_failed_does_not_hang_the_job() {
    let mut job = run_script("-n 3", r#""$0" exit 9; "$0" well"#);
    let finished = job.arg(mpi_program("launcher/fate.c")).finish();
    assert_blames_rank_1(&finished, 125, "exited without calling MPI_Finalize");
}

#[test]
fn an_mpi_program_that_a_rank_starts_is_a_job_of_its_own() {
    let mut job = fate(&["start", r#""$PROGRAM" well"#]);
    let text = job.env("PROGRAM", mpi_program("launcher/fate.c")).succeed();
    assert_eq!(sorted_lines(&text), ["1 finished", "4 finished", "rank 1 of 4 meets its fate"]);
}

#[test]
fn a_rank_whose_library_would_return_from_an_abort_is_killed_outright() {
    let script = r#"[ $MUSTER_RANK = 0 ] && exit; trap 'echo ran on' TERM
        "$0" 'cmd=abort exitcode=5 message=abort'"#;
    let finished = run_script("-n 2", script).arg(plain_program("launcher/pmi.c")).finish();
    assert_blames_rank_1(&finished, 5, "aborted with code 5");
    assert_eq!((finished.text().as_str(), finished.stderr.lines().count()), ("", 1));
}
