//! Mistakes, returned or fatal.

use crate::support::{Finished, Run};
use crate::{job, passes};

#[test]
fn handlers_see_errors_and_a_job_goes_on_after_a_truncation() {
    passes("error_handlers", &[1, 2]);
}

#[test]
fn a_wrong_argument_gives_its_class_and_a_sentence() {
    passes("wrong_arguments", &[2]);
}

/// Makes the mistake on one of three ranks, and checks that the job ends with one report of it.
#[track_caller]
fn fatal(mistake: &str, words: &[&str]) -> Finished {
    let finished = job("fatal", 3).arg(mistake).finish();
    assert!(!finished.status.success() && !finished.text().contains("survived"), "{finished:?}");
    for words in words {
        assert!(finished.stderr.contains(words), "no {words:?} in {finished:?}");
    }
    finished
}

#[test]
fn the_program_that_makes_the_mistakes_is_otherwise_right() {
    assert!(job("fatal", 3).succeed().contains("survived"));
}

#[test]
fn a_fatal_error_names_the_rank_the_call_and_the_cause_once() {
    let finished = fatal("rank", &["rank 1", "MPI_Send", "rank 9", "0 to 2"]);
    assert_eq!(finished.stderr.matches("0 to 2").count(), 1, "{finished:?}");
    assert_eq!(finished.text(), "about to go wrong\n");
}

#[test]
fn a_fatal_truncation_gives_both_sizes() {
    fatal("truncate", &["rank 1", "MPI_Recv", "40", "12"]);
}

#[test]
fn calls_out_of_order_say_which_call_must_come_first() {
    fatal("early", &["MPI_Comm_rank", "MPI_Init"]);
    fatal("twice", &["MPI_Init", "already"]);
    fatal("late", &["MPI_Barrier", "MPI_Finalize"]);
}

#[test]
fn an_abort_ends_the_job_with_its_code() {
    assert_eq!(fatal("abort", &["rank 1", "42"]).code(), Some(42));
}

#[test]
fn a_target_that_dies_is_blamed_and_not_its_origins() {
    assert_eq!(fatal("window", &["rank 1", "status 3"]).code(), Some(3));
}
