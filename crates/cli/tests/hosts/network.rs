//! How ranks on different hosts find each other, and what they say when they cannot.

use std::process::Command;

use crate::support::{Finished, Hosts, On, Run, binary, mpi_program};

fn cluster(count: usize) -> Hosts {
    let hosts = Hosts::with(count, |plan| plan.share(binary().parent().unwrap()));
    hosts.install(&mpi_program("mpi/steps.c"));
    hosts
}

/// `muster run` of `steps.c` with one rank on each host, unless the flags say otherwise.
fn run(hosts: &Hosts, flags: &str, steps: &str) -> Command {
    let list = hosts.list();
    hosts
        .host(1)
        .shell(&format!(r#"exec "$0" run --bind none --hosts {list} {flags} ./steps {steps}"#))
}

/// Drops the TCP that comes in and matches `rule`, sparing ssh.
fn block(hosts: &Hosts, rule: &str) {
    for host in hosts.all() {
        host.administer(&format!(
            "nft 'add table inet wall
                  add chain inet wall in {{ type filter hook input priority 0; }}
                  add rule inet wall in tcp dport 22 accept
                  add rule inet wall in tcp sport 22 accept
                  add rule inet wall in meta l4proto tcp {rule} drop'"
        ));
    }
}

fn add_addresses(hosts: &Hosts, pattern: &str) {
    for (number, host) in (1..).zip(hosts.all()) {
        host.add_address(&pattern.replace('N', &format!("{number}")));
    }
}

/// The lines of the `sockets` step for connections.
fn connections(output: &str) -> Vec<&str> {
    output.lines().filter(|line| line.contains(" talks ")).collect()
}

#[track_caller]
fn assert_failure(finished: &Finished, phrases: &[&str]) {
    assert_eq!(finished.code(), Some(125), "{finished:?}");
    for phrase in phrases {
        assert!(finished.stderr.contains(phrase), "no {phrase:?} in {finished:?}");
    }
}

#[test]
fn ranks_share_memory_within_a_host_and_connect_on_first_use() {
    let hosts = cluster(2);
    let running = run(&hosts, "--per-node 2", "sockets await go meet neighbours").start();
    (0..4).for_each(|rank| running.wait_for_output(&format!("{rank} listens")));
    std::fs::write(hosts.shared().join("go"), "").unwrap();
    let output = running.finish().text();
    assert_eq!(connections(&output), [""; 0]);
    assert_eq!(output.matches("shares with 1\n").count(), 4, "{output}");
}

#[test]
fn a_working_address_is_found_among_misleading_ones() {
    let hosts = cluster(3);
    for (number, host) in (1..).zip(hosts.all()) {
        host.add_dead_end("docker0", "172.17.0.1/16");
        host.add_dead_end("vpn0", &format!("10.8.0.{number}/24"));
        host.write("/etc/hosts", format!("127.0.1.1 {}\n{}", host.name(), host.read("/etc/hosts")));
    }
    // The address that ssh uses, which is also the first to be tried, swallows everything else.
    block(&hosts, "ip daddr 10.77.0.0/24");
    add_addresses(&hosts, "fd00::N/64 nodad");
    let output = run(&hosts, "", "meet neighbours sockets").succeed();
    assert!(output.matches(" talks fd00::").count() >= 6, "{output}");
}

#[test]
fn the_network_and_the_ports_can_be_chosen() {
    let hosts = cluster(2);
    add_addresses(&hosts, "10.88.0.N/24");
    block(&hosts, "tcp flags == syn tcp dport != 7000-7001");
    // The second job finds the ports free again.
    for _ in 0..2 {
        let flags = "--per-node 2 --network 10.88.0.0/24 --ports 7000-7001";
        let output = run(&hosts, flags, "meet sockets").succeed();
        assert_eq!(output.matches(" 10.88.0.").count(), output.lines().count(), "{output}");
        assert!(connections(&output).len() >= 8, "{output}");
    }

    let finished = run(&hosts, "--per-node 2 --ports 7000", "meet").finish();
    assert!(finished.stderr.contains("no port in the range 7000-7000 is free"), "{finished:?}");
    let finished = run(&hosts, "--network ib0", "meet").finish();
    assert!(finished.stderr.contains("no address in the network ib0; it has"), "{finished:?}");
}

#[test]
fn a_firewall_is_reported_with_the_host_and_its_addresses() {
    let hosts = cluster(2);
    block(&hosts, "");
    let mut job = run(&hosts, "", "meet");
    let finished = job.env("MUSTER_CONNECT_TIMEOUT", "1").finish();
    assert_failure(
        &finished,
        &["cannot reach rank ", "host1", "host2", " (10.77.0.", "no answer", "--ports"],
    );
    hosts.wait_until_idle();
}

#[test]
fn a_cut_between_ranks_ends_the_job_though_ssh_still_works() {
    let hosts = cluster(2);
    let running = run(&hosts, "", "pulse").env("MUSTER_CONNECT_TIMEOUT", "2").start();
    running.wait_for_output("0 pulses");
    running.wait_for_output("1 pulses");
    block(&hosts, "");
    assert_failure(&running.finish(), &["to rank ", "host1", "host2"]);
    hosts.wait_until_idle();
}

#[test]
fn tcp_beside_rdma_hardware_warns_unless_it_was_asked_for() {
    let hosts = cluster(2);
    assert_eq!(run(&hosts, "", "meet").finish().stderr, "");
    for number in [2, 1] {
        let adapter = "mount -t tmpfs none /sys/class; mkdir -p /sys/class/infiniband/mlx5_0";
        hosts.host(number).administer(adapter);
        let finished = run(&hosts, "--per-node 2", "meet").finish();
        assert!(finished.status.success(), "{finished:?}");
        assert_eq!(finished.stderr.matches("`--transport ofi`").count(), 1, "{finished:?}");
        assert!(finished.stderr.contains(&format!("host{number} has RDMA")), "{finished:?}");
    }
    assert_eq!(run(&hosts, "--transport tcp", "meet").finish().stderr, "");
}
