//! Feeds standard input to the ranks that read it, at the pace of the slowest.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;

use muster_wire::Report;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{Errno, write};
use rustix::pipe::{PipeFlags, pipe_with};

use crate::Uplink;

struct Reader {
    index: usize,
    pipe: OwnedFd,
    /// How much of the oldest chunk it has been given.
    given_bytes: usize,
}

#[derive(Default)]
pub struct InputRelay {
    readers: Vec<Reader>,
    /// The controller's window bounds these.
    chunks: VecDeque<Vec<u8>>,
    refused: bool,
}

impl InputRelay {
    /// Makes a pipe for the rank at `index`, and returns the end that it reads.
    pub fn connect(&mut self, index: usize) -> io::Result<OwnedFd> {
        let (reader, pipe) = pipe_with(PipeFlags::CLOEXEC)?;
        fcntl_setfl(&pipe, OFlags::NONBLOCK)?;
        self.readers.push(Reader { index, pipe, given_bytes: 0 });
        Ok(reader)
    }

    /// Stops feeding a rank that has ended, whose children could otherwise stall the others.
    pub fn disconnect(&mut self, index: usize) {
        self.readers.retain(|reader| reader.index != index);
    }

    /// Queues a chunk; an empty one is the end of input.
    pub fn push(&mut self, chunk: Vec<u8>) {
        self.chunks.push_back(chunk);
    }

    /// The pipes that are too full for the oldest chunk.
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let length = self.chunks.front().map_or(0, Vec::len);
        let behind = self.readers.iter().filter(move |reader| reader.given_bytes < length);
        behind.map(|reader| PollFd::new(&reader.pipe, PollFlags::OUT))
    }

    /// Writes what the pipes take. Every reader must have been connected by now.
    pub fn feed(&mut self, uplink: &mut Uplink) {
        while let Some(chunk) = self.chunks.front() {
            self.readers.retain_mut(|reader| !chunk.is_empty() && reader.give(chunk));
            if self.readers.iter().any(|reader| reader.given_bytes < chunk.len()) {
                return;
            }
            self.readers.iter_mut().for_each(|reader| reader.given_bytes = 0);
            self.chunks.pop_front();
            uplink.send(&Report::InputTaken);
        }
        if self.readers.is_empty() && !std::mem::replace(&mut self.refused, true) {
            uplink.send(&Report::InputRefused);
        }
    }
}

impl Reader {
    /// Writes more of `chunk`, and says whether the rank still has its end open.
    fn give(&mut self, chunk: &[u8]) -> bool {
        match write(&self.pipe, &chunk[self.given_bytes..]) {
            Ok(count) => self.given_bytes += count,
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(_) => return false,
        }
        true
    }
}
