//! `muster doctor`, with each fault really made.

use std::process::Command;

use muster_test_hosts::{Signal, process_behind};
use serde_json::Value;

use crate::support::{Hosts, On, Run, binary, command, source, wait_until};

fn start_hosts(count: usize) -> Hosts {
    Hosts::with(count, |plan| plan.share(binary().parent().unwrap()))
}

struct Report {
    status: Option<i32>,
    json: Value,
}

impl Report {
    fn of(hosts: &Hosts, flags: &str) -> Report {
        Report::from(hosts.muster(&["doctor", "--json"]).args(flags.split_whitespace()))
    }

    fn from(doctor: &mut Command) -> Report {
        let finished = doctor.finish();
        let json = serde_json::from_slice(&finished.stdout);
        Report { status: finished.code(), json: json.unwrap_or_else(|_| panic!("{finished:?}")) }
    }

    /// The hosts, joined by blanks, of the findings of `check` that say `text` and have a mend.
    fn found(&self, check: &str, text: &str) -> String {
        let findings = self.json["findings"].as_array().unwrap().iter().filter(|finding| {
            let [problem, mend] = ["problem", "mend"].map(|it| finding[it].as_str().unwrap());
            finding["check"] == check
                && format!("{problem} {mend}").contains(text)
                && !mend.is_empty()
        });
        let hosts = findings.flat_map(|finding| finding["hosts"].as_array().unwrap());
        hosts.map(|host| host.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn assert_found(&self, expected: &[(&str, &str, &str)]) {
        for &(check, text, hosts) in expected {
            assert_eq!(
                self.found(check, text),
                hosts,
                "{check}: {text}\n{:#}",
                self.json["findings"]
            );
        }
    }
}

#[test]
fn sound_hosts_pass_whatever_other_interfaces_they_have_and_nothing_is_left() {
    let hosts = start_hosts(3);
    for (host, number) in hosts.all().iter().zip(1..) {
        host.add_dead_end("docker0", "172.17.0.1/16");
        host.add_dead_end("vpn0", &format!("100.64.0.{number}/10"));
    }
    let text = hosts.muster(&["doctor", "--hosts", &hosts.list()]).succeed();
    for check in ["logins", "versions", "ids", "folders", "clocks", "network"] {
        assert!(text.contains(&format!("ok       {check}\n")), "{text}");
    }
    assert_eq!(text.matches("2 of 2").count(), 3, "{text}");
    assert_eq!(hosts.shared().read_dir().unwrap().count(), 0);
    hosts.wait_until_idle();
}

#[test]
fn hosts_that_cannot_be_entered_do_not_stop_the_checks_of_the_others() {
    let hosts = start_hosts(4);
    hosts.host(2).cut();
    hosts.host(3).accept_logins_only_from(&[]);
    let report = Report::of(&hosts, "--host-timeout 5s --hosts host2,host3,nowhere,host1,host4");
    report.assert_found(&[
        ("logins", "cannot reach host2", "host2"),
        ("logins", "ssh-copy-id host3", "host3"),
        ("logins", "Could not resolve", "nowhere"),
        ("network", "", ""),
    ]);
    assert_eq!(report.json["hosts"][4]["calls"][0]["address"], "10.77.0.1");
    assert_eq!(report.status, Some(1));
}

#[test]
fn a_mark_tells_a_shared_folder_from_a_namesake() {
    let hosts = Hosts::with(4, |plan| plan.share(binary().parent().unwrap()).share_home());
    let work = hosts.shared().join("work");
    std::fs::create_dir(&work).unwrap();
    let (shared, path) = (hosts.shared().display(), work.display());
    hosts.host(2).administer(&format!("mount -t tmpfs other '{path}'"));
    hosts.host(3).administer(&format!("mount -t tmpfs other '{shared}'"));
    hosts.host(4).administer(&format!("mount -o bind,ro '{path}' '{path}'"));
    let lines = format!(r#"cd work; "$0" doctor --json --hosts {}"#, hosts.list());
    let report = Report::from(&mut hosts.host(1).shell(&lines));
    report.assert_found(&[
        ("folders", "is another folder there", "host2"),
        ("folders", "does not exist there", "host3"),
        ("folders", "cannot be written there", "host4"),
    ]);
    assert_eq!(report.json["hosts"][1]["folders"]["home"], "shared");
    assert_eq!(report.status, Some(0));
}

#[test]
fn other_ids_a_wrong_clock_and_low_limits_are_found() {
    let hosts = start_hosts(4);
    let clock = hosts.shared().join("clock.so");
    let mut compiler = command("cc");
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .arg(&clock)
        .arg(source("doctor/fast_clock.c"))
        .succeed();
    hosts.host(2).write(".bashrc", format!("export LD_PRELOAD={}", clock.display()));
    hosts.host(3).write(".bashrc", "ulimit -n 256 -s 2048 -l 64; ulimit -Su 1000");
    hosts
        .host(3)
        .administer("mount -t tmpfs other /sys/class; mkdir -p /sys/class/infiniband/mlx5_0");
    let as_another =
        r#"exec unshare --map-user=4321 --map-group=77 sh -c "$BASH_EXECUTION_STRING""#;
    hosts.host(4).write(".bashrc", as_another);
    let report = Report::of(&hosts, &format!("--hosts {}", hosts.list()));
    report.assert_found(&[
        ("clocks", "90 s ahead", "host2"),
        ("limits", "only 256 files", "host3"),
        ("limits", "only 1000 processes", "host3"),
        ("limits", "only 64 KiB may be locked", "host3"),
        ("limits", "the stack has 2048 KiB", "host3"),
        ("libraries", "RDMA hardware", "host3"),
        ("ids", "4321:77 there", "host4"),
    ]);
    assert_eq!(report.json["hosts"][1]["folders"]["home"], "separate");
}

#[test]
fn full_or_closed_scratch_folders_and_missing_libraries_are_found() {
    let hosts = start_hosts(3);
    hosts.host(2).administer(
        "mount -t tmpfs -o size=64m small /dev/shm
        for file in /usr/lib*/libfabric.so.1 /usr/lib/*/libfabric.so.1 /usr/lib*/libpmix.so.2 \
            /usr/lib/*/libpmix.so.2; do [ ! -e $file ] || mount --bind /dev/null $file; done",
    );
    hosts.host(3).administer("mkdir /tmp/own; mount -t tmpfs -o noexec own /tmp/own");
    hosts.host(3).write(".bashrc", "export TMPDIR=/usr MUSTER_HOME=/tmp/own");
    let report = Report::of(&hosts, &format!("--hosts {}", hosts.list()));
    report.assert_found(&[
        ("scratch", "shared memory, has only 64 MiB free", "host2"),
        ("scratch", "/usr, the folder for temporary files, cannot be written", "host3"),
        ("scratch", "is mounted noexec", "host3"),
        ("libraries", "install libpmix2", "host2"),
    ]);
    assert!(report.found("libraries", "libfabric is missing").contains("host2"));
}

#[test]
fn a_firewall_is_found_and_the_range_that_it_lets_through_passes() {
    let hosts = start_hosts(3);
    hosts.host(3).administer(
        "nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; };
        add rule inet wall in tcp flags & (syn | ack) == syn \
        tcp dport { 10000-49999, 50010-65535 } drop'",
    );
    let blocked = Report::of(&hosts, "--ports 20000-20009 --hosts host1,host2,host3");
    blocked.assert_found(&[(
        "network",
        "cannot reach host3 (10.77.0.3: no answer)",
        "host1 host2",
    )]);
    let open = Report::of(&hosts, "--ports 50000-50009 --hosts host1,host2,host3");
    assert_eq!((blocked.status, open.status), (Some(1), Some(0)));
}

#[test]
fn an_address_that_every_host_has_does_not_pass_for_a_network() {
    let hosts = start_hosts(3);
    hosts.all()[..2].iter().for_each(|host| host.add_dead_end("docker0", "172.17.0.1/16"));
    let report = Report::of(&hosts, "--network docker0 --ports 50000 --hosts host1,host2,host3");
    report.assert_found(&[
        ("network", "172.17.0.1: something else answers there", "host2 host1"),
        ("network", "no address in the network docker0", "host3"),
    ]);
}

#[test]
fn a_host_that_answers_but_hangs_is_named_and_left_behind() {
    let hosts = start_hosts(3);
    // Loading a pipe blocks, as a read from a stuck file server does.
    hosts.host(2).shell("mkfifo /tmp/libpmix.so.2").succeed();
    hosts.host(2).write(".bashrc", "export LD_LIBRARY_PATH=/tmp");
    let report = Report::of(&hosts, "--host-timeout 3s --hosts host1,host2,host3");
    report.assert_found(&[("logins", "hangs when it looks at", "host2"), ("network", "", "")]);
    assert_eq!(report.json["hosts"][2]["calls"][0]["address"], "10.77.0.1");
    hosts.wait_until_idle();
}

#[test]
fn an_interrupted_doctor_takes_its_marks_away() {
    let hosts = start_hosts(2);
    // It carries nothing more once there is a mark, so the host never looks for that.
    let stalling_ssh = r#"#!/bin/sh
        while dd bs=64k count=1 of=/tmp/piece status=none; test -s /tmp/piece; do
            test -z "$(ls -A)" && cat /tmp/piece
        done | /usr/bin/ssh "$@""#;
    hosts.host(1).write("/tmp/bin/ssh", stalling_ssh);
    let lines = r#"chmod +x /tmp/bin/ssh; PATH=/tmp/bin:$PATH exec "$0" doctor --hosts host2"#;
    let running = hosts.host(1).shell(lines).start();
    let has_mark = || hosts.shared().read_dir().unwrap().next().is_some();
    wait_until("the mark is written", has_mark);
    process_behind(&running.child).signal(Signal::INT);
    assert!(!running.finish().status.success());
    assert!(!has_mark());
}
