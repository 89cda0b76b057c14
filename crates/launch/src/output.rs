//! The way from what ranks write to the launcher's own outputs.

mod last_line;
mod merge;
mod ordered;
mod writer;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use muster_job::{JobSpec, OutputMode, RankId};
use muster_wire::Stream;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdout};

use crate::wakeup::Wakeup;
use last_line::LastLine;
pub use last_line::tamed;
use merge::Merger;
use ordered::Ordered;
use writer::Writer;

/// Agents get no more credit while this much waits to be written.
const MAX_BACKLOG_BYTES: usize = 512 * 1024;

/// The most that a merger's clock advances at once, so that a suspension breaks no line.
const LONGEST_STEP: Duration = Duration::from_millis(250);

/// Why output is going nowhere.
pub enum Trouble {
    ReaderGone,
    /// What failed, as a sentence.
    Failed(String),
}

/// One file, which both streams share when they lead to the same place.
struct Sink {
    merger: Merger,
    writer: Writer,
    /// It stands still while ranks are held back, as the rest of a line cannot arrive then.
    clock: Duration,
    was_congested: bool,
    error_seen: bool,
}

impl Sink {
    fn is_congested(&self) -> bool {
        self.writer.backlog_bytes() >= MAX_BACKLOG_BYTES
    }

    fn flush(&mut self) {
        self.merger.handle_time(self.clock);
        self.writer.write(self.merger.take_ready());
    }
}

pub struct Output {
    mode: OutputMode,
    /// Standard output's, and then standard error's unless it is the same.
    sinks: Vec<Sink>,
    ordered: Option<Ordered>,
    /// By job, and then by rank.
    last_lines: BTreeMap<u32, Vec<LastLine>>,
    /// muster's own messages, which wait for ordered output that goes to the same place.
    messages: Vec<String>,
    troubles: VecDeque<Trouble>,
    /// Whether standard output is a pipe that still has a reader.
    watches_reader: bool,
    advanced_at: Duration,
}

