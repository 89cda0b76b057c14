//! What the ring is built from. Its model test puts loom's types in this module's place.

pub use std::sync::atomic::AtomicU32;

/// [`std::cell::UnsafeCell`] with loom's interface.
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Asks for a cache line in writable state, so that a later store need not wait for its last reader.
#[inline(always)]
pub fn prefetch_for_write(address: *const u8) {
    // SAFETY: a prefetch is a hint; it neither faults nor changes memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Whether [`prefetch_for_write`] does nothing for a line that this core still shares, and [`evict`] exists.
pub fn needs_eviction() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__cpuid, __cpuid_count};
        const AMD: [u8; 4] = *b"Auth";
        const CLFLUSHOPT: u32 = 1 << 23;
        // A virtual machine takes many microseconds to answer.
        #[allow(unused_unsafe, reason = "the oldest Rust that builds muster needs it")]
        // SAFETY: every x86_64 has the instruction, and leaf 0 tells whether it has leaf 7.
        static IS_NEEDED: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| unsafe {
            let maker = __cpuid(0);
            maker.ebx.to_le_bytes() == AMD
                && maker.eax >= 7
                && __cpuid_count(7, 0).ebx & CLFLUSHOPT != 0
        });
        *IS_NEEDED
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Takes a line out of all caches, without waiting. Its contents stay.
///
/// # Safety
/// [`needs_eviction`] must hold, and the address be mapped.
#[inline(always)]
pub unsafe fn evict(address: *const u8) {
    // SAFETY: the caller vouches for it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("clflushopt [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
