//! PMI-1, the protocol by which a rank learns its place in a job and swaps addresses with the others.
//!
//! A launcher gives each rank one end of a socket pair. A message is one line of `name=value`
//! words, and the rank speaks first. [`Client`] is the rank's side and works under any PMI-1
//! launcher; [`Server`] is the launcher's side, and does no I/O.

mod client;
mod line;
mod server;
mod spawn;

pub use client::{Client, Error};
pub use server::{Action, JobFacts, NameRequest, Server};
pub use spawn::{SpawnCommand, SpawnRequest};

/// Is 1 in the ranks of a job that another has spawned.
pub const SPAWNED_VARIABLE: &str = "PMI_SPAWNED";

/// The first argument of a muster that serves the program which started it. A descriptor follows.
pub const HELPER_WORD: &str = "--serve-singleton";

/// The longest name of a service, and the longest port.
pub const MAX_NAME_BYTES: usize = 1024;

/// Starts the name of every job of muster's own launcher, which is how a client recognises it.
const JOB_NAME_PREFIX: &str = "muster-";
