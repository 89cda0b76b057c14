//! What an algorithm sees: its place among the ranks, and transfers that it can await.
//!
//! Algorithms are `async` functions, so one text serves a blocking call, which [`Team::run`] polls
//! on the stack, and a nonblocking one, which can keep the same future on the heap. There is no
//! executor and no waker: a future is polled again whenever a message has moved.

use crate::comm::Channel;
use crate::engine::Fold;
use crate::reducer::Reducer;
use crate::region::{Region, Side};
use crate::runtime::Runtime;
use crate::{Comm, Error, ErrorClass, Result};
use muster_transport::FRAGMENT_UNIT;
use std::cell::Cell;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// The ranks of one collective call.
pub(crate) struct Team<'a> {
    pub rank: usize,
    pub size: usize,
    comm: &'a Comm,
    channel: Channel,
    tag: i32,
    /// The members' ranks in the communicator, unless they are all of it.
    members: Option<&'a [usize]>,
    /// An algorithm goes on after an error, so that the other ranks are not left waiting.
    failure: Cell<Option<Error>>,
}

impl Comm {
    /// The team for this communicator's next collective.
    #[inline(always)]
    pub(crate) fn team(&self) -> Team<'_> {
        Team::of_all(self, Channel::Collective, self.next_collective_tag())
    }
}

impl<'a> Team<'a> {
    #[inline(always)]
    pub fn of_all(comm: &'a Comm, channel: Channel, tag: i32) -> Self {
        let (rank, size) = (comm.rank() as usize, comm.group().len());
        Self { rank, size, comm, channel, tag, members: None, failure: Cell::new(None) }
    }

    pub fn of_members(
        comm: &'a Comm,
        channel: Channel,
        tag: i32,
        members: &'a [usize],
        rank: usize,
    ) -> Self {
        Self {
            rank,
            size: members.len(),
            members: Some(members),
            ..Self::of_all(comm, channel, tag)
        }
    }

    #[inline(always)]
    pub fn comm_rank(&self, member: usize) -> usize {
        self.members.map_or(member, |members| members[member])
    }

    /// The rank `distance` places on, round the ring. `distance` is at most the size.
    #[inline(always)]
    pub fn after(&self, rank: usize, distance: usize) -> usize {
        if rank + distance >= self.size { rank + distance - self.size } else { rank + distance }
    }

    /// The rank `distance` places back, round the ring.
    #[inline(always)]
    pub fn before(&self, rank: usize, distance: usize) -> usize {
        self.after(rank, self.size - distance)
    }

    /// Runs an algorithm to its end.
    #[inline(always)]
    pub fn run(&self, algorithm: impl Future<Output = ()>) -> Result<()> {
        let mut algorithm = pin!(algorithm);
        let mut context = Context::from_waker(Waker::noop());
        self.runtime().wait_until(|| algorithm.as_mut().poll(&mut context).is_ready());
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn send(&self, to: usize, data: &Region) -> Pending<'_> {
        let route = self.comm.route(self.channel, self.comm_rank(to), self.tag);
        Pending {
            team: self,
            transfer: self.runtime().engine().send(route, data, false, self.runtime().site()),
        }
    }

    pub fn receive(&self, from: usize, room: &Region) -> Pending<'_> {
        self.post(from, room, None)
    }

    pub async fn send_receive(&self, to: usize, data: &Region, from: usize, room: &Region) {
        let sending = self.send(to, data);
        self.receive(from, room).await;
        sending.await;
    }

    /// Stores in `out` the combination of `own`, which may be `out`, with a message from `from`.
    pub async fn receive_combined(
        &self,
        from: usize,
        side: Side,
        reducer: &Reducer<'_>,
        own: &Region,
        out: &Region,
    ) {
        match *reducer {
            Reducer::Kernel(kernel) if FRAGMENT_UNIT.is_multiple_of(kernel.element_size()) => {
                self.post(
                    from,
                    out,
                    Some(Box::new(Fold { kernel, own: own.clone(), incoming: side })),
                )
                .await;
            }
            _ => {
                let incoming = Region::scratch(out.len());
                self.receive(from, &incoming).await;
                reducer.combine(out, own, &incoming, side);
            }
        }
    }

    /// A rank's message to itself.
    pub fn copy(&self, data: &Region, room: &Region) {
        if data.len() <= room.len() {
            return room.copy_from(data);
        }
        room.copy_from(&data.slice(0..room.len()));
        self.fail_truncated(self.comm.rank(), data.len(), room.len());
    }

    #[inline(always)]
    fn post(&self, from: usize, room: &Region, fold: Option<Box<Fold>>) -> Pending<'_> {
        let selector = self.comm.selector(self.channel, Some(self.comm_rank(from)), self.tag);
        let transfer =
            self.runtime().engine().receive(selector, room.clone(), fold, self.runtime().site());
        Pending { team: self, transfer: Some(transfer) }
    }

    #[inline(always)]
    fn runtime(&self) -> &Runtime {
        self.comm.runtime()
    }

    #[cold]
    fn fail_truncated(&self, source: i32, sent: usize, room: usize) {
        let message = format_args!(
            "rank {source} sent {sent} bytes where this rank has room for {room}; \
             all ranks must make the same collective call, with counts and datatypes that agree"
        );
        self.failure
            .set(self.failure.take().or_else(|| Some(Error::new(ErrorClass::Truncate, message))));
    }
}

/// A transfer that has started.
#[must_use]
pub(crate) struct Pending<'a> {
    team: &'a Team<'a>,
    transfer: Option<u32>,
}

impl Future for Pending<'_> {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        let Some(id) = self.transfer else { return Poll::Ready(()) };
        if !self.team.runtime().is_over(id) {
            return Poll::Pending;
        }
        self.transfer = None;
        let mut engine = self.team.runtime().engine();
        let transfer = engine.transfer(id);
        if transfer.length > transfer.region.len() {
            self.team.fail_truncated(
                transfer.envelope.source,
                transfer.length,
                transfer.region.len(),
            );
        }
        engine.abandon(id);
        Poll::Ready(())
    }
}

impl Drop for Pending<'_> {
    /// Only a panic in a caller's operation drops a running transfer, which must let go of its buffer.
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(transfer) = self.transfer {
            call_off(self.team.runtime(), transfer);
        }
    }
}

#[cold]
fn call_off(runtime: &Runtime, transfer: u32) {
    runtime.engine().cancel(transfer);
    let _ = runtime.complete(transfer);
}

pub(crate) async fn all(pending: Vec<Pending<'_>>) {
    for transfer in pending {
        transfer.await;
    }
}
