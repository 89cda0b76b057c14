//! What surrounds every call: the check that MPI is running, and the way out for an error.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::boundary::c_types::MPI_Comm;
use crate::boundary::process;
use crate::boundary::state::{state, universe};
use crate::codes::codes;
use crate::constants::{COMM_SELF, COMM_WORLD, ERR_INTERN, SUCCESS};
use crate::fault::{Fault, Result};
use crate::objects::errhandler::Policy;

/// One call from C.
#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    /// The address that it returns to, or 0 where the processor has no export that records it.
    pub site: usize,
    /// Its first communicator, whose handler gets its errors, or else the null handle.
    pub errors_to: MPI_Comm,
}

impl Call {
    /// Runs a body that needs MPI to be running. All communication passes through here.
    #[inline(always)]
    pub fn run(self, body: impl FnOnce() -> Result) -> i32 {
        self.run_anytime(
            #[inline(always)]
            move || {
                universe()?.enter(self.name, self.site);
                body()
            },
        )
    }

    #[inline(always)]
    pub fn run_anytime(self, body: impl FnOnce() -> Result) -> i32 {
        match catch_unwind(AssertUnwindSafe(body)) {
            Ok(Ok(())) => SUCCESS,
            Ok(Err(fault)) => raise(self.name, self.errors_to, fault),
            Err(panic) => end_after_panic(self.name, &*panic),
        }
    }

    /// Stands in for a function that has no body.
    #[cold]
    #[inline(never)]
    pub fn refuse(self) -> i32 {
        let fault = fault!(
            ERR_UNSUPPORTED_OPERATION,
            "muster's MPI library does not have this function yet; docs/mpi-functions.md lists \
             those that work, and MPICH's library can run this program as it is"
        );
        raise(self.name, self.errors_to, fault)
    }
}

/// The communicator whose handler gets an error about `comm`, and that handler.
///
/// Without a valid communicator, MPI 4 says `MPI_COMM_SELF` and earlier versions said
/// `MPI_COMM_WORLD`. Programs of both kinds get what they expect: the one that they changed.
fn handler_for(comm: MPI_Comm) -> (MPI_Comm, Policy) {
    let find = |comm| universe().ok().and(state().comms.find(comm));
    let policy = |comm| find(comm).map(|object| (comm, object.policy.get()));
    policy(comm)
        .or_else(|| policy(COMM_SELF).filter(|(_, policy)| !policy.is_default()))
        .or_else(|| policy(COMM_WORLD))
        .unwrap_or((comm, Policy::FATAL))
}

#[cold]
#[inline(never)]
fn raise(call: &str, comm: MPI_Comm, fault: Fault) -> i32 {
    let (comm, policy) = handler_for(fault.comm().unwrap_or(comm));
    let sentence = format!("{call}: {}", fault.sentence());
    if policy.ends_the_job() {
        end_job(fault.class(), &sentence);
    }
    let code = fault.code().unwrap_or_else(|| codes().issue(fault.class(), sentence));
    if let Some(callback) = policy.callback {
        callback.call(comm, code);
    }
    if fault.is_requested() { SUCCESS } else { code }
}

/// The library's state may be half changed, so no handler may let the program go on.
#[cold]
#[inline(never)]
fn end_after_panic(call: &str, panic: &(dyn Any + Send)) -> ! {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    end_job(ERR_INTERN, &format!("{call}: a bug in muster's library stopped this call ({text})"))
}

/// Ends every rank, keeping what this one has printed.
fn end_job(code: i32, message: &str) -> ! {
    match universe() {
        Ok(universe) => universe.abort(code, message),
        Err(_) => process::exit_with(code, message),
    }
}
