//! The process's one ring of steps, and its table of the calls that the checker knows.

use muster_check_steps::{Collective, ENTRY_COUNT, Ending, Message, Remark, Step};
use muster_trace::{LaneKind, RingWriter};

use crate::agent;
use crate::thread::make_room;

#[derive(Clone, PartialEq)]
enum Entry {
    Empty,
    Message(Message),
    Collective(Box<Collective>),
    Request(u32),
}

pub struct Stream {
    ring: Option<RingWriter>,
    entries: Vec<Entry>,
    completing_site: Option<u32>,
}

impl Stream {
    pub fn open() -> Stream {
        let entries = vec![Entry::Empty; ENTRY_COUNT as usize];
        Stream { ring: agent::open_lane(LaneKind::Steps, 0), entries, completing_site: None }
    }

    #[inline(always)]
    pub fn start(&mut self, ticket: u32, entry: u32) {
        self.write(Step::Start { ticket, entry });
    }

    /// For one that has no entry of its own.
    #[inline(always)]
    pub fn start_message(&mut self, ticket: u32, message: &Message) {
        let envelope = u64::from(message.peer as u32) << 32 | u64::from(message.tag as u32);
        let entry =
            shared_entry(message.site, envelope ^ message.communicator ^ message.direction as u64);
        self.define_message(entry, message);
        self.start(ticket, entry);
    }

    #[inline(always)]
    pub fn define_message(&mut self, entry: u32, message: &Message) {
        if !matches!(&self.entries[entry as usize], Entry::Message(known) if known == message) {
            self.entries[entry as usize] = Entry::Message(*message);
            self.write(Step::Message { entry, message: *message });
        }
    }

    pub fn define_collective(&mut self, entry: u32, call: Collective) {
        if !matches!(&self.entries[entry as usize], Entry::Collective(known) if **known == call) {
            self.remark(Remark::Collective { entry, collective: call.clone() });
            self.entries[entry as usize] = Entry::Collective(Box::new(call));
        }
    }

    pub fn start_request(&mut self, ticket: u32, site: u32) {
        let entry = shared_entry(site, 0);
        if self.entries[entry as usize] != Entry::Request(site) {
            self.entries[entry as usize] = Entry::Request(site);
            self.remark(Remark::Request { entry, site });
        }
        self.start(ticket, entry);
    }

    #[inline(always)]
    pub fn end(&mut self, ticket: u32, ending: Ending) {
        self.write(Step::End { ticket, ending });
    }

    /// Names the call that completes the next requests.
    #[inline(always)]
    pub fn complete_at(&mut self, site: u32) {
        if self.completing_site.replace(site) != Some(site) {
            self.write(Step::At(site));
        }
    }

    #[inline(never)]
    pub fn remark(&mut self, remark: Remark) {
        self.write(Step::Remark(Box::new(remark)));
    }

    /// Nothing is written after it.
    pub fn close(&mut self) {
        self.ring = None;
    }

    #[inline(always)]
    pub fn write(&mut self, step: Step) {
        if let Some(ring) = &mut self.ring {
            step.encode(
                #[inline(always)]
                |bytes| {
                    if !ring.write(bytes) {
                        write_across_segments(ring, bytes);
                    }
                },
            );
        }
    }
}

#[cold]
fn write_across_segments(ring: &mut RingWriter, mut bytes: &[u8]) {
    while !bytes.is_empty() && make_room(ring) {
        ring.write_with(|room| {
            let piece = bytes.split_off(..room.len().min(bytes.len()))?;
            room[..piece.len()].copy_from_slice(piece);
            Some(piece.len())
        });
    }
}

/// The entries before these are the routes'.
#[inline(always)]
fn shared_entry(site: u32, rest: u64) -> u32 {
    const COUNT: u32 = ENTRY_COUNT / 4;
    let mixed = (rest ^ rest >> 23 ^ u64::from(site) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ENTRY_COUNT - COUNT + (mixed >> (64 - COUNT.ilog2())) as u32
}
