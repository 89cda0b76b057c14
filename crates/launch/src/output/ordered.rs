//! Puts the ranks' output in the order of their jobs and ranks, keeping on disk what comes early.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use muster_job::RankId;

/// A rank's early output goes to disk in pieces of at least this size.
const SPILL_BYTES: usize = 32 * 1024;

#[derive(Default)]
struct Queue {
    /// Where in the file its older bytes are.
    spilled: VecDeque<Range<u64>>,
    recent: Vec<u8>,
    closed: bool,
}

#[derive(Default)]
pub struct Ordered {
    /// The ranks whose turns are not over. It is the first one's.
    queues: BTreeMap<RankId, Queue>,
    /// One for all ranks. It has no name, so it goes with the process.
    file: Option<File>,
    file_bytes: u64,
    disk_failed: bool,
}

impl Ordered {
    pub fn new(rank_count: u32) -> Ordered {
        let mut ordered = Ordered::default();
        ordered.add_job(0, rank_count);
        ordered
    }

    pub fn add_job(&mut self, job: u32, rank_count: u32) {
        self.queues.extend((0..rank_count).map(|rank| (RankId { job, rank }, Queue::default())));
    }

    /// Closes even the ranks that never started.
    pub fn close_job(&mut self, job: u32) {
        let ranks = RankId { job, rank: 0 }..=RankId { job, rank: u32::MAX };
        self.queues.range_mut(ranks).for_each(|(_, queue)| queue.closed = true);
    }

    /// Takes what `rank` wrote; no bytes mean that it has closed.
    ///
    /// An error comes once. The bytes then stay in memory, so the caller must stop the flow.
    pub fn push(&mut self, rank: RankId, bytes: &[u8]) -> io::Result<()> {
        let has_turn = self.queues.keys().next() == Some(&rank);
        let Some(queue) = self.queues.get_mut(&rank) else { return Ok(()) };
        queue.closed |= bytes.is_empty();
        queue.recent.extend_from_slice(bytes);
        let is_next = has_turn && queue.spilled.is_empty();
        if is_next || queue.recent.len() < SPILL_BYTES || self.disk_failed {
            return Ok(());
        }
        self.spill(rank).inspect_err(|_| self.disk_failed = true)
    }

    pub fn has_disk_failed(&self) -> bool {
        self.disk_failed
    }

    pub fn close_all(&mut self) {
        self.queues.values_mut().for_each(|queue| queue.closed = true);
    }

    /// Whether [`pop`](Self::pop) has something.
    pub fn has_ready(&self) -> bool {
        let ready =
            |queue: &Queue| queue.closed || !queue.spilled.is_empty() || !queue.recent.is_empty();
        self.queues.values().next().is_some_and(ready)
    }

    /// The next bytes to show and their rank; no bytes mean that its turn is over.
    pub fn pop(&mut self) -> io::Result<Option<(RankId, Vec<u8>)>> {
        let is_ready = self.has_ready();
        let Some(mut first) = self.queues.first_entry().filter(|_| is_ready) else {
            return Ok(None);
        };
        let (rank, queue) = (*first.key(), first.get_mut());
        let bytes = match (queue.spilled.pop_front(), &self.file) {
            (Some(piece), Some(file)) => {
                let mut bytes = vec![0; (piece.end - piece.start) as usize];
                file.read_exact_at(&mut bytes, piece.start)?;
                bytes
            }
            _ => std::mem::take(&mut queue.recent),
        };
        if bytes.is_empty() {
            first.remove();
        }
        Ok(Some((rank, bytes)))
    }

    fn spill(&mut self, rank: RankId) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let queue = self.queues.get_mut(&rank).expect("it has just been written to");
        file.write_all_at(&queue.recent, self.file_bytes)?;
        let start = self.file_bytes;
        self.file_bytes += std::mem::take(&mut queue.recent).len() as u64;
        queue.spilled.push_back(start..self.file_bytes);
        Ok(())
    }
}
