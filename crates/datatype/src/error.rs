//! Why a datatype could not be made, converted or reduced.

use crate::{NESTING_LIMIT, Operation, Primitive};

/// Why a datatype could not be made, converted or reduced. The text is written for the MPI programmer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A size or an offset does not fit in an address.
    #[error(
        "the datatype's size or extent does not fit in {} bits; check its counts, strides and \
         displacements",
        isize::BITS
    )]
    Overflow,
    /// The type is built from more than [`NESTING_LIMIT`] levels of other types.
    #[error(
        "the datatype is nested more than {NESTING_LIMIT} levels deep; list the members in one \
         struct or indexed type instead of adding them one level at a time"
    )]
    TooDeep,
    /// A constructor's arguments contradict each other.
    #[error("{0}")]
    Argument(String),
    /// An integer is too large for its size in another format.
    #[error(
        "the {primitive} value {value} does not fit in the {bytes} bytes that it has in the other \
         data representation; use a type of fixed width, such as MPI_INT64_T"
    )]
    DoesNotFit {
        /// Its type.
        primitive: Primitive,
        /// The integer.
        value: i128,
        /// The room that it has.
        bytes: usize,
    },
    /// MPI does not define the operation on the type.
    #[error("{operation} cannot reduce {given}; it takes {}", operation.operands())]
    Undefined {
        /// What was asked for.
        operation: Operation,
        /// The type, in words.
        given: String,
    },
    /// MPI defines the operation, but its arithmetic is not built for this processor.
    #[error(
        "muster has no {operation} for {primitive} values on {}; use double, or make your own \
         operation with MPI_Op_create",
        std::env::consts::ARCH
    )]
    NotBuilt {
        /// What was asked for.
        operation: Operation,
        /// The type that lacks arithmetic.
        primitive: Primitive,
    },
}
