//! What a definition does to a pool that is running.

use std::fs;

use muster_pool::{Daemon, own_host_name};

use crate::Pool;
use crate::config::{assert_refused, define};
use crate::support::{Run, wait_until};

#[test]
fn a_partition_admits_its_users_and_groups_and_the_default_one_takes_other_runs() {
    let pool = Pool::with_slots(1);
    let [user, group] = ["-un", "-gn"].map(|flag| pool.command("id").arg(flag).succeed());
    let (user, group) = (user.trim(), group.trim());
    let partitions = format!(
        "[partitions]\n\
         mine = {{ members = 'all', users = '{user}' }}\n\
         ours = {{ members = 'mine', groups = '{group}' }}\n\
         theirs = {{ members = 'all', users = 'someone-else', groups = 'others' }}\n\
         barred = {{ members = 'all', users = '!{user}', groups = '{group}' }}\n"
    );
    define(&pool, &format!("default_partition = 'theirs'\n{partitions}"));
    pool.run("--partition mine", "true").succeed();
    pool.run("--partition ours", "true").succeed();
    assert_refused(&mut pool.run("--partition barred", "true"), "barred");
    assert_refused(&mut pool.run("", "true"), "theirs");
    define(&pool, &format!("default_partition = 'ours'\n{partitions}"));
    pool.run("", "true").succeed();
}

#[test]
fn a_job_of_an_exclusive_partition_has_its_node_to_itself() {
    let pool = Pool::with_slots(4);
    define(&pool, "[partitions.alone]\nmembers = 'all'\nexclusive = true");
    let sharing = pool.occupy("");
    assert_refused(&mut pool.run("--partition alone", "true"), "to itself");
    drop(sharing);
    let _alone = pool.occupy("--partition alone --wait");
    assert_refused(&mut pool.run("", "true"), "0 free");
}

#[test]
fn slots_change_under_a_running_job_with_no_restart() {
    let pool = Pool::with_slots(1);
    let daemons = || [Daemon::Manager, Daemon::Node].map(|it| it.process(&pool.files("default")));
    let (before, mut job) = (daemons(), pool.occupy(""));
    define(&pool, &format!("[nodes.'{}']\nslots = 3", own_host_name()));
    assert_eq!(pool.run("-n 2", "echo ran").succeed(), "ran\nran\n");
    define(&pool, "format = 1");
    assert_refused(&mut pool.run("-n 2", "true"), "has only 1");
    assert!(daemons() == before && job.child.try_wait().unwrap().is_none());
}

#[test]
fn a_failing_health_check_drains_a_node_until_it_passes() {
    let pool = Pool::with_slots(1);
    let fault = pool.path("fault");
    fs::write(&fault, "the disk is gone\n").unwrap();
    define(&pool, &format!("health_check = '! cat \"{}\"'\nhealth_period = '1s'", fault.display()));
    let nodes = || pool.muster(&["doctor", "--json"]).finish().text();
    wait_until("the check fails", || nodes().contains("is unhealthy: the disk is gone"));
    assert_refused(&mut pool.run("", "true"), "the disk is gone");
    fs::remove_file(fault).unwrap();
    pool.run("--wait", "true").succeed();
}
