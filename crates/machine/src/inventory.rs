//! What a machine has, and how much of it is free.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use muster_cluster::{Inventory, Load};
use rustix::fs::statvfs;
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::cgroup::{Controller, Membership, Version};
use crate::gpus;
use crate::kernel_files::{amount, read, read_number};

/// What this process may use of its machine. `means` is left at its default.
///
/// `scratch` is by default `$TMPDIR`, or else `/tmp`.
pub fn inventory(scratch: Option<&Path>) -> Inventory {
    let root = Path::new("/");
    let named = std::env::var_os("TMPDIR").filter(|name| !name.is_empty());
    let scratch = scratch.or(named.as_deref().map(Path::new)).unwrap_or(Path::new("/tmp"));
    let usable_count = muster_agent::cpu_count();
    let allowed = match sched_getaffinity(None) {
        Ok(mask) => (0..CpuSet::MAX_CPU as u32).filter(|&cpu| mask.is_set(cpu as usize)).collect(),
        Err(_) => Vec::from_iter(0..usable_count),
    };
    let (cpus, cores) = order_cpus(root, &allowed, usable_count as usize);
    Inventory {
        architecture: muster_prefix::own_architecture().to_string(),
        system: system_name(root),
        kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
        cpus,
        cores,
        memory_bytes: Memory::locate(root).measure().total_bytes,
        scratch: scratch.to_string_lossy().into_owned(),
        scratch_bytes: statvfs(scratch).map_or(0, |it| it.f_blocks.saturating_mul(it.f_frsize)),
        gpus: gpus::discover(),
        ..Inventory::default()
    }
}

/// How busy the machine is now. It reads a handful of small files.
pub fn load(scratch: &Path) -> Load {
    static MEMORY: OnceLock<Memory> = OnceLock::new();
    let averages = read("/proc/loadavg");
    let mut averages = averages.split(' ').map(|word| word.parse().unwrap_or(0.0));
    let memory = MEMORY.get_or_init(|| Memory::locate(Path::new("/")));
    Load {
        averages: std::array::from_fn(|_| averages.next().unwrap_or(0.0)),
        free_memory_bytes: memory.measure().free_bytes,
        free_scratch_bytes: statvfs(scratch)
            .map_or(0, |it| it.f_bavail.saturating_mul(it.f_frsize)),
    }
}

/// The first `most` of `allowed` in the order of [`Inventory::cpus`], and the count of their cores.
fn order_cpus(root: &Path, allowed: &[u32], most: usize) -> (Vec<u32>, u32) {
    let mut threads_seen: HashMap<String, u32> = HashMap::new();
    let place = |&cpu: &u32| {
        let topology = root.join(format!("sys/devices/system/cpu/cpu{cpu}/topology"));
        let siblings =
            Some(read(topology.join("thread_siblings_list"))).filter(|it| !it.is_empty());
        let seen =
            siblings.map(|core| *threads_seen.entry(core).and_modify(|n| *n += 1).or_insert(0));
        (seen.unwrap_or(0), read_number(topology.join("physical_package_id")), cpu)
    };
    let mut places: Vec<_> = allowed.iter().map(place).collect();
    places.sort_unstable();
    places.truncate(most);
    let cores = places.iter().filter(|&&(thread, ..)| thread == 0).count();
    (places.into_iter().map(|(.., cpu)| cpu).collect(), cores as u32)
}

/// By os-release(5), whose values are quoted as for a shell.
fn system_name(root: &Path) -> String {
    let mut files = ["etc/os-release", "usr/lib/os-release"].map(|it| root.join(it)).into_iter();
    let text = files.find(|file| file.exists()).map(read).unwrap_or_default();
    let value = |key| {
        let mut lines = text.trim_start_matches('\u{feff}').lines().rev();
        let value = lines.find_map(|line| line.trim().strip_prefix(key))?;
        let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        let value = unquoted('"').or(unquoted('\'')).unwrap_or(value);
        Some(value.replace(|it: char| it == '\\' || it.is_control(), ""))
            .filter(|it| !it.is_empty())
    };
    value("PRETTY_NAME=").or_else(|| value("NAME=")).unwrap_or_else(|| "Linux".to_owned())
}

/// Where this process's memory is accounted for.
struct Memory {
    summary: PathBuf,
    /// Its cgroup and those above, any of which may have a limit.
    cgroups: Vec<(Version, PathBuf)>,
}

#[derive(Debug, PartialEq)]
struct Room {
    total_bytes: u64,
    free_bytes: u64,
}

