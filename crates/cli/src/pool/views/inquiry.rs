//! The questions that the views put to a pool.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};
use muster_cluster::{ALL, Definition, nearest};
use muster_job::expand_host_names;
use muster_pool::{Connection, Error, FromDaemon, NodeCalls, Pool, ToDaemon, wall_ms};
use muster_prefix::Build;
use muster_sched::{Answer, Ask, Endpoint, JobId, NodeState};

use super::entries::{JobEntry, NodeEntry, ProcessEntry, SilentNode};
use super::wording::Numbered;
use crate::pool::booking::name_in_pool;
use crate::table::tamed;
use crate::transfer::summary::tell;

/// How long a node has to list its processes, and how much longer for each that is asked with it.
const NODE_PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE_PER_NODE: Duration = Duration::from_millis(2);

/// A line to a pool's manager, or to a load server.
pub struct Inquiry(pub Connection);

impl Inquiry {
    /// It tells the user if a load server has answered.
    pub fn open(pool: &Pool) -> Result<Inquiry> {
        let inquiry = Inquiry(pool.connect()?);
        if let Some(caveat) = inquiry.caveat() {
            tell(&format!("muster: {}\n", tamed(&caveat)));
        }
        Ok(inquiry)
    }

    /// The one that answers, if the manager does not.
    pub fn load_server(&self) -> Option<&str> {
        Some(self.0.desk.as_str()).filter(|_| !self.0.is_manager)
    }

    pub fn caveat(&self) -> Option<String> {
        let server = self.load_server()?;
        Some(format!(
            "the manager is away, so the load server on {server} answers; \
             it may lack waiting and ended jobs"
        ))
    }

    /// In the order in which people count.
    pub fn nodes(&mut self) -> Result<Vec<NodeEntry>> {
        let Answer::Nodes(views) = self.0.ask(&Ask::Nodes)? else { bail!(self.0.unexpected()) };
        let release = Build::own()?.release;
        let mut nodes = Vec::from_iter(views.into_iter().map(|it| NodeEntry::new(it, &release)));
        nodes.sort_by(|first, second| Numbered::new(&first.name).cmp(&Numbered::new(&second.name)));
        Ok(nodes)
    }

    /// Those that run, those that wait, and then up to `history` that have ended, latest first.
    pub fn jobs(&mut self, history: usize) -> Result<Vec<JobEntry>, Error> {
        self.ask_for_jobs(&Ask::Jobs { history })
    }

    pub fn job(&mut self, id: &JobId) -> Result<JobEntry, Error> {
        self.ask_for_jobs(&Ask::Job(id.clone()))?.pop().ok_or_else(|| self.0.unexpected())
    }

    /// A load server has no queue.
    pub fn queue_length(&mut self) -> Result<usize, Error> {
        match self.0.is_manager.then(|| self.0.ask(&Ask::QueueLength)).transpose()? {
            None => Ok(0),
            Some(Answer::QueueLength(length)) => Ok(length),
            Some(_) => Err(self.0.unexpected()),
        }
    }

    fn ask_for_jobs(&mut self, ask: &Ask) -> Result<Vec<JobEntry>, Error> {
        let Answer::Jobs(records) = self.0.ask(ask)? else { return Err(self.0.unexpected()) };
        let now_ms = wall_ms();
        Ok(records.into_iter().map(|record| JobEntry::new(record, now_ms)).collect())
    }

    pub fn definition(&mut self) -> Result<Definition> {
        match self.0.ask(&Ask::Definition)? {
            Answer::Definition { text, .. } => Ok(Definition::parse(&text)?),
            _ => bail!(self.0.unexpected()),
        }
    }
}

