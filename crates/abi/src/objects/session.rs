//! Sessions.

use std::cell::Cell;
use std::ffi::c_void;

use muster_mpi::SendBuffer;

use super::errhandler::Policy;
use crate::boundary::c_types::MPI_Session;

pub struct SessionObject {
    pub handle: MPI_Session,
    pub policy: Cell<Policy>,
    pub thread_level: i32,
    pub send_buffer: SendBuffer,
    /// What `MPI_Session_detach_buffer` gives back.
    pub attached_buffer: Cell<*mut c_void>,
}
