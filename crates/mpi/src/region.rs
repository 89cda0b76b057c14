//! Memory seen as a run of packed bytes. All of the crate's reads and writes of buffers are here.

use muster_datatype::{Datatype, Kernel, Run};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::copy_nonoverlapping;
use std::rc::Rc;
use std::slice;

/// A stretch of a buffer's packed form.
///
/// Whoever makes one from a raw address vouches for that memory as long as any copy or slice of it is
/// used. The crate writes only to regions of a `BufferMut` and to scratch.
#[derive(Clone)]
pub(crate) struct Region {
    address: *mut u8,
    length: usize,
    backing: Backing,
}

#[derive(Clone)]
enum Backing {
    /// The bytes at the address.
    Contiguous,
    /// Bytes from `start` of the packed form of the elements at the address.
    Scattered { elements: Rc<(Datatype, usize)>, start: usize },
    /// The bytes at the address, which lie in this allocation.
    Scratch { _keep_alive: Rc<[MaybeUninit<Aligned>]> },
}

/// Aligned for any C type, since user operations are handed scratch.
#[repr(align(16))]
struct Aligned(#[expect(dead_code, reason = "reached through pointers")] UnsafeCell<[u8; 16]>);

impl Region {
    pub const EMPTY: Self =
        Self { address: std::ptr::dangling_mut(), length: 0, backing: Backing::Contiguous };

    /// # Safety
    /// `count` elements at `address` must stay valid, and be left alone by others, while the region
    /// is in use. `count * datatype.size()` must not overflow.
    #[inline(always)]
    pub unsafe fn new(address: *mut u8, count: usize, datatype: &Datatype) -> Self {
        let length = count * datatype.size();
        if length == 0 {
            Self::EMPTY
        } else if datatype.is_contiguous(count) {
            Self {
                address: address.wrapping_offset(datatype.true_lower_bound()),
                length,
                backing: Backing::Contiguous,
            }
        } else {
            Self { address, length, backing: Self::scattered(datatype, count) }
        }
    }

    #[inline(never)]
    fn scattered(datatype: &Datatype, count: usize) -> Backing {
        Backing::Scattered { elements: Rc::new((datatype.clone(), count)), start: 0 }
    }

    /// Fresh contiguous memory, to be written before it is read.
    pub fn scratch(length: usize) -> Self {
        let memory = Rc::<[Aligned]>::new_uninit_slice(length.div_ceil(size_of::<Aligned>()));
        let address = Rc::as_ptr(&memory).cast::<u8>().cast_mut();
        Self { address, length, backing: Backing::Scratch { _keep_alive: memory } }
    }

    /// Scratch that holds the same bytes.
    pub fn duplicate(&self) -> Self {
        let copy = Self::scratch(self.length);
        copy.copy_from(self);
        copy
    }

    /// The region itself if it is contiguous, or else a copy.
    #[inline]
    pub fn packed(&self) -> Self {
        if self.is_contiguous() { self.clone() } else { self.duplicate() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn is_contiguous(&self) -> bool {
        !matches!(self.backing, Backing::Scattered { .. })
    }

    /// The first byte of a contiguous region.
    #[inline]
    pub fn address(&self) -> *mut u8 {
        assert!(self.is_contiguous());
        self.address
    }

    /// Whether two contiguous regions start at one byte.
    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_contiguous() && other.is_contiguous() && self.address == other.address
    }

    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Self {
        self.check(range.start, range.len());
        let mut part = self.clone();
        part.length = range.len();
        match &mut part.backing {
            Backing::Scattered { start, .. } => *start += range.start,
            _ => part.address = self.address.wrapping_add(range.start),
        }
        part
    }

    /// Fills `out` with the bytes from `offset`.
    #[inline(always)]
    pub fn read(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: `out` is valid for its length, and nothing else refers to it.
        unsafe { self.exchange::<false>(offset, out.as_mut_ptr(), out.len()) }
    }

    /// Stores `bytes` from `offset`.
    #[inline(always)]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `bytes` is valid for its length, and is only read.
        unsafe { self.exchange::<true>(offset, bytes.as_ptr().cast_mut(), bytes.len()) }
    }

    /// Stores all of `source`, which is no longer, and is either this region or apart from it.
    pub fn copy_from(&self, source: &Self) {
        if self.is_same(source) {
        } else if source.is_contiguous() {
            // SAFETY: the source is valid for its length.
            unsafe { self.exchange::<true>(0, source.address, source.length) }
        } else if self.is_contiguous() {
            self.check(0, source.length);
            // SAFETY: this region is valid for that length.
            unsafe { source.exchange::<false>(0, self.address, source.length) }
        } else {
            let mut piece = vec![0; source.length.min(16 << 10)];
            for offset in (0..source.length).step_by(piece.len().max(1)) {
                let length = piece.len().min(source.length - offset);
                source.read(offset, &mut piece[..length]);
                self.write(offset, &piece[..length]);
            }
        }
    }

    /// From `offset`, stores the combination of `incoming` with the same bytes of `own`.
    /// Both regions are contiguous, and either the same or apart.
    #[inline]
    pub fn fold(&self, offset: usize, kernel: Kernel, own: &Self, incoming: &[u8], side: Side) {
        self.check(offset, incoming.len());
        own.check(offset, incoming.len());
        // SAFETY: checked above. `own` is borrowed beside it only where the two are apart.
        let out = unsafe { slice::from_raw_parts_mut(self.address().add(offset), incoming.len()) };
        // SAFETY: as above.
        let own = (!self.is_same(own))
            .then(|| unsafe { slice::from_raw_parts(own.address().add(offset), incoming.len()) });
        match (own, side) {
            (None, Side::Left) => kernel.fold_into_right(incoming, out),
            (None, Side::Right) => kernel.fold_into_left(out, incoming),
            (Some(own), Side::Left) => kernel.combine(incoming, own, out),
            (Some(own), Side::Right) => kernel.combine(own, incoming, out),
        }
    }

    /// [`Self::fold`] of a whole contiguous region that is apart from this one.
    #[inline]
    pub fn fold_region(&self, kernel: Kernel, own: &Self, incoming: &Self, side: Side) {
        assert!(!self.is_same(incoming) || self.length == 0);
        // SAFETY: the region is valid for its length, and is not the one being written.
        self.fold(
            0,
            kernel,
            own,
            unsafe { slice::from_raw_parts(incoming.address(), incoming.length) },
            side,
        );
    }

    #[inline(always)]
    fn check(&self, offset: usize, length: usize) {
        assert!(offset <= self.length && length <= self.length - offset);
    }

    /// Copies between the region and `packed`, which must be valid for `length` bytes and apart from it.
    #[inline(always)]
    unsafe fn exchange<const INWARD: bool>(&self, offset: usize, packed: *mut u8, length: usize) {
        self.check(offset, length);
        // SAFETY: the range is inside the region, and the caller vouches for `packed`.
        unsafe {
            match &self.backing {
                Backing::Scattered { elements, start } => {
                    exchange_scattered::<INWARD>(
                        self.address,
                        elements,
                        start + offset..start + offset + length,
                        packed,
                    );
                }
                _ => copy_block::<INWARD>(self.address.add(offset), packed, length),
            }
        }
    }
}

/// Which operand of a reduction something is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    /// Operands go in rank order, so that every rank computes the same bits.
    #[inline]
    pub fn of(other_rank: usize, own_rank: usize) -> Self {
        if other_rank < own_rank { Self::Left } else { Self::Right }
    }
}

