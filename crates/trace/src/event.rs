//! Events, and their encoding. It is stored in traces, so a number here never changes its meaning.
//!
//! ```text
//! event := shape gap [duration]       times count in ticks, and a gap from the last event's end
//! shape := 0 body | number            1 is the first body that the segment has spelt out
//! body  := site×8+kind count part*
//! part  := act communicator peer+1 step bytes
//! ```
//!
//! Programs repeat themselves, so most events are a short number and two short times. A tag is a step
//! from the site's last first one, in zigzag form, since many count the iterations. Each segment
//! starts afresh, from time 0, and so can be read alone.

use std::ops::Range;

use crate::varint::{self, Damaged, Output};

const TICK_NS: u64 = 10;
const SLOT_BITS: u32 = 13;
const RECENT_COUNT: usize = 64;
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum EventKind {
    /// A call of MPI's, from start to end.
    #[default]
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

pub(crate) const ACTS: [Act; 18] = {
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

/// The tag that each site had last. Sites may share a place.
struct Tags(Box<[i32; 256]>);

impl Default for Tags {
    fn default() -> Tags {
        Tags(Box::new([0; 256]))
    }
}

impl Tags {
    #[inline(always)]
    fn of(&mut self, site: u32) -> &mut i32 {
        &mut self.0[usize::from(site as u8)]
    }
}

/// A kind, a site, and where its parts lie. Their tags are steps.
type Shape = (EventKind, u32, Range<usize>);

/// Writes one thread's events.
///
/// It reads no byte that it has just written. Such a load would wait for all earlier stores, and the
/// last message's is slow to leave.
#[derive(Default)]
pub struct Encoder {
    /// By their hashes, the numbers of shapes, or 0. A later one may take the place of an earlier.
    slots: Vec<u16>,
    /// By site, the last shape of one part and its number, which saves hashing.
    recent: Vec<Option<(EventKind, u32, Part, u16)>>,
    shapes: Vec<Shape>,
    parts: Vec<Part>,
    tags: Tags,
    last_tick: u64,
}

impl Encoder {
    /// The next event starts a segment.
    pub fn restart(&mut self) {
        self.slots.clear();
        self.recent.clear();
        self.shapes.clear();
        self.parts.clear();
        (self.tags, self.last_tick) = Default::default();
    }

    /// The next bytes of the segment.
    pub fn encode(&mut self, event: &Event) -> Vec<u8> {
        let mut bytes = vec![0; most_bytes(event)];
        let length = self.encode_in(event, &mut bytes).expect("there is room");
        bytes.truncate(length);
        bytes
    }

    /// Gives their length, or does nothing if they might not fit.
    #[inline(always)]
    pub fn encode_in(&mut self, event: &Event, room: &mut [u8]) -> Option<usize> {
        let mut output = Output::new(room.get_mut(..most_bytes(event))?);
        let Event { kind, site, parts, .. } = *event;
        let recent = self.recent.get(site as usize % RECENT_COUNT);
        let last_tag = *self.tags.of(site);
        let stepped = |part: &Part| Part { tag: part.tag.wrapping_sub(last_tag), ..*part };
        match (recent, parts) {
            (Some(&Some((last_kind, last_site, last, number))), [part])
                if (last_kind, last_site) == (kind, site) && last == stepped(part) =>
            {
                output.put(number.into())
            }
            _ => self.put_shape((kind, site), parts.iter().map(stepped), &mut output),
        }
        parts.first().into_iter().for_each(|first| *self.tags.of(site) = first.tag);
        let start = (event.start_ns / TICK_NS).max(self.last_tick);
        output.put(start - std::mem::replace(&mut self.last_tick, start));
        if kind == EventKind::Call {
            self.last_tick = (event.end_ns / TICK_NS).max(start);
            output.put(self.last_tick - start);
        }
        Some(output.length())
    }

    #[inline(never)]
    fn put_shape(
        &mut self,
        (kind, site): (EventKind, u32),
        mut parts: impl ExactSizeIterator<Item = Part> + Clone,
        output: &mut Output,
    ) {
        let mix = |hash: u64, word: u64| {
            (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let hash = parts.clone().fold(mix(kind as u64, site.into()), |hash, it| {
            let ends = (u64::from(it.peer as u32) << 32)
                ^ (u64::from(it.communicator) << 8)
                ^ it.act as u64;
            mix(mix(hash, ends), it.bytes ^ (it.tag as u64) << 40)
        });
        let slot = (hash >> (u64::BITS - SLOT_BITS)) as usize;
        let number = self.slots.get(slot).copied().unwrap_or(0);
        let is_same = |it: &Shape| {
            (it.0, it.1) == (kind, site)
                && parts.clone().eq(self.parts[it.2.clone()].iter().copied())
        };
        if !self.shapes.get(usize::from(number).wrapping_sub(1)).is_some_and(is_same) {
            return self.spell_out(slot, (kind, site), parts, output);
        }
        output.put(number.into());
        if let (Some(only), None) = (parts.next(), parts.next()) {
            self.recent.resize(RECENT_COUNT, None);
            self.recent[site as usize % RECENT_COUNT] = Some((kind, site, only, number));
        }
    }

    #[inline(never)]
    fn spell_out(
        &mut self,
        slot: usize,
        (kind, site): (EventKind, u32),
        parts: impl ExactSizeIterator<Item = Part>,
        output: &mut Output,
    ) {
        let first = self.parts.len();
        [0, u64::from(site) << 3 | kind as u64, parts.len() as u64]
            .into_iter()
            .for_each(|it| output.put(it));
        for part in parts {
            // Small steps back are as short as small steps forward.
            let (peer, step) =
                (part.peer.wrapping_add(1) as u32, (part.tag << 1 ^ part.tag >> 31) as u32);
            let fields =
                [part.act as u64, part.communicator.into(), peer.into(), step.into(), part.bytes];
            fields.into_iter().for_each(|it| output.put(it));
            self.parts.push(part);
        }
        self.shapes.push((kind, site, first..self.parts.len()));
        self.slots.resize(1 << SLOT_BITS, 0);
        self.slots[slot] = self.shapes.len().try_into().unwrap_or(0);
    }
}

fn most_bytes(event: &Event) -> usize {
    32 + 26 * event.parts.len()
}

/// Reads them.
#[derive(Default)]
pub struct Decoder {
    shapes: Vec<Shape>,
    parts: Vec<Part>,
    tags: Tags,
    last_ns: u64,
    /// The kind, the site, the start and the parts of the event that was read last.
    current: (EventKind, u32, u64, Vec<Part>),
}

impl Decoder {
    /// The next event starts a segment.
    pub fn restart(&mut self) {
        self.shapes.clear();
        self.parts.clear();
        (self.tags, self.last_ns) = Default::default();
    }

    /// Takes an event from the front of `bytes`.
    #[inline(always)]
    pub fn decode(&mut self, bytes: &mut &[u8]) -> Result<Event<'_>, Damaged> {
        let number = match varint::take(bytes)? {
            0 => self.learn(bytes)?,
            number => (number as usize).wrapping_sub(1),
        };
        let (kind, site, parts) = self.shapes.get(number).ok_or(Damaged)?.clone();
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
        let (current, last_tag) = (&mut self.current, self.tags.of(site));
        (current.0, current.1, current.2) = (kind, site, start_ns);
        current.3.clear();
        let (parts, base) = (&self.parts[parts], *last_tag);
        parts.iter().for_each(|it| current.3.push(Part { tag: it.tag.wrapping_add(base), ..*it }));
        *last_tag = parts.first().map_or(base, |it| it.tag.wrapping_add(base));
        Ok(self.current())
    }

    /// The event that [`decode`](Self::decode) has just given.
    #[inline(always)]
    pub fn current(&self) -> Event<'_> {
        let (kind, site, start_ns, ref parts) = self.current;
        Event { kind, site, start_ns, end_ns: self.last_ns, parts }
    }

    fn learn(&mut self, bytes: &mut &[u8]) -> Result<usize, Damaged> {
        let (mut next, first) = (|| varint::take(bytes), self.parts.len());
        let head = next()?;
        let kind = *KINDS.get(head as usize & 7).ok_or(Damaged)?;
        for _ in 0..Some(next()?).filter(|&count| count <= MAX_PARTS as u64).ok_or(Damaged)? {
            let act = *ACTS.get(next()? as usize).ok_or(Damaged)?;
            let (communicator, peer, step) =
                (next()? as u32, (next()? as i32).wrapping_sub(1), next()? as u32);
            let tag = (step >> 1) as i32 ^ -((step & 1) as i32);
            self.parts.push(Part { act, communicator, peer, tag, bytes: next()? });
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
                let mut bytes = &encoder.encode(&event)[..];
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
