//! Reaches many hosts, and carries one conversation with each. It knows nothing of jobs.
//!
//! ```text
//! controller ── relay ─┬─ ssh ── relay ─┬─ service
//!                      │                └─ ssh ── relay ── service
//!                      └─ ssh ── relay ── service
//! ```
//!
//! A relay never blocks: it logs in to its children, forwards, and exchanges heartbeats. So the
//! controller and the services may block, or be stopped, for as long as they like. A relay that
//! loses its parent ends its service and its children.

mod deadlines;
mod frames;
mod growth;
mod link;
mod loss;
mod platform;
mod relay;
mod routes;
mod spawn;
mod ssh;
mod survey;
mod tree;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use muster_prefix::Build;
use rustix::event::{PollFd, Timespec, poll};

pub use frames::Facts;
pub use link::Link;
pub use loss::Loss;
pub use platform::own_platform;
pub use relay::{parcel_label, relay, relay_and_serve};
pub use spawn::{adopt, block_signals, detach, own_binary};
pub use ssh::{MARK as LOGIN_MARK, explain_lack, login_script, quoted};
pub use survey::may_be_here;
pub use tree::{Event, Tree};

/// The first arguments by which the binary starts copies of itself.
const RELAY_WORD: &str = "--tree-relay";
const LOGIN_WORD: &str = "--tree-login";
const SERVICE_WORD: &str = "--tree-service";
const PROBE_WORD: &str = "--tree-probe";

/// Starts the line that goes before a build of muster, as nothing else on a login's input does.
pub const PARCEL_SIGN: char = '+';

/// Whoever has this much queued for a neighbour takes in no more that would add to it.
const MAX_BACKLOG_BYTES: usize = 512 << 10;

/// How a tree is grown and watched.
#[derive(Debug, Clone)]
pub struct Settings {
    /// A host that has stopped answering is lost, and has ended its own work, within this time.
    pub host_timeout: Duration,
    /// How many hosts one host logs in to.
    pub fan_out: usize,
    /// Whether growing fails as soon as a host cannot be reached.
    pub needs_all: bool,
    /// When waits that block fail with [`Error::Expired`].
    pub expires_at: Option<Instant>,
}

impl Default for Settings {
    fn default() -> Self {
        let host_timeout = Duration::from_secs(15);
        Settings { host_timeout, fan_out: 16, needs_all: true, expires_at: None }
    }
}

/// Why the work on the hosts cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A host that was needed is lost.
    #[error(transparent)]
    Lost(#[from] Loss),
    /// [`Settings::expires_at`] has passed.
    #[error("the timeout passed before all hosts were ready")]
    Expired,
    /// The relay next to this process has gone, or cannot be understood.
    #[error("lost muster's relay on this machine: {0}")]
    Relay(muster_wire::Error),
    /// This machine has run out of something.
    #[error("cannot start muster's relay on this machine: {0}")]
    Start(io::Error),
}

/// Plays this process's part if a tree started it. `arguments` lack the program's name.
///
/// A binary that grows trees calls this first, with the function that runs its services.
pub fn enter(arguments: &[OsString], serve: fn(Link) -> ExitCode) -> Option<io::Result<ExitCode>> {
    let word = |position: usize| arguments.get(position).and_then(|word| word.to_str());
    Some(match word(0)? {
        role @ (RELAY_WORD | LOGIN_WORD) => {
            relay::relay_standard_streams(role == LOGIN_WORD).map(|()| ExitCode::SUCCESS)
        }
        SERVICE_WORD => Link::inherit(word(1)?.parse().ok()?).map(serve),
        PROBE_WORD => Build::own()
            .and_then(|it| writeln!(io::stdout(), "{} {} {}", it.id, it.release, it.architecture))
            .map(|()| ExitCode::SUCCESS),
        _ => return None,
    })
}

/// Is the relay next to the controller, in a process that [`Tree::over_with`] has started.
pub fn be_top_relay() -> io::Result<()> {
    relay::relay_standard_streams(false)
}

/// Waits for one of `interests`, or less long if a signal comes.
fn wait(interests: &mut [PollFd], timeout: Option<Duration>) {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    // Every caller looks at what is ready, and comes back if nothing is.
    let _ = poll(interests, timeout.as_ref());
}
