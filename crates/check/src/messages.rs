//! Pairs sends with receives.
//!
//! Messages of one sender, receiver, communicator and tag never overtake each other, so in such a channel the nth send
//! meets the nth receive. A receive with a wildcard joins its channel once it has ended, and holds up any later one
//! that it could have taken a message from. Both sides must have ended, since either may yet be cancelled.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use foldhash::{HashMap, HashSet};
use muster_check_steps::{ANY, Payload};

use crate::replay::Replay;

/// Idle channels are dropped once there are so many more than were in use.
const SPARE_CHANNELS: usize = 1024;
const IDLE_CAPACITY: usize = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Envelope {
    pub communicator: u64,
    pub source: i32,
    pub target: i32,
    pub tag: i32,
}

impl Envelope {
    #[inline]
    pub fn is_open(&self) -> bool {
        self.source == ANY || self.tag == ANY
    }

    /// What the receives say that could take such a message.
    fn takers(self) -> [Envelope; 4] {
        [(self.source, self.tag), (ANY, self.tag), (self.source, ANY), (ANY, ANY)]
            .map(|(source, tag)| Envelope { source, tag, ..self })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Started,
    Ended,
    /// It has ended with a wait in the replay.
    Awaited,
    Withdrawn,
}

/// One side of a message.
#[derive(Clone, Copy)]
pub struct Half {
    pub payload: Payload,
    /// Its rank's in the replay, when it started and when it was waited for.
    pub position: u64,
    pub wait_position: u64,
    pub call: u32,
    pub stage: Stage,
    pub is_peek: bool,
}

/// Where a half is, until it has been paired.
#[derive(Clone, Copy)]
pub struct Spot {
    /// Twice its channel and one more for a receive, or [`HELD`].
    queue: u32,
    /// How many came there before it.
    serial: u64,
}

const HELD: u32 = u32::MAX;

/// A stream may be far ahead of the others, so halves lie in order, where the processor can fetch them ahead.
#[derive(Default)]
struct Queue {
    halves: VecDeque<Half>,
    gone_count: u64,
}

impl Queue {
    #[inline(always)]
    fn pop(&mut self) {
        self.halves.pop_front();
        self.gone_count += 1;
    }
}

#[derive(Default)]
struct Channel {
    envelope: Envelope,
    /// Sends, and then receives.
    queues: [Queue; 2],
    is_listed: bool,
}

struct Held {
    half: Half,
    envelope: Envelope,
    ticket: u32,
    serial: u64,
}

#[derive(Default)]
pub struct Messages {
    channels: Vec<Channel>,
    free_channels: Vec<u32>,
    numbers: HashMap<Envelope, u32>,
    /// The channels in which something has ended.
    listed: Vec<u32>,
    /// Each rank's receives that are in no channel yet, in order.
    held: Vec<Vec<Held>>,
    held_count: u64,
    backlog: usize,
    busy_channel_count: usize,
    /// It goes up when channels' numbers lose their meaning.
    pub epoch: u32,
}

impl Messages {
    pub fn new(size: u32) -> Messages {
        Messages { held: (0..size).map(|_| Vec::new()).collect(), epoch: 1, ..Messages::default() }
    }

    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn digest(&self, replay: &Replay, hasher: &mut impl Hasher) {
        let essence = |half: &Half, rank: i32| {
            let wait = (half.stage == Stage::Awaited).then_some(half.wait_position);
            let distances = [Some(half.position), wait].map(|it| replay.distance(rank as u32, it?));
            (
                half.payload.pattern,
                half.payload.repeats,
                half.call,
                half.stage as u8,
                half.is_peek,
                distances,
            )
        };
        for Channel { envelope, queues, .. } in &self.channels {
            for (side, rank) in [(0, envelope.source), (1, envelope.target)] {
                queues[side]
                    .halves
                    .iter()
                    .for_each(|it| (envelope, side, essence(it, rank)).hash(hasher));
            }
        }
        for Held { half, envelope, ticket, .. } in self.held.iter().flatten() {
            (envelope, ticket, essence(half, envelope.target)).hash(hasher);
        }
    }

