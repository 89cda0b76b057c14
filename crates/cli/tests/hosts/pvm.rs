//! PVM programs across hosts.

use std::process::Command;

use muster_test_hosts::Signal;

use crate::launch::cluster;
use crate::support::pvm::{assert_expected, program};
use crate::support::{Hosts, On, Run, Slurm, source};

fn with_spread(hosts: Hosts) -> Hosts {
    hosts.install(&program("spread"));
    hosts
}

fn spread(hosts: &Hosts, flags: &str, steps: &str) -> Command {
    hosts.host(1).shell(&format!(r#"exec "$0" run {flags} ./spread {steps}"#))
}

#[test]
fn tasks_go_to_the_hosts_that_a_spawn_asks_for() {
    let hosts = with_spread(cluster(3));
    let steps = "hosts spawn anywhere - 6 spawn on host3 2 spawn on . 1 spawn off . 4 \
                 spawn off host2 2 spawn on host4 1";
    let expected = "hosts: host1 host2 host3, formats: 1\n\
                    spawn anywhere -: host1 host1 host2 host2 host3 host3\n\
                    spawn on host3: host3 host3\n\
                    spawn on .: host1\n\
                    spawn off .: host2 host2 host3 host3\n\
                    spawn off host2: host1 host3\n\
                    spawn on host4: -6\n";
    assert_eq!(spread(&hosts, "--hosts host[1-3]", steps).succeed(), expected);
    hosts.wait_until_idle();
}

#[test]
fn programs_print_the_same_when_their_tasks_are_on_several_hosts() {
    let hosts = cluster(3);
    let names = ["messages", "contexts", "groups", "collectives", "mailboxes", "notices", "output"];
    for name in names {
        let mut run = hosts.muster(&["run", "--hosts", "host[1-3]"]);
        assert_expected(name, &run.arg(hosts.install(&program(name))).finish());
    }
    hosts.wait_until_idle();
}

#[test]
fn a_message_outlives_its_sender_on_another_host() {
    let hosts = with_spread(cluster(2));
    let output = spread(&hosts, "--hosts host1,host2", "hasty host2 30 dying host2 10").succeed();
    assert_eq!(output, "hasty host2: 30 arrived\ndying host2: 10 arrived\n");
}

#[test]
fn the_loss_of_a_host_is_notified_and_the_run_goes_on() {
    let hosts = with_spread(cluster(3));
    let steps = "lose host2 hosts spawn anywhere - 2";
    let running = spread(&hosts, "--hosts host[1-3]", steps).start();
    running.wait_for_output("waiting");
    let processes = hosts.host(2).processes();
    processes.iter().find(|it| it.name == "muster-relay").unwrap().signal(Signal::KILL);
    let finished = running.finish();
    let expected = "waiting\nlose host2: notified 1 1, mstat -6, pstat -31, send 0\n\
                    hosts: host1 host3, formats: 1\nspawn anywhere -: host1 host3\n";
    assert_eq!((finished.code(), &*finished.text()), (Some(0), expected), "{finished:?}");
    assert!(finished.stderr.contains("host2"), "{finished:?}");
    hosts.wait_until_idle();
}

#[test]
fn a_host_is_deleted_with_its_tasks_and_can_be_added_again() {
    let hosts = with_spread(cluster(2));
    let steps = "delete host2 hosts spawn on host2 1 add host2 spawn on host2 1";
    let expected = "delete host2: notified 1 1, mstat -6, pstat -31, send 0\n\
                    hosts: host1, formats: 1\nspawn on host2: -6\n\
                    add host2: listed 1, notified 1\nspawn on host2: host2\n";
    assert_eq!(spread(&hosts, "--hosts host1,host2", steps).succeed(), expected);
    hosts.wait_until_idle();
}

#[test]
fn a_host_that_the_run_did_not_list_is_added() {
    let hosts = with_spread(cluster(3));
    hosts.host(3).accept_logins_only_from(&[]);
    let steps = "add host2 add host2 add host3 hosts spawn anywhere - 2";
    let expected = "add host2: listed 1, notified 1\nadd host2: -28\nadd host3: -29\n\
                    hosts: host1 host2, formats: 1\nspawn anywhere -: host1 host2\n";
    assert_eq!(spread(&hosts, "", steps).succeed(), expected);
    let source = source("pvm/spread.c");
    let directly = format!(r#""$0" cc -o direct {} -lpvm3; ./direct {steps}"#, source.display());
    assert_eq!(hosts.host(1).shell(&directly).succeed(), expected);
    hosts.wait_until_idle();
}

const ON_TWO_NODES: (&str, &str) = (
    "hosts spawn anywhere - 4 add host1",
    "hosts: host2 host3, formats: 1\nspawn anywhere -: host2 host2 host3 host3\nadd host1: -29\n",
);

#[test]
fn the_machine_of_a_run_in_a_pool_is_the_nodes_that_it_was_given() {
    let hosts = with_spread(cluster(3));
    hosts.up("--hosts host2,host3 --slots 2");
    let (steps, expected) = ON_TWO_NODES;
    assert_eq!(spread(&hosts, "--per-node 1", steps).succeed(), expected);
}

#[test]
fn the_machine_of_a_run_in_slurm_is_its_allocation() {
    let slurm = Slurm::new(2);
    slurm.install(&program("spread"));
    let (steps, expected) = ON_TWO_NODES;
    let mut run = slurm.allocate("--nodes 2", &format!("muster run ./spread {steps}"));
    assert_eq!(run.succeed(), expected);
    slurm.wait_until_no_job_is_left();
}
