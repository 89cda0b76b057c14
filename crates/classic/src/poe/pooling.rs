//! What the settings ask of a pool. IBM's pools are its partitions.

use std::time::Duration;

use super::{Counts, HostList, Request, Sharing};

/// Consecutive tasks, for any nodes of one partition.
#[derive(Debug, PartialEq, Eq)]
pub struct Batch<'a> {
    /// Without this, the usual one.
    pub partition: Option<&'a str>,
    /// How many there are.
    pub tasks: u32,
    /// How many nodes share them evenly, if that is said.
    pub nodes: Option<u32>,
}

impl Counts {
    /// Each task goes to the partition in its place, and the last supplies the rest. With a number
    /// of nodes, a node is from the partition of its first task.
    pub fn batches(self, partitions: &[String]) -> Vec<Batch<'_>> {
        let tasks = self.tasks.unwrap_or(1);
        let each = self.nodes.map_or(1, |nodes| tasks / nodes);
        let of_task = |task| partitions.get(task).or(partitions.last()).map(String::as_str);
        let units = Vec::from_iter((0..tasks as usize).step_by(each as usize).map(of_task));
        let runs = units.chunk_by(PartialEq::eq).map(|alike| (alike[0], alike.len() as u32));
        runs.map(|(partition, count)| Batch {
            partition,
            tasks: count * each,
            nodes: self.nodes.and(Some(count)),
        })
        .collect()
    }
}

impl Request {
    /// How long a job that does not fit waits. [`Duration::MAX`] is for ever.
    pub fn patience(&self) -> Option<Duration> {
        if self.is("MP_RETRY", "wait") {
            return Some(Duration::MAX);
        }
        let period: u64 = self.parsed("MP_RETRY")?;
        let seconds = period.saturating_mul(self.parsed("MP_RETRYCOUNT").unwrap_or(1));
        (seconds > 0).then(|| Duration::from_secs(seconds))
    }

    /// Whether any of so many tasks wants its node for the job alone. A line's columns beat the
    /// variables.
    ///
    /// POE's defaults under `MP_EUILIB=us` were for a switch that served one job at a time, and
    /// would have a job of one task wait for an empty node. So only what is written counts.
    pub fn is_exclusive(&self, list: Option<&HostList>, tasks: u32) -> bool {
        let says = |variable, word| self.get(variable).map(|_| self.is(variable, word));
        let wants = |line: &Sharing| {
            let cpu = line.has_own_cpu.or(says("MP_CPU_USE", "unique"));
            cpu.or(line.has_own_adapter).or(says("MP_ADAPTER_USE", "dedicated")) == Some(true)
        };
        match list {
            Some(list) => list.sharing.iter().take(tasks as usize).any(wants),
            None => wants(&Sharing::default()),
        }
    }
}
