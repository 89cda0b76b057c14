//! Finding a pool's running job by its id, from any machine.

use crate::pool_shared::assert_refused;
use crate::support::{Hosts, On, Run, wait_until};

#[test]
fn a_jobs_id_leads_to_its_run_on_another_node_and_only_for_its_owner() {
    let hosts = Hosts::with_users(2);
    let (first, second) = (hosts.host(1), hosts.host(2));
    first.shell("muster up --shared --hosts host1:1,host2:1").succeed();
    let shows = |host: usize, job: &str, expected: &str| {
        let look = format!("cd; muster watch --once {job} 2>&1");
        let look = || hosts.host(host).shell_as("alice", &look).finish().text();
        wait_until(expected, || look().contains(expected));
    };
    let submit = r#"cd; muster submit --require 'Machine == "host2"' -- \
        sh -c 'muster run -n 3 sleep 600 & muster run -n 2 tail -f /dev/null'"#;
    assert_eq!(first.shell_as("alice", submit).succeed(), "1\n");
    shows(1, "1", "job 1 has several runs; name one");
    let listed = first.shell_as("alice", "muster watch 1 2>&1 | grep sleep").succeed();
    shows(1, listed.split_whitespace().next().unwrap(), "sleep: 3 ranks");
    assert_refused(first, "bob", "muster watch 1", "job 1 belongs to alice");
    assert_refused(second, "bob", "muster watch", "you have no run on this machine");

    let _run = first.shell_as("alice", "cd; exec muster run --only host1 sleep 600").start();
    shows(2, "2", "sleep: 1 rank");
}
