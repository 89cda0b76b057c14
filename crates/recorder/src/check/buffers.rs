//! The buffers of the operations under way: whether one overlaps another, and whether one that is being sent changes.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;
use muster_check_steps::{Footprint, Remark};

use super::stream::Stream;
use crate::clock::Clock;
use crate::memo::Memo;

/// A new buffer is compared with so many of those that are read, and of those that are written.
const MAX_COMPARED: usize = 256;
/// Up to these sizes a buffer is always read whole: one block, and one with gaps.
const SMALL_BYTES: [usize; 2] = [1024, 128];
/// Of any other, so much at each end always is.
const END_BYTES: usize = 64;
/// Work that grows with a buffer is done only while the run has lasted so many times as long. A buffer is read twice.
const WORK_FACTOR: u64 = 12;
const MAX_CREDIT_NS: u64 = 2_000_000_000;
const MAX_VERDICTS: usize = 4096;
/// Whether memory can be read is asked once for each stretch of this many bits.
const REGION_BITS: u32 = 21;

type Shape = (Option<u64>, usize);

struct Use {
    footprint: Footprint,
    ticket: u32,
    site: u32,
    /// Of what it held at first, and whether that covers all of it.
    digest: Option<(u64, bool)>,
}

#[derive(Default)]
struct Uses {
    all: Vec<Use>,
    /// Where each ticket's is, if it has one.
    positions: Vec<u32>,
    /// Those that there have been since there was none lie between these.
    hull: (usize, usize),
}

#[derive(Default)]
pub struct Buffers {
    /// Those that are read, and those that are written.
    uses: [Uses; 2],
    /// By two buffers' shapes and the distance between them.
    verdicts: HashMap<(Shape, Shape, usize), bool>,
    readable: Memo<bool>,
    /// For each site, whether it has compared buffers and whether it has read one. The first time it always may.
    has_worked: Vec<bool>,
    allowance: Allowance,
}

#[derive(Default)]
struct Allowance {
    clock: Clock,
    /// When the work so far has been earned.
    earned_at_ns: u64,
}

