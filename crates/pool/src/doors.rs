//! Who is behind a pool's ports, and what is said to those that are no desk.

use std::cell::OnceCell;
use std::net::SocketAddr;
use std::time::Duration;

use muster_cluster::Process;
use muster_network::{Address, Selection, candidates, local_addresses};
use muster_sched::{Endpoint, JobId, Reason, Refusal, Stop};
use muster_seal::{Door, Number};
use serde::{Deserialize, Serialize};

/// The one door behind the manager's port.
pub const MANAGER: Door = Door(1);
/// The rest are behind a node's port. Showing a ticket here claims it.
pub const NODE: Door = Door(2);
pub const LOAD_SERVER: Door = Door(3);
/// A job lasts as long as its one line to this door of its warden.
pub const HOLD: Door = Door(4);
/// Each line to this door of a warden leads to a relay.
pub const RELAY: Door = Door(5);

/// How long one of a host's addresses is tried alone.
pub const ADDRESS_HEAD_START: Duration = Duration::from_millis(150);

/// From a person's command to a node daemon.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToDaemon {
    /// Lists each job's processes.
    Processes,
    /// Has it call the manager now, if it has no line. This and the rest are for the pool's owner.
    Reconnect,
    /// The same, at the place that this card gives.
    Follow(Box<crate::Card>),
    /// Has it end its jobs and leave the pool. It answers when it has.
    Leave(Stop),
}

/// A node daemon's answer to that, or to a ticket.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum FromDaemon {
    Done,
    Refused(Refusal),
    Processes(Vec<(JobId, Vec<Process>)>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToWarden {
    /// The job is to end if the client's machine is silent for this long.
    Hold(Duration),
    Inquire,
    /// When it is over, its results are to be put away.
    Stage(Box<crate::Stage>),
    /// The job is over, with this status.
    Release(u8),
}

/// Why a warden has cut its job short, if it has. It says so when asked, and before it goes.
pub type FromWarden = Option<Reason>;

/// Turns endpoints into the addresses to try from this machine.
#[derive(Default)]
pub struct Directory(OnceCell<Vec<Address>>);

impl Directory {
    /// For the networks that this machine is on when there is first a choice to make.
    pub fn new() -> Directory {
        Directory::default()
    }

    /// Best first.
    pub fn numbers(&self, endpoint: &Endpoint, door: Door) -> Vec<Number> {
        let theirs = Vec::from_iter(endpoint.addresses.iter().filter_map(|text| text.parse().ok()));
        let number = |ip| Number {
            address: SocketAddr::new(ip, endpoint.port),
            door,
            callee: endpoint.name.clone(),
            head_start: ADDRESS_HEAD_START,
        };
        let own = || local_addresses(&Selection::default()).unwrap_or_default();
        let own = if theirs.len() > 1 { &self.0.get_or_init(own)[..] } else { &[] };
        candidates(&theirs, own).into_iter().map(number).collect()
    }
}
