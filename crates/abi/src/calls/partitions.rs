//! Partitioned communication.

use muster_mpi::{Destination, Partitions, Request, Source};

use super::prelude::*;
use crate::objects::request::Extra;

fn keep(
    out: &Out<MPI_Request>,
    on: &CommObject,
    (request, partitions): (Request, Partitions),
) -> Result {
    out.keep_with(on.handle, request, Extra::Partitioned(partitions))
}

/// Runs `action` on the partitions of a request, whose communicator gets any error.
fn on_partitions<T>(
    request: MPI_Request,
    action: impl FnOnce(&Partitions) -> muster_mpi::Result<T>,
) -> Result<T> {
    let slot = state().requests.get(request, "request")?;
    let outcome = match slot.extra().as_deref() {
        Some(Extra::Partitioned(partitions)) => action(partitions).map_err(Fault::from),
        _ => Err(fault!(ERR_REQUEST, "request did not come from MPI_Psend_init or MPI_Precv_init")),
    };
    outcome.map_err(|fault| fault.on(slot.errors_to.get()))
}

pub fn psend_init(
    data: Partitioned<Input>,
    to: Destination,
    tag: i32,
    on: &CommObject,
    _: Option<&Info>,
    out: Out<MPI_Request>,
) -> Result {
    keep(&out, on, data.send(&on.comm, to, tag)?)
}

pub fn precv_init(
    room: Partitioned<Output>,
    from: Source,
    tag: i32,
    on: &CommObject,
    _: Option<&Info>,
    out: Out<MPI_Request>,
) -> Result {
    keep(&out, on, room.receive(&on.comm, from, tag)?)
}

pub fn pready(partition: i32, request: MPI_Request) -> Result {
    pready_range(partition, partition, request)
}

pub fn pready_range(low: i32, high: i32, request: MPI_Request) -> Result {
    on_partitions(request, |partitions| partitions.mark_ready(low..=high))
}

pub fn pready_list(length: usize, list: Array<i32>, request: MPI_Request) -> Result {
    let list = list.first(length)?;
    on_partitions(request, |partitions| partitions.mark_ready(list.iter().copied()))
}

pub fn parrived(request: MPI_Request, partition: i32, flag: Out<i32>) -> Result {
    flag.set(
        request.is_null()
            || on_partitions(request, |partitions| partitions.has_arrived(partition))?,
    )
}
