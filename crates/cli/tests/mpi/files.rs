//! MPI-IO.

use crate::job;
use crate::support::{Run, scratch};

/// Runs a program in an empty folder, which it must leave empty.
#[track_caller]
fn passes(name: &str) {
    for (transport, ranks) in [("auto", 1), ("auto", 2), ("auto", 5), ("tcp", 3)] {
        let (folder, mut job) = (scratch(), job(name, ranks));
        let output = job.current_dir(folder.path()).env("MUSTER_TRANSPORT", transport).succeed();
        assert_eq!(output, "passed\n", "on {ranks} ranks, with the transport {transport}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn pointers_modes_and_representations_work() {
    passes("files");
}

#[test]
fn random_views_agree_with_a_plain_model_of_the_file() {
    passes("file_views");
}

#[test]
fn a_failed_collective_call_fails_on_every_rank() {
    passes("file_errors");
}

#[test]
fn threads_share_a_file_and_do_not_wait_for_each_others_long_writes() {
    passes("file_threads");
}
