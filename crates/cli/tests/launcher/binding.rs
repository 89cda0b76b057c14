//! Binding on two of this machine's CPUs. Larger machines are the planner's unit tests' to cover.

use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::processes::wait_for_all;
use crate::support::{Run, Running, mpi_program, muster, wait_until};

/// The calling thread, and so the jobs that it starts, confined to some CPUs.
struct Confined {
    /// Each of them, as the kernel writes it.
    cpus: Vec<String>,
    /// All of them, likewise.
    all: String,
    original: CpuSet,
    _turn: MutexGuard<'static, ()>,
}

impl Confined {
    /// To the last `count` CPUs, or to fewer if that is all there is to use.
    fn to(count: usize) -> Confined {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let original = sched_getaffinity(None).unwrap();
        let count = count.min(std::thread::available_parallelism().unwrap().get());
        let allowed = (0..CpuSet::MAX_CPU).rev().filter(|&cpu| original.is_set(cpu));
        let (chosen, mut mask) = (allowed.take(count).collect::<Vec<_>>(), CpuSet::new());
        chosen.iter().for_each(|&cpu| mask.set(cpu));
        sched_setaffinity(None, &mask).unwrap();
        let all = masks_in(&std::fs::read_to_string("/proc/thread-self/status").unwrap()).remove(0);
        let cpus = chosen.iter().rev().map(usize::to_string).collect();
        Confined { cpus, all, original, _turn: turn }
    }

    fn is_one_core(&self) -> bool {
        let topology = format!("/sys/devices/system/cpu/cpu{}/topology", self.cpus[0]);
        let siblings =
            std::fs::read_to_string(topology + "/thread_siblings_list").unwrap_or_default();
        let numbers: Vec<_> = siblings.trim().split([',', '-']).collect();
        self.cpus.len() == 1 || self.cpus.iter().all(|cpu| numbers.contains(&cpu.as_str()))
    }

    /// Starts a job with a rank for each CPU, again and again until each is bound to its own.
    /// Other jobs on this machine may hold the cores for a while.
    fn start_lone_job(&self) -> Running {
        let mut job = None;
        wait_until("a job has the cores to itself", || {
            job.take().map(Running::finish);
            let (running, masks) = start(self.cpus.len(), "auto", "1");
            job = Some(running);
            masks == self.cpus
        });
        job.unwrap()
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        sched_setaffinity(None, &self.original).unwrap();
    }
}

fn masks_in(text: &str) -> Vec<String> {
    let masks = text.lines().filter_map(|line| line.strip_prefix("Cpus_allowed_list:\t"));
    let mut masks: Vec<_> = masks.map(str::to_owned).collect();
    masks.sort_by_key(|mask| mask.parse::<usize>().ok());
    masks
}

/// A job that runs until its input closes, and its ranks' masks.
fn start(rank_count: usize, binding: &str, threads: &str) -> (Running, Vec<String>) {
    let mut job = muster();
    job.args(["run", "-n", &rank_count.to_string(), "--bind", binding, "--stdin", "all"]);
    job.args(["sh", "-c", "grep Cpus_allowed_list /proc/self/status; cat"]);
    let job = job.env("OMP_NUM_THREADS", threads).stdin(Stdio::piped()).start();
    wait_for_all(&job, rank_count, "\n");
    let masks = masks_in(&job.stdout());
    (job, masks)
}

fn masks(rank_count: usize, binding: &str, threads: &str) -> Vec<String> {
    let (job, masks) = start(rank_count, binding, threads);
    assert!(job.finish().status.success());
    masks
}

#[test]
fn a_lone_job_gets_a_core_a_rank_and_a_second_is_not_pinned_onto_them() {
    let confined = Confined::to(2);
    let first = confined.start_lone_job();
    assert_eq!(masks(2, "auto", "1"), [confined.all.as_str(); 2]);
    first.finish();
}

#[test]
fn the_cores_of_a_killed_job_are_free_again() {
    let confined = Confined::to(2);
    drop(confined.start_lone_job());
    assert!(confined.start_lone_job().finish().status.success());
}

#[test]
fn auto_leaves_one_rank_threaded_ranks_and_crowded_ranks_all_their_cpus() {
    let confined = Confined::to(2);
    for (rank_count, binding, threads) in
        [(1, "auto", "1"), (2, "auto", "2"), (3, "auto", "1"), (2, "none", "1")]
    {
        assert_eq!(masks(rank_count, binding, threads), vec![confined.all.as_str(); rank_count]);
    }
}

#[test]
fn every_binding_stays_within_the_inherited_mask() {
    let confined = Confined::to(1);
    for binding in ["auto", "core", "socket"] {
        assert_eq!(masks(2, binding, "1"), [confined.all.as_str(); 2]);
    }
}

#[test]
fn binding_to_cores_spreads_even_a_crowded_job() {
    let confined = Confined::to(2);
    let mut masks = masks(4, "core", "1");
    masks.dedup();
    assert_eq!(
        masks,
        if confined.is_one_core() { vec![confined.all.clone()] } else { confined.cpus.clone() }
    );
}

#[test]
fn a_spawned_rank_is_not_bound_to_its_parents_core() {
    let confined = Confined::to(2);
    let script = r#"grep Cpus_allowed_list /proc/self/status; exec "$0" "$@""#;
    let program = mpi_program("launcher/spawner.c");
    let masks = |binding, count| {
        let mut job = muster();
        job.args(["run", "--bind", binding, "sh", "-c", script]).arg(&program);
        masks_in(&job.args(["spawn", count, "sh", "-c", script]).arg(&program).succeed())
    };
    // Other jobs on this machine may hold the cores for a while, and the two CPUs may be one core.
    wait_until("each has a core", || {
        let masks = masks("core", "1");
        masks == confined.cpus || masks == [confined.all.as_str(); 2] && confined.is_one_core()
    });
    assert_eq!(masks("auto", "2"), [confined.all.as_str(); 3]);
}
