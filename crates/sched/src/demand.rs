//! What a run asks of a pool.

use muster_job::MAX_RANKS;
use serde::{Deserialize, Serialize};

/// The most parts that one demand may have.
const MAX_PARTS: usize = 8192;
/// The most names of nodes in all of its lists together.
const MAX_NAMES: usize = 100_000;
/// The longest name of a node, a partition, an architecture or a release.
const MAX_NAME_BYTES: usize = 253;

/// The machines that a run needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Demand {
    /// Runs of consecutive ranks. Most jobs have one.
    pub parts: Vec<Part>,
    /// How many slots each rank takes, if more than one.
    pub threads: Option<u32>,
    /// The memory of each rank.
    pub memory_bytes: Option<u64>,
    /// The memory on each node, in place of that.
    pub node_memory_bytes: Option<u64>,
    /// Whether no two parts may share a node.
    pub parts_apart: bool,
    /// The GPUs on each node.
    pub gpus: u32,
    /// Whether no other job may share its nodes.
    pub exclusive: bool,
    /// Nodes that it must not have.
    pub exclude: Vec<String>,
    /// Nodes that have turned it down. Unlike those, they may have left the pool since.
    pub unfit: Vec<String>,
    /// The only architecture on which its program runs.
    pub architecture: Option<String>,
    /// The client's release, which its nodes must run too. A batch job has none.
    pub release: String,
}

/// Some ranks, and where they may go.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    /// Without this and `nodes`, every node in service gets `per_node` ranks.
    pub ranks: Option<u32>,
    /// Exactly this many nodes, which share the ranks evenly unless `per_node` says.
    pub nodes: Option<u32>,
    /// This many ranks on each node but the last.
    pub per_node: Option<u32>,
    /// Without this, the pool's default.
    pub partition: Option<String>,
    /// If there are any, the only nodes to choose among.
    pub only: Vec<String>,
}

/// How a part's ranks lie on nodes.
pub(crate) enum Shape {
    /// This many, as the nodes have room.
    Loose(u32),
    /// This many on each node in service.
    Everywhere(u32),
    /// A node for each of these counts, which never rise.
    Fixed(Vec<u32>),
}

impl Demand {
    pub(crate) fn slots_per_rank(&self) -> u32 {
        self.threads.unwrap_or(1)
    }

    /// How many of its parts name no node.
    pub(crate) fn open_part_count(&self) -> usize {
        self.parts.iter().filter(|part| part.only.is_empty()).count()
    }

    /// The nodes in all of its lists.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().flat_map(|part| &part.only).chain(&self.exclude).chain(&self.unfit)
    }

    /// Says what makes no sense in it, on any pool.
    pub fn check(&self) -> Result<(), String> {
        if !(1..=MAX_PARTS).contains(&self.parts.len()) {
            return Err(format!("a run can ask for 1 to {MAX_PARTS} groups of ranks"));
        }
        let counts = self.parts.iter().flat_map(|part| [part.ranks, part.nodes, part.per_node]);
        let is_sensible =
            counts.chain([self.threads]).flatten().all(|it| (1..=MAX_RANKS).contains(&it));
        let total: u64 = self.parts.iter().map(Part::least_ranks).sum();
        if !is_sensible || total > MAX_RANKS.into() {
            return Err(format!("counts of ranks, nodes and threads go from 1 to {MAX_RANKS}"));
        }
        if self.memory_bytes == Some(0) {
            return Err("a rank needs more memory than none".to_owned());
        }
        if self.names().count() > MAX_NAMES {
            return Err(format!("a run can name at most {MAX_NAMES} nodes; name a partition"));
        }
        // What a run waits for is shown to other users, with these in it.
        let is_odd = |name: &String| name.len() > MAX_NAME_BYTES || name.contains(char::is_control);
        let partitions = self.parts.iter().flat_map(|part| &part.partition);
        let others = partitions.chain(&self.architecture).chain([&self.release]);
        if self.names().chain(others).any(is_odd) {
            return Err(format!(
                "a name can have at most {MAX_NAME_BYTES} bytes, and no control character"
            ));
        }
        self.parts.iter().try_for_each(Part::check)
    }
}

impl Part {
    /// `count` ranks, anywhere in the default partition.
    pub fn of(count: u32) -> Part {
        Part { ranks: Some(count), ..Part::default() }
    }

    pub(crate) fn least_ranks(&self) -> u64 {
        let product = || u64::from(self.nodes.unwrap_or(1)) * u64::from(self.per_node.unwrap_or(1));
        self.ranks.map_or_else(product, u64::from)
    }

    fn check(&self) -> Result<(), String> {
        match (self.ranks, self.nodes, self.per_node) {
            (Some(ranks), Some(nodes), Some(each)) if ranks.div_ceil(each) != nodes => {
                Err(format!(
                    "{ranks} ranks at {each} on each node take {} nodes, not {nodes}",
                    ranks.div_ceil(each)
                ))
            }
            (Some(ranks), Some(nodes), _) if ranks < nodes => {
                Err(format!("{nodes} nodes need at least {nodes} ranks, and the run has {ranks}"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        let ranks = self.least_ranks() as u32;
        match (self.ranks, self.nodes, self.per_node) {
            (None, None, each) => Shape::Everywhere(each.unwrap_or(1)),
            (_, None, None) => Shape::Loose(ranks),
            (_, _, Some(each)) => Shape::Fixed(
                (0..ranks).step_by(each as usize).map(|it| each.min(ranks - it)).collect(),
            ),
            (_, Some(nodes), None) => {
                Shape::Fixed((0..nodes).map(|it| (ranks + nodes - 1 - it) / nodes).collect())
            }
        }
    }
}
