//! A child process of a relay, and the last of what it has complained of.

use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::process::Child;

use rustix::event::{PollFd, PollFlags};
use rustix::io::{ioctl_fionbio, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, waitpid};

use crate::ssh::MARK;

const KEPT_BYTES: usize = 4096;
const SHOWN_LINES: usize = 16;

/// How far an ssh has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Milestone {
    Started,
    Dialing,
    Connected,
    LoggedIn,
}

const ANNOUNCEMENTS: [(&str, Milestone); 3] = [
    ("debug1: Connecting to ", Milestone::Dialing),
    ("debug1: Connection established", Milestone::Connected),
    ("Authenticated to ", Milestone::LoggedIn),
];

/// How the lines start that ssh adds at the log levels that muster sets.
const VERBOSE: [&str; 5] =
    ["Authenticated ", "Transferred: ", "Bytes per second: ", "debug1: ", "OpenSSH_"];

/// Dropping it kills the process, and the group that it leads unless that has been spared.
pub struct Process {
    id: Pid,
    errors: Option<PipeReader>,
    said: Vec<u8>,
    milestone: Milestone,
    spares_group: bool,
    may_prompt: bool,
}

impl Process {
    pub fn new(mut child: Child) -> io::Result<Process> {
        let errors = child.stderr.take().map(|errors| OwnedFd::from(errors).into());
        Process::with_id(Pid::from_child(&child), errors)
    }

    /// A child of this process that has not been collected.
    pub fn with_id(id: Pid, errors: Option<PipeReader>) -> io::Result<Process> {
        let process = Process {
            id,
            errors,
            said: Vec::new(),
            milestone: Milestone::Started,
            spares_group: false,
            may_prompt: false,
        };
        process.errors.iter().try_for_each(|errors| ioctl_fionbio(errors, true))?;
        Ok(process)
    }

    /// `None` once its standard error has closed.
    pub fn interest(&self) -> Option<PollFd<'_>> {
        self.errors.as_ref().map(|errors| PollFd::new(errors, PollFlags::IN))
    }

    /// Reads some of its standard error.
    pub fn hear(&mut self) {
        let mut bytes = [0; KEPT_BYTES];
        match self.errors.as_mut().map(|errors| errors.read(&mut bytes)) {
            Some(Ok(count @ 1..)) => self.said.extend(&bytes[..count]),
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => self.errors = None,
        }
        for (phrase, milestone) in ANNOUNCEMENTS {
            if memchr::memmem::find(&self.said, phrase.as_bytes()).is_some() {
                self.milestone = self.milestone.max(milestone);
            }
        }
        self.said.drain(..self.said.len().saturating_sub(KEPT_BYTES));
    }

    /// Counts a line from its standard output among what it said, ahead of the rest.
    pub fn quote(&mut self, line: &str) {
        self.said.splice(..0, line.bytes().chain([b'\n']));
    }

    pub fn milestone(&self) -> Milestone {
        self.milestone
    }

    /// Its last lines, less the banner and chatter of a login that worked.
    pub fn complaint(&self) -> String {
        let said = String::from_utf8_lossy(&self.said);
        let said = said.rsplit_once(&format!("{MARK} started")).map_or(&*said, |(_, after)| after);
        let is_news =
            |line: &&str| !line.is_empty() && !VERBOSE.iter().any(|it| line.starts_with(it));
        let lines: Vec<_> = said.lines().map(str::trim).filter(is_news).collect();
        let lines = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
        lines.replace(|character: char| character.is_control() && character != '\n', " ")
    }

    /// Notes that it shares the user's terminal.
    pub fn allow_prompts(&mut self) {
        self.may_prompt = true;
    }

    /// A jump host's ssh may now serve a connection that the user's `ControlPersist` keeps.
    pub fn spare_group(&mut self) {
        self.spares_group = true;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It has not been collected, so a group with its id can only be its own.
        if !self.spares_group {
            let _ = kill_process_group(self.id, Signal::KILL);
        }
        let _ = kill_process(self.id, Signal::KILL);
        let _ = retry_on_intr(|| waitpid(Some(self.id), WaitOptions::empty()));
        if self.may_prompt && self.milestone < Milestone::LoggedIn {
            let _ = crate::spawn::restore_echo();
        }
    }
}
