//! `muster cancel`, `hold`, `release` and `extend`.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use muster_batch::{Change, Filter, TaskId, TaskState};
use muster_classic::job_file::parse_time_limit;

use super::Target;
use super::queue::Queue;
use crate::OWN_FAILURE;
use crate::table::tamed;
use crate::transfer::summary::tell;

#[derive(Args)]
pub struct Cancel {
    /// A job's id, or a step's such as 17.2, or an element's such as 17_5
    #[arg(value_name = "ID", required_unless_present = "user", value_delimiter = ',')]
    ids: Vec<TaskId>,

    /// Cancel all jobs of these users
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', conflicts_with = "ids")]
    user: Vec<String>,

    /// As an administrator, vouch that the job no longer runs on its nodes that are down
    #[arg(long, conflicts_with = "user")]
    lost: bool,

    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct Holding {
    /// A job's id, or a step's such as 17.2, or an element's such as 17_5
    #[arg(value_name = "ID", required = true, value_delimiter = ',')]
    ids: Vec<TaskId>,

    /// An administrator's hold, which the job's owner cannot release
    #[arg(long)]
    system: bool,

    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct Extend {
    /// A job's id, or a step's such as 17.2, or an element's such as 17_5
    id: TaskId,

    /// How much to add, such as 30m or 2:00:00
    #[arg(value_parser = parse_extension)]
    time: u64,

    #[command(flatten)]
    target: Target,
}

impl Cancel {
    pub fn run(self) -> Result<ExitCode> {
        let Cancel { mut ids, user: users, lost, target } = self;
        let mut queue = target.open()?;
        let is_by_user = !users.is_empty();
        if ids.len() != 1 {
            let live = queue.list(&Filter { ids: ids.clone(), users, live: true, ended: 0 })?;
            if is_by_user {
                ids.extend(
                    live.iter().map(|view| TaskId { job: view.id.job, ..TaskId::default() }),
                );
            }
            let running = live.iter().filter(|view| view.state == TaskState::Running);
            let running: HashSet<_> = running.map(|view| view.id.job).collect();
            // Those that wait go first, the last in line before the rest, or they would start in the room made.
            ids.sort_by_key(|&id| (running.contains(&id.job), Reverse(id)));
            ids.dedup();
        }
        let change = if lost { Change::GiveUp } else { Change::Cancel };
        Ok(change_each(&ids, |id| {
            queue.change(id, change).or_else(|error| {
                match is_by_user && has_ended(&mut *queue, id) {
                    true => Ok(()),
                    false => Err(error),
                }
            })
        }))
    }
}

impl Holding {
    pub fn hold(self) -> Result<ExitCode> {
        self.run(Change::Hold)
    }

    pub fn release(self) -> Result<ExitCode> {
        self.run(Change::Release)
    }

    fn run(self, change: fn(muster_batch::Hold) -> Change) -> Result<ExitCode> {
        let change = change(muster_batch::Hold { user: !self.system, system: self.system });
        let mut queue = self.target.open()?;
        Ok(change_each(&self.ids, |id| {
            queue.change(id, change)?;
            let filter = Filter { ids: vec![id], live: true, ..Filter::default() };
            if matches!(change, Change::Release(hold) if hold.user)
                && queue.list(&filter)?.iter().any(|view| view.hold.system)
            {
                let advice = format!("`muster release --system {id}`");
                tell(&format!(
                    "muster: job {id} is still held, until an administrator's {advice}\n"
                ));
            }
            Ok(())
        }))
    }
}

impl Extend {
    pub fn run(self) -> Result<ExitCode> {
        self.target.open()?.change(self.id, Change::Extend(self.time))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// One that is refused does not keep the others from their turn.
fn change_each(ids: &[TaskId], mut change: impl FnMut(TaskId) -> Result<()>) -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    for error in ids.iter().filter_map(|&id| change(id).err()) {
        format!("error: {error:#}").lines().for_each(|line| tell(&(tamed(line) + "\n")));
        status = OWN_FAILURE.into();
        if matches!(error.downcast_ref(), Some(muster_pool::Error::Unreachable(_))) {
            break;
        }
    }
    status
}

fn has_ended(queue: &mut dyn Queue, id: TaskId) -> bool {
    let filter = Filter { ids: vec![id], live: true, ..Filter::default() };
    queue.list(&filter).is_ok_and(|views| views.is_empty())
}

fn parse_extension(text: &str) -> Result<u64, String> {
    let limit = parse_time_limit(text.strip_prefix('+').unwrap_or(text))?;
    let seconds = limit.hard_seconds.filter(|_| limit.soft_seconds.is_none());
    seconds.ok_or_else(|| "expected one length of time, such as 30m".to_owned())
}
