//! The routines of `libfpvm3`, as gfortran calls them. Each has a twin with PGPVM2's name for it.

#[macro_use]
mod routine;
mod listings;
mod messages;
mod others;

use std::ffi::{CStr, CString, c_int, c_void};

use crate::c::{self, Text};

/// A number that a routine reads, or one that it writes. The program may pass one variable as both.
type In = *const c_int;
type Out = *mut c_int;
/// A string's start. Its length follows the other arguments.
type Chars = *mut u8;

/// Without its trailing blanks. It also ends at a NUL, and at the `\0` that gfortran leaves as two characters.
unsafe fn string(start: Chars, length: usize) -> CString {
    // SAFETY: the compiler has passed its length.
    let bytes = unsafe { std::slice::from_raw_parts(start, length as u32 as usize) };
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default().trim_ascii_end();
    CString::new(bytes.strip_suffix(b"\\0").unwrap_or(bytes)).unwrap_or_default()
}

/// The same, where `*` stands for an empty one.
unsafe fn optional(start: Chars, length: usize) -> CString {
    // SAFETY: the compiler has passed its length.
    Some(unsafe { string(start, length) }).filter(|it| it != c"*").unwrap_or_default()
}

/// Cuts or pads it.
unsafe fn assign(start: Chars, length: usize, text: Text) {
    // SAFETY: the compiler has passed its length, and the library has lent the text.
    let (place, text) = unsafe {
        (
            std::slice::from_raw_parts_mut(start, length as u32 as usize),
            CStr::from_ptr(text).to_bytes(),
        )
    };
    place
        .iter_mut()
        .zip(text.iter().chain(std::iter::repeat(&b' ')))
        .for_each(|(to, from)| *to = *from);
}
