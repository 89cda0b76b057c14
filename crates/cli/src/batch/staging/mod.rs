//! Batch jobs whose nodes cannot see their files.
//!
//! `submit` leaves an archive with the manager. Each task's first node unpacks it on all of the task's
//! nodes, and each node keeps what the task wrote there until `fetch` collects it.

mod fetch;
mod handover;
mod nodes;
mod packing;

pub use fetch::{Fetch, collect};
pub use handover::serve as serve_results;
pub use nodes::{serve as serve_inputs, stage_in, stage_out};
pub use packing::{Inputs, StagingFlags};
