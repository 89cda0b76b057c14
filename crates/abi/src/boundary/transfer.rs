//! Point-to-point transfers that use a buffer after their call has returned.

use muster_mpi::{Comm, Destination, Message, Partitions, Request, SendMode, Source, TagFilter};

use super::FromC;
use super::c_types::MPI_Datatype;
use super::memory::{Data, Elements, Input, Output, Pointer};
use super::number::natural;
use crate::constants::ERR_ARG;
use crate::fault::Result;

/// When a request's transfer begins.
#[derive(Clone, Copy)]
pub enum Begin {
    Now,
    AtEachStart,
}

impl Data<Input> {
    #[inline(always)]
    pub fn request(
        self,
        begin: Begin,
        comm: &Comm,
        mode: SendMode,
        to: Destination,
        tag: i32,
    ) -> muster_mpi::Result<Request> {
        // SAFETY: MPI's rule is that the program keeps the buffer until the transfer ends.
        unsafe {
            match begin {
                Begin::Now => comm.start_send(mode, self.into(), to, tag),
                Begin::AtEachStart => comm.persistent_send(mode, self.into(), to, tag),
            }
        }
    }
}

impl Data<Output> {
    #[inline(always)]
    pub fn request(
        self,
        begin: Begin,
        comm: &Comm,
        from: Source,
        tag: TagFilter,
    ) -> muster_mpi::Result<Request> {
        // SAFETY: MPI's rule is that the program keeps the buffer until the transfer ends.
        unsafe {
            match begin {
                Begin::Now => comm.start_receive(self.into(), from, tag),
                Begin::AtEachStart => comm.persistent_receive(self.into(), from, tag),
            }
        }
    }

    pub fn receive_claimed(self, message: Message) -> Request {
        // SAFETY: as above.
        unsafe { message.start_receive(self.into()) }
    }

    /// Starts to send `data`, or else what this holds, and to receive into this.
    pub fn trade(
        self,
        data: Option<Data<Input>>,
        comm: &Comm,
        to: (Destination, i32),
        from: (Source, TagFilter),
    ) -> muster_mpi::Result<Request> {
        // SAFETY: as above.
        unsafe { comm.start_send_receive(data.map(Into::into), to, self.into(), from) }
    }
}

/// A buffer, and how many equal partitions it has.
pub struct Partitioned<P>(Data<P>, usize);

impl<P: Pointer> FromC<(P, i32, i64, MPI_Datatype)> for Partitioned<P> {
    unsafe fn from_c(
        (start, partitions, count, datatype): (P, i32, i64, MPI_Datatype),
        name: &'static str,
    ) -> Result<Self> {
        let checked = natural(partitions.into(), ERR_ARG, "partitions")?;
        // SAFETY: the caller's promise.
        let each = unsafe { Elements::from_c((start, count, datatype), name) }?;
        Ok(Self(each.for_each_of(partitions).check()?, checked))
    }
}

impl Partitioned<Input> {
    pub fn send(
        self,
        comm: &Comm,
        to: Destination,
        tag: i32,
    ) -> muster_mpi::Result<(Request, Partitions)> {
        // SAFETY: MPI's rule is that the program keeps the buffer until the transfer ends.
        unsafe { comm.partitioned_send(self.0.into(), self.1, to, tag) }
    }
}

impl Partitioned<Output> {
    pub fn receive(
        self,
        comm: &Comm,
        from: Source,
        tag: i32,
    ) -> muster_mpi::Result<(Request, Partitions)> {
        // SAFETY: MPI's rule is that the program keeps the buffer until the transfer ends.
        unsafe { comm.partitioned_receive(self.0.into(), self.1, from, tag) }
    }
}
