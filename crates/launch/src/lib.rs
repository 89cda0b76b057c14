//! The controller of a run, which is a job and all that it spawns: it sends each host's agent its ranks, merges their output, passes
//! signals and input on, and decides when the job has failed and with what status it ends.
//!
//! The decisions are in `supervisor`, `roster` and `output::merge`, which do no I/O and take the time as an
//! argument. `controller` is the loop around them.

mod agents;
mod attend;
mod carrier;
mod controller;
mod crew;
mod input;
mod names;
mod output;
mod recording;
mod roster;
mod supervisor;
mod tail;
mod verdict;
mod visitors;
mod wakeup;

use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use muster_agent::signals::{self, SignalQueue};
use muster_job::{JobSpec, Layout};
use muster_tree::Tree;

pub use attend::attend;
pub use carrier::{Copies, LateProvider, Provider};
use carrier::{Forest, Local};
use controller::Controller;
pub use controller::Outcome;
pub use crew::AGENT_WORD;
use crew::Crew;
pub use roster::Grounds;
pub use verdict::signal_name;
pub use visitors::Door;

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
/// of the job has been reported when it returns. A spawned job's agent is this binary, started with
/// [`AGENT_WORD`] and `agent_arguments`.
///
/// # Safety
///
/// The process must have no other thread, since it forks.
pub unsafe fn run(
    spec: &JobSpec,
    grounds: Grounds,
    agent_arguments: Vec<OsString>,
    provider: LateProvider,
) -> io::Result<Outcome> {
    let (signals, mut crew) = (take_over_signals()?, Crew::new(agent_arguments));
    // SAFETY: the caller vouches for it, and no thread has been started here yet.
    unsafe { crew.fork_first(0) }?;

    let host_name = grounds.hosts[0].0.clone();
    let layout = Layout::of_blocks(&[spec.size()]);
    let mut local = Local { crew, host_name, provider, forest: None };
    let outcome =
        Controller::new(spec, layout, grounds, &mut local, signals, Instant::now())?.run()?;
    drop(local.forest.map(Forest::finish));
    if outcome.agents_ended {
        local.crew.dismiss();
    }
    Ok(outcome)
}

/// The same on the hosts of `tree`, each of which is in [`attend`]. The timeout counts from `started`.
///
/// It returns that tree, and then those that `provider` has grown for spawned jobs.
pub fn run_on(
    tree: Tree,
    provider: Arc<dyn Provider>,
    spec: &JobSpec,
    layout: Layout,
    grounds: Grounds,
    started: Instant,
) -> io::Result<(Outcome, Vec<Tree>)> {
    let (signals, mut forest) = (take_over_signals()?, Forest::new(tree, provider));
    let outcome = Controller::new(spec, layout, grounds, &mut forest, signals, started)?.run();
    let trees = forest.finish();
    Ok((outcome?, trees))
}

fn take_over_signals() -> io::Result<SignalQueue> {
    signals::block(&AS_ERRORS);
    SignalQueue::new(&HEARD)
}
