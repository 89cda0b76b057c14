//! What a node daemon and a warden know of one job.
//!
//! A warden outlives its daemon, and the next may be of a later release. So a field or an order may be
//! added here, but never renamed or given a new meaning.

use std::path::PathBuf;

use muster_cluster::Grant;
use muster_machine::Fences;
use muster_sched::{Holding, ShareEnd};
use muster_seal::{Key, Tag};
use serde::{Deserialize, Serialize};

/// A job or a visit on this node.
#[derive(Clone, Serialize, Deserialize)]
pub struct Charge {
    /// What its files and cgroups are called.
    pub name: String,
    /// The hash of its ticket.
    pub tag: Tag,
    /// A visit has none.
    pub holding: Option<Holding>,
    pub grant: Grant,
    pub fences: Fences,
    /// The name of its warden's socket.
    pub socket: String,
    pub warden_pid: u32,
}

/// What a warden is first told of a job.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub charge: Charge,
    pub node: String,
    pub pool: String,
    /// Whether a batch task follows, in an [`Order::Launch`].
    pub leads: bool,
    /// The ticket's. A warden never has the pool's key.
    pub secret: Key,
    /// Whom to run as, if not the warden's own user.
    pub user: Option<String>,
    pub scratch: Option<String>,
    /// The job's soft limit on open files.
    pub open_files: Option<u64>,
    /// Where to leave word of the job's end.
    pub end_file: PathBuf,
}

/// All that it says of one.
#[derive(Serialize, Deserialize)]
pub struct LastWord {
    #[serde(flatten)]
    pub end: ShareEnd,
    /// Whether it will take another brief.
    #[serde(default)]
    pub stays: bool,
}

/// What it is told between the two.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The attached file has the task's `Dispatch`. It is sent only once the charge's file exists.
    Launch,
    Limit(muster_batch::TimeLimit),
    /// Someone has knocked at this door with the job's tag, on the attached socket.
    Caller {
        door: u8,
    },
    Kill {
        by: String,
        signal: Option<i32>,
    },
}
