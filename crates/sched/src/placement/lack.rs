//! Says what a run that does not fit is missing.

use muster_cluster::{ALL, counted, shown_bytes};

use super::{Horizon, Offer, Scope, usable};
use crate::Demand;
use crate::demand::Shape;

const MOST_NODES_SHOWN: usize = 8;

/// A sentence on the part at `position`, and then a line for each of some nodes.
pub fn explain(
    demand: &Demand,
    position: usize,
    scope: &Scope,
    offers: &[Offer],
    horizon: Horizon,
) -> String {
    let is_whole = demand.exclude.is_empty() && demand.unfit.is_empty();
    if scope.nodes.is_empty() && is_whole && scope.partition != ALL {
        return format!(
            "the partition {} has no node\n  \
             --partition {ALL} or MUSTER_PARTITION={ALL} chooses among all of the pool's",
            scope.partition
        );
    }
    let is_exclusive = demand.exclusive || scope.is_exclusive;
    let capacity = |node: usize| offers[node].room(horizon).capacity(demand, is_exclusive);
    let capacities: Vec<_> = usable(demand, scope, offers, horizon).map(capacity).collect();
    let taking = |ranks: u32| capacities.iter().filter(|&&it| it >= ranks).count() as u64;
    let is_plain = demand.threads.is_none_or(|it| it == 1)
        && (demand.memory_bytes.or(demand.node_memory_bytes), demand.gpus, is_exclusive)
            == (None, 0, false);
    let (need, had) = match demand.parts[position].shape() {
        Shape::Loose(ranks) => {
            let total = capacities.iter().copied().map(u64::from).sum::<u64>();
            match (is_plain, horizon) {
                (true, Horizon::Now) => (counted(ranks, "slot"), format!("{total} free")),
                (true, _) if total == 0 => (counted(ranks, "slot"), "none".to_owned()),
                (true, _) => (counted(ranks, "slot"), format!("only {total}")),
                (false, _) => (counted(ranks, "rank"), format!("room for {total}")),
            }
        }
        Shape::Everywhere(each) => (
            format!("{} on each node", counted(each, "rank")),
            format!("room on {} of {}", taking(each), capacities.len()),
        ),
        Shape::Fixed(counts) => {
            let (nodes, ranks) = (counted(counts.len(), "node"), counted(counts[0], "rank"));
            let need = match counts.len() {
                1 => format!("{nodes} for {ranks}"),
                _ if counts.last() == counts.first() => format!("{nodes} with {ranks} on each"),
                _ => format!("{nodes} with up to {ranks} on each"),
            };
            (need, format!("room on {}", taking(counts[0])))
        }
    };
    let place = match (scope.partition.as_str(), demand.parts[position].only.is_empty()) {
        (_, false) => "the named nodes have".to_owned(),
        (ALL, _) => "the pool has".to_owned(),
        (name, _) => format!("the partition {name} has"),
    };
    let others = if demand.parts.len() > 1 { ", for these ranks and its others" } else { "" };
    let mut text =
        format!("the run needs {need}{}, and {place} {had}{others}", extras(demand, is_exclusive));

    // Those that could help come first.
    let mut nodes = scope.nodes.clone();
    nodes.sort_by_key(|&node| offers[node].is_in_service() && offers[node].suits(demand));
    for &node in nodes.iter().take(MOST_NODES_SHOWN) {
        text +=
            &format!("\n  {} {}", offers[node].name(), describe(&offers[node], demand, horizon));
    }
    if nodes.len() > MOST_NODES_SHOWN {
        text += &format!("\n  `muster nodes` shows the other {}", nodes.len() - MOST_NODES_SHOWN);
    }
    text
}

fn extras(demand: &Demand, is_exclusive: bool) -> String {
    let extras = [
        demand.threads.filter(|&it| it > 1).map(|it| format!("{it} slots for each rank's threads")),
        demand.memory_bytes.map(|it| format!("{} for each rank", shown_bytes(it))),
        (demand.gpus > 0).then(|| format!("{} on each node", counted(demand.gpus, "GPU"))),
        demand.node_memory_bytes.map(|it| format!("{} on each node", shown_bytes(it))),
        is_exclusive.then(|| "nodes to itself".to_owned()),
    ];
    let extras: Vec<_> = extras.into_iter().flatten().collect();
    if extras.is_empty() { String::new() } else { format!(" ({})", extras.join(", ")) }
}

/// What follows a node's name.
pub fn describe(offer: &Offer, demand: &Demand, horizon: Horizon) -> String {
    let (profile, whole, free) = (&offer.member.profile, offer.whole, offer.free);
    if !demand.release.is_empty() && profile.release != demand.release {
        return "runs another release of muster; `muster up` brings it this one".to_owned();
    }
    if let Some(wanted) = demand.architecture.as_ref().filter(|_| !offer.suits(demand)) {
        return format!("is {}, and the program is for {wanted}", profile.inventory.architecture);
    }
    let is_now = horizon == Horizon::Now;
    match (offer.member.standing.obstacle(), &offer.wanted_by) {
        _ if !is_now => {}
        _ if !offer.is_reporting => return "is down".to_owned(),
        (Some(obstacle), _) => return obstacle,
        _ if offer.reserved_for.is_some() => {
            return format!(
                "is reserved for {}",
                offer.reserved_for.as_deref().unwrap_or_default()
            );
        }
        (_, Some(job)) if free.slots > 0 => return format!("is kept for job {job}, which waits"),
        _ => {}
    }
    let part = |free: String, whole| if is_now { format!("{free} of {whole}") } else { whole };
    let mut has = vec![part(free.slots.to_string(), counted(whole.slots, "slot"))];
    if demand.memory_bytes.or(demand.node_memory_bytes).is_some() {
        has.push(part(shown_bytes(free.memory_bytes), shown_bytes(whole.memory_bytes)));
    }
    if demand.gpus > 0 {
        has.push(part(free.gpus.to_string(), counted(whole.gpus, "GPU")));
    }
    format!("has {}{}", has.join(", "), if is_now { " free" } else { "" })
}
