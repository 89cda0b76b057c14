//! `libmuster-recorder.so`, which `muster run` preloads to record or check a rank.
//!
//! It takes each of MPI's functions, under its `PMPI_` name too since Fortran bindings call that, and passes the
//! call on to whichever MPI the program has. Arguments are only machine words here, so one build serves MPICH's
//! interface, Open MPI's and the standard one. Without an agent to talk to, it records nothing.
//!
//! Every `unsafe fn` here asks the same thing: that its arguments are those of a correct MPI call.

mod agent;
mod calls;
mod check;
mod clock;
mod communicators;
mod exports;
mod guest;
mod hook;
mod library;
mod memo;
mod notes;
mod parts;
mod requests;
mod sampler;
mod sites;
mod thread;
mod weak;

use muster_witness::{python, stack};
use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<Value>(mutex: &Mutex<Value>) -> MutexGuard<'_, Value> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps `pthread_cancel` from ending the thread within the C library's calls that `action` makes.
fn undisturbed<Value>(action: impl FnOnce() -> Value) -> Value {
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: i32, before: &mut i32) -> i32;
    }
    const DISABLE: i32 = 1;
    let mut before = 0;
    pthread_setcancelstate(DISABLE, &mut before);
    let value = action();
    pthread_setcancelstate(before, &mut 0);
    value
}
