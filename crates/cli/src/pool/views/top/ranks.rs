//! What each rank of one job is doing.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use muster_pool::{NodeCalls, Pool};
use muster_sched::Endpoint;

use crate::pool::views::entries::ProcessEntry;
use crate::pool::views::inquiry::Census;

/// A job, and the nodes to ask about it.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub job: String,
    pub nodes: Vec<Endpoint>,
}

#[derive(Default)]
pub struct Sample {
    pub job: String,
    pub ranks: Vec<Rank>,
    pub silent_nodes: Vec<String>,
}

/// With all the processes that it has started.
pub struct Rank {
    pub number: u32,
    pub cpu_percent: f64,
    pub memory_bytes: u64,
    /// The one that has used most of a processor lately.
    pub busiest: ProcessEntry,
}

/// Each process's processor time and age at the last sample, by its node and id.
#[derive(Default)]
pub struct Meter(HashMap<(String, u32), (f64, f64)>);

pub struct RankWatch {
    calls: NodeCalls,
    meter: Meter,
}

impl RankWatch {
    pub fn new(pool: &Pool) -> Result<RankWatch> {
        Ok(RankWatch { calls: pool.call_nodes()?, meter: Meter::default() })
    }

    pub fn sample(&mut self, target: &Target) -> Result<Sample> {
        let Census { mut processes, silent_nodes } = Census::take(&mut self.calls, &target.nodes)?;
        processes.retain(|process| process.job == target.job);
        Ok(Sample {
            job: target.job.clone(),
            ranks: self.meter.read(processes),
            silent_nodes: silent_nodes.into_iter().map(|node| node.name).collect(),
        })
    }
}

impl Meter {
    /// Times are the node's own, so a slow answer skews nothing. A new process counts from its start.
    pub fn read(&mut self, processes: Vec<ProcessEntry>) -> Vec<Rank> {
        let earlier = std::mem::take(&mut self.0);
        let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for process in processes {
            let Some(number) = process.rank else { continue };
            let key = (process.node.clone(), process.pid);
            let (cpu_seconds, age_seconds) = (process.cpu_seconds, process.elapsed_seconds);
            let last = earlier.get(&key).filter(|it| it.0 <= cpu_seconds && it.1 < age_seconds);
            let (last_cpu_seconds, last_age_seconds) = last.copied().unwrap_or_default();
            let share = (cpu_seconds - last_cpu_seconds) / (age_seconds - last_age_seconds);
            let percent = if share.is_finite() { 100.0 * share } else { 0.0 };
            // Spawned jobs count their ranks from 0 again.
            families.entry((number, key.0.clone())).or_default().push((percent, process));
            self.0.insert(key, (cpu_seconds, age_seconds));
        }
        let rank = |((number, _), family): (_, Vec<(f64, ProcessEntry)>)| {
            Some(Rank {
                number,
                cpu_percent: family.iter().map(|(percent, _)| percent).sum(),
                memory_bytes: family.iter().map(|(_, process)| process.memory_bytes).sum(),
                busiest: family.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?.1,
            })
        };
        families.into_iter().filter_map(rank).collect()
    }
}
