//! Which parts of a sender's pool are free. Payloads too large for a slot travel through the pool.
//!
//! One pool serves all of a sender's links, so memory grows with the ranks and not with the pairs.
//! Payloads are laid end to end in the current block. A link leases each block that it has written
//! to, until its reader has consumed the last frame that points there.

use std::collections::VecDeque;
use std::ops::Range;

pub const BLOCK_BYTES: usize = crate::MAX_PAYLOAD;

const LINE_BYTES: usize = 64;

struct Lease {
    block: u16,
    last_frame: u32,
}

/// One link's leases, oldest first.
#[derive(Default)]
pub struct Leases(VecDeque<Lease>);

impl Leases {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

pub struct Pool {
    start: u32,
    /// For each block, its leases, and one more while it is the current block.
    holds: Vec<u16>,
    /// Oldest first, so that a block rests as long as it can.
    free: VecDeque<u16>,
    current: u16,
    used_bytes: usize,
    touched_blocks: u16,
}

impl Pool {
    pub fn new(memory: Range<u32>) -> Self {
        let blocks = (memory.len() / BLOCK_BYTES) as u16;
        // The last block poses as current and full, so that the first payload opens block 0.
        let mut holds = vec![0; blocks.into()];
        holds[usize::from(blocks - 1)] = 1;
        Self {
            start: memory.start,
            holds,
            free: (0..blocks - 1).collect(),
            current: blocks - 1,
            used_bytes: BLOCK_BYTES,
            touched_blocks: 0,
        }
    }

    #[inline]
    pub fn fits(&self, length: usize) -> bool {
        self.used_bytes + length <= BLOCK_BYTES
    }

    /// A link may hold as many blocks as are left free, so that one absent reader cannot take them all.
    /// Many could, so the last quarter is kept for readers that have just been seen at work.
    pub fn may_open_block(&self, leases: &Leases, reader_is_at_work: bool) -> bool {
        self.free.len() > leases.0.len() + if reader_is_at_work { 0 } else { self.holds.len() / 4 }
    }

    /// Moves on to a free block. Returns its offset if it has never been used.
    pub fn open_block(&mut self) -> Option<u32> {
        let next = self.free.pop_front()?;
        self.release(self.current);
        self.holds[usize::from(next)] = 1;
        (self.current, self.used_bytes) = (next, 0);
        (next == self.touched_blocks).then(|| {
            self.touched_blocks += 1;
            self.offset()
        })
    }

    /// Takes bytes that [`Self::fits`] found, for the link's frame of this number. Returns their offset.
    #[inline]
    pub fn take(&mut self, length: usize, leases: &mut Leases, frame: u32) -> u32 {
        let offset = self.offset();
        self.used_bytes += length.next_multiple_of(LINE_BYTES);
        match leases.0.back_mut() {
            Some(lease) if lease.block == self.current => lease.last_frame = frame,
            _ => {
                leases.0.push_back(Lease { block: self.current, last_frame: frame });
                self.holds[usize::from(self.current)] += 1;
            }
        }
        offset
    }

    /// Ends the leases of a link whose reader has consumed all but the `unread` latest of `written` frames.
    pub fn reclaim(&mut self, leases: &mut Leases, written: u32, unread: u32) {
        while let Some(lease) = leases.0.front()
            && written.wrapping_sub(lease.last_frame) > unread
        {
            self.release(lease.block);
            leases.0.pop_front();
        }
    }

    #[inline]
    fn offset(&self) -> u32 {
        self.start + (usize::from(self.current) * BLOCK_BYTES + self.used_bytes) as u32
    }

    fn release(&mut self, block: u16) {
        self.holds[usize::from(block)] -= 1;
        if self.holds[usize::from(block)] == 0 {
            self.free.push_back(block);
        }
    }
}
