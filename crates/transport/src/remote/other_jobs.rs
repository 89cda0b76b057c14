//! Links to the ranks of other jobs, which end while both ends may live on.
//!
//! Either end may say goodbye at any time, and the other answers in kind. Each then hangs up, and a later
//! frame makes a new link. So nothing is lost, and the two need not agree on whether they are connected.
//! A link that breaks before any goodbye means that a connected job has died.

use super::header::Kind;
use super::{Carrier, Remote};
use crate::foreign::Ties;
use crate::{Peer, Roster};
use std::collections::HashSet;
use std::rc::Rc;

pub(super) struct OtherJobs {
    roster: Rc<Roster>,
    /// One for each contact in another job.
    bonds: Vec<Bond>,
    is_finishing: bool,
    /// The peers that have said the same.
    finishing: HashSet<Peer>,
    /// Whether some signal waits for room.
    pub has_untold: bool,
}

struct Bond {
    peer: Peer,
    ties: Ties,
    /// A link that was made with no tie held serves a transfer that has outlived its communicator.
    was_tied: bool,
    is_told_of_finishing: bool,
}

impl OtherJobs {
    /// Takes charge of a new contact, if it belongs to another job.
    pub fn adopt(&mut self, peer: Peer) -> bool {
        let is_foreign = self.roster.is_foreign(peer);
        if is_foreign {
            let ties = self.roster.others.borrow().ties_of(peer);
            self.bonds.push(Bond {
                peer,
                was_tied: ties.are_held(),
                ties,
                is_told_of_finishing: false,
            });
        }
        is_foreign
    }

    pub fn has(&self, peer: Peer) -> bool {
        self.roster.is_foreign(peer)
    }

    pub fn is_empty(&self) -> bool {
        self.bonds.is_empty()
    }
}

impl Remote {
    pub fn map_carrier(self, map: impl FnOnce(Box<dyn Carrier>) -> Box<dyn Carrier>) -> Self {
        Self { carrier: map(self.carrier), ..self }
    }

    pub fn with_other_jobs(self, roster: Rc<Roster>) -> Self {
        let (bonds, finishing) = Default::default();
        let others = OtherJobs { roster, bonds, is_finishing: false, finishing, has_untold: false };
        Self { other_jobs: Some(others), ..self }
    }

    pub fn finish_with_other_jobs(&mut self) -> bool {
        let Some(others) = &mut self.other_jobs else { return true };
        others.is_finishing = true;
        self.tend_other_jobs();
        let is_done = |bond: &Bond| {
            let contact = self.contacts[bond.peer.index()].as_ref();
            contact.is_none_or(|it| it.reader.is_finishing || it.told == Kind::Goodbye)
        };
        self.other_jobs.iter().flat_map(|others| &others.bonds).all(is_done)
    }

    pub fn is_finishing(&self, peer: Peer) -> bool {
        self.other_jobs.as_ref().is_some_and(|others| others.finishing.contains(&peer))
    }

    /// Gives the signals that are due, and drops the links that are over. Returns whether anything changed.
    #[inline(never)]
    pub(super) fn tend_other_jobs(&mut self) -> bool {
        let Some(mut others) = self.other_jobs.take() else { return false };
        let mut bonds = std::mem::take(&mut others.bonds);
        let (had_untold, counts) = (others.has_untold, (bonds.len(), others.finishing.len()));
        others.has_untold = false;
        let mut has_told = false;
        bonds.retain_mut(|bond| {
            let is_over = !self.carrier.is_linked(bond.peer) || {
                has_told |= self.signal_to(bond, &mut others);
                self.hang_up_if_over(bond.peer)
            };
            if is_over {
                self.contacts[bond.peer.index()] = None;
                self.ready.retain(|&peer| peer != bond.peer);
            }
            !is_over
        });
        let has_changed = has_told
            || had_untold != others.has_untold
            || counts != (bonds.len(), others.finishing.len());
        self.other_jobs = Some(OtherJobs { bonds, ..others });
        has_changed
    }

    /// Returns whether it has sent one.
    fn signal_to(&mut self, bond: &mut Bond, others: &mut OtherJobs) -> bool {
        let (peer, signal, is_tied) = (bond.peer, self.signal, bond.ties.are_held());
        let (contact, _) = self.contact(peer);
        let reader = &contact.reader;
        if reader.is_finishing {
            others.finishing.insert(peer);
        }
        bond.was_tied |= is_tied;
        let is_unwanted = !is_tied && (bond.was_tied || reader.is_finishing || others.is_finishing);
        let due = match signal {
            _ if contact.told == Kind::Goodbye || contact.has_ended => return false,
            _ if is_unwanted || reader.has_said_goodbye => Kind::Goodbye,
            _ if others.is_finishing && !bond.is_told_of_finishing => Kind::Finishing,
            _ if contact.told == signal => return false,
            _ => signal,
        };
        let is_sent = self.send(peer, due, 0, &[]);
        match due {
            _ if !is_sent => others.has_untold = true,
            Kind::Finishing => bond.is_told_of_finishing = true,
            _ => self.contact(peer).0.told = due,
        }
        is_sent
    }

    fn hang_up_if_over(&mut self, peer: Peer) -> bool {
        let (contact, carrier) = self.contact(peer);
        let (has_told, has_heard) =
            (contact.told == Kind::Goodbye, contact.reader.has_said_goodbye);
        (contact.has_ended || has_told && has_heard) && carrier.hang_up(peer)
    }
}
