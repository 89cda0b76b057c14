//! The predefined reductions, and which types each takes.

#[allow(unsafe_code)]
mod routine;
mod rules;
#[allow(unsafe_code)]
mod soft;
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
#[allow(unsafe_code)]
mod x87;

use std::ffi::{c_char, c_long, c_ulong};
use std::fmt;

use crate::signature::Signature;
use crate::{Basic, Datatype, Error, Primitive};
use routine::{Plain, Routine};
use rules::{Arithmetic, Complex, Located, Truth};

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
type CLongDouble = x87::Extended;
#[cfg(target_arch = "arm")]
type CLongDouble = f64;
#[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "arm")))]
type CLongDouble = soft::Quad;

/// On POWER, the format of `long double` depends on how the program was compiled.
const HAS_LONG_DOUBLE: bool = !cfg!(any(target_arch = "powerpc", target_arch = "powerpc64"));

/// One of MPI's predefined operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// `MPI_SUM`. Integers wrap.
    Sum,
    /// `MPI_PROD`. Integers wrap.
    Product,
    /// `MPI_MIN`.
    Minimum,
    /// `MPI_MAX`.
    Maximum,
    /// `MPI_LAND`.
    LogicalAnd,
    /// `MPI_LOR`.
    LogicalOr,
    /// `MPI_LXOR`.
    LogicalXor,
    /// `MPI_BAND`.
    BitAnd,
    /// `MPI_BOR`.
    BitOr,
    /// `MPI_BXOR`.
    BitXor,
    /// `MPI_MINLOC`: the least value, with the least index that it has.
    MinimumLocation,
    /// `MPI_MAXLOC`: the greatest value, with the least index that it has.
    MaximumLocation,
    /// `MPI_REPLACE`: the right operand.
    Replace,
    /// `MPI_NO_OP`: the left operand.
    NoOp,
}

impl Operation {
    pub(crate) fn operands(self) -> &'static str {
        match self {
            Self::Sum | Self::Product => "integers, floating-point numbers and complex numbers",
            Self::Minimum | Self::Maximum => "integers and floating-point numbers",
            Self::LogicalAnd | Self::LogicalOr | Self::LogicalXor => "integers and booleans",
            Self::BitAnd | Self::BitOr | Self::BitXor => "integers and MPI_BYTE",
            Self::MinimumLocation | Self::MaximumLocation => {
                "pairs of a value and its index: MPI_DOUBLE_INT, MPI_FLOAT_INT, MPI_2INT, \
                 MPI_LONG_INT, MPI_SHORT_INT, MPI_LONG_DOUBLE_INT, or Fortran's MPI_2INTEGER, \
                 MPI_2REAL and MPI_2DOUBLE_PRECISION"
            }
            Self::Replace | Self::NoOp => "any type",
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Sum => "MPI_SUM",
            Self::Product => "MPI_PROD",
            Self::Minimum => "MPI_MIN",
            Self::Maximum => "MPI_MAX",
            Self::LogicalAnd => "MPI_LAND",
            Self::LogicalOr => "MPI_LOR",
            Self::LogicalXor => "MPI_LXOR",
            Self::BitAnd => "MPI_BAND",
            Self::BitOr => "MPI_BOR",
            Self::BitXor => "MPI_BXOR",
            Self::MinimumLocation => "MPI_MINLOC",
            Self::MaximumLocation => "MPI_MAXLOC",
            Self::Replace => "MPI_REPLACE",
            Self::NoOp => "MPI_NO_OP",
        })
    }
}

/// An operation on one type, ready to run on packed bytes at any alignment.
///
/// Its forms give the same bits. Each panics if its slices differ in length, and wants them
/// to hold whole elements.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    routine: Routine,
    element_size: usize,
}

impl Kernel {
    /// The kernel for a primitive, a pair, or a derived type that holds only one of them.
    #[inline]
    pub fn find(operation: Operation, datatype: &Datatype) -> Result<Kernel, Error> {
        Self::for_signature(operation, &datatype.description().signature)
    }

    /// The kernel for a primitive or a pair.
    pub fn for_basic(operation: Operation, basic: Basic) -> Result<Kernel, Error> {
        match basic {
            Basic::Single(value) => Self::for_signature(operation, &Signature::Primitive(value)),
            Basic::Pair(value, index) => {
                Self::for_signature(operation, &Signature::Pair(value, index))
            }
        }
    }

