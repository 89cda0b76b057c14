//! Every message on TCP, over loopback.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use crate::support::{Run, muster, scratch};
use crate::{job, program};

#[track_caller]
fn passes_over_tcp(name: &str, cases: &[&str], rank_counts: &[usize]) {
    for &ranks in rank_counts {
        let output = job(name, ranks).args(cases).env("MUSTER_TRANSPORT", "tcp").succeed();
        assert_eq!(output, "passed\n", "{name} on {ranks} ranks");
    }
}

#[test]
fn point_to_point_programs_pass() {
    for name in ["send_modes", "matching", "completion", "derived_messages", "corners"] {
        passes_over_tcp(name, &[], &[2, 3]);
    }
}

#[test]
fn threads_and_the_other_kinds_of_request_pass() {
    for name in ["threads", "other_requests", "intercommunicators"] {
        passes_over_tcp(name, &[], &[3]);
    }
}

#[test]
fn collective_programs_pass() {
    for name in ["data_movement", "collective_order", "communicators"] {
        passes_over_tcp(name, &[], &[2, 3]);
    }
    passes_over_tcp("reductions", &["allreduce"], &[2]);
    for name in ["deferred_collectives", "inter_collectives", "neighbours"] {
        passes_over_tcp(name, &[], &[5]);
    }
}

#[test]
fn a_flood_of_unexpected_messages_completes_in_bounded_memory() {
    passes_over_tcp("limits", &["a_flood_of_long_messages_is_not_all_held_in_memory"], &[3]);
}

#[test]
fn a_waiting_rank_sleeps() {
    passes_over_tcp("limits", &["a_waiting_rank_sleeps_until_it_is_needed"], &[2]);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_message_may_pass_two_gibibytes() {
    passes_over_tcp("limits", &["a_message_may_pass_two_gibibytes"], &[2]);
}

/// Two ranks of `steps.c`.
fn steps(steps: &str) -> Command {
    let mut command = muster();
    command.args(["run", "-n", "2", "--transport", "tcp"]).arg(program("steps"));
    command.args(steps.split(' '));
    command
}

#[test]
fn one_host_listens_only_on_loopback_and_only_when_told_to_use_tcp() {
    let sockets = steps("sockets").succeed();
    assert_eq!(sockets.matches("listens 127.0.0.1 ").count(), 2, "{sockets}");
    assert_eq!(job("steps", 2).args(["meet", "sockets"]).succeed(), "");
}

#[test]
fn gathered_messages_leave_while_their_sender_computes() {
    let folder = scratch();
    // The first burst waits for its connection too.
    steps("burst first burst second").current_dir(folder.path()).succeed();
}

#[test]
fn callers_without_the_secret_change_nothing_and_stall_nobody() {
    let folder = scratch();
    let running = steps("sockets await go meet burst done").current_dir(folder.path()).start();
    running.wait_for_output("0 listens");
    running.wait_for_output("1 listens");

    let mut strangers = Vec::new();
    for line in running.stdout().lines() {
        let port: u16 = line.rsplit(' ').next().unwrap().parse().unwrap();
        let posing_as_rank_0 = [0; 200];
        let words: [&[u8]; 4] = [b"", b"\0", b"GET / HTTP/1.1\r\n\r\n", &posing_as_rank_0];
        // More than are kept waiting at once.
        for words in words.into_iter().cycle().take(160) {
            let mut stranger = TcpStream::connect(("127.0.0.1", port)).unwrap();
            stranger.write_all(words).unwrap();
            strangers.push(stranger);
        }
    }
    std::fs::write(folder.path().join("go"), "").unwrap();
    let finished = running.finish();
    assert_eq!((finished.code(), &*finished.stderr), (Some(0), ""));
}

#[test]
fn a_connection_that_breaks_between_living_ranks_ends_the_job() {
    // The ranks then wait for a message that none sends.
    let finished = steps("meet hang-up").env("MUSTER_DEADLOCK", "off").finish();
    assert_eq!(finished.code(), Some(125), "{finished:?}");
    assert!(finished.stderr.contains("the connection to rank"), "{finished:?}");
}

#[test]
fn a_rank_with_no_descriptor_for_a_call_ends_the_job() {
    let folder = scratch();
    let finished = steps("hoard").current_dir(folder.path()).finish();
    assert_eq!(finished.code(), Some(125), "{finished:?}");
    assert!(finished.stderr.contains("too many open files to take a call"), "{finished:?}");
}

#[test]
fn a_bad_setting_is_named() {
    for (name, value) in [("MUSTER_TRANSPORT", "udp"), ("MUSTER_CONNECT_TIMEOUT", "soon")] {
        let finished = job("steps", 2).env(name, value).finish();
        assert!(!finished.status.success() && finished.stderr.contains(name), "{finished:?}");
    }
}
