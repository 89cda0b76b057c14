//! Each rank talks to those ⌈p/2⌉, ⌈p/4⌉, ... and 1 places away round the ring. For any p, that takes
//! both the fewest steps and the fewest bytes.
//!
//! Cost for p ranks and n bytes in all: ⌈log₂ p⌉α + nβ(p - 1)/p. A run of shares that wraps round
//! the end of the buffer is one more message.

use super::blocks::Shares;
use super::team::{Team, all};
use crate::reducer::Reducer;
use crate::region::{Region, Side};
use std::ops::Range;

/// One step's distance, and how many shares go that far.
#[derive(Clone, Copy)]
pub struct Step {
    pub distance: usize,
    shares: usize,
}

/// From the longest distance to the shortest.
pub fn steps(ranks: usize) -> impl DoubleEndedIterator<Item = Step> {
    (0..ranks.next_power_of_two().ilog2()).map(move |step| {
        let reach = ranks.div_ceil(1 << step);
        Step { distance: reach.div_ceil(2), shares: reach / 2 }
    })
}

/// `count` ranks round the ring from `first`, as one range or two.
fn arc(team: &Team<'_>, first: usize, count: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let end = first + count;
    [first..end.min(team.size), 0..end.saturating_sub(team.size)]
        .into_iter()
        .filter(|ranks| !ranks.is_empty())
}

pub async fn barrier(team: &Team<'_>) {
    for Step { distance, .. } in steps(team.size).rev() {
        let (to, from) = (team.before(team.rank, distance), team.after(team.rank, distance));
        team.send_receive(to, &Region::EMPTY, from, &Region::EMPTY).await;
    }
}

/// Each rank starts with its own share, and ends with all. A `source` starts with all, and is sent none.
/// `parts` gives the regions that hold the shares of some ranks, cut alike on every rank.
pub async fn allgather<Parts: IntoIterator<Item = Region>>(
    team: &Team<'_>,
    parts: impl Fn(Range<usize>) -> Parts,
    source: Option<usize>,
) {
    for Step { distance, shares } in steps(team.size).rev() {
        let (to, from) = (team.before(team.rank, distance), team.after(team.rank, distance));
        let parts_from =
            |first| arc(team, first, shares).flat_map(&parts).filter(|part| part.len() > 0);
        let mut pending = Vec::new();
        if source != Some(team.rank) {
            pending.extend(parts_from(from).map(|part| team.start_receive(from, &part)));
        }
        if source != Some(to) {
            pending.extend(parts_from(team.rank).map(|part| team.send(to, &part)));
        }
        all(pending).await;
    }
}

/// Leaves the reduction of all ranks' `inputs` for share r in rank r's `sums`, whose other shares
/// hold partial results. The two may be the same. The operation must commute.
pub async fn reduce_scatter(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    inputs: &Shares,
    sums: &Shares,
) {
    // With an odd number of ranks, the first step neither sends nor combines the share in the middle.
    if team.size % 2 == 1 {
        let middle = team.after(team.rank, team.size / 2);
        sums.get(middle).copy_from(&inputs.get(middle));
    }
    let mut held = inputs;
    for Step { distance, shares } in steps(team.size) {
        let (to, from) = (team.after(team.rank, distance), team.before(team.rank, distance));
        let filled_from =
            |first| arc(team, first, shares).filter(|ranks| held.span(ranks.clone()).len() > 0);
        let sending = filled_from(to).map(|ranks| team.send(to, &held.span(ranks))).collect();
        for ranks in filled_from(team.rank) {
            let (own, sum) = (held.span(ranks.clone()), sums.span(ranks));
            team.receive_combined(from, Side::Left, reducer, &own, &sum).await;
        }
        all(sending).await;
        held = sums;
    }
}
