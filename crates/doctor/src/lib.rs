//! Finds what would break or slow a run on some hosts, and says how to mend it.
//!
//! [`examine`] questions each host's [`serve`] and only records; [`diagnose`] judges the records,
//! and is pure. The public types are those of `muster doctor --json`, so their fields must stay.

mod diagnosis;
mod examination;
mod folders;
mod pool;
mod reach;
mod service;
mod vitals;

pub use diagnosis::{Check, Finding, Severity, diagnose};
pub use examination::{Clock, Examination, HostRecord, Plan, Way, examine};
pub use folders::{Scratch, Sharing, Visibility};
pub use pool::{NodeRecord, PoolRecord, means_here};
pub use reach::Call;
pub use service::serve;
pub use vitals::{Equipment, Limits, System, Vitals};

/// A number that nobody can guess.
fn token() -> std::io::Result<u128> {
    let mut bytes = [0; 16];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u128::from_le_bytes(bytes))
}
