//! Says of transfers and probes who could end them, in terms that hold outside this rank.

use super::{Awaited, Lack};
use crate::Comm;
use crate::comm::Channel;
use crate::engine::{ANY, Engine, Envelope, Observer, Stage, Transfer};
use crate::runtime::Runtime;
use muster_transport::Peer;
use muster_witness::{CommId, Gathering, Message, Need, Peers, Process, Traffic, Verb, Wait};
use std::collections::BTreeSet;

/// After so many needs, only those that name somebody new are kept.
const MOST_ALIKE: usize = 16;
const MOST_NEEDS: usize = 256;
/// A send's communicator has to be searched for, among no more than these.
const MOST_SEARCHED: usize = 1024;

/// No rank leaves these before all have come.
const BARRIERS: [&str; 4] = ["MPI_Barrier", "MPI_Comm_dup", "MPI_Comm_split", "MPI_Win_fence"];
/// Nor these, if there is any data.
const EXCHANGES: [&str; 3] = ["MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall"];

pub(super) struct Describer<'a> {
    runtime: &'a Runtime,
    engine: &'a Engine,
}

/// One end of a message, as the engine has it.
#[derive(Clone, Copy)]
struct End {
    verb: Verb,
    envelope: Envelope,
    peer: Option<Peer>,
    bytes: usize,
    site: usize,
    /// Whether it needs no more than time.
    is_under_way: bool,
    /// Whether a task waits for it. A collective's other end is then a task too.
    is_tasks: bool,
}

impl End {
    fn of(transfer: &Transfer) -> Self {
        let &Transfer { stage, envelope, peer, length: bytes, site, .. } = transfer;
        let is_receive = matches!(stage, Stage::Posted | Stage::Filling);
        let verb = if is_receive { Verb::Receive } else { Verb::Send };
        let is_under_way = !matches!(stage, Stage::Posted | Stage::Offered | Stage::Pushed);
        Self {
            verb,
            envelope,
            peer,
            bytes,
            site,
            is_under_way,
            is_tasks: matches!(transfer.observer, Observer::Task(_)),
        }
    }

    fn is_blocking_collectives(&self) -> bool {
        !self.is_tasks
            && Channel::Collective.carries(self.envelope.context)
            && self.envelope.tag & (i32::MIN | 1) == 0
    }
}

impl<'a> Describer<'a> {
    pub fn new(runtime: &'a Runtime, engine: &'a Engine) -> Self {
        Self { runtime, engine }
    }

    pub fn process(&self, peer: Peer) -> Process {
        Process { job: self.runtime.roster.job_of(peer), rank: self.runtime.roster.rank_of(peer) }
    }

    pub fn wait(&self, lack: &Lack) -> Wait {
        let end_of = |awaited: &Awaited| match *awaited {
            Awaited::Transfer(id) => Some(End::of(self.engine.transfer(id))),
            Awaited::Probe(it) => {
                let (envelope, peer, site) = (it.pattern, it.from, lack.call.site);
                Some(End {
                    verb: Verb::Probe,
                    envelope,
                    peer,
                    bytes: 0,
                    site,
                    is_under_way: false,
                    is_tasks: false,
                })
            }
            Awaited::Task | Awaited::Program => None,
        };
        let awaits_program = lack.awaited.iter().any(|it| matches!(it, Awaited::Program));
        let mut is_news = novelty();
        let needs = lack.awaited.iter().map(end_of).filter(|&end| is_news(end)).map(|end| {
            end.map(|end| self.need(end)).unwrap_or_else(|| {
                let own = Peers::from_iter([self.process(self.runtime.roster.own())]);
                let from = Some(own).filter(|_| !awaits_program);
                Need { from, takes_program: false, message: None }
            })
        });
        let mut needs = abridge(needs, lack.needs_all);
        // What is under way will end, and then the wait says so anew.
        if lack.needs_all {
            needs.retain(|need| need.from.is_some());
        } else if needs.iter().any(|need| need.from.is_none()) {
            needs.clear();
        }
        let first = lack.awaited.first().and_then(end_of);
        Wait {
            call: lack.call.name.to_owned(),
            site: lack.call.site as u64,
            needs,
            needs_all: lack.needs_all,
            gathering: first.and_then(|end| self.gathering(lack.call.name, end)),
        }
    }

    pub fn background(&self) -> Vec<Need> {
        let mut is_news = novelty();
        let ends =
            self.engine.unfinished().map(End::of).filter(|&end| end.is_tasks && is_news(Some(end)));
        let transfers = ends.map(|end| self.need(end));
        // Any message may be what a task's condition needs.
        let conditions = self.runtime.tasks.await_conditions().then(|| self.everyone());
        let conditions = conditions.map(|all| Need { from: Some(all), ..Need::default() });
        let unpolled = self.engine.has_woken().then(Need::default);
        abridge(transfers.chain(conditions).chain(unpolled), false)
    }

    pub fn progress(&self, most: usize) -> Vec<(CommId, i32)> {
        let contexts = self.runtime.contexts.borrow();
        let progress = |comm: Comm| Some((self.id_of(&comm)?, comm.coming_collective_tag()));
        contexts.comms().filter_map(progress).take(most).collect()
    }

