//! Where one step could go: its layout, its requirements, its class and the reservations.

use std::collections::BTreeMap;

use muster_batch::{Attribute, Layout, Requirement, Step, Traits, Value};
use muster_cluster::{Caller, Reservation, counted, nearest};

use super::Desk;
use crate::placement::{self, Horizon, Offer, Plan, Scope};
use crate::{Demand, Part};

/// What every node answers to as its `OpSys`.
const SYSTEM_NAMES: [&str; 2] = ["linux", "linux2"];

pub struct Fitter<'a> {
    desk: &'a Desk,
    step: &'a Step,
    caller: &'a Caller,
    /// Its own may have been extended.
    pub limit_seconds: Option<u64>,
    /// The nodes to take only if no others will do.
    pub shunned: &'a [String],
}

/// What the jobs on one node have of what only the queue counts.
#[derive(Default, Clone)]
pub struct NodeTally {
    pub class_slots: BTreeMap<String, u32>,
    pub resources: BTreeMap<String, u64>,
}

/// A node, as a requirement sees it.
struct NodeTraits<'a> {
    desk: &'a Desk,
    offer: &'a Offer<'a>,
    horizon: Horizon,
}

impl Traits for NodeTraits<'_> {
    fn amount(&self, attribute: Attribute) -> u64 {
        let scratch_bytes = match self.horizon {
            Horizon::Ever => self.offer.member.profile.inventory.scratch_bytes,
            _ => self.desk.nodes[self.offer.name()].load().free_scratch_bytes,
        };
        if attribute == Attribute::Disk {
            scratch_bytes >> 10
        } else {
            self.offer.whole.memory_bytes >> 20
        }
    }

    fn has(&self, attribute: Attribute, name: &str) -> bool {
        let (rules, node, name) = (&self.desk.rules, self.offer.name(), name.to_ascii_lowercase());
        let (queueing, inventory) =
            (&rules.definition.queueing, &self.offer.member.profile.inventory);
        let aliases = match attribute {
            Attribute::Arch => Some(&queueing.architecture_aliases),
            Attribute::OpSys => Some(&queueing.system_aliases),
            Attribute::Adapter => Some(&queueing.adapter_aliases),
            _ => None,
        };
        let name =
            aliases.and_then(|it| it.get(&name)).map_or(name.clone(), |it| it.to_ascii_lowercase());
        match attribute {
            _ if name == "*" => true,
            Attribute::Arch => {
                name == inventory.architecture
                    || (name == "amd64" && inventory.architecture == "x86_64")
            }
            Attribute::OpSys => {
                SYSTEM_NAMES.contains(&&*name)
                    || inventory.system.to_ascii_lowercase().starts_with(&name)
            }
            Attribute::Feature | Attribute::Adapter => {
                rules.node_settings.get(node).is_some_and(|own| own.features.contains(&name))
            }
            Attribute::Machine => {
                name == node
                    || name.split('.').next()
                        == node.split('.').next().filter(|it| it.parse::<u8>().is_err())
            }
            Attribute::Pool => rules
                .partitions
                .iter()
                .any(|it| it.name.eq_ignore_ascii_case(&name) && it.contains(node)),
            Attribute::Memory | Attribute::Disk => false,
        }
    }
}

