//! What each user has had of a pool lately.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use muster_pool::wall_ms;
use muster_sched::JobState;
use serde::{Deserialize, Serialize};

use super::Dashboard;
use super::listings::HISTORY;
use crate::pool::views::entries::{JobEntry, time};

/// The period is cut into so many equal parts.
const PARTS: usize = 120;
const MOST_MINUTES: u64 = 366 * 24 * 60;

#[derive(Deserialize)]
pub struct Period {
    minutes: u64,
}

#[derive(Serialize)]
pub struct Usage {
    from: String,
    to: String,
    /// Whether the period may have had more jobs than were looked at.
    is_partial: bool,
    /// The heaviest first.
    users: Vec<UserUsage>,
}

#[derive(Default, Serialize)]
struct UserUsage {
    user: String,
    jobs: usize,
    failed_jobs: usize,
    slot_seconds: f64,
    /// Of the jobs that have ended.
    cpu_seconds: f64,
    waited_seconds: f64,
    /// The mean in each part of the period.
    slots: Vec<f64>,
}

impl Dashboard {
    pub(super) fn usage(&self, Period { minutes }: Period) -> Result<Usage> {
        ensure!((1..=MOST_MINUTES).contains(&minutes), "give from 1 to {MOST_MINUTES} minutes");
        let (records, to_ms) = (self.records(HISTORY)?, wall_ms());
        let from_ms = to_ms.saturating_sub(minutes * 60_000);
        let ends = Vec::from_iter(records.iter().filter_map(|it| it.ended_at_ms));
        let is_partial = ends.len() >= HISTORY && ends.iter().all(|&it| it > from_ms);
        let mut users = BTreeMap::<String, UserUsage>::new();
        for record in records {
            let end_ms = record.ended_at_ms.unwrap_or(to_ms).min(to_ms);
            let Some(start_ms) = record.job.started_at_ms.filter(|_| end_ms > from_ms) else {
                continue;
            };
            let waited_ms = start_ms.saturating_sub(record.job.submitted_at_ms);
            let job = JobEntry::new(record, to_ms);
            let own = users.entry(job.user.clone()).or_default();
            // A job that began before the period counts for its share within it.
            let inside_ms = end_ms.saturating_sub(start_ms.max(from_ms)) as f64;
            let share = inside_ms / end_ms.saturating_sub(start_ms).max(1) as f64;
            own.jobs += 1;
            own.failed_jobs +=
                usize::from(!matches!(job.state, JobState::Running | JobState::Finished));
            own.slot_seconds += f64::from(job.slots) * inside_ms / 1000.0;
            own.cpu_seconds += job.cpu_seconds.unwrap_or(0.0) * share;
            own.waited_seconds += waited_ms as f64 / 1000.0;
            let place = |ms: u64| {
                ms.saturating_sub(from_ms) as f64 * PARTS as f64 / (to_ms - from_ms) as f64
            };
            own.slots.resize(PARTS, 0.0);
            spread(&mut own.slots, place(start_ms), place(end_ms), job.slots.into());
        }
        let mut users =
            Vec::from_iter(users.into_iter().map(|(user, it)| UserUsage { user, ..it }));
        users.sort_by(|first, second| second.slot_seconds.total_cmp(&first.slot_seconds));
        Ok(Usage { from: time(from_ms), to: time(to_ms), is_partial, users })
    }
}

/// Adds `height` from `start` to `end`, which count in parts.
fn spread(parts: &mut [f64], start: f64, end: f64, height: f64) {
    for (at, part) in parts.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize) {
        *part += height * (end.min(at as f64 + 1.0) - start.max(at as f64)).max(0.0);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_job_counts_in_each_part_for_its_share_of_that_part() {
        let mut parts = [0.0; 4];
        super::spread(&mut parts, 0.5, 2.25, 4.0);
        super::spread(&mut parts, 3.25, 3.5, 4.0);
        assert_eq!(parts, [2.0, 4.0, 1.0, 1.0]);
    }
}
