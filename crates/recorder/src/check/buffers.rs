//! The buffers of the operations under way: whether one overlaps another, and whether one that is being sent changes.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;
use muster_check_steps::{Footprint, Remark};

use super::allowance::{Allowance, Chore};
use super::stream::Stream;
use crate::memo::Memo;

/// A new buffer is compared with so many of those that are read, and of those that are written.
const MAX_COMPARED: usize = 256;
/// Up to these sizes a buffer is always read: one block, and one with gaps.
const SMALL_BYTES: [usize; 2] = [512, 64];
/// A smaller block stays mapped once it is freed.
const RETURNED_BYTES: usize = 64 << 10;
const MAX_VERDICTS: usize = 4096;
/// Whether memory can be read is asked once for each stretch of this many bits.
const REGION_BITS: u32 = 21;

/// A footprint, moved by so many bytes. Copying a new one about would wait for the library's last stores to shared memory.
#[derive(Clone, Copy)]
pub struct Placed<'a>(pub &'a Footprint, pub usize);

impl<'a> Placed<'a> {
    pub fn of(footprint: &'a Option<Footprint>) -> Option<Placed<'a>> {
        footprint.as_ref().map(|it| Placed(it, 0))
    }

    #[inline(always)]
    pub fn footprint(self) -> Footprint {
        self.0.moved_by(self.1)
    }

    #[inline(always)]
    fn bounds(self) -> (usize, usize) {
        (self.0.start.wrapping_add(self.1), self.0.end.wrapping_add(self.1))
    }

    #[inline(always)]
    fn meets(self, (start, end): (usize, usize)) -> bool {
        self.bounds().0 < end && start < self.bounds().1
    }
}

struct Use {
    footprint: Footprint,
    site: u32,
    /// Of what it held at first.
    digest: Option<u64>,
}

#[derive(Default)]
struct Uses {
    by_ticket: Vec<Option<Use>>,
    /// A bit for each ticket that has one.
    taken: Vec<u64>,
    count: usize,
    /// Those that there have been since there was none lie between these.
    hull: (usize, usize),
}

impl Uses {
    /// The site of one that overlaps `new`.
    #[inline(always)]
    fn find(&self, new: &Footprint, mut overlaps: impl FnMut(&Footprint) -> bool) -> Option<u32> {
        let mut left =
            if Placed(new, 0).meets(self.hull) { self.count.min(MAX_COMPARED) } else { 0 };
        for (mut bits, uses) in self.taken.iter().copied().zip(self.by_ticket.chunks(64)) {
            while bits != 0 && left > 0 {
                let old = uses[bits.trailing_zeros() as usize].as_ref()?;
                if old.footprint.meets(new) && overlaps(&old.footprint) {
                    return Some(old.site);
                }
                (bits, left) = (bits & (bits - 1), left - 1);
            }
            (left > 0).then_some(())?;
        }
        None
    }
}

/// What has been found of buffers with gaps, by their shapes and the distance between them.
#[derive(Default)]
struct Verdicts(HashMap<(u64, u64, usize), bool>);

impl Verdicts {
    #[inline(never)]
    fn overlap(
        &mut self,
        one: &Footprint,
        other: &Footprint,
        site: u32,
        allowance: &mut Allowance,
    ) -> bool {
        if one.is_dense() && other.is_dense() {
            return true;
        }
        let key = one
            .shape()
            .zip(other.shape())
            .map(|(a, b)| (a, b, one.start.wrapping_sub(other.start)));
        if let Some(&verdict) = key.and_then(|it| self.0.get(&it)) {
            return verdict;
        }
        let verdict = allowance.spend(site, Chore::Compare, || one.overlaps(other));
        if self.0.len() == MAX_VERDICTS {
            self.0.clear();
        }
        self.0.extend(key.zip(verdict));
        verdict == Some(true)
    }
}

#[derive(Default)]
pub struct Buffers {
    /// Those that are read, and those that are written.
    uses: [Uses; 2],
    verdicts: Verdicts,
    readable: Memo<bool>,
    allowance: Allowance,
}

impl Buffers {
    pub fn is_idle(&self) -> bool {
        self.uses.iter().all(|it| it.count == 0)
    }

    /// Tells of any buffer under way that may not overlap this one, and does.
    #[inline(always)]
    pub fn compare(&mut self, new: Placed, site: u32, writes: bool, stream: &mut Stream) {
        if new.meets(self.uses[1].hull) || (writes && new.meets(self.uses[0].hull)) {
            self.compare_each(new, site, writes, stream);
        }
    }

    #[inline(never)]
    fn compare_each(&mut self, new: Placed, site: u32, writes: bool, stream: &mut Stream) {
        let new = &new.footprint();
        let Buffers { uses: [read, written], verdicts, allowance, .. } = self;
        let mut overlaps = |old: &Footprint| verdicts.overlap(old, new, site, allowance);
        let found = written.find(new, &mut overlaps).map(|site| (site, true));
        let found = found.or_else(|| Some((writes.then(|| read.find(new, overlaps))??, false)));
        found.into_iter().for_each(|old| stream.remark(Remark::Shared([old, (site, writes)])));
    }

