//! What a caller can prove.

use muster_cluster::Caller;
use serde::{Deserialize, Serialize};

use crate::Holding;

/// Who is calling. Times are milliseconds since 1970.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Pass {
    /// A node daemon.
    Node,
    /// A person. The pass of one who has the pool's key need not expire.
    User { caller: Caller, expires_at_ms: Option<u64> },
    /// A machine that may ask for the pool's key.
    Joiner { expires_at_ms: u64 },
    /// Someone whom a desk has sent to a node.
    Ticket(Box<Ticket>),
}

/// Lets its bearer start processes on one node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// Which node.
    pub node: String,
    /// As whom, in a shared pool.
    pub user: String,
    /// Until when it can be claimed.
    pub validity: Validity,
    /// Without one it is for a visit, which can copy files and look around, but starts no rank.
    pub holding: Option<Holding>,
    /// It tells apart visits that are otherwise alike.
    pub serial: u64,
}

/// A time on one node daemon's own clock, so that machines need not agree on the time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validity {
    /// A number that the daemon drew when it started.
    pub incarnation: u64,
    /// Milliseconds since then.
    pub until_ms: u64,
}

impl Validity {
    /// Whether it holds for a daemon whose clock shows `clock_ms`. Once false, it stays so.
    pub fn holds(&self, incarnation: u64, clock_ms: u64) -> bool {
        self.incarnation == incarnation && clock_ms < self.until_ms
    }
}

impl Pass {
    /// Whether its time has passed. A ticket's is its node's to judge.
    pub fn has_expired(&self, now_ms: u64) -> bool {
        match *self {
            Pass::User { expires_at_ms: Some(time), .. } | Pass::Joiner { expires_at_ms: time } => {
                time <= now_ms
            }
            _ => false,
        }
    }
}
