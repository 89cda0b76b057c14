//! Runs one command with a stopwatch and a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

const LIMIT_SECONDS: i64 = 30;
/// How long a launcher gets to take its ranks down with it.
const GRACE_SECONDS: i64 = 5;

/// A command that succeeded.
pub struct Run {
    pub took: Duration,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Result<Run> {
    // Files, because a stray rank could keep a pipe open for ever.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);

    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    let process = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
    let ends_within = |seconds| {
        let limit = Timespec { tv_sec: seconds, tv_nsec: 0 };
        poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&limit)).map(|ready| ready > 0)
    };
    let in_time = ends_within(LIMIT_SECONDS)?;
    let took = start.elapsed();
    if !in_time {
        pidfd_send_signal(&process, Signal::TERM)?;
        if !ends_within(GRACE_SECONDS)? {
            child.kill()?;
        }
    }
    let status = child.wait()?;

    let (stdout, stderr) = (contents(stdout)?, contents(stderr)?);
    ensure!(in_time, "{command:?} took more than {LIMIT_SECONDS} s\n{stdout}{stderr}");
    ensure!(status.success(), "{command:?} ended with {status}\n{stdout}{stderr}");
    Ok(Run { took, stdout, stderr })
}

fn contents(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
