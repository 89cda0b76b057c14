//! Communicators.

use std::cell::Cell;

use muster_mpi::Comm;

use super::attributes::{Attributes, Owner};
use super::errhandler::Policy;
use crate::boundary::c_types::MPI_Comm;
use crate::boundary::state::state;
use crate::constants::COMM_NULL;
use crate::fault::Result;

pub struct CommObject {
    pub comm: Comm,
    pub handle: MPI_Comm,
    pub policy: Cell<Policy>,
    pub attributes: Attributes,
}

impl CommObject {
    pub fn new(handle: MPI_Comm, comm: Comm, policy: Policy, name: &str) -> Self {
        let attributes = Attributes::new(handle.value(), Owner::Comm, name);
        Self { comm, handle, policy: Cell::new(policy), attributes }
    }

    /// A handle for a communicator that was made from this one, and so has its error handler.
    pub fn adopt(&self, child: Option<Comm>) -> Result<MPI_Comm> {
        let Some(child) = child else { return Ok(COMM_NULL) };
        state().comms.insert_with(|handle| Self::new(handle, child, self.policy.get(), ""))
    }
}
