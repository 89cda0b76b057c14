//! Traces that follow the PICL format of 1992, which ParaGraph shows.
//!
//! ```text
//! record_type event_type seconds processor process n_fields [descriptor data...]
//! ```
//!
//! Its defining report was not to be had. The data here are what programs that write the format put in them. Where
//! only an event's number is known, its data are taken to be like those of its nearest kin.

mod line;
mod pairs;
mod processor;
mod read;
mod seating;
mod write;

pub use read::{is_picl, read};
pub use seating::Seating;
pub(crate) use write::write;

mod record {
    pub const MARK: i32 = -2;
    pub const ENTRY: i32 = -3;
    pub const EXIT: i32 = -4;
    /// Its data are a number, and the processors that go by it.
    pub const SUBSET: i32 = -202;
}

/// Those from 0 up are the program's own tasks. The collectives are in [`crate::operation`].
mod event {
    pub const OPEN: i32 = -11;
    pub const CLOSE: i32 = -12;
    pub const SEND: i32 = -21;
    pub const START_SEND: i32 = -27;
    /// Each of these three has a form that had to wait, whose number is one lower.
    pub const FINISH_SEND: i32 = -30;
    pub const RECEIVE: i32 = -51;
    pub const FINISH_RECEIVE: i32 = -60;
    pub const START_RECEIVE: i32 = -57;
    pub const BARRIER: i32 = -402;
    pub const IDLE: i32 = -601;
    pub const OVERHEAD: i32 = -602;
    pub const SPLIT: i32 = -812;
    pub const TRACING: i32 = -901;
    pub const TEXT: i32 = -911;
}

/// The subset of all processors.
const EVERYONE: i64 = -1;
