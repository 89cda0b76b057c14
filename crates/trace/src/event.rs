//! Events, and their encoding. It is stored in traces, so a number here never changes its meaning.
//!
//! ```text
//! event := shape gap [duration]       times count in ticks, and a gap from the last event's end
//! shape := 0 length body | number     1 is the first body that the segment has spelt out
//! body  := site×8+kind part*
//! part  := act communicator peer+1 tag bytes
//! ```
//!
//! Programs repeat themselves, so most events are a short number and two short times. Each segment
//! starts afresh, from time 0, and so can be read alone.

use std::ops::Range;

use foldhash::HashMap;

use crate::varint::{self, Damaged};

const TICK_NS: u64 = 10;
/// So many always fit in a segment. A call with more goes on in events of [`EventKind::More`].
pub const MAX_PARTS: usize = 1024;

/// One thing that a thread has done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Event<'a> {
    pub kind: EventKind,
    /// The process's number for the function and its caller, or for the region.
    pub site: u32,
    pub start_ns: u64,
    /// Only a call ends later than it starts.
    pub end_ns: u64,
    pub parts: &'a [Part],
}

/// What sort of thing it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    /// A call of MPI's, from start to end.
    Call,
    /// Parts that belong to no call of their own.
    More,
    /// The start of a region or a routine.
    Begin,
    /// The end of the innermost.
    End,
    /// The program has stopped the recording.
    Pause,
    /// And lets it go on.
    Resume,
}

const KINDS: [EventKind; 6] = {
    use EventKind::*;
    [Call, More, Begin, End, Pause, Resume]
};

/// One message, or one step of one, that a call has dealt with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Part {
    pub act: Act,
    /// The process's number for a communicator, a window or a file.
    pub communicator: u32,
    /// A rank in that, or a collective's root. It is -1 for none, or for any.
    pub peer: i32,
    /// For a collective, see [`Pattern`].
    pub tag: i32,
    pub bytes: u64,
}

/// What a [`Part`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Act {
    Send,
    StartSend,
    FinishSend,
    Receive,
    StartReceive,
    FinishReceive,
    /// A message has been found, and left for a receive.
    Probe,
    Collective,
    StartCollective,
    FinishCollective,
    /// A one-sided operation.
    Access,
    /// A read or a write of a file.
    Transfer,
    /// A test or a probe has found nothing.
    Miss,
    /// While paused there were `bytes` of these, so that later ones can still be paired.
    SkippedSends,
    SkippedReceives,
    SkippedCollectives,
    /// `MPI_Init`, or the start of a session.
    Join,
    /// `MPI_Finalize`.
    Leave,
}

const ACTS: [Act; 18] = {
    use Act::*;
    [
        Send,
        StartSend,
        FinishSend,
        Receive,
        StartReceive,
        FinishReceive,
        Probe,
        Collective,
        StartCollective,
        FinishCollective,
        Access,
        Transfer,
        Miss,
        SkippedSends,
        SkippedReceives,
        SkippedCollectives,
        Join,
        Leave,
    ]
};

/// Whose start a collective's end must follow. It is the two lowest bits of the tag, and when a nonblocking
/// one finishes, the others count the collectives that have begun since.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// Perhaps nobody's.
    Loose,
    /// Every member's.
    All,
    /// The root's.
    FromRoot,
    /// At the root, every member's.
    ToRoot,
}

impl Part {
    /// Of a collective.
    pub fn pattern(&self) -> Pattern {
        [Pattern::Loose, Pattern::All, Pattern::FromRoot, Pattern::ToRoot][self.tag as usize & 3]
    }
}

/// Writes one thread's events.
#[derive(Default)]
pub struct Encoder {
    shapes: HashMap<Box<[u8]>, u32>,
    body: Vec<u8>,
    bytes: Vec<u8>,
    last_tick: u64,
}

impl Encoder {
    /// The next event starts a segment.
    pub fn restart(&mut self) {
        self.shapes.clear();
        self.last_tick = 0;
    }

    /// The next bytes of the segment.
    #[inline]
    pub fn encode(&mut self, event: &Event) -> &[u8] {
        let Encoder { shapes, body, bytes, last_tick } = self;
        body.clear();
        varint::put(body, u64::from(event.site) << 3 | event.kind as u64);
        for part in event.parts {
            body.push(part.act as u8);
            varint::put(body, part.communicator.into());
            varint::put(body, (part.peer.wrapping_add(1) as u32).into());
            varint::put(body, (part.tag as u32).into());
            varint::put(body, part.bytes);
        }
        bytes.clear();
        if let Some(&number) = shapes.get(&body[..]) {
            varint::put(bytes, number.into());
        } else {
            shapes.insert(body[..].into(), shapes.len() as u32 + 1);
            bytes.push(0);
            varint::put_bytes(bytes, body);
        }
        let start = (event.start_ns / TICK_NS).max(*last_tick);
        varint::put(bytes, start - std::mem::replace(last_tick, start));
        if event.kind == EventKind::Call {
            *last_tick = (event.end_ns / TICK_NS).max(start);
            varint::put(bytes, *last_tick - start);
        }
        bytes
    }
}

