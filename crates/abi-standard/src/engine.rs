//! The tie to `libmpi.so.12`.
//!
//! Both libraries export `MPI_Send`, so this one does not link to that one. It loads the file beside
//! it, with no symbol made visible to the program, and calls through a table that the engine exports.

use std::ffi::{CStr, CString, OsStr};
use std::io::{self, Write};
use std::mem::{self, MaybeUninit};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::constants::BODIES_SYMBOL;
use crate::types::*;

/// As the loader's, when it lacks a library.
const EXIT_STATUS: int = 127;

/// Both are set before any code that needs this library runs.
static LIBRARY: AtomicPtr<void> = AtomicPtr::new(ptr::null_mut());
static BODIES: AtomicPtr<*const void> = AtomicPtr::new(ptr::null_mut());

#[used]
#[unsafe(link_section = ".init_array")]
static LOAD: extern "C" fn() = load;

extern "C" fn load() {
    let mut own = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the address is in this library, so the loader fills in the library's path.
    let own = unsafe {
        libc::dladdr((&raw const LOAD).cast(), own.as_mut_ptr());
        CStr::from_ptr(own.assume_init().dli_fname)
    };
    let path = Path::new(OsStr::from_bytes(own.to_bytes())).with_file_name("libmpi.so.12");
    let path = CString::new(path.into_os_string().into_vec()).expect("it was a C string");
    // SAFETY: the path is a C string.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
    LIBRARY.store(found(library), Relaxed);
    BODIES.store(symbol(BODIES_SYMBOL).cast(), Relaxed);
}

/// The address of one of the engine's symbols.
pub fn symbol(name: &CStr) -> *mut void {
    // SAFETY: the library is open, and the name is a C string.
    found(unsafe { libc::dlsym(LIBRARY.load(Relaxed), name.as_ptr()) })
}

/// Ends the process if the loader has just failed.
fn found(address: *mut void) -> *mut void {
    if address.is_null() {
        // SAFETY: after a failure the loader has a message.
        let reason = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
        let message = format!(
            "error: muster's libmpi_abi.so.1 needs the libmpi.so.12 of the same build beside it\n  \
             {reason}\n  copy both files, or run `muster prefix` to unpack them again\n"
        );
        let _ = io::stderr().write_all(message.as_bytes());
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(EXIT_STATUS) }
    }
    address
}

/// The engine's function at `index` in the table, which takes a [`Site`] after MPI's parameters.
///
/// # Safety
///
/// `F` is that function's type.
#[inline(always)]
pub unsafe fn body<F>(index: usize) -> F {
    // SAFETY: the table's name holds a hash of the list that `index` comes from.
    unsafe { mem::transmute_copy(&*BODIES.load(Relaxed).add(index)) }
}

/// Calls `function`, a reduction or an error handler. The engine declares the same type.
pub type Adapter = unsafe extern "C-unwind" fn(
    function: *const void,
    handle: int,
    number: int,
    input: *const void,
    output: *mut void,
);

/// Runs `create`, and has the engine reach the callback that it registers through `adapter`.
pub fn with_adapter(adapter: Adapter, create: impl FnOnce() -> int) -> int {
    // SAFETY: that is the symbol's type.
    let adapt_next: extern "C" fn(Option<Adapter>) =
        unsafe { mem::transmute(symbol(c"muster_adapt_next")) };
    adapt_next(Some(adapter));
    let code = create();
    adapt_next(None);
    code
}
