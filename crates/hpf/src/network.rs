//! What the operations need of MPI.

use std::cell::Cell;
use std::rc::Rc;

use crate::{Kind, Result};

/// How [`Network::allreduce`] combines.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Combining {
    Sum,
    Maximum,
}

/// Ranks that no other traffic is mixed with. Data has its kind, so that unlike machines can convert it.
pub trait Network {
    /// The caller's.
    fn rank(&self) -> u32;
    /// How many there are.
    fn size(&self) -> u32;
    /// How often they have agreed on a call. It starts at 0, and is only kept for this crate.
    fn agreements(&self) -> &Cell<u64>;
    /// In place.
    fn allreduce(&self, numbers: &mut [u64], how: Combining) -> Result<()>;
    /// In place, the sums over the ranks up to the caller.
    fn running_sum(&self, numbers: &mut [u64]) -> Result<()>;
    /// In place, one number to each rank and one from each.
    fn alltoall(&self, numbers: &mut [u64]) -> Result<()>;
    /// In place: each rank has filled in its own share.
    fn allgather(&self, kind: Kind, all: &mut [u8]) -> Result<()>;
    /// Starts the receives, and then the sends. `tag` is at most 32,767.
    ///
    /// # Safety
    /// The memory must stay, and be left alone, until the transfers have been waited for.
    unsafe fn start(
        &self,
        kind: Kind,
        tag: u16,
        sends: &[(u32, &[u8])],
        receives: &mut [(u32, &mut [u8])],
    ) -> Result<Transfers>;
}

/// Waits for some.
pub type Transfers = Box<dyn FnOnce() -> Result<()>>;

/// The ranks that hold an array.
pub type Team = Rc<dyn Network>;

impl dyn Network {
    /// Sends and receives, at most one message with each rank. Empty ones do not travel, nor the caller's to itself.
    pub(crate) fn exchange(
        &self,
        kind: Kind,
        mut sends: Vec<(u32, &[u8])>,
        mut receives: Vec<(u32, &mut [u8])>,
    ) -> Result<()> {
        let rank = self.rank();
        let own =
            sends.iter().find(|it| it.0 == rank).zip(receives.iter_mut().find(|it| it.0 == rank));
        own.into_iter().for_each(|(sent, room)| room.1.copy_from_slice(sent.1));
        sends.retain(|it| it.0 != rank && !it.1.is_empty());
        receives.retain(|it| it.0 != rank && !it.1.is_empty());
        // SAFETY: they are waited for at once.
        unsafe { self.start(kind, 0, &sends, &mut receives) }?()
    }

    /// The same for two buffers that hold each rank's elements in turn, so many of each.
    pub(crate) fn exchange_in_turn(
        &self,
        kind: Kind,
        mut sent: &[u8],
        sent_counts: &[usize],
        mut room: &mut [u8],
        received_counts: &[usize],
    ) -> Result<()> {
        let sends = sent_counts
            .iter()
            .map(|count| sent.split_off(..count * kind.bytes()).expect("the counts add up"));
        let receives = received_counts
            .iter()
            .map(|count| room.split_off_mut(..count * kind.bytes()).expect("the counts add up"));
        self.exchange(kind, (0..).zip(sends).collect(), (0..).zip(receives).collect())
    }

    /// How many each rank has for the caller.
    pub(crate) fn swap_counts(&self, counts: &[usize]) -> Result<Vec<usize>> {
        let mut numbers = Vec::from_iter(counts.iter().map(|&count| count as u64));
        self.alltoall(&mut numbers)?;
        Ok(numbers.into_iter().map(|count| count as usize).collect())
    }
}

/// One rank, with no MPI.
#[derive(Default)]
pub struct Alone(Cell<u64>);

impl Network for Alone {
    fn rank(&self) -> u32 {
        0
    }

    fn size(&self) -> u32 {
        1
    }

    fn agreements(&self) -> &Cell<u64> {
        &self.0
    }

    fn allreduce(&self, _: &mut [u64], _: Combining) -> Result<()> {
        Ok(())
    }

    fn running_sum(&self, _: &mut [u64]) -> Result<()> {
        Ok(())
    }

    fn alltoall(&self, _: &mut [u64]) -> Result<()> {
        Ok(())
    }

    fn allgather(&self, _: Kind, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn start(
        &self,
        _: Kind,
        _: u16,
        _: &[(u32, &[u8])],
        _: &mut [(u32, &mut [u8])],
    ) -> Result<Transfers> {
        Ok(Box::new(|| Ok(())))
    }
}

impl Alone {
    /// All plain arrays of a thread are of this one team.
    pub fn team() -> Team {
        thread_local! {
            static TEAM: Team = Rc::new(Alone::default());
        }
        TEAM.with(Rc::clone)
    }
}
