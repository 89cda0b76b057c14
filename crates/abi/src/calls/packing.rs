//! `MPI_Pack` and `MPI_Unpack`. The packed form is the data without its gaps, with no header.

use muster_datatype::Format;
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

fn external(datarep: &CStr) -> Result<&'static Format> {
    ensure!(
        datarep == c"external32",
        ERR_UNSUPPORTED_DATAREP,
        "datarep is {datarep:?}, but data can be packed only as \"external32\""
    );
    Ok(&Format::EXTERNAL32)
}

pub fn pack_external(
    datarep: &CStr,
    data: Data<Input>,
    mut packed: Packed<Output>,
    Count(size): Count,
    position: NumberOut,
) -> Result {
    let bytes =
        Buffer::from(data).pack_as(external(datarep)?, packed.rest(size, position.get())?)?;
    position.set(position.get() + bytes as i64)
}

pub fn unpack_external(
    datarep: &CStr,
    packed: Packed<Input>,
    Count(size): Count,
    position: NumberOut,
    room: Data<Output>,
) -> Result {
    let bytes = BufferMut::from(room)
        .unpack_from(external(datarep)?, packed.rest(size, position.get())?)?;
    position.set(position.get() + bytes as i64)
}

pub fn pack_external_size(
    datarep: &CStr,
    Count(count): Count,
    datatype: &TypeObject,
    size: NumberOut,
) -> Result {
    let format = external(datarep)?;
    let element = datatype.layout.size_with(|primitive| format.size_of(primitive));
    size.set(element.map_or(u128::MAX, |bytes| count as u128 * bytes as u128))
}
