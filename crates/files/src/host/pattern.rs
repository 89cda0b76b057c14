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
    let whole = escaped(start).join(pattern);
    CString::new(whole.as_os_str().as_bytes()).map_or(Vec::new(), |whole| glob(&whole))
}

/// Whether a relative `path` matches `pattern`. With `**` in that, wildcards match slashes too.
pub fn is_match(pattern: &Path, path: &Path) -> bool {
    let parts = Vec::from_iter(pattern.iter().map(OsStr::as_bytes));
    let is_deep = parts.contains(&&b"**"[..]);
    // It may stand for no folder at all, so the slash after it goes.
    let with_slash =
        |part: &&[u8]| if *part == b"**" { b"*".to_vec() } else { [part, &b"/"[..]].concat() };
    let mut text = Vec::from_iter(parts.iter().flat_map(with_slash));
    text.pop_if(|last| *last == b'/');
    let (Ok(pattern), Ok(path)) = (CString::new(text), CString::new(path.as_os_str().as_bytes()))
    else {
        return false;
    };
    let flags = if is_deep { 0 } else { libc::FNM_PATHNAME };
    // SAFETY: both are terminated strings.
    unsafe { libc::fnmatch(pattern.as_ptr(), path.as_ptr(), flags) == 0 }
}

/// The pattern that matches only `path`.
pub fn escaped(path: &Path) -> PathBuf {
    let mut literal = Vec::new();
    for &byte in path.as_os_str().as_bytes() {
        if WILDCARDS.contains(&byte) || byte == b'\\' {
            literal.push(b'\\');
        }
        literal.push(byte);
    }
    OsStr::from_bytes(&literal).into()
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
