//! `muster run --check`, in the controller: it pairs the ranks' messages and collectives, and replays their waits as
//! if nothing were buffered. It does no I/O.
//!
//! Each process's steps come in order, but one process's may be far ahead of another's, so nothing is concluded
//! from what has not been heard until the run is over.
#![forbid(unsafe_code)]

mod agreement;
mod feed;
mod finding;
mod ledger;
mod messages;
mod process;
mod replay;
mod rounds;
mod wording;
mod world;

use std::collections::BTreeMap;

use foldhash::HashMap;
use muster_check_steps::{Remark, Step};
use muster_trace_file::{Place, Record};

use feed::{Feed, Stream};
pub use finding::{Call, Data, Deed, Finding, Party, Problem, Summary};
use ledger::Ledger;

/// A job, and the position of one of its agents.
pub type Agent = (u32, u32);

/// A job, its size, and how many programs its ranks have run before. A script may run several in turn.
type WorldKey = (u32, u32, u32);

/// An agent, and its number for a process.
type StreamKey = (Agent, u32);

/// All that is known of a run.
#[derive(Default)]
pub struct Checker {
    ledger: Ledger,
    places: HashMap<Agent, Vec<Place>>,
    /// The streams of the processes that have not joined a world, and the world and the rank of those that have.
    newcomers: HashMap<StreamKey, Stream>,
    members: HashMap<StreamKey, (WorldKey, u32)>,
    feeds: BTreeMap<WorldKey, Feed>,
    /// How many processes have joined, by job, size and rank.
    lives: HashMap<(u32, u32, u32), u32>,
}

impl Checker {
    /// Takes any record of that agent's.
    pub fn take(&mut self, agent: Agent, record: &Record) {
        match record {
            Record::Place(place) => self.places.entry(agent).or_default().push(place.clone()),
            Record::Site { process, name, place } => {
                let place = place.and_then(|it| self.places.get(&agent)?.get(it as usize));
                let call = self.ledger.number_call(Call::new(name, place));
                self.stream((agent, *process)).into_iter().for_each(|it| it.process.add_site(call));
            }
            Record::Steps { process, bytes } if bytes.is_empty() => self.close((agent, *process)),
            Record::Steps { process, bytes } => self.add((agent, *process), bytes),
            Record::End => {
                self.places.remove(&agent);
                self.newcomers.retain(|key, _| key.0 != agent);
            }
            _ => {}
        }
    }

    /// To be called now and then, so that no steps wait for ever for those of other processes.
    pub fn catch_up(&mut self) {
        self.feeds.values_mut().for_each(|it| it.catch_up(&mut self.ledger));
    }

    /// Whether some ranks disagree on a collective so that they may never leave it. It is too slow for every record.
    pub fn is_hopeless(&self) -> bool {
        self.ledger.is_hopeless()
            || self.feeds.values().any(|it| it.world.has_hopeless_round(&self.ledger))
    }

    /// How many findings there are so far. They keep their order.
    pub fn finding_count(&self) -> usize {
        self.ledger.finding_count()
    }

    /// The one at that position, as it stands.
    pub fn finding(&self, position: usize) -> Finding {
        self.ledger.finding(position)
    }

    /// Judges what is left, once the ranks are gone. `size` is that of the first job.
    pub fn finish(&mut self, size: u32) -> Summary {
        self.feeds.values_mut().for_each(|it| it.follow(true, &mut self.ledger));
        std::mem::take(&mut self.feeds)
            .into_values()
            .for_each(|it| it.world.finish(&mut self.ledger));
        let is_unseen = |&rank: &u32| !self.lives.contains_key(&(0, size, rank));
        let unseen = (0..size).filter(is_unseen).collect();
        self.ledger.summary(size, unseen)
    }

    fn stream(&mut self, key: StreamKey) -> Option<&mut Stream> {
        match self.members.get(&key) {
            Some((world, rank)) => self.feeds.get_mut(world)?.stream(*rank),
            None => Some(self.newcomers.entry(key).or_default()),
        }
    }

    fn add(&mut self, key: StreamKey, bytes: &[u8]) {
        self.stream(key).into_iter().for_each(|it| it.add(bytes));
        self.admit(key);
        if let Some(feed) = self.members.get(&key).and_then(|it| self.feeds.get_mut(&it.0)) {
            feed.take_news(bytes.len(), &mut self.ledger);
        }
    }

    /// For a newcomer, once it has said who it is.
    fn admit(&mut self, key @ ((job, _), _): StreamKey) -> Option<()> {
        let stream = self.newcomers.get_mut(&key)?;
        let mut rest = stream.ahead();
        let first = Step::decode(&mut rest)?;
        stream.leave(rest.len());
        let mut stream = self.newcomers.remove(&key)?;
        let Ok(Step::Remark(remark)) = first else { return None };
        let Remark::Joined { rank, size } = *remark else { return None };
        (rank < size && size <= muster_job::MAX_RANKS).then_some(())?;
        let lives = self.lives.entry((job, size, rank)).or_default();
        let world = (job, size, std::mem::replace(lives, *lives + 1));
        stream.process.rank = rank;
        self.members.insert(key, (world, rank));
        self.feeds.entry(world).or_insert_with(|| Feed::new(job, size)).join(stream);
        Some(())
    }

    fn close(&mut self, key: StreamKey) {
        if let Some((world, rank)) = self.members.remove(&key)
            && self.feeds.get_mut(&world).is_some_and(|it| it.bury(rank, &mut self.ledger))
            && let Some(feed) = self.feeds.remove(&world)
        {
            feed.world.finish(&mut self.ledger);
        }
    }
}
