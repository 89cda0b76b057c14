//! Sends, receives and probes.

use muster_mpi::{Destination, SendMode, Source, TagFilter};

use super::prelude::*;

/// `MPI_BUFFER_AUTOMATIC`.
const AUTOMATIC_BUFFER: usize = usize::MAX - 1;

#[inline(always)]
pub fn send(
    data: Data<Input>,
    to: Destination,
    tag: i32,
    on: &CommObject,
    mode: SendMode,
) -> Result {
    Ok(on.comm.send_with(mode, data, to, tag)?)
}

#[inline(always)]
pub fn isend(
    data: Data<Input>,
    to: Destination,
    tag: i32,
    on: &CommObject,
    out: NewRequest,
    mode: SendMode,
) -> Result {
    out.keep(
        on.handle,
        #[inline(always)]
        || data.request(Begin::Now, &on.comm, mode, to, tag),
    )
}

pub fn send_init(
    data: Data<Input>,
    to: Destination,
    tag: i32,
    on: &CommObject,
    out: NewRequest,
    mode: SendMode,
) -> Result {
    out.keep(on.handle, || data.request(Begin::AtEachStart, &on.comm, mode, to, tag))
}

#[inline(always)]
pub fn recv(
    room: Data<Output>,
    from: Source,
    tag: TagFilter,
    on: &CommObject,
    status: StatusOut,
) -> Result {
    status::report(status, on.comm.receive(room, from, tag))
}

#[inline(always)]
pub fn irecv(
    room: Data<Output>,
    from: Source,
    tag: TagFilter,
    on: &CommObject,
    out: NewRequest,
) -> Result {
    out.keep(
        on.handle,
        #[inline(always)]
        || room.request(Begin::Now, &on.comm, from, tag),
    )
}

pub fn recv_init(
    room: Data<Output>,
    from: Source,
    tag: TagFilter,
    on: &CommObject,
    out: NewRequest,
) -> Result {
    out.keep(on.handle, || room.request(Begin::AtEachStart, &on.comm, from, tag))
}

type NewRequest = Out<MPI_Request>;

#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn sendrecv(
    data: Data<Input>,
    to: Destination,
    send_tag: i32,
    room: Data<Output>,
    from: Source,
    receive_tag: TagFilter,
    on: &CommObject,
    status: StatusOut,
) -> Result {
    status::report(status, on.comm.send_receive(data, to, send_tag, room, from, receive_tag))
}

pub fn sendrecv_replace(
    buffer: Data<Output>,
    to: Destination,
    send_tag: i32,
    from: Source,
    receive_tag: TagFilter,
    on: &CommObject,
    status: StatusOut,
) -> Result {
    status::report(status, on.comm.send_receive_replace(buffer, to, send_tag, from, receive_tag))
}

pub fn probe(from: Source, tag: TagFilter, on: &CommObject, status: StatusOut) -> Result {
    status::report(status, on.comm.probe(from, tag))
}

pub fn iprobe(
    from: Source,
    tag: TagFilter,
    on: &CommObject,
    flag: Out<i32>,
    status: StatusOut,
) -> Result {
    let found = on.comm.try_probe(from, tag)?;
    flag.set(found.inspect(|&message| status::describe(status, message)).is_some())
}

pub fn buffer_attach(buffer: *mut c_void, size: Number) -> Result {
    let is_automatic = buffer.addr() == AUTOMATIC_BUFFER;
    let bytes = if is_automatic { usize::MAX } else { size.natural(ERR_ARG)? };
    ensure!(bytes == 0 || !buffer.is_null(), ERR_BUFFER, "buffer is a null pointer");
    universe()?.attach_buffer(bytes)?;
    state().attached_buffer.set(buffer);
    Ok(())
}

pub fn buffer_detach(buffer: Out<*mut c_void>, size: NumberOut) -> Result {
    size.set(universe()?.detach_buffer().filter(|&bytes| bytes != usize::MAX).unwrap_or(0))?;
    buffer.set(state().attached_buffer.replace(std::ptr::null_mut()))
}

pub fn buffer_flush() -> Result {
    let universe = universe()?;
    Ok(universe.detach_buffer().map_or(Ok(()), |bytes| universe.attach_buffer(bytes))?)
}
