//! One dimension of an array, and how its indices are dealt out.

use std::ops::Range;

/// Index `i` lies at `offset + stride × i` of a template, whose positions go round `ranks` places in blocks.
/// A place keeps its indices in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Axis {
    /// What the program calls index 0.
    pub lower: i64,
    pub extent: u64,
    pub stride: u64,
    pub offset: u64,
    pub block: u64,
    pub ranks: u32,
    /// How much a rank's number rises from one place to the next.
    pub step: u32,
    /// How many of the neighbours' elements a place keeps below its own, and above.
    pub shadow: [u64; 2],
    /// Whether the shadows at the two ends are of each other.
    pub is_periodic: bool,
}

/// Successive indices of one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Stretch {
    pub place: u32,
    pub start: u64,
    pub length: u64,
}

impl Axis {
    /// One that is not distributed.
    pub fn whole(extent: u64) -> Axis {
        let (lower, offset, shadow, is_periodic) = Default::default();
        Axis {
            lower,
            extent,
            stride: 1,
            offset,
            block: extent.max(1),
            ranks: 1,
            step: 1,
            shadow,
            is_periodic,
        }
    }

    /// The place of a rank.
    #[inline]
    pub fn place_of(&self, rank: u32) -> u32 {
        rank / self.step % self.ranks
    }

    /// The place that holds an index.
    #[inline]
    pub fn owner(&self, index: u64) -> u32 {
        match self.ranks {
            1 => 0,
            ranks => ((self.offset + self.stride * index) / self.block % u64::from(ranks)) as u32,
        }
    }

    /// How many of the indices below `index` a place holds.
    #[inline]
    pub fn count_below(&self, index: u64, place: u32) -> u64 {
        let (round, first) = (self.block * u64::from(self.ranks), self.block * u64::from(place));
        let positions_below = |end: u64| {
            end / round * self.block + (end % round).saturating_sub(first).min(self.block)
        };
        // A position is the place's if its block's start and its end have come round unequally often.
        let laps = |start: u64| floor_sum(index, round, self.stride, self.offset + round - start);
        match self.stride {
            _ if self.ranks == 1 => index,
            1 => positions_below(self.offset + index) - positions_below(self.offset),
            _ => (laps(first) - laps(first + self.block)) as u64,
        }
    }

    /// How many it holds in all.
    pub fn count(&self, place: u32) -> u64 {
        self.count_below(self.extent, place)
    }

    /// Where an index lies among its owner's.
    #[inline]
    pub fn local(&self, index: u64) -> u64 {
        self.count_below(index, self.owner(index))
    }

    /// The same for many indices, with each one's owner. It divides as seldom as it can.
    pub fn locator(&self) -> impl Fn(u64) -> (u32, u64) + use<> {
        let (axis, ranks) = (*self, u64::from(self.ranks));
        let skipped = Vec::from_iter((0..axis.ranks).map(|it| axis.skipped(it)));
        move |index| match axis.stride {
            _ if ranks == 1 => (0, index),
            1 => {
                let position = axis.offset + index;
                let (block, within) = (position / axis.block, position % axis.block);
                let (round, place) =
                    if block < ranks { (0, block) } else { (block / ranks, block % ranks) };
                (place as u32, round * axis.block + within - skipped[place as usize])
            }
            _ => (axis.owner(index), axis.local(index)),
        }
    }

    /// The reverse of [`Self::local`]. The place must have so many.
    pub fn global(&self, local: u64, place: u32) -> u64 {
        if self.stride == 1 {
            let local = local + self.skipped(place);
            let block = local / self.block * u64::from(self.ranks) + u64::from(place);
            return block * self.block + local % self.block - self.offset;
        }
        let (mut low, mut high) = (0, self.extent);
        while high - low > 1 {
            let middle = low.midpoint(high);
            (low, high) = if self.count_below(middle, place) <= local {
                (middle, high)
            } else {
                (low, middle)
            };
        }
        low
    }

    /// Whether each place's indices follow each other, and the places are in order.
    pub fn is_in_blocks(&self) -> bool {
        self.ranks == 1
            || self.offset + self.stride * self.extent.saturating_sub(1)
                < self.block * u64::from(self.ranks)
    }

