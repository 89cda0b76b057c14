//! The frames of this thread, by the unwinder that C++ and Rust use. It needs no frame pointers.

use std::ffi::{c_int, c_void};

/// Says whether to go on.
pub type Visit<'a> = &'a mut dyn FnMut(Frame) -> bool;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        step: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_exact: *mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// One call that has not returned.
pub struct Frame {
    /// The one that a call returns to, unless a signal has interrupted it.
    pub address: usize,
    /// Whether one has.
    pub is_interrupted: bool,
    /// The frames that it has called lie below this.
    pub stack_pointer: usize,
}

/// Goes outwards, for as long as `visit` says so.
pub fn walk(mut visit: Visit) {
    extern "C" fn step(context: *mut c_void, visit: *mut c_void) -> c_int {
        const END_OF_STACK: c_int = 5;
        let mut is_exact = 0;
        // SAFETY: the unwinder passes its own context, and `walk`'s closure.
        let goes_on = unsafe {
            let (address, stack_pointer) =
                (_Unwind_GetIPInfo(context, &mut is_exact), _Unwind_GetCFA(context));
            address != 0
                && (*visit.cast::<Visit>())(Frame {
                    address,
                    is_interrupted: is_exact != 0,
                    stack_pointer,
                })
        };
        if goes_on { 0 } else { END_OF_STACK }
    }
    // SAFETY: `step` takes that closure, which outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
}

/// Whether the file at `path` is an MPI's or PVM's, or makes MPI's calls on a program's behalf.
pub fn is_mpi_library(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    ["libmpi", "libpmpi", "libmuster", "libpvm3", "libhpf", "MPI."]
        .iter()
        .any(|start| name.starts_with(start))
}
