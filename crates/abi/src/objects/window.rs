//! Windows.

use std::cell::Cell;

use super::attributes::Attributes;
use super::errhandler::Policy;
use crate::boundary::c_types::MPI_Win;

pub struct WinObject {
    pub handle: MPI_Win,
    pub policy: Cell<Policy>,
    pub attributes: Attributes,
}
