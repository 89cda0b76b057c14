//! Pairs sends with receives.
//!
//! Messages of one sender, receiver, communicator and tag never overtake each other, so in such a channel the nth send
//! meets the nth receive. A receive with a wildcard joins its channel once it has ended, and holds up any later one
//! that it could have taken a message from. Both sides must have ended, since either may yet be cancelled.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use muster_check_steps::{ANY, Payload};

/// Idle channels are dropped once there are so many more than were in use.
const SPARE_CHANNELS: usize = 4096;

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
    /// It has left its channel, and its end is yet to be told.
    PairedEarly,
    Ended,
    Withdrawn,
}

/// One side of a message.
#[derive(Clone, Copy)]
pub struct Half {
    pub call: u32,
    pub payload: Payload,
    /// Its rank's in the replay, when it started and when it was waited for.
    pub position: u64,
    pub wait_position: Option<u64>,
    pub stage: Stage,
    pub is_peek: bool,
    /// Until it has one, it is held, and this is its index there.
    pub channel: Result<u32, u32>,
}

#[derive(Default)]
struct Channel {
    envelope: Envelope,
    /// Sends, and then receives.
    queues: [VecDeque<u32>; 2],
    is_listed: bool,
}

#[derive(Default)]
pub struct Messages {
    halves: Vec<Half>,
    free_halves: Vec<u32>,
    channels: Vec<Channel>,
    free_channels: Vec<u32>,
    numbers: HashMap<Envelope, u32>,
    /// The channels in which something has ended.
    listed: Vec<u32>,
    /// Each rank's receives that are in no channel yet, in order.
    held: Vec<Vec<(u32, Envelope)>>,
    busy_channel_count: usize,
    /// It goes up when channels' numbers lose their meaning.
    pub epoch: u32,
}

impl Messages {
    pub fn new(size: u32) -> Messages {
        Messages { held: vec![Vec::new(); size as usize], epoch: 1, ..Messages::default() }
    }

