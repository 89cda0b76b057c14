//! Gathers, scatters and all-to-alls across islands. Short blocks go as parcels, by way of the ranks
//! that speak for the islands. For a long one only a label goes that way, and the block follows
//! directly. Its sender decides, so ranks need not know each other's counts.
//!
//! Cost for p ranks on h islands, k on each, and short blocks of n bytes: a gather or scatter takes a
//! binomial tree, ⌈log₂ h⌉α + (p - k)nβ; an all-to-all takes Bruck's routes, ⌈log₂ h⌉(α + kpnβ/2).
//! Long blocks cost what `direct` says, after ⌈log₂ h⌉α.

use super::blocks::Blocks;
use super::circulant::{Step, steps};
use super::layout::{Crews, Layout};
use super::parcel::{self, Parcel};
use super::seats::Seats;
use super::team::{Pending, Team, all};
use super::{direct, tree};
use crate::ErrorClass;
use crate::region::Region;

/// Up to this length, passing a block on towards a root or from one is cheaper than a message of its own.
const ROOTED_PARCEL_BYTES: usize = 8 << 10;

/// The same in an all-to-all, where a leader passes on the blocks of its whole island several times.
const EXCHANGED_PARCEL_BYTES: usize = 1 << 10;

/// About how much a leader may have to hold in an all-to-all. A vast job has shorter parcels.
const HELD_BYTES: usize = 64 << 20;

/// The parcels in the next message from `from`, a rank of the whole team.
async fn receive(team: &Team<'_>, from: usize) -> Vec<Parcel> {
    parcel::unbundle(&team.receive_any_length(from).await, team.size).unwrap_or_else(|| {
        team.fail(ErrorClass::Other, format_args!("rank {from} is in another kind of call"));
        Vec::new()
    })
}

/// Stores a parcel's block, or starts to receive it.
fn open<'a>(team: &'a Team<'_>, parcel: &Parcel, room: &Region) -> Option<Pending<'a>> {
    let Some(block) = &parcel.contents else { return Some(team.start_receive(parcel.from, room)) };
    team.deliver(parcel.from, block, room);
    None
}

/// The rank's parent in the tree of parcels, and its children from the nearest to the farthest. A
/// speaker's island hangs from it, except the root's, which needs no parcels.
fn relatives(seats: &Seats<'_>) -> (Option<usize>, Vec<usize>) {
    let is_abroad = seats.turn != 0;
    let Some(speakers) = seats.speakers() else {
        return (is_abroad.then(|| seats.members[0]), Vec::new());
    };
    let (parent, children) = tree::relatives(&speakers, 0);
    let neighbours = if is_abroad { &seats.members[1..] } else { &[] };
    let children =
        neighbours.iter().copied().chain(children.map(|child| speakers.comm_rank(child)));
    (parent.map(|parent| speakers.comm_rank(parent)), children.collect())
}

/// With no `data`, the root's block is in place.
pub async fn gather(
    team: &Team<'_>,
    layout: &Layout,
    data: Option<&Region>,
    rooms: &Blocks,
    root: usize,
) {
    let seats = Seats::new(team, &layout.islands, root);
    let mut parcels = Vec::new();
    if seats.turn == 0 {
        let rooms = if team.rank == root { rooms.of(seats.members) } else { Blocks::NONE };
        direct::gather(&seats.crew, data, &rooms, seats.speaker).await;
    } else {
        parcels.push(Parcel::new(
            team.rank,
            root,
            data.cloned().unwrap_or(Region::EMPTY),
            ROOTED_PARCEL_BYTES,
        ));
    }
    let (parent, children) = relatives(&seats);
    for child in children {
        parcels.extend(receive(team, child).await);
    }
    if team.rank == root {
        return all(parcels
            .iter()
            .filter_map(|parcel| open(team, parcel, &rooms.get(parcel.from)))
            .collect())
        .await;
    }
    let Some(parent) = parent else { return };
    team.send(parent, &parcel::bundle(&parcels)).await;
    if let (None, Some(data)) = (&parcels[0].contents, data) {
        team.send(root, data).await;
    }
}

