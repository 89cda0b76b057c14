//! Memory that the other endpoints of the host can map.
//!
//! It lies in the arena's file, which they all hold already. So an offset is all that they need to be
//! told, and, like the arena, it has no name to leave behind and is not counted against `/dev/shm`.

mod file;
mod gaps;

pub use file::View;

use crate::arena::Arena;
use crate::{Endpoint, Error, while_trying};
use file::{File, PAGE_BYTES};
use gaps::Gaps;
use rustix::io::Errno;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Blocks share no cache line.
const GRAIN_BYTES: usize = 64;

/// Blocks are cut from chunks of at least this size. One empty chunk keeps its pages, so that a
/// program that allocates and frees in a loop does not fault them in each time.
const CHUNK_BYTES: usize = 32 << 20;

/// One process's allocations in its host's shared memory.
pub struct Heap {
    file: Rc<File>,
    holdings: RefCell<Holdings>,
    has_neighbours: bool,
}

#[derive(Default)]
struct Holdings {
    /// By address, as the blocks are.
    chunks: BTreeMap<usize, Chunk>,
    block_lengths: BTreeMap<usize, u64>,
    /// The parts of the file that former chunks took.
    vacated: Gaps,
}

struct Chunk {
    view: View,
    offset: u64,
    bytes: u64,
    /// In addresses.
    gaps: Gaps,
}

impl Chunk {
    fn take(&mut self, bytes: usize, alignment: usize) -> Option<*mut u8> {
        let address = self.gaps.take(bytes as u64, alignment as u64, GRAIN_BYTES as u64)?;
        Some(self.view.address().with_addr(address as usize))
    }

    fn is_empty(&self) -> bool {
        self.gaps.longest() == self.bytes
    }
}

impl Heap {
    /// The heap of this endpoint's host.
    pub fn beside(endpoint: &Endpoint) -> Result<Self, Error> {
        Self::behind(&endpoint.memory.arena)
    }

    fn behind(arena: &Arena) -> Result<Self, Error> {
        let has_neighbours = arena.endpoints() > 1;
        Ok(Self { file: File::behind(arena)?, holdings: RefCell::default(), has_neighbours })
    }

    /// Whether any other endpoint can map it.
    pub fn has_neighbours(&self) -> bool {
        self.has_neighbours
    }

    /// A block with any contents. `alignment` is a power of two.
    pub fn allocate(&self, bytes: usize, alignment: usize) -> Result<*mut u8, Error> {
        // The file is sparse, so the kernel would promise any amount.
        let system = rustix::system::sysinfo();
        let present = (system.totalram + system.totalswap) as u128 * u128::from(system.mem_unit);
        if bytes as u128 + alignment as u128 > present.min(isize::MAX as u128) {
            return Err(while_trying("allocate more than the host's memory")(Errno::NOMEM));
        }
        let (bytes, alignment) =
            (bytes.max(1).next_multiple_of(GRAIN_BYTES), alignment.max(GRAIN_BYTES));
        let holdings = &mut *self.holdings.borrow_mut();
        let found = holdings.chunks.values_mut().find_map(|chunk| chunk.take(bytes, alignment));
        let block = match found {
            Some(block) => block,
            None => {
                let needed = (bytes + alignment).next_multiple_of(PAGE_BYTES);
                let mut chunk = self
                    .new_chunk(&mut holdings.vacated, needed.max(CHUNK_BYTES))
                    .or_else(|_| self.new_chunk(&mut holdings.vacated, needed))?;
                let block = chunk.take(bytes, alignment).expect("the chunk was made for it");
                holdings.chunks.insert(chunk.view.address().addr(), chunk);
                block
            }
        };
        holdings.block_lengths.insert(block.addr(), bytes as u64);
        Ok(block)
    }

