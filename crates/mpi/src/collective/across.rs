//! A collective that spans islands, as up to three steps: within each island to the rank that speaks
//! for it, among the speakers, and within each island again. So what all ranks of an island need
//! crosses the network once, and only speakers connect to other islands.
//!
//! Cost: the sum of the steps, which `select` and `between` choose.

use super::blocks::{Blocks, Shares};
use super::layout::{Crews, Layout};
use super::seats::Seats;
use super::team::Team;
use super::{between, circulant, direct, doubling, select, tree};
use crate::EAGER_LIMIT;
use crate::reducer::Reducer;
use crate::region::{Region, Side};
use std::ops::Range;

/// From this mean length, an allgather's blocks go as they lie, each as a message of its own.
const LONG_BLOCK_BYTES: usize = 32 << 10;

pub async fn barrier(team: &Team<'_>, layout: &Layout) {
    meet(team, layout, circulant::barrier).await;
}

/// The speakers meet as ranks of one island do, which connects about 2h pairs of them and not h log h.
pub async fn farewell(team: &Team<'_>, layout: &Layout) {
    meet(team, layout, select::barrier).await;
}

async fn meet(team: &Team<'_>, layout: &Layout, barrier: impl AsyncFnOnce(&Team<'_>)) {
    let seats = Seats::new(team, &layout.islands, 0);
    direct::gather(&seats.crew, None, &Blocks::Even { whole: Region::EMPTY, block_bytes: 0 }, 0)
        .await;
    if let Some(speakers) = seats.speakers() {
        barrier(&speakers).await;
    }
    tree::broadcast(&seats.crew, &Region::EMPTY, 0).await;
}

pub async fn broadcast(team: &Team<'_>, layout: &Layout, data: &Region, root: usize) {
    let seats = Seats::new(team, &layout.islands, root);
    if let Some(speakers) = seats.speakers() {
        between::broadcast(&speakers, data).await;
    }
    select::broadcast(&seats.crew, data, seats.speaker).await;
}

/// Each rank starts with its own block, and ends with all.
pub async fn allgather(team: &Team<'_>, layout: &Layout, blocks: &Blocks) {
    let (islands, total_bytes) = (&layout.islands, blocks.total_bytes());
    let seats = Seats::new(team, islands, 0);
    if total_bytes / team.size >= LONG_BLOCK_BYTES {
        let own = (seats.crew.rank != 0).then(|| blocks.get(team.rank));
        direct::gather(&seats.crew, own.as_ref(), &blocks.of(seats.members), 0).await;
        if let Some(speakers) = seats.speakers() {
            let parts = |crews| islands.ranks_of(crews).iter().map(|&rank| blocks.get(rank));
            circulant::allgather(&speakers, parts, None).await;
        }
        for rank in 0..team.size {
            select::broadcast(&seats.crew, &blocks.get(rank), 0).await;
        }
        return;
    }
    // Short blocks are laid end to end, island after island.
    let (order, staged) = (islands.ranks_of(0..islands.count()), Region::scratch(total_bytes));
    let length_of = |rank| blocks.get(rank).len();
    let lots = Shares::of_lengths(&staged, lot_lengths(islands, length_of));
    let rooms =
        Blocks::consecutive(&lots.get(seats.turn), seats.members.iter().copied().map(length_of));
    direct::gather(&seats.crew, Some(&blocks.get(team.rank)), &rooms, 0).await;
    if let Some(speakers) = seats.speakers() {
        doubling::allgather(
            &speakers,
            &Blocks::Listed((0..speakers.size).map(|crew| lots.get(crew)).collect()),
        )
        .await;
    }
    select::broadcast(&seats.crew, &staged, 0).await;
    let arrived = Shares::of_lengths(&staged, order.iter().copied().map(length_of));
    for (place, &rank) in order.iter().enumerate() {
        blocks.get(rank).copy_from(&arrived.get(place));
    }
}

/// How many bytes the blocks of each crew come to.
fn lot_lengths(crews: &Crews, length_of: impl Fn(usize) -> usize) -> impl Iterator<Item = usize> {
    (0..crews.count())
        .map(move |crew| crews.members(crew).iter().map(|&rank| length_of(rank)).sum())
}

/// The crews whose sums may be combined as wholes.
fn crews_for<'a>(layout: &'a Layout, reducer: &Reducer<'_>) -> &'a Crews {
    if reducer.commutes() { &layout.islands } else { layout.runs() }
}

/// A long reduction goes in rounds, so that islands work on the next while the network carries the
/// last, and scratch stays small. Even an empty one has a round, to show counts that disagree.
fn rounds(
    crews: &Crews,
    reducer: &Reducer<'_>,
    bytes: usize,
) -> impl Iterator<Item = Range<usize>> + use<> {
    select::rounds(crews.count().max(crews.largest()), EAGER_LIMIT, reducer, bytes)
        .chain((bytes == 0).then_some(0..0))
}

/// Gives the crew's speaker the reduction over the crew, in `room` if there is one and it is needed.
async fn crew_sum(
    seats: &Seats<'_>,
    reducer: &Reducer<'_>,
    input: &Region,
    room: Option<&Region>,
) -> Region {
    if seats.crew.size == 1 {
        return input.clone();
    }
    let sum = (seats.crew.rank == seats.speaker)
        .then(|| room.cloned().unwrap_or_else(|| Region::scratch(input.len())));
    select::reduce(&seats.crew, reducer, input, sum.as_ref(), seats.speaker).await;
    sum.unwrap_or(Region::EMPTY)
}

