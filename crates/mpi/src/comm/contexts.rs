//! Context ids. Each member picks the one that it receives in, so making a communicator takes one
//! exchange and no agreement.

use super::{Comm, Members};
use crate::runtime::Runtime;
use muster_transport::Peer;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// The kinds of traffic in one communicator, as offsets from its id.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    User,
    Collective,
    /// The exchange of `create_from_group`, whose tags are the caller's.
    Subgroup,
    /// The barrier at the end, which must not match a collective that one rank called alone.
    Farewell,
    /// Between the leaders of two groups that make an intercommunicator.
    Bridge,
    /// The terms that each end of a partitioned transfer states.
    PartitionedSend,
    PartitionedReceive,
}

/// The channels of an intercommunicator's local half lie this far beyond its own.
pub(super) const LOCAL_OFFSET: u32 = 8;
const IDS_PER_COMM: u32 = 2 * LOCAL_OFFSET;

/// Every process receives in this id while it makes a communicator from a bare group.
pub(super) const PARENTLESS: u32 = 0u32.wrapping_sub(IDS_PER_COMM);

/// Hands out ids in rotation, so that a stray message for a freed communicator meets no new one.
#[derive(Default)]
pub(crate) struct ContextIds {
    next: u32,
    /// Each with its communicator, once that is made.
    in_use: BTreeMap<u32, Weak<Members>>,
}

impl ContextIds {
    fn allocate(&mut self) -> u32 {
        loop {
            let id = self.next;
            self.next = id.wrapping_add(IDS_PER_COMM);
            if id != PARENTLESS && !self.in_use.contains_key(&id) {
                self.in_use.insert(id, Weak::new());
                return id;
            }
        }
    }

    pub(super) fn enrol(&mut self, comm: &Comm) {
        if let Some(place) = self.in_use.get_mut(&comm.0.own_context.id) {
            *place = Rc::downgrade(&comm.0);
        }
    }

    pub fn comms(&self) -> impl Iterator<Item = Comm> {
        self.in_use.values().filter_map(Weak::upgrade).map(Comm)
    }

    /// In any of its channels, but for those of an intercommunicator's local half.
    pub fn comm_receiving_in(&self, context: u32) -> Option<Comm> {
        self.in_use.get(&id_of(context))?.upgrade().map(Comm)
    }
}

fn id_of(context: u32) -> u32 {
    context - context % LOCAL_OFFSET
}

impl Channel {
    /// Whether `context` is this channel of some communicator.
    pub fn carries(self, context: u32) -> bool {
        context % LOCAL_OFFSET == self as u32
    }
}

impl Comm {
    /// Whether its messages for `to` go in a channel of the same communicator as `context`.
    pub(crate) fn sends_in(&self, context: u32, to: Peer) -> bool {
        self.targets().rank_of(to).is_some_and(|rank| self.0.contexts.of(rank) == id_of(context))
    }

    /// The first member of each of its groups, with the id that it receives in, if that is known.
    pub(crate) fn firsts(&self) -> impl Iterator<Item = (Peer, u32)> {
        let first = |comm: &Comm| (comm.targets().peer(0), comm.0.contexts.of(0) & !LOCAL_OFFSET);
        let sides = [self, self.local()].into_iter().filter(|comm| comm.targets().len() > 0);
        sides.map(first).filter(|&(_, id)| id != PARENTLESS)
    }
}

/// An id to receive in, which is free again once this is dropped.
pub(crate) struct OwnContext {
    runtime: Rc<Runtime>,
    pub id: u32,
}

impl OwnContext {
    pub fn new(runtime: &Rc<Runtime>) -> Self {
        Self { runtime: runtime.clone(), id: runtime.contexts.borrow_mut().allocate() }
    }

    /// An id that was never allocated, so that dropping it frees nothing.
    pub(super) fn borrowed(runtime: &Rc<Runtime>, id: u32) -> Self {
        Self { runtime: runtime.clone(), id }
    }

    #[inline(always)]
    pub fn runtime(&self) -> &Rc<Runtime> {
        &self.runtime
    }
}

impl Drop for OwnContext {
    fn drop(&mut self) {
        self.runtime.contexts.borrow_mut().in_use.remove(&self.id);
    }
}

/// The id that each member receives in.
pub(super) enum Contexts {
    Same(u32),
    Each(Box<[Cell<u32>]>),
}

impl Contexts {
    pub fn new(ids: Vec<u32>) -> Self {
        if ids.iter().all(|&id| id == ids[0]) {
            Self::Same(ids[0])
        } else {
            Self::Each(ids.into_iter().map(Cell::new).collect())
        }
    }

    /// Ids that [`Self::learn`] will supply.
    pub fn unknown(count: usize) -> Self {
        Self::Each(vec![Cell::new(PARENTLESS); count].into())
    }

    pub fn learn(&self, ids: impl Iterator<Item = u32>) {
        let Self::Each(places) = self else { unreachable!("they were made unknown") };
        places.iter().zip(ids).for_each(|(place, id)| place.set(id));
    }

    #[inline(always)]
    pub fn of(&self, rank: usize) -> u32 {
        match self {
            Self::Same(id) => *id,
            Self::Each(ids) => ids[rank].get(),
        }
    }
}
