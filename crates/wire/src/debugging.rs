//! What passes between a debugger's front end and the gdbs under the ranks of a run's first job.

use std::ffi::OsString;

use muster_job::RankSet;
use serde::{Deserialize, Serialize};

use crate::Ending;

/// The most that one [`GdbOrder::Say`] may hold. A gdb is told nothing more until it has answered.
pub const MAX_GDB_INPUT_BYTES: usize = 32 << 10;

/// From the front end, through the controller, to every agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum GdbOrder {
    /// Start a gdb of this name for each of these ranks, and let any other rank that is held go.
    Attach(RankSet, OsString),
    /// Give these lines to their gdbs.
    Say(RankSet, String),
    /// Have their gdbs give up what they are doing.
    Break(RankSet),
    /// Stop each of these processes, which belongs to the rank before it.
    Halt(Vec<(u32, u32)>),
    /// Take back the stop by which each was held.
    Wake(Vec<(u32, u32)>),
    /// End every gdb, and let the ranks run on.
    Detach,
}

/// For the front end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum GdbNews {
    /// What this rank's gdb wrote. No bytes mean that it has ended.
    Said(u32, #[serde(with = "serde_bytes")] Vec<u8>),
    /// This rank's gdb was told to leave, and has. It may be an earlier debugger's.
    Left(u32),
    /// This rank can have no gdb, for this reason.
    Lacks(u32, String),
    /// This rank's process has ended.
    Ended(u32, Ending),
    /// A rank has failed, as these lines say. The job's end waits for [`GdbOrder::Detach`].
    Failing(String),
    /// Ranks wait for each other, and the controller has said so.
    Deadlock,
    /// Another debugger has the job.
    Taken,
}
