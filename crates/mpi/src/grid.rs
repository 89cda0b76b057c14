//! The arithmetic of Cartesian topologies. Pure.

use crate::error::{check_rank, refuse};
use crate::{ErrorClass, Rank, Result};

/// A grid of ranks in row-major order, each dimension either open or wrapping round.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    lengths: Vec<i32>,
    periodic: Vec<bool>,
    size: Rank,
}

impl Grid {
    /// A grid with these lengths, which wraps round where `periodic` says.
    pub fn new(lengths: &[i32], periodic: &[bool]) -> Result<Self> {
        if lengths.len() != periodic.len() {
            refuse!(
                Dimensions,
                "the grid has {} lengths but {} periods",
                lengths.len(),
                periodic.len()
            );
        }
        if let Some(dimension) = lengths.iter().position(|&length| length < 1) {
            refuse!(
                Dimensions,
                "dimension {dimension} has length {}, but must be at least 1; MPI_Dims_create can choose it",
                lengths[dimension]
            );
        }
        let Some(size) = lengths.iter().try_fold(1, |size: Rank, &length| size.checked_mul(length))
        else {
            refuse!(Dimensions, "a grid of {lengths:?} has more ranks than any communicator");
        };
        Ok(Self { lengths: lengths.to_vec(), periodic: periodic.to_vec(), size })
    }

    /// The length of each dimension.
    pub fn lengths(&self) -> &[i32] {
        &self.lengths
    }

    /// Whether each dimension wraps round.
    pub fn periodic(&self) -> &[bool] {
        &self.periodic
    }

    /// How many ranks it has.
    pub fn size(&self) -> Rank {
        self.size
    }

    /// Where a rank lies.
    pub fn coordinates(&self, rank: Rank) -> Result<Vec<i32>> {
        check_rank(rank, self.size as usize, ErrorClass::Rank, "rank to locate", "grid")?;
        Ok((0..self.lengths.len()).map(|dimension| self.coordinate(rank, dimension)).collect())
    }

    /// The rank at these coordinates, which wrap round in periodic dimensions.
    pub fn rank(&self, coordinates: &[i32]) -> Result<Rank> {
        self.check_count(coordinates.len(), "coordinates")?;
        let mut rank = 0;
        for (dimension, (&coordinate, &length)) in coordinates.iter().zip(&self.lengths).enumerate()
        {
            let Some(wrapped) = self.wrap(dimension, coordinate.into()) else {
                refuse!(
                    Argument,
                    "coordinate {coordinate} is outside dimension {dimension}, which runs from 0 to {} and is not periodic",
                    length - 1
                );
            };
            rank = rank * length + wrapped;
        }
        Ok(rank)
    }

    /// The source and the destination, for `rank`, of a shift by `distance`. Past an open edge there is none.
    pub fn shift(
        &self,
        rank: Rank,
        dimension: i32,
        distance: i32,
    ) -> Result<(Option<Rank>, Option<Rank>)> {
        let Some(dimension) =
            usize::try_from(dimension).ok().filter(|&index| index < self.lengths.len())
        else {
            refuse!(
                Argument,
                "the direction is {dimension}, but the grid has {} dimensions, counted from 0",
                self.lengths.len()
            );
        };
        let neighbour = |distance| self.moved(rank, dimension, distance);
        Ok((neighbour(-i64::from(distance)), neighbour(distance.into())))
    }

    /// The ranks one step below `rank` and one above, for each dimension in turn.
    pub(crate) fn neighbours(&self, rank: Rank) -> Vec<Option<Rank>> {
        let both = |dimension| [-1, 1].map(|distance| self.moved(rank, dimension, distance));
        (0..self.lengths.len()).flat_map(both).collect()
    }

    fn moved(&self, rank: Rank, dimension: usize, distance: i64) -> Option<Rank> {
        let here = self.coordinate(rank, dimension);
        let there = self.wrap(dimension, i64::from(here) + distance)?;
        Some(rank + (there - here) * self.stride(dimension))
    }

    /// The grid of the kept dimensions, and which of the copies of it holds `rank`.
    pub(crate) fn slice(&self, rank: Rank, keep: &[bool]) -> Result<(Self, i32)> {
        self.check_count(keep.len(), "flags")?;
        let (kept, dropped): (Vec<usize>, Vec<usize>) =
            (0..keep.len()).partition(|&dimension| keep[dimension]);
        let (lengths, periodic): (Vec<_>, Vec<_>) =
            kept.iter().map(|&kept| (self.lengths[kept], self.periodic[kept])).unzip();
        let copy = dropped
            .iter()
            .map(|&dimension| self.coordinate(rank, dimension) * self.stride(dimension))
            .sum();
        Ok((Self::new(&lengths, &periodic)?, copy))
    }

    fn check_count(&self, count: usize, things: &str) -> Result<()> {
        if count != self.lengths.len() {
            refuse!(
                Dimensions,
                "{count} {things} were given for a grid of {} dimensions",
                self.lengths.len()
            );
        }
        Ok(())
    }

    fn stride(&self, dimension: usize) -> i32 {
        self.lengths[dimension + 1..].iter().product()
    }

    fn coordinate(&self, rank: Rank, dimension: usize) -> i32 {
        rank / self.stride(dimension) % self.lengths[dimension]
    }