    fn new_chunk(&self, vacated: &mut Gaps, length: usize) -> Result<Chunk, Error> {
        let bytes = length as u64;
        let offset = vacated.take(bytes, 1, 1).map_or_else(|| self.file.claim(bytes), Ok)?;
        let view =
            self.file.view(offset, length, 1).inspect_err(|_| vacated.give(offset, bytes))?;
        let mut gaps = Gaps::default();
        gaps.give(view.address().addr() as u64, bytes);
        Ok(Chunk { view, offset, bytes, gaps })
    }

    /// Frees `block` if it came from [`Self::allocate`], and says whether it did.
    pub fn free(&self, block: *mut u8) -> bool {
        let Holdings { chunks, block_lengths, vacated } = &mut *self.holdings.borrow_mut();
        let Some(length) = block_lengths.remove(&block.addr()) else { return false };
        let (&first, chunk) =
            chunks.range_mut(..=block.addr()).next_back().expect("a block lies in a chunk");
        chunk.gaps.give(block.addr() as u64, length);
        let (offset, bytes) = (chunk.offset, chunk.bytes);
        let is_surplus = chunk.is_empty()
            && (bytes > CHUNK_BYTES as u64
                || chunks.values().filter(|it| it.is_empty()).count() > 1);
        if is_surplus {
            chunks.remove(&first);
            self.file.discard(offset, bytes);
            vacated.give(offset, bytes);
        }
        true
    }

    /// What another endpoint needs to map these bytes, if they lie in one block or view.
    pub fn offset_of(&self, address: *const u8, bytes: usize) -> Option<u64> {
        self.file.offset_of(address.addr(), bytes)
    }

    /// Maps another endpoint's memory, at the `alignment` that it was allocated with or any less.
    pub fn view(&self, offset: u64, bytes: usize, alignment: usize) -> Result<View, Error> {
        self.file.view(offset, bytes, alignment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::fd::AsFd;

    #[test]
    fn two_heaps_of_one_host_see_each_others_blocks_and_keep_apart() {
        let arena = Arena::create(1).unwrap();
        let heaps = [(); 2].map(|()| Heap::behind(&arena).unwrap());
        let mut views = Vec::new();
        for (mark, (bytes, alignment)) in
            [(1, 1), (5000, 4096), (9, 1 << 21)].into_iter().enumerate()
        {
            for (owner, other) in [(0, 1), (1, 0)] {
                let block = heaps[owner].allocate(bytes, alignment).unwrap();
                let offset = heaps[owner].offset_of(block, bytes).unwrap();
                let view = heaps[other].view(offset, bytes, alignment).unwrap();
                assert_eq!((block.addr() | view.address().addr()) % alignment, 0);
                // SAFETY: the block is that long.
                unsafe { block.write_bytes((2 * mark + owner) as u8, bytes) };
                views.push(view);
            }
        }
        // SAFETY: each view has a byte.
        let marks: Vec<u8> = views.iter().map(|view| unsafe { *view.address() }).collect();
        assert_eq!(marks, [0, 1, 2, 3, 4, 5]);
        assert_eq!(heaps[0].offset_of(marks.as_ptr(), 1), None);
    }

    #[test]
    fn a_large_block_gives_back_its_pages_and_its_place() {
        let arena = Arena::create(1).unwrap();
        let heap = Heap::behind(&arena).unwrap();
        let status = || rustix::fs::fstat(arena.as_fd()).unwrap();
        let mut sizes = Vec::new();
        for _ in 0..2 {
            let block = heap.allocate(2 * CHUNK_BYTES, 1).unwrap();
            // SAFETY: the block is longer.
            unsafe { block.write_bytes(1, 1 << 20) };
            let in_use = status().st_blocks;
            assert!(heap.free(block) && !heap.free(block));
            assert!((in_use - status().st_blocks) * 512 >= 1 << 20);
            sizes.push(status().st_size);
        }
        assert_eq!(sizes[0], sizes[1]);
        assert!(heap.allocate(usize::MAX / 2, 1).is_err());
    }
}
