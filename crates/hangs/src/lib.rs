//! Decides that ranks can never go on, and puts deadlocks, stacks and crashes into words. It does no I/O.
#![forbid(unsafe_code)]

mod deadlock;
mod detector;
mod misses;
mod picture;
mod scene;
mod steps;
mod stuck;
mod waiting;

pub use deadlock::explain_deadlock;
pub use detector::{Detector, Move};
pub use picture::{Branch, Picture, Remark};
pub use scene::Scene;
pub use steps::{Step, explain_crash};
pub use waiting::{Waiting, all as waits_in};
