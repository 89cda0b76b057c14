//! A pool's daemons, its store, and the way to them.
//!
//! ```text
//! client ── asks for nodes ──────── desk: the manager, or a load server
//!   │                                 │ reports, terms
//!   ├────── claims a ticket ─────── node daemon
//!   ├────── holds the job ────────┐   │ starts one for each job
//!   └ tree ═ bridge ═══════════════ warden ═ relay, as the user
//! ```
//!
//! What is decided is in `muster-sched`. Any daemon may be killed at any moment: a job needs only
//! its client and its wardens.

mod allocation;
mod bridge;
mod charge;
mod choice;
mod client;
mod counter;
mod daemons;
mod depot;
mod doors;
mod home;
mod lease;
mod mail;
mod manager;
mod metrics;
mod neighbours;
mod node;
mod packets;
mod stage;
mod store;
mod token;
mod upkeep;
mod warden;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

pub use allocation::{
    Allocation, FOLDER_VARIABLE, REMOTE_SHELL, error_log_file, log_file, script_only_variables,
    shared_data_folder,
};
pub use choice::{NO_POOL, POOL_VARIABLES};
pub use client::{Connection, NodeCalls, Pool};
pub use daemons::{Daemon, close_inherited_descriptors};
pub use depot::{MAX_ARCHIVE_BYTES, PIECE_BYTES};
pub use doors::{Directory, FromDaemon, MANAGER as MANAGER_DOOR, NODE as NODE_DOOR, ToDaemon};
pub use home::{Card, DEFAULT_NAME, Home, Post, Setup, own_host_name};
pub use lease::{Lease, Notice, Request};
pub use metrics::METRICS_PURPOSE;
pub use stage::{
    COMMON_SCRATCH, STAGE_IN_WORD, STAGE_OUT_WORD, STAGE_VARIABLE, Stage, results_folder,
    workspace_prefix,
};
pub use token::Token;
pub use upkeep::{Errand, LEAVING_PATIENCE, Outcome, Task, await_exit};

/// The first arguments by which the binary starts copies of itself.
const BRIDGE_WORD: &str = "--pool-bridge";
const WARDEN_WORD: &str = "--pool-warden";
const RELAY_WORD: &str = "--pool-relay";

/// Set for what a visit starts, which has no slot.
pub const VISIT_VARIABLE: &str = "MUSTER_POOL_VISIT";

/// Why something cannot be done with a pool.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The pool has said no, or was wrongly chosen, as the message says.
    #[error("{0}")]
    Refused(String),
    /// The run does not fit now, as the message says, but could later.
    #[error("{0}")]
    Busy(String),
    /// A run was sent away while it waited, as the message says.
    #[error("{0}")]
    Dismissed(String),
    /// A daemon does not answer, as the message says.
    #[error("{0}")]
    Unreachable(String),
    /// A host is in another pool of the same name.
    #[error(
        "it is in another pool called {pool}, whose manager is on {manager}\n  \
         `muster down --pool {pool}` there stops that one; --pool gives this one another name"
    )]
    Occupied {
        /// That name.
        pool: String,
        /// The host of the other's manager.
        manager: String,
    },
    /// One of the pool's files is of no use.
    #[error("cannot use {path}: {1}", path = .0.display())]
    File(PathBuf, String),
    /// This machine has run out of something.
    #[error(transparent)]
    System(#[from] io::Error),
    /// The tree of a run's nodes has failed.
    #[error(transparent)]
    Tree(#[from] muster_tree::Error),
}

impl Error {
    /// Its first line, for a caller that knows better what to do next.
    pub fn without_advice(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().to_owned()
    }
}

/// Plays this process's part if a pool started it. `arguments` lack the program's name.
///
/// # Safety
///
/// The process must have no other thread.
pub unsafe fn enter(
    arguments: &[OsString],
    serve: fn(muster_tree::Link) -> ExitCode,
) -> Option<Result<ExitCode, Error>> {
    let word = |position: usize| arguments.get(position).and_then(|word| word.to_str());
    let input = || io::stdin().as_fd().try_clone_to_owned();
    let outcome = match word(0)? {
        BRIDGE_WORD => bridge::run(word(1)?.parse().ok()?).map_err(Error::from),
        WARDEN_WORD => input().map_err(Error::from).and_then(warden::run),
        RELAY_WORD => {
            // SAFETY: the caller vouches for it.
            return Some(unsafe { muster_tree::relay_and_serve(serve) }.map_err(Error::from));
        }
        other => Daemon::started_by(other)?.serve_as_started(word(1)?, word(2)?),
    };
    Some(outcome.map(|()| ExitCode::SUCCESS))
}

/// Milliseconds since 1970.
pub fn wall_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// Adds a line to a daemon's log. A full disk must not end the daemon.
fn log(text: impl std::fmt::Display) {
    let now = humantime::format_rfc3339_seconds(SystemTime::now());
    let _ = io::stderr().write_all(format!("{now} {text}\n").as_bytes());
}

/// Lets this process have a socket for each of very many nodes.
fn allow_many_sockets() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    // If this fails, so will a later call, with a message.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
