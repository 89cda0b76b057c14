//! How a machine or a file stores values, and conversion between any two such formats.

use crate::float::{self, Layout};
use crate::primitive::LONG_DOUBLE_BYTES;
use crate::{Datatype, Error, Primitive};

/// What C's `long double` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extended {
    /// The same as `double`.
    Binary64,
    /// The x87's 80 bits, padded to 12 bytes.
    X87In12,
    /// The x87's 80 bits, padded to 16 bytes.
    X87In16,
    /// IEEE quadruple precision.
    Binary128,
}

/// All that can differ between two packed forms of the same values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// Whether a number's most significant byte comes first.
    pub is_big_endian: bool,
    /// The size of `long` and `unsigned long`.
    pub long_bytes: usize,
    /// The size of `MPI_Aint`.
    pub address_bytes: usize,
    /// The size of `wchar_t`.
    pub wide_char_bytes: usize,
    /// What `long double` is.
    pub long_double: Extended,
}

impl Format {
    /// This machine's.
    pub const NATIVE: Self = Self {
        is_big_endian: cfg!(target_endian = "big"),
        long_bytes: Primitive::Long.size(),
        address_bytes: Primitive::Address.size(),
        wide_char_bytes: Primitive::WChar.size(),
        long_double: match LONG_DOUBLE_BYTES {
            8 => Extended::Binary64,
            12 => Extended::X87In12,
            _ if cfg!(target_arch = "x86_64") => Extended::X87In16,
            _ => Extended::Binary128,
        },
    };

    /// The standard's `external32`.
    pub const EXTERNAL32: Self = Self {
        is_big_endian: true,
        long_bytes: 4,
        address_bytes: 8,
        wide_char_bytes: 2,
        long_double: Extended::Binary128,
    };

    /// That of Linux on x86-64, whatever this machine is.
    pub const X86_64: Self = Self {
        is_big_endian: false,
        long_bytes: 8,
        address_bytes: 8,
        wide_char_bytes: 4,
        long_double: Extended::X87In16,
    };

    /// The bytes that one value takes.
    pub fn size_of(&self, primitive: Primitive) -> usize {
        let long_double = match self.long_double {
            Extended::Binary64 => 8,
            Extended::X87In12 => 12,
            Extended::X87In16 | Extended::Binary128 => 16,
        };
        match primitive {
            Primitive::Long | Primitive::UnsignedLong => self.long_bytes,
            Primitive::Address => self.address_bytes,
            Primitive::WChar => self.wide_char_bytes,
            Primitive::LongDouble => long_double,
            Primitive::ComplexLongDouble => 2 * long_double,
            fixed => fixed.size(),
        }
    }

    /// Fills `output` with the values of `input`, which are in this format, in the format `to`.
    /// An integer that does not fit is an error, and a `long double` is rounded to the nearest.
    ///
    /// # Panics
    ///
    /// If the two do not hold the same number of values.
    pub fn convert(
        &self,
        to: &Format,
        primitive: Primitive,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<(), Error> {
        use Primitive as P;
        let (old, new) = (self.size_of(primitive), to.size_of(primitive));
        assert_eq!(input.len() / old * new, output.len(), "the lengths disagree");
        let parts = match primitive {
            P::ComplexF16 | P::ComplexF32 | P::ComplexF64 | P::ComplexF128 => 2,
            P::ComplexLongDouble => 2,
            _ => 1,
        };
        let (old, new) = (old / parts, new / parts);
        let mut each = |change: &dyn Fn(u128) -> Result<u128, Error>| {
            let mut pairs = input.chunks_exact(old).zip(output.chunks_exact_mut(new));
            pairs.try_for_each(|(old, new)| change(self.load(old)).map(|bits| to.store(bits, new)))
        };
        match primitive {
            // Any bits but zero are true, yet compilers expect exactly 1.
            P::Bool | P::Logical | P::Logical1 | P::Logical2 | P::Logical8 | P::Logical16 => {
                each(&|bits| Ok((bits != 0).into()))
            }
            P::LongDouble | P::ComplexLongDouble if self.long_double != to.long_double => {
                each(&|bits| Ok(self.long_double.convert(to.long_double, bits)))
            }
            _ if old != new => each(&|bits| resize(primitive, bits, old, new)),
            _ => {
                copy_numbers(
                    input,
                    output,
                    if self.is_big_endian == to.is_big_endian { 1 } else { old },
                );
                Ok(())
            }
        }
    }

    fn load(&self, bytes: &[u8]) -> u128 {
        let append = |bits: u128, byte: &u8| bits << 8 | u128::from(*byte);
        if self.is_big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rfold(0, append)
        }
    }

