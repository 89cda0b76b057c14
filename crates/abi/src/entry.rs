//! What surrounds every call: the check that MPI is running, and the way out for an error.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use muster_mpi::turns;

use crate::boundary::process;
use crate::boundary::state::{begin_turn, end_turn, universe};
use crate::codes::codes;
use crate::constants::{ERR_INTERN, ERR_OTHER, SUCCESS};
use crate::fault::{Fault, Result};
use crate::objects::errhandler::Holder;

/// One call from C.
#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    /// The address that it returns to, or 0 where the processor has no export that records it.
    pub site: usize,
    /// The object whose handler gets its errors.
    pub errors_to: Holder,
}

impl Call {
    /// Runs a body that needs MPI to be running. All communication passes through here.
    #[inline(always)]
    pub fn run(self, body: impl FnOnce() -> Result) -> i32 {
        if turns::are_taken() {
            begin_turn();
        }
        let outcome = catch_unwind(AssertUnwindSafe(
            #[inline(always)]
            move || {
                universe()?.enter(self.name, self.site);
                body()
            },
        ));
        match outcome {
            Ok(Ok(())) if !turns::are_taken() => SUCCESS,
            outcome => conclude(self.name, self.errors_to, outcome),
        }
    }

    /// Runs a body that any thread may call at any time.
    #[inline(always)]
    pub fn run_anytime(self, body: impl FnOnce() -> Result) -> i32 {
        begin_turn();
        conclude(self.name, self.errors_to, catch_unwind(AssertUnwindSafe(body)))
    }

    /// Stands in for a function that has no body.
    #[cold]
    #[inline(never)]
    pub fn refuse(self) -> i32 {
        self.run_anytime(|| {
            Err(fault!(
                ERR_UNSUPPORTED_OPERATION,
                "muster's MPI library does not have this function; docs/mpi-functions.md lists \
                 those that work, and MPICH's library can run this program as it is"
            ))
        })
    }
}

#[inline(never)]
fn conclude(call: &str, errors_to: Holder, outcome: std::thread::Result<Result>) -> i32 {
    match outcome {
        Ok(Ok(())) => {
            end_turn();
            SUCCESS
        }
        Ok(Err(fault)) => raise(call, errors_to, fault),
        Err(panic) => end_after_panic(call, &*panic),
    }
}

#[cold]
fn raise(call: &str, errors_to: Holder, fault: Fault) -> i32 {
    let (holder, policy) = fault.handler(errors_to);
    let sentence = format!("{call}: {}", fault.sentence());
    if policy.ends_the_job() {
        end_job(fault.class(), &sentence);
    }
    let code = fault.code().unwrap_or_else(|| codes().issue(fault.class(), sentence));
    // The handler may throw, and nothing would then end the turn.
    end_turn();
    if let Some(callback) = policy.callback {
        callback.call(holder, code);
    }
    if fault.is_requested() { SUCCESS } else { code }
}

/// The library's state may be half changed, so no handler may let the program go on.
#[cold]
#[inline(never)]
fn end_after_panic(call: &str, panic: &(dyn Any + Send)) -> ! {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    if text.contains("borrowed") && !turns::are_taken() {
        let advice = "if threads call MPI at once, ask MPI_Init_thread for MPI_THREAD_MULTIPLE; \
                      otherwise this is a bug in muster's library";
        end_job(ERR_OTHER, &format!("{call}: the library was already in use; {advice}"));
    }
    end_job(ERR_INTERN, &format!("{call}: a bug in muster's library stopped this call ({text})"))
}

/// Ends every rank, keeping what this one has printed.
fn end_job(code: i32, message: &str) -> ! {
    match universe() {
        Ok(universe) => universe.abort(code, message),
        Err(_) => process::exit_with(code, message),
    }
}
