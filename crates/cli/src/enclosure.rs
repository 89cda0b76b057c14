//! The batch job that this process runs in, whose nodes are all that its runs may use.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use muster_job::{Host, count_ranks, expand_host_names};
use muster_pool::{Allocation, Lease};

use crate::hosts::{Arrangement, Machines};
use crate::pool::Choice;

/// How many of a job's nodes a message lists.
const MAX_SHOWN_NODES: usize = 8;

pub struct Enclosure {
    lease: Arc<Lease>,
    /// Of its nodes, by their names in lower case, with and without a domain.
    positions: HashMap<String, usize>,
}

impl Enclosure {
    /// It is read once, so it outlasts [`Enclosure::hide_from_ranks`].
    pub fn find() -> Result<Option<&'static Enclosure>> {
        static FOUND: OnceLock<Result<Option<Enclosure>, muster_pool::Error>> = OnceLock::new();
        let found = FOUND.get_or_init(|| Ok(Allocation::enclosing()?.map(Enclosure::new)));
        found.as_ref().map(Option::as_ref).map_err(|error| anyhow!("{error}"))
    }

    fn new(allocation: Allocation) -> Enclosure {
        let lease = Arc::new(Lease::within(allocation));
        let mut positions = HashMap::from([("localhost".to_owned(), 0)]);
        for (position, host) in lease.hosts.iter().enumerate() {
            let name = host.name.to_ascii_lowercase();
            name.split_once('.')
                .map(|(short, _)| positions.entry(short.into()).or_insert(position));
            positions.insert(name, position);
        }
        Enclosure { lease, positions }
    }

    /// Takes the way to the job's nodes out of this process's variables, which ranks inherit.
    ///
    /// # Safety
    ///
    /// The process must have no other thread.
    pub unsafe fn hide_from_ranks(&self) {
        for name in muster_pool::script_only_variables() {
            // SAFETY: the caller vouches for it.
            unsafe { std::env::remove_var(name) };
        }
    }

    /// The job's nodes for these names. One that states no slots has the job's.
    pub fn subset(&self, hosts: &[Host]) -> Result<Machines> {
        let node = |host: &Host| {
            let node = &self.lease.hosts[self.position(&host.to_string())?];
            Ok(Host { slots: host.slots.or(node.slots), ..node.clone() })
        };
        Ok(Machines::Pooled(
            hosts.iter().map(node).collect::<Result<_>>()?,
            Arc::clone(&self.lease),
        ))
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.positions.get(&name.to_ascii_lowercase()).copied().with_context(|| {
            let hosts = &self.lease.hosts;
            let mut names = Vec::from_iter(hosts.iter().take(MAX_SHOWN_NODES).map(|it| &*it.name));
            names.extend((hosts.len() > MAX_SHOWN_NODES).then_some("..."));
            format!(
                "{name} is not a node of this job, which has {}\n  \
                 name no host to use those; the file $LOADL_HOSTFILE lists them",
                names.join(", ")
            )
        })
    }

    /// The job's own ranks, on those of its nodes that `choice` leaves.
    pub fn ranks(&self, choice: &Choice) -> Result<Arrangement> {
        let mut is_kept = vec![choice.only.is_none(); self.lease.hosts.len()];
        for name in choice.only.as_deref().map(expand_host_names).transpose()?.iter().flatten() {
            is_kept[self.position(name)?] = true;
        }
        for name in choice.exclude.as_deref().map(expand_host_names).transpose()?.iter().flatten() {
            if let Ok(position) = self.position(name) {
                is_kept[position] = false;
            }
        }
        let (mut hosts, mut places) = (Vec::new(), Vec::new());
        for (host, is_kept) in self.lease.hosts.iter().zip(is_kept) {
            places.push(is_kept.then_some(hosts.len()));
            hosts.extend(is_kept.then(|| host.clone()));
        }
        ensure!(!hosts.is_empty(), "all of this job's nodes are left out");
        let turns = self.lease.turns.iter();
        let shares = turns.filter_map(|&(node, ranks)| Some((places[node]?, ranks))).collect();
        Ok(Arrangement { machines: Machines::Pooled(hosts, Arc::clone(&self.lease)), shares })
    }

    /// The first `size` of those ranks. More are shared out by the nodes' slots, and evenly if
    /// `nodes` or `per_node` is given.
    pub fn arrange(
        &self,
        choice: &Choice,
        size: Option<u32>,
        nodes: Option<u32>,
        per_node: Option<u32>,
    ) -> Result<Arrangement> {
        let Arrangement { machines, mut shares } = self.ranks(choice)?;
        let (mut slots, total) = (machines.slots(), shares.iter().map(|it| it.1).sum());
        if let Some(nodes) = nodes.map(|nodes| nodes as usize) {
            let has = slots.len();
            ensure!(nodes <= has, "the run asks for {nodes} nodes, and this job has {has}");
            let even =
                |node: usize| size.map(|it| ((it as usize + nodes - 1 - node) / nodes) as u32);
            slots = (0..nodes).map(even).collect();
        }
        let mut left = size.unwrap_or(total);
        if nodes.or(per_node).is_some() || left > total {
            shares = count_ranks(&slots, size, per_node)?.into_iter().enumerate().collect();
        } else {
            shares.retain_mut(|(_, ranks)| {
                *ranks = left.min(*ranks);
                left -= *ranks;
                *ranks > 0
            });
        }
        Ok(Arrangement { machines, shares })
    }
}
