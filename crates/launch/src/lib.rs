//! The controller of a job: it sends each host's agent its ranks, merges their output, passes
//! signals and input on, and decides when the job has failed and with what status it ends.
//!
//! The decisions are in `supervisor` and `output::merge`, which do no I/O and take the time as an
//! argument. `controller` is the loop around them.

mod agents;
mod controller;
mod input;
mod output;
mod supervisor;
mod verdict;
mod wakeup;

use std::io;

use muster_agent::signals::{self, SignalQueue};
use muster_job::{JobSpec, Placement};

use controller::Controller;

/// Signals that the job hears of.
const HEARD: [i32; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGTSTP,
];

/// Signals that would stop or kill the launcher for a read or write; blocked, that call fails.
const AS_ERRORS: [i32; 3] = [libc::SIGTTIN, libc::SIGPIPE, libc::SIGXFSZ];

/// Runs a valid job on this machine, with this process's standard streams and signals, and
/// returns the status to exit with. Any failure of the job has been reported by then.
///
/// If Ctrl-C ended the job, this process dies of it too, so that a shell loop around it stops.
///
/// # Safety
///
/// The process must have no other thread, since it forks.
pub unsafe fn run(spec: &JobSpec) -> io::Result<u8> {
    signals::block(&AS_ERRORS);
    let signals = SignalQueue::new(&HEARD)?;
    // SAFETY: the caller vouches for it, and no thread has been started here yet.
    let (keeper, socket) = unsafe { muster_agent::fork_agent() }?;

    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let placement = Placement::new([(host, spec.size())]);
    let outcome = Controller::new(spec, placement, vec![socket], signals)?.run()?;
    if outcome.agents_ended {
        keeper.wait();
    }
    if outcome.by_terminal_interrupt {
        signals::suffer(libc::SIGINT);
    }
    Ok(outcome.status)
}
