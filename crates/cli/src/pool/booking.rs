//! The way from any front end's ranks to the nodes of a pool that run them.

use anyhow::{Error, Result, anyhow};
use muster_classic::poe::Partition;
use muster_job::{Host, Program};
use muster_pool::Pool;
use muster_sched::Part;
use muster_tree::Settings;

use super::{Choice, Needs, lease};
use crate::hosts::{Arrangement, Machines};

/// All that a job says to a pool, but for its ranks.
pub struct Booking<'a> {
    pub pool: &'a Pool,
    pub choice: &'a Choice,
    pub needs: &'a Needs,
    /// As far as they are known.
    pub programs: &'a [Program],
    pub settings: &'a Settings,
    /// `MPI_UNIVERSE_SIZE`, if the user has said. The job holds slots for all of it.
    pub universe_size: Option<u32>,
}

impl Booking<'_> {
    /// Gets nodes for `parts`. They come in the order of their first ranks, and then the universe's.
    pub fn arrange(&self, mut parts: Vec<Part>) -> Result<Arrangement> {
        let ranks = |part: &Part| {
            part.ranks.or(part.nodes.map(|it| it.saturating_mul(part.per_node.unwrap_or(1))))
        };
        let size = parts.iter().try_fold(0_u32, |sum, it| Some(sum.saturating_add(ranks(it)?)));
        let spare = self.universe_size.zip(size).map_or(0, |(all, own)| all.saturating_sub(own));
        if spare > 0 {
            let partition = parts.last().and_then(|part| part.partition.clone());
            parts.push(Part { partition, ..Part::of(spare) });
        }
        let wishes = (self.choice, self.needs);
        let lease = lease(self.pool, wishes, parts, self.programs, self.settings)?;
        let mut placed = 0;
        let own_turns = lease.turns.iter().take_while(|(_, count)| {
            placed += count;
            size.is_none_or(|size| placed <= size)
        });
        Ok(Arrangement { shares: own_turns.copied().collect(), machines: Machines::pooled(lease) })
    }

    /// Gets exactly the nodes of `partition`, each for its tasks.
    pub fn line_up(&self, partition: &Partition) -> Result<Arrangement> {
        let part = |(host, count)| Part { only: vec![node_name(host)], ..Part::of(count) };
        let parts = partition.hosts.iter().zip(partition.shares()).map(part).collect();
        // A part with one node has one turn.
        let Arrangement { machines, shares } = self.arrange(parts)?;
        let shares = partition.tasks.iter().map(|&host| (shares[host].0, 1)).collect();
        Ok(Arrangement { machines, shares })
    }
}

/// What a pool calls `host`, if it has it.
pub fn node_name(host: &Host) -> String {
    name_in_pool(&host.to_string())
}

/// The same, for a name as it was typed.
pub fn name_in_pool(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    if name == "localhost" { muster_pool::own_host_name() } else { name }
}

/// Adds to a pool's refusal how the command that was typed can `wait` for room, and `leave` the pool.
pub fn advise(error: Error, wait: Option<&str>, leave: Option<&str>) -> Error {
    let ways = match error.downcast_ref() {
        Some(muster_pool::Error::Busy(_)) => [wait, leave],
        Some(muster_pool::Error::Dismissed(_)) | None => return error,
        Some(_) => [None, leave],
    };
    let ways = Vec::from_iter(ways.into_iter().flatten());
    if ways.is_empty() { error } else { anyhow!("{error}\n  {}", ways.join(", and ")) }
}