pub async fn allreduce(
    team: &Team<'_>,
    layout: &Layout,
    reducer: &Reducer<'_>,
    input: &Region,
    output: &Region,
) {
    let crews = crews_for(layout, reducer);
    let seats = Seats::new(team, crews, 0);
    for round in rounds(crews, reducer, output.len()) {
        let (input, output) = (input.slice(round.clone()), output.slice(round));
        let sum = crew_sum(&seats, reducer, &input, Some(&output)).await;
        if let Some(speakers) = seats.speakers() {
            between::allreduce(&speakers, reducer, &sum, &output).await;
        }
        select::broadcast(&seats.crew, &output, 0).await;
    }
}

/// Only the root has an `output`.
pub async fn reduce(
    team: &Team<'_>,
    layout: &Layout,
    reducer: &Reducer<'_>,
    input: &Region,
    output: Option<&Region>,
    root: usize,
) {
    // Rank order starts at rank 0, which then passes the result on.
    let (crews, top) = (crews_for(layout, reducer), if reducer.commutes() { root } else { 0 });
    let seats = Seats::new(team, crews, top);
    for round in rounds(crews, reducer, input.len()) {
        let (input, output) =
            (input.slice(round.clone()), output.map(|output| output.slice(round)));
        let total = (team.rank == top)
            .then(|| output.clone().unwrap_or_else(|| Region::scratch(input.len())));
        let sum = crew_sum(&seats, reducer, &input, total.as_ref()).await;
        if let Some(speakers) = seats.speakers() {
            between::reduce(&speakers, reducer, &sum, total.as_ref()).await;
        }
        match (total, output) {
            (Some(total), None) => team.send(root, &total).await,
            (None, Some(output)) => team.receive(top, &output).await,
            _ => {}
        }
    }
}

/// `input` holds a block of each of these lengths. `output` may be its start.
pub async fn reduce_scatter(
    team: &Team<'_>,
    layout: &Layout,
    reducer: &Reducer<'_>,
    input: &Region,
    lengths: &[usize],
    output: &Region,
) {
    let blocks_of = |whole: &Region| Blocks::consecutive(whole, lengths.iter().copied());
    if !reducer.commutes() {
        let sum = (team.rank == 0).then(|| Region::scratch(input.len()));
        reduce(team, layout, reducer, input, sum.as_ref(), 0).await;
        return select::scatter(
            team,
            &sum.as_ref().map_or(Blocks::NONE, blocks_of),
            Some(output),
            0,
        )
        .await;
    }
    let islands = &layout.islands;
    let seats = Seats::new(team, islands, 0);
    let mut sum = crew_sum(&seats, reducer, input, None).await;
    let mut results = Blocks::NONE;
    if let Some(speakers) = seats.speakers() {
        let room = Region::scratch(sum.len());
        if !layout.is_in_order() {
            let (by_rank, order) = (blocks_of(&sum), islands.ranks_of(0..islands.count()));
            let by_island = Shares::of_lengths(&room, order.iter().map(|&rank| lengths[rank]));
            for (place, &rank) in order.iter().enumerate() {
                by_island.get(place).copy_from(&by_rank.get(rank));
            }
            sum = room.clone();
        }
        let lots = Shares::of_lengths(&room, lot_lengths(islands, |rank| lengths[rank]));
        circulant::reduce_scatter(&speakers, reducer, &lots.over(&sum), &lots).await;
        results = Blocks::consecutive(
            &lots.get(seats.turn),
            seats.members.iter().map(|&rank| lengths[rank]),
        );
    }
    direct::scatter(&seats.crew, &results, Some(output), 0).await;
}

/// As [`select::scan`]. The last rank of each run speaks for it, since its own sum is the run's.
pub async fn scan(
    team: &Team<'_>,
    layout: &Layout,
    reducer: &Reducer<'_>,
    sum: &Region,
    below: Option<&Region>,
) {
    let runs = layout.runs();
    let Seats { crew, turn, .. } = Seats::new(team, runs, 0);
    let last = crew.size - 1;
    doubling::scan(&crew, reducer, sum, below).await;
    // The reduction over all earlier runs.
    let earlier = Region::scratch(if turn == 0 { 0 } else { sum.len() });
    if crew.rank == last {
        let speakers: Vec<usize> =
            (0..runs.count()).filter_map(|run| runs.members(run).last().copied()).collect();
        let is_wanted = turn != 0 && (last > 0 || below.is_some());
        between::scan(&team.part(&speakers, turn), reducer, sum, is_wanted.then_some(&earlier))
            .await;
    }
    if turn == 0 {
        return;
    }
    select::broadcast(&crew, &earlier, last).await;
    match below {
        Some(below) if crew.rank == 0 => below.copy_from(&earlier),
        Some(below) => reducer.combine(below, below, &earlier, Side::Left),
        None => {}
    }
    if crew.rank != last {
        reducer.combine(sum, sum, &earlier, Side::Left);
    }
}
