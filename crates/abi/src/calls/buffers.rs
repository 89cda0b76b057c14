//! The buffers for buffered sends: the process's, a communicator's and a session's.

use muster_mpi::SendBuffer;

use super::prelude::*;

/// `MPI_BUFFER_AUTOMATIC`.
const AUTOMATIC: usize = usize::MAX - 1;

/// `kept` is where the address stays until it is given back. The memory itself is never touched.
fn attach(
    buffer: &SendBuffer,
    kept: &Cell<*mut c_void>,
    address: *mut c_void,
    size: Number,
) -> Result {
    let bytes = if address.addr() == AUTOMATIC { usize::MAX } else { size.natural(ERR_ARG)? };
    ensure!(bytes == 0 || !address.is_null(), ERR_BUFFER, "buffer is a null pointer");
    buffer.attach(bytes)?;
    kept.set(address);
    Ok(())
}

fn detach(
    buffer: &SendBuffer,
    kept: &Cell<*mut c_void>,
    address: Out<*mut c_void>,
    size: NumberOut,
) -> Result {
    size.set(buffer.detach().filter(|&bytes| bytes != usize::MAX).unwrap_or(0))?;
    address.set(kept.take())
}

pub fn buffer_attach(address: *mut c_void, size: Number) -> Result {
    attach(universe()?.send_buffer(), &state().attached_buffer, address, size)
}

pub fn buffer_detach(address: Out<*mut c_void>, size: NumberOut) -> Result {
    detach(universe()?.send_buffer(), &state().attached_buffer, address, size)
}

pub fn buffer_flush() -> Result {
    universe()?.send_buffer().flush();
    Ok(())
}

pub fn buffer_iflush(out: Out<MPI_Request>) -> Result {
    let buffer = universe()?.send_buffer();
    out.keep(COMM_NULL, || Ok(buffer.start_flush()))
}

pub fn comm_attach_buffer(of: &CommObject, address: *mut c_void, size: Number) -> Result {
    attach(of.comm.send_buffer(), &of.attached_buffer, address, size)
}

pub fn comm_detach_buffer(of: &CommObject, address: Out<*mut c_void>, size: NumberOut) -> Result {
    detach(of.comm.send_buffer(), &of.attached_buffer, address, size)
}

pub fn comm_flush_buffer(of: &CommObject) -> Result {
    of.comm.send_buffer().flush();
    Ok(())
}

pub fn comm_iflush_buffer(of: &CommObject, out: Out<MPI_Request>) -> Result {
    out.keep(of.handle, || Ok(of.comm.send_buffer().start_flush()))
}

pub fn session_attach_buffer(of: &SessionObject, address: *mut c_void, size: Number) -> Result {
    attach(&of.send_buffer, &of.attached_buffer, address, size)
}

pub fn session_detach_buffer(
    of: &SessionObject,
    address: Out<*mut c_void>,
    size: NumberOut,
) -> Result {
    detach(&of.send_buffer, &of.attached_buffer, address, size)
}

pub fn session_flush_buffer(of: &SessionObject) -> Result {
    of.send_buffer.flush();
    Ok(())
}

pub fn session_iflush_buffer(of: &SessionObject, out: Out<MPI_Request>) -> Result {
    out.keep(of.handle, || Ok(of.send_buffer.start_flush()))
}
