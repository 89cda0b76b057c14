//! What is said to a desk, and by it. It travels as JSON, so that releases can be mixed during an upgrade.

use std::time::Duration;

use muster_batch::{
    Change, Explanation, Filter, Rejection, Submission, TaskId, TaskView, TimeLimit,
};
use muster_seal::{Credential, Key};
use serde::{Deserialize, Serialize};

use crate::{
    Demand, Dispatch, Endpoint, Holding, JobId, NodeView, Profile, Record, Report, ShareEnd,
    Standing, Terms,
};

/// From a person's command. Each has one [`Answer`], unless it says otherwise.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Ask {
    /// Finds nodes for a run. If it `waits`, [`Answer::Waiting`] may come first.
    Place { demand: Demand, command: Vec<String>, origin: String, waits: bool },
    /// The run that was placed on this line is over. The answer comes when its slots are free.
    Finish { status: u8 },
    /// It will not start after all, and only these nodes' tickets were claimed. A killed job is refused.
    Withdraw { claimed: Vec<String> },
    /// Gets tickets for a visit to each node of the demand's first part that reports.
    Visit(Demand),
    /// Lists the nodes.
    Nodes,
    /// Lists the jobs that wait or run, and then up to `history` that have ended, latest first.
    Jobs { history: usize },
    /// Gives one job, ended or not.
    Job(JobId),
    /// Ends a job, or only sends its ranks a signal.
    Kill { job: JobId, signal: Option<i32> },
    /// Gives the definition.
    Definition,
    /// Replaces it, unless it has changed since the revision that this `replaces`.
    Apply { text: String, replaces: Option<u64> },
    /// Keeps new jobs off nodes.
    Drain { nodes: Vec<String>, reason: Option<String> },
    /// Undoes that, and has their health checked at once.
    Resume { nodes: Vec<String> },
    /// Has nodes end their jobs and leave the pool.
    Remove { nodes: Vec<String> },
    /// Cancels every batch task that waits.
    EmptyQueue,
    /// Has all nodes do so, and ends the manager.
    Stop,
    /// Gives a credential with which machines can join for this long.
    Token { life: Duration },
    /// Gives the pool's key to the bearer of such a credential.
    Join,
    /// Signs a text with the pool's key, for an administrator to publish or to compare.
    Sign { purpose: String, text: String },
    /// Gives a copy of the store, as [`Answer::Piece`]s and then [`Answer::Done`].
    Backup,
    /// Gives the pool's figures in Prometheus's text format.
    Metrics,
    /// Queues a batch job, or only checks it. Asking again with the same token makes no second job.
    Submit { submission: Box<Submission>, token: u64, only_check: bool },
    /// Lists batch tasks.
    Tasks(Filter),
    /// The answer comes when all tasks that it covers have ended, or else after some seconds.
    Await(TaskId),
    /// Does something to all tasks that `id` covers.
    Change { id: TaskId, change: Change },
    /// Says how many tasks wait.
    QueueLength,
    /// Says what a task waits for.
    Why(TaskId),
    /// Gives a batch job as it was submitted.
    Submission(u64),
    /// Stores some of the archive, in base64, of the job that is to be submitted with this token.
    Deposit { token: u64, offset: u64, piece: String },
    /// Gives an [`Answer::Piece`] of a job's archive, which is empty at the end.
    Archive { job: u64, offset: u64 },
}

/// To a person's command.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Answer {
    /// The manager's first word on every line: whom to ask when it is away.
    LoadServers(Vec<Endpoint>),
    Done,
    /// It will not be done, for the reason given.
    Refused(String),
    /// The run does not fit now, for the reason given, but could later.
    Busy(String),
    Waiting {
        job: JobId,
        lack: String,
    },
    Placed(Placement),
    Nodes(Vec<NodeView>),
    Jobs(Vec<Record>),
    Definition {
        text: String,
        revision: u64,
    },
    Token(Credential),
    /// The job of this number is on disk.
    Submitted(u64),
    Rejected(Rejection),
    Tasks(Vec<TaskView>),
    QueueLength(usize),
    Why(Explanation),
    Submission(Box<Submission>),
    Joined(Key),
    Signature(String),
    /// Some bytes, in base64.
    Piece(String),
    /// With why they are not served over HTTP, if the definition says that they should be.
    Metrics {
        text: String,
        complaint: Option<String>,
    },
}

/// Where a run is to go.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Placement {
    /// A visit has none.
    pub job: Option<JobId>,
    /// Each node once, with the credential whose pass is its ticket.
    pub nodes: Vec<(Endpoint, Credential)>,
    /// Positions in `nodes`, each with how many of the next ranks it runs. One may recur.
    pub turns: Vec<(usize, u32)>,
    /// For a visit, why each other node was left out.
    pub left_out: Vec<String>,
}

/// From a node daemon, to every desk.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum FromNode {
    /// Its first word. An `Ended` follows for each end that the manager has not noted, and then `Holdings`.
    Hello {
        profile: Box<Profile>,
        incarnation: u64,
        standing: Standing,
    },
    /// All that runs there. With this the node is up.
    Holdings(Vec<Holding>, Report),
    Report(Report),
    /// Its addresses or its scratch folder have changed.
    Profile(Box<Profile>),
    /// What it offers has changed.
    Standing(Standing),
    /// It has taken on [`ToNode::Terms`], or checked its health when told to, and now offers this.
    Agreed(Standing),
    Began(Holding),
    /// It has not taken a batch task that it was sent.
    Declined {
        job: JobId,
        cause: String,
    },
    Ended(Box<ShareEnd>),
    /// It leaves the pool.
    Leaving,
}

/// To a node daemon.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum ToNode {
    Terms(Box<Terms>),
    CheckHealth,
    /// It is a batch task's first node.
    Start(Box<Dispatch>),
    /// That task has a new time limit.
    Limit {
        job: JobId,
        limit: TimeLimit,
    },
    Kill {
        job: JobId,
        by: String,
        signal: Option<i32>,
    },
    /// These jobs' ends are on the manager's disk.
    Noted(Vec<JobId>),
    Leave(Stop),
    /// It cannot be a node of this pool, for the reason given.
    Refused(String),
}

/// Why a node is to end its jobs and go.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stop {
    /// Who said so.
    pub by: String,
    /// Whether the whole pool stops.
    pub is_for_all: bool,
}
