//! The collectives that move data unchanged.
//!
//! A buffer for all ranks holds an equal block for each, in rank order; the `_varying` forms take a
//! list of blocks instead. `None` for a rank's own data or room is MPI's `MPI_IN_PLACE`.

use super::blocks::Blocks;
use super::{Team, select};
use crate::comm::Channel;
use crate::{Buffer, BufferMut, Comm, Rank, Result};

impl Comm {
    /// Waits until every rank has called it.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        let team = self.team();
        team.run(select::barrier(&team))
    }

    /// The barrier that ends a job.
    pub(crate) fn farewell(&self) -> Result<()> {
        let team = Team::of_all(self, Channel::Farewell, 0);
        team.run(select::farewell(&team))
    }

    /// Gives every rank the root's contents of `buffer`.
    pub fn broadcast<'a>(&self, buffer: impl Into<BufferMut<'a>>, root: Rank) -> Result<()> {
        let (root, team) = (self.check_root(root)?, self.team());
        team.run(select::broadcast(&team, &buffer.into().region(), root))
    }

    /// Collects each rank's `data` in the root's `all`, which other ranks need not give.
    pub fn gather(
        &self,
        data: Option<Buffer<'_>>,
        all: Option<BufferMut<'_>>,
        root: Rank,
    ) -> Result<()> {
        let root = self.check_root(root)?;
        self.gather_blocks(
            data,
            self.at_root(root, all)?.map(|all| self.equal_rooms(&all)).transpose()?,
            root,
        )
    }

    /// [`Self::gather`] with a block of its own for each rank.
    pub fn gather_varying(
        &self,
        data: Option<Buffer<'_>>,
        rooms: Option<&mut [BufferMut<'_>]>,
        root: Rank,
    ) -> Result<()> {
        let root = self.check_root(root)?;
        self.gather_blocks(
            data,
            self.at_root(root, rooms)?.map(|rooms| self.listed_rooms(rooms)).transpose()?,
            root,
        )
    }

    /// Deals the root's `all`, which other ranks need not give, into each rank's `room`.
    pub fn scatter(
        &self,
        all: Option<Buffer<'_>>,
        room: Option<BufferMut<'_>>,
        root: Rank,
    ) -> Result<()> {
        let root = self.check_root(root)?;
        self.scatter_blocks(
            self.at_root(root, all)?.map(|all| self.equal_data(all)).transpose()?,
            room,
            root,
        )
    }

    /// [`Self::scatter`] with a block of its own for each rank.
    pub fn scatter_varying(
        &self,
        blocks: Option<&[Buffer<'_>]>,
        room: Option<BufferMut<'_>>,
        root: Rank,
    ) -> Result<()> {
        let root = self.check_root(root)?;
        self.scatter_blocks(
            self.at_root(root, blocks)?.map(|blocks| self.listed_data(blocks)).transpose()?,
            room,
            root,
        )
    }

    /// Collects each rank's `data` in every rank's `all`.
    pub fn allgather<'a>(
        &self,
        data: Option<Buffer<'_>>,
        all: impl Into<BufferMut<'a>>,
    ) -> Result<()> {
        self.allgather_blocks(data, &self.equal_rooms(&all.into())?)
    }

    /// [`Self::allgather`] with a block of its own for each rank.
    pub fn allgather_varying(
        &self,
        data: Option<Buffer<'_>>,
        rooms: &mut [BufferMut<'_>],
    ) -> Result<()> {
        self.allgather_blocks(data, &self.listed_rooms(rooms)?)
    }

    /// Sends block r of `data` to rank r, and fills block r of `rooms` from it.
    pub fn alltoall<'a>(
        &self,
        data: Option<Buffer<'_>>,
        rooms: impl Into<BufferMut<'a>>,
    ) -> Result<()> {
        self.alltoall_blocks(
            data.map(|data| self.equal_data(data)).transpose()?,
            &self.equal_rooms(&rooms.into())?,
        )
    }

    /// [`Self::alltoall`] with a block of its own for each rank.
    pub fn alltoall_varying(
        &self,
        data: Option<&[Buffer<'_>]>,
        rooms: &mut [BufferMut<'_>],
    ) -> Result<()> {
        self.alltoall_blocks(
            data.map(|data| self.listed_data(data)).transpose()?,
            &self.listed_rooms(rooms)?,
        )
    }

    fn gather_blocks(
        &self,
        data: Option<Buffer<'_>>,
        rooms: Option<Blocks>,
        root: usize,
    ) -> Result<()> {
        self.check_in_place(root, &data)?;
        let (team, data) = (self.team().allowing_slack(), data.as_ref().map(Buffer::region));
        team.run(select::gather(&team, data.as_ref(), &rooms.unwrap_or(Blocks::NONE), root))
    }

    fn scatter_blocks(
        &self,
        data: Option<Blocks>,
        room: Option<BufferMut<'_>>,
        root: usize,
    ) -> Result<()> {
        self.check_in_place(root, &room)?;
        let (team, room) = (self.team().allowing_slack(), room.as_ref().map(BufferMut::region));
        team.run(select::scatter(&team, &data.unwrap_or(Blocks::NONE), room.as_ref(), root))
    }

    fn allgather_blocks(&self, data: Option<Buffer<'_>>, rooms: &Blocks) -> Result<()> {
        let (team, data) = (self.team().allowing_slack(), data.as_ref().map(Buffer::region));
        team.run(select::allgather(&team, data.as_ref(), rooms))
    }

    fn alltoall_blocks(&self, data: Option<Blocks>, rooms: &Blocks) -> Result<()> {
        let team = self.team().allowing_slack();
        team.run(select::alltoall(&team, data.as_ref(), rooms))
    }

    fn equal_data(&self, all: Buffer<'_>) -> Result<Blocks> {
        Blocks::equal(all.region(), self.group().len())
    }

    fn equal_rooms(&self, all: &BufferMut<'_>) -> Result<Blocks> {
        Blocks::equal(all.region(), self.group().len())
    }

    fn listed_data(&self, blocks: &[Buffer<'_>]) -> Result<Blocks> {
        Blocks::listed(blocks.iter().map(Buffer::region), self.group().len())
    }

    fn listed_rooms(&self, blocks: &[BufferMut<'_>]) -> Result<Blocks> {
        Blocks::listed(blocks.iter().map(BufferMut::region), self.group().len())
    }
}

/// An allgather in place among any team.
pub(crate) fn gather_all(team: &Team<'_>, all: &BufferMut<'_>) -> Result<()> {
    team.run(select::allgather(team, None, &Blocks::equal(all.region(), team.size)?))
}
