//! One-sided communication where a target has both near and far origins.

use crate::support::{Hosts, Run, binary, mpi_program};

#[test]
fn near_and_far_ranks_share_a_windows_atomics_and_locks() {
    let hosts = Hosts::with(2, |plan| plan.share(binary().parent().unwrap()));
    let program = hosts.install(&mpi_program("mpi/window_access.c"));
    let mut job = hosts.muster(&["run", "--hosts", "host1:2,host2:2"]);
    assert_eq!(job.arg(program).succeed(), "passed\n");
}
