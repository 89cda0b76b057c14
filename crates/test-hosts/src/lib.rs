//! Throwaway hosts on one machine, for tests and benchmarks.
//!
//! `host1` to `hostN` each have their own network, name, process ids, `/tmp`, `/dev/shm`, home and
//! sshd. They hang on one bridge in an outer namespace with no way out. All of that lives in memory
//! and ends with its owner. The machine's own files are read-only there, less the folders that a
//! [`Plan`] names.
//!
//! Starting can fail with an error. Later operations panic, as a test wants.

#![forbid(unsafe_code)]

mod architecture;
mod cluster;
mod emulation;
mod host;
mod namespace;
mod plan;
mod processes;
mod settings;
mod slurm;

pub use architecture::Architecture;
pub use cluster::Cluster;
pub use host::Host;
pub use plan::Plan;
pub use processes::{Process, process_behind};
pub use rustix::process::Signal;
pub use slurm::SLURM_CONFIGURATION;

/// The name of the account that commands and logins use. It has the caller's user id.
pub const USER: &str = "tester";

/// That account's home, at the same path on every host.
pub const HOME: &str = "/run/home/tester";
