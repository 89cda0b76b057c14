//! One job's cgroup in one hierarchy.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::device_filter::{self, Device};
use super::{Version, unified};
use crate::kernel_files::{amount, folders_in, read, read_number, write};

/// Longer than this, and what is left is stuck in the kernel.
const DYING_TIME: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// A cgroup that this process made.
#[derive(Debug)]
pub struct Cgroup {
    pub version: Version,
    pub folder: PathBuf,
    /// A process with one thread joins by writing `0` to it.
    pub door: Arc<File>,
}

impl Cgroup {
    /// Makes a child of `parent`.
    ///
    /// To move a whole process the kernel waits for an RCU grace period, which is many
    /// milliseconds; a thread moves itself at once. Version 2 lets it only into a threaded cgroup
    /// beneath its own, and such a cgroup cannot limit memory.
    pub fn make(
        version: Version,
        parent: &Path,
        name: &str,
        for_memory: bool,
    ) -> io::Result<Cgroup> {
        let is_threaded = version == Version::V2 && !for_memory;
        let folder =
            if is_threaded { parent.join(unified::LEAF) } else { parent.into() }.join(name);
        // An empty one may remain from a crash.
        let _ = std::fs::remove_dir(&folder);
        std::fs::create_dir(&folder)?;
        let open = || {
            if is_threaded {
                write(folder.join("cgroup.type"), "threaded")?;
            }
            let takes_threads = version == Version::V1 || is_threaded;
            let door = if takes_threads { version.threads_file() } else { "cgroup.procs" };
            File::options().write(true).open(folder.join(door))
        };
        let door = open().inspect_err(|_| drop(std::fs::remove_dir(&folder)))?;
        Ok(Cgroup { version, folder, door: door.into() })
    }

    pub fn limit_cpus(&self, cpus: &[u32]) -> io::Result<()> {
        if self.version == Version::V1 {
            // It admits nobody until it has memory nodes.
            self.set("cpuset.mems", read(self.folder.with_file_name("cpuset.mems")))?;
        }
        self.set("cpuset.cpus", Vec::from_iter(cpus.iter().map(u32::to_string)).join(","))
    }

    /// Swap gives a job no more than this.
    pub fn limit_memory(&self, bytes: u64) -> io::Result<()> {
        self.set(self.version.memory_limit_file(), bytes)?;
        // The files for swap exist only where the kernel accounts for it.
        let _ = match self.version {
            Version::V1 => {
                // A parent's order to freeze rather than kill is inherited.
                let _ = self.set("memory.oom_control", 0);
                let together = self.set("memory.memsw.limit_in_bytes", bytes);
                together.or_else(|_| self.set("memory.swappiness", 0))
            }
            Version::V2 => self.set("memory.swap.max", 0),
        };
        Ok(())
    }

    pub fn deny(&self, devices: &[Device]) -> io::Result<()> {
        match self.version {
            Version::V1 => devices.iter().try_for_each(|Device { major, minor }| {
                self.set("devices.deny", format!("c {major}:{minor} rwm"))
            }),
            Version::V2 => device_filter::attach(&self.folder, devices),
        }
    }

    /// The kernel counts a kill before it sends the signal, so this knows of any that was seen.
    ///
    /// It also counts those made because the whole machine ran short, which are not the job's fault.
    pub fn has_killed_for(&self, limit_bytes: u64) -> bool {
        let has = |file, event| amount(&read(self.folder.join(file)), event).is_some_and(|n| n > 0);
        match self.version {
            Version::V1 => {
                has("memory.oom_control", "oom_kill")
                    && self.peak_memory_bytes().is_some_and(|peak| peak >= limit_bytes / 8 * 7)
            }
            Version::V2 => has("memory.events", "oom_kill") && has("memory.events", "oom"),
        }
    }

    /// Version 2 has kept it since Linux 5.19.
    pub fn peak_memory_bytes(&self) -> Option<u64> {
        let files: &[_] = match self.version {
            Version::V1 => &["memory.max_usage_in_bytes", "memory.memsw.max_usage_in_bytes"],
            Version::V2 => &["memory.peak"],
        };
        files.iter().filter_map(|file| read_number(self.folder.join(file))).max()
    }

    pub fn is_empty(&self) -> bool {
        read(self.folder.join(self.version.threads_file())).is_empty()
    }

    fn set(&self, file: &str, value: impl ToString) -> io::Result<()> {
        write(self.folder.join(file), value)
    }
}

/// Kills what is in the cgroup and in any that the job made beneath it, and removes them.
pub fn destroy(version: Version, folder: &Path) {
    let deadline = Instant::now() + DYING_TIME;
    let mut pause = FIRST_PAUSE;
    let is_busy =
        || std::fs::remove_dir(folder).is_err_and(|it| it.kind() == io::ErrorKind::ResourceBusy);
    while is_busy() && Instant::now() < deadline {
        // No fork outruns this, where the kernel has it.
        let _ = write(folder.join("cgroup.kill"), 1);
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            let threads = read(folder.join(version.threads_file()));
            for thread in threads.lines().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
                let _ = kill_process(thread, Signal::KILL);
            }
            folders.extend(folders_in(&folder).filter(|inner| std::fs::remove_dir(inner).is_err()));
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
