//! The one way in which elements move between layouts. Each dimension is worked out apart, and a cyclic one
//! for a single period, so planning costs little beside the copying.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::copying::Selection;
use crate::runs::Runs;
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
    if to.size() == 0 || from.size() == 0 {
        return Ok(());
    }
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
    // Ranks that hold copies of one part are sent the same bytes.
    let part_of = |other| to.axes.iter().map(|it| it.place_of(other) * it.step).sum::<u32>();
    let mut sent = BTreeMap::new();
    for other in takers.clone() {
        sent.entry(part_of(other))
            .or_insert_with(|| offered_to(other).gathered(&source.store, kind));
    }
    let givers = partners().filter(|&other| to.is_held_by(rank) && from.is_held_by(other));
    let mut received =
        Vec::from_iter(givers.map(|it| (it, Store::new(wanted_from(it).count() * kind.bytes()))));
    team.exchange(
        kind,
        takers.map(|other| (other, &*sent[&part_of(other)])).collect(),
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
    let period = |it: &Axis| if it.is_in_blocks() { 1 } else { it.block * u64::from(it.ranks) };
    let period = common_multiple(period(own), period(other));
    for (range, counterpart) in pieces {
        let theirs = |it: Range<u64>| {
            it.start - range.start + counterpart..it.end - range.start + counterpart
        };
        let position = |index| own.count_below(index, place) as usize;
        let walk = |span: Range<u64>, take: &mut dyn FnMut(u32, usize, usize)| {
            let mut position = position(span.start);
            for stretch in own.stretches_of(place, span).flat_map(|it| other.stretches(theirs(it)))
            {
                take(stretch.place, position, stretch.length as usize);
                position += stretch.length as usize;
            }
        };
        // Within a span, a side that is in blocks has one owner, so the owners come round with the period.
        let mut spans = vec![range.clone()];
        if own.is_in_blocks() {
            spans = own.stretches_of(place, range.clone()).collect();
        }
        if other.is_in_blocks() {
            let stretches = spans.into_iter().flat_map(|it| other.stretches(theirs(it)));
            let starts = stretches.map(|it| (it.start - counterpart + range.start, it.length));
            spans = starts.map(|(start, length)| start..start + length).collect();
        }
        for Range { mut start, end } in spans {
            if let times @ 2.. = (end - start) / period {
                let mut patterns = BTreeMap::<u32, Runs>::new();
                walk(start..start + period, &mut |place, position, length| {
                    patterns.entry(place).or_default().push(position, length)
                });
                let shift = position(start + period) - position(start);
                for (place, pattern) in patterns {
                    lists[place as usize].push_repeated(&pattern, times as usize, shift);
                }
                start += times * period;
            }
            walk(start..end, &mut |place, position, length| {
                lists[place as usize].push(position, length)
            });
        }
    }
    lists
}

fn common_multiple(one: u64, other: u64) -> u64 {
    let (mut divisor, mut rest) = (one, other);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (one / divisor).saturating_mul(other)
}
