//! Which queue a command means.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use clap::Args;
use muster_pool::{DEFAULT_NAME, Pool};

use super::queue::{PoolQueue, Queue};
use super::slurm::SlurmQueue;
use crate::pool::Up;
use crate::settings::Destination;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Which queue")]
pub struct Target {
    /// Use this pool [default: MUSTER_POOL, or else the one that is up]
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,

    /// Use a pool's queue, or Slurm's [default: MUSTER_SUBMIT_TO, or else the settings]
    #[arg(long, value_name = "QUEUE")]
    pub to: Option<Destination>,
}

impl Target {
    /// The queue, if there is one without starting a pool.
    pub fn find(&self) -> Result<Option<Box<dyn Queue>>> {
        let flag = self.to.or(self.pool.as_ref().map(|_| Destination::Pool));
        if flag.map_or_else(Destination::by_default, Ok)? == Destination::Slurm {
            return Ok(Some(Box::new(SlurmQueue::open()?)));
        }
        let name = self.pool.as_deref();
        let pool = match Pool::wanted_name(name) {
            Some(_) => Some(Pool::needed(name)?),
            None => Pool::choose(None)?,
        };
        pool.map(queue_of).transpose()
    }

    pub fn open(&self) -> Result<Box<dyn Queue>> {
        let refusal = "no pool is up, so there is no queue\n  \
                       `muster up` starts one, with the history that it had, and so does `muster submit`";
        self.find()?.context(refusal)
    }

    /// With no pool up, it starts one of this machine that takes only batch jobs.
    pub fn open_or_start(&self) -> Result<Box<dyn Queue>> {
        if let Some(queue) = self.find()? {
            return Ok(queue);
        }
        if std::io::stderr().is_terminal() {
            eprintln!(
                "muster: starting a pool of this machine for the queue\n  \
                 `muster up --hosts LIST` adds machines, and `muster down` stops it"
            );
        }
        start(DEFAULT_NAME)
    }
}

fn queue_of(pool: Pool) -> Result<Box<dyn Queue>> {
    if !pool.card.is_only_for_queue {
        return Ok(Box::new(PoolQueue::new(pool)));
    }
    // Another command may be starting it, and have no node yet.
    drop(pool.home.lock(|| {})?);
    let name = pool.home.name.clone();
    // Nobody looks after such a pool, so it is started again here, as after a restart of the machine.
    match PoolQueue::connected(pool) {
        Ok(queue) => Ok(Box::new(queue)),
        Err(_) => start(&name),
    }
}

fn start(name: &str) -> Result<Box<dyn Queue>> {
    let up = Up { pool: Some(name.to_owned()), is_only_for_queue: true, ..Up::default() };
    let summary = up.bring_up().context("cannot start a pool of this machine for the queue")?;
    Ok(Box::new(PoolQueue::new(summary.pool)))
}
