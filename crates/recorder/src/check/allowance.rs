//! Keeps the work that grows with a buffer's size to a small part of the run.

use crate::clock::Clock;

/// Work is earned by running so many times as long. A buffer that is read is read again later.
const WORK_FACTOR: u64 = 16;
/// A rank that has long had no such work has earned no more than in this time.
const MAX_CREDIT_NS: u64 = 100_000_000;

#[derive(Clone, Copy)]
pub enum Chore {
    Compare,
    Read,
}

#[derive(Default)]
pub struct Allowance {
    clock: Clock,
    /// When the work so far will have been earned.
    earned_at_ns: u64,
    /// By site and chore. The first time is always allowed, so that a mistake that is always made is always found.
    is_done: Vec<[bool; 2]>,
}

impl Allowance {
    /// Gives `None` if there has been too much of late.
    #[inline(never)]
    pub fn spend<Value>(
        &mut self,
        site: u32,
        chore: Chore,
        work: impl FnOnce() -> Value,
    ) -> Option<Value> {
        if self.is_done.len() <= site as usize {
            self.is_done.resize(site as usize + 1, [false; 2]);
        }
        let start_ns = self.clock.now_ns();
        if std::mem::replace(&mut self.is_done[site as usize][chore as usize], true)
            && start_ns < self.earned_at_ns
        {
            return None;
        }
        let value = work();
        let cost_ns = self.clock.now_ns().saturating_sub(start_ns) * WORK_FACTOR;
        self.earned_at_ns = start_ns.saturating_sub(MAX_CREDIT_NS).max(self.earned_at_ns) + cost_ns;
        Some(value)
    }
}
