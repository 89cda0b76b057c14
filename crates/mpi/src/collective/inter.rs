//! Collectives between the two groups of an intercommunicator. What a whole group needs crosses once,
//! to its rank 0, and what a group combines is combined before it crosses.
//!
//! Cost: one step between the groups, and a reduction before it or a broadcast after it, as `select` says.
//! Gathers, scatters and all-to-alls cost what `direct` says.

use super::blocks::Blocks;
use super::team::Team;
use super::{direct, select};
use crate::reducer::Reducer;
use crate::region::Region;
use std::iter::empty;

pub async fn barrier(team: &Team<'_>) {
    let home = team.home();
    select::barrier(&home).await;
    if home.rank == 0 {
        team.send_receive(0, &Region::EMPTY, 0, &Region::EMPTY).await;
    }
    select::broadcast(&home, &Region::EMPTY, 0).await;
}

/// For the group that faces the root, which sends to rank 0 of it.
pub async fn broadcast(team: &Team<'_>, room: &Region, root: usize) {
    if team.rank == 0 {
        team.receive(root, room).await;
    }
    select::broadcast(&team.home(), room, 0).await;
}

/// For the root, to which each remote rank sends.
pub async fn gather(team: &Team<'_>, rooms: &Blocks) {
    direct::transfer(team, empty(), by_rank(team, rooms)).await;
}

/// For the root, from which each remote rank receives.
pub async fn scatter(team: &Team<'_>, data: &Blocks) {
    direct::transfer(team, by_rank(team, data), empty()).await;
}

pub async fn allgather(team: &Team<'_>, data: &Region, rooms: &Blocks) {
    let (home, sending) = (team.home(), team.send(0, data));
    if home.rank == 0 {
        gather(team, rooms).await;
    }
    sending.await;
    if let Blocks::Even { whole, .. } = rooms {
        return select::broadcast(&home, whole, 0).await;
    }
    let staged = Region::scratch(rooms.total_bytes());
    let copies = Blocks::consecutive(&staged, by_rank(team, rooms).map(|(_, room)| room.len()));
    if home.rank == 0 {
        by_rank(team, rooms).for_each(|(rank, room)| copies.get(rank).copy_from(&room));
    }
    select::broadcast(&home, &staged, 0).await;
    if home.rank != 0 {
        by_rank(team, rooms).for_each(|(rank, room)| room.copy_from(&copies.get(rank)));
    }
}

/// As in [`direct::exchange`], empty blocks are not sent.
pub async fn alltoall(team: &Team<'_>, data: &Blocks, rooms: &Blocks) {
    let filled = |blocks| by_rank(team, blocks).filter(|(_, block)| block.len() > 0);
    direct::transfer(team, filled(data), filled(rooms)).await;
}

/// For the group that faces the root, which receives from rank 0 of it.
pub async fn reduce(team: &Team<'_>, reducer: &Reducer<'_>, input: &Region, root: usize) {
    if let Some(sum) = sum_at_home(team, reducer, input).await {
        team.send(root, &sum).await;
    }
}

pub async fn allreduce(team: &Team<'_>, reducer: &Reducer<'_>, input: &Region, output: &Region) {
    if let Some(sum) = sum_at_home(team, reducer, input).await {
        team.send_receive(0, &sum, 0, output).await;
    }
    select::broadcast(&team.home(), output, 0).await;
}

/// The remote group's sum holds a block of each of these lengths for the ranks of this one.
pub async fn reduce_scatter(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    input: &Region,
    lengths: &[usize],
    output: &Region,
) {
    let mut results = Blocks::NONE;
    if let Some(sum) = sum_at_home(team, reducer, input).await {
        let theirs = Region::scratch(input.len());
        team.send_receive(0, &sum, 0, &theirs).await;
        results = Blocks::consecutive(&theirs, lengths.iter().copied());
    }
    select::scatter(&team.home(), &results, Some(output), 0).await;
}

/// Gives rank 0 the reduction over its own group.
async fn sum_at_home(team: &Team<'_>, reducer: &Reducer<'_>, input: &Region) -> Option<Region> {
    let sum = (team.rank == 0).then(|| Region::scratch(input.len()));
    select::reduce(&team.home(), reducer, input, sum.as_ref(), 0).await;
    sum
}

fn by_rank(team: &Team<'_>, blocks: &Blocks) -> impl Iterator<Item = (usize, Region)> {
    (0..team.size).map(|rank| (rank, blocks.get(rank)))
}
