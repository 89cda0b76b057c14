//! Jobs that a rank spawns on other hosts, and names that are published there.

use std::process::Stdio;

use muster_test_hosts::Signal;

use crate::support::{Hosts, On, OtherMpi, Run, Slurm, binary, mpi_program, source};

const RUN: &str = "run --bind none --output ordered";

fn hosts_with_spawner(count: usize) -> Hosts {
    let hosts = Hosts::with(count, |plan| plan.share_home().share(binary().parent().unwrap()));
    hosts.install(&mpi_program("launcher/spawner.c"));
    hosts
}

fn muster(hosts: &Hosts, words: &str) -> std::process::Command {
    hosts.muster(&Vec::from_iter(RUN.split(' ').chain(words.split_whitespace())))
}

/// The first word of each line: a host's name, or a step's.
fn first_words(output: &str) -> String {
    Vec::from_iter(output.lines().filter_map(|line| line.split(' ').next())).join(" ")
}

#[test]
fn free_slots_are_filled_first_and_a_host_is_logged_in_to_once_it_is_needed() {
    let hosts = hosts_with_spawner(4);
    let steps = "publish sea 7 spawn 3 ./spawner show , \
                 spawn host=host3 1 SELF show : host=localhost 1 SELF show : host=host3 1 SELF lookup none , \
                 spawn host=host2 1 SELF lookup sea , spawn host=host4 1 SELF";
    let output =
        muster(&hosts, &format!("-n 1 --hosts host1,host2:2,host3 ./spawner {steps}")).succeed();
    let expected = "publish: spawn: spawn: spawn: spawn: host2 host2 host3 host3 host1 lookup:";
    assert_eq!(first_words(&output), expected, "{output}");
    for phrase in
        ["host3 2/3 program 0 universe 4", "host1 1/3 program 1", "lookup: 7", "host4 is not among"]
    {
        assert!(output.contains(phrase), "no {phrase:?} in {output}");
    }
    assert_eq!([2, 3, 4].map(|number| hosts.host(number).logins().len()), [1, 1, 0]);
    hosts.wait_until_idle();
}

#[test]
fn a_host_that_cannot_start_its_part_is_an_error_for_the_caller() {
    let hosts = hosts_with_spawner(3);
    hosts.host(1).shell("cp spawner /tmp/only-here").succeed();
    hosts.host(3).accept_logins_only_from(&[hosts.host(2)]);
    let steps = "spawn host=host1,host2 2 /tmp/only-here , spawn host=host3 1 SELF , spawn host=host2 1 SELF";
    let output =
        muster(&hosts, &format!("-n 1 --hosts host1:2,host2,host3 ./spawner {steps}")).succeed();
    let answers: Vec<_> = output.split("spawn: ").skip(1).collect();
    assert!(
        answers[0].contains("on host2: cannot run") && answers[0].contains("--ship"),
        "{output}"
    );
    assert!(answers[1].starts_with("refused") && answers[1].contains("host3"), "{output}");
    assert_eq!(answers[2], "1\n");
    hosts.wait_until_idle();
}

#[test]
fn a_spawned_rank_that_dies_on_another_host_is_named_and_nothing_is_left() {
    let hosts = hosts_with_spawner(2);
    let running =
        muster(&hosts, "-n 1 --hosts host1,host2 ./spawner spawn 1 ./spawner pause , pause")
            .start();
    running.wait_for_output("spawn: 1");
    hosts.host(2).processes().iter().find(|it| it.name == "spawner").unwrap().signal(Signal::KILL);
    let finished = running.finish();
    assert_eq!(finished.code(), Some(137), "{finished:?}");
    assert!(
        finished.stderr.contains("spawned rank 1.0 (./spawner) on host2 died of SIGKILL"),
        "{finished:?}"
    );
    hosts.wait_until_idle();
}

#[test]
fn shipped_programs_folders_and_sources_follow_to_the_hosts_of_a_spawned_job() {
    let hosts = Hosts::with(3, |plan| plan.share(binary().parent().unwrap()));
    let (program, source) = (mpi_program("launcher/spawner.c"), source("launcher/spawner.c"));
    let lines = format!(
        r#"mkdir -p /tmp/own/case; cd /tmp/own; cp {0} master; cp {0} worker; cp {0} case/solver; cp {1} .
        run() {{ "$0" {RUN} -n 1 --hosts host2,host3 "$@"; }}
        run --ship ./master spawn 1 SELF show : 2 ./worker show
        run spawner.c spawn 1 SELF show
        cd case; run --mpi muster --ship-dir . ./solver spawn 1 sh -c 'hostname >made; exec ./solver'
        find . -name made -exec cat {{}} +"#,
        program.display(),
        source.display()
    );
    let output = hosts.host(1).shell(&lines).succeed();
    assert_eq!(first_words(&output), "spawn: host2 host3 host3 spawn: host3 spawn: host3");
    hosts.wait_until_idle();
}

#[test]
fn a_run_on_another_host_finds_a_name_in_the_shared_home() {
    let hosts = hosts_with_spawner(2);
    let server = muster(&hosts, "./spawner publish sea 7 wait").stdin(Stdio::piped()).start();
    server.wait_for_output("publish: done");
    let client = || hosts.host(2).shell(r#""$0" run ./spawner lookup sea"#).succeed();
    assert_eq!(client(), "lookup: 7\n");
    server.finish();
    assert!(client().starts_with("lookup: refused"));
}

#[test]
fn in_an_allocation_a_spawned_job_takes_the_free_nodes_without_ssh() {
    let slurm = Slurm::with_muster(2);
    slurm.install(&mpi_program("launcher/spawner.c"));
    for flags in ["--ntasks-per-node=2", "--ntasks-per-node=2 --gpus=5"] {
        let line = format!("muster {RUN} -n 1 ./spawner spawn 3 SELF show");
        let output = slurm.allocate(&format!("-N2 {flags}"), &line).succeed();
        assert_eq!(first_words(&output), "spawn: host2 host3 host3", "{flags}: {output}");
        assert!(output.contains("universe 4"), "{output}");
    }
    assert!(slurm.all().iter().all(|host| host.logins().is_empty()));
    slurm.wait_until_no_job_is_left();
}

#[test]
fn mpich_5_spawns_and_publishes_with_its_own_library() {
    let hosts = Hosts::new(1);
    hosts.install(&OtherMpi::Mpich5.program("launcher/spawner.c"));
    let steps = "publish sea 7 spawn 1 SELF lookup sea : 1 SELF show , spawn 1 ./absent";
    let finished = muster(&hosts, &format!("-n 1 --per-node 5 ./spawner {steps}"))
        .env("UCX_TLS", "self,sm")
        .finish();
    assert!(
        finished.text().ends_with("lookup: 7\nhost1 1/2 program 1 universe 5 MPICH\n"),
        "{finished:?}"
    );
    assert!(
        finished.status.success() && finished.stderr.contains("cannot spawn: cannot run"),
        "{finished:?}"
    );
}
