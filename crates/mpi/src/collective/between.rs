//! Which algorithm serves the ranks that speak for their islands. A message between them costs as
//! much as many thousand bytes do. Every rank makes the same choice, and rank 0 is any call's root.

use super::blocks::Shares;
use super::team::Team;
use super::{chain, circulant, doubling, tree};
use crate::EAGER_LIMIT;
use crate::reducer::Reducer;
use crate::region::Region;

/// From this length, sending each byte about once is worth twice the steps.
pub const LONG_BYTES: usize = 64 << 10;

/// Up to this many ranks a tree has two levels, and so sends no more than shares would.
const SHALLOW_TREE_RANKS: usize = 4;

pub async fn broadcast(team: &Team<'_>, data: &Region) {
    if team.size <= SHALLOW_TREE_RANKS || data.len() < LONG_BYTES {
        return tree::broadcast(team, data, 0).await;
    }
    let shares = Shares::even(data, team.size, 64);
    tree::scatter(team, &shares).await;
    circulant::allgather(team, |ranks| [shares.span(ranks)], Some(0)).await;
}

pub async fn allreduce(team: &Team<'_>, reducer: &Reducer<'_>, input: &Region, output: &Region) {
    // Two ranks send as much either way, and shares would only halve their arithmetic.
    let long_bytes = if team.size == 2 { EAGER_LIMIT + 1 } else { LONG_BYTES };
    if !reducer.commutes() || output.len() < long_bytes {
        return doubling::allreduce(team, reducer, input, output).await;
    }
    let sums = reduce_shares(team, reducer, input, output).await;
    circulant::allgather(team, |ranks| [sums.span(ranks)], None).await;
}

/// Only rank 0 has an `output`.
pub async fn reduce(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    input: &Region,
    output: Option<&Region>,
) {
    if !reducer.commutes() || team.size <= SHALLOW_TREE_RANKS || input.len() < LONG_BYTES {
        return tree::reduce(team, reducer, input, output, 0).await;
    }
    let room = output.cloned().unwrap_or_else(|| Region::scratch(input.len()));
    tree::gather(team, &reduce_shares(team, reducer, input, &room).await).await;
}

/// Cuts `room` into shares, and leaves each rank's sum in its own.
async fn reduce_shares(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    input: &Region,
    room: &Region,
) -> Shares {
    let sums = Shares::even(room, team.size, reducer.unit_bytes());
    circulant::reduce_scatter(team, reducer, &sums.over(input), &sums).await;
    sums
}

/// As [`super::select::scan`].
pub async fn scan(team: &Team<'_>, reducer: &Reducer<'_>, sum: &Region, below: Option<&Region>) {
    // Filling the chain then takes no longer than emptying it.
    if sum.len() >= team.size * chain::PIECE_BYTES {
        chain::scan(team, reducer, sum, below).await;
    } else {
        doubling::scan(team, reducer, sum, below).await;
    }
}
