//! The processors that this process may use, by socket and core.

use std::collections::BTreeSet;

use rustix::thread::{CpuSet, sched_getaffinity};

/// The kernel's number for a hardware thread.
pub type Cpu = usize;

/// The hardware threads of one core.
pub type Core = Vec<Cpu>;

/// No socket and no core in it is empty.
#[derive(Debug, PartialEq, Eq)]
pub struct Topology {
    pub sockets: Vec<Vec<Core>>,
}

impl Topology {
    /// The part of this machine that the inherited mask allows. `None` past 1024 CPUs.
    pub fn read() -> Option<Topology> {
        let mask = sched_getaffinity(None).ok()?;
        let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect();
        Some(Topology::build(allowed, |cpu, file| {
            std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}"))
                .ok()
        }))
    }

    /// Groups `allowed` by what `read` finds in a CPU's files. A CPU without them stands alone.
    fn build(allowed: BTreeSet<Cpu>, read: impl Fn(Cpu, &str) -> Option<String>) -> Topology {
        let group = |mut cpus: BTreeSet<Cpu>, file| {
            let mut groups = Vec::new();
            while let Some(first) = cpus.pop_first() {
                let list = read(first, file).unwrap_or_default();
                let siblings = parse_list(&list).filter(|sibling| cpus.remove(sibling));
                groups.push([first].into_iter().chain(siblings).collect::<Vec<_>>());
            }
            groups
        };
        // Despite its name, the first file lists the CPUs of a socket.
        let sockets = group(allowed, "core_siblings_list").into_iter();
        let cores = |socket: Vec<Cpu>| group(socket.into_iter().collect(), "thread_siblings_list");
        Topology { sockets: sockets.map(cores).collect() }
    }
}

/// Reads the kernel's form of a set, as in `0-3,8`.
fn parse_list(list: &str) -> impl Iterator<Item = Cpu> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse::<Cpu>().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_allowed_cpus_are_grouped() {
        let read = |cpu: Cpu, file: &str| match file {
            "thread_siblings_list" => Some(format!("{},{}\n", cpu % 4, cpu % 4 + 4)),
            _ => Some(if cpu % 4 < 2 { "0-1,4-5\n" } else { "2-3,6-7\n" }.to_owned()),
        };
        let topology = Topology::build([0, 1, 3, 4, 6, 7].into(), read);
        assert_eq!(topology.sockets, [vec![vec![0, 4], vec![1]], vec![vec![3, 7], vec![6]]]);
    }

    #[test]
    fn without_sysfs_each_cpu_is_a_core() {
        assert_eq!(Topology::build([2, 5].into(), |_, _| None).sockets, [[[2]], [[5]]]);
    }
}