    /// A half's queue and how many are before it there, unless it has been paired.
    pub fn distance(&self, rank: u32, Spot { queue, serial }: Spot) -> Option<(u32, u64)> {
        let distance = match queue {
            HELD => {
                self.held[rank as usize].binary_search_by_key(&serial, |it| it.serial).ok()? as u64
            }
            _ => serial.checked_sub(
                self.channels[queue as usize / 2].queues[queue as usize % 2].gone_count,
            )?,
        };
        Some((queue, distance))
    }

    pub fn channel(&mut self, envelope: Envelope) -> u32 {
        *self.numbers.entry(envelope).or_insert_with(|| {
            let number = self.free_channels.pop().unwrap_or_else(|| {
                self.channels.push(Channel::default());
                self.channels.len() as u32 - 1
            });
            self.channels[number as usize].envelope = envelope;
            number
        })
    }

    #[inline]
    pub fn must_hold(&self, envelope: &Envelope) -> bool {
        envelope.is_open() || !self.held[envelope.target as usize].is_empty()
    }

    #[inline(always)]
    pub fn add(&mut self, channel: u32, half: Half, is_receive: bool) -> Spot {
        let queue = &mut self.channels[channel as usize].queues[usize::from(is_receive)];
        let serial = queue.gone_count + queue.halves.len() as u64;
        queue.halves.push_back(half);
        self.backlog += 1;
        Spot { queue: 2 * channel + u32::from(is_receive), serial }
    }

    #[inline]
    pub fn hold(&mut self, half: Half, envelope: Envelope, ticket: u32) -> Spot {
        let serial = self.held_count;
        self.held[envelope.target as usize].push(Held { half, envelope, ticket, serial });
        (self.held_count, self.backlog) = (serial + 1, self.backlog + 1);
        Spot { queue: HELD, serial }
    }

    /// One of this rank's that is yet to be paired, with its envelope as far as that is known.
    #[inline(always)]
    pub fn find(&mut self, rank: u32, spot: Spot) -> Option<(&mut Half, &mut Envelope)> {
        if spot.queue == HELD {
            return self.find_held(rank, spot.serial).map(|it| (&mut it.half, &mut it.envelope));
        }
        let Channel { envelope, queues, .. } = &mut self.channels[spot.queue as usize / 2];
        let queue = &mut queues[spot.queue as usize % 2];
        let offset = usize::try_from(spot.serial.wrapping_sub(queue.gone_count)).ok()?;
        Some((queue.halves.get_mut(offset)?, envelope))
    }

    #[inline]
    fn find_held(&mut self, rank: u32, serial: u64) -> Option<&mut Held> {
        let held = &mut self.held[rank as usize];
        let likely = held.len().wrapping_sub((self.held_count - serial) as usize);
        let index = match held.get(likely) {
            Some(it) if it.serial == serial => likely,
            _ => held.binary_search_by_key(&serial, |it| it.serial).ok()?,
        };
        held.get_mut(index)
    }

    /// Says whether it is yet to be paired.
    #[inline(always)]
    pub fn end(&mut self, rank: u32, spot: Spot, stage: Stage, wait_position: u64) -> bool {
        let Some((half, _)) = self.find(rank, spot) else { return false };
        (half.stage, half.wait_position) = (stage, wait_position);
        if spot.queue != HELD {
            self.list(spot.queue / 2);
        }
        true
    }

    #[inline(always)]
    fn list(&mut self, channel: u32) {
        if !std::mem::replace(&mut self.channels[channel as usize].is_listed, true) {
            self.listed.push(channel);
        }
    }

    /// Moves the rank's held receives to their channels, where their turn is known. `moved` hears of those under way.
    pub fn release(&mut self, rank: u32, mut moved: impl FnMut(u32, Spot)) {
        let mut held = std::mem::take(&mut self.held[rank as usize]);
        let (mut open, mut last) = (HashSet::default(), None);
        held.retain(|&Held { half, envelope, ticket, .. }| {
            if half.stage != Stage::Withdrawn {
                if envelope.is_open() {
                    open.insert(envelope);
                }
                if !open.is_empty() && envelope.takers().iter().any(|it| open.contains(it)) {
                    return true;
                }
                let known = last.filter(|&(known, _)| known == envelope);
                let (_, channel) =
                    *last.insert(known.unwrap_or_else(|| (envelope, self.channel(envelope))));
                let spot = self.add(channel, half, true);
                self.list(channel);
                if half.stage == Stage::Started {
                    moved(ticket, spot);
                }
            }
            self.backlog -= 1;
            false
        });
        self.held[rank as usize] = held;
    }