    #[inline]
    fn for_signature(operation: Operation, signature: &Signature) -> Result<Kernel, Error> {
        match select(operation, signature) {
            Some(routine) => Ok(Kernel { routine, element_size: signature.unit_bytes().max(1) }),
            None => Err(refusal(operation, signature)),
        }
    }

    /// The packed size of one primitive or pair: data may be cut at any multiple of it.
    #[inline]
    pub fn element_size(&self) -> usize {
        self.element_size
    }

    /// `out = left op right`.
    #[inline]
    pub fn combine(&self, left: &[u8], right: &[u8], out: &mut [u8]) {
        self.routine.run(Some(left), Some(right), out);
    }

    /// `left = left op right`.
    #[inline]
    pub fn fold_into_left(&self, left: &mut [u8], right: &[u8]) {
        self.routine.run(None, Some(right), left);
    }

    /// `right = left op right`.
    #[inline]
    pub fn fold_into_right(&self, left: &[u8], right: &mut [u8]) {
        self.routine.run(Some(left), None, right);
    }

    /// Stores `left op right` in both `left` and `out`, in one pass. With no `right`, `out` is that operand.
    #[inline]
    pub fn fold_into_both(&self, left: &mut [u8], right: Option<&[u8]>, out: &mut [u8]) {
        self.routine.run_into_both(left, right, out);
    }
}

fn select(operation: Operation, signature: &Signature) -> Option<Routine> {
    match (operation, signature) {
        (Operation::Replace, _) => Some(Routine::vectorised::<u8, rules::Right, 64>()),
        (Operation::NoOp, _) | (_, Signature::Empty) => {
            Some(Routine::vectorised::<u8, rules::Left, 64>())
        }
        (_, Signature::Primitive(primitive)) => for_primitive(operation, *primitive),
        (_, Signature::Pair(value, index)) => for_pair(operation, *value, *index),
        (_, Signature::Mixed(_)) => None,
    }
}

/// Tells a missing kernel from a meaningless one: the former exists for the like type of doubles.
#[cold]
fn refusal(operation: Operation, signature: &Signature) -> Error {
    use Primitive::*;
    let like = match *signature {
        Signature::Primitive(LongDouble) => Some((LongDouble, Signature::Primitive(F64))),
        Signature::Primitive(ComplexLongDouble) => {
            Some((ComplexLongDouble, Signature::Primitive(ComplexF64)))
        }
        Signature::Pair(LongDouble, index) => Some((LongDouble, Signature::Pair(F64, index))),
        _ => None,
    };
    match like.filter(|(_, like)| select(operation, like).is_some()) {
        Some((primitive, _)) => Error::NotBuilt { operation, primitive },
        None => Error::Undefined { operation, given: signature.to_string() },
    }
}

/// How many `long`s fill the 64 bytes that a vectorised loop takes at a time.
const LONG_LANES: usize = 64 / size_of::<c_long>();

fn for_primitive(operation: Operation, primitive: Primitive) -> Option<Routine> {
    use Primitive::*;
    match primitive {
        Char => integer::<c_char, u8, 64>(operation),
        I8 => integer::<i8, u8, 64>(operation),
        U8 => integer::<u8, u8, 64>(operation),
        I16 => integer::<i16, u16, 32>(operation),
        U16 => integer::<u16, u16, 32>(operation),
        I32 => integer::<i32, u32, 16>(operation),
        U32 => integer::<u32, u32, 16>(operation),
        I64 => integer::<i64, u64, 8>(operation),
        U64 => integer::<u64, u64, 8>(operation),
        I128 => integer::<i128, u128, 1>(operation),
        // On Linux a `long` is as wide as an address.
        Long | Address => integer::<c_long, c_ulong, LONG_LANES>(operation),
        UnsignedLong => integer::<c_ulong, c_ulong, LONG_LANES>(operation),
        Byte => bitwise(operation),
        Bool | Logical1 => logical::<u8, 64>(operation),
        Logical2 => logical::<u16, 32>(operation),
        Logical => logical::<u32, 16>(operation),
        Logical8 => logical::<u64, 8>(operation),
        Logical16 => logical::<u128, 1>(operation),
        F32 => real::<f32, 16>(operation),
        F64 => real::<f64, 8>(operation),
        ComplexF32 => complex::<f32, 16, 8>(operation),
        ComplexF64 => complex::<f64, 8, 4>(operation),
        F16 => real::<soft::Half, 1>(operation),
        F128 => real::<soft::Quad, 1>(operation),
        ComplexF16 => complex::<soft::Half, 1, 1>(operation),
        ComplexF128 => complex::<soft::Quad, 1, 1>(operation),
        LongDouble if HAS_LONG_DOUBLE => real::<CLongDouble, 1>(operation),
        ComplexLongDouble if HAS_LONG_DOUBLE => complex::<CLongDouble, 1, 1>(operation),
        _ => None,
    }
}

