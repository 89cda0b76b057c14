//! Making the members of a new intercommunicator reachable, when they belong to several jobs.
//!
//! Every other communicator is made from members that have met, so this is the only place where
//! cards change hands.

use super::pairing;
use crate::comm::Channel;
use crate::error::refuse;
use crate::region::Region;
use crate::runtime::Runtime;
use crate::{Buffer, BufferMut, Comm, Group, Rank, Result};
use muster_transport::{CARD_BYTES, Tie};
use std::cell::Cell;

/// Tags of the empty messages between partners.
#[derive(Clone, Copy)]
pub(super) enum Token {
    Greeting = 1,
    Parting,
}

/// What a communicator has to do with other jobs.
pub(crate) struct Connection {
    pub(super) ties: Cell<Vec<Tie>>,
    pub(super) is_to_parent: Cell<bool>,
}

impl Connection {
    pub fn new(runtime: &Runtime, targets: &Group) -> Self {
        let ties = Cell::new(runtime.roster.ties_to(targets.peers()));
        Self { ties, is_to_parent: Cell::new(false) }
    }
}

impl Comm {
    /// Whether it is the one that [`super::Jobs::take_parent`] gave.
    pub fn is_to_parent(&self) -> bool {
        self.connection().is_to_parent.get()
    }

    /// To be called by all members of a new intercommunicator. The leaders talk through `exchange`.
    pub(crate) fn introduce(
        &self,
        leader: usize,
        exchange: &mut dyn FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let (runtime, local) = (self.runtime(), self.local());
        let everyone = || self.group().peers().chain(self.targets().peers());
        if !everyone().any(|peer| runtime.roster.is_foreign(peer)) {
            return Ok(());
        }
        let are_far = !everyone().all(|peer| runtime.roster.is_job_on_this_machine(peer));
        let card = runtime.engine().endpoint.card(are_far);
        let mut card = card
            .unwrap_or_else(|error| {
                runtime
                    .engine()
                    .endpoint
                    .abort(&format!("cannot take calls from another job: {error}"))
            })
            .into_bytes();
        card.push(b'\n');
        card.resize(CARD_BYTES, 0);

        let is_leader = self.rank() as usize == leader;
        let mut cards = vec![0u8; if is_leader { CARD_BYTES * local.group().len() } else { 0 }];
        let room = is_leader.then(|| BufferMut::from(&mut cards[..]));
        local.gather(Some(Buffer::from(&card[..])), room, leader as Rank)?;
        cards.retain(|&byte| byte != 0);
        let theirs = if is_leader { exchange(&cards) } else { Ok(Vec::new()) };
        let theirs = runtime.block_on(local.team().share_outcome(leader, theirs))?;

        let theirs = String::from_utf8_lossy(&theirs);
        if theirs.lines().count() != self.targets().len() {
            refuse!(Other, "the other leader is in another kind of call");
        }
        for (peer, card) in self.targets().peers().zip(theirs.lines()) {
            if runtime.roster.is_foreign(peer) {
                runtime.engine().endpoint.accept_card(peer, card)?;
            }
        }
        // The links that this makes are those whose breaking shows that a job has died.
        self.swap_tokens(Token::Greeting);
        Ok(())
    }

    /// The job of each member of a group.
    pub(super) fn jobs_of(&self, group: &Group) -> Vec<u64> {
        group.peers().map(|peer| self.runtime().roster.job_of(peer)).collect()
    }

    /// Sends a token to each partner, and waits for theirs. One that is in `MPI_Finalize` sends none.
    pub(super) fn swap_tokens(&self, token: Token) {
        let (runtime, tag) = (self.runtime(), token as i32);
        let (own, targets) = (self.jobs_of(self.group()), self.jobs_of(self.targets()));
        let is_inter = self.remote_group().is_some();
        let start = |partner| {
            let (mut engine, site) = (runtime.engine(), runtime.site());
            let selector = self.selector(Channel::Farewell, Some(partner), tag);
            let receive = engine.receive(selector, Region::EMPTY, None, site);
            let route = self.route(Channel::Farewell, partner, tag);
            (route.to, engine.send(route, &Region::EMPTY, false, site), receive)
        };
        let partners = pairing::partners(&own, self.rank() as usize, &targets, is_inter);
        for (peer, send, receive) in Vec::from_iter(partners.into_iter().map(start)) {
            runtime.wait_until(|| {
                send.is_none_or(|send| runtime.is_over(send))
                    && (runtime.is_over(receive) || runtime.engine().endpoint.is_finishing(peer))
            });
            let mut engine = runtime.engine();
            engine.cancel(receive);
            send.into_iter().chain([receive]).for_each(|transfer| engine.abandon(transfer));
        }
    }
}