    pub fn transfer(&self, transfer: &Transfer) -> Message {
        let end = End::of(transfer);
        self.message(end, self.comm_of(end).as_ref())
    }

    /// The program's own come first.
    pub fn arrivals(
        &self,
        all: impl Iterator<Item = (Envelope, Peer, usize)>,
        most: usize,
    ) -> Vec<Message> {
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(envelope, ..)| !Channel::User.carries(envelope.context));
        let mut seen = BTreeSet::new();
        all.retain(|&(envelope, ..)| seen.insert(envelope) || seen.len() < MOST_ALIKE / 2);
        let describe = |(envelope, peer, bytes)| {
            let end = End {
                verb: Verb::Receive,
                envelope,
                peer: Some(peer),
                bytes,
                site: 0,
                is_under_way: false,
                is_tasks: false,
            };
            self.message(end, self.comm_of(end).as_ref())
        };
        all.into_iter().take(most).map(describe).collect()
    }

    fn need(&self, end: End) -> Need {
        let comm = self.comm_of(end);
        let message = self.message(end, comm.as_ref());
        let from = match (end.peer, &comm) {
            _ if end.is_under_way => None,
            // A job that parts from another also goes on once it hears that the other is ending.
            (Some(peer), _)
                if Channel::Farewell.carries(end.envelope.context)
                    && self.runtime.roster.is_foreign(peer) =>
            {
                None
            }
            (Some(peer), _) => Some(self.peers([peer])),
            (None, Some(comm)) => Some(self.peers(comm.targets().peers())),
            (None, None) => Some(self.everyone()),
        };
        let takes_program = message.traffic == Traffic::Program || end.is_blocking_collectives();
        Need { from, takes_program: takes_program && comm.is_some(), message: Some(message) }
    }

    fn message(&self, end: End, comm: Option<&Comm>) -> Message {
        let Envelope { context, tag, .. } = end.envelope;
        let traffic = if Channel::Collective.carries(context) {
            Traffic::Collective
        } else if Channel::User.carries(context) && !comm.map_or(end.is_tasks, Comm::is_librarys) {
            Traffic::Program
        } else {
            Traffic::Library
        };
        Message {
            verb: end.verb,
            peer: end.peer.map(|peer| self.process(peer)),
            tag: (tag != ANY).then_some(tag),
            comm: comm.and_then(|comm| self.id_of(comm)),
            traffic,
            bytes: end.bytes as u64,
            site: end.site as u64,
        }
    }

    fn gathering(&self, call: &str, end: End) -> Option<Gathering> {
        let comm = self.comm_of(end).filter(|_| end.is_blocking_collectives())?;
        comm.remote_group().is_none().then_some(())?;
        Some(Gathering {
            comm: self.id_of(&comm)?,
            members: self.peers(comm.group().peers()),
            number: end.envelope.tag,
            needs_everyone: BARRIERS.contains(&call)
                || (end.bytes > 0 && EXCHANGES.contains(&call)),
        })
    }

    /// A send's envelope has the context of its receiver.
    fn comm_of(&self, end: End) -> Option<Comm> {
        let (contexts, context) = (self.runtime.contexts.borrow(), end.envelope.context);
        match (end.verb, end.peer) {
            (Verb::Send, Some(to)) => {
                contexts.comms().take(MOST_SEARCHED).find(|comm| comm.sends_in(context, to))
            }
            _ => contexts.comm_receiving_in(context),
        }
    }

    fn id_of(&self, comm: &Comm) -> Option<CommId> {
        comm.firsts().map(|(peer, context)| CommId(self.process(peer), context)).min()
    }

    fn peers(&self, peers: impl IntoIterator<Item = Peer>) -> Peers {
        peers.into_iter().map(|peer| self.process(peer)).collect()
    }

    fn everyone(&self) -> Peers {
        self.peers((0..self.runtime.roster.known() as u32).map(Peer))
    }
}

/// A test of whether an end is among the first, or needs something that none before it does.
fn novelty() -> impl FnMut(Option<End>) -> bool {
    let (mut seen, mut count) = (BTreeSet::new(), 0);
    move |end| {
        count += 1;
        let key = |it: End| {
            (
                it.verb == Verb::Send,
                it.envelope.context,
                it.is_blocking_collectives(),
                it.peer,
                it.is_under_way,
            )
        };
        seen.insert(end.map(key)) || count <= MOST_ALIKE
    }
}

/// Keeps a list short. If any of the needs may do, those that are left out become one.
fn abridge(needs: impl Iterator<Item = Need>, needs_all: bool) -> Vec<Need> {
    let (mut kept, mut rest) = (Vec::new(), Some(BTreeSet::new()));
    for need in needs {
        match (&need.from, &mut rest) {
            _ if kept.len() < MOST_NEEDS => kept.push(need),
            (Some(from), Some(rest)) => rest.extend(from.iter()),
            _ => rest = None,
        }
    }
    if !needs_all && rest.as_ref().is_none_or(|rest| !rest.is_empty()) {
        kept.push(Need { from: rest.map(Peers::from_iter), ..Need::default() });
    }
    kept
}
