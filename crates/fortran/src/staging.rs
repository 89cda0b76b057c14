//! Contiguous copies of array sections, which stand in for them until an operation ends.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::c;
use crate::call::Call;
use crate::constants::{REQUEST_NULL, SUCCESS};
use crate::routine::{Role, Step};
use crate::sections::Section;
use crate::word::Word;

/// The copies that each request uses.
static PENDING: Mutex<BTreeMap<i32, Vec<Staged>>> = Mutex::new(BTreeMap::new());
/// Spares most programs the lock.
static HAS_BEEN_USED: AtomicBool = AtomicBool::new(false);

/// A section and its copy.
pub struct Staged {
    section: Section,
    /// Of this type for its alignment.
    copy: Vec<u128>,
    is_written: bool,
    /// Whether an operation has the copy.
    is_active: bool,
}

impl Staged {
    pub fn new(section: Section, is_written: bool) -> Self {
        let copy = vec![0; (section.bytes() as usize).div_ceil(size_of::<u128>())];
        Self { section, copy, is_written, is_active: false }
    }

    /// Calls `exchange` with each run of the section, and its place in the copy.
    unsafe fn pair_runs(&mut self, exchange: fn(&mut [u8], &mut [u8])) {
        let mut place = Word::at(self.copy.as_mut_ptr());
        // SAFETY: the copy has room for all runs, and the caller knows that the array is there.
        unsafe {
            for run in self.section.runs() {
                exchange(run, place.array(run.len() as isize));
                place.0 += run.len() as isize;
            }
        }
    }

    /// Even a buffer for results is copied, since the operation may fill only a part of it.
    unsafe fn begin(&mut self) {
        self.is_active = true;
        // SAFETY: the array lasts as long as the operation.
        unsafe { self.pair_runs(|run, copy| copy.copy_from_slice(run)) }
    }

    unsafe fn end(&mut self) {
        if mem::take(&mut self.is_active) && self.is_written {
            // SAFETY: the array lasts as long as the operation.
            unsafe { self.pair_runs(|run, copy| run.copy_from_slice(copy)) }
        }
    }
}

/// The address of the copy, which goes back into the section when the call's operation ends.
pub unsafe fn adopt(call: &mut Call, mut staged: Staged) -> Word {
    let (address, role) = (Word::at(staged.copy.as_mut_ptr()), call.routine.role);
    let last = call.words[call.routine.steps().len() - 1];
    // SAFETY: the array lasts as long as the operation, and a new request is the last argument.
    unsafe {
        if role != Role::Persistent {
            staged.begin();
        }
        call.afterwards(move |code| {
            if role == Role::Blocking {
                staged.end();
            } else if code == SUCCESS {
                HAS_BEEN_USED.store(true, Ordering::Relaxed);
                PENDING.lock().unwrap().entry(last.get()).or_default().push(staged);
            }
        });
    }
    address
}

/// Keeps the copies in step with a call that starts, completes or frees their requests.
#[inline(always)]
pub unsafe fn watch(call: &mut Call) {
    if HAS_BEEN_USED.load(Ordering::Relaxed)
        && matches!(call.routine.role, Role::Starts | Role::Completes | Role::Frees)
    {
        // SAFETY: the call has one of those roles.
        unsafe { watch_requests(call) }
    }
}

#[cold]
unsafe fn watch_requests(call: &mut Call) {
    let (first, count) = match call.routine.steps() {
        // SAFETY: such a call starts with a request, or with a count and an array of them.
        [_, Step::Requests, ..] => (call.words[1], unsafe { call.words[0].get::<i32>() }),
        _ => (call.words[0], 1),
    };
    let mut pending = PENDING.lock().unwrap();
    for index in 0..count as isize {
        let variable = Word(first.0 + index * size_of::<i32>() as isize);
        // SAFETY: the variable outlasts the call, and each array lasts as long as its operation.
        unsafe {
            let request: i32 = variable.get();
            // The call holds them, since another thread may be given the handle as soon as it is free.
            let Some(mut copies) = pending.remove(&request) else { continue };
            match call.routine.role {
                Role::Starts => {
                    copies.iter_mut().for_each(|staged| staged.begin());
                    pending.insert(request, copies);
                }
                Role::Completes => call.afterwards(move |_| settle(copies, variable.get())),
                // Nothing will tell when an active operation has finished with its copy.
                _ => copies.into_iter().filter(|staged| staged.is_active).for_each(mem::forget),
            }
        }
    }
}

/// Copies the results back if their operation has ended. The program's variable now holds `request`.
unsafe fn settle(mut copies: Vec<Staged>, request: i32) {
    let mut has_ended = i32::from(request == REQUEST_NULL);
    if has_ended == 0 {
        c::PMPI_Request_get_status(request, &mut has_ended, &mut [0; 5]);
    }
    if has_ended != 0 {
        // SAFETY: the program cannot know of the end before this call returns.
        copies.iter_mut().for_each(|staged| unsafe { staged.end() });
    }
    if request != REQUEST_NULL {
        PENDING.lock().unwrap().insert(request, copies);
    }
}
