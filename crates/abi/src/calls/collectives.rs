//! The collectives that move data unchanged. One body serves a collective's three forms, and its `v` and
//! `w` variants.

use muster_mpi::{Buffer, BufferMut, Parts, Root};

use super::prelude::*;
use crate::boundary::collective::{Form, Spread};

/// Refuses buffers that are seen to overlap. Buffers with gaps may interleave, so they pass.
#[inline(always)]
pub(super) fn check_apart(data: Option<&Data<Input>>, room: Option<&Data<Output>>) -> Result {
    let Some((data, room)) = data.zip(room) else { return Ok(()) };
    let (data, room) = (data.span(), room.span());
    ensure!(
        data.start.max(room.start) >= data.end.min(room.end),
        ERR_BUFFER,
        "the send and receive buffers overlap; use two buffers, or MPI_IN_PLACE"
    );
    Ok(())
}

/// The caller's own buffer in a call with a root, if it has one that is not `MPI_IN_PLACE`.
pub(super) fn own<P: Pointer>(buffer: Elements<P>, root: Root) -> Result<Option<Data<P>>> {
    if root.serves_caller() { buffer.check_unless_in_place() } else { Ok(None) }
}

/// The buffer for all ranks, on the one rank where it matters.
fn at_root<P: Pointer>(
    all: &Spread<P>,
    root: Root,
    on: &CommObject,
) -> Result<Option<Parts<Data<P>>>> {
    root.is_caller(&on.comm).then(|| all.check(on.comm.partners())).transpose()
}

/// The part that is tested for overlap: the whole, or of a list the block at the caller's rank.
#[inline(always)]
fn sample<'a, P>(parts: Option<&'a Parts<Data<P>>>, on: &CommObject) -> Option<&'a Data<P>> {
    match parts? {
        Parts::Equal(whole) => Some(whole),
        Parts::Listed(blocks) => blocks.get(on.comm.rank() as usize),
    }
}

#[inline(always)]
fn converted<P, B: From<Data<P>>>(parts: Parts<Data<P>>) -> Parts<B> {
    match parts {
        Parts::Equal(whole) => Parts::Equal(whole.into()),
        Parts::Listed(blocks) => Parts::Listed(blocks.into_iter().map(B::from).collect()),
    }
}

pub fn barrier(on: &CommObject, form: Form) -> Result {
    form.call(on, |ranks| ranks.barrier())
}

pub fn bcast(buffer: Elements<Output>, root: Root, on: &CommObject, form: Form) -> Result {
    let buffer = if root == Root::Colleague { None } else { Some(buffer.check()?.into()) };
    form.call(on, |ranks| ranks.broadcast(buffer, root))
}

pub fn gather(
    data: Elements<Input>,
    rooms: Spread<Output>,
    root: Root,
    on: &CommObject,
    form: Form,
) -> Result {
    let (data, rooms) = (own(data, root)?, at_root(&rooms, root, on)?);
    check_apart(data.as_ref(), sample(rooms.as_ref(), on))?;
    form.call(on, |ranks| ranks.gather(data.map(Buffer::from), rooms.map(converted), root))
}

pub fn scatter(
    data: Spread<Input>,
    room: Elements<Output>,
    root: Root,
    on: &CommObject,
    form: Form,
) -> Result {
    let (data, room) = (at_root(&data, root, on)?, own(room, root)?);
    check_apart(sample(data.as_ref(), on), room.as_ref())?;
    form.call(on, |ranks| ranks.scatter(data.map(converted), room.map(BufferMut::from), root))
}

pub fn allgather(
    data: Elements<Input>,
    rooms: Spread<Output>,
    on: &CommObject,
    form: Form,
) -> Result {
    let (data, rooms) = (data.check_unless_in_place()?, rooms.check(on.comm.partners())?);
    check_apart(data.as_ref(), sample(Some(&rooms), on))?;
    form.call(on, |ranks| ranks.allgather(data.map(Buffer::from), converted(rooms)))
}

pub fn alltoall(data: Spread<Input>, rooms: Spread<Output>, on: &CommObject, form: Form) -> Result {
    let partners = on.comm.partners();
    let (data, rooms) = (data.check_unless_in_place(partners)?, rooms.check(partners)?);
    check_apart(sample(data.as_ref(), on), sample(Some(&rooms), on))?;
    form.call(on, |ranks| ranks.alltoall(data.map(converted), converted(rooms)))
}

pub fn neighbor_allgather(
    data: Elements<Input>,
    rooms: Spread<Output>,
    on: &CommObject,
    form: Form,
) -> Result {
    let (sources, destinations) = on.comm.degrees()?;
    // A rank that sends to nobody needs no buffer.
    let (data, rooms) =
        (data.for_each_of((destinations > 0).into()).check()?, rooms.check(sources)?);
    form.call(on, |ranks| ranks.neighbour_allgather(data.into(), converted(rooms)))
}

pub fn neighbor_alltoall(
    data: Spread<Input>,
    rooms: Spread<Output>,
    on: &CommObject,
    form: Form,
) -> Result {
    let (sources, destinations) = on.comm.degrees()?;
    let (data, rooms) = (data.check(destinations)?, rooms.check(sources)?);
    form.call(on, |ranks| ranks.neighbour_alltoall(converted(data), converted(rooms)))
}
