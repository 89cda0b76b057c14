//! `muster run --check`, in the controller: it pairs the ranks' messages and collectives, and replays their waits as
//! if nothing were buffered. It does no I/O.
//!
//! Each process's steps come in order, but one process's may be far ahead of another's, so nothing is concluded
//! from what has not been heard until the run is over.
#![forbid(unsafe_code)]

mod agreement;
mod finding;
mod ledger;
mod messages;
mod process;
mod replay;
mod rounds;
mod wording;
mod world;

use foldhash::HashMap;
use muster_check_steps::{Remark, Step};
use muster_trace_file::{Place, Record};

pub use finding::{Call, Data, Deed, Finding, Party, Problem, Summary};
use ledger::Ledger;
use process::Process;
use world::World;

/// A job, and the position of one of its agents.
pub type Agent = (u32, u32);

/// A job, its size, and how many programs its ranks have run before. A script may run several in turn.
type WorldKey = (u32, u32, u32);

/// All that is known of a run.
#[derive(Default)]
pub struct Checker {
    ledger: Ledger,
    places: HashMap<Agent, Vec<Place>>,
    streams: HashMap<StreamKey, Stream>,
    /// The streams that have steps to follow.
    listed: Vec<StreamKey>,
    worlds: HashMap<WorldKey, World>,
    /// How many processes have joined, by job, size and rank.
    lives: HashMap<(u32, u32, u32), u32>,
}

/// An agent, and its number for a process.
type StreamKey = (Agent, u32);

#[derive(Default)]
struct Stream {
    /// What lies past `taken` is yet to be followed.
    bytes: Vec<u8>,
    taken: usize,
    is_listed: bool,
    world: Option<WorldKey>,
    process: Process,
}

impl Checker {
    /// Takes any record of that agent's.
    pub fn take(&mut self, agent: Agent, record: &Record) {
        match record {
            Record::Place(place) => self.places.entry(agent).or_default().push(place.clone()),
            Record::Site { process, name, place } => {
                let place = place.and_then(|it| self.places.get(&agent)?.get(it as usize));
                let call = self.ledger.number_call(Call::new(name, place));
                self.streams.entry((agent, *process)).or_default().process.add_site(call);
            }
            Record::Steps { process, bytes } if bytes.is_empty() => self.close((agent, *process)),
            Record::Steps { process, bytes } => self.add((agent, *process), bytes),
            Record::End => drop(self.places.remove(&agent)),
            _ => {}
        }
    }

    /// Follows all steps that have come, even of a process that is far ahead of the others.
    pub fn catch_up(&mut self) {
        self.follow(true);
    }

    /// Whether some ranks disagree on a collective so that they may never leave it. It is too slow for every record.
    pub fn is_hopeless(&self) -> bool {
        self.ledger.is_hopeless()
            || self.worlds.values().any(|it| it.has_hopeless_round(&self.ledger))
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
        self.catch_up();
        let mut worlds = Vec::from_iter(self.worlds.drain());
        worlds.sort_unstable_by_key(|it| it.0);
        worlds.into_iter().for_each(|(_, world)| world.finish(&mut self.ledger));
        let is_unseen = |&rank: &u32| !self.lives.contains_key(&(0, size, rank));
        let unseen = (0..size).filter(is_unseen).collect();
        self.ledger.summary(size, unseen)
    }

    fn add(&mut self, key @ ((job, _), _): StreamKey, bytes: &[u8]) {
        let stream = self.streams.entry(key).or_default();
        if 2 * stream.taken >= stream.bytes.len() {
            stream.bytes.drain(..std::mem::take(&mut stream.taken));
        }
        stream.bytes.extend(bytes);
        let mut rest = &stream.bytes[stream.taken..];
        if stream.world.is_none()
            && let Some(Ok(Step::Remark(remark))) = Step::decode(&mut rest)
            && let Remark::Joined { rank, size } = *remark
            && rank < size
            && size <= muster_job::MAX_RANKS
        {
            let lives = self.lives.entry((job, size, rank)).or_default();
            let key = *stream.world.insert((job, size, *lives));
            *lives += 1;
            self.worlds.entry(key).or_insert_with(|| World::new(job, size));
            stream.process.rank = rank;
        }
        stream.taken = stream.bytes.len() - rest.len();
        if stream.world.is_some() && !std::mem::replace(&mut stream.is_listed, true) {
            self.listed.push(key);
        }
        self.follow(false);
    }

    /// The processes take short turns, and one that is ahead waits. That keeps what is unpaired in the processor's cache.
    fn follow(&mut self, is_urgent: bool) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            self.listed.retain(|key| {
                let Some(stream) = self.streams.get_mut(key) else { return false };
                let mut rest = &stream.bytes[stream.taken..];
                let length = rest.len();
                match stream.world.and_then(|it| self.worlds.get_mut(&it)) {
                    Some(world) if !is_urgent && world.may_put_off(stream.process.rank, length) => {
                        return true;
                    }
                    Some(world) => world.follow(&mut stream.process, &mut rest, &mut self.ledger),
                    None => rest = &[],
                }
                stream.taken += length - rest.len();
                stream.is_listed = rest.len() < length;
                has_moved |= stream.is_listed;
                stream.is_listed
            });
        }
    }

    fn close(&mut self, key: StreamKey) {
        self.catch_up();
        let Some(Stream { world: Some(key), process, .. }) = self.streams.remove(&key) else {
            return;
        };
        if self.worlds.get_mut(&key).is_some_and(|it| it.bury(process, &mut self.ledger)) {
            self.worlds.remove(&key).into_iter().for_each(|it| it.finish(&mut self.ledger));
        }
    }
}
