//! Runs the site's health check now and then.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::log;

const CHECK_PATIENCE: Duration = Duration::from_secs(60);
const MAX_READ_BYTES: u64 = 1 << 20;
const MAX_SHOWN_CHARACTERS: usize = 200;
const UNCHECKED: &str = "its first health check has not finished";

pub struct Health {
    command: Option<String>,
    period: Duration,
    sickness: Option<String>,
    check_at: Instant,
    /// Whether someone waits for the next verdict.
    is_awaited: bool,
    check: Option<Check>,
    /// A byte comes through these when a check's shell has ended.
    bell: (UnixStream, UnixStream),
}

/// Dropping it kills all that the check has left running.
struct Check {
    shell: Child,
    output: File,
    give_up_at: Instant,
}

impl Health {
    pub fn new() -> io::Result<Health> {
        Ok(Health {
            command: None,
            period: Duration::ZERO,
            sickness: None,
            check_at: Instant::now(),
            is_awaited: false,
            check: None,
            bell: UnixStream::pair()?,
        })
    }

    pub fn configure(&mut self, command: Option<String>, period: Duration) {
        self.period = period;
        self.check_at = self.check_at.min(Instant::now() + period);
        if self.command != command {
            self.sickness = command.as_ref().map(|_| UNCHECKED.to_owned());
            self.command = command;
            self.check_now();
        }
    }

    pub fn check_now(&mut self) {
        (self.check, self.check_at, self.is_awaited) =
            (None, Instant::now(), self.command.is_some());
    }

    pub fn sickness(&self) -> Option<String> {
        self.sickness.clone()
    }

    pub fn is_awaited(&self) -> bool {
        self.is_awaited
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.command.as_ref().map(|_| self.check.as_ref().map_or(self.check_at, |it| it.give_up_at))
    }

    pub fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.bell.0, PollFlags::IN)
    }

    pub fn turn(&mut self, has_rung: bool) {
        if has_rung {
            let _ = self.bell.0.read(&mut [0; 64]);
        }
        let verdict = match (&mut self.check, &self.command) {
            (Some(check), _) => check.verdict(),
            (None, Some(command)) if self.check_at <= Instant::now() => {
                let started = Check::start(command, &self.bell.1).map(|it| self.check = Some(it));
                started.err().map(|error| Some(format!("cannot run its health check: {error}")))
            }
            _ => None,
        };
        let Some(sickness) = verdict else { return };
        if self.sickness != sickness {
            log(format!("health: {}", sickness.as_deref().unwrap_or("the check passes")));
        }
        (self.sickness, self.check, self.is_awaited) = (sickness, None, false);
        self.check_at = Instant::now() + self.period;
    }
}

impl Check {
    fn start(command: &str, bell: &UnixStream) -> io::Result<Check> {
        let (output, bell) =
            (File::from(memfd_create("health", MemfdFlags::CLOEXEC)?), bell.try_clone()?);
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).process_group(0).stdin(Stdio::null());
        let shell = shell.stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
        let check = Check { shell, output, give_up_at: Instant::now() + CHECK_PATIENCE };
        let id = Pid::from_child(&check.shell);
        std::thread::Builder::new().spawn(move || {
            let _ = waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            rustix::net::send(bell, &[0], rustix::net::SendFlags::NOSIGNAL)
        })?;
        Ok(check)
    }

    /// Once there is one: the sickness that it has found, if any.
    fn verdict(&mut self) -> Option<Option<String>> {
        let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let Ok(Some(status)) = waitid(WaitId::Pid(Pid::from_child(&self.shell)), only_look) else {
            let seconds = CHECK_PATIENCE.as_secs();
            let sickness = || Some(format!("its health check did not finish in {seconds}s"));
            return (self.give_up_at <= Instant::now()).then(sickness);
        };
        let mut bytes = Vec::new();
        let _ =
            self.output.rewind().and((&self.output).take(MAX_READ_BYTES).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        let last_line = text.lines().map(str::trim).rfind(|line| !line.is_empty());
        Some(match (status.exit_status(), last_line) {
            (Some(0), _) => None,
            (_, Some(line)) => Some(
                line.chars().filter(|it| !it.is_control()).take(MAX_SHOWN_CHARACTERS).collect(),
            ),
            (Some(code), None) => Some(format!("its health check exited with status {code}")),
            (None, None) => Some("its health check was killed".to_owned()),
        })
    }
}

impl Drop for Check {
    fn drop(&mut self) {
        // It has not been collected, so a group with its id can only be its own.
        let id = Pid::from_child(&self.shell);
        let _ = kill_process_group(id, Signal::KILL);
        // A check of a dead mount may not die for a long time, and the daemon must go on.
        let collect = move || waitid(WaitId::Pid(id), WaitIdOptions::EXITED).is_ok();
        let _ = std::thread::Builder::new().spawn(collect);
    }
}
