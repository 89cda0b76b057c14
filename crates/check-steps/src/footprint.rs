//! The memory that a buffer really covers.

use std::ops::Range;
use std::rc::Rc;

use muster_datatype::Datatype;

/// Buffers of more blocks are taken not to overlap.
const MAX_BLOCKS: usize = 1 << 20;

/// All of it lies from `start` to just before `end`, and it is never empty.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Footprint {
    pub start: usize,
    pub end: usize,
    /// Unless it has no gaps.
    pieces: Option<Rc<Pieces>>,
}

#[derive(Debug)]
struct Pieces {
    /// From the start to the address that the layout counts from.
    lead: usize,
    count: usize,
    layout: Datatype,
    /// Equal numbers are one layout.
    serial: Option<u64>,
}

impl Footprint {
    /// Of bytes that lie side by side.
    #[inline(always)]
    pub fn dense(start: usize, bytes: usize) -> Option<Footprint> {
        Some(Footprint {
            start,
            end: start.checked_add(bytes).filter(|_| bytes > 0)?,
            pieces: None,
        })
    }

    /// Of `count` elements at `origin`. A `serial` tells their layout from all others.
    #[inline(always)]
    pub fn of(
        origin: usize,
        count: usize,
        layout: &Datatype,
        serial: Option<u64>,
    ) -> Option<Footprint> {
        let bytes = count.checked_mul(layout.size()).filter(|&it| it > 0)?;
        let first = origin.wrapping_add_signed(layout.true_lower_bound());
        if layout.is_contiguous(count) {
            return Footprint::dense(first, bytes);
        }
        let reach = isize::try_from(count - 1).ok()?.checked_mul(layout.extent())?;
        let start = first.checked_add_signed(reach.min(0))?;
        let end = first.checked_add_signed(reach.max(0).checked_add(layout.true_extent())?)?;
        let pieces =
            Pieces { lead: origin.wrapping_sub(start), count, layout: layout.clone(), serial };
        Some(Footprint { start, end, pieces: Some(Rc::new(pieces)) })
    }

    /// The same so many bytes further on, or back if that wraps.
    #[inline(always)]
    pub fn moved_by(&self, bytes: usize) -> Footprint {
        let (start, end) = (self.start.wrapping_add(bytes), self.end.wrapping_add(bytes));
        Footprint { start, end, pieces: self.pieces.clone() }
    }

    /// Whether it is one block.
    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.pieces.is_none()
    }

    /// Gaps left out.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.pieces
            .as_ref()
            .map_or(self.end.wrapping_sub(self.start), |it| it.count * it.layout.size())
    }

    /// Footprints with the same are alike but for where they start.
    #[inline(always)]
    pub fn shape(&self) -> Option<u64> {
        let (serial, count) = match &self.pieces {
            None => (0, self.bytes()),
            Some(pieces) => (pieces.serial?.checked_add(1)?, pieces.count),
        };
        Some(u64::from(u32::try_from(serial).ok()?) << 32 | u64::from(u32::try_from(count).ok()?))
    }

    /// Visits the addresses that it covers.
    #[inline(always)]
    pub fn for_each_block(&self, mut visit: impl FnMut(Range<usize>)) {
        let Some(pieces) = &self.pieces else {
            return visit(self.start..self.end);
        };
        pieces.layout.for_each_run(pieces.count, 0..self.bytes(), |run| {
            let mut start = self.start.wrapping_add(pieces.lead).wrapping_add_signed(run.offset);
            for _ in 0..run.repeats {
                visit(start..start.wrapping_add(run.length));
                start = start.wrapping_add_signed(run.stride);
            }
        });
    }

    /// Whether they could overlap, which is quick to tell.
    #[inline(always)]
    pub fn meets(&self, other: &Footprint) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// Whether some byte is in both.
    pub fn overlaps(&self, other: &Footprint) -> bool {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        let sorted_blocks = |footprint: &Footprint| {
            let mut blocks = Vec::new();
            footprint.for_each_block(|block| {
                if block.start < end && start < block.end && blocks.len() < MAX_BLOCKS {
                    blocks.push(block);
                }
            });
            blocks.sort_unstable_by_key(|it| it.start);
            blocks.into_iter().peekable()
        };
        let (mut own, mut others) = (sorted_blocks(self), sorted_blocks(other));
        while let (Some(left), Some(right)) = (own.peek(), others.peek()) {
            match (left.end <= right.start, right.end <= left.start) {
                (true, _) => own.next(),
                (_, true) => others.next(),
                _ => return true,
            };
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Some vectors of bytes, with every address that they cover.
    fn buffer() -> impl Strategy<Value = (Footprint, BTreeSet<usize>)> {
        let numbers =
            (1000..1040_isize, 1..4_isize, -30..30_isize, 1..4_isize, 1..4_isize, -9..9_isize);
        numbers.prop_map(|(origin, count, extent, blocks, length, stride)| {
            let vector = Datatype::hvector(blocks as _, length as _, stride, Datatype::byte());
            let layout = Datatype::resized(&vector.unwrap(), 0, extent).unwrap();
            let starts = (0..count * blocks).map(|it| it / blocks * extent + it % blocks * stride);
            let bytes = starts.flat_map(|it| it..it + length).map(|it| (origin + it) as usize);
            (Footprint::of(origin as _, count as _, &layout, None).unwrap(), bytes.collect())
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn buffers_overlap_only_if_they_share_a_byte((one, these) in buffer(), (other, those) in buffer()) {
            prop_assert_eq!((these.first(), these.last()), (Some(&one.start), Some(&(one.end - 1))));
            prop_assert_eq!(one.overlaps(&other), !these.is_disjoint(&those));
        }
    }
}