    /// Does so for both buffers of one call, which may not overlap each other either.
    #[inline(always)]
    pub fn compare_both(
        &mut self,
        read: Option<Placed>,
        written: Option<Placed>,
        site: u32,
        stream: &mut Stream,
    ) {
        if let (Some(read), Some(written)) = (read, written)
            && read.meets(written.bounds())
            && self.verdicts.overlap(
                &read.footprint(),
                &written.footprint(),
                site,
                &mut self.allowance,
            )
        {
            stream.remark(Remark::Shared([(site, false), (site, true)]));
        }
        if let Some(read) = read {
            self.compare(read, site, false, stream);
        }
        if let Some(written) = written {
            self.compare(written, site, true, stream);
        }
    }

    /// It is under way until its ticket is [released](Self::release).
    #[inline(always)]
    pub unsafe fn watch(&mut self, ticket: u32, new: Placed, site: u32, writes: bool) {
        // SAFETY: MPI may read it.
        let digest = if writes { None } else { unsafe { self.first_digest(new, site) } };
        let Uses { by_ticket, taken, count, hull } = &mut self.uses[usize::from(writes)];
        let ((start, end), ticket) = (new.bounds(), ticket as usize);
        *hull = if *count == 0 { (start, end) } else { (hull.0.min(start), hull.1.max(end)) };
        if by_ticket.len() <= ticket {
            by_ticket.resize_with(ticket + 1, || None);
            taken.resize(ticket / 64 + 1, 0);
        }
        let place = &mut by_ticket[ticket];
        // It is empty, and to drop it would have the new one built elsewhere first.
        std::mem::forget(place.replace(Use { footprint: new.footprint(), site, digest }));
        taken[ticket / 64] |= 1 << (ticket % 64);
        *count += 1;
    }

    /// `site` is that of the call at which the program gets its buffers back.
    #[inline(always)]
    pub unsafe fn release(&mut self, ticket: u32, site: u32, stream: &mut Stream) {
        let ticket = ticket as usize;
        for Uses { by_ticket, taken, count, hull } in &mut self.uses {
            let Some(place @ Some(_)) = by_ticket.get_mut(ticket) else { continue };
            if let Some(Use { footprint, site: started, digest: Some(before) }) = place
                // SAFETY: until now MPI could read it, unless the program has freed it.
                && Some(*before) != unsafe { digest_if_mapped(Placed(footprint, 0)) }
            {
                stream.remark(Remark::Changed { started: *started, ended: site });
            }
            (*place, *count) = (None, *count - 1);
            taken[ticket / 64] &= !(1 << (ticket % 64));
            if *count == 0 {
                *hull = (0, 0);
            }
        }
    }

    #[inline(always)]
    unsafe fn first_digest(&mut self, new: Placed, site: u32) -> Option<u64> {
        let (start, end) = new.bounds();
        self.readable
            .get((start >> REGION_BITS, 0), || Some(is_readable(start)))
            .filter(|it| **it)?;
        let is_small = new.0.bytes() <= SMALL_BYTES[usize::from(!new.0.is_dense())];
        // SAFETY: MPI may read it, and it is no device's.
        unsafe {
            match is_small && end - start < RETURNED_BYTES {
                true => Some(digest(new)),
                // The same work as at its release, so that the allowance knows the whole cost.
                false => self.allowance.spend(site, Chore::Read, move || digest_if_mapped(new))?,
            }
        }
    }
}

#[inline(always)]
unsafe fn digest(buffer: Placed) -> u64 {
    // SAFETY: it is part of a buffer that is being sent.
    let bytes =
        |(start, end)| unsafe { std::slice::from_raw_parts(start as *const u8, end - start) };
    let mut hasher = FixedState::default().build_hasher();
    match buffer.0.is_dense() {
        true => hasher.write(bytes(buffer.bounds())),
        false => return digest_of_blocks(buffer, bytes),
    }
    hasher.finish()
}

#[inline(never)]
fn digest_of_blocks<'a>(buffer: Placed, bytes: impl Fn((usize, usize)) -> &'a [u8]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    buffer.footprint().for_each_block(|block| hasher.write(bytes((block.start, block.end))));
    hasher.finish()
}

/// There is none if the program has freed it, and the C library has given its memory back.
#[inline(always)]
unsafe fn digest_if_mapped(buffer: Placed) -> Option<u64> {
    let (start, end) = buffer.bounds();
    let is_mapped = end - start < RETURNED_BYTES || (is_readable(start) && is_readable(end - 1));
    // SAFETY: it is part of a buffer that is being sent.
    is_mapped.then(|| unsafe { digest(buffer) })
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
