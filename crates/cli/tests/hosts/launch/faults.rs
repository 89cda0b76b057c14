//! Hosts that vanish, hosts that are merely slow, and muster's own processes being killed.

use muster_test_hosts::{Host, Signal};

use super::{assert_failure, cluster, shell};
use crate::support::{Hosts, Run, Running, plain_program, wait_until};

/// A job on hosts 2 to 4, each beneath the one before, that only SIGKILL ends.
fn stubborn_job(hosts: &Hosts) -> Running {
    hosts.install(&plain_program("launcher/family.c"));
    let lines = "exec $DEEP --hosts host[2-4] --host-timeout 5s ./family* stay daemon";
    let job = shell(hosts, lines).start();
    job.wait_for_output(&"ready\n".repeat(3));
    job
}

fn runs_the_job(host: &Host) -> bool {
    host.processes().iter().any(|it| it.name.starts_with("family") || it.name.starts_with("muster"))
}

#[test]
fn a_host_that_is_cut_off_is_named_and_ends_its_own_ranks() {
    let hosts = cluster(4);
    let job = stubborn_job(&hosts);
    hosts.host(3).cut();
    let finished = job.finish();
    assert_failure(&finished, 125, &["lost host3: no answer"]);
    assert!(!finished.stderr.contains("host4"), "{finished:?}");
    wait_until("no rank is left", || !hosts.all().iter().any(runs_the_job));
}

#[test]
fn a_frozen_host_is_named_and_ends_its_ranks_when_it_thaws() {
    let hosts = cluster(4);
    let job = stubborn_job(&hosts);
    hosts.host(2).freeze();
    assert_failure(&job.finish(), 125, &["lost host2: no answer"]);
    wait_until("those beneath it give up", || !hosts.all()[2..].iter().any(runs_the_job));
    hosts.host(2).thaw();
    hosts.wait_until_idle();
}

#[test]
fn a_host_that_is_cut_off_or_frozen_from_the_start_is_named() {
    let hosts = cluster(4);
    hosts.host(3).cut();
    hosts.host(4).freeze();
    let jobs = ["host3", "host4"].map(|host| {
        (host, shell(&hosts, &format!("$DEEP --hosts host2,{host} --host-timeout 5s true")).start())
    });
    for (host, job) in jobs {
        assert_failure(&job.finish(), 125, &[&format!("cannot reach {host}: ")]);
    }
}

#[test]
fn nothing_is_left_whichever_of_musters_processes_is_killed() {
    std::thread::scope(|scope| {
        for (host, name, message) in [
            (1, "muster", None),
            (1, "muster-relay", Some("lost muster's relay on this machine")),
            (2, "ssh", Some("lost host3")),
            (3, "muster-relay", Some("lost host3")),
            (3, "muster-service", Some("lost muster's agent on host3")),
            (3, "muster-agent", Some("lost muster's agent on host3")),
        ] {
            scope.spawn(move || {
                let hosts = cluster(4);
                let job = stubborn_job(&hosts);
                let mut processes = hosts.host(host).processes().into_iter();
                processes.find(|it| it.name == name).unwrap().signal(Signal::KILL);
                let finished = job.finish();
                message.iter().for_each(|message| assert_failure(&finished, 125, &[message]));
                hosts.wait_until_idle();
            });
        }
    });
}

#[test]
fn a_slow_login_a_slow_setup_and_a_full_link_are_waited_for() {
    let hosts = cluster(4);
    hosts.host(2).write(".bashrc", "sleep 5\n");
    hosts.host(4).administer("tc qdisc add dev eth0 root tbf rate 2mbit burst 16k latency 200ms");
    let jobs = [
        "--hosts host2 echo done",
        "--hosts host3 --setup 'sleep 5' echo done",
        "--hosts host4 sh -c 'seq 200000; echo done'",
    ]
    .map(|rest| shell(&hosts, &format!("$RUN --host-timeout 4s {rest}")).start());
    for finished in jobs.map(Running::finish) {
        assert!(finished.status.success() && finished.text().ends_with("done\n"), "{finished:?}");
    }
}
