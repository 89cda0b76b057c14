//! The one way in which elements move between layouts. Each dimension is worked out apart, so the cost of
//! planning follows the sum of the extents, and not their product.

use std::ops::Range;

use crate::copying::{Runs, Selection};
use crate::store::Store;
use crate::{Array, Axis, Layout, Result};

/// Where one dimension of the target comes from.
#[derive(Clone)]
pub struct Source {
    pub dimension: usize,
    /// Rising ranges of the target's indices, each with the source's index for its start. Others are left alone.
    pub pieces: Vec<(Range<u64>, u64)>,
}

impl Source {
    pub fn whole(dimension: usize, extent: u64) -> Source {
        Source { dimension, pieces: vec![(0..extent, 0)] }
    }

    pub fn same(layout: &Layout) -> Vec<Source> {
        layout
            .axes
            .iter()
            .enumerate()
            .map(|(dimension, axis)| Source::whole(dimension, axis.extent))
            .collect()
    }
}

pub fn remap(target: &mut Array, source: &Array, sources: &[Source]) -> Result<()> {
    let (team, kind, rank) = (&source.team, source.kind, source.team.rank());
    let (to, from) = (&target.layout, &source.layout);
    let pairs = || sources.iter().zip(&to.axes).map(|(it, to)| (it, to, &from.axes[it.dimension]));
    let wanted = Vec::from_iter(
        pairs().map(|(it, to, from)| sort_out(to, rank, from, it.pieces.iter().cloned())),
    );
    let offered = Vec::from_iter(pairs().map(|(it, to, from)| {
        sort_out(
            from,
            rank,
            to,
            it.pieces
                .iter()
                .map(|(range, start)| (*start..start + range.end - range.start, range.start)),
        )
    }));
    let ((to_strides, to_first), (from_strides, from_first)) =
        (to.strides(rank), from.strides(rank));
    // Of several copies, a rank takes the one that is in line with it.
    let is_partner = |other: &u32| {
        from.spares.iter().all(|it| it.only.is_some() || it.place_of(*other) == it.place_of(rank))
    };
    let partners = || (0..team.size()).filter(|&other| other != rank).filter(is_partner);

    let offered_to = |other| {
        let lists = offered.iter().zip(pairs()).map(|(lists, (it, to, _))| {
            (&lists[to.place_of(other) as usize], from_strides[it.dimension])
        });
        Selection { dimensions: lists.collect(), first: from_first }
    };
    let wanted_from = |other| {
        let lists = wanted
            .iter()
            .zip(pairs())
            .map(|(lists, (_, _, from))| &lists[from.place_of(other) as usize]);
        Selection { dimensions: lists.zip(to_strides.iter().copied()).collect(), first: to_first }
    };

    let takers = partners().filter(|&other| from.is_held_by(rank) && to.is_held_by(other));
    let sent = Vec::from_iter(takers.map(|it| (it, offered_to(it).gathered(&source.store, kind))));
    let givers = partners().filter(|&other| to.is_held_by(rank) && from.is_held_by(other));
    let mut received =
        Vec::from_iter(givers.map(|it| (it, Store::new(wanted_from(it).count() * kind.bytes()))));
    team.exchange(
        kind,
        sent.iter().map(|(other, bytes)| (*other, &**bytes)).collect(),
        received.iter_mut().map(|(other, bytes)| (*other, &mut **bytes)).collect(),
    )?;
    drop(sent);
    for (other, bytes) in received {
        wanted_from(other).scatter(&bytes, kind, &mut target.store);
    }
    if from.is_held_by(rank) && to.is_held_by(rank) {
        offered_to(rank).copy_to(&wanted_from(rank), kind, &source.store, &mut target.store);
    }
    Ok(())
}

/// The rank's positions along `own`, by the places of `other` that have their counterparts.
fn sort_out(
    own: &Axis,
    rank: u32,
    other: &Axis,
    pieces: impl Iterator<Item = (Range<u64>, u64)>,
) -> Vec<Runs> {
    let (place, mut lists) = (own.place_of(rank), vec![Runs::default(); other.ranks as usize]);
    for (range, counterpart) in pieces {
        let (first, mut position) = (range.start, own.count_below(range.start, place) as usize);
        for Range { start, end } in own.stretches_of(place, range) {
            for stretch in other.stretches(start - first + counterpart..end - first + counterpart) {
                lists[stretch.place as usize].push(position, stretch.length as usize);
                position += stretch.length as usize;
            }
        }
    }
    lists
}
