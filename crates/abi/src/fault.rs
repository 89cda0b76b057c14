//! Why a call failed, on its way to an error handler.

use muster_mpi::{Error, ErrorClass};

use crate::codes::codes;
use crate::constants as c;
use crate::objects::errhandler::{Holder, Policy};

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
    holder: Option<Holder>,
    policy: Option<Policy>,
    code: Option<i32>,
    is_requested: bool,
}

impl Fault {
    #[cold]
    #[inline(never)]
    pub fn new(class: i32, sentence: String) -> Self {
        Self(Box::new(Details {
            class,
            sentence,
            holder: None,
            policy: None,
            code: None,
            is_requested: false,
        }))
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

    /// Sends it to the handler of `holder`, which is not a plain argument of the call.
    #[cold]
    pub fn on(mut self, holder: impl Into<Holder>) -> Self {
        self.0.holder = Some(holder.into());
        self
    }

    /// Sends it to the handler that was meant for an object which could not be made.
    pub fn under(mut self, null: impl Into<Holder>, policy: Policy) -> Self {
        self.0.policy = Some(policy);
        self.on(null)
    }

    /// The object whose handler gets it, and that handler. `holder` is the call's own.
    pub fn handler(&self, holder: Holder) -> (Holder, Policy) {
        let holder = self.0.holder.unwrap_or(holder);
        self.0.policy.map_or_else(|| holder.handler(), |policy| (holder, policy))
    }

    /// As an error that a collective call can pass on to the other ranks.
    #[cold]
    pub fn for_all_ranks(self) -> Error {
        let is_it = |class: &&ErrorClass| c::CLASS_NAMES.contains(&(self.class(), class.name()));
        let class = ErrorClass::ALL.iter().find(is_it).unwrap_or(&ErrorClass::Argument);
        Error::new(*class, self.sentence())
    }

    pub fn class(&self) -> i32 {
        self.0.class
    }

    pub fn sentence(&self) -> &str {
        &self.0.sentence
    }

    pub fn holder(&self) -> Option<Holder> {
        self.0.holder
    }

    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    pub fn is_requested(&self) -> bool {
        self.0.is_requested
    }
}

impl From<Error> for Fault {
    #[cold]
    #[inline(never)]
    fn from(error: Error) -> Self {
        let named = c::CLASS_NAMES.iter().find(|(_, name)| *name == error.class().name());
        let &(class, _) = named.expect("the table has every class of the standard");
        Self::new(class, error.to_string())
    }
}

impl From<muster_datatype::Error> for Fault {
    fn from(error: muster_datatype::Error) -> Self {
        Error::from(error).into()
    }
}
