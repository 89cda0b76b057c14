//! `MPI_Pack` and `MPI_Unpack`. The packed form is the data without its gaps, with no header.

use muster_mpi::{Buffer, BufferMut};

use super::prelude::*;

pub fn pack(
    data: Data<Input>,
    mut packed: Packed<Output>,
    Count(size): Count,
    position: NumberOut,
    _: &CommObject,
) -> Result {
    let bytes = Buffer::from(data).pack(packed.rest(size, position.get())?)?;
    position.set(position.get() + bytes as i64)
}

pub fn unpack(
    packed: Packed<Input>,
    Count(size): Count,
    position: NumberOut,
    room: Data<Output>,
    _: &CommObject,
) -> Result {
    let bytes = BufferMut::from(room).unpack(packed.rest(size, position.get())?)?;
    position.set(position.get() + bytes as i64)
}

pub fn pack_size(
    Count(count): Count,
    datatype: &TypeObject,
    _: &CommObject,
    size: NumberOut,
) -> Result {
    size.set(count as u128 * datatype.layout.size() as u128)
}
