//! A batch job as a pool knows it. These types are stored, so a field may be added but never renamed.

use muster_batch::{
    Command, Hold, Plan, Staging, Step, TaskId, TaskState, TaskView, Text, TimeLimit,
};
use muster_cluster::Caller;
use muster_seal::Credential;
use serde::{Deserialize, Serialize};

use crate::{Endpoint, Reason, Record};

/// A submission that the manager has taken, without its payload.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filing {
    /// The job's number.
    pub number: u64,
    /// What its client drew, so that asking again makes no second job.
    pub token: u64,
    /// Whose it is.
    pub caller: Caller,
    /// When it came.
    pub submitted_at_ms: u64,
    /// With each step's class and time limit filled in.
    pub plan: Plan,
}

/// What the [`Record`] of one attempt at a batch task has besides.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Task {
    pub name: String,
    pub step_name: String,
    pub class: String,
    pub account: Option<String>,
    pub hold: Hold,
    pub priority: u8,
    pub limit: TimeLimit,
    pub may_restart: bool,
    /// How many earlier attempts were lost.
    pub restarts: u32,
    /// How many in a row did not get as far as the script.
    pub false_starts: u32,
    /// The first node of the last of those, and the cause.
    pub last_refusal: Option<(String, String)>,
    /// The first nodes of its latest false starts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusing_nodes: Vec<String>,
    /// Since when it could start, or the time from which it can.
    pub not_before_ms: u64,
    /// Its nodes. The script runs on the first.
    pub nodes: Vec<String>,
    /// That node's [`life`](crate::Profile::life) when it was sent there.
    pub life: String,
    /// Whether it counts as ended, though a node that is down has not said so.
    pub is_given_up: bool,
    /// Whether the queue has acted on its end.
    pub is_closed: bool,
    /// Whether a later attempt has taken its place.
    pub is_superseded: bool,
}

/// All that a task's first node needs to run it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Dispatch {
    pub id: TaskId,
    pub user: String,
    pub origin: String,
    /// Each node with its ticket. The first is the one that gets this.
    pub nodes: Vec<(Endpoint, Credential)>,
    /// Positions in `nodes`, each with how many of the next ranks it has. One may recur.
    pub turns: Vec<(usize, u32)>,
    pub task: Task,
    pub step: Step,
    pub command: Command,
    pub script: Option<Text>,
    /// Empty unless the command copies it.
    pub environment: Vec<(Text, Text)>,
    pub file_mask: u32,
    #[serde(default)]
    pub staging: Option<Staging>,
    /// Whether some of its nodes have their scratch folders at different paths.
    #[serde(default)]
    pub has_unlike_scratch: bool,
    pub before_job: Option<String>,
    pub after_job: Option<String>,
}

/// Word of a task's start or end, which its owner has asked for.
#[derive(Debug, Clone)]
pub struct Letter {
    /// Whom it is for.
    pub address: String,
    /// How the task stands.
    pub view: TaskView,
}

impl Record {
    /// How it stands, if it is a batch task's. One that waits is not told apart from one that is blocked.
    pub fn task_view(&self, now_ms: u64) -> Option<TaskView> {
        let (task, job, usage) = (self.task.as_deref()?, &self.job, self.usage());
        let state = match (&self.reason, self.status) {
            _ if self.ended_at_ms.is_none() && job.started_at_ms.is_some() => TaskState::Running,
            _ if self.ended_at_ms.is_none() && task.hold != Hold::default() => TaskState::Held,
            _ if self.ended_at_ms.is_none()
                && now_ms < task.not_before_ms
                && task.false_starts == 0 =>
            {
                TaskState::Deferred
            }
            _ if self.ended_at_ms.is_none() => TaskState::Waiting,
            (Some(Reason::Killed { .. }), _) => TaskState::Cancelled,
            (Some(Reason::OutOfMemory { .. }), _) => TaskState::OutOfMemory,
            (Some(Reason::TimedOut { .. }), _) => TaskState::TimedOut,
            (Some(Reason::NotRun), _) => TaskState::NotRun,
            (_, Some(0)) => TaskState::Finished,
            (None | Some(Reason::CannotStart { .. }), Some(_)) => TaskState::Failed,
            _ => TaskState::Lost,
        };
        let has_reason = state.has_ended() && state != TaskState::Finished;
        Some(TaskView {
            id: job.id.task(),
            user: job.user.clone(),
            name: task.name.clone(),
            step_name: task.step_name.clone(),
            class: task.class.clone(),
            partition: job.partition.clone(),
            account: task.account.clone(),
            origin: job.origin.clone(),
            state,
            hold: task.hold,
            priority: task.priority,
            ranks: job.ranks,
            time_limit_seconds: task.limit.hard_seconds,
            submitted_at_ms: job.submitted_at_ms,
            started_at_ms: job.started_at_ms,
            ended_at_ms: self.ended_at_ms,
            nodes: task.nodes.clone(),
            restarts: task.restarts,
            status: self.status.filter(|_| state.has_ended()),
            reason: self.reason.as_ref().filter(|_| has_reason).map(Reason::to_string),
            cpu_seconds: usage.cpu_seconds,
            peak_memory_bytes: usage.peak_memory_bytes,
        })
    }

    /// Whether it is of an attempt that a later one has replaced.
    pub fn is_superseded(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.is_superseded)
    }
}
