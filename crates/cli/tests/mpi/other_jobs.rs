//! Jobs that spawn, find and join each other on one machine.

use std::process::Command;

use crate::support::{Finished, Run, Running, binary, command, scratch};
use crate::{job, program};

/// Runs a case of `spawning.c` on both transports.
#[track_caller]
fn spawning_passes(words: &[&str]) {
    for (transport, ranks) in [("auto", 1), ("auto", 3), ("tcp", 2)] {
        let (folder, mut job) = (scratch(), job("spawning", ranks));
        job.args(words).current_dir(folder.path()).env("MUSTER_TRANSPORT", transport);
        assert_eq!(job.succeed(), "passed\n", "on {ranks} ranks, with the transport {transport}");
    }
}

#[test]
fn jobs_that_met_through_their_parent_work_as_one_and_outlive_it() {
    spawning_passes(&["three_jobs"]);
}

#[test]
fn one_call_spawns_several_programs_with_their_own_arguments() {
    spawning_passes(&["several_programs"]);
}

#[test]
fn a_program_that_cannot_be_spawned_is_an_error_on_every_parent() {
    spawning_passes(&["a_missing_program"]);
}

#[test]
fn sends_to_another_job_outlive_their_communicator() {
    spawning_passes(&["loose_ends"]);
}

#[test]
fn disconnecting_leaves_no_descriptor_or_thread() {
    spawning_passes(&["again_and_again", "10"]);
}

#[test]
fn a_child_that_dies_ends_the_run_and_is_named() {
    let finished = job("spawning", 2).arg("dying_connected").finish();
    assert_eq!(finished.code(), Some(137), "{finished:?}");
    assert!(finished.stderr.contains("spawned rank 1.1"), "{finished:?}");
}

#[test]
fn a_program_without_a_launcher_spawns_through_the_muster_on_its_path() {
    let (folder, mut alone) = (scratch(), command(program("spawning")));
    alone.arg("three_jobs").current_dir(folder.path()).env("PATH", binary().parent().unwrap());
    assert_eq!(alone.succeed(), "passed\n");
}

#[test]
fn a_port_serves_the_right_callers_and_explains_each_refusal() {
    crate::passes("ports", &[2, 5]);
}

#[test]
fn two_processes_join_through_a_socket_and_leave_it_usable() {
    assert_eq!(command(program("ports")).arg("join").succeed(), "passed\n");
}

/// A service's name that no other test has.
fn service(purpose: &str) -> String {
    format!("{purpose}-{}", std::process::id())
}

fn server(service: &str, clients: &str) -> Running {
    let server = job("ports", 2).args(["server", service, clients]).start();
    server.wait_for_output("serving");
    server
}

fn client(ranks: usize, words: &[&str]) -> Command {
    let mut client = job("ports", ranks);
    client.arg("client").args(words);
    client
}

#[track_caller]
fn assert_passed(finished: &Finished) {
    assert!(finished.status.success() && finished.text().ends_with("passed\n"), "{finished:?}");
}

#[test]
fn a_server_takes_separate_runs_in_turn_and_outlives_those_that_have_disconnected() {
    let service = service("patient");
    let server = server(&service, "3");
    assert_eq!(client(1, &[&service, "leave"]).finish().code(), Some(137));
    let by_name = client(3, &[&service]).start();
    assert_passed(&client(1, &[server.stdout().lines().next().unwrap()]).finish());
    assert_passed(&by_name.finish());
    assert_passed(&server.finish());
}

#[test]
fn a_connected_run_that_dies_ends_the_other_with_an_error() {
    let service = service("bereft");
    let server = server(&service, "1");
    assert_eq!(client(2, &[&service, "die"]).finish().code(), Some(137));
    let finished = server.finish();
    assert_eq!(finished.code(), Some(125), "{finished:?}");
    assert!(finished.stderr.contains("of another job"), "{finished:?}");
}
