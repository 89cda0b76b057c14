//! Parts of multidimensional arrays: `subarray` and `darray`.

use crate::construct::scaled;
use crate::{Datatype, Error};

/// How a multidimensional array lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last index varies fastest.
    C,
    /// The first index varies fastest.
    Fortran,
}

/// How one dimension of an array is dealt out to the processes along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// It is not divided.
    None,
    /// One block to each process, of this length or else of the least that covers the dimension.
    Block(Option<usize>),
    /// Blocks of this length, or else of one element, to each process in turn.
    Cyclic(Option<usize>),
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// The elements along it in the whole array.
    pub size: usize,
    /// How they are dealt out.
    pub distribution: Distribution,
    /// The processes along it.
    pub processes: usize,
}

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(Error::Argument(format!($($message)*)));
        }
    };
}

impl Dimension {
    /// The block length that makes this a cyclic distribution, as all three kinds are.
    fn block_length(&self, axis: usize) -> Result<usize, Error> {
        let Dimension { size, processes, .. } = *self;
        let length = match self.distribution {
            Distribution::None => {
                require!(
                    processes == 1,
                    "dimension {axis} is not distributed, so it needs 1 process, not {processes}"
                );
                size.max(1)
            }
            Distribution::Block(None) => size.div_ceil(processes).max(1),
            Distribution::Block(Some(length)) => {
                require!(
                    length >= size.div_ceil(processes),
                    "in dimension {axis}, {processes} blocks of {length} do not cover {size} \
                     elements; use longer blocks or MPI_DISTRIBUTE_DFLT_DARG"
                );
                length
            }
            Distribution::Cyclic(length) => length.unwrap_or(1),
        };
        require!(length > 0, "the block length of dimension {axis} is 0; it must be at least 1");
        Ok(length)
    }

    /// The elements of this dimension that the process at `coordinate` along it owns.
    fn share(&self, axis: usize, coordinate: usize, old: &Datatype) -> Result<Datatype, Error> {
        let length = self.block_length(axis)?;
        let first = length.saturating_mul(coordinate).min(self.size);
        let period = length.saturating_mul(self.processes).min(self.size).max(1);
        let left = self.size - first;
        // A last, incomplete round may still hold a whole block.
        let whole = if left >= length { (left - length) / period + 1 } else { 0 };
        let rest = left.saturating_sub(whole.saturating_mul(period));

        let bytes = |elements: usize| scaled(elements, old.extent());
        let blocks = Datatype::strided(bytes(first)?, whole, length, bytes(period)?, old)?;
        if rest == 0 {
            return Ok(blocks);
        }
        Datatype::structure(&[1, rest], &[0, bytes(self.size - rest)?], &[blocks, old.clone()])
    }
}

/// Builds an array from its fastest dimension outwards. `select` gives the chosen elements along
/// one axis, given the type of one of them.
fn nest(
    sizes: &[usize],
    order: Order,
    old: &Datatype,
    select: impl Fn(usize, &Datatype) -> Result<Datatype, Error>,
) -> Result<Datatype, Error> {
    require!(!sizes.is_empty(), "the array has no dimensions; it needs at least one");
    (0..sizes.len()).try_fold(old.clone(), |inner, level| {
        let axis = if order == Order::C { sizes.len() - 1 - level } else { level };
        Datatype::resized(&select(axis, &inner)?, 0, scaled(sizes[axis], inner.extent())?)
    })
}

impl Datatype {
    /// The box of `subsizes` elements at `starts` in an array of `sizes`. Its extent is that of
    /// the whole array.
    pub fn subarray(
        sizes: &[usize],
        subsizes: &[usize],
        starts: &[usize],
        order: Order,
        old: &Datatype,
    ) -> Result<Datatype, Error> {
        require!(
            sizes.len() == subsizes.len() && sizes.len() == starts.len(),
            "there are {} sizes, {} subsizes and {} starts; give one of each for every dimension",
            sizes.len(),
            subsizes.len(),
            starts.len()
        );
        nest(sizes, order, old, |axis, inner| {
            let (size, subsize, start) = (sizes[axis], subsizes[axis], starts[axis]);
            require!(
                subsize <= size && start <= size - subsize,
                "in dimension {axis}, {subsize} elements from index {start} do not fit in the \
                 array's {size}; starts count from 0"
            );
            Datatype::strided(scaled(start, inner.extent())?, 1, subsize, 0, inner)
        })
    }

    /// The part of a distributed array that process `rank` of `ranks` owns. The processes form a
    /// grid in C order, whatever the array's. The extent is that of the whole array.
    pub fn darray(
        ranks: usize,
        rank: usize,
        dimensions: &[Dimension],
        order: Order,
        old: &Datatype,
    ) -> Result<Datatype, Error> {
        require!(rank < ranks, "rank {rank} is not one of {ranks} processes; ranks count from 0");
        let grid: Vec<usize> = dimensions.iter().map(|dimension| dimension.processes).collect();
        require!(
            grid.iter().try_fold(1_usize, |all, &along| all.checked_mul(along)) == Some(ranks),
            "the process grid {grid:?} does not multiply to {ranks} processes; MPI_Dims_create \
             finds one that does"
        );
        let sizes: Vec<usize> = dimensions.iter().map(|dimension| dimension.size).collect();
        nest(&sizes, order, old, |axis, inner| {
            let coordinate = rank / grid[axis + 1..].iter().product::<usize>() % grid[axis];
            dimensions[axis].share(axis, coordinate, inner)
        })
    }
}
