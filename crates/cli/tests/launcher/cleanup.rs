//! Nothing of a job survives it, however it ends.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::processes::{Marked, send, wait_for_all};
use crate::support::{Run, Running, mpi_program, plain_program, wait_until};
use crate::{in_shell, run, run_script};

const CONTROLLER: &str = "muster";
const KEEPER: &str = "rank-keeper";
const AGENT: &str = "muster-agent";

/// Two ranks, each a wrapper script around a family of processes that only SIGKILL ends.
fn stubborn_job(family: &str) -> (Running, Marked) {
    let mut job = run_script("-n 2", &format!(r#"trap '' INT; "$0" {family}; echo after"#));
    job.arg(plain_program("launcher/family.c")).process_group(0);
    let marked = Marked::new(&mut job);
    let job = job.start();
    wait_for_all(&job, 2, "ready");
    (job, marked)
}

/// Kills them at one stroke: each is stopped first, so that none reacts to another's death.
fn kill_together(marked: &Marked, names: &[&str]) {
    let ids: Vec<Pid> = names.iter().map(|name| marked.named(name)[0].id).collect();
    for (&id, name) in ids.iter().zip(names) {
        kill_process(id, Signal::STOP).unwrap();
        marked.wait_until_stopped(name, 1);
    }
    // Children first, since the kernel wakes a stopped process whose parent has died.
    ids.iter().rev().for_each(|&id| kill_process(id, Signal::KILL).unwrap());
}

#[test]
fn daemons_neither_survive_a_job_that_ends_well_nor_hold_it_up() {
    let mut job = run("-n 2");
    job.arg(plain_program("launcher/family.c")).args(["leave", "daemon"]);
    let marked = Marked::new(&mut job);
    assert_eq!(job.succeed(), "ready\nready\n");
    marked.assert_none_left();
}

#[test]
fn a_second_interrupt_kills_everything() {
    let (job, marked) = stubborn_job("stay daemon");
    let launcher = Pid::from_child(&job.child);
    // Two signals that are pending together count as one, so this goes on until both have counted.
    wait_until("the interrupts have worked", || {
        kill_process(launcher, Signal::INT).unwrap();
        marked.named(CONTROLLER).is_empty()
    });
    assert_eq!(job.finish().code(), Some(130));
    marked.assert_none_left();
}

#[test]
fn nothing_survives_sigkill_of_the_launcher_and_either_helper() {
    for names in [&[CONTROLLER][..], &[CONTROLLER, AGENT], &[CONTROLLER, KEEPER]] {
        let (_job, marked) = stubborn_job("stay daemon");
        kill_together(&marked, names);
        marked.wait_until_none_left();
    }
}

#[test]
fn the_keeper_escapes_a_kill_of_all_whose_command_line_names_muster_or_the_program() {
    let (_job, marked) = stubborn_job("stay");
    let file = format!("/proc/{}/cmdline", marked.named(KEEPER)[0].id.as_raw_pid());
    wait_until("the keeper shows only its own name", || {
        std::fs::read_to_string(&file).unwrap().trim_end_matches('\0') == KEEPER
    });
}

#[test]
fn nothing_survives_sigkill_of_the_launchers_process_group() {
    let (job, marked) = stubborn_job("stay daemon");
    kill_process_group(Pid::from_child(&job.child), Signal::KILL).unwrap();
    marked.wait_until_none_left();
}

#[test]
fn nothing_survives_sigkill_of_a_suspended_launcher() {
    let (job, marked) = stubborn_job("stay daemon");
    send(&job, Signal::TSTP);
    marked.wait_until_stopped(CONTROLLER, 1);
    send(&job, Signal::KILL);
    marked.wait_until_none_left();
}

#[test]
fn a_killed_agent_is_reported_once_its_ranks_are_gone() {
    let (job, marked) = stubborn_job("stay daemon");
    kill_together(&marked, &[AGENT]);
    let finished = job.finish();
    assert_eq!(finished.code(), Some(125));
    assert!(finished.stderr.starts_with("error: lost muster's agent"), "{finished:?}");
    marked.assert_none_left();
}

#[test]
fn the_ranks_process_groups_die_even_if_all_of_muster_is_killed_at_once() {
    let (_job, marked) = stubborn_job("stay");
    kill_together(&marked, &[CONTROLLER, KEEPER, AGENT]);
    marked.wait_until_none_left();
}

#[test]
fn a_child_that_the_launcher_inherits_is_not_the_jobs_to_kill() {
    let mut shell = in_shell(r#"sleep 999 >&- 2>&- & exec $RUN "$1" leave daemon"#);
    let marked = Marked::new(shell.arg(plain_program("launcher/family.c")));
    shell.succeed();
    wait_until("only the bystander is left", || {
        marked.living().iter().map(|process| process.name.as_str()).eq(["sleep"])
    });
}

#[test]
fn ranks_map_no_named_shared_memory_that_could_be_left_behind() {
    let mut job = run("-n 2 --output 1");
    let maps =
        job.arg(mpi_program("launcher/fate.c")).args(["start", "cat /proc/$PPID/maps"]).succeed();
    let mut shared = maps.lines().filter(|line| line.contains(" rw-s ")).peekable();
    assert!(shared.peek().is_some(), "{maps}");
    assert!(shared.all(|line| line.ends_with("(deleted)") && !line.contains("/SYSV")), "{maps}");
}