impl Memory {
    fn locate(root: &Path) -> Memory {
        let own = Membership::read(root, Controller::Memory);
        let cgroups = own.iter().flat_map(|own| own.lineage().map(|it| (own.version, it.into())));
        Memory { summary: root.join("proc/meminfo"), cgroups: cgroups.collect() }
    }

    fn measure(&self) -> Room {
        let summary = read(&self.summary);
        let machine_bytes = amount(&summary, "MemTotal").unwrap_or(0);
        let free_bytes = amount(&summary, "MemAvailable").unwrap_or(0);
        let mut room = Room { total_bytes: machine_bytes, free_bytes };
        for (version, folder) in &self.cgroups {
            let limit = read_number(folder.join(version.memory_limit_file()));
            let Some(limit) = limit.filter(|&limit| limit < machine_bytes) else { continue };
            let (usage, prefix) = match version {
                Version::V1 => ("memory.usage_in_bytes", "total_"),
                Version::V2 => ("memory.current", ""),
            };
            let details = read(folder.join("memory.stat"));
            let cache = ["active_file", "inactive_file"].iter();
            let cache = cache.filter_map(|key| amount(&details, &format!("{prefix}{key}"))).sum();
            let used = read_number(folder.join(usage)).unwrap_or(0).saturating_sub(cache);
            room.total_bytes = room.total_bytes.min(limit);
            room.free_bytes = room.free_bytes.min(limit.saturating_sub(used));
        }
        room
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel_files::tree;

    const SUMMARY: (&str, &str) = ("proc/meminfo", "MemTotal:   16 kB\nMemAvailable:   8 kB\n");

    #[test]
    fn one_thread_of_each_core_comes_first_and_sockets_stay_together() {
        // Even and odd processors lie in different sockets, and a core's threads are four apart.
        let files = (0..8).flat_map(|cpu| {
            let file = |name| format!("sys/devices/system/cpu/cpu{cpu}/topology/{name}");
            [
                (file("thread_siblings_list"), format!("{},{}\n", cpu % 4, cpu % 4 + 4)),
                (file("physical_package_id"), format!("{}\n", cpu % 2)),
            ]
        });
        let root = tree(&Vec::from_iter(files));
        let all = Vec::from_iter(0..8);
        assert_eq!(order_cpus(root.path(), &all, 8), (vec![0, 2, 1, 3, 4, 6, 5, 7], 4));
        assert_eq!(order_cpus(root.path(), &[1, 5, 6], 8), (vec![6, 1, 5], 2));
        assert_eq!(order_cpus(root.path(), &all, 2), (vec![0, 2], 2), "a quota of two");
        assert_eq!(order_cpus(root.path(), &[8, 9], 8), (vec![8, 9], 2), "nothing in sysfs");
    }

    #[test]
    fn the_tightest_limit_above_counts_and_cache_is_free() {
        let root = tree(&[
            SUMMARY,
            ("proc/self/cgroup", "0::/box/inner\n"),
            ("proc/self/mountinfo", "1 0 0:1 / /cg rw - cgroup2 cgroup2 rw\n"),
            ("cg/box/inner/memory.max", "max\n"),
            ("cg/box/memory.max", "4000\n"),
            ("cg/box/memory.current", "3000\n"),
            ("cg/box/memory.stat", "anon 2300\ninactive_file 500\nactive_file 200\n"),
        ]);
        let room = Memory::locate(root.path()).measure();
        assert_eq!(room, Room { total_bytes: 4000, free_bytes: 1700 });
    }

    #[test]
    fn a_limit_beyond_the_machine_is_none() {
        let root = tree(&[
            SUMMARY,
            ("proc/self/cgroup", "3:memory:/\n"),
            ("proc/self/mountinfo", "1 0 0:1 / /cg rw - cgroup cgroup rw,memory\n"),
            ("cg/memory.limit_in_bytes", "9223372036854771712\n"),
        ]);
        let room = Memory::locate(root.path()).measure();
        assert_eq!(room, Room { total_bytes: 16384, free_bytes: 8192 });
    }

    #[test]
    fn the_system_is_named_however_its_file_was_saved() {
        for (file, text, name) in [
            ("etc/os-release", "NAME=A\nPRETTY_NAME=\"A 1 (\\\"b\\\")\"\n", "A 1 (\"b\")"),
            ("etc/os-release", "\u{feff}PRETTY_NAME='A 2' \r\n\r\n", "A 2"),
            ("usr/lib/os-release", "PRETTY_NAME=\"\"\nNAME=A", "A"),
            ("other", "", "Linux"),
        ] {
            assert_eq!(system_name(tree(&[(file, text)]).path()), name);
        }
    }
}
