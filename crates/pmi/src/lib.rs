//! PMI-1, the protocol by which a rank learns its place in a job and swaps addresses with the others.
//!
//! A launcher gives each rank one end of a socket pair. A message is one line of `name=value`
//! words, and the rank speaks first. [`Client`] is the rank's side and works under any PMI-1
//! launcher; [`Server`] is the launcher's side, and does no I/O.

mod client;
mod line;
mod server;

pub use client::{Client, Error};
pub use server::{Action, JobFacts, Server};

/// Starts the name of every job of muster's own launcher, which is how a client recognises it.
const JOB_NAME_PREFIX: &str = "muster-";
