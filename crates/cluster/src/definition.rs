//! All that an administrator says of a pool.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Access, Caller, names};

/// The longest text of a definition, in any form.
pub const MAX_DEFINITION_BYTES: usize = 1 << 20;

/// A definition that has been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    /// Where a run goes that names no partition. Without one that is all nodes.
    pub default_partition: Option<String>,
    /// The nodes that place runs while the manager does not answer, in the order in which to ask.
    pub load_servers: Vec<String>,
    /// Who may use the pool at all.
    pub access: Access,
    /// Who may change it, and see and end everyone's jobs, besides its owner.
    pub administrators: Access,
    /// How often each node reports its load.
    pub report_period: Duration,
    /// Which load average places runs: that of 1, 5 or 15 minutes.
    pub load_average_minutes: u32,
    /// How long an ended job is remembered.
    pub keep_history: Duration,
    /// A shell command on each node, whose failure drains it until the command passes again.
    pub health_check: Option<String>,
    /// How often that is run.
    pub health_period: Duration,
    /// The port on which the manager serves metrics.
    pub metrics_port: Option<u16>,
    /// By a node's name or a range of names, in the file's order. A later one overrides.
    pub nodes: Vec<(String, NodeSettings)>,
    /// By name.
    pub partitions: BTreeMap<String, PartitionSettings>,
    /// For batch jobs.
    pub queueing: crate::Queueing,
}

/// What replaces a node's own findings.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NodeSettings {
    /// How many ranks or threads it runs at once.
    pub slots: Option<u32>,
    /// How much memory jobs may ask for together.
    pub memory_bytes: Option<u64>,
    /// Its folder for temporary files.
    pub scratch: Option<String>,
    /// Words that a job can require of it, in lower case.
    pub features: Vec<String>,
    /// Its own consumable resources, by their names in lower case.
    pub resources: BTreeMap<String, u64>,
}

/// A partition as it is written.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PartitionSettings {
    /// Nodes, ranges of nodes and partitions. One after `!` is left out.
    pub members: Vec<String>,
    /// Who may use it.
    pub access: Access,
    /// Whether each job has its nodes to itself.
    pub exclusive: bool,
    /// Whether a job that has one of its nodes has none outside it.
    pub island: bool,
}

/// What is wrong with a definition, and where.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn at(line: usize, cause: impl std::fmt::Display) -> Error {
        Error(format!("line {line}: {cause}"))
    }
}

/// `text` with Unix's line ends and no byte-order mark, if it can be a definition at all.
pub(crate) fn plain_text(text: &str) -> Result<String, Error> {
    if text.len() > MAX_DEFINITION_BYTES {
        let advice = "name nodes by ranges, such as node[001-500]";
        return Err(Error(format!("the definition is longer than 1 MiB: {advice}")));
    }
    if text.contains('\0') {
        return Err(Error("the definition is not plain text: save it as UTF-8".to_owned()));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

impl Default for Definition {
    fn default() -> Self {
        Definition {
            default_partition: None,
            load_servers: Vec::new(),
            access: Access::default(),
            administrators: Access::default(),
            report_period: Duration::from_secs(5),
            load_average_minutes: 1,
            keep_history: Duration::from_secs(30 * 24 * 3600),
            health_check: None,
            health_period: Duration::from_secs(300),
            metrics_port: None,
            nodes: Vec::new(),
            partitions: BTreeMap::new(),
            queueing: crate::Queueing::default(),
        }
    }
}

impl Definition {
    /// Whether `caller` may change the pool, and see and end everyone's jobs.
    pub fn is_administrator(&self, caller: &Caller) -> bool {
        caller.owns_pool || self.administrators.names(caller)
    }

    /// Whether going over to `other` takes a shared pool's root. The commands run as root, and
    /// whoever picks a scratch folder of their own can change every user's temporary files.
    pub fn runs_as_owner_differs(&self, other: &Definition) -> bool {
        let scratch_folders = |definition: &Definition| {
            let settings = definition.node_settings().into_iter();
            Vec::from_iter(settings.filter_map(|(name, it)| Some((name, it.scratch?))))
        };
        self.health_check != other.health_check
            || self.queueing.before_job != other.queueing.before_job
            || self.queueing.after_job != other.queueing.after_job
            || self.queueing.mail_command != other.queueing.mail_command
            || scratch_folders(self) != scratch_folders(other)
    }

    /// The settings of each node that has some, by its name in lower case. Features add up.
    pub fn node_settings(&self) -> BTreeMap<String, NodeSettings> {
        let mut by_node = BTreeMap::<String, NodeSettings>::new();
        for (pattern, later) in &self.nodes {
            for name in names::expand(pattern).unwrap_or_default() {
                let settings = by_node.entry(name).or_default();
                settings.slots = later.slots.or(settings.slots);
                settings.memory_bytes = later.memory_bytes.or(settings.memory_bytes);
                settings.scratch = later.scratch.clone().or(settings.scratch.take());
                settings.features.extend_from_slice(&later.features);
                settings.resources.extend(later.resources.clone());
            }
        }
        for settings in by_node.values_mut() {
            settings.features.sort_unstable();
            settings.features.dedup();
        }
        by_node
    }
}
