//! Where a type's bytes lie, simplified as it is built: primitives are forgotten, touching blocks
//! are joined, and regular ones become a stride.
//!
//! Offsets wrap. The constructors check a type's bounds, so every offset that is finally reached
//! is in range even if a step on the way to it is not.

use std::sync::Arc;

/// A member of a list is dissolved into it if that adds at most this many blocks, so that a struct
/// of small structs is one flat list, yet memory stays proportional to the arguments.
const DISSOLVED_BLOCKS: usize = 8;

/// `repeats` copies of `body`, the first at `offset` and the others `stride` bytes apart.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub offset: isize,
    pub repeats: usize,
    pub stride: isize,
    /// The packed size of one copy.
    pub body_size: usize,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    /// One run of bytes.
    Dense,
    /// Two or more runs. Apart from `Parts` because long index lists want small entries.
    Blocks(Arc<[Block]>),
    Parts(Arc<[Part]>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub offset: isize,
    pub length: usize,
    /// Where the block ends in the body's packed form.
    pub packed_end: usize,
}

impl Block {
    pub fn end(&self) -> isize {
        self.offset.wrapping_add_unsigned(self.length)
    }
}

#[derive(Debug)]
pub(crate) struct Part {
    pub layout: Layout,
    /// Where the part ends in the body's packed form.
    pub packed_end: usize,
}

/// `origin + index * stride`.
#[inline]
pub(crate) fn step(origin: isize, index: usize, stride: isize) -> isize {
    origin.wrapping_add((index as isize).wrapping_mul(stride))
}

impl Layout {
    pub const fn dense(offset: isize, size: usize) -> Layout {
        Layout { offset, repeats: 1, stride: 0, body_size: size, body: Body::Dense }
    }

    pub fn size(&self) -> usize {
        self.repeats * self.body_size
    }

    pub fn is_dense(&self) -> bool {
        self.repeats == 1 && matches!(self.body, Body::Dense)
    }

    /// The stride at which the body recurs when the whole layout recurs at `stride`, if it is even.
    #[inline]
    pub fn continued_stride(&self, stride: isize) -> Option<isize> {
        if self.repeats == 1 {
            return Some(stride);
        }
        (step(0, self.repeats, self.stride) == stride).then_some(self.stride)
    }

    /// `count` copies, moved by `offset` and `stride` bytes apart. Their size must fit.
    pub fn repeated(&self, offset: isize, count: usize, stride: isize) -> Layout {
        let size = self.size();
        if count == 0 || size == 0 {
            return Layout::dense(0, 0);
        }
        let moved = Layout { offset: self.offset.wrapping_add(offset), ..self.clone() };
        if count == 1 {
            moved
        } else if self.is_dense() && stride == size as isize {
            Layout::dense(moved.offset, count * size)
        } else if let Some(stride) = self.continued_stride(stride) {
            Layout { repeats: self.repeats * count, stride, ..moved }
        } else {
            let body = Body::Parts(Arc::new([Part { layout: moved, packed_end: size }]));
            Layout { offset: 0, repeats: count, stride, body_size: size, body }
        }
    }

    fn of_blocks(blocks: &[Block]) -> Layout {
        let [first, second, ..] = blocks else {
            let only = blocks.first();
            return only.map_or(Layout::dense(0, 0), |it| Layout::dense(it.offset, it.length));
        };
        let stride = second.offset.wrapping_sub(first.offset);
        let regular = blocks.iter().enumerate().all(|(index, block)| {
            block.length == first.length && block.offset == step(first.offset, index, stride)
        });
        if regular {
            return Layout::dense(first.offset, first.length).repeated(0, blocks.len(), stride);
        }
        let size = blocks[blocks.len() - 1].packed_end;
        Layout { body: Body::Blocks(blocks.into()), ..Layout::dense(0, size) }
    }
}

/// Joins layouts, one after another in the packed form.
#[derive(Default)]
pub(crate) struct List {
    parts: Vec<Part>,
    /// The plain blocks since the last part.
    blocks: Vec<Block>,
}

impl List {
    pub fn push(&mut self, layout: Layout) {
        let dense = [Block { offset: 0, length: layout.body_size, packed_end: layout.body_size }];
        let blocks: &[Block] = match &layout.body {
            Body::Dense => &dense,
            Body::Blocks(blocks) => blocks,
            Body::Parts(_) => return self.push_whole(layout),
        };
        if layout.repeats * blocks.len() > DISSOLVED_BLOCKS {
            return self.push_whole(layout);
        }
        for index in 0..layout.repeats {
            let origin = step(layout.offset, index, layout.stride);
            for block in blocks.iter().filter(|block| block.length > 0) {
                self.push_block(origin.wrapping_add(block.offset), block.length);
            }
        }
    }

    pub fn finish(mut self) -> Layout {
        self.close_blocks();
        match self.parts.len() {
            0 => Layout::dense(0, 0),
            1 => self.parts.remove(0).layout,
            count => {
                let size = self.parts[count - 1].packed_end;
                Layout { body: Body::Parts(self.parts.into()), ..Layout::dense(0, size) }
            }
        }
    }

    fn push_block(&mut self, offset: isize, length: usize) {
        let packed_end = self.blocks.last().map_or(0, |last| last.packed_end) + length;
        match self.blocks.last_mut() {
            Some(last) if last.end() == offset => {
                last.length += length;
                last.packed_end = packed_end;
            }
            _ => self.blocks.push(Block { offset, length, packed_end }),
        }
    }

    fn push_whole(&mut self, layout: Layout) {
        self.close_blocks();
        self.push_part(layout);
    }

    fn close_blocks(&mut self) {
        if !self.blocks.is_empty() {
            self.push_part(Layout::of_blocks(&self.blocks));
            self.blocks.clear();
        }
    }

    fn push_part(&mut self, layout: Layout) {
        let packed_end = self.parts.last().map_or(0, |last| last.packed_end) + layout.size();
        self.parts.push(Part { layout, packed_end });
    }
}
