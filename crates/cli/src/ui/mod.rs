//! `muster ui`: the dashboard's routes, which `docs/dashboard.md` describes.

mod follower;
mod form;
mod job;
mod listings;
mod machine;
mod old_names;
mod recorded;
mod transcript;
mod usage;

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use muster_pool::{Error as PoolError, Pool};
use muster_web::{Answer, DASHBOARD, Refusal, Request, Response};
use serde::Serialize;

use crate::batch::queue::PoolQueue;
use crate::batch::submit::Submitter;
use crate::serving::ServeFlags;
pub use old_names::{OLD_NAMES, run_as};

#[derive(Args, Default)]
pub struct Ui {
    /// Show this pool [default: MUSTER_POOL, or else the one that is up]
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,

    #[command(flatten)]
    serving: ServeFlags,
}

struct Dashboard {
    pool_name: Option<String>,
    /// Made once, since reading the `umask` changes it for a moment.
    submitter: Submitter,
    machine: machine::Machine,
    followers: follower::Followers,
    viewers: recorded::Viewers,
}

impl Ui {
    pub fn run(self) -> Result<ExitCode> {
        self.serve("")
    }

    fn serve(self, fragment: &str) -> Result<ExitCode> {
        Pool::choose(self.pool.as_deref())?;
        let dashboard = Dashboard {
            pool_name: self.pool,
            submitter: Submitter::here()?,
            machine: machine::Machine::new(),
            followers: Default::default(),
            viewers: Default::default(),
        };
        self.serving.serve(fragment, &|request| dashboard.answer(request))
    }
}

impl Dashboard {
    fn answer(&self, request: Request) -> Answer {
        if let Some(file) = DASHBOARD.file(request) {
            return Ok(file);
        }
        if let Some((id, path)) =
            request.path.strip_prefix("trace/").and_then(|it| it.split_once('/'))
        {
            return self.viewers.answer(id, Request { path, ..request });
        }
        match (request.is_post, request.path) {
            (false, "api/machine") => reply(self.machine()),
            (false, "api/nodes") => self.nodes().map_err(refusal)?,
            (false, "api/runs") => reply(self.runs(request.fields()?)),
            (false, "api/queue") => reply(self.waiting_and_running(request.fields()?)),
            (false, "api/history") => reply(self.history(request.fields()?)),
            (false, "api/classes") => reply(self.classes()),
            (false, "api/usage") => reply(self.usage(request.fields()?)),
            (false, "api/job") => reply(self.job(request.fields()?)),
            (false, "api/live") => reply(self.live(request.fields()?)),
            (false, "api/output") => reply(self.output(request.fields()?, request.fields()?)),
            (false, "api/traces") => reply(self.traces(request.fields()?)),
            // It stops the ranks for a moment, which a GET may not.
            (true, "api/stacks") => reply(self.stacks(request.json()?)),
            (true, "api/change") => reply(self.change(request.json()?)),
            (true, "api/check") => reply(self.hand_in(&request.json()?, true)),
            (true, "api/submit") => reply(self.hand_in(&request.json()?, false)),
            _ => Err(Refusal::no_route()),
        }
    }

    /// It is looked for each time, since a pool may come and go while the page is open.
    fn pool(&self) -> Result<Pool> {
        Ok(Pool::needed(self.pool_name.as_deref())?)
    }

    fn queue(&self) -> Result<PoolQueue> {
        Ok(PoolQueue::connected(self.pool()?)?)
    }
}

fn reply(outcome: Result<impl Serialize>) -> Answer {
    Response::json(&outcome.map_err(refusal)?)
}

fn refusal(error: anyhow::Error) -> Refusal {
    let is_away = matches!(error.downcast_ref(), Some(PoolError::Unreachable(_)));
    Refusal(if is_away { 503 } else { 400 }, format!("{error:#}"))
}
