//! Blocks pass from each rank to the next, which is the least traffic that long data allows.
//!
//! Cost for p ranks and n bytes in all: (p - 1)α + nβ(p - 1)/p.

use super::blocks::Blocks;
use super::team::Team;
use crate::reducer::Reducer;
use crate::region::{Region, Side};

/// Each rank starts with its own block, and ends with all. A `source` starts with all, and is sent none.
pub async fn allgather(team: &Team<'_>, blocks: &Blocks, source: Option<usize>) {
    let (next, previous) = (team.after(team.rank, 1), team.before(team.rank, 1));
    for step in 0..team.size - 1 {
        let sending = (source != Some(next))
            .then(|| team.send(next, &blocks.get(team.before(team.rank, step))));
        if source != Some(team.rank) {
            team.receive(previous, &blocks.get(team.before(previous, step))).await;
        }
        if let Some(sending) = sending {
            sending.await;
        }
    }
}

/// Leaves the reduction of all ranks' `inputs` for block r in rank r's `sums`, whose other blocks
/// hold partial results. The two may be the same. The operation must commute.
pub async fn reduce_scatter(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    inputs: &Blocks,
    sums: impl Fn(usize) -> Region,
) {
    let (next, previous) = (team.after(team.rank, 1), team.before(team.rank, 1));
    let mut outgoing = inputs.get(previous);
    for step in 1..team.size {
        let block = team.before(previous, step);
        let (sending, sum) = (team.send(next, &outgoing), sums(block));
        team.receive_combined(previous, Side::Left, reducer, &inputs.get(block), &sum).await;
        sending.await;
        outgoing = sum;
    }
}
