//! Expands wildcards, with the C library's `glob`: it takes names that are not UTF-8.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const WILDCARDS: &[u8] = b"*?[";

/// How many parts of `pattern` there are from the first wildcard on.
pub fn wild_parts(pattern: &Path) -> usize {
    let is_plain = |part: &&OsStr| !part.as_bytes().iter().any(|byte| WILDCARDS.contains(byte));
    pattern.iter().skip_while(is_plain).count()
}

/// The paths that match `pattern`, which may be relative to the folder `start`, in order.
pub fn matches(start: &Path, pattern: &Path) -> Vec<PathBuf> {
    let mut literal = Vec::new();
    for &byte in start.as_os_str().as_bytes() {
        if WILDCARDS.contains(&byte) || byte == b'\\' {
            literal.push(b'\\');
        }
        literal.push(byte);
    }
    let whole = Path::new(OsStr::from_bytes(&literal)).join(pattern);
    CString::new(whole.as_os_str().as_bytes()).map_or(Vec::new(), |whole| glob(&whole))
}

fn glob(pattern: &CStr) -> Vec<PathBuf> {
    // SAFETY: all zeros is an empty list. Whatever `glob` returns, the list then holds `gl_pathc`
    // terminated strings, which are copied before it is freed.
    unsafe {
        let mut list: libc::glob_t = std::mem::zeroed();
        libc::glob(pattern.as_ptr(), 0, None, &mut list);
        let path = |index| OsStr::from_bytes(CStr::from_ptr(*list.gl_pathv.add(index)).to_bytes());
        let paths = (0..list.gl_pathc).map(path).map(PathBuf::from).collect();
        libc::globfree(&mut list);
        paths
    }
}
