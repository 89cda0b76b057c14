//! The state of the tool interface, `MPI_T`, which lives apart from `MPI_Init` and `MPI_Finalize`.

pub mod catalogue;
pub mod meter;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::catalogue::{Control, Entry, Measure};
use self::meter::Meter;
use crate::boundary::state::{share, state};
use crate::constants::*;
use crate::entry::Call;
use crate::fault::Fault;

/// The most sessions, the most control handles, and the most handles of one session.
const MOST_HANDLES: usize = 1 << 16;
/// Handles lie above the null ones and `MPI_T_PVAR_ALL_HANDLES` of both ABIs.
const FIRST_HANDLE: usize = 0x1000;

/// An `MPI_T_ERR_` code. The tool interface calls no error handler and keeps no sentence.
pub struct Refusal(pub i32);

pub type Answer<T = ()> = Result<T, Refusal>;

/// An argument has failed its check.
impl From<Fault> for Refusal {
    fn from(_: Fault) -> Self {
        Self(T_ERR_INVALID)
    }
}

/// Runs a body of the tool interface, and returns its code.
pub fn answer(call: Call, body: &dyn Fn() -> Answer) -> i32 {
    let mut code = SUCCESS;
    call.run_anytime(|| {
        code = body().map_or_else(|Refusal(code)| code, |()| SUCCESS);
        Ok(())
    });
    code
}

/// Objects by handles that are never reused.
pub struct Handles<T>(BTreeMap<usize, T>);

/// A performance variable's handle.
pub struct Reading {
    pub measure: Measure,
    pub meter: Meter,
}

pub struct Tools {
    /// How many calls of `MPI_T_init_thread` have not been ended.
    users: usize,
    has_threads: bool,
    next_handle: usize,
    pub controls: Handles<&'static Entry<Control>>,
    pub sessions: Handles<Handles<Reading>>,
}

fn lock() -> MutexGuard<'static, Tools> {
    static TOOLS: Mutex<Tools> = Mutex::new(Tools {
        users: 0,
        has_threads: false,
        next_handle: FIRST_HANDLE,
        controls: Handles::new(),
        sessions: Handles::new(),
    });
    TOOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// With `has_threads`, the tool may read the engine's counters while another thread is in MPI.
pub fn open(has_threads: bool) {
    let mut tools = lock();
    tools.users += 1;
    tools.has_threads |= has_threads;
    state().universe.get().inspect(|universe| share(universe, has_threads));
}

/// Whether a tool has asked for `MPI_THREAD_MULTIPLE`, so that all calls must take turns.
pub fn have_threads() -> bool {
    lock().has_threads
}

/// The state, if the interface is open.
pub fn tools() -> Answer<MutexGuard<'static, Tools>> {
    Some(lock()).filter(|tools| tools.users > 0).ok_or(Refusal(T_ERR_NOT_INITIALIZED))
}

/// The entry that a tool's `index` names.
pub fn entry_at<T>(entries: &'static [T], index: i32) -> Answer<&'static T> {
    drop(tools()?);
    entries.get(index as usize).ok_or(Refusal(T_ERR_INVALID_INDEX))
}

/// The index of the first entry that `is_named`.
pub fn index_of<T>(entries: &[T], is_named: impl Fn(&T) -> bool) -> Answer<i32> {
    drop(tools()?);
    Ok(entries.iter().position(is_named).ok_or(Refusal(T_ERR_INVALID_NAME))? as i32)
}

impl Tools {
    pub fn close(&mut self) {
        self.users -= 1;
        if self.users == 0 {
            (self.controls, self.sessions) = (Handles::new(), Handles::new());
        }
    }

    pub fn new_handle(&mut self) -> usize {
        self.next_handle += 1;
        self.next_handle
    }

    pub fn session(&mut self, handle: usize) -> Answer<&mut Handles<Reading>> {
        self.sessions.get(handle).or(Err(Refusal(T_ERR_INVALID_SESSION)))
    }
}

impl<T> Handles<T> {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn insert(&mut self, handle: usize, object: T) -> Answer {
        if self.0.len() == MOST_HANDLES {
            return Err(Refusal(T_ERR_OUT_OF_HANDLES));
        }
        self.0.insert(handle, object);
        Ok(())
    }

    pub fn get(&mut self, handle: usize) -> Answer<&mut T> {
        self.0.get_mut(&handle).ok_or(Refusal(T_ERR_INVALID_HANDLE))
    }

    pub fn remove(&mut self, handle: usize) -> Answer {
        self.0.remove(&handle).map(drop).ok_or(Refusal(T_ERR_INVALID_HANDLE))
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut()
    }
}
