//! What a pool says of itself, beside what a visit to its nodes shows.

use muster_cluster::Means;
use muster_machine::Fences;
use muster_sched::{NodeState, NodeView};
use serde::Serialize;

/// The pool whose nodes were to be examined.
#[derive(Debug, Clone, Default, Serialize)]
pub struct PoolRecord {
    /// What `--pool` calls it.
    pub name: String,
    /// Whether it runs as root, for all users.
    pub shared: bool,
    /// The manager's host.
    pub manager: String,
    /// Why the manager did not list the nodes. A later line gives advice.
    pub manager_failure: Option<String>,
    /// The load server that did so in its place.
    pub load_server: Option<String>,
    /// The release of the muster that asked.
    pub release: String,
    /// The chosen nodes.
    pub nodes: Vec<NodeRecord>,
}

/// What the pool knows of one node.
#[derive(Debug, Clone, Serialize)]
pub struct NodeRecord {
    /// What the pool calls it.
    pub name: String,
    /// Whether it takes jobs.
    pub state: NodeState,
    /// Why it is drained or unhealthy, as words that follow its name.
    pub obstacle: Option<String>,
    /// The release of muster that its daemon runs.
    pub release: String,
    /// How it keeps jobs to their shares.
    pub means: Means,
    /// Why it was not examined.
    pub left_out: Option<String>,
}

impl NodeRecord {
    /// From a desk's listing.
    pub fn new(view: NodeView, left_out: Option<String>) -> NodeRecord {
        let profile = view.member.profile;
        NodeRecord {
            name: profile.endpoint.name,
            state: view.state,
            obstacle: view.member.standing.obstacle(),
            release: profile.release,
            means: profile.inventory.means,
            left_out,
        }
    }
}

/// Those that a personal pool's daemon would have in this process's cgroups. It tries them, and
/// removes what it has made.
pub fn means_here() -> Means {
    let fences = Fences::find(&format!("doctor-{}", std::process::id()), false);
    fences.remove();
    fences.means()
}
