//! PMIx, the start-up protocol of Open MPI's programs, served by libpmix in a helper process.
//!
//! Nobody can tell from outside whether a script or an interpreter will speak PMIx, so every job
//! gets an [`Offer`]: a listening socket, and the variables that lead to it. Only a call on that
//! socket starts the helper, which loads libpmix and joins each caller to the library's own port.
//!
//! ```text
//! agent ── helper: libpmix's port ── relay ── the offer's socket ── ranks
//! ```

mod callbacks;
mod entrance;
mod helper;
mod info;
mod job;
mod library;
mod locate;
mod offer;

pub use helper::{HELPER_NAME, run_helper};
pub use job::Job;
pub use locate::{INSTALL_ADVICE, SYSTEM_LIBRARY, system_library_loads};
pub use offer::{Offer, describes_a_job};

use serde::{Deserialize, Serialize};

/// From the agent to its helper.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Serve this job. It is the first request, and comes once.
    Serve(Job),
    /// The oldest fence is complete, and this is what all hosts brought, end to end.
    FenceDone(Vec<u8>),
}

/// From the helper to its agent.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// This rank has called `MPI_Init`.
    Connected(u32),
    /// This rank has called `MPI_Finalize`.
    Finalized(u32),
    /// This rank wants the job ended with this code and explanation.
    Aborted(u32, i32, String),
    /// All ranks of this host wait in a fence of the whole job, to which they bring this.
    Fence(Vec<u8>),
    /// PMIx cannot be served, for the reason that the sentence gives.
    Failed(String),
}
