//! Writes a file, and goes on without complaint when it cannot.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::header::{self, Cut, Ending};
use crate::record::{Entry, Record, RunInfo};

/// What may be added past the limit, of names and sums.
const MARGIN_BYTES: u64 = 16 << 20;

/// Once a record has been dropped, so are all later ones of its sort. What is kept then has no holes.
pub struct Writer {
    file: File,
    length: u64,
    limit_bytes: u64,
    index: Vec<Entry>,
    ending: Ending,
    /// Why nothing more is written.
    failure: Option<io::Error>,
}

impl Writer {
    /// `file` must be empty. No event is written past `limit_bytes`.
    pub fn start(file: File, run: RunInfo, limit_bytes: u64) -> io::Result<Writer> {
        let (ending, length) = (Ending::default(), header::BYTES as u64);
        file.write_all_at(&header::encode(&ending, 0), 0)?;
        let mut writer =
            Writer { file, length, limit_bytes, index: Vec::new(), ending, failure: None };
        let record = Record::Run(run);
        writer.append(0, &record, &frame(0, &record))?;
        Ok(writer)
    }

    /// `elapsed_ns` counts from the run's start.
    pub fn write(&mut self, agent: u32, record: &Record, elapsed_ns: u64) {
        let bytes = frame(agent, record);
        let end = self.length + bytes.len() as u64;
        let is_event = matches!(
            record,
            Record::Events { .. } | Record::LaneEnd(..) | Record::Vitals(_) | Record::Marker(_)
        );
        if !is_event && end > self.limit_bytes.saturating_add(MARGIN_BYTES) {
            self.failure.get_or_insert(io::ErrorKind::FileTooLarge.into());
        }
        let cut = if self.failure.is_some()
            || (is_event && (self.ending.cut.is_some() || end > self.limit_bytes))
        {
            Cut::Limit
        } else if let Err(error) = self.append(agent, record, &bytes) {
            self.failure = Some(error);
            Cut::Disk
        } else {
            return;
        };
        self.ending.dropped_bytes += bytes.len() as u64;
        if self.ending.cut.is_none() {
            (self.ending.cut, self.ending.cut_at_ns) = (Some(cut), elapsed_ns);
            let _ = self.file.write_all_at(&header::encode(&self.ending, 0), 0);
        }
    }

    /// Gives what was dropped, and any error that was the cause.
    pub fn finish(mut self, status: u8, ended_ns: u64) -> (Ending, Option<io::Error>) {
        (self.ending.status, self.ending.ended_ns) = (Some(status), ended_ns);
        let (offset, index) = (self.length, Record::Index(std::mem::take(&mut self.index)));
        let has_index = self.append(0, &index, &frame(0, &index)).is_ok();
        let outcome = self
            .file
            .write_all_at(&header::encode(&self.ending, if has_index { offset } else { 0 }), 0);
        (self.ending, self.failure.or(outcome.err()))
    }

    fn append(&mut self, agent: u32, record: &Record, bytes: &[u8]) -> io::Result<()> {
        self.file
            .write_all_at(bytes, self.length)
            .inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.index.push(Entry::of(self.length, agent, record));
        self.length += bytes.len() as u64;
        Ok(())
    }
}

fn frame(agent: u32, record: &Record) -> Vec<u8> {
    let mut bytes =
        postcard::to_io(&(agent, record), vec![0; 4]).expect("a vector takes any record");
    let length = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    bytes
}