#[inline(never)]
unsafe fn exchange_scattered<const INWARD: bool>(
    base: *mut u8,
    elements: &(Datatype, usize),
    range: Range<usize>,
    mut packed: *mut u8,
) {
    elements.0.for_each_run(elements.1, range, |run| {
        let first = base.wrapping_offset(run.offset);
        // SAFETY: the runs are the elements' own memory, and add up to the range's length.
        // With a constant length the copy is a move or two, not a call.
        unsafe {
            match run.length {
                4 => copy_run::<INWARD>(first, packed, Run { length: 4, ..run }),
                8 => copy_run::<INWARD>(first, packed, Run { length: 8, ..run }),
                16 => copy_run::<INWARD>(first, packed, Run { length: 16, ..run }),
                _ => copy_run::<INWARD>(first, packed, run),
            }
            packed = packed.add(run.length * run.repeats);
        }
    });
}

#[inline(always)]
unsafe fn copy_run<const INWARD: bool>(mut memory: *mut u8, mut packed: *mut u8, run: Run) {
    for _ in 0..run.repeats {
        // SAFETY: the caller vouches for every block of the run.
        unsafe { copy_block::<INWARD>(memory, packed, run.length) };
        memory = memory.wrapping_offset(run.stride);
        packed = packed.wrapping_add(run.length);
    }
}

#[inline(always)]
unsafe fn copy_block<const INWARD: bool>(memory: *mut u8, packed: *mut u8, length: usize) {
    let (from, to) = if INWARD { (packed, memory) } else { (memory, packed) };
    // SAFETY: the caller vouches for both. Two moves that overlap cover a short block with no call.
    unsafe {
        let both_ends = |width: usize| {
            copy_nonoverlapping(from, to, width);
            copy_nonoverlapping(from.add(length - width), to.add(length - width), width);
        };
        match length {
            4..8 => both_ends(4),
            8..16 => both_ends(8),
            16..=32 => both_ends(16),
            _ => copy_nonoverlapping(from, to, length),
        }
    }
}
