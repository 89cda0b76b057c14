//! What a failed job's message says, and the status that it ends with.

use std::time::Duration;

use muster_job::status::{NOT_EXECUTABLE, NOT_FOUND, OWN_FAILURE, TIMED_OUT};
use muster_job::{RankId, RankSet};
use muster_wire::{Crash, Ending, StartFailure};

use crate::output::tamed;
use crate::roster::Roster;

/// Why a job did not end well.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    Rank(RankId, Fault),
    CannotStart(StartFailure, String),
    TimedOut(Duration),
    /// These ranks can never go on.
    Deadlock(RankSet),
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

/// What else is known once the job has ended.
pub struct Aftermath<'a> {
    /// How many ranks had to be stopped, not counting one that is to blame.
    pub stopped_count: u32,
    /// That of the rank that is to blame.
    pub last_line: Option<String>,
    pub crash: Option<&'a Crash>,
    /// Where the ranks were at a deadlock or a timeout.
    pub findings: &'a [String],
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
            Cause::Rank(..)
            | Cause::CannotStart(..)
            | Cause::Deadlock(_)
            | Cause::Lost(_)
            | Cause::Own(_) => OWN_FAILURE,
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

    /// The message, unless the user needs none.
    pub fn explain(&self, roster: &Roster, aftermath: Aftermath) -> Option<String> {
        let Aftermath { stopped_count, last_line, crash, findings } = aftermath;
        let stopped = format!(
            "{stopped_count} {} stopped",
            if stopped_count == 1 { "rank was" } else { "ranks were" }
        );
        let mut details = Vec::new();
        let headline = match self {
            Cause::Quiet(_) => return None,
            Cause::Rank(rank, fault) => {
                if let Fault::Aborted(_, message) = fault {
                    details.extend(message.lines().map(str::to_owned));
                }
                // gfortran ends its own backtrace with the outermost frame, which is not the place.
                let last_line = last_line.filter(|line| !is_frame(line));
                details.extend(last_line.map(|line| format!("its last line: \"{line}\"")));
                match crash {
                    Some(crash) => {
                        let is_own = matches!(fault, Fault::Ended(Ending::Signal(it)) | Fault::Forwarded(it) if *it == crash.signal);
                        let other = format!(
                            "a program that it had started died of {}",
                            signal_name(crash.signal)
                        );
                        details.extend((!is_own).then_some(other));
                        details.extend(muster_hangs::explain_crash(crash));
                    }
                    None => details.extend(fault.advice().map(str::to_owned)),
                }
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
                details.extend_from_slice(findings);
                format!(
                    "the job ran past its timeout of {}; {stopped}",
                    humantime::format_duration(*limit)
                )
            }
            Cause::Deadlock(ranks) => {
                let advice =
                    "look inside:   run it with --deadlock keep, and then `muster debug --attach`";
                let headline = format!("deadlock: {} can never go on; {stopped}", ranks.titled());
                return Some(headed(&headline, &[findings, &[advice.to_owned()]].concat()));
            }
        };
        Some(headed(&format!("error: {headline}"), &details))
    }
}

/// The details may hold names from a program, which must not steer the terminal.
pub fn headed(headline: &str, details: &[String]) -> String {
    let details = String::from_iter(details.iter().map(|detail| format!("  {}\n", tamed(detail))));
    format!("{headline}\n{details}")
}

impl Fault {
    pub fn describe(&self) -> String {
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
                libc::SIGSEGV | libc::SIGBUS | libc::SIGFPE | libc::SIGILL | libc::SIGABRT,
            )) => "see where:     type `muster debug` in the place of `muster run`",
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

/// As `SIGSEGV`, or `signal 40`.
pub fn signal_name(signal: i32) -> String {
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

/// A tab has been tamed by now.
fn is_frame(line: &str) -> bool {
    line.starts_with("\\tat ") || (line.starts_with('#') && line.contains(" 0x"))
}
