//! The library's one set of objects.

use std::cell::{Cell, OnceCell};
use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use muster_mpi::{Group, Universe};
use rustix::thread::Pid;

use super::process::Allocations;
use super::table::Table;
use crate::fault::{Fault, Result};
use crate::objects::attributes::Keyval;
use crate::objects::comm::CommObject;
use crate::objects::datatype::TypeObject;
use crate::objects::errhandler::Errhandler;
use crate::objects::info::Info;
use crate::objects::op::OpObject;
use crate::objects::request::Requests;

/// How MPI was started. Any thread may ask at any time.
pub struct Start {
    pub main_thread: Pid,
    pub thread_level: i32,
}

pub static START: OnceLock<Start> = OnceLock::new();
pub static IS_FINALIZED: AtomicBool = AtomicBool::new(false);

pub struct State {
    /// Never dropped, since objects that the program has not freed still refer to it.
    pub universe: OnceCell<Universe>,
    /// Set between `MPI_Init` and `MPI_Finalize`.
    pub running: Cell<Option<&'static Universe>>,
    pub comms: Table<CommObject>,
    pub datatypes: Table<TypeObject>,
    pub requests: Requests,
    pub ops: Table<OpObject>,
    pub groups: Table<Group>,
    pub errhandlers: Table<Errhandler>,
    pub infos: Table<Info>,
    pub keyvals: Table<Keyval>,
    pub allocations: Allocations,
    /// What `MPI_Buffer_detach` gives back.
    pub attached_buffer: Cell<*mut c_void>,
    /// How many of the program's callbacks are running, each inside a call that may hold objects.
    callbacks: Cell<usize>,
}

struct OneThreadAtATime(State);

// SAFETY: the library offers at most `MPI_THREAD_SERIALIZED`, so the program orders its calls.
unsafe impl Sync for OneThreadAtATime {}

#[inline(always)]
pub fn state() -> &'static State {
    static STATE: OneThreadAtATime = OneThreadAtATime(State {
        universe: OnceCell::new(),
        running: Cell::new(None),
        comms: Table::new(),
        datatypes: Table::new(),
        requests: Requests::new(),
        ops: Table::new(),
        groups: Table::new(),
        errhandlers: Table::new(),
        infos: Table::new(),
        keyvals: Table::new(),
        allocations: Allocations::new(),
        attached_buffer: Cell::new(ptr::null_mut()),
        callbacks: Cell::new(0),
    });
    &STATE.0
}

/// This rank's part in the job, or a fault if MPI is not running.
#[inline(always)]
pub fn universe() -> Result<&'static Universe> {
    state().running.get().ok_or_else(not_running)
}

#[cold]
#[inline(never)]
pub fn not_running() -> Fault {
    if IS_FINALIZED.load(Ordering::Acquire) {
        fault!(ERR_OTHER, "MPI_Finalize has already been called; move this call before it")
    } else {
        fault!(ERR_OTHER, "MPI_Init has not been called; call it first")
    }
}

/// Runs code of the program's, which may call MPI again, and may throw.
pub fn in_callback<T>(callback: impl FnOnce() -> T) -> T {
    struct Running;

    impl Drop for Running {
        fn drop(&mut self) {
            state().callbacks.update(|count| count - 1);
        }
    }

    state().callbacks.update(|count| count + 1);
    let _running = Running;
    callback()
}

/// Drops freed objects, unless a call further out may be using them. Passes `code` through.
///
/// # Safety
///
/// The running call's body has returned.
pub unsafe fn after_freeing(code: i32) -> i32 {
    let state = state();
    if state.callbacks.get() == 0 {
        // SAFETY: only bodies hold references to objects, and none is running.
        unsafe {
            state.comms.sweep();
            state.datatypes.sweep();
            state.ops.sweep();
            state.groups.sweep();
            state.errhandlers.sweep();
            state.infos.sweep();
            state.keyvals.sweep();
        }
    }
    code
}
