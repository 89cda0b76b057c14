//! The run that `muster debug` starts, in a child process that is like any other run's.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Write};

use anyhow::{Context, Result};
use muster_job::status;
use muster_launch::Door;
use muster_wire::{Channel, Glimpse, Request};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process, set_parent_process_death_signal, setpgid, waitpid,
};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

const READ_BYTES: usize = 64 << 10;
/// How often a run that is being prepared is looked for.
const CALL_PERIOD: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

pub struct OwnRun {
    process: Pid,
    /// What it writes to the terminal, if that must not run into a prompt.
    output: Option<PipeReader>,
    status: Option<u8>,
}

impl OwnRun {
    /// Has a copy of this process call `run`, and exit with what that returns.
    ///
    /// # Safety
    ///
    /// The process must have no other thread.
    pub unsafe fn fork(
        input: Option<File>,
        is_shown_at_prompt: bool,
        run: impl FnOnce() -> u8,
    ) -> Result<OwnRun> {
        let (output, writer) = is_shown_at_prompt.then(io::pipe).transpose()?.unzip();
        // SAFETY: the caller vouches for it.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()).context("cannot start the run"),
            0 => {
                let connect = move || {
                    set_parent_process_death_signal(Some(Signal::KILL))?;
                    input.iter().try_for_each(dup2_stdin)?;
                    writer
                        .iter()
                        .filter(|_| io::stdout().is_terminal())
                        .try_for_each(dup2_stdout)?;
                    writer.iter().filter(|_| io::stderr().is_terminal()).try_for_each(dup2_stderr)
                };
                drop(output);
                std::process::exit(connect().map_or(status::OWN_FAILURE, |()| run()).into())
            }
            child => {
                output.iter().try_for_each(|it| rustix::io::ioctl_fionbio(it, true))?;
                Ok(OwnRun {
                    process: Pid::from_raw(child).context("no process")?,
                    output,
                    status: None,
                })
            }
        }
    }

    /// Waits until it can be called, or has ended.
    pub fn call(&mut self) -> Result<Option<Channel<Request, Glimpse>>> {
        let process = self.process.as_raw_pid() as u32;
        while self.status().is_none() {
            let door = Door::all()?.into_iter().find(|door| door.process == process);
            if let Some(line) = door.and_then(|door| door.call().ok()) {
                // Until now ssh may have asked for a password. From now on, Ctrl-C is the debugger's.
                let _ = setpgid(Some(self.process), None);
                return Ok(Some(line));
            }
            let _ = poll(&mut Vec::from_iter(self.interest()), Some(&CALL_PERIOD));
            self.pass_output_on();
        }
        self.pass_output_on();
        Ok(None)
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        self.output.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN))
    }

    /// Some of what it has written.
    pub fn read(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let outcome =
            self.output.as_ref().map(|pipe| pipe.take(READ_BYTES as u64).read_to_end(&mut bytes));
        if let Some(Ok(0)) = outcome {
            self.output = None;
        }
        bytes
    }

    pub fn pass_output_on(&mut self) {
        let mut terminal: Box<dyn Write> = if io::stderr().is_terminal() {
            Box::new(io::stderr())
        } else {
            Box::new(io::stdout())
        };
        let _ = terminal.write_all(&self.read()).and_then(|()| terminal.flush());
    }

    /// Its exit status, once it has ended.
    pub fn status(&mut self) -> Option<u8> {
        self.status =
            self.status.or_else(|| match waitpid(Some(self.process), WaitOptions::NOHANG) {
                Ok(ended) => ended.map(|(_, how)| {
                    let signal = how.terminating_signal().map(|signal| 128 + signal);
                    how.exit_status().or(signal).unwrap_or_default() as u8
                }),
                Err(_) => Some(status::OWN_FAILURE),
            });
        self.status
    }

    pub fn signal(&self, number: i32) {
        if let Some(signal) = Signal::from_named_raw(number).filter(|_| self.status.is_none()) {
            let _ = kill_process(self.process, signal);
        }
    }
}
