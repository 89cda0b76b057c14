//! Numbers for the places that addresses stand for, and the source files that they name.

use std::fs::File;
use std::io::Read;

use foldhash::{HashMap, HashSet};
use muster_symbols::Symbols;
use muster_trace_file::{Place, Record};

use crate::Outbox;

const MAX_SOURCE_BYTES: u64 = 2 << 20;

pub struct Places<'a> {
    outbox: &'a Outbox,
    numbers: HashMap<Place, u32>,
    symbols: Symbols,
    /// The source files that have been tried, if they are wanted.
    sources: Option<HashSet<String>>,
}

impl<'a> Places<'a> {
    pub fn new(outbox: &'a Outbox, sends_sources: bool) -> Places<'a> {
        let (numbers, symbols) = Default::default();
        Places { outbox, numbers, symbols, sources: sends_sources.then(HashSet::default) }
    }

    /// Of the code at `offset` in a program or a library.
    pub fn at(&mut self, path: &str, offset: u64) -> u32 {
        let place = self.symbols.place_at(path, offset);
        self.number(place)
    }

    pub fn number(&mut self, place: Place) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(place).or_insert_with_key(|place| {
            for path in place.frames.iter().map(|frame| &frame.file) {
                let is_new = self.sources.as_mut().is_some_and(|tried| tried.insert(path.clone()));
                if let Some(text) = is_new.then(|| read_source(path)).flatten() {
                    self.outbox.send(Record::Source { path: path.clone(), text });
                }
            }
            self.outbox.send(Record::Place(place.clone()));
            next
        })
    }
}

/// The text of a source file that is worth storing: the user's own, and not a huge one.
pub fn read_source(path: &str) -> Option<String> {
    let is_own = path.starts_with('/')
        && !["/usr/include/", "/usr/lib/"].iter().any(|it| path.starts_with(it));
    std::fs::metadata(path)
        .ok()
        .filter(|it| is_own && it.is_file() && (1..=MAX_SOURCE_BYTES).contains(&it.len()))?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
