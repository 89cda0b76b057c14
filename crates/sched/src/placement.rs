//! Chooses nodes for a run: the least loaded that have room, filled one after another.

mod lack;
mod scope;

use std::collections::BTreeMap;

use muster_cluster::Inventory;

use crate::demand::Shape;
use crate::{Demand, JobId, Member, Share, Standing};
pub use lack::{describe, explain};
pub use scope::{Rules, Scope};

/// What is left of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Room {
    pub slots: u32,
    pub memory_bytes: u64,
    pub gpus: u32,
    pub is_empty: bool,
}

impl Room {
    pub fn of(standing: &Standing, inventory: &Inventory) -> Room {
        let Standing { slots, memory_bytes, .. } = *standing;
        Room { slots, memory_bytes, gpus: inventory.gpus.len() as u32, is_empty: true }
    }

    pub fn less<'a>(self, shares: impl IntoIterator<Item = &'a Share>) -> Room {
        shares.into_iter().fold(self, |room, share| Room {
            slots: if share.exclusive { 0 } else { room.slots.saturating_sub(share.slots) },
            memory_bytes: room.memory_bytes.saturating_sub(share.memory_bytes.unwrap_or(0)),
            gpus: room.gpus.saturating_sub(share.gpus),
            is_empty: false,
        })
    }

    /// What is left in both.
    pub fn within(self, other: &Room) -> Room {
        Room {
            slots: self.slots.min(other.slots),
            memory_bytes: self.memory_bytes.min(other.memory_bytes),
            gpus: self.gpus.min(other.gpus),
            is_empty: self.is_empty && other.is_empty,
        }
    }

    pub fn takes(&self, share: &Share) -> bool {
        share.slots.max(1) <= self.slots
            && share.memory_bytes.unwrap_or(0) <= self.memory_bytes
            && share.gpus <= self.gpus
            && (self.is_empty || !share.exclusive)
    }

    /// How many of a demand's ranks fit.
    fn capacity(&self, demand: &Demand, is_exclusive: bool) -> u32 {
        let by_memory = demand.memory_bytes.map_or(u64::MAX, |each| self.memory_bytes / each);
        let by_slots = self.slots / demand.slots_per_rank();
        let is_possible = demand.gpus <= self.gpus
            && demand.node_memory_bytes.unwrap_or(0) <= self.memory_bytes
            && (self.is_empty || !is_exclusive);
        if is_possible { by_memory.min(by_slots.into()) as u32 } else { 0 }
    }
}

/// A node, as placement sees it.
#[derive(Clone)]
pub struct Offer<'a> {
    pub member: &'a Member,
    pub is_reporting: bool,
    pub whole: Room,
    pub free: Room,
    /// Its load average for each processor.
    pub load: f32,
    /// The earlier run that waits for it.
    pub wanted_by: Option<JobId>,
    /// The reservation that keeps a run off it.
    pub reserved_for: Option<String>,
}

/// When a run is to fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Horizon {
    Now,
    /// Once all jobs have ended.
    Emptied,
    /// Once every node is back in service too.
    Ever,
}

impl Offer<'_> {
    pub fn name(&self) -> &str {
        &self.member.profile.endpoint.name
    }

    pub fn is_in_service(&self) -> bool {
        let Standing { drain, sickness, .. } = &self.member.standing;
        self.is_reporting && self.reserved_for.is_none() && drain.is_none() && sickness.is_none()
    }

    /// Whether a run could have `share` of it at once.
    pub fn takes(&self, share: &Share) -> bool {
        self.is_in_service() && self.room(Horizon::Now).takes(share)
    }

    /// Whether it runs the client's release and the program's architecture.
    fn suits(&self, demand: &Demand) -> bool {
        let profile = &self.member.profile;
        (demand.release.is_empty() || profile.release == demand.release)
            && demand.architecture.as_ref().is_none_or(|it| *it == profile.inventory.architecture)
    }

    fn room(&self, horizon: Horizon) -> Room {
        match horizon {
            Horizon::Now if self.wanted_by.is_some() => Room { slots: 0, ..self.free },
            Horizon::Now => self.free,
            _ => self.whole,
        }
    }

    /// Lower is better. A job's ranks count at once, long before the load average shows them.
    fn score(&self, horizon: Horizon) -> u32 {
        let busy = 1.0 - self.free.slots as f32 / self.whole.slots.max(1) as f32;
        // A run that waits must keep wanting the same nodes, which only get emptier.
        let load = if horizon == Horizon::Now { self.load } else { 0.0 };
        // Steps of a twentieth, so that noise does not pick a small node over a large one.
        ((busy + load) * 20.0).round() as u32
    }
}

