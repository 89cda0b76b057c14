//! What test hosts on one machine cannot be made to show.

use muster_cluster::{Enforcement, Means};
use muster_sched::NodeState;

use super::*;
use crate::{Call, Clock, Equipment, NodeRecord, PoolRecord, System, Vitals, Way};

fn healthy(count: usize) -> Examination {
    let system = System {
        architecture: "x86_64".into(),
        glibc: "2.36".into(),
        kernel: "6.1.0-9-amd64".into(),
        ..Default::default()
    };
    let equipment = Equipment { libpmix: true, libfabric: true, ..Default::default() };
    let vitals = Some(Vitals { system: system.clone(), scratch: Vec::new(), equipment });
    let host =
        |it| HostRecord { name: format!("h{it}"), vitals: vitals.clone(), ..Default::default() };
    Examination { controller: system, hosts: (0..count).map(host).collect(), ..Default::default() }
}

fn summary(examination: &Examination) -> Vec<String> {
    let line = |finding: Finding| format!("{}: {}", finding.hosts.join(","), finding.problem);
    diagnose(examination).into_iter().map(line).collect()
}

#[test]
fn versions_compare_as_numbers_and_like_findings_are_joined() {
    let mut examination = healthy(4);
    for (host, glibc) in examination.hosts.iter_mut().zip(["2.4", "2.40", "2.4", "2.36"]) {
        host.vitals.as_mut().unwrap().system.glibc = glibc.into();
    }
    let last = &mut examination.hosts[3].vitals.as_mut().unwrap().system;
    (last.architecture, last.kernel) = ("aarch64".into(), "4.18.0-513.el8".into());
    let found = summary(&examination);
    let starts = ["h0,h2: its glibc, 2.4,", "h3: before Linux 5.3", "h3: no host that is aarch64"];
    assert!(
        found.len() == 3 && found.iter().zip(starts).all(|(a, b)| a.starts_with(b)),
        "{found:?}"
    );
}

#[test]
fn another_architecture_is_no_fault_if_one_host_of_its_kind_can_compile() {
    let mut examination = healthy(3);
    for (position, host) in examination.hosts.iter_mut().enumerate() {
        let Vitals { system, equipment, .. } = host.vitals.as_mut().unwrap();
        (system.architecture, system.glibc) = ("s390x".into(), "2.28".into());
        equipment.c_compiler = position == 1;
    }
    assert_eq!(summary(&examination), [""; 0]);
}

#[test]
fn a_slow_link_is_not_taken_for_a_wrong_clock() {
    let mut examination = healthy(2);
    for (host, uncertainty_seconds) in examination.hosts.iter_mut().zip([2.5, 0.001]) {
        host.clock = Some(Clock { offset_seconds: -3.0, uncertainty_seconds });
    }
    let found = summary(&examination);
    assert!(matches!(&found[..], [only] if only.starts_with("h1: its clock is 3 s behind")));
}

#[test]
fn a_host_that_is_walled_off_both_ways_makes_two_findings_among_many_hosts() {
    let mut examination = healthy(200);
    for (caller, host) in examination.hosts.iter_mut().enumerate() {
        let call = |callee| Call {
            to: format!("h{callee}"),
            address: (caller != 7 && callee != 7).then(String::new),
            failures: vec![format!("10.0.0.{callee}: no answer")],
        };
        host.calls = crate::reach::callees(caller, 200).into_iter().map(call).collect();
    }
    let found = summary(&examination);
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(found[0].starts_with("h7: ranks cannot reach any other host, such as h3"));
    assert!(found[1].ends_with("ranks cannot reach h7 (10.0.0.7: no answer)"));
}

#[test]
fn a_pools_nodes_are_named_for_their_states_releases_and_means() {
    let node = |name: &str, state| NodeRecord {
        name: name.into(),
        state,
        obstacle: (state == NodeState::Drained).then(|| "was drained by ann".into()),
        release: String::new(),
        means: Means::default(),
        left_out: None,
    };
    let remark = Some("no cgroup is mounted; mount one".into());
    let means = Means { memory: Enforcement::Watch, remark, ..Means::default() };
    let nodes = vec![
        node("a", NodeState::Up),
        node("b", NodeState::Down),
        node("c", NodeState::Drained),
        NodeRecord { release: "other".into(), ..node("d", NodeState::Up) },
        NodeRecord { left_out: Some("it cannot be visited".into()), ..node("e", NodeState::Up) },
        NodeRecord { means, ..node("f", NodeState::Up) },
    ];
    let pool = Some(PoolRecord { nodes, ..PoolRecord::default() });
    let examination = Examination { pool, ..healthy(1) };
    let starts = [
        "e: it cannot be visited",
        "b: it is down",
        "d: it runs another release",
        "c: it was drained by ann",
        "f: without a cgroup, a job can pass its memory between two looks\nno cgroup is mounted",
    ];
    let found = summary(&examination);
    assert_eq!(found.len(), starts.len(), "{found:?}");
    assert!(found.iter().zip(starts).all(|(line, start)| line.starts_with(start)), "{found:?}");
    assert_eq!(diagnose(&examination)[4].mend, "mount one");
}

#[test]
fn clocks_minutes_apart_are_an_error_only_in_a_shared_pool() {
    for (shared, severity) in [(false, Severity::Warning), (true, Severity::Error)] {
        let mut examination = healthy(1);
        examination.pool = Some(PoolRecord { shared, ..PoolRecord::default() });
        examination.hosts[0].clock =
            Some(Clock { offset_seconds: 700.0, uncertainty_seconds: 0.0 });
        let finding = diagnose(&examination).into_iter().find(|it| it.check == Check::Clocks);
        assert_eq!(finding.unwrap().severity, severity);
    }
}

#[test]
fn only_a_host_that_ssh_was_to_reach_gets_advice_about_ssh() {
    for way in [Way::Ssh, Way::Pool, Way::Slurm, Way::Local] {
        let mut examination = Examination { reached_by: way, ..healthy(2) };
        examination.hosts[0].failure = Some("lost h0".into());
        examination.hosts[1].failure = Some("cannot reach h1\n  `ssh h1 true` must work".into());
        let found = diagnose(&examination);
        let about_ssh = found.iter().filter(|finding| finding.mend.contains("ssh")).count();
        assert_eq!((found.len(), about_ssh), (2, if way == Way::Ssh { 2 } else { 0 }), "{way:?}");
    }
}