    fn store(&self, bits: u128, bytes: &mut [u8]) {
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
        if self.is_big_endian {
            bytes.reverse();
        }
    }
}

impl Extended {
    fn convert(self, to: Self, bits: u128) -> u128 {
        let layout = |kind| match kind {
            Self::Binary64 => Layout::BINARY64,
            Self::X87In12 | Self::X87In16 => Layout::X87,
            Self::Binary128 => Layout::BINARY128,
        };
        let (from, to) = (layout(self), layout(to));
        let bits = if from == Layout::X87 { float::hide_leading_bit(bits) } else { bits };
        let bits = from.convert(to, bits);
        if to == Layout::X87 { float::show_leading_bit(bits) } else { bits }
    }
}

/// An integer of `old` bytes as one of `new`.
fn resize(primitive: Primitive, bits: u128, old: usize, new: usize) -> Result<u128, Error> {
    let is_signed = matches!(primitive, Primitive::Long | Primitive::Address);
    let extended = |bits: u128, bytes: usize| {
        let spare = 128 - 8 * bytes;
        if is_signed { (bits << spare) as i128 >> spare } else { (bits << spare >> spare) as i128 }
    };
    let value = extended(bits, old);
    if extended(value as u128, new) != value {
        return Err(Error::DoesNotFit { primitive, value, bytes: new });
    }
    Ok(value as u128)
}

/// Copies, reversing each `width` bytes. With a constant width the compiler uses vectors.
fn copy_numbers(input: &[u8], output: &mut [u8], width: usize) {
    macro_rules! swapped {
        ($number:ty) => {{
            let pairs = input.as_chunks().0.iter().zip(output.as_chunks_mut().0);
            pairs.for_each(|(old, new)| *new = <$number>::from_le_bytes(*old).to_be_bytes())
        }};
    }
    match width {
        1 => output.copy_from_slice(input),
        2 => swapped!(u16),
        4 => swapped!(u32),
        8 => swapped!(u64),
        _ => {
            output.copy_from_slice(input);
            output.chunks_exact_mut(width).for_each(<[u8]>::reverse);
        }
    }
}

impl Datatype {
    /// The bytes of data in one element, if values had these sizes.
    pub fn size_with(&self, size_of: impl Fn(Primitive) -> usize) -> Option<usize> {
        self.census().into_iter().try_fold(0_usize, |bytes, (primitive, values)| {
            bytes.checked_add(values.checked_mul(size_of(primitive))?)
        })
    }

    /// Converts part of a packed stream of this type. `packed` says which, in bytes of this
    /// machine's format, and splits no value. Returns how many bytes were read and how many written.
    ///
    /// # Panics
    ///
    /// If `input` or `output` is too short.
    pub fn convert(
        &self,
        packed: std::ops::Range<usize>,
        (from, input): (&Format, &[u8]),
        (to, output): (&Format, &mut [u8]),
    ) -> Result<(usize, usize), Error> {
        let (mut read, mut written, mut outcome) = (0, 0, Ok(()));
        self.for_each_stretch(packed, |primitive, values| {
            let input = &input[read..][..values * from.size_of(primitive)];
            let output = &mut output[written..][..values * to.size_of(primitive)];
            (read, written) = (read + input.len(), written + output.len());
            if outcome.is_ok() {
                outcome = from.convert(to, primitive, input, output);
            }
        });
        outcome.map(|()| (read, written))
    }
}
