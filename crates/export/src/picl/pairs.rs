//! Keeps apart the messages of different processes on the same two processors.
//!
//! Only a file that has named its processes is read so, since other writers put anything in those fields.

use anyhow::{Result, ensure};
use foldhash::HashMap;

const MAX_PAIRS: usize = 1 << 22;

/// A processor, and a process on it.
pub type End = (u32, i64);

/// The text that starts a process, and tells whose events it has.
pub fn introduction(process: usize, rank: impl std::fmt::Display) -> String {
    format!("process {process} is rank {rank}")
}

pub fn is_introduction(text: &str, process: i64) -> bool {
    usize::try_from(process).is_ok_and(|process| text.starts_with(&introduction(process, "")))
}

#[derive(Default)]
pub struct Pairs {
    numbers: HashMap<[End; 2], usize>,
    counts: HashMap<[u32; 2], usize>,
}

impl Pairs {
    /// That of a sender and a receiver. The pairs on any two processors count from 0.
    pub fn number(&mut self, ends: [End; 2]) -> Result<usize> {
        ensure!(self.numbers.len() < MAX_PAIRS, "{MAX_PAIRS} pairs of processes have had messages");
        let [(one, _), (other, _)] = ends;
        Ok(*self.numbers.entry(ends).or_insert_with(|| {
            let count = self.counts.entry([one.min(other), one.max(other)]).or_default();
            std::mem::replace(count, *count + 1)
        }))
    }
}
