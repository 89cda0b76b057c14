//! A Slurm cluster as the queue.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::{Result, bail};
use muster_batch::{Change, Explanation, Filter, Rejection, Submission, TaskId, TaskView};
use muster_machine::Account;
use muster_prefix::Folders;
use muster_slurm::handoff::{Error, Handoff, Submitter};

use super::queue::Queue;
use crate::settings::Settings;

pub struct SlurmQueue {
    handoff: Handoff,
}

impl SlurmQueue {
    pub fn open() -> Result<SlurmQueue> {
        let Account { name, home, shell, .. } =
            Account::with_id(rustix::process::geteuid().as_raw())?;
        let home = std::env::var_os("HOME").map_or(home, PathBuf::from);
        let (data, names) = (Folders::from_environment()?.data, Settings::read()?.slurm_names());
        let handoff = Handoff::open(
            &data,
            names,
            Submitter { id: rustix::process::geteuid().as_raw(), name, home, shell },
        )?;
        Ok(SlurmQueue { handoff })
    }
}

impl Queue for SlurmQueue {
    fn submit(
        &mut self,
        submission: &Submission,
        only_check: bool,
    ) -> Result<Result<u64, Rejection>> {
        // As on a pool, a script can call `poe` and `muster`, if its node sees them.
        let prefix = crate::prefix::unpack()?;
        let folders = [&*prefix.path().join("bin"), &prefix.binary_dir()];
        let mut warnings = Vec::new();
        let outcome = self.handoff.submit(submission, only_check, &folders, &mut warnings);
        warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(outcome?)
    }

    fn list(&mut self, filter: &Filter) -> Result<Vec<TaskView>> {
        let mut views = match filter.ids.is_empty() {
            true => self.handoff.all(filter.ended > 0)?,
            false => self.handoff.find(&filter.ids)?,
        };
        views.retain(|view| filter.users.is_empty() || filter.users.contains(&view.user));
        let (mut ended, mut live): (Vec<_>, Vec<_>) =
            views.into_iter().partition(|view| view.state.has_ended());
        live.retain(|_| filter.live);
        ended.sort_by_key(|view| {
            Reverse((view.ended_at_ms.unwrap_or(view.submitted_at_ms), view.id))
        });
        live.extend(ended.into_iter().take(filter.ended));
        Ok(live)
    }

    fn wait(&mut self, id: TaskId) -> Result<()> {
        match self.handoff.wait(id) {
            Err(Error::Unknown(_)) => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    fn change(&mut self, id: TaskId, change: Change) -> Result<()> {
        Ok(match change {
            Change::Cancel => self.handoff.cancel(id),
            Change::Hold(hold) => self.handoff.hold(id, hold),
            Change::Release(_) => self.handoff.release(id),
            Change::Priority(priority) => self.handoff.prioritise(id, priority),
            Change::Extend(seconds) => self.handoff.extend(id, seconds),
            Change::GiveUp => bail!("Slurm itself gives up the jobs of a node that is down"),
        }?)
    }

    fn submission(&mut self, job: u64) -> Result<Submission> {
        Ok(self.handoff.submission(job)?)
    }

    fn why(&mut self, id: TaskId) -> Result<Explanation> {
        Ok(self.handoff.why(id)?)
    }
}
