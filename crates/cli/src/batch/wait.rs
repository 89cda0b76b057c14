//! `muster wait`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use muster_batch::{TaskId, TaskState, TaskView};

use super::Target;
use super::listings::tasks_of;
use super::queue::Queue;
use crate::table::tamed;
use crate::transfer::summary::tell;

/// Past this many, tasks that did not succeed are only counted.
const MOST_ENDS_TOLD: usize = 10;

#[derive(Args)]
pub struct Wait {
    /// A job's id, or a step's such as 17.2, or an element's such as 17_5
    #[arg(value_name = "ID", required = true, value_delimiter = ',')]
    ids: Vec<TaskId>,

    #[command(flatten)]
    target: Target,
}

impl Wait {
    pub fn run(self) -> Result<ExitCode> {
        await_status(&mut *self.target.open()?, &self.ids)
    }
}

/// Gives the first status that is not 0, and says why each such task has it.
pub fn await_status(queue: &mut dyn Queue, ids: &[TaskId]) -> Result<ExitCode> {
    let mut failures = Vec::new();
    for &id in ids {
        queue.wait(id)?;
        let mut views = tasks_of(queue, id)?;
        if views.iter().any(|view| view.state != TaskState::NotRun) {
            views.retain(|view| view.state != TaskState::NotRun);
        }
        failures.extend(views.into_iter().filter(|view| view.state != TaskState::Finished));
    }
    for view in failures.iter().take(MOST_ENDS_TOLD) {
        let TaskView { id, reason, .. } = view;
        let advice = reason.is_none().then(|| format!("; `muster logs {id}` has its output"));
        tell(&format!("muster: job {id} {}{}\n", tamed(&fate(view)), advice.unwrap_or_default()));
    }
    if failures.len() > MOST_ENDS_TOLD {
        tell(&format!("muster: {} more did not succeed\n", failures.len() - MOST_ENDS_TOLD));
    }
    let status = |view: &TaskView| view.exit_status().unwrap_or(crate::OWN_FAILURE);
    Ok(failures.first().map_or(0, status).into())
}

/// Words that follow "job 17", for a task that has ended.
pub fn fate(view: &TaskView) -> String {
    let plain = || format!("ended with status {}", view.exit_status().unwrap_or_default());
    view.reason.clone().unwrap_or_else(plain)
}
