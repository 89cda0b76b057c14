//! Sessions.

use std::cell::Cell;

use super::errhandler::Policy;
use crate::boundary::c_types::MPI_Session;

pub struct SessionObject {
    pub handle: MPI_Session,
    pub policy: Cell<Policy>,
}
