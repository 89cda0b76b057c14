//! Reaches the nodes of a Slurm allocation through one job step.
//!
//! ```text
//! tree ═ a socket for each node ═ bridge ── srun ─┬─ task ── relay
//!                                                 └─ task ── relay
//! ```
//!
//! All conversations travel on srun's standard input and output, so nothing listens, and Slurm has
//! proved who everyone is.

#![forbid(unsafe_code)]

mod allocation;
mod bridge;
pub mod handoff;
mod medium;
mod request;
mod step;
mod task;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

pub use allocation::{Allocation, Surroundings};
pub use step::Step;

/// The first arguments by which the binary starts copies of itself.
const BRIDGE_WORD: &str = "--slurm-bridge";
const TASK_WORD: &str = "--slurm-task";

/// Why an allocation cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One of Slurm's variables makes no sense.
    #[error("cannot use the Slurm allocation: {0}\n  --local runs on this machine alone")]
    Variable(String),
    /// The job step did not start, for the reason given.
    #[error("{0}")]
    Step(String),
    /// This machine has run out of something.
    #[error("cannot start srun")]
    System(#[from] io::Error),
}

/// Plays this process's part if it was started for a step. `arguments` lack the program's name.
pub fn enter(arguments: &[OsString]) -> Option<io::Result<ExitCode>> {
    let part = match arguments.first()?.to_str()? {
        BRIDGE_WORD => bridge::run,
        TASK_WORD => task::run,
        _ => return None,
    };
    // Slurm signals every process of a job. The ranks may want to outlive that, and need these.
    muster_tree::block_signals();
    Some(part().map(|()| ExitCode::SUCCESS))
}
