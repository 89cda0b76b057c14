//! Communicators: a group, and a context that keeps its messages apart from all others.

mod contexts;
mod create;
mod point_to_point;

pub(crate) use contexts::{Channel, ContextIds};
pub use point_to_point::SendMode;

use crate::collective::Layout;
use crate::engine::{ANY, Envelope, Route, Selector};
use crate::runtime::Runtime;
use crate::{Group, Rank, Topology};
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
    runtime: Rc<Runtime>,
    group: Group,
    rank: usize,
    own_context: u32,
    contexts: Contexts,
    /// Tags each collective's messages, so that several can be under way.
    collectives_begun: Cell<i32>,
    topology: Option<Topology>,
    layout: OnceCell<Option<Box<Layout>>>,
}

impl Drop for Members {
    fn drop(&mut self) {
        self.runtime.contexts.borrow_mut().release(self.own_context);
    }
}

impl Comm {
    /// One of the first communicators, whose ids agree because every rank makes them in one order.
    pub(crate) fn predefined(runtime: &Rc<Runtime>, first: Peer, size: u32, own: Peer) -> Self {
        let context = runtime.contexts.borrow_mut().allocate();
        Self::new(
            runtime,
            Group::span(first, size as usize, Some(own)),
            Contexts::Same(context),
            None,
        )
    }

    fn new(
        runtime: &Rc<Runtime>,
        group: Group,
        contexts: Contexts,
        topology: Option<Topology>,
    ) -> Self {
        let rank = group.rank().expect("only members make a communicator") as usize;
        let (runtime, own_context) = (Rc::clone(runtime), contexts.of(rank));
        Self(Rc::new(Members {
            runtime,
            group,
            rank,
            own_context,
            contexts,
            collectives_begun: Cell::new(0),
            topology,
            layout: OnceCell::new(),
        }))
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
        &self.0.runtime
    }

    /// Where its ranks are, unless they all share memory.
    #[inline(always)]
    pub(crate) fn layout(&self) -> Option<&Layout> {
        let islands = || self.group().peers().map(|peer| self.runtime().roster.island_of(peer));
        self.0.layout.get_or_init(|| Layout::new(islands()).map(Box::new)).as_deref()
    }

    #[inline(always)]
    pub(crate) fn next_collective_tag(&self) -> i32 {
        let tag = self.0.collectives_begun.get();
        self.0.collectives_begun.set(tag.wrapping_add(1) & i32::MAX);
        tag
    }

    #[inline(always)]
    pub(crate) fn route(&self, channel: Channel, to: usize, tag: i32) -> Route {
        let context = self.0.contexts.of(to) + channel as u32;
        Route {
            to: self.0.group.peer(to),
            envelope: Envelope { context, source: self.rank(), tag },
        }
    }

    #[inline(always)]
    pub(crate) fn selector(&self, channel: Channel, from: Option<usize>, tag: i32) -> Selector {
        let (context, source) =
            (self.0.own_context + channel as u32, from.map_or(ANY, |rank| rank as i32));
        Selector {
            from: from.map(|rank| self.0.group.peer(rank)),
            pattern: Envelope { context, source, tag },
        }
    }
}
