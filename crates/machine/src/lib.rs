//! Finds out what a machine has, and holds a job to its share of that.
//!
//! The node daemon finds the [`Fences`] that its machine offers. Each job's warden raises a
//! [`Fence`] from them, starts the job inside it, and stays outside itself.

mod account;
mod cgroup;
mod family;
mod fence;
mod fences;
mod gpus;
mod inventory;
mod kernel_files;
mod watch;

pub use account::Account;
pub use family::processes_beneath;
pub use fence::Fence;
pub use fences::Fences;
pub use inventory::{inventory, load};
