//! A job as a pool knows it. These types are stored, so a field may be added but never renamed.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use muster_batch::TaskId;
use muster_cluster::{Usage, shown_bytes};
use serde::{Deserialize, Serialize};

use crate::{Task, Validity};

/// `17` from the manager, or `17@b` from the load server on b.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct JobId {
    /// The load server that placed it.
    pub server: Option<String>,
    /// Each desk counts from 1.
    pub number: u64,
    /// In a batch job of several steps.
    pub step: Option<u32>,
    /// In an array.
    pub index: Option<u32>,
    /// How often a batch task has been sent to a node before. People are not shown it.
    pub attempt: u32,
}

impl JobId {
    /// That of one attempt at a batch task.
    pub fn of_task(TaskId { job, step, index }: TaskId, attempt: u32) -> JobId {
        JobId { server: None, number: job, step, index, attempt }
    }

    /// The batch task that it would be an attempt at.
    pub fn task(&self) -> TaskId {
        TaskId { job: self.number, step: self.step, index: self.index }
    }

    /// The text under which it is stored and sent, which tells attempts apart.
    pub fn key(&self) -> String {
        if self.attempt == 0 { self.to_string() } else { format!("{self}~{}", self.attempt) }
    }
}

/// What all of a job's nodes are told of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// Its name in commands.
    pub id: JobId,
    /// Whose it is.
    pub user: String,
    /// The program, and the start of its arguments, which only the owner and administrators see.
    pub command: Vec<String>,
    /// The machine on which it was started.
    pub origin: String,
    /// That of its first ranks.
    pub partition: String,
    /// How many it has.
    pub ranks: u32,
    /// When it was asked for, in milliseconds since 1970.
    pub submitted_at_ms: u64,
    /// When it was placed.
    pub started_at_ms: Option<u64>,
}

/// How much of one node a job has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    /// How many ranks run there.
    pub ranks: u32,
    /// How many slots they take.
    pub slots: u32,
    /// The most memory that they may have together.
    pub memory_bytes: Option<u64>,
    /// How many GPUs they have.
    pub gpus: u32,
    /// Whether no other job may be there.
    pub exclusive: bool,
}

/// A job on one node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    /// Which job.
    pub job: Job,
    /// What it has there.
    pub share: Share,
}

/// Why a job did not simply run to its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Reason {
    /// The command that ran it went away.
    Abandoned,
    /// A node restarted, left, or lost track of it.
    Lost { node: String },
    /// It passed its limit on a node.
    OutOfMemory { node: String, limit_bytes: u64 },
    /// A person ended it.
    Killed { by: String },
    /// A batch task passed its time limit.
    TimedOut { limit_seconds: u64 },
    /// Its script cannot be run, and would not be at another try.
    CannotStart { cause: String },
    /// It did not get as far as its script, and is to be tried again.
    Unstarted { cause: String },
    /// Its dependency was false.
    NotRun,
}

/// How a job has ended on one node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShareEnd {
    /// What it had.
    pub holding: Holding,
    /// The whole job's exit status, if its launcher said.
    pub status: Option<u8>,
    /// Why it was cut short.
    pub reason: Option<Reason>,
    /// What it used there.
    pub usage: Usage,
    /// When, by the node's clock.
    pub ended_at_ms: u64,
}

/// How far a job has come on one node.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Its ticket is out.
    Ticketed(Validity),
    /// The node has said that it is there.
    Held,
    /// The node has said that it is not, and can never be.
    Over(Usage),
}

/// A job's place on one node, as a desk knows it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Berth {
    /// What it has there.
    pub share: Share,
    /// How far it has come.
    pub stage: Stage,
}

/// All that a desk knows of a job.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Which job.
    pub job: Job,
    /// By the nodes' names. A job that waits has none.
    pub berths: BTreeMap<String, Berth>,
    /// Its exit status.
    pub status: Option<u8>,
    /// Why it was cut short.
    pub reason: Option<Reason>,
    /// When it ended.
    pub ended_at_ms: Option<u64>,
    /// Whether its client gave the tickets back unused, so that it leaves no history.
    pub is_withdrawn: bool,
    /// What it waits for.
    pub lack: Option<String>,
    /// What else there is to know of a batch task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Box<Task>>,
}

