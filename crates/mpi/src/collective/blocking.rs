//! The blocking collectives, which borrow their buffers only for the call and so are safe.
//!
//! A buffer for all ranks holds an equal block for each, in rank order; the `_varying` forms take a
//! list of blocks instead. `None` for a rank's own data, room or input is MPI's `MPI_IN_PLACE`.
//! On an intercommunicator, data goes to the remote group's ranks and comes from them.

use super::{Parts, Root, Team, select};
use crate::comm::Channel;
use crate::{Buffer, BufferMut, Comm, Op, Result};

fn listed_data<'a>(blocks: &[Buffer<'a>]) -> Parts<Buffer<'a>> {
    Parts::Listed(blocks.to_vec())
}

fn listed_rooms<'a>(blocks: &'a mut [BufferMut<'_>]) -> Parts<BufferMut<'a>> {
    Parts::Listed(blocks.iter_mut().map(BufferMut::reborrow).collect())
}

impl Comm {
    /// Waits until every rank has called it.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.blocking().barrier().map(drop)
    }

    /// The barrier that ends a job.
    pub(crate) fn farewell(&self) -> Result<()> {
        let team = Team::of_all(self, Channel::Farewell, 0);
        team.run(select::farewell(&team))
    }

    /// Gives every rank the root's contents of `buffer`.
    pub fn broadcast<'a>(
        &self,
        buffer: impl Into<BufferMut<'a>>,
        root: impl Into<Root>,
    ) -> Result<()> {
        self.blocking().broadcast(Some(buffer.into()), root.into()).map(drop)
    }

    /// Collects each rank's `data` in the root's `all`, which other ranks need not give.
    pub fn gather(
        &self,
        data: Option<Buffer<'_>>,
        all: Option<BufferMut<'_>>,
        root: impl Into<Root>,
    ) -> Result<()> {
        self.blocking().gather(data, all.map(Parts::Equal), root.into()).map(drop)
    }

    /// [`Self::gather`] with a block of its own for each rank.
    pub fn gather_varying(
        &self,
        data: Option<Buffer<'_>>,
        rooms: Option<&mut [BufferMut<'_>]>,
        root: impl Into<Root>,
    ) -> Result<()> {
        self.blocking().gather(data, rooms.map(listed_rooms), root.into()).map(drop)
    }

    /// Deals the root's `all`, which other ranks need not give, into each rank's `room`.
    pub fn scatter(
        &self,
        all: Option<Buffer<'_>>,
        room: Option<BufferMut<'_>>,
        root: impl Into<Root>,
    ) -> Result<()> {
        self.blocking().scatter(all.map(Parts::Equal), room, root.into()).map(drop)
    }

    /// [`Self::scatter`] with a block of its own for each rank.
    pub fn scatter_varying(
        &self,
        blocks: Option<&[Buffer<'_>]>,
        room: Option<BufferMut<'_>>,
        root: impl Into<Root>,
    ) -> Result<()> {
        self.blocking().scatter(blocks.map(listed_data), room, root.into()).map(drop)
    }

    /// Collects each rank's `data` in every rank's `all`.
    pub fn allgather<'a>(
        &self,
        data: Option<Buffer<'_>>,
        all: impl Into<BufferMut<'a>>,
    ) -> Result<()> {
        self.blocking().allgather(data, Parts::Equal(all.into())).map(drop)
    }

    /// [`Self::allgather`] with a block of its own for each rank.
    pub fn allgather_varying(
        &self,
        data: Option<Buffer<'_>>,
        rooms: &mut [BufferMut<'_>],
    ) -> Result<()> {
        self.blocking().allgather(data, listed_rooms(rooms)).map(drop)
    }

    /// Sends block r of `data` to rank r, and fills block r of `rooms` from it.
    pub fn alltoall<'a>(
        &self,
        data: Option<Buffer<'_>>,
        rooms: impl Into<BufferMut<'a>>,
    ) -> Result<()> {
        self.blocking().alltoall(data.map(Parts::Equal), Parts::Equal(rooms.into())).map(drop)
    }

    /// [`Self::alltoall`] with a block of its own for each rank.
    pub fn alltoall_varying(
        &self,
        data: Option<&[Buffer<'_>]>,
        rooms: &mut [BufferMut<'_>],
    ) -> Result<()> {
        self.blocking().alltoall(data.map(listed_data), listed_rooms(rooms)).map(drop)
    }

    /// Sends `data` to each of the topology's destinations, and fills block n of `rooms` from source n.
    /// In a grid, both are the neighbour below and the neighbour above, for each dimension in turn.
    pub fn neighbour_allgather(&self, data: Buffer<'_>, rooms: Parts<BufferMut<'_>>) -> Result<()> {
        self.blocking().neighbour_allgather(data, rooms).map(drop)
    }

    /// [`Self::neighbour_allgather`], but destination n is sent block n of `data`.
    pub fn neighbour_alltoall(
        &self,
        data: Parts<Buffer<'_>>,
        rooms: Parts<BufferMut<'_>>,
    ) -> Result<()> {
        self.blocking().neighbour_alltoall(data, rooms).map(drop)
    }

    /// Combines all ranks' inputs, element by element, into every rank's output. All get the same bits.
    #[inline]
    pub fn allreduce<'a>(
        &self,
        input: Option<Buffer<'_>>,
        output: impl Into<BufferMut<'a>>,
        op: impl Into<Op<'a>>,
    ) -> Result<()> {
        self.allreduce_buffers(input, output.into(), op.into())
    }

    /// Not generic, so that the library's own uses share one copy.
    fn allreduce_buffers(
        &self,
        input: Option<Buffer<'_>>,
        output: BufferMut<'_>,
        op: Op<'_>,
    ) -> Result<()> {
        self.blocking().allreduce(input, output, op).map(drop)
    }

    /// Combines all ranks' inputs into the root's output, which other ranks need not give.
    pub fn reduce<'a>(
        &self,
        input: Option<Buffer<'a>>,
        output: Option<BufferMut<'a>>,
        op: impl Into<Op<'a>>,
        root: impl Into<Root>,
    ) -> Result<()> {
        self.blocking().reduce(input, output, op.into(), root.into()).map(drop)
    }

    /// Combines all ranks' inputs, and gives rank r the next `counts[r]` elements of the result.
    /// In place, `output` holds the whole input, and the result is at its start.
    pub fn reduce_scatter<'a>(
        &self,
        input: Option<Buffer<'_>>,
        output: impl Into<BufferMut<'a>>,
        counts: &[usize],
        op: impl Into<Op<'a>>,
    ) -> Result<()> {
        self.blocking().reduce_scatter(input, output.into(), counts, op.into()).map(drop)
    }

    /// Gives each rank the combination of the inputs of the ranks up to its own.
    pub fn scan<'a>(
        &self,
        input: Option<Buffer<'_>>,
        output: impl Into<BufferMut<'a>>,
        op: impl Into<Op<'a>>,
    ) -> Result<()> {
        self.blocking().scan(input, output.into(), op.into()).map(drop)
    }

    /// Gives each rank the combination of the inputs of the ranks below it. Rank 0's output is not written.
    pub fn exclusive_scan<'a>(
        &self,
        input: Option<Buffer<'_>>,
        output: impl Into<BufferMut<'a>>,
        op: impl Into<Op<'a>>,
    ) -> Result<()> {
        self.blocking().exclusive_scan(input, output.into(), op.into()).map(drop)
    }
}