impl<'a> Fitter<'a> {
    pub fn new(desk: &'a Desk, step: &'a Step, caller: &'a Caller) -> Fitter<'a> {
        Fitter { desk, step, caller, limit_seconds: step.time_limit.hard_seconds, shunned: &[] }
    }

    /// Refuses a step that would not fit even on an empty pool. An error names the field at fault.
    pub fn check(&self, offers: &[Offer]) -> Result<(), (&'static str, String)> {
        let demand = self.demand(None);
        demand.check().map_err(|reason| ("layout", reason))?;
        let scopes = self.desk.rules.scopes(&demand, self.caller, offers);
        let mut scopes = scopes.map_err(|reason| ("partition", reason))?;
        self.check_resources().map_err(|reason| ("resources", reason))?;
        let nodes = Vec::from_iter(
            scopes[0].nodes.iter().map(|&node| self.traits(&offers[node], Horizon::Ever)),
        );
        if let Some((requirements, first)) = self.step.requirements.as_ref().zip(nodes.first())
            && !nodes.iter().any(|node| requirements.holds(node))
        {
            let unmet = nodes.iter().filter_map(|node| requirements.unmet(node));
            let unmet =
                unmet.filter(|part| !nodes.iter().any(|node| part.holds(node))).take(1).next();
            return Err(("requirements", self.explain_unmet(unmet.unwrap_or(requirements), first)));
        }
        let offers = self.clamp(offers.to_vec(), &[]);
        if let Some((plan, _)) = self.fit(&offers, Horizon::Ever) {
            return self.check_spread(plan.shares.len() as u64);
        }
        scopes.iter_mut().for_each(|it| {
            it.nodes.retain(|&node| self.obstacle(&offers[node], Horizon::Ever).is_none())
        });
        let Err(part) = placement::place(&demand, &scopes, &offers, Horizon::Ever) else {
            return Err((
                "layout",
                "the job fits only across partitions that a job never spans".to_owned(),
            ));
        };
        let fits_without =
            |demand: Demand| placement::place(&demand, &scopes, &offers, Horizon::Ever).is_ok();
        let field = match () {
            () if fits_without(Demand { gpus: 0, ..demand.clone() }) => "gpus",
            () if fits_without(Demand { memory_bytes: None, ..demand.clone() }) => "memory_bytes",
            () if fits_without(Demand { node_memory_bytes: None, ..demand.clone() }) => {
                "node_memory_bytes"
            }
            () => "layout",
        };
        let lack = placement::explain(&demand, part, &scopes[part], &offers, Horizon::Ever);
        Err((field, lack.replacen("the run", "the job", 1)))
    }

    /// What it takes on each node may be more than it can have, on as many nodes as it needs.
    fn check_spread(&self, node_count: u64) -> Result<(), (&'static str, String)> {
        let (queueing, step) = (&self.desk.rules.definition.queueing, self.step);
        let spread = if node_count > 1 { format!(" on {node_count} nodes") } else { String::new() };
        let gpus = u64::from(step.gpus) * node_count;
        if let Some(most) = queueing.caps_of(&self.caller.name).gpus.filter(|&it| gpus > it.into())
        {
            let needed = counted(gpus, "GPU");
            return Err((
                "gpus",
                format!("the job needs {needed}{spread}, and you may have {most}"),
            ));
        }
        for (name, &all) in &queueing.resources {
            let needed = consumed(step, name, step.layout.least_ranks())
                .saturating_add(consumed(step, name, 0).saturating_mul(node_count - 1));
            if all < needed {
                let reason =
                    format!("the job needs {needed} of {name}{spread}, and the pool has {all}");
                return Err(("resources", reason));
            }
        }
        Ok(())
    }

    fn check_resources(&self) -> Result<(), String> {
        let (rules, step) = (&self.desk.rules, self.step);
        let floating = &rules.definition.queueing.resources;
        let known = || {
            floating.keys().chain(rules.node_settings.values().flat_map(|it| it.resources.keys()))
        };
        for name in step.resources.keys().chain(step.node_resources.keys()) {
            if !known().any(|it| it == name) {
                let near = nearest(name, known().map(String::as_str));
                let advice = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
                return Err(format!("the pool has no resource {name}{advice}"));
            }
        }
        Ok(())
    }

    fn explain_unmet(&self, unmet: &Requirement, first: &NodeTraits) -> String {
        let rules = &self.desk.rules;
        let advice = match unmet {
            Requirement::Test(attribute, _, Value::Names(names)) => {
                let features = rules.node_settings.values().flat_map(|it| &it.features);
                let known: Vec<&String> = match attribute {
                    Attribute::Feature => features.collect(),
                    Attribute::Machine => self.desk.nodes.keys().collect(),
                    Attribute::Pool => rules.partitions.iter().map(|it| &it.name).collect(),
                    _ => Vec::new(),
                };
                let near =
                    names.first().and_then(|it| nearest(it, known.into_iter().map(String::as_str)));
                match (near, attribute) {
                    (Some(near), _) => format!("; did you mean {near}?"),
                    (_, Attribute::Arch | Attribute::OpSys | Attribute::Adapter) => format!(
                        "\n  {} is {} with Linux; an administrator can give old names aliases, in `muster config edit`",
                        first.offer.name(),
                        first.offer.member.profile.inventory.architecture
                    ),
                    _ => String::new(),
                }
            }
            _ => String::new(),
        };
        format!("no node meets {unmet}{advice}")
    }

    /// Cuts each node's slots down to what the class and the consumable resources leave of them.
    pub fn clamp<'b>(&self, mut offers: Vec<Offer<'b>>, tallies: &[NodeTally]) -> Vec<Offer<'b>> {
        let (step, rules, nothing) = (self.step, &self.desk.rules, NodeTally::default());
        let class = step.class.as_deref().unwrap_or_default();
        let class_slots = self.desk.batch.classes.get(class).and_then(|class| class.node_slots);
        let is_on_nodes = |name: &&String| !rules.definition.queueing.resources.contains_key(*name);
        let names = Vec::from_iter(
            step.resources.keys().chain(step.node_resources.keys()).filter(is_on_nodes),
        );
        for (position, offer) in offers.iter_mut().enumerate() {
            let most = |tally: &NodeTally| {
                let by_resource = |name: &&String| {
                    let own = rules
                        .node_settings
                        .get(offer.name())
                        .and_then(|it| it.resources.get(*name));
                    let left =
                        own.unwrap_or(&0).saturating_sub(*tally.resources.get(*name).unwrap_or(&0));
                    let Some(left) = left.checked_sub(consumed(step, name, 0)) else { return 0 };
                    let ranks = left
                        .checked_div(*step.resources.get(*name).unwrap_or(&0))
                        .unwrap_or(u64::MAX);
                    ranks
                        .saturating_mul(step.threads.unwrap_or(1).into())
                        .try_into()
                        .unwrap_or(u32::MAX)
                };
                let by_class = class_slots
                    .map(|it| it.saturating_sub(*tally.class_slots.get(class).unwrap_or(&0)));
                names.iter().map(by_resource).chain(by_class).min().unwrap_or(u32::MAX)
            };
            let (whole, free) = (most(&nothing), most(tallies.get(position).unwrap_or(&nothing)));
            (offer.whole.slots, offer.free.slots) =
                (offer.whole.slots.min(whole), offer.free.slots.min(free));
        }
        offers
    }

    /// Why the step cannot have a node, however much room that has, as words that follow its name.
    pub fn obstacle(&self, offer: &Offer, horizon: Horizon) -> Option<String> {
        let traits = self.traits(offer, horizon);
        if let Some(unmet) = self.step.requirements.as_ref().and_then(|it| it.unmet(&traits)) {
            return Some(format!("does not meet {unmet}"));
        }
        let reservation =
            self.desk.reservation_against(offer.name(), self.caller, self.limit_seconds);
        let reservation = reservation.filter(|_| horizon != Horizon::Ever)?;
        Some(match self.limit_seconds {
            Some(_) => format!("is reserved for {} before the job would end", reservation.name),
            None => format!("is reserved for {}, and the job has no time limit", reservation.name),
        })
    }

    /// The nodes of its partition.
    pub fn scope(&self, offers: &[Offer]) -> Result<Scope, String> {
        Ok(self.desk.rules.scopes(&self.demand(None), self.caller, offers)?.swap_remove(0))
    }

    /// Its ranks in order, and its partition. `offers` have been [clamped](Self::clamp).
    pub fn fit(&self, offers: &[Offer], horizon: Horizon) -> Option<(Plan, String)> {
        let mut scope = self.scope(offers).ok()?;
        scope.nodes.retain(|&node| self.obstacle(&offers[node], horizon).is_none());
        let is_preferred = |node: &usize| {
            let traits = self.traits(&offers[*node], horizon);
            self.shunned.iter().all(|name| name != offers[*node].name())
                && self.step.preferences.as_ref().is_none_or(|it| it.holds(&traits))
        };
        let preferred = Vec::from_iter(scope.nodes.iter().copied().filter(is_preferred));
        let choices = Some(&preferred)
            .filter(|it| it.len() < scope.nodes.len())
            .into_iter()
            .chain([&scope.nodes]);
        let mut groups = choices.flat_map(|nodes| self.desk.rules.islands(nodes, offers));
        let plan = groups
            .find_map(|nodes| self.place(&Scope { nodes, ..scope.clone() }, offers, horizon))?;
        Some((plan, scope.partition))
    }

    fn place(&self, scope: &Scope, offers: &[Offer], horizon: Horizon) -> Option<Plan> {
        let attempt = |node_count| {
            let demand = self.demand(node_count);
            placement::place(&demand, &vec![scope.clone(); demand.parts.len()], offers, horizon)
                .ok()
        };
        let mut plan = attempt(None)?;
        match &self.step.layout {
            &Layout::PerNode { each, least, most } if horizon == Horizon::Now && least < most => {
                let most = most.min(scope.nodes.len() as u32).min(muster_job::MAX_RANKS / each);
                let counts =
                    Vec::from_iter(least..=most.max(least).min(self.most_nodes(each).max(least)));
                let fitting = counts.partition_point(|&count| attempt(Some(count)).is_some());
                plan = attempt(Some(counts[fitting - 1]))?;
            }
            Layout::Geometry(groups) => {
                let placed = largest_first(groups).into_iter().zip(&plan.turns);
                let ranks = placed.flat_map(|(group, &(node, _))| {
                    group.iter().map(move |&rank| (rank, (node, 1)))
                });
                plan.turns = BTreeMap::from_iter(ranks).into_values().collect();
            }
            _ => {}
        }
        Some(plan)
    }

    /// How many nodes the class, the caps and the pool's resources let one job have, with `each` ranks on every one.
    fn most_nodes(&self, each: u32) -> u32 {
        let class = self.step.class.as_ref().and_then(|name| self.desk.batch.classes.get(name));
        let caps = self.desk.rules.definition.queueing.caps_of(&self.caller.name);
        let slots = class
            .and_then(|it| it.max_slots)
            .into_iter()
            .chain(caps.slots)
            .min()
            .unwrap_or(u32::MAX);
        let floating = self.desk.rules.definition.queueing.resources.iter();
        let by_resources = floating
            .filter_map(|(name, all)| all.checked_div(consumed(self.step, name, each.into())));
        by_resources
            .map(|count| u32::try_from(count).unwrap_or(u32::MAX))
            .chain(caps.gpus.and_then(|gpus| gpus.checked_div(self.step.gpus)))
            .fold(slots / each.saturating_mul(self.step.threads.unwrap_or(1)), u32::min)
    }

    /// Without `node_count` it has as few nodes as will do.
    fn demand(&self, node_count: Option<u32>) -> Demand {
        let step = self.step;
        let on_one_node = |ranks| Part { nodes: Some(1), ..Part::of(ranks) };
        let parts = match step.layout {
            Layout::Serial => vec![Part::of(1)],
            Layout::Loose { ranks } => vec![Part::of(ranks)],
            Layout::Even { ranks, nodes } => vec![Part { nodes: Some(nodes), ..Part::of(ranks) }],
            Layout::PerNode { each, least, .. } => {
                vec![Part {
                    nodes: node_count.or(Some(least)),
                    per_node: Some(each),
                    ..Part::default()
                }]
            }
            Layout::Blocks { ranks, size } => (0..ranks)
                .step_by(size as usize)
                .map(|it| on_one_node(size.min(ranks - it)))
                .collect(),
            Layout::Geometry(ref groups) => {
                largest_first(groups).iter().map(|group| on_one_node(group.len() as u32)).collect()
            }
        };
        Demand {
            parts: parts
                .into_iter()
                .map(|it| Part { partition: step.partition.clone(), ..it })
                .collect(),
            parts_apart: matches!(step.layout, Layout::Geometry(_)),
            threads: step.threads,
            memory_bytes: step.memory_bytes.filter(|_| step.node_memory_bytes.is_none()),
            node_memory_bytes: step.node_memory_bytes,
            gpus: step.gpus,
            exclusive: step.exclusive,
            ..Demand::default()
        }
    }

    /// What follows a node's name, of its room.
    pub fn describe(&self, offer: &Offer) -> String {
        placement::describe(offer, &self.demand(None), Horizon::Now)
    }

    /// What it needs, in a few words.
    pub fn need(&self) -> String {
        counted(self.step.layout.least_ranks() * u64::from(self.step.threads.unwrap_or(1)), "slot")
    }

    fn traits<'b>(&'b self, offer: &'b Offer<'b>, horizon: Horizon) -> NodeTraits<'b> {
        NodeTraits { desk: self.desk, offer, horizon }
    }
}

