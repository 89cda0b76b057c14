//! Generalized requests, whose work the program does itself.

use muster_mpi::{Promise, Status};

use super::prelude::*;
use crate::boundary::callback::{CancelCallback, FreeCallback, QueryCallback};
use crate::objects::request::{Extra, RequestObject};

pub struct Generalized {
    query: QueryCallback,
    free: FreeCallback,
    cancel: CancelCallback,
    extra_state: *mut c_void,
    promise: Promise,
    /// Whether the program has freed it, though it has yet to complete it.
    is_freed: Cell<bool>,
}

impl Generalized {
    /// Has the program describe it. MPI leaves the status's error field as it is.
    pub(super) fn describe(&self, place: Option<&Cell<CStatus>>) -> Result {
        let described = Cell::new(CStatus::EMPTY);
        let outcome = self.query.call(self.extra_state, &described);
        status::edit(place, |status| {
            let error = status.error;
            *status = described.get();
            status.error = error;
        });
        outcome
    }

    pub(super) fn cancel(&self) -> Result {
        self.cancel.call(self.extra_state, self.promise.is_kept())
    }

    /// Ends it now if it is complete, and otherwise once it is.
    pub(super) fn free(&self, slot: &'static RequestObject) -> Result {
        self.is_freed.set(true);
        if !self.promise.is_kept() {
            return Ok(());
        }
        state().requests.remove(slot);
        self.free.call(self.extra_state)
    }
}

pub fn grequest_start(
    query: QueryCallback,
    free: FreeCallback,
    cancel: CancelCallback,
    extra_state: *mut c_void,
    out: Out<MPI_Request>,
) -> Result {
    let (request, promise) = universe()?.promise();
    let generalized =
        Generalized { query, free, cancel, extra_state, promise, is_freed: Cell::new(false) };
    out.keep_with(COMM_NULL, request, Extra::Generalized(generalized))
}

pub fn grequest_complete(request: MPI_Request) -> Result {
    let slot = state().requests.get(request, "request")?;
    let extra = slot.extra();
    let Some(Extra::Generalized(generalized)) = extra.as_deref() else {
        return Err(fault!(ERR_REQUEST, "request did not come from MPI_Grequest_start"));
    };
    generalized.promise.keep(Ok(Status::EMPTY));
    if generalized.is_freed.get() { generalized.free(slot) } else { Ok(()) }
}
