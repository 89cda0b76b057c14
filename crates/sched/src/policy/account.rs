//! What one user has had of the machines lately, and how long that user's jobs take.

use std::collections::VecDeque;
use std::f64::consts::LN_2;

use super::lanes::Shape;

/// Usage counts for half after a day.
const HALF_LIFE_MS: f64 = 86_400_000.0;

/// A slot counts for this long as soon as it is taken, so that users take turns within one pass.
const DEPOSIT_MS: f64 = 1000.0;

/// How many of a user's ended jobs are kept.
const REMEMBERED: usize = 16;

/// How many of those a prediction goes by.
const CONSULTED: usize = 3;

/// No job is ranked as shorter than this: nobody minds the difference.
pub const SHORT_MS: u64 = 10_000;

#[derive(Default)]
pub struct Account {
    /// In slot-milliseconds, as of `settled_at_ms`.
    usage: f64,
    settled_at_ms: u64,
    slots: u64,
    /// The latest is first.
    history: VecDeque<(Shape, u64)>,
    /// When a job of this user's last started because it was overdue.
    pub rescued_at_ms: Option<u64>,
}

/// How long a job should run, going by its user's last ones.
pub struct Prediction {
    /// Their harmonic mean, since a wait matters in inverse proportion to the run.
    pub typical_ms: f64,
    pub longest_ms: u64,
}

impl Account {
    pub fn take(&mut self, slots: u64, at_ms: u64) {
        self.settle(at_ms);
        // An adopted job may have started before the last settlement.
        self.usage += accrued(slots, decay(self.settled_at_ms - at_ms));
        self.slots = self.slots.saturating_add(slots);
    }

    pub fn release(&mut self, slots: u64, now_ms: u64) {
        self.settle(now_ms);
        self.slots = self.slots.saturating_sub(slots);
    }

    /// In slot-milliseconds, of which the older count for less.
    pub fn usage(&self, now_ms: u64) -> f64 {
        self.spent(now_ms) + self.slots as f64 * DEPOSIT_MS
    }

    /// A number that orders users by their usage, and that decay does not change.
    pub fn standing(&self) -> u64 {
        let usage = self.usage(self.settled_at_ms);
        if usage < 1.0 {
            0
        } else {
            self.settled_at_ms.saturating_add((usage.log2() * HALF_LIFE_MS) as u64)
        }
    }

    pub fn remember(&mut self, shape: Shape, run_ms: u64) {
        self.history.truncate(REMEMBERED - 1);
        self.history.push_front((shape, run_ms));
    }

    /// It goes by the jobs that are most like this one: in limit and size, else in limit, else any.
    pub fn predict(&self, shape: &Shape) -> Option<Prediction> {
        let likeness = |past: &Shape| (past.limit_ms == shape.limit_ms, past.slots == shape.slots);
        let best = self.history.iter().map(|(past, _)| likeness(past)).max()?;
        let alike = self.history.iter().filter(|(past, _)| likeness(past) == best);
        let (mut count, mut rate, mut longest_ms) = (0.0, 0.0, 0);
        for &(_, run_ms) in alike.take(CONSULTED) {
            let run_ms = run_ms.min(shape.limit_ms.unwrap_or(u64::MAX));
            count += 1.0;
            rate += 1.0 / run_ms.max(SHORT_MS) as f64;
            longest_ms = longest_ms.max(run_ms);
        }
        Some(Prediction { typical_ms: count / rate, longest_ms })
    }

    fn spent(&self, now_ms: u64) -> f64 {
        let decay = decay(now_ms.saturating_sub(self.settled_at_ms));
        self.usage * decay + accrued(self.slots, decay)
    }

    fn settle(&mut self, now_ms: u64) {
        self.usage = self.spent(now_ms);
        self.settled_at_ms = self.settled_at_ms.max(now_ms);
    }
}

fn decay(elapsed_ms: u64) -> f64 {
    (-(elapsed_ms as f64) / HALF_LIFE_MS).exp2()
}

/// The usage of `slots` that were held for as long as gives this `decay`.
fn accrued(slots: u64, decay: f64) -> f64 {
    slots as f64 * (1.0 - decay) * HALF_LIFE_MS / LN_2
}
