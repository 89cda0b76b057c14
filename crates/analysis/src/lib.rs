//! Makes sense of a trace or a profile.
//!
//! A [`Run`] gives the file's ranks, sites and communicators numbers that hold for all of it. [`replay`] goes through
//! its events once, in the order of time: it pairs messages, mends the clocks and finds the waits. A [`Report`] is
//! one [`Observer`] of that, and each export is another.
#![forbid(unsafe_code)]

mod clocks;
mod communicators;
mod paths;
mod replay;
pub mod report;
mod run;
pub mod timeline;

pub use clocks::Clock;
pub use communicators::Communicator;
pub use replay::{Message, Observer, Repairs, Step, Wait, WaitKind, replay};
pub use report::Report;
pub use run::{IDLE, Library, Process, Rank, Run, Site, SiteKind, Thread};
