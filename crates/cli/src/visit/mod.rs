//! Finds the running job that a user means, and opens a line to its controller.

mod bridge;
mod pooled;

use anyhow::{Context, Result, bail};
use muster_launch::Door;
use muster_wire::{Channel, Glimpse, Request};

use crate::table::tamed;
pub use bridge::serve;
pub use pooled::{call_in, job_of, mark_of};

/// What a command's help says of its `JOB`.
pub const JOB_HELP: &str = "The process id of its `muster run`, `mpiexec` or `poe`, or its id in a \
    pool or a queue [default: your only run on this machine]";

/// Its first message is [`Glimpse::Run`], and it closes when the run ends.
pub type Line = Channel<Request, Glimpse>;

/// Calls the user's own run that `job` names. A thread may serve the line afterwards.
pub fn call(job: Option<&str>) -> Result<Line> {
    let doors = Door::all().context("cannot list this machine's sockets")?;
    let door = match (job, &doors[..]) {
        (Some(job), _) => match doors.iter().find(|it| job.parse() == Ok(it.process)) {
            Some(door) => door,
            None => return pooled::call(job),
        },
        (None, [only]) => only,
        (None, []) => bail!(
            "you have no run on this machine\n  \
             type this where `muster run` was typed, or give a job's id from `muster ps` or `muster queue`"
        ),
        (None, several) => {
            let row = |it: &Door| format!("\n  {}  {}", it.process, command_of(it.process));
            let rows = String::from_iter(several.iter().map(row));
            bail!("you have several runs; name one by its process id{rows}")
        }
    };
    door.call().with_context(|| format!("cannot call the run of process {}", door.process))
}

pub fn command_of(process: u32) -> String {
    let words = std::fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    tamed(String::from_utf8_lossy(&words).replace('\0', " ").trim_end())
}
