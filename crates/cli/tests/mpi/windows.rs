//! One-sided communication: directly, by messages within a host, and on TCP.

use crate::support::{Run, binary, command, plain_program};
use crate::{cases_pass, job, passes, program};

const PROGRAMS: [&str; 3] = ["window_access", "window_objects", "window_threads"];

#[test]
fn every_kind_of_window_works_in_shared_memory() {
    PROGRAMS.iter().for_each(|name| passes(name, &[3]));
}

#[test]
fn a_target_with_a_core_to_itself_helps_its_origin() {
    cases_pass("window_access", &["short_calls_are_whole_while_their_target_comes_and_goes"], &[2]);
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
