//! The C runtime that the library shares with its program.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::io::{self, Write};
use std::ptr::{self, NonNull};

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

/// The loader calls it, since a rank can crash before `MPI_Init`.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        muster_witness::crash::catch();
    }
    on_load
};

/// Makes `printf` write each line at once, as it does to a terminal, so that a rank that dies
/// loses no whole line.
pub fn line_buffer_output() {
    const UNBUFFERED: usize = 1;
    const BUFFER_BYTES: usize = 8192;
    // SAFETY: `stdout` is the C library's stream, and its new buffer is never freed.
    unsafe {
        if __fbufsize(stdout) != UNBUFFERED {
            libc::fflush(stdout);
            // Without a new buffer, a stream that has been written to misses the newline of `puts`.
            libc::setvbuf(stdout, libc::malloc(BUFFER_BYTES).cast(), libc::_IOLBF, BUFFER_BYTES);
        }
    }
}

/// Has `exit` call `handler`.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: it has no preconditions, and glibc runs the handler early if this library is unloaded.
    unsafe { libc::atexit(handler) };
}

/// Ends this process while MPI is not running. Exit handlers are skipped, as they may call MPI.
pub fn exit_with(code: i32, message: &str) -> ! {
    // SAFETY: a null stream flushes all.
    unsafe { libc::fflush(ptr::null_mut()) };
    let _ = io::stderr().write_all(format!("error: {message}\n").as_bytes());
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(if code % 256 == 0 { i32::from(code != 0) } else { code }) }
}

/// The memory that `MPI_Alloc_mem` has handed out.
pub struct Allocations(RefCell<BTreeSet<NonNull<c_void>>>);

impl Allocations {
    pub const fn new() -> Self {
        Self(RefCell::new(BTreeSet::new()))
    }

    /// `alignment` is a power of two and at least a pointer's size.
    pub fn allocate(&self, size: usize, alignment: usize) -> Option<*mut c_void> {
        let mut memory = ptr::null_mut();
        // SAFETY: the call only writes to `memory`, which stays null if it fails.
        unsafe { libc::posix_memalign(&mut memory, alignment, size.max(1)) };
        self.0.borrow_mut().insert(NonNull::new(memory)?);
        Some(memory)
    }

    /// Frees `memory` if it came from [`Self::allocate`], and says whether it did.
    pub fn free(&self, memory: *mut c_void) -> bool {
        let is_ours = NonNull::new(memory).is_some_and(|key| self.0.borrow_mut().remove(&key));
        if is_ours {
            // SAFETY: it came from `posix_memalign` and has not been freed.
            unsafe { libc::free(memory) };
        }
        is_ours
    }
}