impl Buffers {
    pub fn new() -> Buffers {
        let allowance = Allowance { earned_at_ns: muster_trace::now_ns(), ..Allowance::default() };
        Buffers { allowance, ..Buffers::default() }
    }

    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.uses.iter().all(|it| it.all.is_empty())
    }

    /// Tells of any buffer under way that may not overlap this one, and does.
    #[inline(always)]
    pub fn compare(&mut self, new: &Footprint, site: u32, writes: bool, stream: &mut Stream) {
        let is_near = |it: &Uses| new.start < it.hull.1 && it.hull.0 < new.end;
        if is_near(&self.uses[1]) || (writes && is_near(&self.uses[0])) {
            self.compare_each(new, site, writes, stream);
        }
    }

    #[inline(never)]
    fn compare_each(&mut self, new: &Footprint, site: u32, writes: bool, stream: &mut Stream) {
        let uses = std::mem::take(&mut self.uses);
        let sides = [(&uses[1], true), (&uses[0], false)];
        let found = sides[..1 + usize::from(writes)].iter().find_map(|&(side, is_written)| {
            let mut near =
                side.all.iter().rev().take(MAX_COMPARED).filter(|it| it.footprint.meets(new));
            near.find(|it| self.overlap(&it.footprint, new, site)).map(|it| (it.site, is_written))
        });
        self.uses = uses;
        found.into_iter().for_each(|old| stream.remark(Remark::Shared([old, (site, writes)])));
    }

    /// Does so for both buffers of one call, which may not overlap each other either.
    #[inline(always)]
    pub fn compare_both(
        &mut self,
        buffers: &[Option<Footprint>; 2],
        site: u32,
        stream: &mut Stream,
    ) {
        if let [Some(read), Some(written)] = buffers
            && read.meets(written)
            && self.overlap(read, written, site)
        {
            stream.remark(Remark::Shared([(site, false), (site, true)]));
        }
        buffers[0].iter().for_each(|it| self.compare(it, site, false, stream));
        buffers[1].iter().for_each(|it| self.compare(it, site, true, stream));
    }

    #[inline(never)]
    fn overlap(&mut self, one: &Footprint, other: &Footprint, site: u32) -> bool {
        if one.is_dense() && other.is_dense() {
            return true;
        }
        let key = one
            .shape()
            .zip(other.shape())
            .map(|(a, b)| (a, b, one.start.wrapping_sub(other.start)));
        if let Some(&verdict) = key.and_then(|it| self.verdicts.get(&it)) {
            return verdict;
        }
        let verdict = self.work(2 * site as usize, || one.overlaps(other));
        if self.verdicts.len() == MAX_VERDICTS {
            self.verdicts.clear();
        }
        self.verdicts.extend(key.zip(verdict));
        verdict == Some(true)
    }

    /// It is under way until its ticket is [released](Self::release).
    #[inline(always)]
    pub unsafe fn watch(&mut self, ticket: u32, footprint: Footprint, site: u32, writes: bool) {
        // SAFETY: MPI may read it.
        let digest = if writes { None } else { unsafe { self.first_digest(&footprint, site) } };
        let Uses { all, positions, hull } = &mut self.uses[usize::from(writes)];
        *hull = match all.is_empty() {
            true => (footprint.start, footprint.end),
            false => (hull.0.min(footprint.start), hull.1.max(footprint.end)),
        };
        if positions.len() <= ticket as usize {
            positions.resize(ticket as usize + 1, u32::MAX);
        }
        positions[ticket as usize] = all.len() as u32;
        all.push(Use { footprint, ticket, site, digest });
    }

    /// `site` is that of the call at which the program gets its buffers back.
    #[inline(always)]
    pub unsafe fn release(&mut self, ticket: u32, site: u32, stream: &mut Stream) {
        for Uses { all, positions, hull } in &mut self.uses {
            let Some(place) = positions.get_mut(ticket as usize).filter(|it| **it != u32::MAX)
            else {
                continue;
            };
            let position = std::mem::replace(place, u32::MAX);
            let ended = all.swap_remove(position as usize);
            match all.get(position as usize) {
                Some(moved) => positions[moved.ticket as usize] = position,
                None if all.is_empty() => *hull = (0, 0),
                None => {}
            }
            // SAFETY: until now MPI could read it.
            if ended.digest.is_some_and(|(before, is_whole)| {
                before != unsafe { digest(&ended.footprint, is_whole) }
            }) {
                stream.remark(Remark::Changed { started: ended.site, ended: site });
            }
        }
    }

    #[inline(always)]
    unsafe fn first_digest(&mut self, footprint: &Footprint, site: u32) -> Option<(u64, bool)> {
        let region = (footprint.start >> REGION_BITS, 0);
        self.readable.get(region, || Some(is_readable(footprint.start))).filter(|it| **it)?;
        // SAFETY: MPI may read it, and it is no device's.
        let read = |is_whole| (unsafe { digest(footprint, is_whole) }, is_whole);
        Some(match footprint.bytes() <= SMALL_BYTES[usize::from(!footprint.is_dense())] {
            true => read(true),
            false => self.work(2 * site as usize + 1, || read(true)).unwrap_or_else(|| read(false)),
        })
    }

    /// Gives `None` if there has been too much of late.
    #[inline(never)]
    fn work<Value>(&mut self, chore: usize, work: impl FnOnce() -> Value) -> Option<Value> {
        let Allowance { clock, earned_at_ns } = &mut self.allowance;
        self.has_worked.resize(self.has_worked.len().max(chore + 1), false);
        let start_ns = clock.now_ns();
        if std::mem::replace(&mut self.has_worked[chore], true) && start_ns < *earned_at_ns {
            return None;
        }
        let value = work();
        let cost_ns = clock.now_ns().saturating_sub(start_ns) * WORK_FACTOR;
        *earned_at_ns = start_ns.saturating_sub(MAX_CREDIT_NS).max(*earned_at_ns) + cost_ns;
        Some(value)
    }
}

#[inline(always)]
unsafe fn digest(footprint: &Footprint, is_whole: bool) -> u64 {
    let (mut hasher, bytes) = (FixedState::default().build_hasher(), footprint.bytes());
    let mut read = |block: std::ops::Range<usize>| {
        // SAFETY: it is part of a buffer that is being sent.
        hasher.write(unsafe { std::slice::from_raw_parts(block.start as *const u8, block.len()) });
    };
    match (is_whole, footprint.is_dense()) {
        (true, true) => read(footprint.start..footprint.end),
        (true, false) => footprint.for_each_block(0..bytes, read),
        (false, _) => {
            for end in [0..END_BYTES, bytes - END_BYTES..bytes] {
                footprint.for_each_block(end, &mut read);
            }
        }
    }
    hasher.finish()
}

/// Some libraries send from a device's memory.
fn is_readable(address: usize) -> bool {
    let mut byte = 0_u8;
    let here = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    let there = libc::iovec { iov_base: address as *mut _, iov_len: 1 };
    // SAFETY: the kernel checks the address, and writes only that byte.
    let count = unsafe { libc::process_vm_readv(libc::getpid(), &here, 1, &there, 1, 0) };
    count == 1 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}
