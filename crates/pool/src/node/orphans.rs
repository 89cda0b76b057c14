//! Ends a batch script whose warden has died, since the task may be started again.

use muster_agent::{all_processes, status_field};
use rustix::process::{Pid, Signal, kill_process_group};

/// By their numbers in proc_pid_stat(5).
const GROUP_FIELD: usize = 5;
const SESSION_FIELD: usize = 6;
/// A script may start new groups while the old ones are being killed.
const MOST_ROUNDS: usize = 20;

pub fn end(warden_pid: u32) {
    // The session's number alone might have passed to a stranger, after a reboot above all.
    let mark = format!("LOADL_PID={warden_pid}");
    let is_orphan = |process: &Pid| {
        let variables = || std::fs::read(format!("/proc/{}/environ", process.as_raw_pid()));
        status_field(*process, SESSION_FIELD) == Some(warden_pid)
            && variables().is_ok_and(|all| all.split(|&it| it == 0).any(|it| it == mark.as_bytes()))
    };
    for _ in 0..MOST_ROUNDS {
        let orphans = all_processes().filter(is_orphan);
        let groups = orphans.filter_map(|it| Pid::from_raw(status_field(it, GROUP_FIELD)?));
        if groups.filter(|&group| kill_process_group(group, Signal::KILL).is_ok()).count() == 0 {
            return;
        }
    }
}
