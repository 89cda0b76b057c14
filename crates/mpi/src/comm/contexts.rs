//! Context ids. Each member picks the one that it receives in, so making a communicator takes one
//! exchange and no agreement.

use std::collections::BTreeSet;

/// The kinds of traffic in one communicator, as offsets from its id.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    User,
    Collective,
    /// The exchange of `create_from_group`, whose tags are the caller's.
    Subgroup,
    /// The barrier at the end, which must not match a collective that one rank called alone.
    Farewell,
}

const IDS_PER_COMM: u32 = Channel::Farewell as u32 + 1;

/// Hands out ids in rotation, so that a stray message for a freed communicator meets no new one.
#[derive(Default)]
pub(crate) struct ContextIds {
    next: u32,
    in_use: BTreeSet<u32>,
}

impl ContextIds {
    pub fn allocate(&mut self) -> u32 {
        loop {
            let id = self.next;
            self.next = id.wrapping_add(IDS_PER_COMM);
            if self.in_use.insert(id) {
                return id;
            }
        }
    }

    pub fn release(&mut self, id: u32) {
        self.in_use.remove(&id);
    }
}

/// The id that each member receives in.
pub(super) enum Contexts {
    Same(u32),
    Each(Box<[u32]>),
}

impl Contexts {
    pub fn new(ids: Vec<u32>) -> Self {
        if ids.iter().all(|&id| id == ids[0]) { Self::Same(ids[0]) } else { Self::Each(ids.into()) }
    }

    #[inline(always)]
    pub fn of(&self, rank: usize) -> u32 {
        match self {
            Self::Same(id) => *id,
            Self::Each(ids) => ids[rank],
        }
    }
}
