//! What each host did while the run lasted.

use std::collections::HashSet;

use muster_trace_file::{Agent, Vitals};

use super::{Host, seconds};
use crate::{Clock, Run};

/// A host's first agent speaks for those of spawned jobs.
pub fn summarise(run: &Run) -> Vec<Host> {
    let mut agents = Vec::from_iter(run.trace.agents.iter().zip(&run.clocks));
    agents.sort_by_key(|(it, _)| (it.info.job, it.info.ranks.first()));
    let mut seen = HashSet::new();
    agents
        .into_iter()
        .filter(|(it, _)| seen.insert(&it.info.host))
        .filter_map(|(agent, clock)| of_agent(agent, clock))
        .collect()
}

fn of_agent(agent: &Agent, clock: &Clock) -> Option<Host> {
    let (first, last) = (agent.vitals.first()?, agent.vitals.last()?);
    let rise = |field: fn(&Vitals) -> u64| field(last).saturating_sub(field(first));
    Some(Host {
        name: agent.info.host.clone(),
        busy_share: last.busy_share_since(first),
        peak_memory_bytes: agent.vitals.iter().map(|it| it.used_memory_bytes).max()?,
        page_faults: rise(|it| it.page_faults),
        major_page_faults: rise(|it| it.major_page_faults),
        context_switches: rise(|it| it.context_switches),
        received_bytes: rise(|it| it.received_bytes),
        sent_bytes: rise(|it| it.sent_bytes),
        read_bytes: rise(|it| it.read_bytes),
        written_bytes: rise(|it| it.written_bytes),
        clock_drift_ppm: clock.drift * 1e6,
        clock_error_seconds: seconds(clock.error_ns),
    })
}
