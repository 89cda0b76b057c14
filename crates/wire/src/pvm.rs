//! What agents and the controller say about PVM's tasks. An agent numbers its tasks' lines.

use muster_job::Wish;
use muster_pvm_talk::{Request, Word};
use serde::{Deserialize, Serialize};

/// What has come on a line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PvmNews {
    /// For a spawn, the agent adds what only its host knows.
    Asks(Request, Option<Box<Wish>>),
    /// Its end.
    HungUp,
}

/// What an agent is to do for a task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PvmOrder {
    /// Pass this on to that line.
    Tell(u32, Word),
    /// Start recording if need be, and tell that line where.
    Record(u32),
    /// To the line's process, or else to the rank's.
    #[allow(missing_docs)]
    Signal { rank: u32, line: Option<u32>, signal: i32 },
}
