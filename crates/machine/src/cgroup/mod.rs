//! Control groups, of both versions. Nothing is made or changed above the daemon's own.

pub mod device_filter;
mod group;
mod membership;
pub mod unified;

pub use group::{Cgroup, destroy};
pub use membership::Membership;

use serde::{Deserialize, Serialize};

/// The kernel's two interfaces. A machine may have some controllers under each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    V1,
    V2,
}

impl Version {
    pub fn memory_limit_file(self) -> &'static str {
        match self {
            Version::V1 => "memory.limit_in_bytes",
            Version::V2 => "memory.max",
        }
    }

    /// It lists a cgroup's threads, and takes one more.
    fn threads_file(self) -> &'static str {
        match self {
            Version::V1 => "tasks",
            Version::V2 => "cgroup.threads",
        }
    }
}

/// What a cgroup can limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Controller {
    Cpuset,
    Memory,
    Devices,
}

impl Controller {
    /// The kernel's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Controller::Cpuset => "cpuset",
            Controller::Memory => "memory",
            Controller::Devices => "devices",
        }
    }
}