/// With no `room`, the root's block stays in place.
pub async fn scatter(
    team: &Team<'_>,
    layout: &Layout,
    data: &Blocks,
    room: Option<&Region>,
    root: usize,
) {
    let islands = &layout.islands;
    let seats = Seats::new(team, islands, root);
    let (parent, children) = relatives(&seats);
    let mut parcels = match parent {
        Some(parent) => receive(team, parent).await,
        None if team.rank != root => Vec::new(),
        None => {
            let home = islands.crew_of(root);
            let abroad = [home + 1..islands.count(), 0..home].map(|crews| islands.ranks_of(crews));
            let wrap = |&rank: &usize| Parcel::new(root, rank, data.get(rank), ROOTED_PARCEL_BYTES);
            abroad.into_iter().flatten().map(wrap).collect()
        }
    };
    let is_roots_to_send = |parcel: &&Parcel| team.rank == root && parcel.contents.is_none();
    let long: Vec<usize> =
        parcels.iter().filter(is_roots_to_send).map(|parcel| parcel.to).collect();
    // The parcels are in the order of the tree, so each branch is the tail of those that are left.
    let mut pending = Vec::new();
    for &child in children.iter().rev() {
        let position = |rank| (islands.turn_of(rank, root), rank);
        let branch = parcels
            .split_off(parcels.partition_point(|parcel| position(parcel.to) < position(child)));
        pending.push(team.send(child, &parcel::bundle(&branch)));
    }
    pending.extend(long.into_iter().map(|rank| team.send(rank, &data.get(rank))));
    if seats.turn == 0 {
        let data = if team.rank == root { data.of(seats.members) } else { Blocks::NONE };
        direct::scatter(&seats.crew, &data, room, seats.speaker).await;
    } else if let (Some(parcel), Some(room)) = (parcels.first(), room) {
        pending.extend(open(team, parcel, room));
    }
    all(pending).await;
}

/// With no `data`, each block is sent from the room that its answer goes to.
pub async fn alltoall(team: &Team<'_>, layout: &Layout, data: Option<&Blocks>, rooms: &Blocks) {
    let (islands, outgoing) = (&layout.islands, data.unwrap_or(rooms));
    let longest_bytes = EXCHANGED_PARCEL_BYTES.min(HELD_BYTES / islands.largest() / team.size);
    let is_near = |rank| islands.crew_of(rank) == islands.crew_of(team.rank);
    let posted = (0..team.size)
        .filter(|&rank| !is_near(rank) && outgoing.get(rank).len() > 0)
        .map(|rank| Parcel::new(team.rank, rank, outgoing.get(rank), longest_bytes));
    let mut awaited: Vec<Region> = (0..team.size)
        .map(|rank| if is_near(rank) { rooms.get(rank) } else { Region::EMPTY })
        .collect();
    for Parcel { from, contents, .. } in sort(team, islands, posted.collect()).await {
        match contents {
            Some(block) => team.deliver(from, &block, &rooms.get(from)),
            None => awaited[from] = rooms.get(from),
        }
    }
    let awaited = Blocks::Listed(awaited);
    let Some(data) = data else { return direct::swap(team, &awaited).await };
    let unsent =
        |rank| Some(data.get(rank)).filter(|block| is_near(rank) || block.len() > longest_bytes);
    direct::exchange(team, |rank| unsent(rank).unwrap_or(Region::EMPTY), &awaited).await;
}

/// Takes every rank's parcels to their receivers, and returns those for this one.
async fn sort(team: &Team<'_>, islands: &Crews, mut parcels: Vec<Parcel>) -> Vec<Parcel> {
    let seats = Seats::new(team, islands, 0);
    let Some(leaders) = seats.speakers() else {
        team.send(seats.members[0], &parcel::bundle(&parcels)).await;
        return receive(team, seats.members[0]).await;
    };
    for &member in &seats.members[1..] {
        parcels.extend(receive(team, member).await);
    }
    for Step { distance, .. } in steps(leaders.size) {
        let is_far = |parcel: &mut Parcel| islands.turn_of(parcel.to, team.rank) >= distance;
        let leaving: Vec<Parcel> = parcels.extract_if(.., is_far).collect();
        let sending =
            leaders.send(leaders.after(leaders.rank, distance), &parcel::bundle(&leaving));
        parcels
            .extend(receive(team, leaders.comm_rank(leaders.before(leaders.rank, distance))).await);
        sending.await;
    }
    parcels.sort_by_key(|parcel| parcel.to);
    let hand_out = |&member: &usize| {
        let own = parcels.split_off(parcels.partition_point(|parcel| parcel.to < member));
        team.send(member, &parcel::bundle(&own))
    };
    all(seats.members[1..].iter().rev().map(hand_out).collect()).await;
    parcels
}
