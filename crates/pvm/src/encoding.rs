//! Values into a message's bytes and back.
//!
//! `PvmDataDefault` is XDR as PVM has it, since programs count a message's bytes and unpack a `long` as an `int`.
//! Raw data is in its sender's formats, and only an unlike receiver converts it.

use std::ffi::{c_int, c_long};

use muster_datatype::{Format, Primitive};
use muster_pvm_talk::{Code, XDR, read_signature, signature};

use crate::Result;

pub const NATIVE: u32 = signature(cfg!(target_endian = "big"), size_of::<c_long>());

/// One of PVM's types: so many numbers of one kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind(pub Primitive, pub usize);

impl Kind {
    pub const BYTE: Kind = Kind(Primitive::Byte, 1);
    pub const SHORT: Kind = Kind(Primitive::I16, 1);
    pub const INT: Kind = Kind(Primitive::I32, 1);
    pub const FLOAT: Kind = Kind(Primitive::F32, 1);
    pub const COMPLEX: Kind = Kind(Primitive::F32, 2);
    pub const DOUBLE: Kind = Kind(Primitive::F64, 1);
    pub const DOUBLE_COMPLEX: Kind = Kind(Primitive::F64, 2);
    pub const LONG: Kind = Kind(Primitive::Long, 1);
    pub const UNSIGNED_SHORT: Kind = Kind(Primitive::U16, 1);
    pub const UNSIGNED_INT: Kind = Kind(Primitive::U32, 1);
    pub const UNSIGNED_LONG: Kind = Kind(Primitive::UnsignedLong, 1);

    /// For `PVM_INT` and its like. A string is bytes.
    pub fn numbered(number: c_int) -> Result<Kind> {
        const ALL: [Kind; 12] = [
            Kind::BYTE,
            Kind::BYTE,
            Kind::SHORT,
            Kind::INT,
            Kind::FLOAT,
            Kind::COMPLEX,
            Kind::DOUBLE,
            Kind::DOUBLE_COMPLEX,
            Kind::LONG,
            Kind::UNSIGNED_SHORT,
            Kind::UNSIGNED_INT,
            Kind::UNSIGNED_LONG,
        ];
        ALL.get(number as usize).copied().ok_or(Code::BadParam)
    }

    /// In this machine's memory.
    #[inline]
    pub fn bytes(self) -> usize {
        self.0.size() * self.1
    }

    #[inline]
    pub fn bytes_in(self, encoding: u32) -> usize {
        match self.0 {
            Primitive::I16 | Primitive::U16 if encoding == XDR => 4,
            primitive => format_of(encoding).size_of(primitive) * self.1,
        }
    }
}

#[inline]
fn format_of(encoding: u32) -> Format {
    let (is_big_endian, long_bytes) =
        if encoding == XDR { (true, 4) } else { read_signature(encoding) };
    Format { is_big_endian, long_bytes, ..Format::NATIVE }
}

/// What one call's `length` of bytes takes up.
#[inline]
pub fn padded(length: usize, encoding: u32) -> usize {
    if encoding == XDR { length.next_multiple_of(4) } else { length }
}

#[inline]
pub fn encode(
    Kind(primitive, _): Kind,
    values: &[u8],
    encoding: u32,
    output: &mut [u8],
) -> Result<()> {
    match primitive {
        _ if encoding == NATIVE || primitive == Primitive::Byte => output.copy_from_slice(values),
        Primitive::I16 | Primitive::U16 if encoding == XDR => {
            each(values, output, |old| i32::from(i16::from_ne_bytes(old)).to_be_bytes());
        }
        // PVM drops the high half in silence, and programs that pack seeds or hashes count on that.
        Primitive::Long | Primitive::UnsignedLong if encoding == XDR => {
            each(values, output, |old| (isize::from_ne_bytes(old) as i32).to_be_bytes());
        }
        _ => convert(Format::NATIVE, format_of(encoding), primitive, values, output)?,
    }
    Ok(())
}

#[inline]
pub fn decode(
    Kind(primitive, _): Kind,
    input: &[u8],
    encoding: u32,
    values: &mut [u8],
) -> Result<()> {
    match primitive {
        _ if encoding == NATIVE || primitive == Primitive::Byte => values.copy_from_slice(input),
        Primitive::I16 | Primitive::U16 if encoding == XDR => {
            each(input, values, |old| (i32::from_be_bytes(old) as i16).to_ne_bytes());
        }
        _ => convert(format_of(encoding), Format::NATIVE, primitive, input, values)?,
    }
    Ok(())
}

fn convert(
    from: Format,
    to: Format,
    primitive: Primitive,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    from.convert(&to, primitive, input, output).or(Err(Code::Overflow))
}

#[inline]
fn each<const OLD: usize, const NEW: usize>(
    input: &[u8],
    output: &mut [u8],
    change: impl Fn([u8; OLD]) -> [u8; NEW],
) {
    input
        .as_chunks()
        .0
        .iter()
        .zip(output.as_chunks_mut().0)
        .for_each(|(old, new)| *new = change(*old));
}
