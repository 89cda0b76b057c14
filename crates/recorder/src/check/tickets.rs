//! The operations under way, and which of them a request stands for.
//!
//! A handle may stand for several, since libraries have one for all sends that finish at once. The address at which
//! each was handed out tells them apart, unless the program has copied them.

use std::rc::Rc;

use foldhash::HashMap;
use muster_check_steps::{Footprint, Message, TICKET_COUNT};

use super::communicators::Communicator;

const NONE: u32 = u32::MAX;
/// A handle's operations are searched this far for an address.
const MAX_SEARCH: usize = 256;
const NEAR_COUNT: usize = 1024;

/// What starting an operation does.
pub struct Plan {
    pub site: u32,
    /// Unless it is paired with nothing.
    pub message: Option<Message>,
    /// For a receive with a wildcard, whose status must be read.
    pub open: Option<Rc<Communicator>>,
    /// The one that it reads, and the one that it writes.
    pub buffers: [Option<Footprint>; 2],
}

#[derive(Default)]
pub struct Ticket {
    pub open: Option<Rc<Communicator>>,
    /// That of a persistent request.
    pub plan: Option<Rc<Plan>>,
    /// The other half of an exchange.
    pub partner: Option<u32>,
    pub is_active: bool,
    pub may_be_cancelled: bool,
    /// Whether the program knows that it is complete.
    pub is_inspected: bool,
    place: usize,
    next: u32,
}

/// The operations of one handle, oldest first.
#[derive(Clone, Copy)]
struct Chain {
    handle: usize,
    first: u32,
    last: u32,
    /// Whether addresses no longer tell them apart.
    is_muddled: bool,
    /// The first that has been added since they were last all let go.
    fresh: u32,
}

const EMPTY: Chain = Chain { handle: 0, first: NONE, last: NONE, is_muddled: false, fresh: NONE };

pub enum Found {
    Sure(u32),
    /// It stands in for one of the handle's. Those from the second on may be that one, and have not been let go.
    Guess(u32, Vec<u32>),
}

/// A handle's chain is at the place that its bits give, unless another's was there first.
struct Chains {
    near: Vec<Chain>,
    far: HashMap<usize, Chain>,
}

impl Default for Chains {
    fn default() -> Chains {
        Chains { near: vec![EMPTY; NEAR_COUNT], far: HashMap::default() }
    }
}

impl Chains {
    /// It may be empty.
    #[inline(always)]
    fn of(&mut self, handle: usize) -> &mut Chain {
        let near = &mut self.near[(handle ^ handle >> 10 ^ handle >> 20) % NEAR_COUNT];
        let is_free = near.first == NONE;
        if (!is_free && near.handle == handle)
            || (is_free && (self.far.is_empty() || !self.far.contains_key(&handle)))
        {
            near.handle = handle;
            return near;
        }
        far_chain(&mut self.far, handle)
    }

    /// After a chain may have been left empty.
    #[inline(always)]
    fn tidy(&mut self, handle: usize) {
        if !self.far.is_empty() && self.far.get(&handle).is_some_and(|it| it.first == NONE) {
            self.far.remove(&handle);
        }
    }
}

#[inline(never)]
fn far_chain(far: &mut HashMap<usize, Chain>, handle: usize) -> &mut Chain {
    far.entry(handle).or_insert(EMPTY)
}

#[derive(Default)]
pub struct Tickets {
    all: Vec<Ticket>,
    free: Vec<u32>,
    chains: Chains,
}

impl Tickets {
    #[inline(always)]
    pub fn issue(&mut self) -> Option<u32> {
        self.free.pop().or_else(|| {
            let next = Some(self.all.len() as u32).filter(|&it| it < TICKET_COUNT)?;
            self.all.push(Ticket::default());
            Some(next)
        })
    }

    /// It must have no handle, and be as it was issued.
    #[inline(always)]
    pub fn give_back(&mut self, ticket: u32) {
        self.free.push(ticket);
    }

    #[inline(always)]
    pub fn get(&mut self, ticket: u32) -> &mut Ticket {
        &mut self.all[ticket as usize]
    }

    /// Lets a handle stand for it, which MPI has written to `place`.
    #[inline(always)]
    pub fn name(&mut self, ticket: u32, (handle, place): (usize, usize)) {
        let (own, chain) = (&mut self.all[ticket as usize], self.chains.of(handle));
        (own.place, own.next) = (place, NONE);
        match self.all.get_mut(std::mem::replace(&mut chain.last, ticket) as usize) {
            Some(before) => {
                before.next = ticket;
                chain.is_muddled |= before.place == place;
            }
            None => chain.first = ticket,
        }
        if chain.fresh == NONE {
            chain.fresh = ticket;
        }
    }

    /// The one of that handle at `place`. If it `is_done`, the handle no longer stands for it, unless it is persistent.
    #[inline(always)]
    pub fn find(&mut self, handle: usize, place: usize, is_done: bool) -> Option<Found> {
        let chain = self.chains.of(handle);
        let (mut before, mut ticket) = (NONE, chain.first);
        let Some(first) = self.all.get(ticket as usize) else {
            self.chains.tidy(handle);
            return None;
        };
        let mut unsure = None;
        if chain.is_muddled || (first.place != place && first.next != NONE) {
            match search(&self.all, chain, place) {
                Ok(found) => (before, ticket) = found,
                Err(fresh) => unsure = Some(fresh),
            }
        }
        let Ticket { next, ref plan, .. } = self.all[ticket as usize];
        if is_done && plan.is_none() {
            match self.all.get_mut(before as usize) {
                Some(before) => before.next = next,
                None => chain.first = next,
            }
            chain.last = if next == NONE { before } else { chain.last };
            chain.fresh = if chain.fresh == ticket { next } else { chain.fresh };
            chain.is_muddled &= chain.first != NONE;
            self.chains.tidy(handle);
        }
        Some(unsure.map_or(Found::Sure(ticket), |fresh| Found::Guess(ticket, fresh)))
    }

    /// Whether it still stands for any.
    pub fn is_named(&mut self, handle: usize) -> bool {
        let is_named = self.chains.of(handle).first != NONE;
        self.chains.tidy(handle);
        is_named
    }
}

/// Gives the ticket at `place` after the one before it, or else the fresh ones.
#[cold]
fn search(all: &[Ticket], chain: &mut Chain, place: usize) -> Result<(u32, u32), Vec<u32>> {
    let from = |first| {
        let known = |ticket: u32| Some(ticket).filter(|&it| it != NONE);
        std::iter::successors(known(first), move |&it| known(all[it as usize].next))
    };
    let reach = if chain.is_muddled { 0 } else { MAX_SEARCH };
    let mut pairs = from(chain.first).zip(from(chain.first).skip(1)).take(reach);
    pairs.find(|it| all[it.1 as usize].place == place).ok_or_else(|| {
        chain.is_muddled = true;
        from(std::mem::replace(&mut chain.fresh, NONE)).collect()
    })
}
