//! MPI's matching rule: the oldest entry that fits wins. Pure.
//!
//! Nearly every search ends at the front of a short queue. Entries that a search has to pass over
//! in bulk move to ordered indexes, so that a long queue costs a logarithm per search, not a scan.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A wildcard in a pattern's source or tag.
pub const ANY: i32 = -1;

/// Passing over more entries than this moves them to the indexes.
const SCAN_LIMIT: usize = if cfg!(test) { 3 } else { 64 };

/// A message's address, or, with wildcards, a receive's pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Envelope {
    pub context: u32,
    pub source: i32,
    pub tag: i32,
}

/// Patterns have four shapes, by which of source (bit 0) and tag (bit 1) are wildcards.
const SHAPES: usize = 4;

impl Envelope {
    #[inline(always)]
    pub fn accepts(self, message: Self) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == ANY)
            && (self.tag == message.tag || self.tag == ANY)
    }

    fn shape(self) -> usize {
        usize::from(self.source == ANY) | usize::from(self.tag == ANY) << 1
    }

    /// The pattern of this shape that accepts this message.
    fn widened(self, shape: usize) -> Self {
        let source = if shape & 1 == 0 { self.source } else { ANY };
        let tag = if shape & 2 == 0 { self.tag } else { ANY };
        Self { source, tag, ..self }
    }

    fn of_any_age(self) -> std::ops::RangeInclusive<(Self, u64)> {
        (self, 0)..=(self, u64::MAX)
    }
}

/// Receives that wait for a message.
#[derive(Default)]
pub struct Posted {
    /// All are younger than those in `settled`.
    recent: VecDeque<(Envelope, u32)>,
    settled: BTreeMap<(Envelope, u64), u32>,
    next_age: u64,
}

impl Posted {
    pub fn count(&self) -> usize {
        self.recent.len() + self.settled.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.settled.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, id: u32) {
        self.recent.push_back((pattern, id));
    }

    /// Removes the oldest receive that accepts `message`.
    #[inline(always)]
    pub fn take(&mut self, message: Envelope) -> Option<u32> {
        if self.settled.is_empty() && self.recent.front()?.0.accepts(message) {
            return self.recent.pop_front().map(|(_, id)| id);
        }
        self.search(message)
    }

    #[inline(never)]
    fn search(&mut self, message: Envelope) -> Option<u32> {
        let candidates = (0..SHAPES)
            .filter_map(|shape| self.settled.range(message.widened(shape).of_any_age()).next());
        if let Some(key) = candidates.map(|(&key, _)| key).min_by_key(|&(_, age)| age) {
            return self.settled.remove(&key);
        }
        let position = self.recent.iter().position(|(pattern, _)| pattern.accepts(message));
        let found = position.and_then(|position| self.recent.remove(position));
        self.settle(position.unwrap_or(self.recent.len()));
        found.map(|(_, id)| id)
    }

    pub fn remove(&mut self, pattern: Envelope, id: u32) {
        if let Some((position, _)) =
            find_from_both_ends(self.recent.iter().enumerate(), |(_, entry)| {
                **entry == (pattern, id)
            })
        {
            self.recent.remove(position);
        } else if let Some((&key, _)) =
            find_from_both_ends(self.settled.range(pattern.of_any_age()), |entry| *entry.1 == id)
        {
            self.settled.remove(&key);
        }
        self.settle(self.recent.len());
    }

    fn settle(&mut self, passed: usize) {
        if passed > SCAN_LIMIT {
            for (pattern, id) in self.recent.drain(..passed) {
                self.settled.insert((pattern, self.next_age), id);
                self.next_age += 1;
            }
        }
    }
}

/// Messages that wait for a receive.
#[derive(Default)]
pub struct Unexpected {
    /// All are younger than those in `settled`.
    recent: VecDeque<(Envelope, u32)>,
    settled: BTreeMap<u64, (Envelope, u32)>,
    /// `settled` by each shape of pattern that has been looked for.
    indexes: [Option<BTreeSet<(Envelope, u64)>>; SHAPES],
    /// The latest pattern to accept nothing in `settled`. Loops that poll or receive repeat theirs.
    settled_lacks: Option<Envelope>,
    next_age: u64,
}

#[derive(Clone, Copy)]
enum Place {
    Recent(usize),
    Settled(u64),
}

