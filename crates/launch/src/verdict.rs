//! What a failed job's message says, and the status that it ends with.

use std::time::Duration;

use muster_job::RankId;
use muster_job::status::{NOT_EXECUTABLE, NOT_FOUND, OWN_FAILURE, TIMED_OUT};
use muster_wire::{Ending, StartFailure};

use crate::roster::Roster;

/// Why a job did not end well.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    Rank(RankId, Fault),
    CannotStart(StartFailure, String),
    TimedOut(Duration),
    /// An agent or its host went away, as the message says.
    Lost(String),
    /// muster could not do its own part, as the sentence says.
    Own(String),
    /// Something that the user did and need not be told of, which stands for this signal.
    Quiet(i32),
}

/// What a rank did wrong.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    Ended(Ending),
    /// It died of a signal that was sent to the launcher.
    Forwarded(i32),
    Aborted(i32, String),
    /// It ended well, but others wait for it in `MPI_Init`.
    SkippedInit,
    SkippedFinalize,
    Violation(String),
}

impl Cause {
    pub fn status(&self) -> u8 {
        match *self {
            Cause::Rank(_, Fault::Ended(Ending::Exit(status))) => status,
            Cause::Rank(_, Fault::Ended(Ending::Signal(signal)) | Fault::Forwarded(signal))
            | Cause::Quiet(signal) => 128 | signal as u8,
            // Only eight bits fit, and an abort must never look like success.
            Cause::Rank(_, Fault::Aborted(code, _)) => (code as u8).max(1),
            Cause::CannotStart(StartFailure::NotFound, _) => NOT_FOUND,
            Cause::CannotStart(StartFailure::NotExecutable, _) => NOT_EXECUTABLE,
            Cause::TimedOut(_) => TIMED_OUT,
            Cause::Rank(..) | Cause::CannotStart(..) | Cause::Lost(_) | Cause::Own(_) => {
                OWN_FAILURE
            }
        }
    }

    /// Whether its status is muster's own, and no rank's or signal's.
    pub fn is_finding(&self) -> bool {
        !matches!(
            self,
            Cause::Rank(_, Fault::Ended(_) | Fault::Forwarded(_) | Fault::Aborted(..))
                | Cause::Quiet(_)
        )
    }

    /// The message, given how many other ranks had to be stopped and a way to a rank's last line.
    pub fn explain(
        &self,
        roster: &Roster,
        stopped_count: u32,
        last_line: impl Fn(RankId) -> Option<String>,
    ) -> Option<String> {
        let mut details = Vec::new();
        let headline = match self {
            Cause::Quiet(_) => return None,
            Cause::Rank(rank, fault) => {
                if let Fault::Aborted(_, message) = fault {
                    details.extend(message.lines().map(str::to_owned));
                }
                details.extend(last_line(*rank).map(|line| format!("its last line: \"{line}\"")));
                details.extend(fault.advice().map(str::to_owned));
                let others = match stopped_count {
                    0 => String::new(),
                    1 => "; 1 other rank was stopped".to_owned(),
                    count if rank.job == 0 && count + 1 == roster.size(0) => {
                        format!("; the other {count} ranks were stopped")
                    }
                    count => format!("; {count} other ranks were stopped"),
                };
                format!("{} {}{others}", roster.title(*rank), fault.describe())
            }
            Cause::CannotStart(_, sentence) | Cause::Lost(sentence) | Cause::Own(sentence) => {
                sentence.clone()
            }
            Cause::TimedOut(limit) => {
                let stopped = if stopped_count == 1 { "rank was" } else { "ranks were" };
                let limit = humantime::format_duration(*limit);
                format!(
                    "the job ran past its timeout of {limit}; {stopped_count} {stopped} stopped"
                )
            }
        };
        let details: String = details.iter().map(|detail| format!("  {detail}\n")).collect();
        Some(format!("error: {headline}\n{details}"))
    }
}

impl Fault {
    fn describe(&self) -> String {
        match self {
            Fault::Ended(Ending::Exit(status)) => format!("exited with status {status}"),
            Fault::Ended(Ending::Signal(signal)) => format!("died of {}", signal_name(*signal)),
            Fault::Forwarded(signal) => {
                format!("died of {}, which muster received and passed on", signal_name(*signal))
            }
            Fault::Aborted(code, _) => format!("aborted with code {code}"),
            Fault::SkippedInit => {
                "exited without calling MPI_Init, in which other ranks wait for it".to_owned()
            }
            Fault::SkippedFinalize => "exited without calling MPI_Finalize".to_owned(),
            Fault::Violation(what) => format!("broke the PMI protocol by sending {what}"),
        }
    }

    fn advice(&self) -> Option<&'static str> {
        Some(match self {
            Fault::Ended(Ending::Signal(
                libc::SIGSEGV | libc::SIGBUS | libc::SIGFPE | libc::SIGILL,
            )) => {
                "see where:     build with -g, and put `gdb -batch -ex run -ex bt --args` before the program"
            }
            Fault::Ended(Ending::Signal(libc::SIGKILL)) => {
                "if nobody killed it, memory may have run out; `dmesg` would say so"
            }
            Fault::SkippedInit => "every rank of an MPI job must call MPI_Init",
            Fault::SkippedFinalize => {
                "call MPI_Finalize in every rank, or MPI_Abort to end the job"
            }
            Fault::Violation(_) => "only an MPI library may write to the descriptor in PMI_FD",
            _ => return None,
        })
    }
}

fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGHUP => "SIGHUP",
        libc::SIGINT => "SIGINT",
        libc::SIGQUIT => "SIGQUIT",
        libc::SIGILL => "SIGILL",
        libc::SIGTRAP => "SIGTRAP",
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGKILL => "SIGKILL",
        libc::SIGUSR1 => "SIGUSR1",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGUSR2 => "SIGUSR2",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGALRM => "SIGALRM",
        libc::SIGTERM => "SIGTERM",
        libc::SIGXCPU => "SIGXCPU",
        libc::SIGXFSZ => "SIGXFSZ",
        libc::SIGSYS => "SIGSYS",
        _ => return format!("signal {signal}"),
    };
    name.to_owned()
}
