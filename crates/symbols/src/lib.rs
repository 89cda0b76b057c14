//! Turns a process's addresses into functions and source lines, on the host that has its files.
#![forbid(unsafe_code)]

mod code;
mod image;
mod maps;
mod unwind;

use foldhash::HashMap;
use muster_trace_file::{Frame, Place};

use code::Code;
pub use maps::Maps;
pub use unwind::{Memory, Thread, Unwinder};

/// The programs and libraries that have been read. Reading one can take seconds.
#[derive(Default)]
pub struct Symbols(HashMap<String, Option<Code>>);

impl Symbols {
    /// Of the code at `offset` in a program or a library. It has at least one frame.
    pub fn place_at(&mut self, path: &str, offset: u64) -> Place {
        self.place(path, path, offset)
    }

    /// Of the code at `address` in a process. For a call's line, give its return address less one.
    pub fn place_in(&mut self, maps: &Maps, address: u64) -> Place {
        let (path, offset) = maps.locate(address).unwrap_or_default();
        self.place(path, maps.file_for(path), offset)
    }

    fn place(&mut self, path: &str, file: &str, offset: u64) -> Place {
        let code = self.0.entry(path.to_owned()).or_insert_with(|| Code::read(file));
        let mut frames = code.as_ref().map(|code| code.frames_at(offset)).unwrap_or_default();
        frames.extend(frames.is_empty().then(Frame::default));
        Place { module: path.to_owned(), frames }
    }
}
