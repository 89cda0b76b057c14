//! Packing in a format other than this machine's.

use crate::error::refuse;
use crate::region::Region;
use crate::{Buffer, BufferMut, Result};
use muster_datatype::{Datatype, Format};
use std::ops::Range;

/// Scattered memory is packed this much at a time, to be converted while it is in the cache.
const STAGE_BYTES: usize = 32 << 10;

impl Buffer<'_> {
    /// [`Self::pack`], in another format.
    pub fn pack_as(&self, format: &Format, out: &mut [u8]) -> Result<usize> {
        let (bytes, room) = (length_in(format, self.datatype(), self.bytes()), out.len());
        let Some(out) = out.get_mut(..bytes) else {
            refuse!(
                Truncate,
                "the data converts to {bytes} bytes, but the output buffer has room for {room} more"
            );
        };
        encode(&self.region(), self.datatype(), 0..self.bytes(), format, out).map(|()| bytes)
    }
}

impl BufferMut<'_> {
    /// [`Self::unpack`], from another format.
    pub fn unpack_from(&mut self, format: &Format, packed: &[u8]) -> Result<usize> {
        let (bytes, left) = (length_in(format, self.datatype(), self.bytes()), packed.len());
        if bytes > left {
            refuse!(
                Truncate,
                "the data is converted from {bytes} bytes, but the input buffer has only {left} more"
            );
        }
        decode(&self.region(), self.datatype(), 0..self.bytes(), format, packed).map(|()| bytes)
    }
}

fn length_in(format: &Format, datatype: &Datatype, packed_bytes: usize) -> usize {
    let element = datatype.size_with(|primitive| format.size_of(primitive)).unwrap_or(usize::MAX);
    element.saturating_mul(packed_bytes.checked_div(datatype.size()).unwrap_or(0))
}

/// Cuts `packed` between values.
fn stages(datatype: &Datatype, mut packed: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let end = datatype.whole_primitives_in(packed.end.min(packed.start + STAGE_BYTES));
        Some(std::mem::replace(&mut packed.start, end)..end).filter(|stage| !stage.is_empty())
    })
}

/// Converts the bytes `packed` of `memory`, which split no value, into the start of `out`.
pub(crate) fn encode(
    memory: &Region,
    datatype: &Datatype,
    packed: Range<usize>,
    format: &Format,
    out: &mut [u8],
) -> Result<()> {
    let mut done = 0;
    for stage in stages(datatype, packed) {
        let native = memory.slice(stage.clone()).packed();
        let native = native.bytes().expect("it is packed");
        done += datatype.convert(stage, (&Format::NATIVE, native), (format, &mut out[done..]))?.1;
    }
    Ok(())
}

/// The reverse of [`encode`].
pub(crate) fn decode(
    memory: &Region,
    datatype: &Datatype,
    packed: Range<usize>,
    format: &Format,
    input: &[u8],
) -> Result<()> {
    let (mut native, mut done) = (vec![0; packed.len().min(STAGE_BYTES)], 0);
    for stage in stages(datatype, packed) {
        done += datatype
            .convert(stage.clone(), (format, &input[done..]), (&Format::NATIVE, &mut native))?
            .0;
        memory.write(stage.start, &native[..stage.len()]);
    }
    Ok(())
}