/// A job's state in one word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum JobState {
    Waiting,
    Running,
    Finished,
    Failed,
    Killed,
    OutOfMemory,
    Lost,
}

impl Record {
    /// Its state in one word.
    pub fn state(&self) -> JobState {
        match (&self.reason, self.status) {
            _ if self.job.started_at_ms.or(self.ended_at_ms).is_none() => JobState::Waiting,
            _ if self.ended_at_ms.is_none() => JobState::Running,
            (Some(Reason::Killed { .. } | Reason::TimedOut { .. }), _) => JobState::Killed,
            (Some(Reason::CannotStart { .. } | Reason::NotRun), _) => JobState::Failed,
            (Some(Reason::OutOfMemory { .. }), _) => JobState::OutOfMemory,
            (_, Some(0)) => JobState::Finished,
            (None | Some(Reason::Abandoned), Some(_)) => JobState::Failed,
            _ => JobState::Lost,
        }
    }

    /// What it used, on the nodes where it has ended.
    pub fn usage(&self) -> Usage {
        self.berths.values().fold(Usage::default(), |sum, berth| match berth.stage {
            Stage::Over(usage) => Usage {
                cpu_seconds: sum.cpu_seconds + usage.cpu_seconds,
                peak_memory_bytes: sum.peak_memory_bytes.max(usage.peak_memory_bytes),
            },
            _ => sum,
        })
    }

    /// Whether no node has anything more to say of it.
    pub fn is_settled(&self) -> bool {
        let has_begun =
            self.task.is_none() || self.job.started_at_ms.or(self.ended_at_ms).is_some();
        has_begun && self.berths.values().all(Berth::is_over)
    }

    /// Takes in what one party knows of its end. Of two reasons it keeps the one that explains the other.
    pub(crate) fn learn(&mut self, status: Option<u8>, reason: Option<Reason>) {
        self.status = self.status.or(status);
        let weight = |reason: &Option<Reason>| match reason {
            None => 0,
            Some(Reason::Abandoned) => 1,
            Some(Reason::Lost { .. }) => 2,
            Some(Reason::Unstarted { .. }) => 3,
            Some(_) => 4,
        };
        if weight(&reason) > weight(&self.reason) {
            self.reason = reason;
        }
        if self.status.is_some() && self.reason == Some(Reason::Abandoned) {
            self.reason = None;
        }
    }
}

impl Berth {
    /// Whether the job has gone from the node for good.
    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over(_))
    }
}

/// What follows "job 17".
impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Reason::Abandoned => write!(formatter, "lost the command that ran it"),
            Reason::Lost { node } => write!(formatter, "was lost on {node}"),
            Reason::OutOfMemory { node, limit_bytes } => {
                let limit = shown_bytes(*limit_bytes);
                write!(formatter, "ran out of memory on {node}, where its limit was {limit}")
            }
            Reason::Killed { by } => write!(formatter, "was killed by {by}"),
            Reason::TimedOut { limit_seconds } => {
                write!(formatter, "ran past its time limit of {limit_seconds} s")
            }
            Reason::CannotStart { cause } | Reason::Unstarted { cause } => {
                write!(formatter, "could not start: {}", cause.replace(char::is_control, " "))
            }
            Reason::NotRun => write!(formatter, "was not run, since its dependency was false"),
        }
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.server {
            Some(server) => write!(formatter, "{}@{server}", self.task()),
            None => write!(formatter, "{}", self.task()),
        }
    }
}

impl FromStr for JobId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<JobId, Self::Err> {
        let (text, attempt) = text.split_once('~').unwrap_or((text, "0"));
        let (task, server) = text.split_once('@').map_or((text, None), |it| (it.0, Some(it.1)));
        let id = task.parse().ok().zip(attempt.parse().ok()).filter(|_| server != Some(""));
        let (task, attempt) =
            id.ok_or("expected a job's id as `muster ps` shows it, such as 17")?;
        Ok(JobId { server: server.map(str::to_ascii_lowercase), ..JobId::of_task(task, attempt) })
    }
}

impl TryFrom<String> for JobId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<JobId, Self::Error> {
        text.parse()
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> String {
        id.key()
    }
}
