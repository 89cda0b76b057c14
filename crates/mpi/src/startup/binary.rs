//! Finding the muster that this library came from.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The launcher in the library's prefix. A Rust program has the library built in, and so no prefix.
pub(super) fn beside_library() -> Option<PathBuf> {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success `dladdr` fills it in, with a name that lasts while this code is loaded.
    let name = unsafe {
        (libc::dladdr(beside_library as *const _, found.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(found.assume_init().dli_fname))
    }?;
    let library = Path::new(OsStr::from_bytes(name.to_bytes()));
    let is_ours = library.file_name()?.as_bytes().starts_with(b"libmpi");
    Some(library.parent()?.parent()?.join("bin/mpiexec")).filter(|_| is_ours)
}
