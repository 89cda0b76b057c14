//! Communicators.

use std::cell::Cell;

use muster_mpi::Comm;

use super::attributes::{Attributes, Owner};
use super::errhandler::Policy;
use crate::boundary::c_types::MPI_Comm;
use crate::boundary::pointer::Out;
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

    /// Gives the program a communicator made from this one, which inherits the error handler. If
    /// making it failed, the program is left with the null handle.
    pub fn adopt(&self, made: muster_mpi::Result<Option<Comm>>, new: &Out<MPI_Comm>) -> Result {
        new.set(COMM_NULL)?;
        let Some(child) = made? else { return Ok(()) };
        new.set(
            state().comms.insert_with(|handle| Self::new(handle, child, self.policy.get(), ""))?,
        )
    }
}