    pub fn backlog(&self) -> usize {
        self.halves.len() - self.free_halves.len()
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

    /// Gives the number of a half that has its channel.
    #[inline(always)]
    pub fn add(&mut self, half: Half, is_receive: bool) -> u32 {
        let number = match self.free_halves.pop() {
            Some(number) => {
                self.halves[number as usize] = half;
                number
            }
            None => {
                self.halves.push(half);
                self.halves.len() as u32 - 1
            }
        };
        if let Ok(channel) = half.channel {
            self.channels[channel as usize].queues[usize::from(is_receive)].push_back(number);
        }
        number
    }

    #[inline]
    pub fn hold(&mut self, half: Half, envelope: Envelope) -> u32 {
        let index = self.held[envelope.target as usize].len() as u32;
        let number = self.add(Half { channel: Err(index), ..half }, true);
        self.held[envelope.target as usize].push((number, envelope));
        number
    }

    #[inline]
    pub fn half(&mut self, number: u32) -> &mut Half {
        &mut self.halves[number as usize]
    }

    /// That of a half of this rank's, as far as it is known.
    #[inline]
    pub fn envelope(&mut self, rank: u32, number: u32) -> Option<&mut Envelope> {
        let half = &self.halves[number as usize];
        match half.channel {
            _ if half.stage == Stage::PairedEarly => None,
            Ok(channel) => Some(&mut self.channels[channel as usize].envelope),
            Err(index) => Some(&mut self.held[rank as usize][index as usize].1),
        }
    }

    /// Says whether it is yet to be paired.
    #[inline(always)]
    pub fn end(&mut self, number: u32, stage: Stage, wait_position: Option<u64>) -> bool {
        let half = &mut self.halves[number as usize];
        if half.stage == Stage::PairedEarly {
            self.free_halves.push(number);
            return false;
        }
        (half.stage, half.wait_position) = (stage, wait_position);
        if let Ok(channel) = half.channel {
            self.list(channel);
        }
        true
    }

    #[inline(always)]
    fn list(&mut self, channel: u32) {
        if !std::mem::replace(&mut self.channels[channel as usize].is_listed, true) {
            self.listed.push(channel);
        }
    }

    /// Moves the rank's held receives to their channels, where their turn is known.
    pub fn release(&mut self, rank: u32) {
        let mut held = std::mem::take(&mut self.held[rank as usize]);
        let (mut open, mut kept_count, mut last) = (HashSet::default(), 0, None);
        held.retain(|&(number, envelope)| {
            if self.halves[number as usize].stage == Stage::Withdrawn {
                self.free_halves.push(number);
                return false;
            }
            open.extend(envelope.is_open().then_some(envelope));
            if !open.is_empty() && envelope.takers().iter().any(|it| open.contains(it)) {
                self.halves[number as usize].channel = Err(kept_count);
                kept_count += 1;
                return true;
            }
            let known = last.filter(|&(known, _)| known == envelope);
            let (_, channel) =
                *last.insert(known.unwrap_or_else(|| (envelope, self.channel(envelope))));
            self.enqueue(number, channel);
            false
        });
        self.held[rank as usize] = held;
    }

    fn enqueue(&mut self, receive: u32, channel: u32) {
        self.halves[receive as usize].channel = Ok(channel);
        self.channels[channel as usize].queues[1].push_back(receive);
        self.list(channel);
    }

    /// Gives `meet` each send with its receive. If it `is_final`, neither need have ended.
    #[inline(always)]
    pub fn pair(&mut self, is_final: bool, mut meet: impl FnMut(&Envelope, &Half, &Half)) {
        let Messages { halves, free_halves, channels, listed, .. } = self;
        if is_final {
            *listed = (0..channels.len() as u32).collect();
        }
        for channel in listed.drain(..) {
            let Channel { envelope, queues, is_listed } = &mut channels[channel as usize];
            *is_listed = false;
            loop {
                let heads = queues.each_ref().map(|it| it.front().map(|&it| &halves[it as usize]));
                let is_leaving = match heads {
                    [Some(send), _] if send.stage == Stage::Withdrawn => [true, false],
                    [_, Some(receive)] if receive.stage == Stage::Withdrawn => [false, true],
                    [Some(send), Some(receive)]
                        if is_final || [send.stage, receive.stage] == [Stage::Ended; 2] =>
                    {
                        meet(envelope, send, receive);
                        [!receive.is_peek, true]
                    }
                    _ => break,
                };
                for side in 0..2 {
                    if is_leaving[side]
                        && let Some(number) = queues[side].pop_front()
                    {
                        retire(&mut halves[number as usize], number, free_halves);
                    }
                }
            }
        }
    }

    pub fn held_envelopes(&self) -> impl Iterator<Item = &Envelope> {
        self.held.iter().flatten().map(|it| &it.1)
    }

    /// Finds a message for each receive whose wildcard is still open. Gives the envelopes for which that is a guess.
    pub fn guess_open_receives(&mut self) -> Vec<Envelope> {
        let held = Vec::from_iter(self.held.iter_mut().flat_map(std::mem::take));
        if held.is_empty() {
            return Vec::new();
        }
        let mut offers = HashMap::<Envelope, Vec<u32>>::default();
        for (envelope, &channel) in &self.numbers {
            envelope
                .takers()
                .into_iter()
                .for_each(|it| offers.entry(it).or_default().push(channel));
        }
        let mut guessed = Vec::new();
        for (number, envelope) in held {
            let has_spare = |&&it: &&u32| {
                let [sends, receives] = &self.channels[it as usize].queues;
                sends.len() > receives.len()
            };
            let mut offers = offers.get(&envelope).into_iter().flatten().filter(has_spare);
            let (first, second) = (offers.next().copied(), offers.next());
            guessed.extend(second.filter(|_| envelope.is_open()).map(|_| envelope));
            match if envelope.is_open() { first } else { Some(self.channel(envelope)) } {
                Some(channel) => self.enqueue(number, channel),
                None => retire(&mut self.halves[number as usize], number, &mut self.free_halves),
            }
        }
        guessed
    }

    /// Lets go of all that is in a channel, and says of each half whether it is a receive.
    pub fn drain(&mut self, mut visit: impl FnMut(&Envelope, &Half, bool)) {
        for Channel { envelope, queues, .. } in &mut self.channels {
            for (queue, is_receive) in queues.iter_mut().zip([false, true]) {
                for number in queue.drain(..) {
                    let half = &mut self.halves[number as usize];
                    if half.stage != Stage::Withdrawn {
                        visit(envelope, half, is_receive);
                    }
                    retire(half, number, &mut self.free_halves);
                }
            }
        }
    }

    /// A program may use a new tag for every message.
    pub fn drop_idle_channels(&mut self) {
        if self.numbers.len()
            > 2 * self.busy_channel_count + SPARE_CHANNELS.max(64 * self.held.len())
        {
            self.numbers.retain(|_, &mut number| {
                let is_idle = self.channels[number as usize].queues.iter().all(VecDeque::is_empty);
                self.free_channels.extend(is_idle.then_some(number));
                !is_idle
            });
            (self.busy_channel_count, self.epoch) =
                (self.numbers.len(), self.epoch.wrapping_add(1));
        }
    }
}

#[inline(always)]
fn retire(half: &mut Half, number: u32, free_halves: &mut Vec<u32>) {
    match half.stage {
        Stage::Started => half.stage = Stage::PairedEarly,
        _ => free_halves.push(number),
    }
}
