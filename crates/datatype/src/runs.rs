//! From a range of the packed stream to the memory that holds it.

use std::ops::Range;

use crate::Datatype;
use crate::layout::{Block, Body, Layout, Part, step};

/// `repeats` blocks of `length` bytes, which follow each other in the packed stream. Neither
/// number is ever zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// Where the first block starts, relative to the buffer's address.
    pub offset: isize,
    /// The bytes in each block.
    pub length: usize,
    /// From the start of one block to the start of the next; zero if there is only one.
    pub stride: isize,
    /// The number of blocks.
    pub repeats: usize,
}

impl Run {
    #[inline]
    fn once(offset: isize, length: usize) -> Run {
        Run { offset, length, stride: 0, repeats: 1 }
    }

    #[inline]
    fn strided(offset: isize, length: usize, stride: isize, repeats: usize) -> Run {
        Run { offset, length, stride: if repeats > 1 { stride } else { 0 }, repeats }
    }
}

impl Datatype {
    /// Visits, in order, the memory that holds bytes `packed` of the packed stream of `count`
    /// elements. The range may split elements and primitives anywhere, and finding its start takes
    /// logarithmic time.
    ///
    /// # Panics
    ///
    /// If the range reaches past `count * self.size()`.
    #[inline]
    pub fn for_each_run(&self, count: usize, packed: Range<usize>, mut visit: impl FnMut(Run)) {
        if packed.is_empty() {
            return;
        }
        assert!(packed.end <= count.saturating_mul(self.size()), "the range is past the data");
        if self.is_contiguous(count) {
            let offset = self.true_lower_bound().wrapping_add_unsigned(packed.start);
            return visit(Run::once(offset, packed.len()));
        }
        let layout = &self.description().layout;
        if let Some(stride) = layout.continued_stride(self.extent()) {
            return walk(layout, 0, stride, packed, &mut visit);
        }
        for_each_copy(0, self.extent(), self.size(), packed, |origin, packed| {
            walk(layout, origin, layout.stride, packed, &mut visit);
        });
    }
}

/// Cuts `packed` where copies of `size` bytes meet, and gives each piece with its copy's origin.
#[inline]
fn for_each_copy(
    origin: isize,
    stride: isize,
    size: usize,
    packed: Range<usize>,
    mut visit: impl FnMut(isize, Range<usize>),
) {
    let mut origin = step(origin, packed.start / size, stride);
    let (mut start, mut left) = (packed.start % size, packed.len());
    while left > 0 {
        let length = left.min(size - start);
        visit(origin, start..start + length);
        (origin, start, left) = (origin.wrapping_add(stride), 0, left - length);
    }
}

/// Visits `packed` of an endless row of the layout's body, `stride` bytes apart.
fn walk(
    layout: &Layout,
    origin: isize,
    stride: isize,
    packed: Range<usize>,
    visit: &mut impl FnMut(Run),
) {
    let (origin, size) = (origin.wrapping_add(layout.offset), layout.body_size);
    match &layout.body {
        Body::Dense => walk_dense(origin, stride, size, packed, visit),
        Body::Blocks(blocks) => match **blocks {
            // A struct with one hole and no padding at its end: the second block of each element
            // and the first of the next are one, so an array of them is a plain stride.
            [first, second] if second.end() == first.offset.wrapping_add(stride) => {
                let origin = step(origin.wrapping_add(second.offset), 1, stride.wrapping_neg());
                let shifted = packed.start + second.length..packed.end + second.length;
                walk_dense(origin, stride, size, shifted, visit);
            }
            _ => for_each_copy(origin, stride, size, packed, |origin, packed| {
                walk_blocks(blocks, origin, packed, visit);
            }),
        },
        Body::Parts(parts) => for_each_copy(origin, stride, size, packed, |origin, packed| {
            walk_parts(parts, origin, packed, visit);
        }),
    }
}

#[inline]
fn walk_dense(
    origin: isize,
    stride: isize,
    size: usize,
    packed: Range<usize>,
    visit: &mut impl FnMut(Run),
) {
    let (mut origin, mut left) = (origin, packed.len());
    if packed.start > 0 {
        origin = step(origin, packed.start / size, stride);
        let skipped = packed.start % size;
        if skipped > 0 {
            let length = left.min(size - skipped);
            visit(Run::once(origin.wrapping_add_unsigned(skipped), length));
            (origin, left) = (origin.wrapping_add(stride), left - length);
        }
    }
    let (whole, rest) = (left / size, left % size);
    if whole > 0 {
        visit(Run::strided(origin, size, stride, whole));
    }
    if rest > 0 {
        visit(Run::once(step(origin, whole, stride), rest));
    }
}

#[inline]
fn walk_blocks(blocks: &[Block], origin: isize, packed: Range<usize>, visit: &mut impl FnMut(Run)) {
    if packed.len() == blocks[blocks.len() - 1].packed_end {
        for block in blocks {
            visit(Run::once(origin.wrapping_add(block.offset), block.length));
        }
        return;
    }
    let mut start = packed.start;
    for block in &blocks[blocks.partition_point(|block| block.packed_end <= start)..] {
        let offset =
            origin.wrapping_add(block.end()).wrapping_sub_unsigned(block.packed_end - start);
        visit(Run::once(offset, block.packed_end.min(packed.end) - start));
        start = block.packed_end;
        if start >= packed.end {
            return;
        }
    }
}

#[inline]
fn walk_parts(parts: &[Part], origin: isize, packed: Range<usize>, visit: &mut impl FnMut(Run)) {
    let first = parts.partition_point(|part| part.packed_end <= packed.start);
    for Part { layout, packed_end } in &parts[first..] {
        let start = packed_end - layout.size();
        let within = packed.start.saturating_sub(start)..packed.end.min(*packed_end) - start;
        match layout.body {
            // The common case, spared a call and its divisions.
            Body::Dense if within.len() == layout.size() => {
                let offset = origin.wrapping_add(layout.offset);
                visit(Run::strided(offset, layout.body_size, layout.stride, layout.repeats));
            }
            _ => walk(layout, origin, layout.stride, within, visit),
        }
        if *packed_end >= packed.end {
            return;
        }
    }
}
