//! Communicators.

use std::cell::Cell;
use std::ffi::c_void;

use muster_mpi::Comm;

use super::attributes::{Attributes, Owner};
use super::errhandler::Policy;
use super::info::{Info, MEMORY_KINDS};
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
    /// The hints in force.
    pub hints: Info,
    /// What `MPI_Comm_detach_buffer` gives back.
    pub attached_buffer: Cell<*mut c_void>,
}

/// What a program may promise about a communicator. The library records these, and needs none of them.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

impl CommObject {
    pub fn new(handle: MPI_Comm, comm: Comm, policy: Policy, name: &str) -> Self {
        let attributes = Attributes::new(handle.value(), Owner::Comm, name);
        Self {
            comm,
            handle,
            policy: Cell::new(policy),
            attributes,
            hints: Info::default(),
            attached_buffer: Cell::default(),
        }
    }

    /// Keeps the hints that it knows.
    pub fn take_hints(&self, info: Option<&Info>) -> Result {
        let is_known = |(key, value): &(String, String)| {
            ASSERTIONS.contains(&&**key) && ["true", "false"].contains(&&**value)
        };
        let mut known = info.map(Info::pairs).into_iter().flatten().filter(is_known);
        known.try_for_each(|(key, value)| self.hints.set(key.as_bytes(), value.as_bytes()))
    }

    /// Every hint that it knows, with the value in force.
    pub fn all_hints(&self) -> Result<Info> {
        let all = Info::from_pairs(
            ASSERTIONS.map(|key| (key, "false")).into_iter().chain([MEMORY_KINDS]),
        );
        self.hints
            .pairs()
            .iter()
            .try_for_each(|(key, value)| all.set(key.as_bytes(), value.as_bytes()))?;
        Ok(all)
    }

    /// Gives the program a communicator made from this one, which inherits the error handler. If
    /// making it failed, the program is left with the null handle.
    pub fn adopt(&self, made: muster_mpi::Result<Option<Comm>>, new: &Out<MPI_Comm>) -> Result {
        Self::create(made, self.policy.get(), new)
    }

    /// [`Self::adopt`], for a communicator that has no parent.
    pub fn create(
        made: muster_mpi::Result<Option<Comm>>,
        policy: Policy,
        new: &Out<MPI_Comm>,
    ) -> Result {
        new.set(COMM_NULL)?;
        let Some(comm) = made? else { return Ok(()) };
        new.set(state().comms.insert_with(|handle| Self::new(handle, comm, policy, ""))?)
    }
}
