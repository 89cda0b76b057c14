//! Communicators: a group, and a context that keeps its messages apart from all others.

mod contexts;
mod create;
mod inter;
mod matched;
mod names;
mod partitioned;
mod point_to_point;

pub(crate) use contexts::{Channel, ContextIds, OwnContext};
pub use matched::Message;
pub use partitioned::Partitions;
pub use point_to_point::SendMode;

use crate::collective::Layout;
use crate::conversion::Mix;
use crate::dynamic::Connection;
use crate::engine::{ANY, Envelope, Route, Selector};
use crate::runtime::Runtime;
use crate::{Group, Rank, SendBuffer, Topology};
use contexts::Contexts;
use muster_transport::Peer;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

/// A communicator. Clones are the same communicator; [`Comm::duplicate`] makes a new one.
///
/// In a collective call, every rank must make the same call, and in the same order.
#[derive(Clone)]
pub struct Comm(Rc<Members>);

struct Members {
    own_context: OwnContext,
    group: Group,
    rank: usize,
    /// Those whom ranks name: the group itself, or an intercommunicator's remote group.
    targets: Group,
    /// The id that each target receives in.
    contexts: Contexts,
    /// Only an intercommunicator has one.
    local_half: Option<Comm>,
    /// Tags each collective's messages, so that several can be under way.
    collectives_begun: Cell<i32>,
    /// The same for those with a request, which take the odd tags. MPI wants both kinds in one order,
    /// but other libraries count them apart, and programs have come to rely on that.
    deferred_begun: Cell<i32>,
    topology: Option<Topology>,
    layout: OnceCell<Option<Box<Layout>>>,
    mix: OnceCell<Box<Mix>>,
    send_buffer: OnceCell<SendBuffer>,
    connection: Connection,
    /// Whether it is a window's or a file's, whose messages a service may answer.
    is_librarys: Cell<bool>,
}

/// One group of a communicator, and the id that each of its members receives in.
struct Side {
    group: Group,
    contexts: Contexts,
}

impl Comm {
    /// One of the first communicators, whose ids agree because every rank makes them in one order.
    pub(crate) fn predefined(runtime: &Rc<Runtime>, first: Peer, size: u32, own: Peer) -> Self {
        let context = OwnContext::new(runtime);
        let group = Group::span(first, size as usize, Some(own));
        let side = Side { group, contexts: Contexts::Same(context.id) };
        Self::new(context, side, None, None)
    }

    /// With a `remote` side it is an intercommunicator, and the ids of `local` are those of its half.
    fn new(
        own_context: OwnContext,
        local: Side,
        remote: Option<Side>,
        topology: Option<Topology>,
    ) -> Self {
        let group = local.group.clone();
        let (targets, local_half) = match remote {
            Some(remote) => {
                let id = own_context.id + contexts::LOCAL_OFFSET;
                (
                    remote,
                    Some(Self::new(
                        OwnContext::borrowed(own_context.runtime(), id),
                        local,
                        None,
                        None,
                    )),
                )
            }
            None => (local, None),
        };
        let comm = Self(Rc::new(Members {
            connection: Connection::new(own_context.runtime(), &targets.group),
            own_context,
            rank: group.rank().expect("only members make a communicator") as usize,
            group,
            targets: targets.group,
            contexts: targets.contexts,
            local_half,
            collectives_begun: Cell::new(0),
            deferred_begun: Cell::new(1),
            topology,
            layout: OnceCell::new(),
            mix: OnceCell::new(),
            send_buffer: OnceCell::new(),
            is_librarys: Cell::new(false),
        }));
        comm.runtime().contexts.borrow_mut().enrol(&comm);
        comm.find_mix();
        comm
    }

    pub(crate) fn find_mix(&self) {
        if let Some(mix) = Mix::among(&self.runtime().roster, self.group(), self.targets()) {
            self.0.mix.get_or_init(|| mix);
        }
    }

    /// How its members differ, unless they all store numbers alike.
    #[inline(always)]
    pub(crate) fn mix(&self) -> Option<&Mix> {
        self.0.mix.get().map(Box::as_ref)
    }

    /// The caller's rank.
    #[inline(always)]
    pub fn rank(&self) -> Rank {
        self.0.rank as Rank
    }

    /// How many ranks it has.
    #[inline(always)]
    pub fn size(&self) -> Rank {
        self.0.group.size()
    }

    /// Its members.
    #[inline(always)]
    pub fn group(&self) -> &Group {
        &self.0.group
    }

    /// The other group, if it is an intercommunicator.
    #[inline(always)]
    pub fn remote_group(&self) -> Option<&Group> {
        self.0.local_half.as_ref().map(|_| &self.0.targets)
    }

    /// An intracommunicator of the caller's own group: this one, unless it is an intercommunicator.
    #[inline(always)]
    pub(crate) fn local(&self) -> &Self {
        self.0.local_half.as_ref().unwrap_or(self)
    }

    /// The group whose ranks a send or a receive names.
    #[inline(always)]
    pub fn targets(&self) -> &Group {
        &self.0.targets
    }

    /// The allowance for buffered sends on this communicator alone.
    pub fn send_buffer(&self) -> &SendBuffer {
        self.0.send_buffer.get_or_init(|| SendBuffer::new(self.runtime()))
    }

    /// Whether the two are one communicator, and not merely alike.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// How its ranks are arranged, if at all.
    pub fn topology(&self) -> Option<&Topology> {
        self.0.topology.as_ref()
    }

    #[inline(always)]
    pub(crate) fn runtime(&self) -> &Rc<Runtime> {
        self.0.own_context.runtime()
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.0.connection
    }

    /// Where its ranks are, unless they all share memory.
    #[inline(always)]
    pub(crate) fn layout(&self) -> Option<&Layout> {
        let islands = || self.group().peers().map(|peer| self.runtime().roster.island_of(peer));
        self.0.layout.get_or_init(|| Layout::new(islands()).map(Box::new)).as_deref()
    }

    #[inline(always)]
    pub(crate) fn next_collective_tag(&self) -> i32 {
        take_tag(&self.0.collectives_begun)
    }

    /// What [`Self::next_collective_tag`] will give.
    pub(crate) fn coming_collective_tag(&self) -> i32 {
        self.0.collectives_begun.get()
    }

    /// A duplicate for a window or a file.
    pub(crate) fn duplicate_for_library(&self) -> crate::Result<Self> {
        self.duplicate().inspect(|comm| comm.0.is_librarys.set(true))
    }

    pub(crate) fn is_librarys(&self) -> bool {
        self.0.is_librarys.get()
    }

    pub(crate) fn next_deferred_tag(&self) -> i32 {
        take_tag(&self.0.deferred_begun)
    }

    #[inline(always)]
    pub(crate) fn route(&self, channel: Channel, to: usize, tag: i32) -> Route {
        let context = self.0.contexts.of(to) + channel as u32;
        Route {
            to: self.0.targets.peer(to),
            envelope: Envelope { context, source: self.rank(), tag },
        }
    }

    #[inline(always)]
    pub(crate) fn selector(&self, channel: Channel, from: Option<usize>, tag: i32) -> Selector {
        let (context, source) =
            (self.0.own_context.id + channel as u32, from.map_or(ANY, |rank| rank as i32));
        Selector {
            from: from.map(|rank| self.0.targets.peer(rank)),
            pattern: Envelope { context, source, tag },
        }
    }
}

#[inline(always)]
fn take_tag(next: &Cell<i32>) -> i32 {
    next.replace(next.get().wrapping_add(2) & i32::MAX)
}
