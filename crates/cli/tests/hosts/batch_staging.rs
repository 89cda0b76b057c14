//! Batch jobs whose nodes share no folder with their submitter, or with each other.

use crate::pool_shared::assert_refused;
use crate::support::{Daemons, Hosts, On, Run, wait_until};

const JOB: &str = r#"#!/bin/sh
# @ job_type = parallel
# @ node = 2
# @ requirements = (Machine != "host1")
# @ input = data/in
# @ output = logs/$(jobid).out
# @ error = logs/$(jobid).err
# @ queue
cat; echo grumble >&2
poe ./tool
"#;

const TOOL: &str = r#"#!/bin/sh
mkdir -p out; cksum < data/big > out/sum; hostname > out/$MP_CHILD; echo $MP_CHILD > out/rank
echo litter > litter
"#;

#[test]
fn files_go_with_the_job_as_they_were_and_results_wait_for_their_owner() {
    let hosts = Hosts::with_users(3);
    let first = hosts.host(1);
    first.shell("muster up --shared --hosts host1:1,host2:1,host3:1").succeed();
    let alice = |lines: &str| first.shell_as("alice", &format!("set -e; cd; {lines}")).succeed();
    first.write("/tmp/job.cmd", JOB);
    first.write("/tmp/tool", TOOL);
    let sum = alice(
        "mkdir -p case/data case/logs; cd case; cp /tmp/job.cmd /tmp/tool .; chmod +x tool
         echo input > data/in; head -c 3000000 /dev/urandom > data/big; cksum < data/big
         muster submit --hold --ship-dir . --fetch 'out/*' job.cmd >&2; cd; rm -r case",
    );
    assert_refused(first, "alice", "muster fetch 1", "has not ended");
    first.kill_daemon("manager");
    first.shell("muster up --shared").succeed();
    alice("muster release 1; muster wait 1");
    assert_refused(first, "bob", "muster fetch 1", "job 1 is alice's");

    let fetched = alice(
        "muster fetch 1; cd muster-output/job-1; find . -type f | sort | sed 's/host[23]/NODE/'
         cat out/sum out/rank out/rank.*; sort out/0 out/1; cat logs/*",
    );
    let names = "logs/1.err logs/1.out out/0 out/1 out/rank out/rank.NODE out/sum".split(' ');
    let names = String::from_iter(names.map(|name| format!("./{name}\n")));
    assert_eq!(fetched, format!("{names}{sum}0\n1\nhost2\nhost3\ngrumble\ninput\n"));
    assert_eq!(alice("muster logs 1; muster logs --error 1"), "input\ngrumble\n");
    let leftovers = "ls -d /tmp/muster-work-* ~alice/.local/share/muster/results-v1/*/* \
                     /var/lib/muster/*/*/hosts/*/manager/archives-v1/* 2> /dev/null || true";
    hosts.all().iter().for_each(|host| assert_eq!(host.shell(leftovers).succeed(), ""));
}

#[test]
fn fetching_again_after_a_node_was_away_loses_no_file_of_one_name() {
    let hosts = Hosts::with_pool(2, 1);
    let shell = |lines: &str| hosts.host(1).shell(&format!("cd; PATH=${{0%/*}}:$PATH; {lines}"));
    shell("muster wait $(muster submit --nodes 2 --fetch name -- sh -c 'hostname > name')")
        .succeed();
    hosts.host(2).kill_daemon("node");
    assert_eq!(shell("muster fetch 1 out").finish().code(), Some(125));
    let fetched = shell("muster up >&2; muster fetch 1 out; sort out/*").succeed();
    assert_eq!(fetched, "host1\nhost2\n");
}

#[test]
fn a_cancelled_job_keeps_its_results_and_a_full_node_fails_with_the_cause() {
    let hosts = Hosts::with_pool(2, 1);
    let (first, second) = (hosts.host(1), hosts.host(2));
    let shell = |lines: &str| first.shell(&format!("cd; PATH=${{0%/*}}:$PATH; {lines}")).finish();
    let job = r#"--require 'Machine == "host2"' -- sh -c 'echo half > state; echo on; sleep 600'"#;
    assert_eq!(shell(&format!("muster submit --fetch state {job}")).text(), "1\n");
    wait_until("it has begun", || shell("muster logs 1").text() == "on\n");
    assert_eq!(shell("muster cancel 1; muster fetch 1 .; cat state").text(), "half\n");

    second.administer("mkdir /tmp/small && mount -t tmpfs -o size=1m,mode=777 tmpfs /tmp/small");
    first.shell("mkdir /tmp/small").succeed();
    hosts.define("[nodes.\"host[1-2]\"]\nscratch = '/tmp/small'");
    let failed = shell(
        "mkdir big; head -c 5000000 /dev/urandom > big/data
         muster submit --wait --nodes 2 --ship-dir big -- true || echo $?; muster logs 2",
    );
    let text = failed.text();
    assert!(text.starts_with("2\n125\n") && text.contains("on host2"), "{failed:?}");
    assert!(text.contains("No space left"), "{failed:?}");
    assert_eq!(second.shell("ls /tmp/small").succeed(), "");
}
