//! Reads a file: all but the events at once, and those as they are asked for.
#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use muster_trace::{Decoder, Event};

use crate::header::{self, Ending};
use crate::record::{
    AgentInfo, ClockReading, Entry, LaneEnd, Marker, Place, Ranks, Record, RunInfo, Stacks, Vitals,
};
use crate::tally::Tally;

const MAX_FRAME_BYTES: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a trace or a profile of muster's")]
    Foreign,
    #[error("it has format {0}, and this muster reads only format {known}: use a later release", known = header::VERSION)]
    Later(u32),
    #[error("it was cut off before its first record")]
    Empty,
    #[error(transparent)]
    Reading(#[from] io::Error),
}

/// A trace or a profile. The numbers in it are as they were written, and may lead nowhere.
pub struct Trace {
    file: File,
    pub length: u64,
    pub run: RunInfo,
    pub ending: Ending,
    pub agents: Vec<Agent>,
    /// The texts of source files, by their paths.
    pub sources: BTreeMap<String, String>,
    /// How many processors a PGPVM2 program wants its tasks shown on.
    pub processor_limit: Option<u32>,
    is_damaged: AtomicBool,
}

/// One job's part on one host.
#[derive(Default)]
pub struct Agent {
    pub info: AgentInfo,
    pub has_ended: bool,
    pub job_key: Option<u64>,
    pub readings: Vec<ClockReading>,
    pub vitals: Vec<Vitals>,
    pub markers: Vec<Marker>,
    pub places: Vec<Place>,
    pub processes: Vec<Process>,
    pub lanes: Vec<Lane>,
    pub stacks: Vec<Stacks>,
}

#[derive(Default)]
pub struct Process {
    pub rank: u32,
    pub sites: Vec<Site>,
    /// Each one's local and remote members.
    pub communicators: Vec<[Vec<Ranks>; 2]>,
    pub tallies: Vec<Tally>,
}

pub struct Site {
    pub name: String,
    pub place: Option<u32>,
}

/// One thread's events.
pub struct Lane {
    pub process: u32,
    pub thread: u32,
    /// `None` if the file stops before the thread did.
    pub end: Option<LaneEnd>,
    /// Each frame's offset, and its first time if it starts a segment.
    chunks: Vec<(u64, Option<u64>)>,
}

impl Trace {
    pub fn open(file: File) -> Result<Trace, Error> {
        let (length, mut start) = (file.metadata()?.len(), [0; header::BYTES]);
        let count = file.read_at(&mut start, 0)?;
        if !start.starts_with(header::MAGIC) {
            return Err(Error::Foreign);
        }
        let (version, ending, index_offset) = header::decode(&start);
        if count == header::BYTES && version != header::VERSION {
            return Err(Error::Later(version));
        }
        let (run, agents, sources, processor_limit, is_damaged) = Default::default();
        let mut trace =
            Trace { file, length, run, ending, agents, sources, processor_limit, is_damaged };
        let Some((_, Record::Run(run), mut offset)) = trace.frame_at(header::BYTES as u64) else {
            return Err(Error::Empty);
        };
        trace.run = run;
        if let Some((_, Record::Index(index), _)) =
            trace.frame_at(index_offset).filter(|_| index_offset > 0)
        {
            let take = |entry: &Entry| trace.take(*entry, None);
            let is_whole = index.is_sorted_by(|one, next| one.offset < next.offset)
                && index.iter().try_for_each(take).is_some();
            *trace.is_damaged.get_mut() = !is_whole;
            return Ok(trace);
        }
        while let Some((agent, record, next)) = trace.frame_at(offset)
            && trace.take(Entry::of(offset, agent, &record), Some((agent, record))).is_some()
        {
            offset = next;
        }
        *trace.is_damaged.get_mut() = index_offset > 0;
        Ok(trace)
    }

