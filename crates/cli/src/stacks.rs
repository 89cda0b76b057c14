//! `muster stacks`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use muster_hangs::{Picture, Scene};
use muster_wire::{Error, Glimpse, Request};
use rustix::event::{Timespec, poll};

use crate::{table, visit};

/// A controller greets at once, unless it is stopped.
const GREETING_TIME: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

#[derive(Args)]
pub struct Stacks {
    #[arg(help = visit::JOB_HELP)]
    job: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Stacks {
    pub fn run(self) -> Result<ExitCode> {
        let picture = picture_of(visit::call(self.job.as_deref())?)?;
        if self.json { table::print_json(&picture) } else { table::print_lines(picture.lines()) }
    }
}

/// Looks at a running job, and lets it run on.
pub fn picture_of(mut line: visit::Line) -> Result<Picture> {
    let (mut scene, mut patience) = (Scene::default(), Some(GREETING_TIME));
    line.send(&Request::Stacks);
    loop {
        line.flush();
        if poll(&mut [line.interest()], patience.as_ref()) == Ok(0) {
            bail!("the run does not answer; if Ctrl-Z has stopped it, type `bg` there first");
        }
        let outcome = line.fill();
        while let Some(glimpse) = line.receive()? {
            patience = None;
            match glimpse {
                Glimpse::Survey(job, host, survey) => scene.add(job, &host, survey),
                Glimpse::Surveyed(silent_hosts) => {
                    return Ok(Picture { silent_hosts, ..Picture::of(&scene) });
                }
                _ => {}
            }
        }
        match outcome {
            Err(Error::Closed) => bail!("the job has ended"),
            outcome => outcome?,
        }
    }
}
