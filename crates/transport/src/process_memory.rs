//! Copies to and from another process's memory, by the kernel. Containers and Yama may forbid them.

use std::ffi::c_void;
use std::io;

/// The most blocks that one system call takes.
const MOST_BLOCKS: usize = 1024;

/// Linux moves less than 2 GiB in one call.
const MOST_BYTES: usize = 1 << 30;

/// The memory of a process on this host.
#[derive(Clone, Copy)]
pub struct ProcessMemory {
    /// The process's id.
    pub id: u32,
}

type Call = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;

impl ProcessMemory {
    /// Fills `out` from `blocks`, each an address and a length, which must add up to its length.
    pub fn read(
        self,
        blocks: impl Iterator<Item = (usize, usize)>,
        out: &mut [u8],
    ) -> io::Result<()> {
        // SAFETY: only `out` is written.
        unsafe { self.copy(libc::process_vm_readv, blocks, out.as_mut_ptr(), out.len()) }
    }

    /// The reverse of [`Self::read`].
    ///
    /// # Safety
    /// The process must have offered those blocks to be written.
    pub unsafe fn write(
        self,
        blocks: impl Iterator<Item = (usize, usize)>,
        bytes: &[u8],
    ) -> io::Result<()> {
        // SAFETY: `bytes` is only read, and the caller vouches for the blocks.
        unsafe {
            self.copy(libc::process_vm_writev, blocks, bytes.as_ptr().cast_mut(), bytes.len())
        }
    }

    unsafe fn copy(
        self,
        call: Call,
        blocks: impl Iterator<Item = (usize, usize)>,
        mut own: *mut u8,
        mut left: usize,
    ) -> io::Result<()> {
        assert!(left <= MOST_BYTES);
        let mut blocks = blocks.map(|(address, iov_len)| libc::iovec {
            iov_base: std::ptr::without_provenance_mut::<c_void>(address),
            iov_len,
        });
        let mut batch = Vec::new();
        while left > 0 {
            batch.clear();
            batch.extend(blocks.by_ref().take(MOST_BLOCKS));
            let wanted: usize = batch.iter().map(|block| block.iov_len).sum();
            assert!((1..=left).contains(&wanted));
            let here = libc::iovec { iov_base: own.cast(), iov_len: wanted };
            // SAFETY: `wanted` bytes are left at `own`, and the kernel checks the other side.
            let moved =
                unsafe { call(self.id as _, &here, 1, batch.as_ptr(), batch.len() as _, 0) };
            match usize::try_from(moved) {
                Err(_) => return Err(io::Error::last_os_error()),
                Ok(moved) if moved < wanted => {
                    return Err(io::Error::from_raw_os_error(libc::EFAULT));
                }
                Ok(_) => (own, left) = (own.wrapping_add(wanted), left - wanted),
            }
        }
        Ok(())
    }
}
