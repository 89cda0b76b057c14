//! Errors: MPI's class, and a sentence that says what to change.

use crate::Status;
use std::fmt;

/// The outcome of an MPI call.
pub type Result<T> = std::result::Result<T, Error>;

/// The standard's error classes that this crate raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// `MPI_ERR_ARG`
    Argument,
    /// `MPI_ERR_BUFFER`
    Buffer,
    /// `MPI_ERR_COUNT`
    Count,
    /// `MPI_ERR_DIMS`
    Dimensions,
    /// `MPI_ERR_GROUP`
    Group,
    /// `MPI_ERR_OP`
    Operation,
    /// `MPI_ERR_OTHER`
    Other,
    /// `MPI_ERR_RANK`
    Rank,
    /// `MPI_ERR_REQUEST`
    Request,
    /// `MPI_ERR_ROOT`
    Root,
    /// `MPI_ERR_TAG`
    Tag,
    /// `MPI_ERR_TOPOLOGY`
    Topology,
    /// `MPI_ERR_TRUNCATE`
    Truncate,
}

/// A failed call. It is one pointer wide, so that success stays cheap.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    class: ErrorClass,
    message: String,
    status: Option<Status>,
}

impl Error {
    /// An error of this class, with this sentence.
    #[cold]
    #[inline(never)]
    pub fn new(class: ErrorClass, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { class, message: message.to_string(), status: None }))
    }

    pub(crate) fn with_status(mut self, status: Status) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Its class.
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }

    /// For a truncated receive, the message that it matched and the bytes that were stored.
    pub fn status(&self) -> Option<Status> {
        self.0.status
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<muster_transport::Error> for Error {
    fn from(error: muster_transport::Error) -> Self {
        Self::new(ErrorClass::Other, error)
    }
}

impl From<muster_pmi::Error> for Error {
    fn from(error: muster_pmi::Error) -> Self {
        Self::new(ErrorClass::Other, error)
    }
}

impl From<muster_datatype::Error> for Error {
    fn from(error: muster_datatype::Error) -> Self {
        use muster_datatype::Error::{NotBuilt, Undefined};
        let is_about_operation = matches!(error, Undefined { .. } | NotBuilt { .. });
        Self::new(
            if is_about_operation { ErrorClass::Operation } else { ErrorClass::Argument },
            error,
        )
    }
}

/// Returns an error of this class with a formatted sentence.
macro_rules! refuse {
    ($class:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorClass::$class, format_args!($($message)+)))
    };
}
pub(crate) use refuse;

/// Checks that `rank` is one of `size`. `role` and `owner` are words for the sentence.
#[inline(always)]
pub(crate) fn check_rank(
    rank: i32,
    size: usize,
    class: ErrorClass,
    role: &str,
    owner: &str,
) -> Result<usize> {
    match usize::try_from(rank) {
        Ok(index) if index < size => Ok(index),
        _ => Err(no_such_rank(rank, size, class, role, owner)),
    }
}

#[cold]
fn no_such_rank(rank: i32, size: usize, class: ErrorClass, role: &str, owner: &str) -> Error {
    let ranks = match size {
        0 => "no ranks".to_owned(),
        1 => "only rank 0".to_owned(),
        _ => format!("only ranks 0 to {}", size - 1),
    };
    Error::new(class, format_args!("the {role} is rank {rank}, but the {owner} has {ranks}"))
}
