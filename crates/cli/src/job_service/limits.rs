//! What a user sets with `ulimit` and `umask` for a job's sake, and expects on every host.

use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, umask};
use serde::{Deserialize, Serialize};

/// The other limits tell of a machine's size.
const FOLLOWING: [Resource; 2] = [Resource::Stack, Resource::Core];

#[derive(Clone, Serialize, Deserialize)]
pub struct Limits {
    /// `None` is unlimited.
    soft: [Option<u64>; 2],
    file_mask: u32,
}

impl Limits {
    pub fn of_this_process() -> Limits {
        let file_mask = umask(Mode::empty());
        umask(file_mask);
        Limits { soft: FOLLOWING.map(|it| getrlimit(it).current), file_mask: file_mask.bits() }
    }

    /// Sets them, as far as this host's hard limits allow.
    pub fn apply(&self) {
        umask(Mode::from_bits_truncate(self.file_mask));
        for (resource, soft) in FOLLOWING.into_iter().zip(self.soft) {
            let maximum = getrlimit(resource).maximum;
            let current = soft.into_iter().chain(maximum).min();
            // A soft limit within the hard one is never refused.
            let _ = setrlimit(resource, Rlimit { current, maximum });
        }
    }
}
