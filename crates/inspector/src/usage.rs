//! What each rank has used, with all the processes that it has started.

use std::fs;

use muster_wire::Usage;
use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::Pid;

// Fields of proc_pid_stat(5).
const STATE: usize = 3;
/// Its own time, and that of the children that it has collected.
const TICKS: [usize; 4] = [14, 15, 16, 17];
const STARTED_AT_TICKS: usize = 22;
const RESIDENT_PAGES: usize = 24;

/// A family has the rank's own process first.
pub fn of(families: &[(u32, Vec<Pid>)]) -> Vec<Usage> {
    let uptime = fs::read_to_string("/proc/uptime").unwrap_or_default();
    let uptime_seconds = uptime.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0.0);
    let sum = |(rank, family): &(u32, Vec<Pid>)| {
        let all =
            family.iter().filter_map(|&it| read(*rank, it, (uptime_seconds * 1e3_f64) as u64));
        let all = Vec::from_iter(all);
        Some(Usage {
            cpu_ms: all.iter().map(|it| it.cpu_ms).sum(),
            memory_bytes: all.iter().map(|it| it.memory_bytes).sum(),
            age_ms: all.first()?.age_ms,
            ..all.into_iter().max_by_key(|it| it.cpu_ms)?
        })
    };
    families.iter().filter_map(sum).collect()
}

fn read(rank: u32, process: Pid, uptime_ms: u64) -> Option<Usage> {
    let record = fs::read(format!("/proc/{process}/stat")).ok()?;
    let record = String::from_utf8_lossy(&record);
    let (name, rest) = record.split_once('(')?.1.rsplit_once(')')?;
    let fields = Vec::from_iter(rest.split_whitespace());
    let number = |field: usize| fields.get(field - STATE)?.parse::<u64>().ok();
    let in_ms = |ticks| ticks * 1000 / clock_ticks_per_second();
    Some(Usage {
        rank,
        process: process.as_raw_pid() as u32,
        name: name.to_owned(),
        state: fields.first()?.chars().next()?,
        cpu_ms: in_ms(TICKS.into_iter().filter_map(number).sum()),
        age_ms: uptime_ms.saturating_sub(in_ms(number(STARTED_AT_TICKS)?)),
        memory_bytes: number(RESIDENT_PAGES)? * page_size() as u64,
    })
}
