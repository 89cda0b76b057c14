//! `--check` across hosts that share no folder.

use crate::support::{Hosts, On, Run, line_of, source};

#[test]
fn a_message_and_a_collective_are_checked_between_hosts() {
    let (hosts, program) = (Hosts::new(3), "check/mistakes.c");
    let first = hosts.host(1);
    first.shell(r#"cd; "$0" cc -g -o mistakes "$1""#).arg(source(program)).succeed();
    let send = format!("mistakes.c:{} sends 4 MPI_INT", line_of(program, "/* type */"));
    for (scene, ranks, words) in [("type", 2, &*send), ("kind", 3, "rank 1: MPI_Bcast at ")] {
        let line = format!(
            r#"cd; "$0" run --hosts host2,host3,host1 -n {ranks} --ship --check ./mistakes {scene}"#
        );
        let finished = first.shell(&line).finish();
        assert!(finished.stderr.contains(words) && finished.code() == Some(125), "{finished:?}");
    }
}
