//! Pairs each receive with its send. Messages of one sender, receiver, communicator and tag keep their order.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Arrival;

/// If a receiver's record has stopped, its messages would pile up.
const MAX_UNRECEIVED: usize = 1 << 20;
const FIRST_SWEEP: usize = 1 << 12;

/// The communicator, the sender, the receiver and the tag.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    #[inline(always)]
    pub fn new(communicator: u32, sender: u32, receiver: u32, tag: i32) -> Key {
        Key([communicator, sender, receiver, tag as u32]
            .into_iter()
            .fold(0, |key, it| key << 32 | u128::from(it)))
    }
}

#[derive(Clone, Copy)]
pub struct Sent {
    number: u64,
    pub arrival: Arrival,
    pub bytes: u64,
    /// Counts all messages of the run.
    pub id: u64,
}

pub enum Found {
    Sent(Sent),
    /// Its sender was paused.
    Unrecorded,
    NotYet,
}

#[derive(Default)]
pub struct Channel {
    pub sent_count: u64,
    pub received_count: u64,
    unreceived: VecDeque<Sent>,
    /// The latest call that was ready to receive from it.
    pub receiver: Option<Arrival>,
    /// The threads that are held up for the next send.
    pub waiters: Vec<usize>,
}

impl Channel {
    #[inline(always)]
    pub fn send(&mut self, arrival: Arrival, bytes: u64, id: u64) {
        if self.unreceived.len() >= MAX_UNRECEIVED {
            self.unreceived.pop_front();
        }
        self.unreceived.push_back(Sent { number: self.sent_count, arrival, bytes, id });
        self.sent_count = self.sent_count.wrapping_add(1);
    }

    /// What the next receive gets.
    #[inline(always)]
    pub fn next(&mut self) -> Found {
        self.forget_received();
        match self.unreceived.front() {
            Some(sent) if sent.number == self.received_count => Found::Sent(*sent),
            _ if self.sent_count > self.received_count => Found::Unrecorded,
            _ => Found::NotYet,
        }
    }

    #[inline(always)]
    fn forget_received(&mut self) {
        while self.unreceived.front().is_some_and(|it| it.number < self.received_count) {
            self.unreceived.pop_front();
        }
    }
}

#[derive(Default)]
pub struct Channels {
    all: HashMap<Key, Channel>,
    sweep_at: usize,
}

impl Channels {
    #[inline(always)]
    pub fn get(&mut self, key: Key) -> &mut Channel {
        if self.all.len() >= self.sweep_at {
            self.sweep();
        }
        self.all.entry(key).or_default()
    }

    /// Some programs take a new tag for each message.
    #[cold]
    fn sweep(&mut self) {
        self.all.retain(|_, it| it.sent_count != it.received_count || !it.waiters.is_empty());
        self.sweep_at = FIRST_SWEEP.max(4 * self.all.len());
    }
}
