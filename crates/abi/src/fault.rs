//! Why a call failed, on its way to an error handler.

use muster_mpi::ErrorClass;

use crate::boundary::c_types::MPI_Comm;
use crate::codes::codes;
use crate::constants as c;

/// A [`Fault`] of the class `MPI_$class`, with a formatted sentence.
macro_rules! fault {
    ($class:ident, $($sentence:tt)+) => {
        $crate::fault::Fault::new($crate::constants::$class, format!($($sentence)+))
    };
}

/// Returns a [`fault!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err(fault!($($fault)+));
        }
    };
}

pub type Result<T = ()> = std::result::Result<T, Fault>;

/// A failed call. It is one pointer wide, so that success stays cheap.
#[derive(Debug)]
pub struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    class: i32,
    sentence: String,
    comm: Option<MPI_Comm>,
    code: Option<i32>,
    is_requested: bool,
}

impl Fault {
    #[cold]
    #[inline(never)]
    pub fn new(class: i32, sentence: String) -> Self {
        Self(Box::new(Details { class, sentence, comm: None, code: None, is_requested: false }))
    }

    /// A fault whose code the program chose. `origin` says how, and leads up to the code.
    pub fn with_code(code: i32, origin: &str) -> Self {
        let codes = codes();
        let class = codes.class_of(code).ok().filter(|class| (1..c::ERR_LASTCODE).contains(class));
        let text = match codes.text_of(code) {
            Ok(text) if !text.is_empty() => format!(" ({})", String::from_utf8_lossy(&text)),
            _ => String::new(),
        };
        let sentence = format!("{origin} the error code {code}{text}");
        let mut fault = Self::new(class.unwrap_or(c::ERR_OTHER), sentence);
        fault.0.code = Some(code);
        fault
    }

    /// `MPI_Comm_call_errhandler`, which reaches the handler like any fault and yet succeeds.
    pub fn raised_by_the_program(code: i32) -> Self {
        let mut fault = Self::with_code(code, "the program raised");
        fault.0.is_requested = true;
        fault
    }

    /// Sends it to the handler of `comm`, which is not a plain argument of the call.
    #[cold]
    pub fn on(mut self, comm: MPI_Comm) -> Self {
        self.0.comm = Some(comm);
        self
    }

    pub fn class(&self) -> i32 {
        self.0.class
    }

    pub fn sentence(&self) -> &str {
        &self.0.sentence
    }

    pub fn comm(&self) -> Option<MPI_Comm> {
        self.0.comm
    }

    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    pub fn is_requested(&self) -> bool {
        self.0.is_requested
    }
}

impl From<muster_mpi::Error> for Fault {
    #[cold]
    #[inline(never)]
    fn from(error: muster_mpi::Error) -> Self {
        let class = match error.class() {
            ErrorClass::Argument => c::ERR_ARG,
            ErrorClass::Buffer => c::ERR_BUFFER,
            ErrorClass::Count => c::ERR_COUNT,
            ErrorClass::Dimensions => c::ERR_DIMS,
            ErrorClass::Group => c::ERR_GROUP,
            ErrorClass::Operation => c::ERR_OP,
            ErrorClass::Other => c::ERR_OTHER,
            ErrorClass::Rank => c::ERR_RANK,
            ErrorClass::Request => c::ERR_REQUEST,
            ErrorClass::Root => c::ERR_ROOT,
            ErrorClass::Tag => c::ERR_TAG,
            ErrorClass::Topology => c::ERR_TOPOLOGY,
            ErrorClass::Truncate => c::ERR_TRUNCATE,
        };
        Self::new(class, error.to_string())
    }
}

impl From<muster_datatype::Error> for Fault {
    fn from(error: muster_datatype::Error) -> Self {
        muster_mpi::Error::from(error).into()
    }
}