impl Unexpected {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.settled.is_empty()
    }

    pub fn push(&mut self, message: Envelope, id: u32) {
        self.recent.push_back((message, id));
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (Envelope, u32)> {
        self.settled.values().chain(&self.recent).copied()
    }

    /// The oldest message that `pattern` accepts.
    pub fn peek(&mut self, pattern: Envelope) -> Option<(Envelope, u32)> {
        match self.locate(pattern, |_| true)? {
            Place::Recent(position) => self.recent.get(position).copied(),
            Place::Settled(age) => self.settled.get(&age).copied(),
        }
    }

    /// Removes the oldest message that `pattern` accepts.
    #[inline(always)]
    pub fn take(&mut self, pattern: Envelope) -> Option<(Envelope, u32)> {
        if self.is_empty() { None } else { self.take_if(pattern, |_| true) }
    }

    /// Removes the oldest message that both `pattern` and `wanted` accept.
    #[inline(never)]
    pub fn take_if(
        &mut self,
        pattern: Envelope,
        wanted: impl Fn(u32) -> bool,
    ) -> Option<(Envelope, u32)> {
        match self.locate(pattern, wanted)? {
            Place::Recent(position) => self.recent.remove(position),
            Place::Settled(age) => {
                let (message, id) = self.settled.remove(&age)?;
                for (shape, index) in live(&mut self.indexes) {
                    index.remove(&(message.widened(shape), age));
                }
                if self.settled.is_empty() {
                    self.indexes = Default::default();
                }
                Some((message, id))
            }
        }
    }

    fn locate(&mut self, pattern: Envelope, wanted: impl Fn(u32) -> bool) -> Option<Place> {
        if !self.settled.is_empty() && self.settled_lacks != Some(pattern) {
            let (shape, settled) = (pattern.shape(), &self.settled);
            let index = self.indexes[shape].get_or_insert_with(|| {
                settled.iter().map(|(&age, entry)| (entry.0.widened(shape), age)).collect()
            });
            let mut accepted = index.range(pattern.of_any_age()).peekable();
            self.settled_lacks = accepted.peek().is_none().then_some(pattern);
            if let Some(&(_, age)) = accepted.find(|(_, age)| wanted(settled[age].1)) {
                return Some(Place::Settled(age));
            }
        }
        let position =
            self.recent.iter().position(|&(message, id)| pattern.accepts(message) && wanted(id));
        let passed = position.unwrap_or(self.recent.len());
        if passed <= SCAN_LIMIT {
            return position.map(Place::Recent);
        }
        self.settled_lacks = None;
        for (message, id) in self.recent.drain(..passed) {
            self.settled.insert(self.next_age, (message, id));
            for (shape, index) in live(&mut self.indexes) {
                index.insert((message.widened(shape), self.next_age));
            }
            self.next_age += 1;
        }
        position.map(|_| Place::Recent(0))
    }
}

/// Programs cancel their requests oldest first or newest first, and both must be quick.
pub fn find_from_both_ends<T>(
    mut items: impl DoubleEndedIterator<Item = T>,
    is_it: impl Fn(&T) -> bool,
) -> Option<T> {
    loop {
        let found = Some(items.next()?).filter(&is_it).or_else(|| items.next_back().filter(&is_it));
        if found.is_some() {
            return found;
        }
    }
}

fn live<T>(indexes: &mut [Option<T>]) -> impl Iterator<Item = (usize, &mut T)> {
    indexes.iter_mut().enumerate().filter_map(|(shape, index)| Some((shape, index.as_mut()?)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn envelope(lowest: i32) -> impl Strategy<Value = Envelope> {
        (0..2u32, lowest..3, lowest..4).prop_map(|(context, source, tag)| Envelope {
            context,
            source,
            tag,
        })
    }

    fn take_first(
        list: &mut Vec<(Envelope, u32)>,
        fits: impl Fn(Envelope) -> bool,
    ) -> Option<(Envelope, u32)> {
        list.iter().position(|entry| fits(entry.0)).map(|position| list.remove(position))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_message_takes_the_oldest_receive_that_accepts_it(
            steps in prop::collection::vec((0..6, envelope(ANY), envelope(0), any::<prop::sample::Index>()), 0..200),
        ) {
            let (mut posted, mut model) = (Posted::default(), Vec::new());
            for (id, (action, pattern, message, victim)) in (0..).zip(steps) {
                match action {
                    0..3 => {
                        posted.push(pattern, id);
                        model.push((pattern, id));
                    }
                    3 if !model.is_empty() => {
                        let (pattern, id) = model.remove(victim.index(model.len()));
                        posted.remove(pattern, id);
                    }
                    _ => {
                        let expected = take_first(&mut model, |pattern| pattern.accepts(message));
                        prop_assert_eq!(posted.take(message), expected.map(|(_, id)| id));
                    }
                }
            }
        }

        #[test]
        fn a_receive_takes_the_oldest_message_that_it_accepts(
            steps in prop::collection::vec((0..5, envelope(ANY), envelope(0)), 0..200),
        ) {
            let (mut unexpected, mut model) = (Unexpected::default(), Vec::new());
            for (id, (action, pattern, message)) in (0..).zip(steps) {
                if action < 3 {
                    unexpected.push(message, id);
                    model.push((message, id));
                    continue;
                }
                let expected = take_first(&mut model, |message| pattern.accepts(message));
                if action == 3 {
                    prop_assert_eq!(unexpected.peek(pattern), expected);
                }
                prop_assert_eq!(unexpected.take(pattern), expected);
            }
        }
    }
}
