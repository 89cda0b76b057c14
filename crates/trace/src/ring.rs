//! Memory that one thread writes and its agent reads.
//!
//! It is a header and some segments, which are used in turn. No entry spans two. The header's words are
//! little-endian, since the rank may be emulated.

use std::io;
use std::os::fd::OwnedFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use rustix::fs::{MemfdFlags, fstat, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

/// The most that can be read alone.
pub const SEGMENT_BYTES: usize = 64 << 10;
const SEGMENT: u64 = SEGMENT_BYTES as u64;
const SEGMENT_COUNT: u64 = 16;
const HEADER_BYTES: usize = 4096;
const TOTAL_BYTES: usize = HEADER_BYTES + SEGMENT_BYTES * SEGMENT_COUNT as usize;

#[repr(transparent)]
struct Word(AtomicU64);

impl Word {
    #[inline(always)]
    fn get(&self) -> u64 {
        u64::from_le(self.0.load(Acquire))
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.0.store(value.to_le(), Release);
    }
}

/// Positions count from the start of the first segment, and never go round.
#[repr(C)]
struct Header {
    written: Word,
    /// One more than the site of the call that the thread is in, or 0.
    open_site: Word,
    open_start_ns: Word,
    ended_ns: Word,
    /// How much there is in each segment that the writer has left.
    lengths: [Word; SEGMENT_COUNT as usize],
    taken: Word,
}

struct Mapping(NonNull<u8>);

// SAFETY: it owns its memory.
unsafe impl Send for Mapping {}

impl Mapping {
    fn of(file: &OwnedFd) -> io::Result<Mapping> {
        if fstat(file)?.st_size != TOTAL_BYTES as _ {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks an address that nothing uses.
        let start =
            unsafe { mmap(ptr::null_mut(), TOTAL_BYTES, access, MapFlags::SHARED, file, 0) }?;
        Ok(Mapping(NonNull::new(start.cast()).expect("mmap does not give null")))
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: the first page is aligned, and any bytes are a header.
        unsafe { self.0.cast().as_ref() }
    }

    /// The rest of that position's segment may be reached from it.
    #[inline(always)]
    fn at(&self, position: u64) -> *mut u8 {
        self.0.as_ptr().wrapping_add(HEADER_BYTES + (position % (SEGMENT * SEGMENT_COUNT)) as usize)
    }

    fn length_of(&self, position: u64) -> &Word {
        &self.header().lengths[(position / SEGMENT % SEGMENT_COUNT) as usize]
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing points into it any more.
        let _ = unsafe { munmap(self.0.as_ptr().cast(), TOTAL_BYTES) };
    }
}

/// The thread's end. It neither allocates nor locks, so a signal's handler can use one.
pub struct RingWriter {
    memory: Mapping,
    position: u64,
}

impl RingWriter {
    /// It comes with the file that the reader needs.
    pub fn create() -> io::Result<(RingWriter, OwnedFd)> {
        let file = memfd_create(c"muster-trace", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, TOTAL_BYTES as u64)?;
        Ok((RingWriter { memory: Mapping::of(&file)?, position: 0 }, file))
    }

    /// Gives `fill` the rest of the segment, and says whether it has used some. No segment is filled to
    /// its last byte, so a position tells its segment.
    #[inline(always)]
    pub fn write_with(&mut self, fill: impl FnOnce(&mut [u8]) -> Option<usize>) -> bool {
        let room_bytes = (SEGMENT - 1 - self.position % SEGMENT) as usize;
        // SAFETY: it lies in the segment, of which the reader takes only what comes before.
        let room =
            unsafe { std::slice::from_raw_parts_mut(self.memory.at(self.position), room_bytes) };
        let Some(length) = fill(room) else { return false };
        self.position += length.min(room_bytes) as u64;
        self.memory.header().written.set(self.position);
        true
    }

    /// Says whether the segment had room.
    pub fn write(&mut self, bytes: &[u8]) -> bool {
        self.write_with(|room| {
            room.get_mut(..bytes.len())?.copy_from_slice(bytes);
            Some(bytes.len())
        })
    }

    /// Goes on to the next segment, unless the reader has yet to empty that.
    pub fn advance(&mut self) -> bool {
        let is_free = self.unread_segments() + 1 < SEGMENT_COUNT;
        if is_free {
            self.memory.length_of(self.position).set(self.position % SEGMENT);
            self.position = (self.position / SEGMENT + 1) * SEGMENT;
            self.memory.header().written.set(self.position);
        }
        is_free
    }

    /// Whether it is time to call the reader.
    pub fn is_filling(&self) -> bool {
        self.unread_segments() >= SEGMENT_COUNT / 4
    }

    fn unread_segments(&self) -> u64 {
        self.position / SEGMENT - self.memory.header().taken.get() / SEGMENT
    }

    /// Notes the site and the start of the call that the thread is in, which may never end.
    #[inline(always)]
    pub fn set_open_call(&self, call: Option<(u32, u64)>) {
        let header = self.memory.header();
        call.iter().for_each(|&(_, start_ns)| header.open_start_ns.set(start_ns));
        header.open_site.set(call.map_or(0, |(site, _)| u64::from(site) + 1));
    }
}

impl Drop for RingWriter {
    fn drop(&mut self) {
        self.memory.header().ended_ns.set(crate::now_ns());
    }
}

/// The agent's end.
pub struct RingReader {
    memory: Mapping,
    position: u64,
}

impl RingReader {
    /// Of the file that came with the writer.
    pub fn open(file: &OwnedFd) -> io::Result<RingReader> {
        Ok(RingReader { memory: Mapping::of(file)?, position: 0 })
    }

    /// Some whole entries, and whether they start a segment.
    pub fn take(&mut self) -> Option<(Vec<u8>, bool)> {
        // A program may have scribbled over the header.
        let furthest = self.position + SEGMENT * SEGMENT_COUNT;
        let written = Some(self.memory.header().written.get()).filter(|&it| it <= furthest)?;
        while self.position < written {
            let (start, offset) = (self.position, self.position % SEGMENT);
            self.position = written.min(start - offset + SEGMENT);
            let end = match self.position % SEGMENT {
                0 => self.memory.length_of(start).get().min(SEGMENT),
                end => end,
            };
            let length = end.saturating_sub(offset) as usize;
            // SAFETY: they lie in one segment, and the writer leaves them alone until they are `taken`.
            let bytes =
                unsafe { std::slice::from_raw_parts(self.memory.at(start), length) }.to_vec();
            self.memory.header().taken.set(self.position);
            if length > 0 {
                return Some((bytes, offset == 0));
            }
        }
        None
    }

    /// As the writer last [set](RingWriter::set_open_call) it.
    pub fn open_call(&self) -> Option<(u32, u64)> {
        let header = self.memory.header();
        Some((header.open_site.get().checked_sub(1)? as u32, header.open_start_ns.get()))
    }

    /// When the writer was dropped, if it has been.
    pub fn ended_ns(&self) -> Option<u64> {
        Some(self.memory.header().ended_ns.get()).filter(|&time| time > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_arrives_in_order_and_a_full_ring_pushes_back() {
        let (mut writer, file) = RingWriter::create().unwrap();
        let mut reader = RingReader::open(&file).unwrap();
        let (mut sent, mut received, mut refusals) = (Vec::new(), Vec::new(), 0);
        let mut drain =
            || std::iter::from_fn(|| reader.take()).for_each(|it| received.extend(it.0));
        for number in 0..3000_usize {
            let entry = vec![number as u8; number * 7 % 4096 + 1];
            while !writer.write(&entry) {
                if !writer.advance() {
                    refusals += 1;
                    drain();
                }
            }
            sent.extend(entry);
            if number < 500 && number % 3 == 0 {
                drain();
            }
        }
        drain();
        assert!(refusals > 2 && sent == received);
    }
}
