//! What holds one job to its share.

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use muster_cluster::{Grant, Process, Usage};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::cgroup::{Cgroup, destroy};
use crate::family;
use crate::gpus::VISIBLE_VARIABLE;
use crate::watch::Watch;

/// The kernel keeps the limit, so this bounds only how long a job runs on without a killed helper.
const CGROUP_PATIENCE: Duration = Duration::from_secs(1);

/// The limits of the one job that this process's descendants are.
#[derive(Debug)]
pub struct Fence {
    cgroups: Vec<Cgroup>,
    /// Which of them limits memory.
    memory_cgroup: Option<usize>,
    affinity: Option<CpuSet>,
    visible_gpus: Option<String>,
    limit_bytes: Option<u64>,
    watch: Watch,
    is_out_of_memory: bool,
    /// What this process's children had used before the job.
    earlier: Usage,
    /// The most memory of any that [`Fence::collect`] has seen.
    largest_bytes: u64,
}

impl Fence {
    pub(crate) fn new(grant: &Grant, cgroups: Vec<Cgroup>, memory_cgroup: Option<usize>) -> Fence {
        let mut mask = CpuSet::new();
        let cpus = grant.cpus.iter().map(|&cpu| cpu as usize);
        cpus.filter(|&cpu| cpu < CpuSet::MAX_CPU).for_each(|cpu| mask.set(cpu));
        // The daemon's own variable may have hidden them all.
        let has_gpus = grant.gpus.len() + grant.withheld_gpus.len() > 0
            || std::env::var_os(VISIBLE_VARIABLE).is_some();
        let ids = Vec::from_iter(grant.gpus.iter().map(|gpu| gpu.id.as_str()));
        Fence {
            cgroups,
            memory_cgroup,
            affinity: (mask.count() > 0).then_some(mask),
            visible_gpus: has_gpus.then(|| ids.join(",")),
            limit_bytes: grant.memory_bytes,
            watch: Watch::default(),
            is_out_of_memory: false,
            earlier: usage_of_children(),
            largest_bytes: 0,
        }
    }

    /// Has the child start inside the fence. Call it before [`Account::assume`](crate::Account::assume).
    pub fn enclose(&self, command: &mut Command) {
        if let Some(gpus) = &self.visible_gpus {
            command.env(VISIBLE_VARIABLE, gpus);
        }
        let doors = Vec::from_iter(self.cgroups.iter().map(|cgroup| cgroup.door.clone()));
        let affinity = self.affinity;
        let enter = move || {
            // If a cgroup refuses, the mask and the watch remain.
            for mut door in doors.iter().map(AsRef::as_ref) {
                let _ = <&std::fs::File>::write(&mut door, b"0");
            }
            if let Some(mask) = &affinity {
                // It fails if the processors have been taken away, and an unbound job beats none.
                let _ = sched_setaffinity(None, mask);
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(enter) };
    }

    /// How soon to [ask again](Fence::is_out_of_memory), if the job has a limit on memory.
    pub fn patience(&self) -> Option<Duration> {
        self.limit_bytes
            .map(|_| self.memory_cgroup().map_or(self.watch.pause(), |_| CGROUP_PATIENCE))
    }

    /// Whether the job has ever passed its limit on memory. The caller then ends it.
    ///
    /// Where no cgroup keeps the job's peak, each call is also a sample for it, with or without a limit.
    pub fn is_out_of_memory(&mut self) -> bool {
        let limit_bytes = self.limit_bytes.unwrap_or(u64::MAX);
        self.is_out_of_memory |= match self.memory_cgroup() {
            Some(cgroup) if cgroup.has_killed_for(limit_bytes) => true,
            Some(cgroup) if !cgroup.is_empty() && cgroup.peak_memory_bytes().is_some() => false,
            _ => self.watch.finds_over(limit_bytes),
        };
        self.is_out_of_memory
    }

    /// The job's processes, without muster's own.
    pub fn processes(&self) -> Vec<Process> {
        family::processes_beneath(rustix::process::getpid())
    }

    /// Sends `signal` to each rank's process group.
    pub fn signal_ranks(&self, signal: i32) {
        for rank in family::members().iter().filter(|member| member.is_rank) {
            // SAFETY: it touches no memory. The rank leads the group, so its id is above 1.
            unsafe { libc::killpg(rank.id.as_raw_pid(), signal) };
        }
    }

    /// Collects a child that has ended, if one has.
    pub fn collect(&mut self) -> Option<(Pid, ExitStatus)> {
        // SAFETY: the status and the record are plain integers, which the call fills.
        let (child, status, usage) = unsafe {
            let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
            (libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage), status, usage)
        };
        self.largest_bytes = self.largest_bytes.max(usage.ru_maxrss as u64 * 1024);
        Some((Pid::from_raw(child.max(0))?, ExitStatus::from_raw(status)))
    }

    /// Kills and collects all descendants, removes the cgroups, and says what the job used.
    pub fn clear(mut self) -> Usage {
        muster_agent::kill_descendants_with(|| self.collect().is_some());
        let collected = usage_of_children();
        let counted = self.memory_cgroup().and_then(Cgroup::peak_memory_bytes);
        // The kernel's peak is of all children ever, so it is this job's only if it has risen.
        let risen =
            Some(collected.peak_memory_bytes).filter(|&it| it > self.earlier.peak_memory_bytes);
        let seen = risen.unwrap_or(self.largest_bytes).max(self.watch.peak_bytes());
        self.cgroups.iter().for_each(|cgroup| destroy(cgroup.version, &cgroup.folder));
        Usage {
            cpu_seconds: collected.cpu_seconds - self.earlier.cpu_seconds,
            peak_memory_bytes: counted.filter(|&bytes| bytes > 0).unwrap_or(seen),
        }
    }

    fn memory_cgroup(&self) -> Option<&Cgroup> {
        self.cgroups.get(self.memory_cgroup?)
    }
}

/// Of all descendants that have been collected. The memory is that of the largest one.
fn usage_of_children() -> Usage {
    // SAFETY: the record is plain integers, which the call fills.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Usage {
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_memory_bytes: usage.ru_maxrss as u64 * 1024,
    }
}
