//! `muster nodes`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueHint};
use muster_cluster::{counted, shown_bytes};
use muster_sched::NodeState;
use serde::Serialize;

use super::entries::{NodeEntry, node_state_word};
use super::inquiry::{Inquiry, check_partition, keep_named, node_names};
use super::wording::{cut, folded, or_dash, share_of_bytes, span};
use crate::pool::PoolFlag;
use crate::table::{self, print_json, print_lines, tamed};
use crate::transfer::summary::tell;

const HEADINGS: [&str; 10] =
    ["node", "state", "slots", "load", "memory", "gpus", "machine", "partitions", "jobs", "note"];

/// The most characters of a list in a cell. The long form has all.
const LIST_WIDTH: usize = 32;

#[derive(Args)]
pub struct Nodes {
    /// Only these nodes, such as a,node[01-16]
    #[arg(value_name = "NODE", value_hint = ValueHint::Hostname)]
    nodes: Vec<String>,

    /// Only the nodes of this partition
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,

    /// Print all that is known of each node
    #[arg(short, long)]
    long: bool,

    /// Print the list as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pool: PoolFlag,
}

#[derive(Serialize)]
pub struct Listing<'a> {
    pub pool: &'a str,
    pub load_server: Option<&'a str>,
    pub nodes: &'a [NodeEntry],
}

impl Nodes {
    pub fn run(self) -> Result<ExitCode> {
        let pool = self.pool.find()?;
        let mut inquiry = Inquiry::open(&pool)?;
        let mut nodes = inquiry.nodes()?;
        if !self.nodes.is_empty() {
            keep_named(&mut nodes, &node_names(&self.nodes)?)?;
        }
        if let Some(partition) = &self.partition {
            check_partition(&inquiry.definition()?, partition)?;
            nodes.retain(|node| node.is_in(partition));
        }
        if self.json {
            let load_server = inquiry.load_server();
            return print_json(&Listing { pool: &pool.home.name, load_server, nodes: &nodes });
        }
        let status = print_lines(match self.long {
            true => Vec::from_iter(nodes.iter().map(paragraph)).join(&String::new()),
            false => table::lines(&HEADINGS, nodes.iter().map(row)),
        });
        let others = folded(nodes.iter().filter(|it| it.is_other_release).map(|it| &it.name));
        if !others.is_empty() {
            let mend = if pool.home.is_shared { "muster up --shared" } else { "muster up" };
            tell(&format!(
                "muster: runs of this release cannot go to {}\n  `{mend}` brings it to them\n",
                tamed(&others)
            ));
        }
        status
    }
}

fn row(node: &NodeEntry) -> Vec<String> {
    let if_fresh = |figure: String| or_dash((node.state != NodeState::Down).then_some(figure));
    let list = |items: &[String]| or_dash(Some(cut(items.join(","), LIST_WIDTH)));
    vec![
        node.name.clone(),
        node_state_word(node.state).to_owned(),
        format!("{}/{}", node.slots_used, node.slots),
        if_fresh(format!("{:.2}", node.load_1m)),
        if_fresh(share_of_bytes(node.memory_used_bytes, node.memory_bytes)),
        or_dash((node.gpus > 0).then(|| format!("{}/{}", node.gpus_used, node.gpus))),
        node.architecture.clone(),
        list(&node.partitions),
        list(&node.jobs),
        node.note(),
    ]
}

fn paragraph(node: &NodeEntry) -> Vec<String> {
    let NodeEntry { load_1m, load_5m, load_15m, cpus_limited_by, memory_limited_by, .. } = node;
    let if_heard = |text: String| node.silent_seconds.map(|_| text).unwrap_or_default();
    let models = node.gpu_models.chunk_by(PartialEq::eq);
    let models = Vec::from_iter(models.map(|same| format!("{} x {}", same.len(), same[0])));
    let memory = format!(
        "{} in use; jobs have reserved {} of {}",
        share_of_bytes(node.memory_used_bytes, node.memory_bytes),
        shown_bytes(node.memory_reserved_bytes),
        shown_bytes(node.memory_offered_bytes),
    );
    let processors =
        format!("{}, on {}", counted(node.cpus, "processor"), counted(node.cores as usize, "core"));
    let scratch = share_of_bytes(node.scratch_free_bytes, node.scratch_bytes);
    let gpus = format!("{} in use of {}", node.gpus_used, models.join(", "));
    let limits = format!(
        "processors: {cpus_limited_by}; memory: {memory_limited_by}; GPUs: {}",
        node.gpus_limited_by
    );
    let facts = [
        ("state", node_state_word(node.state).to_owned()),
        ("", node.note()),
        ("reported", if_heard(format!("{} ago", span(node.silent_seconds.unwrap_or(0.0))))),
        ("slots", format!("{} in use of {}", node.slots_used, node.slots)),
        ("jobs", node.jobs.join(", ")),
        ("partitions", node.partitions.join(", ")),
        ("load", if_heard(format!("{load_1m:.2} {load_5m:.2} {load_15m:.2}"))),
        ("machine", format!("{}, {processors}", node.architecture)),
        ("memory", memory),
        ("scratch", node.scratch.clone() + &if_heard(format!(", with {scratch} free"))),
        ("gpus", if node.gpus > 0 { gpus } else { String::new() }),
        ("system", node.system.clone()),
        ("kernel", node.kernel.clone()),
        ("limits", limits),
        ("", node.limits_remark.clone().unwrap_or_default()),
        ("address", format!("{}, port {}", node.addresses.join(", "), node.port)),
        ("release", node.release.clone()),
    ];
    let facts = facts.into_iter().filter(|(_, text)| !text.is_empty());
    let lines = facts.map(|(name, text)| format!("  {name:10}  {text}"));
    [node.name.clone()].into_iter().chain(lines).collect()
}
