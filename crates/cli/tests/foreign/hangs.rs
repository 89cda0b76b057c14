//! Deadlocks and crashes, where words are narrow or their bytes in the other order.

use crate::support::Architecture::{Aarch64, I686, S390x};
use crate::support::hangs::assert_lines;
use crate::support::{Run, mixed_job};

#[test]
fn a_deadlock_of_unlike_ranks_has_each_ones_line() {
    let run = mixed_job("hangs/deadlocks.c", &[S390x, I686, Aarch64], &["receive_cycle"]).finish();
    assert_eq!(run.code(), Some(125), "{}", run.stderr);
    for rank in 0..3 {
        let expected = format!("rank {rank} waits in MPI_Recv at {{round the ring}} for tag 7");
        assert_lines(&run.stderr, "hangs/deadlocks.c", &[&expected]);
    }
}

#[test]
fn each_processors_crash_has_its_line() {
    for architecture in [S390x, I686, Aarch64] {
        let run = mixed_job("hangs/crashes.c", &[architecture; 2], &["null_pointer"]).finish();
        assert_lines(
            &run.stderr,
            "hangs/crashes.c",
            &["store at {the bad store}", "null_pointer at"],
        );
    }
}
