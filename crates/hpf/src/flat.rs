//! An array as one row in its element order, of which each rank has a stretch.

use crate::network::Team;
use crate::store::{Elements, Store};
use crate::{Array, Kind, Layout, Result};

pub struct Flat {
    /// A primary one.
    pub layout: Layout,
    /// Rank `r` has the positions from `bounds[r]` to the next.
    pub bounds: Vec<u64>,
    team: Team,
    /// Whether each rank's part is its stretch already.
    is_in_place: bool,
}

impl Flat {
    /// It leaves elements where they are, if the ranks' parts follow each other and are about equal.
    pub fn of(layout: &Layout, team: &Team) -> Flat {
        let (layout, size) = (layout.primary(), team.size());
        let share = layout.size().div_ceil(size.into());
        let first = layout.axes[0];
        let row = layout.axes[1..].iter().map(|axis| axis.extent).product::<u64>();
        let is_in_place = first.ranks == size
            && first.is_in_blocks()
            && (0..size).all(|it| first.count(it) * row <= 2 * share);
        let mut bounds = vec![0];
        for rank in 0..size {
            let end =
                bounds[rank as usize] + if is_in_place { first.count(rank) * row } else { share };
            bounds.push(end.min(layout.size()));
        }
        Flat { layout, bounds, team: team.clone(), is_in_place }
    }

    pub fn own(&self) -> std::ops::Range<u64> {
        let rank = self.team.rank() as usize;
        self.bounds[rank]..self.bounds[rank + 1]
    }

    pub fn own_count(&self) -> usize {
        (self.own().end - self.own().start) as usize
    }

    pub fn elements<'a>(&self, array: &'a Array) -> Result<Elements<'a>> {
        self.flatten(array.elements_in(&self.layout)?, array.kind)
    }

    pub fn flags<'a>(&self, array: &'a Array) -> Result<Elements<'a>> {
        self.flatten(array.flags_in(&self.layout)?, Kind::Bool)
    }

    /// The array that these stretches are, under a layout with the same shape.
    pub fn restore(&self, stretch: Store, kind: Kind, layout: Layout) -> Result<Array> {
        let mut part = stretch;
        if !self.is_in_place {
            let (offered, wanted) = self.counts();
            let mut sorted = Store::new(part.len());
            self.interleave(&wanted, kind, &mut |position, by_rank| {
                sorted[by_rank].copy_from_slice(&part[position])
            });
            part = Store::new(offered.iter().sum::<usize>() * kind.bytes());
            self.team.exchange_in_turn(kind, &sorted, &wanted, &mut part, &offered)?;
        }
        Array::of(&self.team, kind, self.layout.clone(), part).moved_to(layout)
    }

    /// A rank's part is in element order too, so what it has for each other rank lies in one piece.
    pub fn flatten<'a>(&self, part: Elements<'a>, kind: Kind) -> Result<Elements<'a>> {
        if self.is_in_place {
            return Ok(part);
        }
        let (offered, wanted) = self.counts();
        let mut sorted = Store::new(self.own_count() * kind.bytes());
        self.team.exchange_in_turn(kind, &part, &offered, &mut sorted, &wanted)?;
        drop(part);
        let mut stretch = Store::new(sorted.len());
        self.interleave(&wanted, kind, &mut |position, by_rank| {
            stretch[position].copy_from_slice(&sorted[by_rank])
        });
        Ok(Elements::Copied(stretch))
    }

    /// How many of this rank's part lie in each rank's stretch, and of each rank's part in this one's.
    fn counts(&self) -> (Vec<usize>, Vec<usize>) {
        let between =
            |rank, from, to| (self.count_below(rank, to) - self.count_below(rank, from)) as usize;
        let offered =
            self.bounds.windows(2).map(|it| between(self.team.rank(), it[0], it[1])).collect();
        (
            offered,
            (0..self.team.size())
                .map(|rank| between(rank, self.own().start, self.own().end))
                .collect(),
        )
    }

    fn count_below(&self, rank: u32, position: u64) -> u64 {
        let counts = self.layout.counts(rank);
        let (mut inner, mut span, mut sum) =
            (counts.iter().product::<usize>() as u64, self.layout.size(), 0);
        if inner == 0 || position >= span {
            return inner;
        }
        for (axis, count) in self.layout.axes.iter().zip(counts) {
            (inner, span) = (inner / count as u64, span / axis.extent);
            let (index, place) = (position / span % axis.extent, axis.place_of(rank));
            sum += axis.count_below(index, place) * inner;
            if axis.owner(index) != place {
                break;
            }
        }
        sum
    }

    /// Shows `visit` each piece of this rank's stretch, and where it lies once they are sorted by the ranks that hold them.
    fn interleave(
        &self,
        counts: &[usize],
        kind: Kind,
        visit: &mut dyn FnMut(std::ops::Range<usize>, std::ops::Range<usize>),
    ) {
        let starts = counts
            .iter()
            .scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count * kind.bytes())));
        let (mut starts, mut done) = (Vec::from_iter(starts), 0);
        let ((last, outer), mut own) =
            (self.layout.axes.split_last().expect("an array has a dimension"), self.own());
        while !own.is_empty() {
            let (mut row, column, mut rank) =
                (own.start / last.extent, own.start % last.extent, self.layout.first_rank());
            for axis in outer.iter().rev() {
                rank += axis.owner(row % axis.extent) * axis.step;
                row /= axis.extent;
            }
            let end = last.extent.min(column + own.end - own.start);
            for stretch in last.stretches(column..end) {
                let (start, length) = (
                    &mut starts[(rank + stretch.place * last.step) as usize],
                    stretch.length as usize * kind.bytes(),
                );
                visit(done..done + length, *start..*start + length);
                (done, *start) = (done + length, *start + length);
            }
            own.start += end - column;
        }
    }
}
