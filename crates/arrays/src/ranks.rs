//! The ranks that hold arrays.

use std::cell::Cell;
use std::rc::Rc;

use muster_hpf::{Combining, Kind, Network, Team, Transfers};
use muster_mpi::{
    Buffer, BufferMut, Comm, Datatype, Destination, Element, Operation, SendMode, Source, TagFilter,
};

use crate::{Error, Result};

/// Those of a communicator. Their arrays' messages never meet the program's own.
#[derive(Clone)]
pub struct Ranks(pub(crate) Team);

impl Ranks {
    /// The arrays of one operation must be on the same `Ranks`, or its clones.
    pub fn new(comm: &Comm) -> Result<Ranks> {
        if comm.remote_group().is_some() {
            return Err(Error("DISTRIBUTE: an array needs an intracommunicator".into()));
        }
        let own = comm.duplicate().map_err(|it| Error(explain(it)))?;
        Ok(Ranks(Rc::new(Duplicate(own, Cell::new(0)))))
    }
}

struct Duplicate(Comm, Cell<u64>);

fn explain(error: muster_mpi::Error) -> String {
    format!("MPI has failed: {error}")
}

/// The datatype of the numbers that `bytes` of this kind consist of, and their count.
fn numbers(kind: Kind, bytes: usize) -> (usize, &'static Datatype) {
    let datatype = match kind.part() {
        Kind::I8 => i8::datatype(),
        Kind::I16 => i16::datatype(),
        Kind::I32 => i32::datatype(),
        Kind::I64 => i64::datatype(),
        Kind::F32 => f32::datatype(),
        _ => f64::datatype(),
    };
    (bytes / datatype.size(), datatype)
}

fn room(kind: Kind, bytes: &mut [u8]) -> BufferMut<'_> {
    let (count, datatype) = numbers(kind, bytes.len());
    // SAFETY: they are these bytes.
    unsafe { BufferMut::from_raw(bytes.as_mut_ptr(), count, datatype) }
}

impl Network for Duplicate {
    fn rank(&self) -> u32 {
        self.0.rank() as u32
    }

    fn size(&self) -> u32 {
        self.0.size() as u32
    }

    fn agreements(&self) -> &Cell<u64> {
        &self.1
    }

    fn allreduce(&self, numbers: &mut [u64], how: Combining) -> muster_hpf::Result<()> {
        let operation =
            if matches!(how, Combining::Sum) { Operation::Sum } else { Operation::Maximum };
        self.0.allreduce(None, numbers, operation).map_err(explain)
    }

    fn running_sum(&self, numbers: &mut [u64]) -> muster_hpf::Result<()> {
        self.0.scan(None, numbers, Operation::Sum).map_err(explain)
    }

    fn alltoall(&self, numbers: &mut [u64]) -> muster_hpf::Result<()> {
        self.0.alltoall(None, numbers).map_err(explain)
    }

    fn allgather(&self, kind: Kind, all: &mut [u8]) -> muster_hpf::Result<()> {
        self.0.allgather(None, room(kind, all)).map_err(explain)
    }

    unsafe fn start(
        &self,
        kind: Kind,
        tag: u16,
        sends: &[(u32, &[u8])],
        receives: &mut [(u32, &mut [u8])],
    ) -> muster_hpf::Result<Transfers> {
        // SAFETY: the caller keeps the memory until it has waited.
        let incoming = receives.iter_mut().map(|(rank, bytes)| unsafe {
            self.0.start_receive(
                room(kind, bytes),
                Source::Rank(*rank as i32),
                TagFilter::Exactly(tag.into()),
            )
        });
        // SAFETY: the same.
        let outgoing = sends.iter().map(|&(rank, bytes)| unsafe {
            let (count, datatype) = numbers(kind, bytes.len());
            self.0.start_send(
                SendMode::Standard,
                Buffer::from_raw(bytes.as_ptr(), count, datatype),
                Destination::Rank(rank as i32),
                tag.into(),
            )
        });
        let requests =
            incoming.chain(outgoing).collect::<muster_mpi::Result<Vec<_>>>().map_err(explain)?;
        // All are waited for, even after one has failed.
        let outcomes =
            move || Vec::from_iter(requests.into_iter().map(|mut request| request.wait()));
        Ok(Box::new(|| outcomes().into_iter().try_for_each(|it| it.map(drop).map_err(explain))))
    }
}