/// Reads them.
#[derive(Default)]
pub struct Decoder {
    shapes: Vec<(EventKind, u32, Range<usize>)>,
    parts: Vec<Part>,
    last_ns: u64,
    /// The shape and the start of the event that was read last.
    current: (usize, u64),
}

impl Decoder {
    /// The next event starts a segment.
    pub fn restart(&mut self) {
        self.shapes.clear();
        self.parts.clear();
        self.last_ns = 0;
    }

    /// Takes an event from the front of `bytes`.
    #[inline(always)]
    pub fn decode(&mut self, bytes: &mut &[u8]) -> Result<Event<'_>, Damaged> {
        let number = match varint::take(bytes)? {
            0 => self.learn(varint::take_bytes(bytes)?)?,
            number => number as usize - 1,
        };
        let kind = self.shapes.get(number).ok_or(Damaged)?.0;
        let mut advance = || {
            let length_ns = varint::take(bytes)?.checked_mul(TICK_NS).ok_or(Damaged)?;
            // Sums of times then fit in any number that a reader keeps them in.
            self.last_ns = self.last_ns.saturating_add(length_ns);
            if self.last_ns < 1 << 60 { Ok(self.last_ns) } else { Err(Damaged) }
        };
        let start_ns = advance()?;
        if kind == EventKind::Call {
            advance()?;
        }
        self.current = (number, start_ns);
        Ok(self.current())
    }

    /// The event that [`decode`](Self::decode) has just given.
    #[inline(always)]
    pub fn current(&self) -> Event<'_> {
        let (number, start_ns) = self.current;
        let (kind, site, parts) = self.shapes[number].clone();
        Event { kind, site, start_ns, end_ns: self.last_ns, parts: &self.parts[parts] }
    }

    fn learn(&mut self, mut body: &[u8]) -> Result<usize, Damaged> {
        let (head, first) = (varint::take(&mut body)?, self.parts.len());
        let kind = *KINDS.get(head as usize & 7).ok_or(Damaged)?;
        while !body.is_empty() {
            let mut next = || varint::take(&mut body);
            self.parts.push(Part {
                act: *ACTS.get(next()? as usize).ok_or(Damaged)?,
                communicator: next()? as u32,
                peer: (next()? as i32).wrapping_sub(1),
                tag: next()? as i32,
                bytes: next()?,
            });
        }
        self.shapes.push((kind, (head >> 3) as u32, first..self.parts.len()));
        Ok(self.shapes.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn part() -> impl Strategy<Value = Part> {
        let extreme = prop_oneof![Just(-1), Just(0), Just(i32::MAX)];
        (0..ACTS.len(), extreme.clone(), extreme, prop_oneof![Just(8), Just(u64::MAX)]).prop_map(
            |(act, peer, tag, bytes)| Part { act: ACTS[act], communicator: 1, peer, tag, bytes },
        )
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

        #[test]
        fn events_come_back_as_they_were(
            steps in prop::collection::vec((0..KINDS.len(), 0..3_u32, 0..1_u64 << 40, prop::collection::vec(part(), 0..2)), 1..60)
        ) {
            let (mut encoder, mut decoder, mut now) = (Encoder::default(), Decoder::default(), 0);
            for (kind, site, ticks, parts) in &steps {
                let (kind, start_ns) = (KINDS[*kind], now + ticks * TICK_NS);
                now = start_ns + if kind == EventKind::Call { ticks / 7 * TICK_NS } else { 0 };
                let event = Event { kind, site: *site, start_ns, end_ns: now, parts };
                let mut bytes = encoder.encode(&event);
                prop_assert_eq!(decoder.decode(&mut bytes), Ok(event));
                prop_assert!(bytes.is_empty());
            }
        }

        #[test]
        fn any_bytes_are_events_or_an_error(bytes in prop::collection::vec(prop_oneof![0..4_u8, any::<u8>()], 0..60)) {
            let (mut decoder, mut rest) = (Decoder::default(), &bytes[..]);
            while let Ok(event) = decoder.decode(&mut rest) {
                prop_assert!(event.start_ns <= event.end_ns);
            }
        }
    }

    #[test]
    fn the_longest_event_fits_in_a_segment() {
        let part =
            Part { act: Act::Send, communicator: u32::MAX, peer: -2, tag: -1, bytes: u64::MAX };
        let (kind, parts) = (EventKind::Call, &[part; MAX_PARTS]);
        let event = Event { kind, site: u32::MAX, start_ns: 1 << 59, end_ns: u64::MAX, parts };
        assert!(Encoder::default().encode(&event).len() < crate::SEGMENT_BYTES);
    }
}