    /// Cuts a range wherever its owner changes.
    #[inline]
    pub fn stretches(
        &self,
        Range { mut start, end }: Range<u64>,
    ) -> impl Iterator<Item = Stretch> + use<> {
        let axis = *self;
        std::iter::from_fn(move || {
            (start < end).then(|| {
                let block = (axis.offset + axis.stride * start) / axis.block;
                let next = if axis.ranks == 1 {
                    end
                } else {
                    axis.first_from((block + 1) * axis.block).min(end)
                };
                let place = (block % u64::from(axis.ranks)) as u32;
                Stretch { place, start, length: next - std::mem::replace(&mut start, next) }
            })
        })
    }

    /// Those of one place alone, in time that does not grow with the others'.
    #[inline]
    pub fn stretches_of(
        &self,
        place: u32,
        Range { mut start, end }: Range<u64>,
    ) -> impl Iterator<Item = Range<u64>> + use<> {
        let (axis, ranks) = (*self, u64::from(self.ranks));
        std::iter::from_fn(move || {
            while start < end {
                let block = (axis.offset + axis.stride * start) / axis.block;
                let own = block + (u64::from(place) + ranks - block % ranks) % ranks;
                let first = start.max(axis.first_from(own * axis.block));
                start =
                    if ranks == 1 { end } else { axis.first_from((own + 1) * axis.block).min(end) };
                if first < start {
                    return Some(first..start);
                }
            }
            None
        })
    }

    /// Whether the two give each index to the same ranks.
    pub fn deals_like(&self, other: &Axis) -> bool {
        let terms = |it: &Axis| {
            (
                it.extent,
                (it.ranks > 1).then_some((it.stride, it.offset, it.block, it.ranks, it.step)),
            )
        };
        terms(self) == terms(other)
    }

    /// How many of a place's positions of the template lie before index 0.
    fn skipped(&self, place: u32) -> u64 {
        match self.offset {
            0 => 0,
            offset => Axis { offset: 0, stride: 1, ..*self }.count_below(offset, place),
        }
    }

    /// The first index at or past a position of the template.
    #[inline]
    fn first_from(&self, position: u64) -> u64 {
        let distance = position.saturating_sub(self.offset);
        if self.stride == 1 { distance } else { distance.div_ceil(self.stride) }
    }
}

/// The sum of `(slope × i + start) / divisor` for `i` below `count`, in the steps of Euclid's algorithm.
fn floor_sum(count: u64, divisor: u64, slope: u64, start: u64) -> u128 {
    let [mut count, mut divisor, mut slope, mut start] =
        [count, divisor, slope, start].map(u128::from);
    let mut sum = 0;
    while count > 0 {
        sum += slope / divisor * (count * (count - 1) / 2) + start / divisor * count;
        let top = slope % divisor * count + start % divisor;
        (count, start, slope, divisor) = (top / divisor, top % divisor, divisor, slope % divisor);
    }
    sum
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_way_of_counting_agrees_with_dealing_one_by_one(
            extent in 0..40_u64, stride in 1..6_u64, offset in 0..9_u64, block in 1..7_u64, ranks in 1..6_u32, from in 0..9_u64,
        ) {
            let axis = Axis { stride, offset, block, ranks, ..Axis::whole(extent) };
            let owner = |index| ((offset + stride * index) / block % u64::from(ranks)) as u32;
            for place in 0..ranks {
                let own = Vec::from_iter((0..extent).filter(|&index| owner(index) == place));
                prop_assert_eq!(axis.count(place), own.len() as u64);
                for (local, &index) in (0..).zip(&own) {
                    prop_assert_eq!((axis.local(index), axis.global(local, place)), (local, index));
                    prop_assert_eq!(axis.locator()(index), (place, local));
                }
                let later = own.iter().copied().filter(|&index| index >= from);
                prop_assert!(axis.stretches_of(place, from..extent).flatten().eq(later));
            }
            let owners = axis.stretches(from..extent).flat_map(|it| (0..it.length).map(move |_| it.place));
            prop_assert!(owners.eq((from..extent).map(owner)));
        }
    }
}
