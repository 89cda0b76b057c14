//! Numbers for the places that addresses stand for, and the source files that they name.

use std::fs::File;
use std::io::Read;

use foldhash::{HashMap, HashSet};
use muster_trace_file::{Frame, Place, Record};

use crate::Outbox;
use crate::code::Code;

const MAX_SOURCE_BYTES: u64 = 2 << 20;

pub struct Places<'a> {
    outbox: &'a Outbox,
    numbers: HashMap<Place, u32>,
    files: HashMap<String, Option<Code>>,
    /// The source files that have been tried, if they are wanted.
    sources: Option<HashSet<String>>,
}

impl<'a> Places<'a> {
    pub fn new(outbox: &'a Outbox, sends_sources: bool) -> Places<'a> {
        let (numbers, files) = Default::default();
        Places { outbox, numbers, files, sources: sends_sources.then(HashSet::default) }
    }

    /// Of the code at `offset` in a program or a library.
    pub fn at(&mut self, path: &str, offset: u64) -> u32 {
        let code = self.files.entry(path.to_owned()).or_insert_with(|| Code::read(path));
        let mut frames = code.as_ref().map(|code| code.frames_at(offset)).unwrap_or_default();
        frames.extend(frames.is_empty().then(Frame::default));
        self.number(Place { module: path.to_owned(), frames })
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