    /// Gives `meet` each send with its receive. If it `is_final`, neither need have ended.
    #[inline(always)]
    pub fn pair(&mut self, is_final: bool, mut meet: impl FnMut(&Envelope, &Half, &Half)) {
        if is_final {
            self.listed = (0..self.channels.len() as u32).collect();
        }
        for channel in self.listed.drain(..) {
            let Channel { envelope, queues: [sends, receives], is_listed } =
                &mut self.channels[channel as usize];
            let length_before = sends.halves.len() + receives.halves.len();
            loop {
                match (sends.halves.front(), receives.halves.front()) {
                    (Some(send), _) if send.stage == Stage::Withdrawn => sends.pop(),
                    (_, Some(receive)) if receive.stage == Stage::Withdrawn => receives.pop(),
                    (Some(send), Some(receive))
                        if is_final
                            || (send.stage != Stage::Started
                                && receive.stage != Stage::Started) =>
                    {
                        meet(envelope, send, receive);
                        if !receive.is_peek {
                            sends.pop();
                        }
                        receives.pop();
                    }
                    _ => break,
                }
            }
            *is_listed = false;
            self.backlog -= length_before - sends.halves.len() - receives.halves.len();
        }
    }

    pub fn held_envelopes(&self) -> impl Iterator<Item = &Envelope> {
        self.held.iter().flatten().map(|it| &it.envelope)
    }

    /// Finds a message for each receive whose wildcard is still open. Gives the envelopes for which that is a guess.
    pub fn guess_open_receives(&mut self) -> Vec<Envelope> {
        let held = Vec::from_iter(self.held.iter_mut().flat_map(std::mem::take));
        let (mut offers, mut guessed) = (HashMap::<Envelope, Vec<u32>>::default(), Vec::new());
        for (envelope, &channel) in self.numbers.iter().filter(|_| !held.is_empty()) {
            envelope
                .takers()
                .into_iter()
                .for_each(|it| offers.entry(it).or_default().push(channel));
        }
        self.backlog -= held.len();
        for Held { half, envelope, .. } in held {
            let has_spare = |&&it: &&u32| {
                let [sends, receives] = &self.channels[it as usize].queues;
                sends.halves.len() > receives.halves.len()
            };
            let mut offers = offers.get(&envelope).into_iter().flatten().filter(has_spare);
            let (first, second) = (offers.next().copied(), offers.next());
            guessed.extend(second.map(|_| envelope));
            if let Some(channel) =
                if envelope.is_open() { first } else { Some(self.channel(envelope)) }
            {
                self.add(channel, half, true);
            }
        }
        guessed
    }

    /// Lets go of all that is in a channel, and says of each half whether it is a receive.
    pub fn drain(&mut self, mut visit: impl FnMut(&Envelope, &Half, bool)) {
        for Channel { envelope, queues, .. } in &mut self.channels {
            for (queue, is_receive) in queues.iter_mut().zip([false, true]) {
                let halves = std::mem::take(&mut queue.halves);
                queue.gone_count += halves.len() as u64;
                self.backlog -= halves.len();
                let left = halves.iter().filter(|it| it.stage != Stage::Withdrawn);
                left.for_each(|half| visit(envelope, half, is_receive));
            }
        }
    }

    /// A program may use a new tag for every message.
    pub fn drop_idle_channels(&mut self) {
        if self.numbers.len()
            > 2 * self.busy_channel_count + SPARE_CHANNELS.max(64 * self.held.len())
        {
            self.numbers.retain(|_, &mut number| {
                let queues = &mut self.channels[number as usize].queues;
                let is_idle = queues.iter().all(|it| it.halves.is_empty());
                if is_idle {
                    queues.iter_mut().for_each(|it| it.halves.shrink_to(IDLE_CAPACITY));
                    self.free_channels.push(number);
                }
                !is_idle
            });
            // After a crowd, the few that are needed should lie close together again.
            self.numbers.shrink_to(2 * (self.numbers.len() + SPARE_CHANNELS));
            self.free_channels.sort_by_key(|&it| std::cmp::Reverse(it));
            (self.busy_channel_count, self.epoch) =
                (self.numbers.len(), self.epoch.wrapping_add(1));
        }
    }
}
