//! Runs a trace's jobs on a machine whose slots are all alike.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Entry;
use crate::policy::{Attempt, Candidate, Floor, Policy, Scheduler};

/// A shorter job's slowdown is reckoned as if it ran for this long.
const SLOWDOWN_BOUND_MS: u64 = 10_000;

/// How a policy has done.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Outcome {
    /// How many jobs fitted the machine, and ran.
    pub jobs: usize,
    /// The mean of max(1, (wait + run) / max(10 s, run)).
    pub bounded_slowdown: f64,
    /// The longest time from a submission to its start.
    pub longest_wait_ms: u64,
}

struct Machine<'trace> {
    jobs: &'trace [Entry],
    now_ms: u64,
    total_slots: u64,
    free_slots: u64,
    /// What the reservation of this pass leaves over.
    spare_slots: u64,
    ends: BinaryHeap<Reverse<(u64, usize)>>,
    slowdowns: f64,
    outcome: Outcome,
}

/// Replays those of `jobs`, which are in the order of submission, that fit in `slots`. The policy
/// learns a job's run time only when it ends.
pub fn replay(jobs: &[Entry], slots: u64, policy: Policy) -> Outcome {
    let mut scheduler = Scheduler::new(policy);
    let mut machine = Machine {
        jobs,
        now_ms: 0,
        total_slots: slots,
        free_slots: slots,
        spare_slots: 0,
        ends: BinaryHeap::new(),
        slowdowns: 0.0,
        outcome: Outcome::default(),
    };
    let mut arrivals = jobs.iter().enumerate().filter(|(_, job)| job.slots <= slots).peekable();
    loop {
        let next_end_ms = machine.ends.peek().map(|&Reverse((end_ms, _))| end_ms);
        let next_arrival_ms = arrivals.peek().map(|(_, job)| job.submitted_ms);
        let Some(now_ms) = next_end_ms.into_iter().chain(next_arrival_ms).min() else { break };
        machine.now_ms = now_ms;
        while let Some(&Reverse((end_ms, index))) = machine.ends.peek()
            && end_ms == now_ms
        {
            machine.ends.pop();
            machine.free_slots += jobs[index].slots;
            scheduler.finish(&index, now_ms, true);
        }
        while let Some((index, job)) = arrivals.next_if(|(_, job)| job.submitted_ms == now_ms) {
            scheduler.submit(index, candidate(job));
        }
        scheduler.pass(now_ms, &mut machine);
    }
    let bounded_slowdown = machine.slowdowns / machine.outcome.jobs.max(1) as f64;
    Outcome { bounded_slowdown, ..machine.outcome }
}

fn candidate(job: &Entry) -> Candidate {
    Candidate {
        user: job.user.to_string(),
        slots: job.slots,
        limit_ms: Some(job.estimate_ms),
        since_ms: job.submitted_ms,
        class_priority: 0,
        user_priority: 50,
        kind: job.slots,
    }
}

impl Floor<usize> for Machine<'_> {
    fn total_slots(&self) -> u64 {
        self.total_slots
    }

    fn free_slots(&self) -> u64 {
        self.free_slots
    }

    fn start(&mut self, &index: &usize, outlasts: bool) -> Attempt {
        let job = self.jobs[index];
        if job.slots > self.free_slots || outlasts && job.slots > self.spare_slots {
            return Attempt::NoRoom;
        }
        self.free_slots -= job.slots;
        if outlasts {
            self.spare_slots -= job.slots;
        }
        self.ends.push(Reverse((self.now_ms.saturating_add(job.run_ms), index)));
        let wait_ms = self.now_ms - job.submitted_ms;
        let slowdown =
            (wait_ms as f64 + job.run_ms as f64) / job.run_ms.max(SLOWDOWN_BOUND_MS) as f64;
        self.slowdowns += slowdown.max(1.0);
        self.outcome.jobs += 1;
        self.outcome.longest_wait_ms = self.outcome.longest_wait_ms.max(wait_ms);
        Attempt::Started(job.slots)
    }

    fn reserve(&mut self, &index: &usize, running: &[usize]) -> Option<usize> {
        let (mut slots, mut ended) = (self.free_slots, 0);
        while slots < self.jobs[index].slots {
            slots += self.jobs[*running.get(ended)?].slots;
            ended += 1;
        }
        self.spare_slots = slots - self.jobs[index].slots;
        Some(ended)
    }
}
