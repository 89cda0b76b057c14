//! How a task stands, in whichever queue it is.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Hold, NOT_RUN, REMOVED};

/// `17` for a whole job or its only task, `17.2` for a step, and `17_5` for an array's element.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(try_from = "String", into = "String")]
pub struct TaskId {
    /// The job's number.
    pub job: u64,
    /// In a job of several steps, counted from 0.
    pub step: Option<u32>,
    /// In an array.
    pub index: Option<u32>,
}

/// A task's state in one word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskState {
    /// For room, or for its turn.
    #[default]
    Waiting,
    /// For someone to release it.
    Held,
    /// For its start date.
    Deferred,
    /// For its dependency.
    Blocked,
    /// It has its nodes.
    Running,
    /// With status 0.
    Finished,
    /// With another, or it could not start.
    Failed,
    /// A person ended it.
    Cancelled,
    /// It passed its time limit.
    TimedOut,
    /// It passed its limit on memory.
    OutOfMemory,
    /// Its node went away.
    Lost,
    /// Its dependency was false.
    NotRun,
}

/// A task, for people to look at. Times are milliseconds since 1970.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct TaskView {
    pub id: TaskId,
    pub user: String,
    pub name: String,
    pub step_name: String,
    pub class: String,
    pub partition: String,
    pub account: Option<String>,
    pub origin: String,
    pub state: TaskState,
    pub hold: Hold,
    pub priority: u8,
    pub ranks: u32,
    pub time_limit_seconds: Option<u64>,
    pub submitted_at_ms: u64,
    pub started_at_ms: Option<u64>,
    pub ended_at_ms: Option<u64>,
    /// Its script runs on the first.
    pub nodes: Vec<String>,
    /// How often it has been started again.
    pub restarts: u32,
    /// Its script's exit status, or 128 and the signal.
    pub status: Option<u8>,
    /// Why it ended otherwise than by itself, as words that follow "job 17".
    pub reason: Option<String>,
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
}

/// Why a queue does not take a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    /// The step at fault.
    pub step: usize,
    /// The field of [`Step`](crate::Step) at fault, by which a front end finds the line.
    pub field: String,
    /// A sentence, and perhaps advice on further lines.
    pub reason: String,
}

impl TaskId {
    /// Whether this, as a person has typed it, means `task`. A job's only step is also its step 0.
    pub fn covers(self, task: TaskId) -> bool {
        self.job == task.job
            && self.step.is_none_or(|step| step == task.step.unwrap_or(0))
            && self.index.is_none_or(|index| Some(index) == task.index)
    }
}

impl TaskState {
    /// Whether it will never change again.
    pub fn has_ended(self) -> bool {
        self > TaskState::Running
    }
}

impl TaskView {
    /// What a dependency compares, once it has ended.
    pub fn code(&self) -> Option<i64> {
        match self.state {
            TaskState::Cancelled => Some(REMOVED),
            TaskState::NotRun => Some(NOT_RUN),
            _ => self.exit_status().map(i64::from),
        }
    }

    /// What `muster wait` exits with, once it has ended.
    pub fn exit_status(&self) -> Option<u8> {
        let own = self.status.filter(|&status| status != 0);
        Some(match self.state {
            state if !state.has_ended() => return None,
            TaskState::Finished => 0,
            TaskState::TimedOut => 124,
            TaskState::Failed | TaskState::Cancelled | TaskState::OutOfMemory => own.unwrap_or(125),
            _ => 125,
        })
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.job)?;
        self.step.iter().try_for_each(|step| write!(formatter, ".{step}"))?;
        self.index.iter().try_for_each(|index| write!(formatter, "_{index}"))
    }
}

impl FromStr for TaskId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<TaskId, Self::Err> {
        // The `ll*` commands print a host's name first.
        let is_name = |word: &str| word.starts_with(|first: char| first.is_ascii_alphabetic());
        let text = text.split_once('.').filter(|(host, _)| is_name(host)).map_or(text, |it| it.1);
        let split = |sign| text.split_once(sign).map(|(job, it)| (job, it.parse::<u32>()));
        let parse = || {
            let (job, step, index) = match (split('.'), split('_')) {
                (Some((job, step)), _) => (job, Some(step?), None),
                (_, Some((job, index))) => (job, None, Some(index?)),
                _ => (text, None, None),
            };
            job.parse().map(|job| TaskId { job, step, index })
        };
        parse().or(Err("expected a job's id, such as 17, 17.2 for a step, or 17_5 for an element"))
    }
}

impl TryFrom<String> for TaskId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<TaskId, Self::Error> {
        text.parse()
    }
}

impl From<TaskId> for String {
    fn from(id: TaskId) -> String {
        id.to_string()
    }
}
