//! Context ids. Each member picks the one that it receives in, so making a communicator takes one
//! exchange and no agreement.

use crate::runtime::Runtime;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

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
    in_use: BTreeSet<u32>,
}

impl ContextIds {
    fn allocate(&mut self) -> u32 {
        loop {
            let id = self.next;
            self.next = id.wrapping_add(IDS_PER_COMM);
            if id != PARENTLESS && self.in_use.insert(id) {
                return id;
            }
        }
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
