//! `muster doctor` while a pool is up.

use muster_pool::{Daemon, own_host_name};
use serde_json::Value;

use crate::Pool;
use crate::config::{assert_refused, define};
use crate::support::{Account, Run, wait_until};

fn report(account: &Account) -> Value {
    serde_json::from_slice(&account.muster(&["doctor", "--json"]).finish().stdout).unwrap()
}

#[test]
fn it_visits_nodes_outside_the_default_partition_and_gives_their_means() {
    let pool = Pool::with_slots(1);
    define(&pool, "default_partition = 'none'\n[partitions.none]");
    let report = report(&pool);
    assert_eq!((&report["ok"], &report["reached_by"]), (&true.into(), &"pool".into()), "{report}");
    let means = &report["pool"]["nodes"][0]["means"];
    let text = pool.muster(&["doctor"]).succeed();
    let [cpus, memory] = ["cpus", "memory"].map(|limit| means[limit].as_str().unwrap());
    let row = [&own_host_name(), "up", cpus, memory, "variable"];
    assert!(text.lines().any(|line| line.split_whitespace().eq(row)), "{text}");
    assert!(text.contains("ok       pool\n"), "{text}");
    assert_refused(&mut pool.muster(&["doctor", "--partition", "nine"]), "no partition nine");
}

#[test]
fn it_names_a_daemon_that_has_gone_and_still_examines_this_machine() {
    let pool = Pool::with_slots(1);
    pool.run("", "true").succeed();
    for (daemon, words) in
        [(Daemon::Node, "it is down"), (Daemon::Manager, "cannot reach the manager")]
    {
        daemon.stop(&pool.files("default")).unwrap();
        wait_until(words, || report(&pool)["findings"][0].to_string().contains(words));
        let finished = pool.muster(&["doctor"]).finish();
        let text = finished.text();
        assert!(finished.code() == Some(1) && text.contains("`muster up`"), "{finished:?}");
        assert!(text.contains("ok       folders\n") && !text.contains("ssh"), "{text}");
    }
}

#[test]
fn with_no_pool_it_says_what_means_one_would_have() {
    let report = report(&Account::new());
    assert!(report["pool"].is_null(), "{report}");
    let memory = report["means"]["memory"].as_str().unwrap();
    assert!(memory.starts_with("cgroup-v") || report["means"]["remark"].is_string(), "{report}");
}
