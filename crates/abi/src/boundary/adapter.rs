//! Reductions and error handlers of programs that have the standard ABI.
//!
//! Those callbacks carry no state, so `libmpi_abi` cannot wrap them by itself. It names an adapter just
//! before it passes one on, and the library keeps the two together.

use std::cell::Cell;
use std::ffi::c_void;

/// Calls `function` with `handle` and `number` translated. `libmpi_abi` declares the same type.
type Adapter = unsafe extern "C-unwind" fn(
    function: *const c_void,
    handle: i32,
    number: i32,
    input: *const c_void,
    output: *mut c_void,
);

thread_local! {
    static NEXT: Cell<Option<Adapter>> = const { Cell::new(None) };
}

#[unsafe(no_mangle)]
extern "C" fn muster_adapt_next(adapter: Option<Adapter>) {
    NEXT.set(adapter);
}

/// A callback that is reached through an adapter.
#[derive(Clone, Copy, Debug)]
pub struct Adapted {
    adapter: Adapter,
    function: *const c_void,
}

impl Adapted {
    /// The callback that the running call was given, if that call came through `libmpi_abi`.
    pub fn take(function: Option<*const c_void>) -> Option<Self> {
        NEXT.take().zip(function).map(|(adapter, function)| Self { adapter, function })
    }

    /// A reduction takes its datatype, count and arrays, and an error handler its object and the code.
    ///
    /// # Safety
    ///
    /// The program gave the callback for this use.
    pub unsafe fn call(self, handle: i32, number: i32, input: *const c_void, output: *mut c_void) {
        // SAFETY: the adapter was named for this function.
        unsafe { (self.adapter)(self.function, handle, number, input, output) }
    }
}