/// Refuses a partition that `definition` lacks.
pub fn check_partition(definition: &Definition, name: &str) -> Result<()> {
    let known = Vec::from_iter(definition.partitions.keys().map(String::as_str).chain([ALL]));
    if known.iter().any(|it| it.eq_ignore_ascii_case(name)) {
        return Ok(());
    }
    let advice = match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean {near}?"),
        None => format!("it has {}", known.join(", ")),
    };
    bail!("the pool has no partition {}; {advice}", tamed(name))
}

/// Spells out ranges and lists of nodes, in lower case.
pub fn node_names(words: &[String]) -> Result<Vec<String>> {
    let names = expand_host_names(&words.join(","))?;
    if names.is_empty() {
        bail!("no node is named; `muster nodes` lists them");
    }
    Ok(names.iter().map(|name| name_in_pool(name)).collect())
}

/// Keeps the nodes of these names, which must all be there.
pub fn keep_named(nodes: &mut Vec<NodeEntry>, names: &[String]) -> Result<()> {
    let all = || nodes.iter().map(|node| node.name.as_str());
    let known: HashSet<_> = all().collect();
    if let Some(name) = names.iter().find(|name| !known.contains(name.as_str())) {
        let advice = nearest(name, all()).map(|near| format!("did you mean {near}?"));
        let advice = advice.unwrap_or("`muster nodes` lists them".to_owned());
        bail!(tamed(&format!("the pool has no node {name}; {advice}")));
    }
    let wanted: HashSet<_> = names.iter().collect();
    nodes.retain(|node| wanted.contains(&node.name));
    Ok(())
}

/// Where a node's daemon listens.
pub fn endpoint(node: &NodeEntry) -> Endpoint {
    Endpoint { name: node.name.clone(), addresses: node.addresses.clone(), port: node.port }
}

/// What runs on some nodes.
#[derive(Default)]
pub struct Census {
    /// In the order of the nodes.
    pub processes: Vec<ProcessEntry>,
    pub silent_nodes: Vec<SilentNode>,
}

impl Census {
    /// Asks all of `nodes` at once.
    pub fn take(calls: &mut NodeCalls, nodes: &[Endpoint]) -> Result<Census> {
        let patience = NODE_PATIENCE + PATIENCE_PER_NODE * nodes.len() as u32;
        let mut census = Census::default();
        for (node, answer) in nodes.iter().zip(calls.ask(nodes, &ToDaemon::Processes, patience)?) {
            let silent = |problem| SilentNode { name: node.name.clone(), problem };
            match answer {
                Ok(FromDaemon::Processes(jobs)) => {
                    for (job, processes) in jobs {
                        let entry = |process| ProcessEntry::new(&job, &node.name, process);
                        census.processes.extend(processes.into_iter().map(entry));
                    }
                }
                Ok(_) => census.silent_nodes.push(silent("it refused".to_owned())),
                Err(problem) => census.silent_nodes.push(silent(problem.to_string())),
            }
        }
        Ok(census)
    }

    /// The processes of `jobs` on `nodes`, by job and rank. A node that is down is not waited for.
    pub fn of_jobs(pool: &Pool, jobs: &[JobEntry], nodes: &[NodeEntry]) -> Result<Census> {
        let ids: HashSet<_> = jobs.iter().map(|job| &job.id).collect();
        let used = nodes.iter().filter(|node| node.jobs.iter().any(|id| ids.contains(id)));
        let (down, live): (Vec<_>, Vec<_>) = used.partition(|node| node.state == NodeState::Down);
        let endpoints = Vec::from_iter(live.into_iter().map(endpoint));
        let mut census = Census::take(&mut pool.call_nodes()?, &endpoints)?;
        let silent = |node: &NodeEntry| SilentNode {
            name: node.name.clone(),
            problem: "it is down".to_owned(),
        };
        census.silent_nodes.extend(down.into_iter().map(silent));
        census.processes.retain(|process| ids.contains(&process.job));
        census.processes.sort_by_cached_key(|process| {
            (process.job.parse::<JobId>().ok(), process.rank.unwrap_or(u32::MAX))
        });
        Ok(census)
    }
}
