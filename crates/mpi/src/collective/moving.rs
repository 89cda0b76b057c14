//! The collectives that move data unchanged. `None` for a rank's own data or room is MPI's `MPI_IN_PLACE`.

use super::blocks::{Blocks, Parts};
use super::root::Role;
use super::select::aside;
use super::{Begun, Collectives, Root, inter, select};
use crate::region::Region;
use crate::{Buffer, BufferMut};

impl Collectives<'_> {
    /// See [`crate::Comm::barrier`].
    #[inline]
    pub fn barrier(self) -> Begun {
        self.launch(async |team| {
            if team.is_inter() {
                return aside(|| inter::barrier(team)).await;
            }
            select::barrier(team).await;
        })
    }

    /// See [`crate::Comm::broadcast`].
    #[inline]
    pub fn broadcast(self, buffer: Option<BufferMut<'_>>, root: Root) -> Begun {
        let role = self.comm.role(root)?;
        let data = buffer.map_or(Region::EMPTY, |buffer| buffer.region());
        self.launch(async move |team| match role {
            Role::Among(root) => select::broadcast(team, &data, root).await,
            Role::Root => team.send(0, &data).await,
            Role::Facing(root) => aside(|| inter::broadcast(team, &data, root)).await,
            Role::Idle => {}
        })
    }

    /// See [`crate::Comm::gather`].
    pub fn gather(
        self,
        data: Option<Buffer<'_>>,
        rooms: Option<Parts<BufferMut<'_>>>,
        root: Root,
    ) -> Begun {
        let (comm, data) = (self.comm, data.as_ref().map(Buffer::region));
        let role = comm.role(root)?;
        comm.check_own(role, &data)?;
        let rooms = match comm.at_root(root, rooms)? {
            Some(rooms) => Blocks::of_rooms(&rooms, comm.partners())?,
            None => Blocks::NONE,
        };
        self.launch(async move |team| {
            team.allow_slack();
            match (role, data.as_ref()) {
                (Role::Among(root), data) => select::gather(team, data, &rooms, root).await,
                (Role::Root, _) => aside(|| inter::gather(team, &rooms)).await,
                (Role::Facing(root), Some(data)) => team.send(root, data).await,
                _ => {}
            }
        })
    }

    /// See [`crate::Comm::scatter`].
    pub fn scatter(
        self,
        data: Option<Parts<Buffer<'_>>>,
        room: Option<BufferMut<'_>>,
        root: Root,
    ) -> Begun {
        let (comm, room) = (self.comm, room.as_ref().map(BufferMut::region));
        let role = comm.role(root)?;
        comm.check_own(role, &room)?;
        let data = match comm.at_root(root, data)? {
            Some(data) => Blocks::of_data(&data, comm.partners())?,
            None => Blocks::NONE,
        };
        self.launch(async move |team| {
            team.allow_slack();
            match (role, room.as_ref()) {
                (Role::Among(root), room) => select::scatter(team, &data, room, root).await,
                (Role::Root, _) => aside(|| inter::scatter(team, &data)).await,
                (Role::Facing(root), Some(room)) => team.receive(root, room).await,
                _ => {}
            }
        })
    }

    /// See [`crate::Comm::allgather`].
    #[inline]
    pub fn allgather(self, data: Option<Buffer<'_>>, rooms: Parts<BufferMut<'_>>) -> Begun {
        self.comm.check_in_place(&data)?;
        let data = data.as_ref().map(Buffer::region);
        let rooms = Blocks::of_rooms(&rooms, self.comm.partners())?;
        self.launch(async move |team| {
            team.allow_slack();
            match data.as_ref() {
                Some(data) if team.is_inter() => {
                    aside(|| inter::allgather(team, data, &rooms)).await
                }
                data => select::allgather(team, data, &rooms).await,
            }
        })
    }

    /// See [`crate::Comm::alltoall`].
    #[inline]
    pub fn alltoall(self, data: Option<Parts<Buffer<'_>>>, rooms: Parts<BufferMut<'_>>) -> Begun {
        self.comm.check_in_place(&data)?;
        let ranks = self.comm.partners();
        let data = data.map(|data| Blocks::of_data(&data, ranks)).transpose()?;
        let rooms = Blocks::of_rooms(&rooms, ranks)?;
        self.launch(async move |team| {
            team.allow_slack();
            match data.as_ref() {
                Some(data) if team.is_inter() => {
                    aside(|| inter::alltoall(team, data, &rooms)).await
                }
                data => select::alltoall(team, data, &rooms).await,
            }
        })
    }
}
