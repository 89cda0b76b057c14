//! Errors: MPI's class, and a sentence that says what to change.

use crate::Status;
use std::fmt;

/// The outcome of an MPI call.
pub type Result<T> = std::result::Result<T, Error>;

macro_rules! classes {
    ($($class:ident $name:literal,)*) => {
        /// The standard's error classes that this crate raises.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ErrorClass {
            $(#[doc = concat!("`", $name, "`")] $class,)*
        }

        impl ErrorClass {
            /// Every class, at the place of its discriminant.
            pub const ALL: &[Self] = &[$(Self::$class),*];

            /// The standard's name for it.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

classes! {
    Access "MPI_ERR_ACCESS",
    AccessMode "MPI_ERR_AMODE",
    Argument "MPI_ERR_ARG",
    Assertion "MPI_ERR_ASSERT",
    BadFile "MPI_ERR_BAD_FILE",
    Base "MPI_ERR_BASE",
    Buffer "MPI_ERR_BUFFER",
    Communicator "MPI_ERR_COMM",
    Conversion "MPI_ERR_CONVERSION",
    Count "MPI_ERR_COUNT",
    Datatype "MPI_ERR_TYPE",
    Dimensions "MPI_ERR_DIMS",
    Displacement "MPI_ERR_DISP",
    DuplicateDatarep "MPI_ERR_DUP_DATAREP",
    File "MPI_ERR_FILE",
    FileExists "MPI_ERR_FILE_EXISTS",
    FileInUse "MPI_ERR_FILE_IN_USE",
    Group "MPI_ERR_GROUP",
    Info "MPI_ERR_INFO",
    InfoValue "MPI_ERR_INFO_VALUE",
    Internal "MPI_ERR_INTERN",
    Io "MPI_ERR_IO",
    LockType "MPI_ERR_LOCKTYPE",
    Name "MPI_ERR_NAME",
    NoMemory "MPI_ERR_NO_MEM",
    NoSpace "MPI_ERR_NO_SPACE",
    NoSuchFile "MPI_ERR_NO_SUCH_FILE",
    NotSame "MPI_ERR_NOT_SAME",
    Operation "MPI_ERR_OP",
    Other "MPI_ERR_OTHER",
    Port "MPI_ERR_PORT",
    ProcessAborted "MPI_ERR_PROC_ABORTED",
    Quota "MPI_ERR_QUOTA",
    Rank "MPI_ERR_RANK",
    ReadOnly "MPI_ERR_READ_ONLY",
    Request "MPI_ERR_REQUEST",
    RmaAttach "MPI_ERR_RMA_ATTACH",
    RmaConflict "MPI_ERR_RMA_CONFLICT",
    RmaFlavor "MPI_ERR_RMA_FLAVOR",
    RmaRange "MPI_ERR_RMA_RANGE",
    RmaShared "MPI_ERR_RMA_SHARED",
    RmaSync "MPI_ERR_RMA_SYNC",
    Root "MPI_ERR_ROOT",
    Service "MPI_ERR_SERVICE",
    Size "MPI_ERR_SIZE",
    Spawn "MPI_ERR_SPAWN",
    Tag "MPI_ERR_TAG",
    Topology "MPI_ERR_TOPOLOGY",
    Truncate "MPI_ERR_TRUNCATE",
    UnsupportedDatarep "MPI_ERR_UNSUPPORTED_DATAREP",
    UnsupportedOperation "MPI_ERR_UNSUPPORTED_OPERATION",
    ValueTooLarge "MPI_ERR_VALUE_TOO_LARGE",
    Window "MPI_ERR_WIN",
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
        use muster_datatype::Error::{DoesNotFit, NotBuilt, Undefined};
        let class = match error {
            Undefined { .. } | NotBuilt { .. } => ErrorClass::Operation,
            DoesNotFit { .. } => ErrorClass::Conversion,
            _ => ErrorClass::Argument,
        };
        Self::new(class, error)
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
