//! Memory for elements.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// Past this, faulting in small pages takes longer than most operations.
const HUGE_BYTES: usize = 4 << 20;
const PAGE_BYTES: usize = 64 << 10;
/// Any more, and the allocator would write the zeros itself.
const ALIGNMENT: usize = 8;

/// Bytes that are aligned for any kind.
pub struct Store {
    bytes: NonNull<[u8]>,
    is_owned: bool,
}

impl Store {
    /// Zeros, if there is room for them.
    pub fn try_new(length: usize) -> Option<Store> {
        // SAFETY: the size is not 0.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(Store::layout(length)?) })?;
        if length >= HUGE_BYTES {
            let skipped = start.align_offset(PAGE_BYTES);
            // SAFETY: the range is within the allocation, and the advice changes no contents.
            unsafe {
                libc::madvise(
                    start.add(skipped).as_ptr().cast(),
                    length - skipped,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
        Some(Store { bytes: NonNull::slice_from_raw_parts(start, length), is_owned: true })
    }

    pub fn new(length: usize) -> Store {
        Store::try_new(length).unwrap_or_else(|| {
            alloc::handle_alloc_error(Store::layout(length).unwrap_or(Layout::new::<u8>()))
        })
    }

    /// One of that length, with any contents.
    pub fn reused(self, length: usize) -> Store {
        if self.len() == length {
            return self;
        }
        drop(self);
        Store::new(length)
    }

    pub fn copy_of(bytes: &[u8]) -> Store {
        let mut store = Store::new(bytes.len());
        store.copy_from_slice(bytes);
        store
    }

    /// # Safety
    /// The bytes must be aligned for their kind, and outlast the store.
    pub unsafe fn lent(start: *mut u8, length: usize) -> Store {
        let start =
            NonNull::new(start).filter(|_| length > 0).unwrap_or(NonNull::<u64>::dangling().cast());
        Store { bytes: NonNull::slice_from_raw_parts(start, length), is_owned: false }
    }

    /// It stays valid while the store is borrowed in other ways.
    pub fn address(&self) -> *mut u8 {
        self.bytes.as_ptr().cast()
    }

    fn layout(length: usize) -> Option<Layout> {
        Layout::from_size_align(length.max(1), ALIGNMENT).ok()
    }
}

impl std::ops::Deref for Store {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: they are this store's, and initialised.
        unsafe { self.bytes.as_ref() }
    }
}

impl std::ops::DerefMut for Store {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { self.bytes.as_mut() }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(layout) = Store::layout(self.bytes.len()).filter(|_| self.is_owned) {
            // SAFETY: it was allocated so.
            unsafe { alloc::dealloc(self.address(), layout) };
        }
    }
}

/// Elements that are an array's own, or a copy.
pub enum Elements<'a> {
    Own(&'a [u8]),
    Copied(Store),
}

impl Elements<'_> {
    pub fn into_store(self) -> Store {
        match self {
            Elements::Own(bytes) => Store::copy_of(bytes),
            Elements::Copied(store) => store,
        }
    }
}

impl std::ops::Deref for Elements<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Elements::Own(bytes) => bytes,
            Elements::Copied(store) => store,
        }
    }
}
