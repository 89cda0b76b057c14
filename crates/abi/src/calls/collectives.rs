//! The collectives that move data unchanged.

use muster_mpi::{Buffer, BufferMut};

use super::prelude::*;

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

/// What `check` returns, on the one rank where that argument matters.
fn at_root<T>(root: i32, on: &CommObject, check: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    (on.comm.rank() == root).then(check).transpose()
}

fn own<'a, P>(blocks: Option<&'a Vec<Data<P>>>, on: &CommObject) -> Option<&'a Data<P>> {
    blocks?.get(on.comm.rank() as usize)
}

fn converted<From, To: std::convert::From<From>>(blocks: Vec<From>) -> Vec<To> {
    blocks.into_iter().map(To::from).collect()
}

pub fn barrier(on: &CommObject) -> Result {
    Ok(on.comm.barrier()?)
}

pub fn bcast(buffer: Data<Output>, root: i32, on: &CommObject) -> Result {
    Ok(on.comm.broadcast(buffer, root)?)
}

pub fn gather(data: Elements<Input>, all: Elements<Output>, root: i32, on: &CommObject) -> Result {
    let data = data.check_unless_in_place()?;
    let all = at_root(root, on, || all.for_each_of(on.comm.size()).check())?;
    check_apart(data.as_ref(), all.as_ref())?;
    Ok(on.comm.gather(data.map(Buffer::from), all.map(BufferMut::from), root)?)
}

pub fn gatherv(data: Elements<Input>, rooms: Blocks<Output>, root: i32, on: &CommObject) -> Result {
    let data = data.check_unless_in_place()?;
    let rooms = at_root(root, on, || rooms.check(on.comm.size()))?;
    check_apart(data.as_ref(), own(rooms.as_ref(), on))?;
    Ok(on.comm.gather_varying(data.map(Buffer::from), rooms.map(converted).as_deref_mut(), root)?)
}

pub fn scatter(all: Elements<Input>, room: Elements<Output>, root: i32, on: &CommObject) -> Result {
    let all = at_root(root, on, || all.for_each_of(on.comm.size()).check())?;
    let room = room.check_unless_in_place()?;
    check_apart(all.as_ref(), room.as_ref())?;
    Ok(on.comm.scatter(all.map(Buffer::from), room.map(BufferMut::from), root)?)
}

pub fn scatterv(all: Blocks<Input>, room: Elements<Output>, root: i32, on: &CommObject) -> Result {
    let all = at_root(root, on, || all.check(on.comm.size()))?;
    let room = room.check_unless_in_place()?;
    check_apart(own(all.as_ref(), on), room.as_ref())?;
    Ok(on.comm.scatter_varying(all.map(converted).as_deref(), room.map(BufferMut::from), root)?)
}

pub fn allgather(data: Elements<Input>, all: Elements<Output>, on: &CommObject) -> Result {
    let (data, all) = (data.check_unless_in_place()?, all.for_each_of(on.comm.size()).check()?);
    check_apart(data.as_ref(), Some(&all))?;
    Ok(on.comm.allgather(data.map(Buffer::from), all)?)
}

pub fn allgatherv(data: Elements<Input>, rooms: Blocks<Output>, on: &CommObject) -> Result {
    let (data, rooms) = (data.check_unless_in_place()?, rooms.check(on.comm.size())?);
    check_apart(data.as_ref(), own(Some(&rooms), on))?;
    Ok(on.comm.allgather_varying(data.map(Buffer::from), &mut converted(rooms))?)
}

pub fn alltoall(data: Elements<Input>, rooms: Elements<Output>, on: &CommObject) -> Result {
    let data = data.for_each_of(on.comm.size()).check_unless_in_place()?;
    let rooms = rooms.for_each_of(on.comm.size()).check()?;
    check_apart(data.as_ref(), Some(&rooms))?;
    Ok(on.comm.alltoall(data.map(Buffer::from), rooms)?)
}

pub fn alltoallv(data: Blocks<Input>, rooms: Blocks<Output>, on: &CommObject) -> Result {
    let (data, rooms) = (data.check_unless_in_place(on.comm.size())?, rooms.check(on.comm.size())?);
    check_apart(own(data.as_ref(), on), own(Some(&rooms), on))?;
    Ok(on.comm.alltoall_varying(data.map(converted).as_deref(), &mut converted(rooms))?)
}

pub fn alltoallw(data: Blocks<Input>, rooms: Blocks<Output>, on: &CommObject) -> Result {
    alltoallv(data, rooms, on)
}
