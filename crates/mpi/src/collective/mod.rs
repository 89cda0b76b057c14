//! Collective calls. `moving` and `reducing` check the arguments, `select` picks an algorithm, and
//! each algorithm has its own file, with its cost on top.
//!
//! A communicator that spans islands goes on to `across`, which divides a call into steps within each
//! island, for `select` again, and steps among the islands' leaders, for `between`.

mod across;
mod between;
mod blocks;
mod chain;
mod circulant;
#[cfg(test)]
mod costs;
mod direct;
mod doubling;
mod hub;
mod layout;
mod moving;
mod parcel;
mod post;
mod reducing;
mod relay;
mod ring;
mod seats;
mod select;
mod team;
mod tree;

pub(crate) use layout::Layout;
pub(crate) use moving::gather_all;
pub(crate) use team::Team;

use crate::error::{check_rank, refuse};
use crate::{Comm, ErrorClass, Rank, Result};

impl Comm {
    #[inline]
    fn check_root(&self, root: Rank) -> Result<usize> {
        check_rank(root, self.group().len(), ErrorClass::Root, "root", "communicator")
    }

    /// An argument that only the root needs.
    #[inline]
    fn at_root<T>(&self, root: usize, argument: Option<T>) -> Result<Option<T>> {
        match argument {
            _ if self.rank() as usize != root => Ok(None),
            None => refuse!(Buffer, "the root, rank {root}, must give a buffer for all the data"),
            given => Ok(given),
        }
    }

    /// Checks an argument that only the root may leave out, to work in place.
    #[inline]
    fn check_in_place<T>(&self, root: usize, argument: &Option<T>) -> Result<()> {
        if argument.is_none() && self.rank() as usize != root {
            refuse!(
                Buffer,
                "only the root, rank {root}, may use MPI_IN_PLACE; this rank must give its own buffer"
            );
        }
        Ok(())
    }
}
