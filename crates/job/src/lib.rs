//! What a user asks to have run, and where its ranks go. Every front end makes a [`JobSpec`].

#![forbid(unsafe_code)]

mod placement;
mod spec;

pub use placement::Placement;
pub use spec::{Binding, Error, JobSpec, MAX_RANKS, OutputMode, Program, StdinMode, parse_timeout};
