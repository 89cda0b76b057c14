//! The library's one set of objects.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use muster_mpi::{Group, Universe, turns};
use rustix::thread::Pid;

use super::c_types::MPI_Datatype;
use super::process::Allocations;
use super::table::Table;
use crate::fault::{Fault, Result};
use crate::life::Life;
use crate::objects::attributes::Keyval;
use crate::objects::comm::CommObject;
use crate::objects::datarep::Registered;
use crate::objects::datatype::TypeObject;
use crate::objects::errhandler::{Errhandler, Policy};
use crate::objects::file::FileObject;
use crate::objects::info::Info;
use crate::objects::message::MessageObject;
use crate::objects::op::OpObject;
use crate::objects::request::Requests;
use crate::objects::session::SessionObject;
use crate::objects::window::WinObject;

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
    /// Set from `MPI_Init` or the first session, until the process leaves the job.
    pub running: Cell<Option<&'static Universe>>,
    pub life: Life,
    pub comms: Table<CommObject>,
    /// The handle that the communicator with the spawning job was given.
    pub parent: Cell<super::c_types::MPI_Comm>,
    pub datatypes: Table<TypeObject>,
    pub requests: Requests,
    pub ops: Table<OpObject>,
    pub groups: Table<Group>,
    pub errhandlers: Table<Errhandler>,
    pub infos: Table<Info>,
    pub keyvals: Table<Keyval>,
    pub messages: Table<MessageObject>,
    pub windows: Table<WinObject>,
    pub files: Table<FileObject>,
    pub sessions: Table<SessionObject>,
    /// The error handler of `MPI_FILE_NULL`, which a new file inherits.
    pub file_policy: Cell<Policy>,
    /// The data representations that the program has registered.
    pub datareps: RefCell<Vec<Rc<Registered>>>,
    /// The types made for Fortran's kinds, by combiner, precision and range.
    pub kinds: RefCell<BTreeMap<[i32; 3], MPI_Datatype>>,
    pub allocations: Allocations,
    /// What `MPI_Buffer_detach` gives back.
    pub attached_buffer: Cell<*mut c_void>,
    /// How many of the program's callbacks are running, each inside a call that may hold objects.
    callbacks: Cell<usize>,
    /// Ticks whenever an object is made or freed.
    pub(super) clock: Cell<u64>,
    /// The calls that have taken a turn, and not yet returned.
    visits: RefCell<Vec<Visit>>,
}

struct Visit {
    thread: libc::pthread_t,
    /// The clock when it began.
    began: u64,
}

struct OneThreadAtATime(State);

// SAFETY: below `MPI_THREAD_MULTIPLE` the program orders its calls, and otherwise each takes a turn.
unsafe impl Sync for OneThreadAtATime {}

#[inline(always)]
pub fn state() -> &'static State {
    static STATE: OneThreadAtATime = OneThreadAtATime(State {
        universe: OnceCell::new(),
        running: Cell::new(None),
        life: Life::new(),
        comms: Table::new(),
        parent: Cell::new(crate::constants::COMM_NULL),
        datatypes: Table::new(),
        requests: Requests::new(),
        ops: Table::new(),
        groups: Table::new(),
        errhandlers: Table::new(),
        infos: Table::new(),
        keyvals: Table::new(),
        messages: Table::new(),
        windows: Table::new(),
        files: Table::new(),
        sessions: Table::new(),
        file_policy: Cell::new(Policy::RETURN),
        datareps: RefCell::new(Vec::new()),
        kinds: RefCell::new(BTreeMap::new()),
        allocations: Allocations::new(),
        attached_buffer: Cell::new(ptr::null_mut()),
        callbacks: Cell::new(0),
        clock: Cell::new(0),
        visits: RefCell::new(Vec::new()),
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

/// Lets the library have threads. With `at_once`, the program's own may call it at the same time.
pub fn share(universe: &'static Universe, at_once: bool) {
    // SAFETY: it is the one in the state, and every call takes its turn in `entry`.
    unsafe { universe.share(at_once) }
}

/// Waits until no other thread is running in the library.
#[inline(never)]
pub fn begin_turn() {
    turns::take();
    let state = state();
    state.visits.borrow_mut().push(Visit { thread: this_thread(), began: state.clock.get() });
}

/// Ends a call's turn. One that fails may have had none.
pub fn end_turn() {
    turns::take();
    let (mut visits, thread) = (state().visits.borrow_mut(), this_thread());
    if let Some(own) = visits.iter().rposition(|visit| visit.thread == thread) {
        visits.remove(own);
    }
    drop(visits);
    let_others_in();
}

fn let_others_in() -> bool {
    state().universe.get().map_or_else(turns::end, Universe::end_turn)
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Runs code of the program's, which may call MPI again, or wait for a thread that does.
pub fn in_callback<T>(callback: impl FnOnce() -> T) -> T {
    state().callbacks.update(|count| count + 1);
    let had_turn = let_others_in();
    let value = callback();
    if had_turn || turns::are_taken() {
        turns::take();
    }
    state().callbacks.update(|count| count - 1);
    value
}

/// Drops freed objects, except those that another call may be using. Passes `code` through.
///
/// # Safety
///
/// The running call's body has returned.
pub unsafe fn after_freeing(code: i32) -> i32 {
    turns::take();
    let state = state();
    if state.callbacks.get() == 0 {
        let calls = &Vec::from_iter(state.visits.borrow().iter().map(|visit| visit.began));
        // SAFETY: only bodies hold references to objects, and then to those that lived when their call began.
        unsafe {
            state.comms.sweep(calls);
            state.datatypes.sweep(calls);
            state.ops.sweep(calls);
            state.groups.sweep(calls);
            state.errhandlers.sweep(calls);
            state.infos.sweep(calls);
            state.keyvals.sweep(calls);
            state.messages.sweep(calls);
            state.windows.sweep(calls);
            state.files.sweep(calls);
            state.sessions.sweep(calls);
        }
    }
    let_others_in();
    code
}
