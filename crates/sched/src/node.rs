//! A node as a pool knows it. These types are stored, so a field may be added but never renamed.

use std::time::Duration;

use muster_cluster::{Definition, Inventory, Load};
use serde::{Deserialize, Serialize};

use crate::{JobId, Share};

/// Where a daemon listens.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// Its node's name, or its host's.
    pub name: String,
    /// Its addresses with their subnets, best first.
    pub addresses: Vec<String>,
    /// Its port at each.
    pub port: u16,
}

/// What stays the same while a node daemon runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Its name, and where it listens.
    pub endpoint: Endpoint,
    /// A number drawn when it joined, which tells it from another machine of that name.
    pub identity: u64,
    /// It stays the same for as long as the node's files can be trusted to tell of every job that came.
    pub life: String,
    /// The release of muster that it runs.
    pub release: String,
    /// What ssh reached it by, if `muster up` started it.
    pub login: Option<String>,
    /// What it has.
    pub inventory: Inventory,
}

/// A person's word that a node takes no new job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Drain {
    /// Who said so.
    pub by: String,
    /// Why, if they said.
    pub reason: Option<String>,
}

/// What a node offers to jobs at present.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// How many ranks or threads it runs at once.
    pub slots: u32,
    /// How much memory jobs may ask for together.
    pub memory_bytes: u64,
    /// As the manager last told it.
    pub drain: Option<Drain>,
    /// Why its health check has not passed.
    pub sickness: Option<String>,
}

/// A node's sign of life.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// Milliseconds since its daemon started.
    pub clock_ms: u64,
    /// How busy it is.
    pub load: Load,
}

/// What the manager tells a node of the pool. The node keeps it, for when the manager is away.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// What replaces its own count.
    pub slots: Option<u32>,
    /// What replaces its own size.
    pub memory_bytes: Option<u64>,
    /// What replaces its own folder for temporary files.
    pub scratch: Option<String>,
    /// Whether it is drained.
    pub drain: Option<Drain>,
    /// How often it reports.
    pub report_period: Duration,
    /// The shell command that judges its health.
    pub health_check: Option<String>,
    /// How often that is run.
    pub health_period: Duration,
    /// Whom it reports to besides the manager.
    pub load_servers: Vec<Endpoint>,
    /// The pool's definition, if it is a load server itself.
    pub definition: Option<String>,
}

/// What a desk stores of a node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    /// What it last said of itself.
    pub profile: Profile,
    /// What it last offered. At the manager, the drain is the manager's own word.
    pub standing: Standing,
}

/// Whether a node takes jobs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeState {
    /// It does.
    Up,
    /// A person has said that it must not.
    Drained,
    /// Its health check has not passed.
    Unhealthy,
    /// It does not report.
    Down,
}

/// A node, for people to look at.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeView {
    /// What is stored of it.
    pub member: Member,
    /// Whether it takes jobs.
    pub state: NodeState,
    /// How busy it last was.
    pub load: Load,
    /// How long ago it last reported, if it has to this desk.
    pub silence: Option<Duration>,
    /// The partitions that it is in, but for that of all nodes.
    pub partitions: Vec<String>,
    /// What runs there, or is about to.
    pub shares: Vec<(JobId, Share)>,
}

impl Default for Terms {
    fn default() -> Self {
        Terms::common_to(&Definition::default())
    }
}

impl Terms {
    pub(crate) fn common_to(definition: &Definition) -> Terms {
        Terms {
            slots: None,
            memory_bytes: None,
            scratch: None,
            drain: None,
            report_period: definition.report_period,
            health_check: definition.health_check.clone(),
            health_period: definition.health_period,
            load_servers: Vec::new(),
            definition: None,
        }
    }
}

impl Standing {
    /// Why a node that reports takes no job, as words that follow its name.
    pub fn obstacle(&self) -> Option<String> {
        match (&self.drain, &self.sickness) {
            (Some(Drain { by, reason: Some(reason) }), _) => {
                Some(format!("was drained by {by}: {reason}"))
            }
            (Some(Drain { by, .. }), _) => Some(format!("was drained by {by}")),
            (_, Some(sickness)) => Some(format!("is unhealthy: {sickness}")),
            (None, None) => None,
        }
    }
}
