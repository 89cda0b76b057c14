//! Finds the job's processes wherever they went, and never signals any other.

use std::collections::HashMap;
use std::str::FromStr;
use std::time::Duration;

use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, pidfd_open,
    pidfd_send_signal, wait, waitid,
};

const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

const PARENT_FIELD: usize = 4;

/// Kills and collects every descendant of this process, which must be their subreaper.
///
/// Only children are signalled, as their ids cannot be reused until they are collected. Their own
/// children then become ours, for the next round.
pub fn kill_all() {
    kill_all_with(|| matches!(wait(WaitOptions::NOHANG), Ok(Some(_))));
}

/// The same for a caller that wants to know of each. `collect` takes one that has ended, and says whether there was one.
pub fn kill_all_with(mut collect: impl FnMut() -> bool) {
    let mut pause = FIRST_PAUSE;
    loop {
        while collect() {}
        if !exists(WaitId::All) {
            return;
        }
        let children = all_processes().filter(|&process| is_child(process));
        if children.filter(|&child| kill_process(child, Signal::KILL).is_ok()).count() == 0 {
            // What is left has become another user's, as `sudo` does.
            return;
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Sends `signal` to every living descendant, on kernels that can pin a process by descriptor.
pub fn signal_all(signal: Signal) {
    let mut children = children();
    let mut parents = vec![getpid()];
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            // Pinned first and checked again, in case its id has passed to another process.
            let Ok(pinned) = pidfd_open(child, PidfdFlags::empty()) else { continue };
            if parent_of(child) == Some(parent) && (parent != getpid() || is_child(child)) {
                let _ = pidfd_send_signal(pinned, signal);
                parents.push(child);
            }
        }
    }
}

/// Those of every process that has any.
pub fn children() -> HashMap<Pid, Vec<Pid>> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for process in all_processes() {
        if let Some(parent) = parent_of(process) {
            children.entry(parent).or_default().push(process);
        }
    }
    children
}

/// Ended or not.
fn exists(children: WaitId) -> bool {
    waitid(children, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

fn is_child(process: Pid) -> bool {
    exists(WaitId::Pid(process))
}

/// Every process that this one can see.
pub fn all_processes() -> impl Iterator<Item = Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// Its parent at this moment, if it still exists and has one.
pub fn parent_of(process: Pid) -> Option<Pid> {
    Pid::from_raw(status_field(process, PARENT_FIELD)?)
}

/// A field after the name in a process's `stat` file, by its number in proc_pid_stat(5).
pub fn status_field<T: FromStr>(process: Pid, number: usize) -> Option<T> {
    let record = std::fs::read(format!("/proc/{}/stat", process.as_raw_pid())).ok()?;
    // "id (name) state parent ...", where the name may hold any byte.
    let after_name = record.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(number - 3)?.parse().ok()
}
