//! Whole messages, the memory that they lie in, and putting them together from a stream.

use super::Name;

/// Shorter bodies are left to the allocator. It would give longer ones back to the kernel, and fault them in again.
const WORTH_KEEPING_BYTES: usize = 16 << 10;
const MOST_SPARES: usize = 4;
const LONGEST_SPARE_BYTES: usize = 64 << 20;

/// What goes before a body. Its meaning is the caller's.
pub type Label = [u32; 7];

/// A body's length, and then its label.
pub type Heading = [u8; 32];

pub fn heading(label: &Label, length: u32) -> Heading {
    let mut bytes = Heading::default();
    let words = [length].into_iter().chain(*label);
    bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(to, word)| *to = word.to_le_bytes());
    bytes
}

/// A message that has come.
#[allow(missing_docs)]
pub struct Parcel {
    pub from: Name,
    pub label: Label,
    pub body: Body,
}

/// Bytes that grow at their end, in memory that need not be cleared again when it is reused.
#[derive(Default)]
pub struct Body {
    store: Vec<u8>,
    length: usize,
}

impl Body {
    /// Adds so many bytes, of any value, and returns them.
    #[inline]
    pub fn grow(&mut self, count: usize, spares: &mut Spares) -> &mut [u8] {
        let (start, end) = (self.length, self.length + count);
        if end > self.store.len() {
            self.make_room(end, spares);
        }
        self.length = end;
        &mut self.store[start..end]
    }

    /// Takes back the end.
    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    fn make_room(&mut self, length: usize, spares: &mut Spares) {
        let fitting =
            spares.0.iter().position(|it| (WORTH_KEEPING_BYTES..=it.len()).contains(&length));
        match fitting.map(|position| spares.0.remove(position)) {
            Some(mut spare) => {
                spare[..self.length].copy_from_slice(self);
                self.store = spare;
            }
            None if self.length == 0 => self.store = vec![0; length],
            None => self.store.resize(length, 0),
        }
    }
}

impl From<Vec<u8>> for Body {
    fn from(store: Vec<u8>) -> Body {
        Body { length: store.len(), store }
    }
}

impl std::ops::Deref for Body {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.store[..self.length]
    }
}

impl std::ops::DerefMut for Body {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.store[..self.length]
    }
}

/// The memory of a few long bodies that are done with, shortest first.
#[derive(Default)]
pub struct Spares(Vec<Vec<u8>>);

impl Spares {
    /// Frees a body, or keeps its memory for another.
    #[inline]
    pub fn recycle(&mut self, Body { store, .. }: Body) {
        if (WORTH_KEEPING_BYTES..=LONGEST_SPARE_BYTES).contains(&store.len()) {
            self.0.insert(self.0.partition_point(|it| it.len() < store.len()), store);
            self.0.drain(..self.0.len().saturating_sub(MOST_SPARES));
        }
    }
}

/// Where whole messages go.
pub struct Tray<'a> {
    pub spares: &'a mut Spares,
    pub parcels: &'a mut Vec<Parcel>,
}

/// One sender's stream, cut anywhere.
pub struct Assembly {
    pub from: Name,
    heading: Heading,
    /// Of the heading, and then of the body.
    filled: usize,
    body: Option<Body>,
}

impl Assembly {
    pub fn new(from: Name) -> Assembly {
        Assembly { from, heading: Heading::default(), filled: 0, body: None }
    }

    /// Where the next bytes belong. It is never empty.
    #[inline]
    pub fn room(&mut self) -> &mut [u8] {
        match &mut self.body {
            Some(body) => &mut body.store[self.filled..body.length],
            None => &mut self.heading[self.filled..],
        }
    }

    /// Hears that so many have been put there.
    #[inline]
    pub fn advance(&mut self, count: usize, tray: &mut Tray) {
        self.filled += count;
        let word = |position: usize| u32::from_le_bytes(self.heading.as_chunks().0[position]);
        if self.body.is_none() && self.filled == self.heading.len() {
            self.body.insert(Body::default()).grow(word(0) as usize, tray.spares);
            self.filled = 0;
        }
        if let Some(body) = self.body.take_if(|body| body.length == self.filled) {
            let label = std::array::from_fn(|position| word(position + 1));
            tray.parcels.push(Parcel { from: self.from, label, body });
            self.filled = 0;
        }
    }

    #[inline]
    pub fn take(&mut self, mut bytes: &[u8], tray: &mut Tray) {
        while !bytes.is_empty() {
            let room = self.room();
            let (part, rest) = bytes.split_at(room.len().min(bytes.len()));
            // SAFETY: the two have that length, and one is borrowed exclusively.
            unsafe { crate::copy(part.as_ptr(), room[..part.len()].as_mut_ptr(), part.len()) };
            self.advance(part.len(), tray);
            bytes = rest;
        }
    }
}
