//! `muster drain` and `muster resume`.

use std::collections::{BTreeMap, HashSet};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueHint};
use muster_cluster::counted;
use muster_sched::{Ask, NodeState};

use super::PoolFlag;
use super::views::entries::NodeEntry;
use super::views::inquiry::{Inquiry, keep_named, node_names};
use super::views::wording::folded;
use crate::table::print_lines;

#[derive(Args)]
pub struct Drain {
    #[command(flatten)]
    targets: Targets,

    /// Why, for `muster nodes` to show
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    targets: Targets,
}

#[derive(Args)]
struct Targets {
    /// Names, lists and ranges, such as a,node[01-16]
    #[arg(value_name = "NODE", required = true, value_hint = ValueHint::Hostname)]
    nodes: Vec<String>,

    #[command(flatten)]
    pool: PoolFlag,
}

impl Targets {
    /// Has the manager make a change to them, and gives them as they then are.
    fn change(&self, ask: impl FnOnce(Vec<String>) -> Ask) -> Result<Vec<NodeEntry>> {
        let names = node_names(&self.nodes)?;
        let mut inquiry = Inquiry(self.pool.find()?.connect_to_manager()?);
        inquiry.0.ask(&ask(names.clone()))?;
        let mut nodes = inquiry.nodes()?;
        keep_named(&mut nodes, &names)?;
        Ok(nodes)
    }
}

impl Drain {
    pub fn run(self) -> Result<ExitCode> {
        let reason = self.reason.filter(|text| !text.trim().is_empty());
        let nodes = self.targets.change(|nodes| Ask::Drain { nodes, reason })?;
        let jobs: HashSet<_> = nodes.iter().flat_map(|node| &node.jobs).collect();
        let rest = match jobs.len() {
            0 => "no job runs there".to_owned(),
            1 => "1 job still runs there".to_owned(),
            count => format!("{} still run there", counted(count, "job")),
        };
        print_lines([format!("drained {}; {rest}", folded(nodes.iter().map(|node| &node.name)))])
    }
}

impl Resume {
    pub fn run(self) -> Result<ExitCode> {
        let nodes = self.targets.change(|nodes| Ask::Resume { nodes })?;
        let mut by_outcome: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for node in &nodes {
            let outcome = match (node.state, &node.health_problem) {
                (NodeState::Down, _) => "; still down, and back in service once it reports".into(),
                (_, Some(problem)) => format!("; still unhealthy: {problem}"),
                _ => String::new(),
            };
            by_outcome.entry(outcome).or_default().push(&node.name);
        }
        let line = |(outcome, names)| format!("resumed {}{outcome}", folded(names));
        print_lines(by_outcome.into_iter().map(line))
    }
}
