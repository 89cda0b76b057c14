//! What `--json` says of a task, and what the tables are made from.
//!
//! Scripts depend on this, so a field may be added but never renamed or taken away.

use muster_batch::{TaskState, TaskView};
use serde::Serialize;

use crate::pool::views::entries::time as timestamp;

#[derive(Serialize)]
pub struct TaskEntry {
    pub id: String,
    pub job: u64,
    pub step: Option<u32>,
    pub index: Option<u32>,
    pub name: String,
    pub step_name: String,
    pub user: String,
    pub class: String,
    pub partition: String,
    pub account: Option<String>,
    pub origin: String,
    pub state: &'static str,
    pub is_held_by_user: bool,
    pub is_held_by_system: bool,
    pub priority: u8,
    pub ranks: u32,
    pub nodes: Vec<String>,
    pub time_limit_seconds: Option<u64>,
    pub submitted_at: String,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
    pub waited_seconds: f64,
    pub elapsed_seconds: Option<f64>,
    pub restarts: u32,
    pub exit_status: Option<u8>,
    pub reason: Option<String>,
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
}

impl TaskEntry {
    pub fn new(view: &TaskView, now_ms: u64) -> TaskEntry {
        let seconds = |from: u64, until: u64| until.saturating_sub(from) as f64 / 1000.0;
        let (last_ms, view) = (view.ended_at_ms.unwrap_or(now_ms), view.clone());
        TaskEntry {
            exit_status: view.exit_status(),
            id: view.id.to_string(),
            job: view.id.job,
            step: view.id.step,
            index: view.id.index,
            name: view.name,
            step_name: view.step_name,
            user: view.user,
            class: view.class,
            partition: view.partition,
            account: view.account,
            origin: view.origin,
            state: state_word(view.state),
            is_held_by_user: view.hold.user,
            is_held_by_system: view.hold.system,
            priority: view.priority,
            ranks: view.ranks,
            nodes: view.nodes,
            time_limit_seconds: view.time_limit_seconds,
            submitted_at: timestamp(view.submitted_at_ms),
            started_at: view.started_at_ms.map(timestamp),
            ended_at: view.ended_at_ms.map(timestamp),
            waited_seconds: seconds(view.submitted_at_ms, view.started_at_ms.unwrap_or(last_ms)),
            elapsed_seconds: view.started_at_ms.map(|start| seconds(start, last_ms)),
            restarts: view.restarts,
            reason: view.reason,
            cpu_seconds: view.cpu_seconds,
            peak_memory_bytes: view.peak_memory_bytes,
        }
    }

    /// The job's name, and the step's if it has one of its own.
    pub fn title(&self) -> String {
        match self.step.filter(|step| step.to_string() != self.step_name) {
            Some(_) => format!("{}/{}", self.name, self.step_name),
            None => self.name.clone(),
        }
    }
}

fn state_word(state: TaskState) -> &'static str {
    match state {
        TaskState::Waiting => "waiting",
        TaskState::Held => "held",
        TaskState::Deferred => "deferred",
        TaskState::Blocked => "blocked",
        TaskState::Running => "running",
        TaskState::Finished => "finished",
        TaskState::Failed => "failed",
        TaskState::Cancelled => "cancelled",
        TaskState::TimedOut => "timed-out",
        TaskState::OutOfMemory => "out-of-memory",
        TaskState::Lost => "lost",
        TaskState::NotRun => "not-run",
    }
}
