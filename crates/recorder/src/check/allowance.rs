//! Keeps the work that grows with a buffer's size to a small part of the run.

use crate::clock::Clock;

/// Work is earned by running so many times as long. A buffer that is read is read again later.
const WORK_FACTOR: u64 = 32;
/// A rank that has long had no such work has earned no more than in this time.
const MAX_CREDIT_NS: u64 = 200_000_000;
/// So many more are refused after a refusal, since even reading the clock takes as long as a short message.
const BLIND_REFUSALS: u32 = 3;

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
    refusals_left: u32,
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
        let is_repeat = std::mem::replace(&mut self.is_done[site as usize][chore as usize], true);
        if is_repeat && self.refusals_left > 0 {
            self.refusals_left -= 1;
            return None;
        }
        let start_ns = self.clock.now_ns();
        if is_repeat && start_ns < self.earned_at_ns {
            self.refusals_left = BLIND_REFUSALS;
            return None;
        }
        let value = work();
        let cost_ns = self.clock.now_ns().saturating_sub(start_ns) * WORK_FACTOR;
        self.earned_at_ns = start_ns.saturating_sub(MAX_CREDIT_NS).max(self.earned_at_ns) + cost_ns;
        Some(value)
    }
}
