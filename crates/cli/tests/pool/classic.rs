//! `poe`, `mpiexec` and PSE's options while a pool is up.

use muster_sched::{Answer, Ask};

use crate::Pool;
use crate::support::{Run, mpi_program, wait_until};

/// Prints its job's id, or `none`.
const ID: &str = "sh -c 'echo ${MUSTER_JOB_ID-none}'";

impl Pool {
    /// The status that the pool remembers for each job that has ended, the earliest first.
    fn statuses(&self) -> Vec<Option<u8>> {
        let pool = muster_pool::Pool::at(self.files("default")).unwrap().unwrap();
        let answer = pool.connect().unwrap().ask(&Ask::Jobs { history: 100 }).unwrap();
        let Answer::Jobs(records) = answer else { panic!("{answer:?}") };
        records.iter().rev().map(|record| record.status).collect()
    }
}

#[test]
fn a_job_goes_to_the_pool_unless_something_keeps_it_out() {
    let pool = Pool::with_slots(2);
    let inside = [
        "poe ID -procs 2",
        "poe ID -procs 2 -resd yes -rmpool all -spname default -euilib us",
        "echo '@all shared' > any; poe ID -procs 2 -hfile any -savehostfile used",
        "poe ID -procs 2 -hfile used -resd yes",
        "poe ID -peers 2 -on localhost -farm default",
        "\"$0\" run -peers 2 -on localhost ID",
        "mpiexec -n 1 ID : -n 1 ID",
        "mpirun -ppn 2 ID",
        "mpirun --map-by node -soft 1:9 ID",
        "mpiexec -arch linux -n 2 ID",
    ];
    let printed = pool.classic(&inside.join("\n").replace("ID", ID)).succeed();
    assert_eq!(printed, String::from_iter((1..=inside.len()).map(|id| format!("{id}\n{id}\n"))));
    let outside = [
        "poe ID -procs 3 -resd no",
        "echo localhost:3 > named; poe ID -procs 3 -hfile named",
        "MUSTER_POOL=none poe ID -procs 3 -resd yes",
        "MUSTER_POOL=none mpiexec -n 3 ID",
        "mpirun --oversubscribe -np 3 ID",
        "mpiexec -hosts localhost -n 3 ID",
        "lamboot; mpirun -np 3 ID",
    ];
    let printed = pool.classic(&outside.join("\n").replace("ID", ID)).succeed();
    assert_eq!(printed, "none\n".repeat(3 * outside.len()));
}

#[test]
fn a_refusal_gives_advice_that_fits_the_command() {
    let pool = Pool::with_slots(2);
    let first = pool.occupy("-n 1");
    for (line, status, words) in [
        ("poe true -procs 2", 1, "-retry wait waits for room, and -resd no runs"),
        ("poe true -cpu_use unique", 1, "nodes to itself"),
        ("echo '@all dedicated' > all; poe true -hfile all", 1, "nodes to itself"),
        ("poe true -rmpool 7", 1, "the pool has no partition 7"),
        ("poe true -spname other", 1, "no pool other is up"),
        ("PSE_EXCLUDE=$(uname -n) poe true", 1, "the pool has none"),
        ("mpiexec -n 3 true", 125, "--oversubscribe or MUSTER_POOL=none runs"),
        ("mpiexec -n 1 -usize 2 true", 125, "1 of 2 slots free"),
        ("mpirun --map-by slot:PE=2 true", 125, "2 slots for each rank's threads"),
        ("mpirun --nolocal true", 125, "the pool has none"),
    ] {
        let refused = pool.classic(line).finish();
        assert!(refused.code() == Some(status) && refused.stderr.contains(words), "{refused:?}");
        assert!(!refused.stderr.contains("--wait") && !refused.stderr.contains("--local"));
    }
    let waiting = pool.classic("exec poe echo in -procs 2 -retry 300 -retrycount 2").start();
    wait_until("the job waits", || waiting.stderr().contains("job 2 waits"));
    drop(first);
    assert_eq!(waiting.finish().text(), "in\nin\n");
}

#[test]
fn job_steps_keep_their_slots_and_the_pool_remembers_the_status() {
    let pool = Pool::with_slots(1);
    let steps = format!("{ID}\nsh -c 'exit 5'\nmcp steps copy\nmcpgath -a copy .\n{ID}\n");
    std::fs::write(pool.path("steps"), steps).unwrap();
    let job = pool.classic("poe -newjob yes -cmdfile steps").finish();
    assert_eq!(
        (job.code(), &*String::from_utf8_lossy(&job.stdout)),
        (Some(5), "1\n1\n"),
        "{job:?}"
    );
    assert!(pool.path("copy.0").is_file(), "{job:?}");
    assert_eq!(pool.classic("poe ./absent").finish().code(), Some(1));
    assert_eq!(pool.classic("mpiexec sh -c 'exit 3'").finish().code(), Some(3));
    assert_eq!(pool.statuses(), [Some(5), Some(1), Some(3)]);
}

#[test]
fn poekill_and_mcp_need_no_slot() {
    let pool = Pool::with_slots(1);
    pool.script("solver", "echo started; while :; do sleep 1; done");
    let job = pool.classic("exec poe ./solver").start();
    job.wait_for_output("started");
    let printed = pool.classic("mcp solver copy -procs 1; poe poekill solver -procs 1").succeed();
    assert!(printed.contains("of solver on") && pool.path("copy").is_file(), "{printed}");
    assert_eq!(job.finish().code(), Some(128 + libc::SIGTERM));
}

#[test]
fn a_stated_universe_is_leased_and_a_singleton_stays_outside() {
    let pool = Pool::with_slots(3);
    pool.install(&mpi_program("launcher/spawner.c"), "spawner");
    let printed = pool.classic("mpiexec -n 1 -usize 3 ./spawner show spawn 2 SELF show").succeed();
    assert_eq!(printed.matches("universe 3").count(), 3, "{printed}");
    let _full = pool.occupy("-n 3");
    assert!(pool.classic("./spawner spawn 2 SELF").succeed().contains("spawn: 2"));
}
