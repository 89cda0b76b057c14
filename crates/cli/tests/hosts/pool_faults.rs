//! What becomes of a pool's jobs and slots when its daemons, its links and its clients fail.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use muster_test_hosts::{Host, Signal, process_behind};

use crate::launch::cluster;
use crate::support::{
    Daemons, Finished, Hosts, On, Run, Running, binary, mpi_program, plain_program, wait_until,
};

/// Three nodes with these slots each, and the manager on `host1`.
fn pool(slots: u32, definition: &str) -> Hosts {
    let hosts = cluster(3);
    hosts.up(&format!("--hosts {} --slots {slots}", hosts.list()));
    hosts.define(&format!("report_period = '1s'\n{definition}"));
    hosts
}

/// `muster run` with these words on `host`, once it has printed `sign` so many times.
#[track_caller]
fn start(host: &Host, words: &str, (count, sign): (usize, &str)) -> Running {
    let mut job = host.shell(&format!(r#"exec "$0" run {words}"#)).start();
    wait_until(words, || {
        assert!(job.child.try_wait().unwrap().is_none(), "{words}: {}", job.stderr());
        job.stdout().matches(sign).count() == count
    });
    job
}

#[track_caller]
fn assert_ends(finished: Finished, status: i32, phrase: &str) {
    assert!(finished.code() == Some(status) && finished.stderr.contains(phrase), "{finished:?}");
}

/// Returns once the hosts run nothing but the pool's daemons, and hold no shared memory.
#[track_caller]
fn await_no_trace_of_jobs(hosts: &[Host]) {
    let is_clean = |host: &Host| {
        let is_daemon = |name: &str| ["muster-manager", "muster-node"].contains(&name);
        host.processes().iter().all(|process| is_daemon(&process.name))
            && fs::read_dir(host.path("/dev/shm")).unwrap().count() == 0
    };
    wait_until("nothing is left of the jobs", || hosts.iter().all(is_clean));
}

#[test]
fn jobs_that_run_end_or_wait_outlive_the_manager() {
    let hosts = pool(1, "");
    let lasting = hosts.occupy("--only host1,host2 -n 2");
    let words = "sh -c 'echo ready; until [ -e end ]; do sleep 0.02; done; exit 7'";
    let ending = start(hosts.host(1), words, (1, "ready"));
    let waiting = hosts.muster(&["run", "--wait", "-n", "3", "hostname"]).start();
    wait_until("it waits", || waiting.stderr().contains("job 3 waits"));

    hosts.host(1).kill_daemon("manager");
    hosts.assert_refused("", &["cannot reach the manager", "muster up"]);
    fs::write(hosts.shared().join("end"), "").unwrap();
    assert_eq!(ending.finish().code(), Some(7));
    hosts.up("");
    hosts.await_listed("ps --all", "id state status", "1:running:null 4:waiting:null 2:failed:7");
    assert_eq!(hosts.listed("nodes", "slots_used"), "1 1 0");
    hosts.assert_refused("", &["host1 has 0 of 1", "host3 is kept for job 4"]);

    hosts.release();
    assert!(lasting.finish().status.success());
    assert_eq!(waiting.finish().text().lines().count(), 3);
    assert_eq!(hosts.listed("ps --all", "id status"), "4:0 1:0 2:7");
    assert_eq!(hosts.listed("nodes", "slots_used"), "0 0 0");
}

#[test]
fn no_slot_or_id_is_given_twice_while_the_manager_is_killed_at_random() {
    let hosts = pool(1, "");
    let is_over = AtomicBool::new(false);
    let stream = |ranks: &str| {
        // Each host has one slot, and a /tmp of its own.
        let rank = "mkdir /tmp/slot || exit 9; echo $MUSTER_JOB_ID; sleep 0.02; rmdir /tmp/slot";
        let mut ids = Vec::new();
        while !is_over.load(Ordering::Relaxed) || ids.is_empty() {
            let finished = hosts.muster(&["run", "--wait", "-n", ranks, "sh", "-c", rank]).finish();
            match finished.text().lines().next() {
                Some(id) if finished.status.success() => ids.push(id.to_owned()),
                None => assert_ends(finished, 125, "cannot reach the manager"),
                Some(_) => panic!("{finished:?}"),
            }
        }
        ids
    };
    let ids = std::thread::scope(|scope| {
        let streams = ["1", "1", "2", "2"].map(|ranks| scope.spawn(move || stream(ranks)));
        let killer = scope.spawn(|| {
            let mut seed = 6_u32;
            for _ in 0..12 {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                std::thread::sleep(Duration::from_millis((seed >> 24).into()));
                hosts.host(1).kill_daemon("manager");
                hosts.up("");
            }
        });
        let outcome = killer.join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
        streams.map(|stream| stream.join().unwrap()).concat()
    });

    hosts.await_listed("nodes", "slots_used", "0 0 0");
    let history = hosts.listed("ps --all", "id state");
    let mut finished =
        BTreeSet::from_iter(history.split(' ').filter_map(|it| it.strip_suffix(":finished")));
    assert!(ids.iter().all(|id| finished.remove(&**id)), "{ids:?} in {history}");
    assert!(finished.is_empty(), "{finished:?}");
    assert_eq!(hosts.placed("-n 3"), "host1 host2 host3");
}

#[test]
fn load_servers_place_runs_in_turn_and_the_manager_learns_of_them() {
    let hosts = pool(1, "load_servers = ['host2', 'host3']");
    let next_id = || hosts.muster(&["run", "printenv", "MUSTER_JOB_ID"]).succeed();
    let first = hosts.occupy("--only host1");

    let manager = hosts.host(1).daemon("manager").unwrap();
    manager.signal(Signal::STOP);
    assert_eq!(next_id(), "1@host2\n");
    manager.signal(Signal::CONT);
    hosts.await_listed("ps --all", "id state", "1:running 1@host2:finished");

    hosts.host(1).kill_daemon("manager");
    assert_eq!(hosts.placed("-n 2"), "host2 host3");
    hosts.assert_refused("-n 3", &["host1 has 0 of 1"]);
    hosts.host(2).kill_daemon("node");
    assert_eq!(next_id(), "1@host3\n");
    let last = hosts.occupy("");

    hosts.up("");
    let ended = "1@host3:finished 2@host2:finished 1@host2:finished";
    hosts.await_listed("ps --all", "id state", &format!("1:running 2@host3:running {ended}"));
    assert_eq!(hosts.placed(""), "host2");
    hosts.release();
    assert!(first.finish().status.success() && last.finish().status.success());
    hosts.await_listed("nodes", "slots_used", "0 0 0");
}

#[test]
fn a_job_outlives_its_nodes_daemon_but_not_its_warden() {
    let hosts = pool(2, "");
    let (first, second) = (hosts.host(1), hosts.host(2));
    hosts.install(&mpi_program("mpi/steps.c"));
    hosts.install(&plain_program("launcher/family.c"));
    let job = start(first, "--only host2,host3 -n 4 ./steps pulse", (4, "pulses"));
    second.kill_daemon("node");
    hosts.await_listed("nodes", "state", "up down up");
    hosts.up("");
    assert_eq!(hosts.listed("nodes", "state slots_used"), "up:0 up:2 up:2");
    let shown = hosts.muster(&["ps", "--ranks", "--json"]).succeed();
    assert_eq!(shown.matches(r#""name": "steps""#).count(), 4, "{shown}");
    hosts.muster(&["kill", "1"]).succeed();
    assert_ends(job.finish(), 143, "job 1 was killed by");
    await_no_trace_of_jobs(hosts.all());

    for (id, has_daemon) in [(2, true), (3, false)] {
        let job = start(first, "--only host2,host3 --nodes 2 ./family stay daemon", (2, "ready"));
        if !has_daemon {
            second.kill_daemon("node");
        }
        second.kill_daemon("warden");
        assert_ends(job.finish(), 125, "lost host2");
        await_no_trace_of_jobs(hosts.all());
        hosts.up("");
        hosts.await_listed(&format!("ps {id}"), "state reason", "lost:was lost on host2");
        hosts.await_listed("nodes", "slots_used", "0 0 0");
    }
}

#[test]
fn an_upgrade_replaces_every_daemon_and_ends_no_job() {
    let hosts = pool(2, "");
    let job = hosts.occupy("--nodes 3");
    let later = hosts.install(binary());
    let file = fs::File::options().read(true).write(true).open(&later).unwrap();
    let mut start = [0; 4096];
    file.read_exact_at(&mut start, 0).unwrap();
    let mark = format!("{} ", muster_prefix::RELEASE_MARK);
    let at = start.windows(mark.len()).position(|it| it == mark.as_bytes()).unwrap();
    file.write_all_at(b"9", (at + mark.len()) as u64).unwrap();
    // Its length tells it from the build that it was.
    file.write_all_at(b"\0", file.metadata().unwrap().len()).unwrap();
    drop(file);
    // A fork by another thread may hold the file open for writing, so it is a copy that runs.
    hosts.host(1).shell("mkdir later; cp muster later").succeed();
    let later = |words: &str| hosts.host(1).shell(&format!("later/muster {words}")).finish();
    let daemons = || {
        let nodes = hosts.all().iter().map(|host| host.daemon("node"));
        BTreeSet::from_iter(nodes.chain([hosts.host(1).daemon("manager")]).map(|it| it.unwrap().id))
    };

    let before = daemons();
    assert_ends(later("run true"), 125, "host3 runs another release of muster; `muster up`");
    assert_ends(later("up"), 0, "");
    assert!(daemons().is_disjoint(&before));
    assert_eq!(later("run -n 3 hostname | sort").text(), "host1\nhost2\nhost3\n");
    hosts.assert_refused("", &["host1 runs another release"]);
    hosts.release();
    assert!(job.finish().status.success());
    assert_eq!(hosts.listed("ps 1", "state"), "finished");
    await_no_trace_of_jobs(hosts.all());
}

#[test]
fn a_host_that_is_cut_off_loses_its_jobs_and_its_runs_and_returns_by_itself() {
    let hosts = pool(4, "");
    let (first, second, third) = (hosts.host(1), hosts.host(2), hosts.host(3));
    hosts.install(&mpi_program("mpi/steps.c"));
    hosts.install(&plain_program("launcher/family.c"));

    let killed = start(first, "--only host2,host3 --per-node 2 ./steps pulse", (4, "pulses"));
    process_behind(&killed.child).signal(Signal::KILL);
    hosts.await_listed("ps --all", "id state", "1:lost");
    assert_eq!(hosts.listed("nodes", "slots_used"), "0 0 0");
    await_no_trace_of_jobs(hosts.all());

    let family = "--host-timeout 4s ./family stay daemon";
    let on_them = start(first, &format!("--only host1,host3 --nodes 2 {family}"), (2, "ready"));
    let from_them = start(third, &format!("--only host1 {family}"), (1, "ready"));
    hosts.muster(&["drain", "host2", "--reason", "new disk"]).succeed();
    second.cut();
    third.cut();
    // The manager has not missed a report yet, so this is placed there at first.
    let patient = hosts.muster(&["run", "--wait", "--only", "host3", "hostname"]).start();
    assert_ends(on_them.finish(), 125, "lost host3: no answer");
    assert_ends(from_them.finish(), 125, "lost host1: no answer");
    hosts.await_listed("nodes", "state", "up down down");
    assert_eq!(hosts.placed("-n 2"), "host1 host1");
    hosts.assert_refused("-n 5", &["host3 is down"]);
    hosts.await_listed("nodes host1", "slots_used", "0");
    await_no_trace_of_jobs(&hosts.all()[1..]);

    wait_until("it waits", || patient.stderr().contains("host3 is down"));
    second.restore();
    third.restore();
    assert_eq!(patient.finish().text(), "host3\n");
    hosts.await_listed("nodes", "state slots_used", "up:0 drained:0 up:0");
    assert_eq!(hosts.placed("--per-node 1"), "host1 host3");
    assert_eq!(hosts.listed("ps", "id"), "");
    await_no_trace_of_jobs(hosts.all());
}
