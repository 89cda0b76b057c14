//! What a person can ask of a queue, besides taking a job.

use serde::{Deserialize, Serialize};

use crate::{Hold, TaskId};

/// Which tasks to list.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// If there are any, only what these [cover](TaskId::covers).
    pub ids: Vec<TaskId>,
    /// If there are any, only theirs.
    pub users: Vec<String>,
    /// Whether to list those that have not ended. They come first, in the order of their ids.
    pub live: bool,
    /// How many that have ended, at most. The latest come first.
    pub ended: usize,
}

/// What to do to some tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// End them, or take them out of the queue.
    Cancel,
    /// Add these holds to those that wait.
    Hold(Hold),
    /// Take these holds off.
    Release(Hold),
    /// Give those that wait this place among their owner's, from 0 to 100.
    Priority(u8),
    /// Add this many seconds to their time limit.
    Extend(u64),
    /// Take an administrator's word that those on a node that is down have ended.
    GiveUp,
}

/// What a task waits for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    /// The task. For a whole job it is the first that has not started.
    pub id: TaskId,
    /// Words that follow "job 17".
    pub summary: String,
    /// Each node that it might get, with words that follow that one's name.
    pub nodes: Vec<(String, String)>,
    /// How many tasks go before it.
    pub ahead_count: Option<usize>,
    /// When it should start, in milliseconds since 1970, if that can be told.
    pub expected_start_ms: Option<u64>,
}
