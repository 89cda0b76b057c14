//! Numbers that follow from a seed.

use std::ops::Range;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u64) -> Random {
        let spread = [1_u64, 2].map(|it| (seed + it).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let bytes = spread.map(u64::to_le_bytes).concat();
        Random(TestRng::from_seed(RngAlgorithm::XorShift, &bytes))
    }

    pub fn within(&mut self, range: Range<u64>) -> u64 {
        range.start + self.0.next_u64() % (range.end - range.start)
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.within(0..end as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<Item: Clone>(&mut self, items: &[Item]) -> Item {
        items[self.below(items.len())].clone()
    }
}
