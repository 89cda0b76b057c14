//! Which algorithm serves a call. Every rank makes the same choice, from what all of them know.

use super::blocks::Blocks;
use super::team::Team;
use super::{direct, doubling, hub, relay, ring, tree};
use crate::reducer::Reducer;
use crate::region::Region;

/// Up to this length, the number of steps matters more than the bytes.
const SHORT_BYTES: usize = 512;

/// From this length of each rank's share, the bytes matter more than the number of steps.
const LONG_SHARE_BYTES: usize = 16 << 10;

/// A long reduction goes in rounds with shares of this length, so that a sum is still in the cache
/// when it is passed on, and scratch stays small.
const ROUND_SHARE_BYTES: usize = 128 << 10;

fn is_long(team: &Team<'_>, bytes: usize) -> bool {
    team.size > 1 && bytes >= team.size * LONG_SHARE_BYTES
}

/// The parts of a long reduction, round by round.
fn rounds(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    bytes: usize,
) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
    let round_bytes = team.size * ROUND_SHARE_BYTES.next_multiple_of(reducer.unit_bytes());
    (0..bytes).step_by(round_bytes).map(move |start| start..bytes.min(start + round_bytes))
}

pub async fn barrier(team: &Team<'_>) {
    match team.size {
        1 => {}
        2 => team.send_receive(1 - team.rank, &Region::EMPTY, 1 - team.rank, &Region::EMPTY).await,
        _ => hub::allreduce(team, None, &Region::EMPTY, &Region::EMPTY).await,
    }
}

pub async fn broadcast(team: &Team<'_>, data: &Region, root: usize) {
    if team.size <= 4 || !is_long(team, data.len()) {
        return tree::broadcast(team, data, root).await;
    }
    let shares = Blocks::shares(data, team.size, 64);
    direct::scatter(
        team,
        &shares,
        (team.rank != root).then(|| shares.get(team.rank)).as_ref(),
        root,
    )
    .await;
    ring::allgather(team, &shares, Some(root)).await;
}

/// With no `data`, the rank's own block is in place.
pub async fn allgather(team: &Team<'_>, data: Option<&Region>, blocks: &Blocks) {
    let own = blocks.get(team.rank);
    if let Some(data) = data {
        team.copy(data, &own);
    }
    if team.size <= hub::RADIX {
        direct::exchange(team, |_| own.clone(), blocks).await;
    } else if is_long(team, blocks.total_bytes()) {
        ring::allgather(team, blocks, None).await;
    } else {
        doubling::allgather(team, blocks).await;
    }
}

/// With no `data`, each block is sent from the room that its answer goes to.
pub async fn alltoall(team: &Team<'_>, data: Option<&Blocks>, rooms: &Blocks) {
    let Some(data) = data else { return direct::swap(team, rooms).await };
    team.copy(&data.get(team.rank), &rooms.get(team.rank));
    direct::exchange(team, |rank| data.get(rank), rooms).await;
}

pub async fn allreduce(team: &Team<'_>, reducer: &Reducer<'_>, input: &Region, output: &Region) {
    if reducer.commutes() && is_long(team, output.len()) {
        Box::pin(allreduce_long(team, reducer, input, output)).await;
    } else if team.size > 2 && output.len() <= SHORT_BYTES {
        hub::allreduce(team, Some(reducer), input, output).await;
    } else {
        doubling::allreduce(team, reducer, input, output).await;
    }
}

async fn allreduce_long(team: &Team<'_>, reducer: &Reducer<'_>, input: &Region, output: &Region) {
    for round in rounds(team, reducer, output.len()) {
        let [inputs, sums] = [input, output].map(|whole| {
            Blocks::shares(&whole.slice(round.clone()), team.size, reducer.unit_bytes())
        });
        if let Reducer::Kernel(kernel) = *reducer {
            relay::allreduce(team, kernel, &inputs, &sums).await;
        } else {
            ring::reduce_scatter(team, reducer, &inputs, |block| sums.get(block)).await;
            ring::allgather(team, &sums, None).await;
        }
    }
}

/// Only the root has an `output`.
pub async fn reduce(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    input: &Region,
    output: Option<&Region>,
    root: usize,
) {
    if reducer.commutes() && team.size > 2 && is_long(team, input.len()) {
        Box::pin(reduce_long(team, reducer, input, output, root)).await;
    } else if reducer.commutes() || root == 0 {
        tree::reduce(team, reducer, input, output, root).await;
    } else {
        // Rank order is the order round the ring from rank 0.
        let sum = (team.rank == 0).then(|| Region::scratch(input.len()));
        tree::reduce(team, reducer, input, sum.as_ref(), 0).await;
        match (sum, output) {
            (Some(sum), _) => team.send(root, &sum).await,
            (None, Some(output)) => team.receive(0, output).await,
            (None, None) => {}
        }
    }
}

async fn reduce_long(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    input: &Region,
    output: Option<&Region>,
    root: usize,
) {
    for round in rounds(team, reducer, input.len()) {
        let room = output
            .map_or_else(|| Region::scratch(round.len()), |output| output.slice(round.clone()));
        let [inputs, sums] = [input.slice(round), room]
            .map(|whole| Blocks::shares(&whole, team.size, reducer.unit_bytes()));
        ring::reduce_scatter(team, reducer, &inputs, |block| sums.get(block)).await;
        direct::gather(team, Some(&sums.get(team.rank)), &sums, root).await;
    }
}

/// `input` holds a block of each of these lengths. `output` may be its start.
pub async fn reduce_scatter(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    input: &Region,
    lengths: &[usize],
    output: &Region,
) {
    let blocks_of = |whole: &Region| Blocks::consecutive(whole, lengths.iter().copied());
    if reducer.commutes() && (team.size == 2 || is_long(team, input.len())) {
        // The last step sends while it writes, so its sum goes straight to `output` only if that is no input.
        let is_in_place = input.is_same(output);
        let own_sum = if is_in_place { Region::scratch(output.len()) } else { output.clone() };
        let sums = |block: usize| {
            if block == team.rank { own_sum.clone() } else { Region::scratch(lengths[block]) }
        };
        ring::reduce_scatter(team, reducer, &blocks_of(input), sums).await;
        return output.copy_from(&own_sum);
    }
    let sum = (team.rank == 0).then(|| Region::scratch(input.len()));
    tree::reduce(team, reducer, input, sum.as_ref(), 0).await;
    direct::scatter(team, &sum.as_ref().map_or(Blocks::NONE, blocks_of), Some(output), 0).await;
}
