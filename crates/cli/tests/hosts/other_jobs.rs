//! Messages between jobs on different hosts: spawned ones, and separate runs.

use crate::support::{Hosts, On, Run, binary, mpi_program};

fn hosts_with(count: usize, name: &str) -> Hosts {
    let hosts = Hosts::with(count, |plan| plan.share_home().share(binary().parent().unwrap()));
    hosts.install(&mpi_program(&format!("mpi/{name}.c")));
    hosts
}

#[test]
fn parents_and_children_on_different_hosts_work_as_one() {
    let hosts = hosts_with(3, "spawning");
    for words in [
        "-n 1 --hosts host1,host2:2 ./spawning elsewhere host2",
        "-n 3 --hosts host1:2,host2,host3:2 ./spawning elsewhere host3",
        "-n 1 --hosts host1:2,host2:2,host3 ./spawning three_jobs",
    ] {
        assert_eq!(hosts.muster(&["run"]).args(words.split(' ')).succeed(), "passed\n", "{words}");
    }
    hosts.wait_until_idle();
}

#[test]
fn separate_runs_on_different_hosts_connect_by_name() {
    let hosts = hosts_with(3, "ports");
    for server in [
        "-n 2 --network auto ./ports server sea 2",
        "-n 1 ./ports server sea 2 0.0.0.0",
        "--hosts host1,host3 ./ports server sea 2",
    ] {
        let running = hosts.muster(&["run"]).args(server.split(' ')).start();
        running.wait_for_output("serving");
        for flags in ["-n 2", "--hosts host2,host3"] {
            let mut client =
                hosts.host(2).shell(&format!(r#""$0" run {flags} ./ports client sea"#));
            assert_eq!(client.succeed(), "passed\n", "{flags} calling {server}");
        }
        let finished = running.finish();
        assert!(finished.status.success() && finished.text().ends_with("passed\n"), "{finished:?}");
    }
    hosts.wait_until_idle();
}

#[test]
fn a_port_of_a_job_on_one_machine_is_closed_to_others_and_they_are_told_how_to_open_it() {
    let hosts = hosts_with(2, "ports");
    let server = hosts.muster(&["run", "./ports", "server", "sea", "1"]).start();
    server.wait_for_output("serving");
    let client = |number| hosts.host(number).shell(r#""$0" run ./ports client sea"#).finish();
    let far = client(2);
    assert!(!far.status.success() && far.stderr.contains("--network auto"), "{far:?}");
    assert_eq!(client(1).text(), "passed\n");
    assert!(server.finish().status.success());
}
