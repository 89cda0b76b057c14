//! One-sided communication: directly, by messages within a host, and on TCP.

use crate::support::{Run, binary, command, plain_program};
use crate::{job, passes, program};

const PROGRAMS: [&str; 3] = ["window_access", "window_objects", "window_threads"];

#[test]
fn every_kind_of_window_works_in_shared_memory() {
    PROGRAMS.iter().for_each(|name| passes(name, &[3]));
}

#[test]
fn every_kind_of_window_works_on_tcp() {
    for name in PROGRAMS {
        assert_eq!(job(name, 3).env("MUSTER_TRANSPORT", "tcp").succeed(), "passed\n", "{name}");
    }
}

#[test]
fn every_kind_of_window_works_when_ranks_may_not_touch_each_others_memory() {
    for name in PROGRAMS {
        let mut confined = command(plain_program("mpi/deny_direct_copy.c"));
        confined.arg(binary()).args(["run", "-n", "3"]).arg(program(name));
        assert_eq!(confined.succeed(), "passed\n", "{name}");
    }
}

#[test]
fn a_lone_rank_is_its_own_target() {
    passes("window_threads", &[1]);
}