impl Output {
    pub fn new(spec: &JobSpec, wakeup: &Wakeup) -> io::Result<Output> {
        let (output, errors) = (fstat(stdout())?, fstat(stderr())?);
        let sink = |file: BorrowedFd<'static>, solitary| Sink {
            merger: Merger::new(spec.size(), spec.label.then_some(spec.conventions), solitary),
            writer: Writer::new(file, wakeup.clone()),
            clock: Duration::ZERO,
            was_congested: false,
            error_seen: false,
        };
        let sinks = if (output.st_dev, output.st_ino) == (errors.st_dev, errors.st_ino) {
            vec![sink(stdout(), false)]
        } else {
            let alone = spec.size() == 1;
            vec![
                sink(stdout(), alone || spec.output != OutputMode::Unordered),
                sink(stderr(), alone),
            ]
        };
        Ok(Output {
            mode: spec.output,
            sinks,
            ordered: (spec.output == OutputMode::Ordered).then(|| Ordered::new(spec.size())),
            last_lines: [(0, blank_lines(spec.size()))].into(),
            messages: Vec::new(),
            troubles: VecDeque::new(),
            watches_reader: FileType::from_raw_mode(output.st_mode).is_fifo(),
            advanced_at: Duration::ZERO,
        })
    }

    pub fn add_job(&mut self, job: u32, size: u32) {
        self.last_lines.insert(job, blank_lines(size));
        self.ordered.iter_mut().for_each(|ordered| ordered.add_job(job, size));
        let takes_turns = self.sinks.len() > 1 && self.mode != OutputMode::Unordered;
        self.sinks.iter_mut().skip(takes_turns.into()).for_each(|it| it.merger.expect_company());
    }

    /// No more will come from this job. Its last lines are kept if they are `wanted` for a message.
    pub fn close_job(&mut self, job: u32, wanted: bool) {
        self.ordered.iter_mut().for_each(|ordered| ordered.close_job(job));
        if !wanted {
            self.last_lines.remove(&job);
        }
    }

    /// Takes what a rank wrote; no bytes mean that the stream has closed.
    pub fn handle_bytes(&mut self, rank: RankId, stream: Stream, bytes: &[u8]) {
        if let Some(lines) = self.last_lines.get_mut(&rank.job) {
            lines[rank.rank as usize].record(stream, bytes);
        }
        match (stream, self.mode, &mut self.ordered) {
            (Stream::Stdout, OutputMode::Only(shown), _) if (0, shown) != (rank.job, rank.rank) => {
            }
            (Stream::Stdout, _, Some(ordered)) => {
                if let Err(error) = ordered.push(rank, bytes) {
                    self.troubles.push_back(spill_trouble(&error));
                }
            }
            _ => {
                let position = self.position(stream);
                let sink = &mut self.sinks[position];
                sink.merger.handle_bytes((rank, stream), bytes, sink.clock);
            }
        }
    }

    /// Moves the clocks on. Call it after waiting, before handing in what has arrived.
    pub fn handle_time(&mut self, now: Duration) {
        let step = (now - std::mem::replace(&mut self.advanced_at, now)).min(LONGEST_STEP);
        self.sinks
            .iter_mut()
            .filter(|sink| !sink.was_congested)
            .for_each(|sink| sink.clock += step);
    }

    /// Writes what can be written.
    pub fn flush(&mut self) {
        let sink = &mut self.sinks[0];
        while let Some(ordered) = self.ordered.as_mut().filter(|_| !sink.is_congested()) {
            match ordered.pop() {
                Ok(Some((rank, bytes))) => {
                    sink.merger.handle_bytes((rank, Stream::Stdout), &bytes, sink.clock);
                    sink.flush();
                }
                Ok(None) => break,
                Err(error) => self.troubles.push_back(spill_trouble(&error)),
            }
        }
        if self.sinks.len() > 1 || !self.is_replaying() {
            let position = self.position(Stream::Stderr);
            self.messages.drain(..).for_each(|text| self.sinks[position].merger.interject(&text));
        }
        for sink in &mut self.sinks {
            sink.flush();
            sink.was_congested = sink.is_congested();
        }
    }

    /// When [`flush`](Self::flush) next has something to do that no event will announce.
    pub fn deadline(&self) -> Option<Duration> {
        let running = self.sinks.iter().filter(|sink| !sink.was_congested);
        let waits =
            running.filter_map(|sink| Some(sink.merger.deadline()?.saturating_sub(sink.clock)));
        waits.min().map(|wait| self.advanced_at + wait.min(LONGEST_STEP))
    }

    /// Whether agents may send more of `stream`.
    pub fn has_room(&self, stream: Stream) -> bool {
        let cannot_spill = self.ordered.as_ref().is_some_and(Ordered::has_disk_failed);
        !(self.sinks[self.position(stream)].is_congested()
            || cannot_spill && stream == Stream::Stdout)
    }

    /// What becomes ready when the reader of a pipe leaves, even if nothing is being written.
    pub fn reader_interest(&self) -> Option<PollFd<'static>> {
        self.watches_reader.then(|| PollFd::from_borrowed_fd(stdout(), PollFlags::empty()))
    }

    pub fn handle_reader_gone(&mut self) {
        self.watches_reader = false;
        self.troubles.push_back(Trouble::ReaderGone);
    }

    pub fn poll_trouble(&mut self) -> Option<Trouble> {
        for (position, sink) in self.sinks.iter_mut().enumerate() {
            let Some(error) = sink.writer.error().filter(|_| !sink.error_seen) else { continue };
            sink.error_seen = true;
            self.troubles.push_back(match error {
                Errno::PIPE | Errno::CONNRESET => Trouble::ReaderGone,
                // Standard error has nowhere to complain to, and a job is of use without it.
                _ if position > 0 => continue,
                _ => Trouble::Failed(format!("cannot write the job's output: {error}")),
            });
        }
        self.troubles.pop_front()
    }

    pub fn last_line(&self, rank: RankId) -> Option<String> {
        self.last_lines.get(&rank.job)?[rank.rank as usize].text()
    }

    /// Queues lines of muster's own for standard error.
    pub fn say(&mut self, lines: String) {
        self.messages.push(lines);
    }

    /// Lets go of everything, as no more will come.
    pub fn close_all(&mut self) {
        self.ordered.iter_mut().for_each(Ordered::close_all);
        self.sinks.iter_mut().for_each(|sink| sink.merger.close_all());
    }

    pub fn is_drained(&self) -> bool {
        let written = self.sinks.iter().all(|sink| sink.writer.backlog_bytes() == 0);
        written && self.messages.is_empty() && !self.is_replaying()
    }

    /// A number that changes whenever bytes get written.
    pub fn progress(&self) -> usize {
        self.sinks.iter().fold(0, |sum, sink| sink.writer.done_bytes().wrapping_add(sum))
    }

    fn is_replaying(&self) -> bool {
        self.ordered.as_ref().is_some_and(Ordered::has_ready)
    }

    fn position(&self, stream: Stream) -> usize {
        (stream as usize).min(self.sinks.len() - 1)
    }
}

fn blank_lines(count: u32) -> Vec<LastLine> {
    (0..count).map(|_| LastLine::default()).collect()
}

fn spill_trouble(error: &io::Error) -> Trouble {
    Trouble::Failed(format!(
        "cannot keep ordered output in {}: {error}; set TMPDIR to a folder with room",
        std::env::temp_dir().display()
    ))
}
