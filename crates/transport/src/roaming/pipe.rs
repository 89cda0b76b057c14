//! A stream of bytes from one process to another on its host, in a `memfd` of its own.
//!
//! Bytes go through a small mapped ring while the reader keeps up, and otherwise into the rest of the file,
//! the spill. So a writer need not wait for a reader that computes, and what it wrote outlives it.
//! The ring is not written to while the spill holds anything, which keeps the order.

use crate::copy::copy_over_shared;
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, fstat, ftruncate, memfd_create};
use rustix::io::{self, Errno, pread, pwrite};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::process::{Resource, getrlimit};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64, fence};

const COUNTS_BYTES: usize = 512;
const MAPPED_BYTES: usize = 128 << 10;
const RING_BYTES: u64 = (MAPPED_BYTES - COUNTS_BYTES) as u64;
/// The reader copies one piece out while the writer copies the next in.
const PIECE_BYTES: u64 = 16 << 10;
const LONG_BYTES: usize = 8 << 10;
const SPILL_BYTES: u64 = 256 << 20;
/// The spill is freed in pages of any size that Linux uses.
const PAGE_BYTES: u64 = 64 << 10;

/// How many bytes have passed, little-endian.
#[repr(C, align(128))]
struct Counts {
    ring: AtomicU64,
    spill: AtomicU64,
}

#[repr(C)]
struct Header {
    written: Counts,
    read: Counts,
    is_reader_asleep: AtomicU8,
}

#[inline]
fn load(count: &AtomicU64) -> u64 {
    u64::from_le(count.load(Acquire))
}

#[inline]
fn store(count: &AtomicU64, value: u64) {
    count.store(value.to_le(), Release);
}

/// What both ends have, with this end's counts.
struct End {
    file: OwnedFd,
    base: NonNull<u8>,
    spill_bytes: u64,
    ring_count: u64,
    spill_count: u64,
}

impl End {
    fn map(file: OwnedFd) -> io::Result<End> {
        let spill_bytes = (fstat(&file)?.st_size as u64).checked_sub(MAPPED_BYTES as u64);
        let spill_bytes = spill_bytes.ok_or(Errno::INVAL)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks an unused address.
        let base =
            unsafe { mmap(std::ptr::null_mut(), MAPPED_BYTES, access, MapFlags::SHARED, &file, 0) };
        let base = NonNull::new(base?.cast()).ok_or(Errno::NOMEM)?;
        Ok(End { file, base, spill_bytes, ring_count: 0, spill_count: 0 })
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: it is at the start of the mapping, and any bytes are valid atomics.
        unsafe { self.base.cast().as_ref() }
    }

    /// Up to `most` bytes of the ring, from this end's place on.
    #[inline]
    fn piece(&self, most: u64) -> NonNull<[u8]> {
        let offset = self.ring_count % RING_BYTES;
        let length = most.min(PIECE_BYTES).min(RING_BYTES - offset);
        // SAFETY: the offset is within the ring.
        let start = unsafe { self.base.add(COUNTS_BYTES + offset as usize) };
        NonNull::slice_from_raw_parts(start, length as usize)
    }

    /// The offset in the file and the length of up to `most` bytes of the spill.
    fn stretch(&self, most: u64) -> (u64, usize) {
        let offset = self.spill_count % self.spill_bytes;
        (MAPPED_BYTES as u64 + offset, most.min(self.spill_bytes - offset) as usize)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing points into it any more.
        let _ = unsafe { munmap(self.base.as_ptr().cast(), MAPPED_BYTES) };
    }
}

pub struct Writer {
    end: End,
    /// The reader's counts, when they were last looked at.
    seen: (u64, u64),
}

impl Writer {
    pub fn create() -> io::Result<Writer> {
        // Growing a file past this limit raises SIGXFSZ.
        let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let spill_bytes = limit.checked_sub(MAPPED_BYTES as u64).ok_or(Errno::FBIG)?;
        let file = memfd_create("muster-pipe", MemfdFlags::CLOEXEC)?;
        ftruncate(
            &file,
            MAPPED_BYTES as u64 + spill_bytes.min(SPILL_BYTES) / PAGE_BYTES * PAGE_BYTES,
        )?;
        Ok(Writer { end: End::map(file)?, seen: (0, 0) })
    }