impl Desk {
    /// The first that a job of `caller`'s would run into on `node`, if it started now.
    pub(in crate::desk) fn reservation_against(
        &self,
        node: &str,
        caller: &Caller,
        limit_seconds: Option<u64>,
    ) -> Option<&Reservation> {
        let now_ms = self.clock.wall_ms;
        let end_ms =
            limit_seconds.map_or(u64::MAX, |it| now_ms.saturating_add(it.saturating_mul(1000)));
        self.rules.definition.queueing.reservations.iter().find(|it| {
            let covers = it.nodes.is_empty()
                || it.nodes.binary_search_by(|it| it.as_str().cmp(node)).is_ok();
            covers && now_ms < it.until_ms && it.from_ms <= end_ms && !it.access.names(caller)
        })
    }
}

/// How much of a resource `ranks` of a step take on one node.
pub fn consumed(step: &Step, name: &str, ranks: u64) -> u64 {
    let amount = |amounts: &BTreeMap<String, u64>| amounts.get(name).copied().unwrap_or(0);
    amount(&step.resources).saturating_mul(ranks).saturating_add(amount(&step.node_resources))
}

/// A small group must not take the only node that a large one fits on.
fn largest_first(groups: &[Vec<u32>]) -> Vec<&Vec<u32>> {
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}