/// Where a run's ranks go. Nodes are positions among the offers.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Each with how many of the next ranks it runs. One may recur.
    pub turns: Vec<(usize, u32)>,
    pub shares: BTreeMap<usize, Share>,
}

/// Places each part in its scope, or gives the position of one that does not fit.
pub fn place(
    demand: &Demand,
    scopes: &[Scope],
    offers: &[Offer],
    horizon: Horizon,
) -> Result<Plan, usize> {
    let mut plan = Plan::default();
    let mut turns = vec![Vec::new(); scopes.len()];
    // A part that could go anywhere must not take the only node that another can have.
    let mut order = Vec::from_iter(0..scopes.len());
    order.sort_by_key(|&position| scopes[position].nodes.len());
    for position in order {
        let (part, scope) = (&demand.parts[position], &scopes[position]);
        let is_exclusive = demand.exclusive || scope.is_exclusive;
        let mut candidates: Vec<_> = usable(demand, scope, offers, horizon)
            .map(|node| {
                let placed = plan.shares.get(&node).map_or(0, |share| share.ranks);
                let capacity = offers[node].room(horizon).capacity(demand, is_exclusive);
                (
                    node,
                    if demand.parts_apart && placed > 0 {
                        0
                    } else {
                        capacity.saturating_sub(placed)
                    },
                )
            })
            .collect();
        let shape = part.shape();
        if !matches!(shape, Shape::Everywhere(_)) {
            candidates.retain(|&(_, capacity)| capacity > 0);
            candidates.sort_by_cached_key(|&(node, capacity)| {
                (offers[node].score(horizon), std::cmp::Reverse(capacity))
            });
        }
        for (node, ranks) in deal(shape, candidates).ok_or(position)? {
            let share = plan.shares.entry(node).or_default();
            share.ranks += ranks;
            share.slots = share.ranks * demand.slots_per_rank();
            share.memory_bytes = demand
                .memory_bytes
                .map(|each| each * u64::from(share.ranks))
                .or(demand.node_memory_bytes);
            (share.gpus, share.exclusive) = (demand.gpus, share.exclusive || is_exclusive);
            turns[position].push((node, ranks));
        }
    }
    plan.turns = turns.concat();
    Ok(plan)
}

/// The nodes of a scope that could take some of the demand's ranks, if they had room.
fn usable<'a>(
    demand: &'a Demand,
    scope: &'a Scope,
    offers: &'a [Offer],
    horizon: Horizon,
) -> impl Iterator<Item = usize> + 'a {
    scope.nodes.iter().copied().filter(move |&node| {
        let offer = &offers[node];
        let is_open = horizon == Horizon::Ever || offer.is_in_service();
        is_open && offer.suits(demand) && offer.whole.slots > 0
    })
}

/// Deals ranks to nodes, which come best first, each with how many it can take.
fn deal(shape: Shape, mut candidates: Vec<(usize, u32)>) -> Option<Vec<(usize, u32)>> {
    match shape {
        Shape::Loose(mut left) => {
            let take = |(node, capacity): (usize, u32)| {
                let ranks = capacity.min(left);
                left -= ranks;
                (ranks > 0).then_some((node, ranks))
            };
            let turns = candidates.into_iter().map_while(take).collect();
            (left == 0).then_some(turns)
        }
        Shape::Everywhere(each) => {
            let fits = !candidates.is_empty() && candidates.iter().all(|it| it.1 >= each);
            fits.then(|| candidates.into_iter().map(|(node, _)| (node, each)).collect())
        }
        Shape::Fixed(counts) => {
            let mut turns = Vec::new();
            for alike in counts.chunk_by(|first, second| first == second) {
                let fitting = candidates.iter_mut().filter(|(_, capacity)| *capacity >= alike[0]);
                for (node, capacity) in fitting.take(alike.len()) {
                    *capacity = 0;
                    turns.push((*node, alike[0]));
                }
            }
            (turns.len() == counts.len()).then_some(turns)
        }
    }
}
