//! The part of the arena's file that lies past the arena, and this process's views of it.
//!
//! Its first word counts the bytes that the host's endpoints have claimed so far.

use crate::arena::Arena;
use crate::{Error, while_trying};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::{self, Errno, retry_on_intr};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use rustix::process::{Resource, getrlimit};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A multiple of every size of page that Linux uses.
pub const PAGE_BYTES: usize = 64 << 10;

pub struct File {
    descriptor: OwnedFd,
    start: u64,
    /// The length and the offset of each view, by its address.
    views: RefCell<BTreeMap<usize, (usize, u64)>>,
}

/// Some of the host's shared memory, mapped into this process until this is dropped.
pub struct View {
    file: Rc<File>,
    address: *mut u8,
    mapping: *mut c_void,
    mapping_bytes: usize,
}

impl File {
    pub fn behind(arena: &Arena) -> Result<Rc<Self>, Error> {
        let descriptor = arena.as_fd().try_clone_to_owned();
        Ok(Rc::new(Self {
            descriptor: descriptor.map_err(while_trying("open the host's shared memory"))?,
            start: arena.bytes().next_multiple_of(PAGE_BYTES as u64),
            views: RefCell::default(),
        }))
    }

    /// The offset of `bytes` that no other endpoint will ever claim.
    pub fn claim(self: &Rc<Self>, bytes: u64) -> Result<u64, Error> {
        let first = self.start + PAGE_BYTES as u64;
        self.grow_to(first)?;
        let view = self.view(self.start, size_of::<u64>(), 1)?;
        // SAFETY: the word is mapped and aligned, and only this function touches it.
        let claimed = unsafe { AtomicU64::from_ptr(view.address.cast()) };
        loop {
            let before = claimed.load(Relaxed);
            let after = u64::from_le(before) + bytes;
            check_size_limit(first + after)?;
            if claimed.compare_exchange(before, after.to_le(), Relaxed, Relaxed).is_ok() {
                return self.grow_to(first + after).map(|()| first + after - bytes);
            }
        }
    }

    /// Unlike `ftruncate`, this cannot undo what a neighbour has just added.
    fn grow_to(&self, bytes: u64) -> Result<(), Error> {
        check_size_limit(bytes)?;
        retry_on_intr(|| fallocate(&self.descriptor, FallocateFlags::empty(), bytes - 1, 1))
            .map_err(while_trying("enlarge the host's shared memory"))
    }

    /// Gives the pages back to the system. If it refuses, they go when the job does.
    pub fn discard(&self, offset: u64, bytes: u64) {
        let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = retry_on_intr(|| fallocate(&self.descriptor, hole, offset, bytes));
    }

    pub fn view(self: &Rc<Self>, offset: u64, bytes: usize, align: usize) -> Result<View, Error> {
        match self.map(offset, bytes.max(1), align) {
            Err(Errno::NOMEM) if getrlimit(Resource::As).current.is_some() => {
                Err(Error::Limited { bytes: bytes as u64, flag: "-v" })
            }
            other => other.map_err(while_trying("map the host's shared memory")),
        }
    }

    /// An `alignment` above a page's holds only for an offset that is on a page.
    fn map(self: &Rc<Self>, offset: u64, bytes: usize, alignment: usize) -> io::Result<View> {
        let page = rustix::param::page_size();
        let lead = (offset % page as u64) as usize;
        let slack = alignment.saturating_sub(page);
        let mapping_bytes = bytes.checked_add(lead + slack).ok_or(Errno::NOMEM)?;
        // SAFETY: the kernel picks an unused address.
        let mapping = unsafe {
            mmap_anonymous(null_mut(), mapping_bytes, ProtFlags::empty(), MapFlags::PRIVATE)
        }?;
        let first = mapping.map_addr(|address| address.next_multiple_of(alignment));
        let address = first.cast::<u8>().wrapping_add(lead);
        let view = View { file: Rc::clone(self), address, mapping, mapping_bytes };
        let (access, flags) =
            (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::FIXED);
        // SAFETY: this replaces part of the reservation that was just made.
        unsafe {
            mmap(first, lead + bytes, access, flags, &self.descriptor, offset - lead as u64)
        }?;
        self.views.borrow_mut().insert(address.addr(), (bytes, offset));
        Ok(view)
    }

    pub fn offset_of(&self, address: usize, bytes: usize) -> Option<u64> {
        let views = self.views.borrow();
        let (&first, &(length, offset)) = views.range(..=address).next_back()?;
        let skipped = address - first;
        (skipped.checked_add(bytes)? <= length).then_some(offset + skipped as u64)
    }
}

/// Growing a file past this limit raises SIGXFSZ, which would explain nothing.
fn check_size_limit(bytes: u64) -> Result<(), Error> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if limit < bytes => Err(Error::Limited { bytes, flag: "-f" }),
        _ => Ok(()),
    }
}

impl View {
    /// Its first byte.
    #[inline]
    pub fn address(&self) -> *mut u8 {
        self.address
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.file.views.borrow_mut().remove(&self.address.addr());
        // SAFETY: this is the mapping that `map` made, which only raw pointers refer to.
        let _ = unsafe { munmap(self.mapping, self.mapping_bytes) };
    }
}
