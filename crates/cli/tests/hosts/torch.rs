//! PyTorch's variables across hosts.

use std::process::Stdio;

use crate::support::{Hosts, On, Run, binary, plain_program};

/// Hosts with interfaces that lead nowhere, and whose names resolve to 127.0.1.1 on themselves.
pub fn misleading_hosts() -> Hosts {
    let hosts = Hosts::with(3, |plan| plan.share(binary().parent().unwrap()));
    for (host, number) in hosts.all().iter().zip(1..) {
        host.add_dead_end("docker0", "172.17.0.1/16");
        host.add_dead_end("vpn0", &format!("100.64.0.{number}/10"));
        host.write("/etc/hosts", format!("127.0.1.1 host{number}\n{}", host.read("/etc/hosts")));
    }
    hosts
}

#[test]
fn ranks_are_told_their_host_and_an_address_that_answers() {
    let hosts = misleading_hosts();
    let script = "echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE \
        $GROUP_RANK/$GROUP_WORLD_SIZE $MASTER_ADDR $GLOO_SOCKET_IFNAME $MASTER_PORT";
    let mut job =
        hosts.muster(&["run", "--output", "ordered", "--hosts", "host2:1,host1:2,host3:1"]);
    job.args(["--network", "docker0,vpn0,eth0", "--ports", "50000-50009", "sh", "-c", script]);
    let expected = ["0/4 0/1 0/3", "1/4 0/2 1/3", "2/4 1/2 1/3", "3/4 0/1 2/3"];
    assert_eq!(job.succeed(), expected.map(|it| format!("{it} 10.77.0.2 eth0 50000\n")).concat());
}

#[test]
fn two_jobs_meet_on_the_same_hosts_at_once() {
    let hosts = misleading_hosts();
    let store = hosts.install(&plain_program("launcher/store.c"));
    let jobs = [
        ("host2:2,host3:1", "sum 3 at 10.77.0.2"),
        ("host2:1,host1:1,host3:2", "sum 6 at 10.77.0.2"),
    ];
    let jobs = jobs.map(|(list, met)| {
        let mut job = hosts.muster(&["run", "--ports", "50000-50009", "--hosts", list]);
        let job = job.arg(&store).stdin(Stdio::piped()).start();
        job.wait_for_output(met);
        job
    });
    assert_eq!(jobs.map(|job| job.finish().code()), [Some(0); 2]);
}

#[test]
fn the_users_own_meeting_place_reaches_every_host() {
    let hosts = misleading_hosts();
    let lines = r#"MASTER_ADDR=host1 MASTER_PORT=29500 "$0" run --hosts host1:1,host2:1 \
        sh -c 'echo $MASTER_ADDR:$MASTER_PORT'"#;
    assert_eq!(hosts.host(1).shell(lines).succeed(), "host1:29500\n".repeat(2));
}
