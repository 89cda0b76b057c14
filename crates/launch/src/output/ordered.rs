//! Puts the ranks' output in the order of their ranks, keeping on disk what comes early.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// A rank's early output goes to disk in pieces of at least this size.
const SPILL_BYTES: usize = 32 * 1024;

#[derive(Default)]
struct Queue {
    /// Where in the file its older bytes are.
    spilled: VecDeque<Range<u64>>,
    recent: Vec<u8>,
    closed: bool,
}

pub struct Ordered {
    queues: Vec<Queue>,
    /// The rank whose turn it is.
    current: usize,
    /// One for all ranks. It has no name, so it goes with the process.
    file: Option<File>,
    file_bytes: u64,
    disk_failed: bool,
}

impl Ordered {
    pub fn new(rank_count: u32) -> Ordered {
        let queues = (0..rank_count).map(|_| Queue::default()).collect();
        Ordered { queues, current: 0, file: None, file_bytes: 0, disk_failed: false }
    }

    /// Takes what `rank` wrote; no bytes mean that it has closed.
    ///
    /// An error comes once. The bytes then stay in memory, so the caller must stop the flow.
    pub fn push(&mut self, rank: u32, bytes: &[u8]) -> io::Result<()> {
        let rank = rank as usize;
        let queue = &mut self.queues[rank];
        queue.closed |= bytes.is_empty();
        queue.recent.extend_from_slice(bytes);
        let is_next = rank == self.current && queue.spilled.is_empty();
        if is_next || queue.recent.len() < SPILL_BYTES || self.disk_failed {
            return Ok(());
        }
        self.spill(rank).inspect_err(|_| self.disk_failed = true)
    }

    pub fn has_disk_failed(&self) -> bool {
        self.disk_failed
    }

    pub fn close_all(&mut self) {
        self.queues.iter_mut().for_each(|queue| queue.closed = true);
    }

    /// Whether [`pop`](Self::pop) has something.
    pub fn has_ready(&self) -> bool {
        let ready =
            |queue: &Queue| queue.closed || !queue.spilled.is_empty() || !queue.recent.is_empty();
        self.queues.get(self.current).is_some_and(ready)
    }

    /// The next bytes to show and their rank; no bytes mean that its turn is over.
    pub fn pop(&mut self) -> io::Result<Option<(u32, Vec<u8>)>> {
        if !self.has_ready() {
            return Ok(None);
        }
        let rank = self.current;
        let queue = &mut self.queues[rank];
        let bytes = match (queue.spilled.pop_front(), &self.file) {
            (Some(piece), Some(file)) => {
                let mut bytes = vec![0; (piece.end - piece.start) as usize];
                file.read_exact_at(&mut bytes, piece.start)?;
                bytes
            }
            _ => std::mem::take(&mut queue.recent),
        };
        self.current += usize::from(bytes.is_empty());
        Ok(Some((rank as u32, bytes)))
    }

    fn spill(&mut self, rank: usize) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let queue = &mut self.queues[rank];
        file.write_all_at(&queue.recent, self.file_bytes)?;
        let start = self.file_bytes;
        self.file_bytes += std::mem::take(&mut queue.recent).len() as u64;
        queue.spilled.push_back(start..self.file_bytes);
        Ok(())
    }
}