    /// Whether some of what was written has been found missing or spoilt, so far.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Relaxed)
    }

    /// A lane's events, from the last segment that starts by `from_ns` of its host's clock.
    pub fn events<'a>(&'a self, lane: &'a Lane, from_ns: u64) -> Cursor<'a> {
        let first =
            lane.chunks.iter().rposition(|(_, start)| start.is_some_and(|it| it <= from_ns));
        let (decoder, bytes, position, last_ns) = Default::default();
        Cursor {
            trace: self,
            chunks: &lane.chunks[first.unwrap_or(0)..],
            decoder,
            bytes,
            position,
            last_ns,
        }
    }

    /// With the offset of the next.
    fn frame_at(&self, offset: u64) -> Option<(u32, Record, u64)> {
        let mut length = [0; 4];
        self.file.read_exact_at(&mut length, offset).ok()?;
        let length = u64::from(u32::from_le_bytes(length));
        let next = Some(offset + 4 + length)
            .filter(|&end| end <= self.length && length <= MAX_FRAME_BYTES)?;
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, offset + 4).ok()?;
        let (agent, record) = postcard::from_bytes(&bytes).ok()?;
        Some((agent, record, next))
    }

    fn take(&mut self, entry: Entry, frame: Option<(u32, Record)>) -> Option<()> {
        if let Some((agent, lane, start_ns)) = entry.events {
            let lane = self.agents.get_mut(agent as usize)?.lanes.get_mut(lane as usize)?;
            lane.chunks.push((entry.offset, start_ns));
            return Some(());
        }
        match frame
            .or_else(|| self.frame_at(entry.offset).map(|(agent, record, _)| (agent, record)))?
        {
            (_, Record::Run(_) | Record::Index(_)) => {}
            (_, Record::Agent(info)) => self.agents.push(Agent { info, ..Agent::default() }),
            (_, Record::Source { path, text }) => drop(self.sources.insert(path, text)),
            (_, Record::Processors(limit)) => self.processor_limit = Some(limit),
            (agent, record) => self.agents.get_mut(agent as usize)?.take(record)?,
        }
        Some(())
    }
}

impl Agent {
    fn take(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Clock(reading) => self.readings.push(reading),
            Record::Vitals(vitals) => self.vitals.push(vitals),
            Record::Marker(marker) => self.markers.push(marker),
            Record::Place(place) => {
                self.places.push(Some(place).filter(|it| !it.frames.is_empty())?)
            }
            Record::Process { rank } => self.processes.push(Process { rank, ..Process::default() }),
            Record::Site { process, name, place } => {
                self.process(process)?.sites.push(Site { name, place })
            }
            Record::Communicator { process, local, remote } => {
                self.process(process)?.communicators.push([local, remote])
            }
            Record::End => self.has_ended = true,
            Record::JobKey(key) => self.job_key = Some(key),
            Record::Lane { process, thread } => {
                self.process(process)?;
                self.lanes.push(Lane { process, thread, end: None, chunks: Vec::new() });
            }
            Record::LaneEnd(lane, end) => self.lanes.get_mut(lane as usize)?.end = Some(end),
            Record::Tally { process, tally } => self.process(process)?.tallies.push(*tally),
            Record::Stacks(stacks) => self.stacks.push(stacks),
            _ => return None,
        }
        Some(())
    }

    fn process(&mut self, number: u32) -> Option<&mut Process> {
        self.processes.get_mut(number as usize)
    }
}

/// Goes through a lane. Times never go back.
pub struct Cursor<'a> {
    trace: &'a Trace,
    chunks: &'a [(u64, Option<u64>)],
    decoder: Decoder,
    bytes: Vec<u8>,
    position: usize,
    last_ns: u64,
}

impl Cursor<'_> {
    /// Moves to the next event, and says whether there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        if self.position == self.bytes.len() && !self.load() {
            return false;
        }
        let mut rest = &self.bytes[self.position..];
        match self.decoder.decode(&mut rest) {
            Ok(event) if event.start_ns >= self.last_ns => {
                (self.last_ns, self.position) = (event.end_ns, self.bytes.len() - rest.len());
                true
            }
            _ => self.give_up(),
        }
    }

    /// The one that it has moved to.
    #[inline(always)]
    pub fn event(&self) -> Event<'_> {
        self.decoder.current()
    }

    #[cold]
    fn load(&mut self) -> bool {
        let Some(&(offset, _)) = self.chunks.split_off_first() else { return false };
        let Some((_, Record::Events { starts_segment, bytes, .. }, _)) =
            self.trace.frame_at(offset)
        else {
            return self.give_up();
        };
        if starts_segment {
            self.decoder.restart();
        }
        (self.bytes, self.position) = (bytes, 0);
        true
    }

    #[cold]
    fn give_up(&mut self) -> bool {
        self.trace.is_damaged.store(true, Relaxed);
        (self.chunks, self.position) = (&[], self.bytes.len());
        false
    }
}