    /// Puts a piece of the joined parts into the ring, and returns its length.
    #[inline]
    pub fn write(&mut self, [first, second]: [&[u8]; 2]) -> usize {
        let wanted = ((first.len() + second.len()) as u64).min(PIECE_BYTES);
        if self.room() < wanted {
            self.look();
        }
        let mut piece = self.end.piece(wanted.min(self.room()));
        // SAFETY: the reader is done with these bytes, and does not look at them until they are counted.
        let piece = unsafe { piece.as_mut() };
        let (start, rest) = piece.split_at_mut(first.len().min(piece.len()));
        start.copy_from_slice(&first[..start.len()]);
        match rest.len() {
            length @ LONG_BYTES.. => copy_over_shared(&second[..length], rest),
            length => rest.copy_from_slice(&second[..length]),
        }
        if !piece.is_empty() {
            self.end.ring_count += piece.len() as u64;
            store(&self.end.header().written.ring, self.end.ring_count);
        }
        piece.len()
    }

    /// Puts the start of `bytes` into the spill, and returns how many.
    pub fn spill(&mut self, bytes: &[u8]) -> usize {
        self.look();
        // The page that the reader is in may yet be freed.
        let limit = self.seen.1 / PAGE_BYTES * PAGE_BYTES + self.end.spill_bytes;
        let Some(room @ 1..) = limit.checked_sub(self.end.spill_count) else { return 0 };
        let (offset, length) = self.end.stretch(room.min(bytes.len() as u64));
        let count = pwrite(&self.end.file, &bytes[..length], offset).unwrap_or(0);
        self.end.spill_count += count as u64;
        store(&self.end.header().written.spill, self.end.spill_count);
        count
    }

    /// It changes whenever the reader has been seen to take something.
    pub fn reader_progress(&self) -> u64 {
        self.seen.0 + self.seen.1
    }

    /// Whether the reader must be woken for what has just been written.
    #[inline]
    pub fn claim_wakeup(&self) -> bool {
        fence(SeqCst);
        let flag = &self.end.header().is_reader_asleep;
        flag.load(Relaxed) != 0 && flag.swap(0, Relaxed) != 0
    }

    #[inline]
    fn room(&self) -> u64 {
        let unread = self.end.ring_count - self.seen.0;
        if self.seen.1 == self.end.spill_count { RING_BYTES - unread } else { 0 }
    }

    fn look(&mut self) {
        let read = &self.end.header().read;
        self.seen = (load(&read.ring), load(&read.spill));
    }
}

impl AsFd for Writer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.end.file.as_fd()
    }
}

pub struct Reader(End);

impl Reader {
    /// Nobody else may read that pipe.
    pub fn open(file: OwnedFd) -> io::Result<Reader> {
        End::map(file).map(Reader)
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        let written = &self.0.header().written;
        load(&written.ring) != self.0.ring_count || load(&written.spill) != self.0.spill_count
    }

    /// Shows `take` what is in the ring, or else one `scratch` full of the spill.
    #[inline]
    pub fn read(&mut self, scratch: &mut [u8], mut take: impl FnMut(&[u8])) {
        let end = &mut self.0;
        // In this order, all that the ring got before the spill did is seen.
        let spilled = load(&end.header().written.spill);
        let written = load(&end.header().written.ring);
        while end.ring_count < written {
            // SAFETY: the writer leaves these bytes alone until they are counted as read.
            let piece = unsafe { end.piece(written - end.ring_count).as_ref() };
            take(piece);
            end.ring_count += piece.len() as u64;
            store(&end.header().read.ring, end.ring_count);
        }
        if end.spill_count < spilled {
            let (offset, length) =
                end.stretch((spilled - end.spill_count).min(scratch.len() as u64));
            let count = pread(&end.file, &mut scratch[..length], offset).unwrap_or(0);
            take(&scratch[..count]);
            let [from, to] = [offset, offset + count as u64].map(|it| it / PAGE_BYTES * PAGE_BYTES);
            let freeing = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = (from < to).then(|| fallocate(&end.file, freeing, from, to - from));
            end.spill_count += count as u64;
            store(&end.header().read.spill, end.spill_count);
        }
    }

    /// A fence, and then one more look, must come between raising this flag and sleeping.
    pub fn set_asleep(&self, is_asleep: bool) {
        self.0.header().is_reader_asleep.store(is_asleep.into(), Relaxed);
    }
}
