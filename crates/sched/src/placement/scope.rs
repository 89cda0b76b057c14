//! Which nodes a caller may have, and has asked for.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use muster_cluster::{ALL, Caller, Definition, NodeSettings, Partition, nearest};

use super::{Horizon, Offer, Plan};
use crate::Demand;

/// Each part that names no node looks at all of the pool's. One demand may look at this many.
const MAX_CHOICES: usize = 2_000_000;

/// A definition, spelled out.
pub struct Rules {
    pub definition: Definition,
    pub partitions: Vec<Partition>,
    pub node_settings: BTreeMap<String, NodeSettings>,
}

/// Where one part of a demand may go.
#[derive(Clone)]
pub struct Scope {
    /// The partition's name.
    pub partition: String,
    pub is_exclusive: bool,
    /// Positions among the offers.
    pub nodes: Vec<usize>,
}

impl Rules {
    pub fn new(definition: Definition) -> Rules {
        let (partitions, node_settings) = (definition.resolve(), definition.node_settings());
        Rules { definition, partitions, node_settings }
    }

    /// The partitions that `node` is in, but for that of all nodes.
    pub fn partitions_of<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Partition> {
        self.partitions.iter().filter(move |it| it.name != ALL && it.contains(node))
    }

    /// `nodes` in the groups that a job never spans: each island's, and then those of none.
    pub fn islands(&self, nodes: &[usize], offers: &[Offer]) -> Vec<Vec<usize>> {
        let islands = Vec::from_iter(self.partitions.iter().filter(|it| it.island));
        let those = |is_in: &dyn Fn(&str) -> bool| {
            Vec::from_iter(nodes.iter().copied().filter(|&node| is_in(offers[node].name())))
        };
        let rest = those(&|node| !islands.iter().any(|island| island.contains(node)));
        islands.iter().map(|island| those(&|node| island.contains(node))).chain([rest]).collect()
    }

    /// Places a demand within one such group.
    pub fn place(
        &self,
        demand: &Demand,
        scopes: &[Scope],
        offers: &[Offer],
        horizon: Horizon,
    ) -> Result<Plan, usize> {
        if !self.partitions.iter().any(|partition| partition.island) {
            return super::place(demand, scopes, offers, horizon);
        }
        let mut failed_part = 0;
        for group in self.islands(&Vec::from_iter(0..offers.len()), offers) {
            let mut scopes = scopes.to_vec();
            scopes
                .iter_mut()
                .for_each(|it| it.nodes.retain(|node| group.binary_search(node).is_ok()));
            match super::place(demand, &scopes, offers, horizon) {
                Ok(plan) => return Ok(plan),
                Err(part) => failed_part = failed_part.max(part),
            }
        }
        Err(failed_part)
    }

    /// A scope for each part. `offers` are in the order of their names.
    pub fn scopes(
        &self,
        demand: &Demand,
        caller: &Caller,
        offers: &[Offer],
    ) -> Result<Vec<Scope>, String> {
        if !caller.owns_pool && !self.definition.access.admits(caller) {
            return Err(format!("{} is not among the pool's users or groups", caller.name));
        }
        let most_parts = MAX_CHOICES / offers.len().max(1);
        if demand.open_part_count() > most_parts {
            return Err(format!(
                "in a pool of {} nodes, a run can have at most {most_parts} groups of ranks that \
                 name no node",
                offers.len()
            ));
        }
        let mut is_excluded = vec![false; offers.len()];
        for name in &demand.exclude {
            is_excluded[find(name, offers)?] = true;
        }
        for node in demand.unfit.iter().filter_map(|name| position(name, offers)) {
            is_excluded[node] = true;
        }
        let (mut scopes, mut allowed) = (Vec::new(), HashMap::new());
        for part in &demand.parts {
            // Nodes that are asked for by name need not be in the default partition.
            let usual =
                self.definition.default_partition.as_deref().filter(|_| part.only.is_empty());
            let partition = self.partition(part.partition.as_deref().or(usual).unwrap_or(ALL))?;
            let allowed = match allowed.entry(&partition.name) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.allowed(partition, caller, offers)?),
            };
            let named = part.only.iter().map(|name| match find(name, offers)? {
                node if allowed.binary_search(&node).is_ok() => Ok(node),
                _ if partition.name == ALL => {
                    Err(format!("{name} is only in partitions that {} may not use", caller.name))
                }
                _ => Err(format!("{name} is not in the partition {}", partition.name)),
            });
            let mut nodes = match part.only.is_empty() {
                true => allowed.clone(),
                false => Vec::from_iter(named.collect::<Result<BTreeSet<_>, _>>()?),
            };
            nodes.retain(|&node| !is_excluded[node]);
            let (partition, is_exclusive) = (partition.name.clone(), partition.exclusive);
            scopes.push(Scope { partition, is_exclusive, nodes });
        }
        Ok(scopes)
    }

    /// The nodes that `caller` may have through `partition`, in order.
    fn allowed(
        &self,
        partition: &Partition,
        caller: &Caller,
        offers: &[Offer],
    ) -> Result<Vec<usize>, String> {
        if !partition.access.admits(caller) {
            let advice = match self.definition.is_administrator(caller) {
                true => "`muster config edit` changes who may use it",
                false => "`muster config show` lists the partitions",
            };
            return Err(format!(
                "{} is not among the users or groups of the partition {}\n  {advice}",
                caller.name, partition.name
            ));
        }
        let nodes = 0..offers.len();
        if partition.name != ALL {
            return Ok(nodes.filter(|&node| partition.contains(offers[node].name())).collect());
        }
        // The partition of all nodes is no way around another's list of users.
        let others = self.partitions.iter().filter(|it| it.name != ALL);
        let (open, closed): (Vec<_>, Vec<_>) = others.partition(|it| it.access.admits(caller));
        let is_in = |some: &[&Partition], node: usize| {
            some.iter().any(|partition| partition.contains(offers[node].name()))
        };
        Ok(nodes.filter(|&node| !is_in(&closed, node) || is_in(&open, node)).collect())
    }

    fn partition(&self, name: &str) -> Result<&Partition, String> {
        self.partitions.iter().find(|it| it.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = self.partitions.iter().map(|it| it.name.as_str()).collect();
            match nearest(name, names.iter().copied()) {
                Some(near) => format!("the pool has no partition {name}; did you mean {near}?"),
                None => format!("the pool has no partition {name}; it has {}", names.join(", ")),
            }
        })
    }
}

fn position(name: &str, offers: &[Offer]) -> Option<usize> {
    let lower = name.to_ascii_lowercase();
    offers.binary_search_by(|offer| offer.name().cmp(&lower)).ok()
}

fn find(name: &str, offers: &[Offer]) -> Result<usize, String> {
    position(name, offers).ok_or_else(|| Rules::no_such_node(name, offers.iter().map(Offer::name)))
}

impl Rules {
    pub fn no_such_node<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> String {
        match nearest(name, names) {
            Some(near) => format!("the pool has no node {name}; did you mean {near}?"),
            None => format!("the pool has no node {name}; `muster nodes` lists them"),
        }
    }
}
