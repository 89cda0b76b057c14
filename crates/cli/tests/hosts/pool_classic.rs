//! `poe`, `mpiexec` and PSE's options on a pool of several hosts.

use crate::support::{Hosts, Run, mpi_program};

const PARTITIONS: &str = r#"
[partitions.1]
members = ["host3"]

[partitions.big]
members = ["host2"]
"#;

/// The number of each rank's host, in the ranks' order.
#[track_caller]
fn placed(hosts: &Hosts, line: &str) -> String {
    let labelled = "sh -c 'echo $MUSTER_RANK $(hostname) ${MUSTER_JOB_ID:?}'";
    let output = hosts.classic(&line.replace("PROGRAM", labelled)).succeed();
    let mut lines = Vec::from_iter(output.lines());
    lines.sort_unstable();
    lines.iter().filter_map(|line| line.split(' ').nth(1)?.strip_prefix("host")).collect()
}

#[test]
fn each_task_gets_the_node_or_the_partition_that_is_named_for_it() {
    let hosts = Hosts::with_pool(3, 2);
    std::fs::write(hosts.shared().join("partitions.toml"), PARTITIONS).unwrap();
    hosts.muster(&["config", "apply", "partitions.toml"]).succeed();
    let logins = || hosts.all().iter().map(|host| host.logins().len()).sum::<usize>();
    let earlier = logins();
    for (line, expected) in [
        (r"printf '@1\n@big\n' > list; poe PROGRAM -procs 3 -hfile list", "322"),
        ("MP_RMPOOL=1 poe PROGRAM -procs 2", "33"),
        (
            r"printf 'host3\nHOST1\nhost3\n' > list; poe PROGRAM -procs 3 -hfile list -resd yes",
            "313",
        ),
        ("poe PROGRAM -peers 4 -on host2,host1", "2121"),
        ("PSE_EXCLUDE=host1 poe PROGRAM -peers 2 -use host1,host3", "33"),
        ("\"$0\" run -peers 3 -on host3,host2 PROGRAM", "323"),
        ("PSE_PARTITION=big mpiexec -n 2 PROGRAM", "22"),
        ("mpirun --nolocal -npernode 2 --rank-by node PROGRAM", "2323"),
    ] {
        assert_eq!(placed(&hosts, line), expected, "{line}");
    }
    // Their loads decide the nodes' order.
    let spread = placed(&hosts, "mpirun --map-by node -n 6 PROGRAM");
    assert!(spread[..3] == spread[3..] && spread.matches('2').count() == 2, "{spread}");
    let pairs = placed(&hosts, "poe PROGRAM -nodes 2 -tasks_per_node 2").into_bytes();
    assert!(matches!(pairs[..], [a, b, c, d] if a == b && b != c && c == d), "{pairs:?}");
    assert_eq!(logins(), earlier);
}

#[test]
fn steps_copies_and_spawned_ranks_reach_the_jobs_nodes() {
    let hosts = Hosts::with_pool(3, 1);
    let steps = "mcp /tmp/input\ngrep -c data /tmp/input\n";
    std::fs::write(hosts.shared().join("steps"), steps).unwrap();
    let job = "echo data > /tmp/input; poe -use host2,host3 -peers 2 -newjob yes -cmdfile steps";
    assert_eq!(hosts.classic(job).succeed(), "1\n1\n");

    hosts.install(&mpi_program("launcher/spawner.c"));
    let printed = hosts.classic("mpiexec -usize 3 ./spawner show spawn 2 SELF show").succeed();
    for host in ["host1 ", "host2 ", "host3 "] {
        assert_eq!(printed.matches(host).count(), 1, "{printed}");
    }

    let full = hosts.classic("poe ./spawner show pause -procs 3").start();
    full.wait_for_output("0/3");
    assert!(hosts.classic("poekill spawner -procs 3").succeed().contains("of spawner on host"));
    assert_eq!(full.finish().code(), Some(128 + libc::SIGTERM));
}
