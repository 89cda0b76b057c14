//! What becomes of an error.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use muster_hpf::{Array, Result};

use crate::arguments::{Handle, operand, text};

static RETURNS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static LAST: RefCell<CString> = RefCell::default();
}

pub fn or_else<Value>(failure: Value, work: impl FnOnce() -> Result<Value>) -> Value {
    work().unwrap_or_else(|sentence| {
        if !RETURNS.load(Relaxed) {
            // In one piece, since the other ranks write theirs.
            let line = format!("error: {sentence}\n");
            eprint!("{line}");
            std::process::exit(1);
        }
        LAST.set(CString::new(sentence).unwrap_or_default());
        failure
    })
}

pub fn status(work: impl FnOnce() -> Result<()>) -> c_int {
    or_else(-1, || work().and(Ok(0)))
}

pub fn made(work: impl FnOnce() -> Result<Array>) -> Handle {
    or_else(std::ptr::null_mut(), || Ok(Box::into_raw(Box::new(work()?))))
}

#[unsafe(no_mangle)]
extern "C" fn hpf_errors_return(yes: c_int) -> c_int {
    RETURNS.swap(yes != 0, Relaxed).into()
}

#[unsafe(no_mangle)]
extern "C" fn hpf_error() -> *const c_char {
    LAST.with_borrow(|last| last.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_refuse(
    array: Handle,
    operation: *const c_char,
    problem: *const c_char,
) -> c_int {
    // SAFETY: the header asks for these.
    let (array, [name, problem]) = unsafe {
        (operand("", array), [operation, problem].map(|it| String::from_utf8_lossy(text(it))))
    };
    status(|| {
        Err(array.map_or_else(
            |_| format!("{name}: {problem}"),
            |it| it.refuse(&name, problem.to_string()),
        ))
    })
}
