//! Moves files and folders between this machine and the hosts of a tree: for `cp`, `scatter` and
//! `gather`, and to ship a job's program and folder. `staging` does that for a batch job.
//!
//! Either end reads with `source` and writes with `sink`. The controller's side of each operation
//! is a file of its own, over `session`; the hosts' side is under `host`.
#![deny(unsafe_code)]

mod copy;
mod error;
mod gather;
mod host;
mod peers;
mod protocol;
mod report;
mod session;
mod ship;
mod sink;
mod source;
mod staging;
mod stamps;
mod temporary;

pub use copy::{Distribution, Sources};
pub use error::Error;
pub use gather::{Gathering, Layout};
pub use host::pattern::escaped;
pub use host::{Holdings, Store, serve};
pub use report::{HostReport, Notes, Outcome, Progress, Report, Tally};
pub use ship::returns::FOLDER as OUTPUT_FOLDER;
pub use ship::{Delivered, Receipt, Returned, Shipment, collect_products, collect_written};
pub use staging::{Merger, Packer, Unpacker, Workspace, discard};
pub use temporary::{Temporary, remove_temporaries_and};

#[cfg(test)]
mod tests;