    fn wrap(&self, dimension: usize, coordinate: i64) -> Option<i32> {
        let wrapped = coordinate.rem_euclid(self.lengths[dimension].into());
        (wrapped == coordinate || self.periodic[dimension]).then_some(wrapped as i32)
    }
}

/// Replaces the zeros in `lengths` so that the grid has `ranks` ranks and is as even as can be,
/// longer dimensions first: `MPI_Dims_create`.
pub fn balance_dimensions(ranks: i32, lengths: &mut [i32]) -> Result<()> {
    if ranks < 1 {
        refuse!(Argument, "a grid needs at least 1 rank, not {ranks}");
    }
    let mut rest = ranks;
    for &length in lengths.iter().filter(|&&length| length != 0) {
        if length < 0 || rest % length != 0 {
            refuse!(
                Dimensions,
                "no grid of {ranks} ranks has the lengths {lengths:?}; set those to be chosen to 0"
            );
        }
        rest /= length;
    }
    let free = lengths.iter().filter(|&&length| length == 0).count();
    if free == 0 && rest != 1 {
        refuse!(
            Dimensions,
            "the lengths {lengths:?} do not multiply to {ranks}; set those to be chosen to 0"
        );
    }
    let small_divisors = (1..=rest.isqrt()).filter(|divisor| rest % divisor == 0);
    let mut divisors: Vec<i32> =
        small_divisors.flat_map(|divisor| [divisor, rest / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search = FactorSearch {
        divisors,
        wanted: free,
        chosen: Vec::new(),
        best: Vec::new(),
        best_spread: i32::MAX,
    };
    search.extend(rest);
    let chosen = search.best.into_iter().chain(std::iter::repeat(1));
    lengths
        .iter_mut()
        .filter(|length| **length == 0)
        .zip(chosen)
        .for_each(|(length, factor)| *length = factor);
    Ok(())
}

/// Looks for the falling factors, ones left out, whose largest and smallest are closest.
struct FactorSearch {
    divisors: Vec<i32>,
    wanted: usize,
    chosen: Vec<i32>,
    best: Vec<i32>,
    best_spread: i32,
}

impl FactorSearch {
    fn extend(&mut self, rest: i32) {
        let (largest, last) = (self.chosen.first().copied(), self.chosen.last().copied());
        let places_left = self.wanted - self.chosen.len();
        if rest == 1 {
            let spread =
                largest.unwrap_or(1) - if places_left == 0 { last.unwrap_or(1) } else { 1 };
            // Of two equal spreads, the one whose smallest factors are larger is the more even.
            let by_smallest = self.chosen.iter().rev().cmp(self.best.iter().rev());
            let wins_tie = self.chosen.len().cmp(&self.best.len()).then(by_smallest).is_gt();
            if spread < self.best_spread || (spread == self.best_spread && wins_tie) {
                (self.best, self.best_spread) = (self.chosen.clone(), spread);
            }
            return;
        }
        for index in 1..self.divisors.len() {
            let factor = self.divisors[index];
            if last.is_some_and(|last| factor > last) {
                break;
            }
            let reaches = factor.checked_pow(places_left as u32).is_none_or(|most| most >= rest);
            // No later factor is larger than this one, and of two or more the smallest is at most the root.
            let smallest_at_best = factor.min(if places_left > 1 { rest.isqrt() } else { rest });
            if rest % factor == 0
                && reaches
                && largest.unwrap_or(factor) - smallest_at_best <= self.best_spread
            {
                self.chosen.push(factor);
                self.extend(rest / factor);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn balanced<const N: usize>(ranks: i32, mut lengths: [i32; N]) -> Result<[i32; N]> {
        balance_dimensions(ranks, &mut lengths).map(|()| lengths)
    }

    #[test]
    fn dimensions_come_out_as_even_as_can_be() {
        assert_eq!(balanced(6, [0, 0]).unwrap(), [3, 2]);
        assert_eq!(balanced(7, [0, 0]).unwrap(), [7, 1]);
        assert_eq!(balanced(6, [0, 3, 0]).unwrap(), [2, 3, 1]);
        assert_eq!(balanced(72, [0, 0]).unwrap(), [9, 8]);
        assert_eq!(balanced(360, [0, 0, 0]).unwrap(), [10, 6, 6]);
        assert_eq!(balanced(16, [0; 6]).unwrap(), [2, 2, 2, 2, 1, 1]);
        assert_eq!(balanced(i32::MAX, [0, 0]).unwrap(), [i32::MAX, 1]);
        assert_eq!(balanced(1, []).unwrap(), []);
        assert_eq!(
            balanced(2_095_133_040, [0; 20]).unwrap().iter().product::<i32>(),
            2_095_133_040
        );
    }

    #[test]
    fn lengths_that_cannot_make_the_count_are_refused() {
        for lengths in [[0, 3], [-1, 0], [7, 2]] {
            assert_eq!(balanced(7, lengths).unwrap_err().class(), ErrorClass::Dimensions);
        }
    }

    #[test]
    fn a_shift_wraps_only_in_periodic_dimensions() {
        let grid = Grid::new(&[2, 3], &[false, true]).unwrap();
        assert_eq!(grid.shift(0, 0, 1).unwrap(), (None, Some(3)));
        assert_eq!(grid.shift(3, 1, 1).unwrap(), (Some(5), Some(4)));
        assert_eq!(grid.rank(&[1, -1]).unwrap(), 5);
        assert_eq!(grid.rank(&[2, 0]).unwrap_err().class(), ErrorClass::Argument);
    }
}
