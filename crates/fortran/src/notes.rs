//! Regions, pauses and POE's markers, which go to the recorder if the run has one.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

type Recorder = unsafe extern "C" fn(i32, *const u8, usize, i32, i32);

#[link(name = "dl")]
unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<Recorder>;
}

/// The kinds are those of `muster_trace.h`.
unsafe fn note(kind: i32, text: *const u8, length: usize, light: i32, colour: i32) {
    // SAFETY: the name is a C string, and that is its function's type.
    static RECORDER: LazyLock<Option<Recorder>> =
        LazyLock::new(|| unsafe { dlsym(std::ptr::null_mut(), c"muster_recorder_note".as_ptr()) });
    if let Some(recorder) = *RECORDER {
        // Before version 8, gfortran passes a length as an `int`.
        let length = length as u32 as usize;
        // SAFETY: the compiler passed the string's length.
        unsafe {
            let text = if length == 0 { &[] } else { std::slice::from_raw_parts(text, length) };
            recorder(kind, text.as_ptr(), text.trim_ascii_end().len(), light, colour);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn muster_region_begin_(name: *const u8, length: usize) {
    // SAFETY: it is a string of Fortran's.
    unsafe { note(0, name, length, 0, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mp_marker_(light: &i32, colour: &i32, text: *const u8, length: usize) {
    // SAFETY: it is a string of Fortran's.
    unsafe { note(4, text, length, *light, *colour) }
}

#[unsafe(no_mangle)]
extern "C" fn mp_nlights_() -> i32 {
    std::env::var("MP_PMLIGHTS").ok().and_then(|it| it.trim().parse().ok()).unwrap_or(0)
}

macro_rules! without_text {
    ($($name:ident = $kind:literal),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            // SAFETY: there is no text to read.
            unsafe { note($kind, std::ptr::null(), 0, 0, 0) }
        }
    )*};
}

without_text!(muster_region_end_ = 1, muster_trace_pause_ = 2, muster_trace_resume_ = 3);
