//! Ties ranks to processors, in a way that leaves room for other jobs.
//!
//! A job claims a core for each thread that it will run. A claim is a socket bound to a name in
//! the abstract namespace: only one process of any user can hold it, it ends with its holder, and
//! it is no file. The socket never listens, so nothing can connect to it.

mod plan;
mod topology;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;

use muster_job::Binding;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, socket_with};
use rustix::thread::CpuSet;

use plan::Request;
use topology::{Cpu, Topology};

/// The processors of each rank, and the claims that keep other jobs from counting on them.
#[derive(Default)]
pub struct Bindings {
    masks: Vec<CpuSet>,
    claims: BTreeMap<Cpu, OwnedFd>,
}

impl Bindings {
    /// Where the rank at `index` may run, or `None` to leave it where the launcher may.
    pub fn cpus(&self, index: usize) -> Option<&CpuSet> {
        self.masks.get(index)
    }

    pub fn descriptor_count(&self) -> u64 {
        self.claims.len() as u64
    }
}

/// Chooses and claims processors, holding at most `max_claims` descriptors for that.
///
/// The run's other ranks on this host need room too, whether or not they have claimed any.
pub fn bind(
    binding: Binding,
    rank_count: usize,
    thread_count: usize,
    neighbour_count: usize,
    max_claims: u64,
) -> Bindings {
    // The share of a single rank is everything, so there is no need to look.
    if binding == Binding::None || (binding == Binding::Auto && rank_count == 1) {
        return Bindings::default();
    }
    let thread_count =
        if let Binding::Cores(count) = binding { count as usize } else { thread_count };
    let Some(topology) = Topology::read() else { return Bindings::default() };
    // This counts the inherited mask and the quota of either version of cgroups.
    let usable_cpus = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
    let usable_cpus = usable_cpus.saturating_sub(neighbour_count.saturating_mul(thread_count));
    let request = Request { binding, rank_count, thread_count, usable_cpus };

    let (mut claims, mut taken) = (BTreeMap::new(), BTreeSet::new());
    // A round that does not succeed learns of a core that is taken, so the rounds come to an end.
    'planning: while let Some(plan) = plan::plan(&topology, &taken, &request) {
        claims.retain(|cpu, _| plan.claims.contains(cpu));
        for &cpu in plan.claims.iter().take(max_claims as usize) {
            if let Entry::Vacant(entry) = claims.entry(cpu) {
                let Some(socket) = claim_cpu(cpu) else {
                    taken.insert(cpu);
                    continue 'planning;
                };
                entry.insert(socket);
            }
        }
        return Bindings { masks: plan.masks.iter().map(|cpus| mask_of(cpus)).collect(), claims };
    }
    Bindings::default()
}

/// Tells other jobs on this machine not to count on `cpu`, unless one has said so first.
pub fn claim_cpu(cpu: Cpu) -> Option<OwnedFd> {
    claim_name(&format!("muster/cpu/{cpu}"))
}

/// Holds `name` on this machine, unless another process does.
pub fn claim_name(name: &str) -> Option<OwnedFd> {
    let name = SocketAddrUnix::new_abstract_name(name.as_bytes()).ok()?;
    let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None);
    socket.ok().filter(|socket| rustix::net::bind(socket, &name).is_ok())
}

fn mask_of(cpus: &[Cpu]) -> CpuSet {
    let mut mask = CpuSet::new();
    cpus.iter().for_each(|&cpu| mask.set(cpu));
    mask
}
