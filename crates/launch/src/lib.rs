//! The controller of a job: it sends each host's agent its ranks, merges their output, passes
//! signals and input on, and decides when the job has failed and with what status it ends.
//!
//! The decisions are in `supervisor` and `output::merge`, which do no I/O and take the time as an
//! argument. `controller` is the loop around them.

mod agents;
mod attend;
mod carrier;
mod controller;
mod input;
mod output;
mod supervisor;
mod verdict;
mod wakeup;

use std::io;
use std::time::Instant;

use muster_agent::signals::{self, SignalQueue};
use muster_job::{JobSpec, Placement};
use muster_tree::Tree;
use muster_wire::{Channel, Order};

pub use attend::attend;
use carrier::Local;
use controller::Controller;
pub use controller::Outcome;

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

/// Runs a valid job on this machine, with this process's standard streams and signals. Any failure
/// of the job has been reported when it returns.
///
/// # Safety
///
/// The process must have no other thread, since it forks.
pub unsafe fn run(spec: &JobSpec) -> io::Result<Outcome> {
    let signals = take_over_signals()?;
    // SAFETY: the caller vouches for it, and no thread has been started here yet.
    let (keeper, socket) = unsafe { muster_agent::fork_agent() }?;

    let host_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let placement = Placement::new([(host_name.clone(), spec.size())]);
    let mut agent = Local { channel: Channel::new(socket), host_name };
    let outcome = Controller::new(spec, placement, &mut agent, signals, Instant::now())?.run()?;
    drop(agent);
    if outcome.agents_ended {
        keeper.wait();
    }
    Ok(outcome)
}

/// The same on the hosts of `tree`, each of which is in [`attend`]. The timeout counts from `started`.
pub fn run_on(
    tree: &mut Tree,
    spec: &JobSpec,
    placement: Placement,
    started: Instant,
) -> io::Result<Outcome> {
    let outcome = Controller::new(spec, placement, tree, take_over_signals()?, started)?.run();
    tree.broadcast(&None::<Order>);
    outcome
}

fn take_over_signals() -> io::Result<SignalQueue> {
    signals::block(&AS_ERRORS);
    SignalQueue::new(&HEARD)
}
