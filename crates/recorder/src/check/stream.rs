//! The process's one ring of steps, and its table of the calls that the checker knows.

use muster_check_steps::{Amounts, Collective, ENTRY_COUNT, Ending, Message, Remark, Step};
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
    pub fn start_message(&mut self, ticket: u32, message: &Message) {
        let Message { site, peer, tag, .. } = *message;
        let envelope = u64::from(peer as u32) << 32 | u64::from(tag as u32);
        let rest = message.communicator ^ message.payload.repeats << 3 ^ message.direction as u64;
        let entry = entry_for(site, envelope, rest);
        if !matches!(&self.entries[entry as usize], Entry::Message(known) if known == message) {
            self.define_message(entry, message);
        }
        self.write(Step::Start { ticket, entry });
    }

    #[inline(never)]
    fn define_message(&mut self, entry: u32, &message: &Message) {
        self.entries[entry as usize] = Entry::Message(message);
        self.write(Step::Message { entry, message });
    }

    #[inline(always)]
    pub fn start_collective(&mut self, ticket: u32, call: Collective) {
        let repeats = |it: &Amounts| if let Amounts::Each(it) = it { it.repeats } else { 0 };
        let sizes = repeats(&call.sent) ^ repeats(&call.received) << 20;
        let entry =
            entry_for(call.site, call.communicator ^ u64::from(call.root.unwrap_or(0)), sizes);
        if !matches!(&self.entries[entry as usize], Entry::Collective(known) if **known == call) {
            self.remark(Remark::Collective { entry, collective: call.clone() });
            self.entries[entry as usize] = Entry::Collective(Box::new(call));
        }
        self.write(Step::Start { ticket, entry });
    }

    pub fn start_request(&mut self, ticket: u32, site: u32) {
        let entry = entry_for(site, 0, 0);
        if self.entries[entry as usize] != Entry::Request(site) {
            self.entries[entry as usize] = Entry::Request(site);
            self.remark(Remark::Request { entry, site });
        }
        self.write(Step::Start { ticket, entry });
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
            step.encode(|bytes| {
                if !ring.write(bytes) {
                    write_across_segments(ring, bytes);
                }
            });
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

#[inline(always)]
fn entry_for(site: u32, one: u64, other: u64) -> u32 {
    let mixed = u64::from(site).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        ^ (one ^ one >> 23).wrapping_mul(0xbf58_476d_1ce4_e5b9)
        ^ other.wrapping_mul(0x94d0_49bb_1331_11eb);
    (mixed >> (64 - ENTRY_COUNT.ilog2())) as u32
}
