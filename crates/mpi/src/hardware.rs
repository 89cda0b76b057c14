//! The parts of its host that a rank is bound within.

use crate::{Comm, Result};
use rustix::thread::{CpuSet, sched_getaffinity};
use std::fs;

/// A kind of hardware that ranks may share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// A host.
    Machine,
    /// A processor's socket.
    Package,
    /// The CPUs that are nearest to one part of the memory.
    NumaNode,
    /// A core, with all its hardware threads.
    Core,
    /// One hardware thread.
    Thread,
}

impl Resource {
    /// Every kind.
    pub const ALL: [Self; 5] =
        [Self::Machine, Self::Package, Self::NumaNode, Self::Core, Self::Thread];

    /// Its name in info objects. Programs know hwloc's names, so these are the same.
    pub fn name(self) -> &'static str {
        match self {
            Self::Machine => "hwloc://Machine",
            Self::Package => "hwloc://Package",
            Self::NumaNode => "hwloc://NUMANode",
            Self::Core => "hwloc://Core",
            Self::Thread => "hwloc://PU",
        }
    }

    /// The kind of that name.
    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name().as_bytes() == name)
    }

    /// A number, on this host, for the one instance that holds every CPU which the thread may use.
    pub fn instance(self) -> Option<i32> {
        let allowed = sched_getaffinity(None).ok()?;
        let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
        let mut instances = cpus.map(|cpu| self.instance_of(cpu));
        let first = instances.next()??;
        instances.all(|other| other == Some(first)).then_some(first)
    }

    fn instance_of(self, cpu: usize) -> Option<i32> {
        let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
        let first_listed = |file| {
            let list = fs::read_to_string(format!("{folder}/topology/{file}")).ok()?;
            list.split([',', '-', '\n']).next()?.parse().ok()
        };
        match self {
            Self::Machine => Some(0),
            Self::Package => first_listed("core_siblings_list"),
            Self::NumaNode => fs::read_dir(&folder).ok()?.find_map(|entry| {
                entry.ok()?.file_name().to_str()?.strip_prefix("node")?.parse().ok()
            }),
            Self::Core => first_listed("thread_siblings_list"),
            Self::Thread => Some(cpu as i32),
        }
    }
}

impl Comm {
    /// Puts together the ranks that are bound within one instance of `kind`. The others get nothing. Collective.
    pub fn split_by_resource(&self, kind: Resource, key: i32) -> Result<Option<Self>> {
        let instance = kind.instance();
        let host = self.split_by_host(instance.is_some(), key)?;
        host.map_or(Ok(None), |host| host.split(instance, key))
    }
}
