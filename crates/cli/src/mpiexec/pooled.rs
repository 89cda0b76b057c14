//! Gets the nodes of a command that names no hosts from a pool.

use std::iter::successors;

use anyhow::{Error, Result};
use muster_classic::mpiexec::{Command, Group, Room};
use muster_job::Host;
use muster_pool::Pool;
use muster_sched::{Answer, Ask, NodeState, NodeView, Part};

use crate::hosts::{Arrangement, HostFlags};
use crate::launch::stated_universe;
use crate::pool::{self, Booking, Choice, Needs};

const WAY_OUT: &str = "--oversubscribe or MUSTER_POOL=none runs on this machine, outside the pool";

/// The ranks' nodes, and how many ranks run each program.
pub fn arrange(command: &Command, pool: &Pool) -> Result<(Arrangement, Vec<u32>)> {
    book(command, pool).map_err(|error| pool::advise(error, None, Some(WAY_OUT)))
}

fn book(command: &Command, pool: &Pool) -> Result<(Arrangement, Vec<u32>)> {
    let (settings, mut choice) = (HostFlags::default().settings()?, Choice::default());
    let needs_nodes = command.adapts_to_room() || command.skips_this_machine();
    let nodes = if needs_nodes { list_nodes(pool)? } else { Vec::new() };
    if command.skips_this_machine() {
        let names = nodes.iter().map(|node| node.member.profile.endpoint.name.clone());
        let hosts = names.map(|name| Host { user: None, name, slots: None });
        hosts.filter(muster_tree::may_be_here).for_each(|host| choice.leave_out(&host.name));
    }
    let (mut names, mut triples) = (Vec::new(), Vec::new());
    if command.needs_platforms() {
        let machines = pool::visit(pool, &choice, &settings)?;
        triples = machines.platforms(&settings)?.iter().map(|it| it.triple()).collect();
        names = machines.names();
    }
    let booking = Booking {
        pool,
        choice: &choice,
        needs: &Needs { threads: command.cores_per_rank(), ..Needs::default() },
        programs: &Vec::from_iter(command.parts.iter().map(|part| part.program.clone())),
        settings: &settings,
        universe_size: stated_universe(command.universe_size)?,
    };
    let part = |group: &Group| Part {
        ranks: Some(group.counts.iter().sum()).filter(|&ranks| ranks > 0),
        nodes: group.nodes,
        per_node: command.per_host(),
        only: group.only.iter().flatten().map(|&node| names[node].clone()).collect(),
        ..Part::default()
    };

    let (mut tried, mut refusal) = (Vec::new(), None);
    for room in rooms(&nodes, command.cores_per_rank().unwrap_or(1)) {
        let groups = command.groups(room, &triples).map_err(Error::msg)?;
        if groups == tried {
            continue;
        }
        match booking.arrange(groups.iter().map(part).collect()) {
            Ok(arrangement) => return Ok(number(command, &groups, arrangement)),
            Err(error) => match error.downcast_ref() {
                Some(muster_pool::Error::Busy(_) | muster_pool::Error::Refused(_)) => {
                    (tried, refusal) = (groups, Some(error))
                }
                _ => return Err(error),
            },
        }
    }
    Err(refusal.expect("the first room is always tried"))
}

fn list_nodes(pool: &Pool) -> Result<Vec<NodeView>> {
    let mut desk = pool.connect()?;
    let Answer::Nodes(nodes) = desk.ask(&Ask::Nodes)? else { return Err(desk.unexpected().into()) };
    Ok(nodes)
}

/// All that is free, and then less and less: a partition has less, and others may be quicker.
fn rooms(nodes: &[NodeView], slots_per_rank: u32) -> impl Iterator<Item = Room> {
    let capacity = |node: &NodeView| {
        let shares = node.shares.iter().map(|(_, share)| share);
        let taken: u32 = shares.clone().map(|share| share.slots).sum();
        let is_open = node.state == NodeState::Up && !shares.clone().any(|share| share.exclusive);
        if is_open { node.member.standing.slots.saturating_sub(taken) / slots_per_rank } else { 0 }
    };
    let ranks = nodes.iter().map(capacity).fold(0, u32::saturating_add);
    let open = nodes.iter().filter(|node| capacity(node) > 0).count() as u32;
    let down_from = |most: u32| successors(Some(most), |it| it.checked_sub((it / 16).max(1)));
    let narrower = down_from(open).map(move |nodes| Room { ranks, nodes });
    narrower.chain(down_from(ranks).map(|ranks| Room { ranks, nodes: 0 }))
}

fn number(command: &Command, groups: &[Group], placed: Arrangement) -> (Arrangement, Vec<u32>) {
    let (mut turns, mut shares, mut counts) = (placed.shares.into_iter(), Vec::new(), Vec::new());
    for group in groups {
        let (wanted, mut own, mut size) = (group.counts.iter().sum::<u32>(), Vec::new(), 0);
        while (group.counts.is_empty() || size < wanted)
            && let Some(turn) = turns.next()
        {
            size += turn.1;
            own.push(turn);
        }
        counts.extend(group.counts.iter().copied().chain(group.counts.is_empty().then_some(size)));
        shares.extend(command.renumber(own));
    }
    (Arrangement { machines: placed.machines, shares }, counts)
}
