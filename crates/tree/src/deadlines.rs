//! How the one deadline that a user states is shared out.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The time within which a silent host is named, and has ended its own work.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Deadlines(pub Duration);

impl Deadlines {
    /// Between two heartbeats.
    pub fn beat(self) -> Duration {
        self.0 / 15
    }

    /// How long a child may say nothing. What is left is for ending the work on other hosts.
    pub fn child_silence(self) -> Duration {
        self.beat() * 12
    }

    /// How long a parent may say nothing. It is longer, so that a frozen host has been named
    /// before those beneath it give up, and are missed by others.
    pub fn parent_silence(self) -> Duration {
        self.beat() * 14
    }

    /// How long an inner host tries to connect, before the top does it instead.
    pub fn inner_connect(self) -> Duration {
        self.beat() * 2
    }

    /// How long it then waits for a host that may only be busy.
    pub fn inner_silence(self) -> Duration {
        self.beat() * 6
    }

    /// What is left for the top, after an inner host has waited in vain.
    pub fn second_silence(self) -> Duration {
        self.beat() * 8
    }

    /// How long a login may make no progress while the host answers ssh, or a person is asked.
    pub fn slow_login(self) -> Duration {
        self.0.saturating_mul(8)
    }
}

/// `duration` as a message shows it.
pub fn shown(duration: Duration) -> humantime::FormattedDuration {
    let tenths = ((duration.as_millis() + 50) / 100) as u64;
    humantime::format_duration(Duration::from_millis(tenths.saturating_mul(100)))
}
