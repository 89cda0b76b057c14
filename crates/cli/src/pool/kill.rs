//! `muster kill`.

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use muster_pool::Error;
use muster_sched::{Ask, JobId, JobState};

use super::PoolFlag;
use super::views::inquiry::Inquiry;
use crate::OWN_FAILURE;
use crate::table::tamed;
use crate::transfer::summary::tell;

const SIGNALS: [(&str, i32); 21] = [
    ("HUP", libc::SIGHUP),
    ("INT", libc::SIGINT),
    ("QUIT", libc::SIGQUIT),
    ("ILL", libc::SIGILL),
    ("TRAP", libc::SIGTRAP),
    ("ABRT", libc::SIGABRT),
    ("BUS", libc::SIGBUS),
    ("FPE", libc::SIGFPE),
    ("KILL", libc::SIGKILL),
    ("USR1", libc::SIGUSR1),
    ("SEGV", libc::SIGSEGV),
    ("USR2", libc::SIGUSR2),
    ("PIPE", libc::SIGPIPE),
    ("ALRM", libc::SIGALRM),
    ("TERM", libc::SIGTERM),
    ("CONT", libc::SIGCONT),
    ("STOP", libc::SIGSTOP),
    ("TSTP", libc::SIGTSTP),
    ("URG", libc::SIGURG),
    ("XCPU", libc::SIGXCPU),
    ("WINCH", libc::SIGWINCH),
];

#[derive(Args)]
pub struct Kill {
    /// A job's id, as `muster ps` shows it
    #[arg(value_name = "JOB", required = true, value_delimiter = ',')]
    jobs: Vec<JobId>,

    /// Only send each rank this signal, such as USR1 or 10
    #[arg(short, long, value_name = "SIGNAL", value_parser = parse_signal)]
    signal: Option<i32>,

    #[command(flatten)]
    pool: PoolFlag,
}

impl Kill {
    pub fn run(mut self) -> Result<ExitCode> {
        let mut inquiry = Inquiry::open(&self.pool.find()?)?;
        let live = inquiry.jobs(0)?.into_iter();
        let running: HashSet<_> =
            live.filter(|job| job.state == JobState::Running).map(|job| job.id).collect();
        // Those that wait go first, the last in line before the rest, or they would start in the room made.
        self.jobs.sort_by_cached_key(|id| {
            (running.contains(&id.to_string()), std::cmp::Reverse(id.clone()))
        });
        self.jobs.dedup();
        let mut status = ExitCode::SUCCESS;
        for job in &self.jobs {
            match self.kill(&mut inquiry, job) {
                Err(Error::Refused(reason)) => {
                    tell(&format!("error: {}\n", tamed(&reason)));
                    status = OWN_FAILURE.into();
                }
                Err(error) => bail!(error),
                Ok(()) => {}
            }
        }
        Ok(status)
    }

    fn kill(&self, inquiry: &mut Inquiry, job: &JobId) -> Result<(), Error> {
        inquiry.0.ask(&Ask::Kill { job: job.clone(), signal: self.signal })?;
        if self.signal.is_some() {
            return Ok(());
        }
        // The desk answers after a while in any case. A job that never started leaves no record.
        match inquiry.job(job) {
            Ok(entry) if entry.ended_at.is_none() => Err(Error::Refused(format!(
                "job {job} was told to end, and is still there; \
                 `muster ps --ranks {job}` shows what is left"
            ))),
            Ok(_) | Err(Error::Refused(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn parse_signal(text: &str) -> Result<i32, String> {
    let upper = text.trim().to_ascii_uppercase();
    let name = upper.strip_prefix("SIG").unwrap_or(&upper);
    let named = SIGNALS.iter().find(|(known, _)| *known == name).map(|&(_, number)| number);
    let last = libc::SIGRTMAX();
    let number = named.or(upper.parse().ok()).filter(|number| (1..=last).contains(number));
    number.ok_or(format!("expected a name such as TERM or USR1, or a number from 1 to {last}"))
}
