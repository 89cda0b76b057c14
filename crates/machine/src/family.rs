//! This process's descendants, and what each is to the job.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use muster_agent::{AGENT_NAME, KEEPER_NAME, PMIX_HELPER_NAME, all_processes, parent_of};
use muster_cluster::Process;
use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Pid, getpid};

use crate::kernel_files::{folders_in, read};

const MOST_ENVIRONMENT_BYTES: u64 = 8 << 20;

// Fields of proc_pid_stat(5).
const STATE: usize = 3;
const GROUP: usize = 5;
const SESSION: usize = 6;
const USER_TICKS: usize = 14;
const SYSTEM_TICKS: usize = 15;
const STARTED_AT_TICKS: usize = 22;
const RESIDENT_PAGES: usize = 24;

/// Each descendant and its parent, parents first.
pub fn descendants() -> Vec<(Pid, Pid)> {
    descendants_of(getpid())
}

fn descendants_of(root: Pid) -> Vec<(Pid, Pid)> {
    // Where the kernel lists children, the cost follows the job's size and not the machine's.
    if Path::new("/proc/thread-self/children").exists() {
        return descend(root, listed_children);
    }
    let mut children: HashMap<Option<Pid>, Vec<Pid>> = HashMap::new();
    all_processes().for_each(|id| children.entry(parent_of(id)).or_default().push(id));
    descend(root, |parent| children.remove(&Some(parent)).unwrap_or_default())
}

fn descend(root: Pid, mut children_of: impl FnMut(Pid) -> Vec<Pid>) -> Vec<(Pid, Pid)> {
    let (mut found, mut parents) = (Vec::new(), vec![root]);
    // An orphan may be listed under its old parent and its new one.
    let mut seen = HashSet::new();
    while let Some(parent) = parents.pop() {
        for child in children_of(parent).into_iter().filter(|&child| seen.insert(child)) {
            found.push((child, parent));
            parents.push(child);
        }
    }
    found
}

fn listed_children(parent: Pid) -> Vec<Pid> {
    let threads = folders_in(format!("/proc/{}/task", parent.as_raw_pid()));
    let lists = String::from_iter(threads.map(|thread| read(thread.join("children"))));
    lists.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

/// A descendant that is not one of muster's helpers.
pub struct Member {
    pub id: Pid,
    parent: Pid,
    pub is_rank: bool,
    status: Status,
}

/// Parents first. The helpers of a run that a rank starts are that rank's processes like any other.
pub fn members() -> Vec<Member> {
    members_of(getpid())
}

fn members_of(warden: Pid) -> Vec<Member> {
    let mut is_agent_by_helper = HashMap::from([(warden, false)]);
    let mut members = Vec::new();
    for (id, parent) in descendants_of(warden) {
        let record = read(format!("/proc/{}/stat", id.as_raw_pid()));
        let Some(status) = Status::parse(&record) else { continue };
        let is_under_agent = is_agent_by_helper.get(&parent).copied();
        if is_under_agent.is_some() && is_helper(&status.name) {
            is_agent_by_helper.insert(id, status.name.as_bytes() == AGENT_NAME.to_bytes());
        } else {
            // An agent also adopts orphans, which lead no group, or else a whole session.
            let leads = |field| status.number(field) == id.as_raw_pid() as u64;
            let is_rank = is_under_agent == Some(true) && leads(GROUP) && !leads(SESSION);
            members.push(Member { id, parent, is_rank, status });
        }
    }
    members
}

fn is_helper(name: &str) -> bool {
    ["muster-relay", "muster-service", PMIX_HELPER_NAME].contains(&name)
        || [AGENT_NAME, KEEPER_NAME].iter().any(|helper| helper.to_bytes() == name.as_bytes())
}

/// The processes of the job that `warden` keeps, without muster's own, in the order of their ranks.
pub fn processes_beneath(warden: Pid) -> Vec<Process> {
    let seconds = |ticks: u64| ticks as f64 / clock_ticks_per_second() as f64;
    let uptime =
        read("/proc/uptime").split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0.0);
    let mut ranks = HashMap::new();
    let describe = |Member { id, parent, status, .. }| {
        let rank = ranks.get(&parent).copied().or_else(|| rank_in_environment(id));
        ranks.extend(rank.map(|rank| (id, rank)));
        Process {
            pid: id.as_raw_pid() as u32,
            rank,
            name: status.name.replace(char::is_control, "?"),
            state: status.field(STATE).chars().next().unwrap_or('?'),
            cpu_seconds: seconds(status.number(USER_TICKS) + status.number(SYSTEM_TICKS)),
            elapsed_seconds: f64::max(uptime - seconds(status.number(STARTED_AT_TICKS)), 0.0),
            memory_bytes: status.number(RESIDENT_PAGES) * page_size() as u64,
        }
    };
    let mut processes = Vec::from_iter(members_of(warden).into_iter().map(describe));
    processes.sort_by_key(|process| process.rank.unwrap_or(u32::MAX));
    processes
}

fn rank_in_environment(process: Pid) -> Option<u32> {
    let file = File::open(format!("/proc/{}/environ", process.as_raw_pid())).ok()?;
    let mut variables =
        BufReader::new(file.take(MOST_ENVIRONMENT_BYTES)).split(0).map_while(Result::ok);
    variables.find_map(|it| str::from_utf8(it.strip_prefix(b"MUSTER_RANK=")?).ok()?.parse().ok())
}

/// A process's `stat` file.
struct Status {
    name: String,
    after_name: String,
}

impl Status {
    fn parse(record: &str) -> Option<Status> {
        let (name, after_name) = record.split_once('(')?.1.rsplit_once(')')?;
        Some(Status { name: name.to_owned(), after_name: after_name.to_owned() })
    }

    fn field(&self, number: usize) -> &str {
        self.after_name.split_whitespace().nth(number - STATE).unwrap_or_default()
    }

    fn number(&self, field: usize) -> u64 {
        self.field(field).parse().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_fields() {
        let status = Status::parse("7 (a) R 1 (\n) S 2 30 40\n").unwrap();
        assert_eq!(
            (&*status.name, status.field(STATE), status.number(GROUP)),
            ("a) R 1 (\n", "S", 30)
        );
    }
}
