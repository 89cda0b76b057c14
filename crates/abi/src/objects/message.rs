//! Messages that a matched probe has claimed.

use std::cell::Cell;

use muster_mpi::{Message, Source, TagFilter};

use crate::boundary::c_types::{MPI_Comm, MPI_Message};
use crate::boundary::pointer::Out;
use crate::boundary::state::{state, universe};
use crate::constants::{COMM_NULL, MESSAGE_NO_PROC, MESSAGE_NULL};
use crate::fault::Result;

pub struct MessageObject {
    message: Cell<Option<Message>>,
    /// Whose error handler gets its errors.
    comm: MPI_Comm,
}

impl MessageObject {
    pub fn create(message: Message, comm: MPI_Comm) -> Result<MPI_Message> {
        if message.status().source == Source::Nobody {
            return Ok(MESSAGE_NO_PROC);
        }
        state().messages.insert(Self { message: Cell::new(Some(message)), comm })
    }

    /// The message and its communicator. The program is left with the null handle.
    pub fn take(handle: &Out<MPI_Message>) -> Result<(Message, MPI_Comm)> {
        let taken = if handle.get() == MESSAGE_NO_PROC {
            (universe()?.alone().claim(Source::Nobody, TagFilter::Any)?, COMM_NULL)
        } else {
            let Self { message, comm } = state().messages.get(handle.get(), "message")?;
            (message.take().expect("its handle ends with it"), *comm)
        };
        state().messages.remove(handle.as_cell().replace(MESSAGE_NULL));
        Ok(taken)
    }
}