fn for_pair(operation: Operation, value: Primitive, index: Primitive) -> Option<Routine> {
    use Primitive::*;
    match (value, index) {
        (I16, I32) => location::<i16, i32>(operation),
        (I32, I32) => location::<i32, i32>(operation),
        (Long, I32) => location::<c_long, i32>(operation),
        (F32, I32) => location::<f32, i32>(operation),
        (F64, I32) => location::<f64, i32>(operation),
        (F32, F32) => location::<f32, f32>(operation),
        (F64, F64) => location::<f64, f64>(operation),
        (LongDouble, I32) if HAS_LONG_DOUBLE => location::<CLongDouble, i32>(operation),
        _ => None,
    }
}

/// Only order depends on the sign, so the other operations share the unsigned type's code.
fn integer<T, Unsigned, const LANES: usize>(operation: Operation) -> Option<Routine>
where
    T: Plain + PartialOrd,
    Unsigned: Plain + Arithmetic + Truth,
{
    arithmetic::<Unsigned, LANES>(operation)
        .or_else(|| extreme::<T, LANES>(operation))
        .or_else(|| logical::<Unsigned, LANES>(operation))
        .or_else(|| bitwise(operation))
}

/// The standard has no logical operations on reals, but programs built for MPICH 4 may use them.
fn real<T, const LANES: usize>(operation: Operation) -> Option<Routine>
where
    T: Plain + Arithmetic + PartialOrd + Truth,
{
    arithmetic::<T, LANES>(operation)
        .or_else(|| extreme::<T, LANES>(operation))
        .or_else(|| logical::<T, LANES>(operation))
}

fn complex<T: Plain + Arithmetic, const PARTS: usize, const LANES: usize>(
    operation: Operation,
) -> Option<Routine> {
    match operation {
        Operation::Sum => Some(Routine::vectorised::<T, rules::Sum, PARTS>()),
        Operation::Product => {
            Some(Routine::vectorised::<Complex<T>, rules::ComplexProduct, LANES>())
        }
        _ => None,
    }
}

fn arithmetic<T: Plain + Arithmetic, const LANES: usize>(operation: Operation) -> Option<Routine> {
    match operation {
        Operation::Sum => Some(Routine::vectorised::<T, rules::Sum, LANES>()),
        Operation::Product => Some(Routine::vectorised::<T, rules::Product, LANES>()),
        _ => None,
    }
}

fn extreme<T: Plain + PartialOrd, const LANES: usize>(operation: Operation) -> Option<Routine> {
    match operation {
        Operation::Minimum => Some(Routine::vectorised::<T, rules::Minimum, LANES>()),
        Operation::Maximum => Some(Routine::vectorised::<T, rules::Maximum, LANES>()),
        _ => None,
    }
}

fn logical<T: Plain + Truth, const LANES: usize>(operation: Operation) -> Option<Routine> {
    match operation {
        Operation::LogicalAnd => Some(Routine::vectorised::<T, rules::LogicalAnd, LANES>()),
        Operation::LogicalOr => Some(Routine::vectorised::<T, rules::LogicalOr, LANES>()),
        Operation::LogicalXor => Some(Routine::vectorised::<T, rules::LogicalXor, LANES>()),
        _ => None,
    }
}

fn bitwise(operation: Operation) -> Option<Routine> {
    match operation {
        Operation::BitAnd => Some(Routine::vectorised::<u8, rules::BitAnd, 64>()),
        Operation::BitOr => Some(Routine::vectorised::<u8, rules::BitOr, 64>()),
        Operation::BitXor => Some(Routine::vectorised::<u8, rules::BitXor, 64>()),
        _ => None,
    }
}

fn location<V: Plain + PartialOrd, I: Plain + PartialOrd>(operation: Operation) -> Option<Routine> {
    match operation {
        Operation::MinimumLocation => {
            Some(Routine::vectorised::<Located<V, I>, rules::MinimumLocation, 1>())
        }
        Operation::MaximumLocation => {
            Some(Routine::vectorised::<Located<V, I>, rules::MaximumLocation, 1>())
        }
        _ => None,
    }
}
