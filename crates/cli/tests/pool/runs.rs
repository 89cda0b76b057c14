//! `muster run` while a pool is up.

use std::fs;

use muster_pool::{Daemon, Setup};

use crate::Pool;
use crate::support::{Run, mpi_program, wait_until};

#[test]
fn a_run_becomes_a_job_whose_slots_are_free_when_it_returns() {
    let pool = Pool::with_slots(3);
    for id in 1..=5 {
        let output = pool.run("-n 3", "echo $MUSTER_JOB_ID").succeed();
        assert_eq!(output, format!("{id}\n").repeat(3));
    }
    assert_eq!(pool.run("--local", "echo ${MUSTER_JOB_ID-none}").succeed(), "none\n");
}

#[test]
fn an_mpi_program_runs_and_a_ranks_status_comes_back() {
    let pool = Pool::with_slots(2);
    pool.muster(&["run", "-n", "2"]).arg(mpi_program("judges/exchange.c")).succeed();
    assert_eq!(pool.run("-n 2", "exit 3").finish().code(), Some(3));
}

#[test]
fn a_run_that_does_not_fit_says_what_is_missing() {
    let pool = Pool::with_slots(4);
    let _job = pool.occupy("-n 3");
    for (flags, words) in [
        ("-n 2", "needs 2 slots, and the pool has 1 free"),
        ("-n 5 --wait", "needs 5 slots, and the pool has only 4"),
        ("--threads 2", "2 slots for each rank's threads"),
        ("--exclusive", "nodes to itself"),
        ("--gpus 64", "64 GPUs on each node"),
        ("--memory 900T", "900 TiB for each rank"),
        ("--nodes 2", "needs 2 nodes"),
        ("--partition al", "no partition al; did you mean all?"),
        ("-n 2 --wait=10ms", "has waited in vain"),
    ] {
        let refused = pool.run(flags, "true").finish();
        assert!(refused.code() == Some(125) && refused.stderr.contains(words), "{refused:?}");
    }
}

#[test]
fn a_run_that_waits_keeps_its_turn_and_starts_when_there_is_room() {
    let pool = Pool::with_slots(2);
    let first = pool.occupy("-n 1");
    let waiting = pool.run("-n 2 --wait", "echo $MUSTER_JOB_ID").start();
    wait_until("the run waits", || waiting.stderr().contains("job 2 waits"));
    assert!(pool.run("-n 1", "true").finish().stderr.contains("is kept for job 2"));
    drop(first);
    assert_eq!(waiting.finish().text(), "2\n2\n");
}

#[test]
fn a_job_that_takes_too_much_memory_is_killed_and_says_so() {
    let pool = Pool::with_slots(1);
    let hog = "x=$(head -c 200000000 /dev/zero | tr '\\0' a); sleep 600";
    let killed = pool.run("--memory 40M", hog).finish();
    assert!(killed.stderr.contains("job 1 ran out of memory on"), "{killed:?}");
    assert!(killed.stderr.contains("40 MiB") && killed.code() == Some(137), "{killed:?}");
}

#[test]
fn a_ranks_own_run_stays_on_its_share() {
    let pool = Pool::with_slots(1);
    let inner = format!("'{}' run -n 2 printenv MUSTER_JOB_ID", crate::support::binary().display());
    assert_eq!(pool.run("", &inner).succeed(), "1\n1\n");
}

#[test]
fn a_run_that_waits_follows_a_manager_that_has_moved() {
    let pool = Pool::with_slots(1);
    let first = pool.occupy("");
    let waiting = pool.run("--wait", "echo ran").start();
    wait_until("the run waits", || waiting.stderr().contains("waits"));
    let files = pool.files("default");
    Daemon::Manager.stop(&files).unwrap();
    // It picks a port anew, as it would if its old one had been taken.
    let setup = Setup { last_port: None, ..files.setup(Daemon::Manager).unwrap().unwrap() };
    files.write_setup(Daemon::Manager, &setup).unwrap();
    pool.muster(&["up"]).succeed();
    drop(first);
    assert_eq!(waiting.finish().text(), "ran\n");
}

#[test]
fn a_daemon_discards_a_file_that_was_cut_short_but_not_a_later_releases() {
    let pool = Pool::with_slots(1);
    let (files, _job) = (pool.files("default"), pool.occupy(""));
    let charge = files.folder_of(Daemon::Node).join("jobs/1.charge");
    let text = fs::read_to_string(&charge).unwrap();
    Daemon::Node.stop(&files).unwrap();
    fs::write(&charge, text.replace("\"format\": 1", "\"format\": 2")).unwrap();
    assert!(pool.muster(&["up"]).finish().stderr.contains("a later release"));

    fs::write(&charge, text).unwrap();
    fs::write(files.folder_of(Daemon::Node).join("terms.json"), "").unwrap();
    pool.muster(&["up"]).succeed();
    assert!(pool.run("", "true").finish().stderr.contains("has 0 of 1 slot free"));
}

#[test]
fn a_pvm_program_starts_as_one_task_on_the_slots_that_were_booked() {
    let pool = Pool::with_slots(3);
    pool.copy_source("which_pvm.c", "main.c");
    let output = pool.muster(&["run", "--nodes", "1", "--per-node", "3", "main.c"]).succeed();
    assert_eq!(output.lines().count(), 2, "{output}");
}
