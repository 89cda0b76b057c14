//! A node of a lane's tree, as it is stored. Every number is a varint.
//!
//! ```text
//! node    := uses flows links segments      each is its length in bytes, and then so many items
//! segment := context×8+flags length [wait cause] [count arrival*]
//! ```

use muster_trace::varint;
use serde::{Deserialize, Serialize};

const IS_ENTRY: u32 = 1;
const HAS_WAIT: u32 = 2;
const HAS_ARRIVALS: u32 = 4;
const FLAG_BITS: u32 = 3;

/// Leads to a node.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Link {
    pub start: u64,
    pub length: u64,
    /// How long before its start the oldest of its messages was sent.
    pub lead: u64,
    pub offset: u64,
}

impl Link {
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.length)
    }

    pub fn earliest(&self) -> u64 {
        self.start.saturating_sub(self.lead)
    }
}

/// The time that was spent in a context itself, the part of that in waiting, and how often it was entered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Use {
    pub context: u32,
    pub ns: u64,
    pub wait_ns: u64,
    pub count: u64,
}

impl Use {
    #[inline(always)]
    pub fn add(&mut self, more: &Use) {
        (self.ns, self.wait_ns) = (self.ns + more.ns, self.wait_ns + more.wait_ns);
        self.count += more.count;
    }
}

/// The messages from one lane of up to 2 to the power of `class` bytes, and how long they were on their way in all.
#[derive(Clone, Copy, Default)]
pub struct Inflow {
    pub sender: u32,
    pub class: u8,
    pub count: u64,
    pub bytes: u64,
    pub travel_ns: u64,
}

impl Inflow {
    pub fn of(arrival: &Arrival) -> Inflow {
        let class = arrival.bytes.checked_next_power_of_two().map_or(64, u64::ilog2) as u8;
        Inflow {
            sender: arrival.sender,
            class,
            count: 1,
            bytes: arrival.bytes,
            travel_ns: arrival.travel_ns,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, more: &Inflow) {
        (self.count, self.bytes) = (self.count + more.count, self.bytes.saturating_add(more.bytes));
        self.travel_ns = self.travel_ns.saturating_add(more.travel_ns);
    }
}

/// A message that a segment's end has received.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    pub sender: u32,
    pub travel_ns: u64,
    pub bytes: u64,
    pub tag: u32,
}

/// A time in one context.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Segment {
    pub start: u64,
    pub end: u64,
    pub context: u32,
    /// Whether the call or the region begins with it.
    pub is_entry: bool,
    /// So much of its start was spent waiting, for that rank if it is known.
    pub wait_ns: u64,
    pub cause: Option<u32>,
}

impl Segment {
    #[inline(always)]
    pub fn as_use(&self) -> Use {
        let (ns, count) = (self.end - self.start, self.is_entry.into());
        Use { context: self.context, ns, wait_ns: self.wait_ns, count }
    }

    #[inline(always)]
    pub fn put(&self, arrivals: &[Arrival], bytes: &mut Vec<u8>) {
        let flag = |holds, flag| if holds { flag } else { 0 };
        let flags = flag(self.is_entry, IS_ENTRY)
            | flag(self.wait_ns > 0, HAS_WAIT)
            | flag(!arrivals.is_empty(), HAS_ARRIVALS);
        put([(self.context << FLAG_BITS | flags).into(), self.end - self.start], bytes);
        if self.wait_ns > 0 {
            put([self.wait_ns, self.cause.map_or(0, |rank| rank + 1).into()], bytes);
        }
        if !arrivals.is_empty() {
            put([arrivals.len() as u64], bytes);
            arrivals.iter().for_each(|it| {
                put([it.sender.into(), it.travel_ns, it.bytes, it.tag.into()], bytes)
            });
        }
    }
}

#[inline(always)]
pub fn put<const N: usize>(numbers: [u64; N], bytes: &mut Vec<u8>) {
    numbers.into_iter().for_each(|number| varint::put(bytes, number));
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u64; N]> {
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = varint::take(bytes).ok()?;
    }
    Some(numbers)
}

#[inline(always)]
fn items<const N: usize>(mut bytes: &[u8]) -> impl Iterator<Item = [u64; N]> {
    std::iter::from_fn(
        #[inline(always)]
        move || take(&mut bytes),
    )
}

pub struct Node<'a>([&'a [u8]; 4]);

impl<'a> Node<'a> {
    #[inline(always)]
    pub fn read(mut bytes: &'a [u8]) -> Option<Node<'a>> {
        let mut part = || varint::take_bytes(&mut bytes).ok();
        Some(Node([part()?, part()?, part()?, part()?]))
    }

    /// `room` is for its own use.
    pub fn put(
        uses: &[Use],
        inflows: &[Inflow],
        bodies: [&[u8]; 2],
        room: &mut Vec<u8>,
        bytes: &mut Vec<u8>,
    ) {
        room.clear();
        uses.iter().for_each(|it| put([it.context.into(), it.ns, it.wait_ns, it.count], room));
        let split = room.len();
        inflows.iter().for_each(|it| {
            put([it.sender.into(), it.class.into(), it.count, it.bytes, it.travel_ns], room)
        });
        [&room[..split], &room[split..], bodies[0], bodies[1]]
            .iter()
            .for_each(|part| varint::put_bytes(bytes, part));
    }

    #[inline(always)]
    pub fn uses(&self) -> impl Iterator<Item = Use> + use<'a> {
        items(self.0[0]).map(|[context, ns, wait_ns, count]| Use {
            context: context as u32,
            ns,
            wait_ns,
            count,
        })
    }

    pub fn inflows(&self) -> impl Iterator<Item = Inflow> + use<'a> {
        items(self.0[1]).map(|[sender, class, count, bytes, travel_ns]| Inflow {
            sender: sender as u32,
            class: class as u8,
            count,
            bytes,
            travel_ns,
        })
    }

    /// `own` leads to this node. Children are written first, so not even a damaged file has a circle.
    #[inline(always)]
    pub fn children(&self, own: Link) -> impl Iterator<Item = Link> + use<'a> {
        let links = items(self.0[2]).map(|[start, length, lead, offset]| Link {
            start,
            length,
            lead,
            offset,
        });
        links.filter(move |child| child.offset < own.offset)
    }

    /// Only a leaf has any.
    #[inline(always)]
    pub fn segments(&self, own: Link, mut visit: impl FnMut(&Segment, &[Arrival])) -> Option<()> {
        let (mut bytes, mut start, mut arrivals) = (self.0[3], own.start, Vec::new());
        while !bytes.is_empty() {
            let [head, length] = take(&mut bytes)?;
            let head = head as u32;
            let [wait_ns, cause] = if head & HAS_WAIT != 0 { take(&mut bytes)? } else { [0; 2] };
            let [count] = if head & HAS_ARRIVALS != 0 { take(&mut bytes)? } else { [0] };
            arrivals.clear();
            for _ in 0..count {
                let [sender, travel_ns, bytes, tag] = take(&mut bytes)?;
                arrivals.push(Arrival { sender: sender as u32, travel_ns, bytes, tag: tag as u32 });
            }
            let (end, context) = (start.checked_add(length)?, head >> FLAG_BITS);
            let (is_entry, cause) = (head & IS_ENTRY != 0, (cause as u32).checked_sub(1));
            visit(&Segment { start, end, context, is_entry, wait_ns, cause }, &arrivals);
            start = end;
        }
        Some(())
    }
}
