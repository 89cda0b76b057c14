//! Error handlers.

use std::cell::Cell;

use crate::boundary::c_types::MPI_Errhandler;
use crate::boundary::callback::ErrorCallback;
use crate::boundary::state::state;
use crate::constants::{ERRORS_ABORT, ERRORS_ARE_FATAL, ERRORS_RETURN};
use crate::fault::Result;

/// A program's own error handler. Its handle is counted, since a communicator gives it out again.
pub struct Errhandler {
    callback: ErrorCallback,
    references: Cell<usize>,
}

impl Errhandler {
    pub fn create(callback: ErrorCallback) -> Result<MPI_Errhandler> {
        state().errhandlers.insert(Self { callback, references: Cell::new(1) })
    }

    /// Gives up one of the program's references.
    pub fn release(handle: MPI_Errhandler) -> Result {
        if Policy::of(handle)?.callback.is_some() {
            let references = &state().errhandlers.get(handle, "errhandler")?.references;
            references.set(references.get() - 1);
            if references.get() == 0 {
                state().errhandlers.remove(handle);
            }
        }
        Ok(())
    }
}

/// What a communicator does with an error. It stays in force after its handle is freed.
#[derive(Clone, Copy)]
pub struct Policy {
    handle: MPI_Errhandler,
    pub callback: Option<ErrorCallback>,
}

impl Policy {
    pub const FATAL: Self = Self { handle: ERRORS_ARE_FATAL, callback: None };

    pub fn of(handle: MPI_Errhandler) -> Result<Self> {
        if [ERRORS_ARE_FATAL, ERRORS_ABORT, ERRORS_RETURN].contains(&handle) {
            return Ok(Self { handle, callback: None });
        }
        Ok(Self { handle, callback: Some(state().errhandlers.get(handle, "errhandler")?.callback) })
    }

    pub fn is_default(self) -> bool {
        self.handle == ERRORS_ARE_FATAL
    }

    pub fn ends_the_job(self) -> bool {
        self.is_default() || self.handle == ERRORS_ABORT
    }

    /// A new reference for the program to free.
    pub fn to_handle(self) -> Result<MPI_Errhandler> {
        let Some(callback) = self.callback else { return Ok(self.handle) };
        match state().errhandlers.find(self.handle) {
            Some(handler) if handler.callback.is(callback) => {
                handler.references.set(handler.references.get() + 1);
                Ok(self.handle)
            }
            _ => Errhandler::create(callback),
        }
    }
}
