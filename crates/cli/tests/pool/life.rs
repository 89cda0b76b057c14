//! `muster up` and `muster down`, among several pools and after slips.

use std::fs;
use std::net::TcpListener;

use muster_pool::Daemon;

use crate::Pool;
use crate::config::{assert_refused, define};
use crate::support::Run;

#[test]
fn no_pool_but_the_default_one_is_purged_or_started_without_its_name() {
    let pool = Pool::with_slots(1);
    pool.muster(&["up", "--pool", "prod"]).succeed();
    pool.muster(&["down", "--purge"]).succeed();
    assert_refused(&mut pool.muster(&["down", "--purge"]), "only by its name: prod");
    assert_refused(&mut pool.muster(&["down", "--pool", "prdo"]), "these are up: prod");
    pool.muster(&["up", "--pool", "spare"]).succeed();
    assert_refused(&mut pool.muster(&["up"]), "several pools are up: prod, spare");
    let stopped = pool.muster(&["down", "--pool", "prod"]).succeed();
    assert!(stopped.contains("`muster down --purge --pool prod`"), "{stopped}");
    assert_refused(&mut pool.muster(&["down", "--purge"]), "only by its name: prod, spare");
    pool.muster(&["down", "--purge"]).env("MUSTER_POOL", "prod").succeed();
    assert!(!pool.files("prod").folder.exists() && !pool.files("default").folder.exists());
}

#[test]
fn a_damaged_card_troubles_only_its_own_pool_and_down_clears_it_away() {
    let pool = Pool::with_slots(1);
    let old = pool.files("old").folder;
    fs::create_dir(&old).unwrap();
    for file in [old.join("pool.json"), old.with_file_name("stray")] {
        fs::write(file, "").unwrap();
    }
    let run = pool.run("", "echo $MUSTER_JOB_ID").finish();
    assert!(run.text() == "1\n" && run.stderr.matches("warning:").count() == 1, "{run:?}");
    assert_refused(&mut pool.run("--pool old", "true"), "`muster down --pool old`");
    pool.muster(&["down", "--pool", "old", "--purge"]).succeed();
    assert!(!old.exists());

    define(&pool, "keep_history = '9days'");
    fs::write(pool.files("default").folder.join("pool.json"), "").unwrap();
    let kept = pool.shell(r#""$0" down; "$0" up; "$0" config --pool default show"#).succeed();
    assert!(kept.contains("9days"), "{kept}");
}

#[test]
fn a_network_or_a_port_that_cannot_be_had_restarts_nothing() {
    let (pool, taken) = (Pool::with_slots(1), TcpListener::bind("127.0.0.1:0").unwrap());
    let manager = || Daemon::Manager.process(&pool.files("default"));
    let (before, port) = (manager(), taken.local_addr().unwrap().port().to_string());
    assert_refused(&mut pool.muster(&["up", "--network", "nope0"]), "nope0");
    assert_refused(&mut pool.muster(&["up", "--port", &port]), "is taken");
    assert_eq!(manager(), before);
}

#[test]
fn a_slip_is_answered_with_what_would_work() {
    let pool = Pool::with_slots(1);
    let says = |line: &str, words: &str| {
        let finished = pool.shell(&format!("muster() {{ \"$0\" \"$@\" 2>&1; }}; {line}")).finish();
        assert!(finished.text().contains(words), "{line}: {finished:?}");
    };
    says("mkdir gone; cd gone; rmdir ../gone; muster run pwd", "folder has been deleted");
    says("muster run --wait 10s true", "--wait=10s");
    says("muster run --pool default --hosts localhost true", "--only");
    says("muster run --hosts localhost --memory 1G true", "--only");
    says("export OMP_NUM_THREADS=64; muster run true", "OMP_NUM_THREADS=64");
    says("muster up a,b", "--hosts a,b");
    says("muster kill -15 1", "-s 15");
    define(&pool, "default_partition = 'empty'\n[partitions.empty]");
    says("muster run true", "the partition empty has no node");
    says("muster up", "run --partition all -n 1");
    says("muster drain localhost; muster up", "drained, and not counted");
    says("muster up --hosts localhost:0", "gives it slots");
}
