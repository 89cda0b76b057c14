//! What a scheduler needs to know of a job. Every user may see it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Dependency, Requirement, TaskId, Text};

/// A job's steps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// It may hold [`Text::JOB`].
    pub name: Text,
    /// The machine from which it was submitted.
    pub origin: String,
    /// At least one, and just one in an array.
    pub steps: Vec<Step>,
    /// Its elements, if it is an array.
    pub array: Option<Array>,
}

/// Many tasks that differ only in an index.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Array {
    /// Rising, and each once.
    pub indices: Vec<u32>,
    /// How many may run at once.
    pub most_running: Option<u32>,
}

/// What one step asks for. A *rank* is what LoadLeveler and Slurm call a task.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// One that was given none has its number.
    pub name: String,
    /// Without one, the pool's default.
    pub class: Option<String>,
    /// Without one, the class's or the pool's default.
    pub partition: Option<String>,
    /// Whom its time is charged to.
    pub account: Option<String>,
    /// LoadLeveler's group, which is only shown.
    pub group: Option<String>,
    /// Only shown.
    pub comment: Option<String>,
    /// How its ranks lie on nodes.
    pub layout: Layout,
    /// How many slots each rank takes, if more than one.
    pub threads: Option<u32>,
    /// The memory of each rank.
    pub memory_bytes: Option<u64>,
    /// The memory on each node, in place of that.
    pub node_memory_bytes: Option<u64>,
    /// The GPUs on each node.
    pub gpus: u32,
    /// A site's own consumable resources, for each rank, by their names in lower case.
    pub resources: BTreeMap<String, u64>,
    /// The same, for each node.
    pub node_resources: BTreeMap<String, u64>,
    /// Whether no other job may share its nodes.
    pub exclusive: bool,
    /// What each of its nodes must be.
    pub requirements: Option<Requirement>,
    /// What they should be, if such nodes are free.
    pub preferences: Option<Requirement>,
    /// How long it may run.
    pub time_limit: TimeLimit,
    /// What must have happened first.
    pub dependency: Option<Dependency>,
    /// The earliest time to start, in milliseconds since 1970.
    pub start_at_ms: Option<u64>,
    /// Who must release it first.
    pub hold: Hold,
    /// Its place among its owner's own jobs, from 0 to 100, highest first. Without one, 50.
    pub priority: Option<u8>,
    /// Whether it may be run again after its node was lost.
    pub restart: bool,
    /// When to send word.
    pub notification: Notification,
}

/// How ranks lie on nodes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Layout {
    /// One rank.
    #[default]
    Serial,
    /// This many, as nodes have room.
    Loose { ranks: u32 },
    /// As evenly as can be, on exactly this many nodes.
    Even { ranks: u32, nodes: u32 },
    /// This many on each of at least `least` nodes, and of `most` if those are free.
    PerNode { each: u32, least: u32, most: u32 },
    /// `size` at a time, each block within one node.
    Blocks { ranks: u32, size: u32 },
    /// Each group of ranks on a node of its own. Together they are 0, 1, 2 and so on, each once.
    Geometry(Vec<Vec<u32>>),
}

/// By the wall clock, from the start. Without a limit the class's holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeLimit {
    /// When the job is ended.
    pub hard_seconds: Option<u64>,
    /// When it gets SIGXCPU.
    pub soft_seconds: Option<u64>,
}

/// Who keeps a task from starting.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Hold {
    /// Its owner.
    pub user: bool,
    /// An administrator, who alone can release it.
    pub system: bool,
}

/// When word of a task is sent, and to whom.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Notification {
    /// When it starts.
    pub on_start: bool,
    /// When it ends well.
    pub on_success: bool,
    /// When it ends in any other way.
    pub on_failure: bool,
    /// Without one, the owner's account.
    pub address: Option<String>,
}

impl Plan {
    /// Its tasks, if it has the number `job`.
    pub fn tasks(&self, job: u64) -> Vec<TaskId> {
        let whole = TaskId { job, step: None, index: None };
        match (&self.array, self.steps.len() as u32) {
            (Some(array), _) => {
                array.indices.iter().map(|&it| TaskId { index: Some(it), ..whole }).collect()
            }
            (None, 1) => vec![whole],
            (None, count) => (0..count).map(|it| TaskId { step: Some(it), ..whole }).collect(),
        }
    }
}

impl TimeLimit {
    /// With this much more time before each limit that it has.
    pub fn extended(self, seconds: u64) -> TimeLimit {
        let extend = |limit: Option<u64>| limit.map(|limit| limit.saturating_add(seconds));
        TimeLimit {
            hard_seconds: extend(self.hard_seconds),
            soft_seconds: extend(self.soft_seconds),
        }
    }
}

impl Layout {
    /// The fewest ranks with which it starts.
    pub fn least_ranks(&self) -> u64 {
        match *self {
            Layout::Serial => 1,
            Layout::Loose { ranks } | Layout::Even { ranks, .. } | Layout::Blocks { ranks, .. } => {
                ranks.into()
            }
            Layout::PerNode { each, least, .. } => u64::from(each) * u64::from(least),
            Layout::Geometry(ref groups) => groups.iter().map(|it| it.len() as u64).sum(),
        }
    }

    /// The fewest nodes that it can have, however large they are.
    pub fn least_nodes(&self) -> u64 {
        match *self {
            Layout::Serial | Layout::Loose { .. } | Layout::Blocks { .. } => 1,
            Layout::Even { nodes, .. } | Layout::PerNode { least: nodes, .. } => nodes.into(),
            Layout::Geometry(ref groups) => groups.len() as u64,
        }
    }
}
