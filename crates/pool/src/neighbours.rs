//! Keeps a pool's jobs off the processors that others on the same machine use.

use std::os::fd::OwnedFd;

use muster_cluster::Inventory;

/// Tells the daemons of other pools on this machine that `cpu` is a job's, until it is dropped.
pub fn claim_cpu(cpu: u32) -> Option<OwnedFd> {
    muster_agent::claim_name(&format!("muster/pool-cpu/{cpu}"))
}

/// Whether another pool's job has `cpu`, or a run outside any pool.
pub fn is_cpu_taken(cpu: u32) -> bool {
    claim_cpu(cpu).is_none() || muster_agent::claim_cpu(cpu as usize).is_none()
}

/// The processors that the first job on an empty node had better pass over, if it needs `count`.
///
/// Nodes in containers see no claim of each other's, and would all begin at the machine's first
/// processor. The kernel does see them, and has just woken this process on one that was idle.
pub fn cpus_to_pass_over(inventory: &Inventory, count: u32) -> &[u32] {
    before_block(inventory, rustix::thread::sched_getcpu() as u32, count as usize)
}

/// Blocks begin at multiples of their size, and so keep to one socket as well as the first would.
fn before_block(Inventory { cpus, cores, .. }: &Inventory, cpu: u32, count: usize) -> &[u32] {
    let cores = (*cores as usize).clamp(1, cpus.len().max(1));
    let core = cpus.iter().position(|&it| it == cpu).unwrap_or(0) % cores;
    let start = core - core % count.max(1);
    &cpus[..if start + count <= cores { start } else { 0 }]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_job_gets_whole_cores_around_the_idle_one() {
        let inventory = Inventory { cpus: (0..12).collect(), cores: 6, ..Inventory::default() };
        let skipped = |cpu, count| before_block(&inventory, cpu, count).len();
        assert_eq!([skipped(5, 1), skipped(5, 2), skipped(11, 3)], [5, 4, 3]);
        assert_eq!([skipped(5, 4), skipped(5, 8), skipped(99, 1)], [0, 0, 0]);
    }
}
