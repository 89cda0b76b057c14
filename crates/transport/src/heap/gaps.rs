//! The unused stretches of a range of numbers. Pure.

use std::collections::{BTreeMap, BTreeSet};

/// Hands out the shortest stretch that fits, and joins those that come back.
#[derive(Default)]
pub struct Gaps {
    lengths_by_start: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
}

impl Gaps {
    /// The start of `length` numbers, which is a multiple of `alignment`. Every start and length so
    /// far must have been a multiple of `grain`.
    pub fn take(&mut self, length: u64, alignment: u64, grain: u64) -> Option<u64> {
        let enough = length.checked_add(alignment.saturating_sub(grain))?;
        let &(gap_length, gap_start) = self.by_length.range((enough, 0)..).next()?;
        self.remove(gap_start, gap_length);
        let start = gap_start.next_multiple_of(alignment);
        self.insert(gap_start, start - gap_start);
        self.insert(start + length, gap_start + gap_length - start - length);
        Some(start)
    }

    pub fn give(&mut self, mut start: u64, mut length: u64) {
        if let Some(&after) = self.lengths_by_start.get(&(start + length)) {
            self.remove(start + length, after);
            length += after;
        }
        let before = self.lengths_by_start.range(..start).next_back();
        if let Some((&first, &before)) = before.filter(|&(first, before)| first + before == start) {
            self.remove(first, before);
            (start, length) = (first, before + length);
        }
        self.insert(start, length);
    }

    pub fn longest(&self) -> u64 {
        self.by_length.last().map_or(0, |&(length, _)| length)
    }

    fn insert(&mut self, start: u64, length: u64) {
        if length > 0 {
            self.lengths_by_start.insert(start, length);
            self.by_length.insert((length, start));
        }
    }

    fn remove(&mut self, start: u64, length: u64) {
        self.lengths_by_start.remove(&start);
        self.by_length.remove(&(length, start));
    }
}

#[cfg(test)]
mod tests {
    use super::Gaps;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn stretches_are_aligned_and_apart_and_join_again(
            steps in prop::collection::vec((1..40u64, 2..8u32, any::<Option<u8>>()), 0..60)
        ) {
            let (mut gaps, mut taken) = (Gaps::default(), Vec::<(u64, u64)>::new());
            gaps.give(4, 2000);
            for (grains, shift, returned) in steps {
                let length = grains * 4;
                if let Some(start) = gaps.take(length, 1 << shift, 4) {
                    prop_assert!(start % (1 << shift) == 0 && start >= 4 && start + length <= 2004);
                    prop_assert!(taken.iter().all(|&(at, n)| at + n <= start || start + length <= at));
                    taken.push((start, length));
                }
                if let Some(index) = returned.filter(|_| !taken.is_empty()) {
                    let (start, length) = taken.swap_remove(usize::from(index) % taken.len());
                    gaps.give(start, length);
                }
            }
            taken.into_iter().for_each(|(start, length)| gaps.give(start, length));
            prop_assert_eq!(gaps.longest(), 2000);
        }
    }
}
