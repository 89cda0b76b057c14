//! Turns a file into a temporary trace of muster's.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::HashMap;
use muster_trace_file::{RunInfo, Trace, Writer};

use super::line::{Line, field};
use super::pairs::Pairs;
use super::processor::{self, Processor};
use super::record;
use crate::Format;

const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_PROCESSORS: u32 = 1 << 14;
/// Of all subsets together.
const MAX_MEMBERS: usize = 1 << 24;
/// No time is further from the first, which is put at twice this. A trace has no negative times.
const MAX_SECONDS: f64 = 1e8;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Whether its name or its first line says so.
pub fn is_picl(path: &Path, file: &File) -> bool {
    let mut start = [0; 256];
    let count = file.read_at(&mut start, 0).unwrap_or(0);
    let start = String::from_utf8_lossy(&start[..count]);
    let first = start.trim_start_matches(BYTE_ORDER_MARK).trim_start().lines().next();
    Format::of_path(path) == Some(Format::Picl)
        || first.is_some_and(|it| Line::parse(it.trim_end()).is_ok_and(|it| it.record < 0))
}

/// The trace has no name on disk, and is gone once it is dropped.
pub fn read(path: &Path, file: File) -> Result<Trace> {
    let unwritable = || format!("cannot write its events in {}", std::env::temp_dir().display());
    let converted = tempfile::tempfile().with_context(unwritable)?;
    let run = RunInfo {
        command: vec![path.file_name().unwrap_or_default().to_string_lossy().into_owned()],
        has_events: true,
        ..RunInfo::default()
    };
    let mut reader = Reader {
        writer: Writer::start(converted.try_clone()?, run, u64::MAX).with_context(unwritable)?,
        processors: BTreeMap::new(),
        subsets: Subsets::default(),
        pairs: Pairs::default(),
        first_seconds: None,
    };
    let (mut lines, mut bytes) = (BufReader::new(file), Vec::new());
    for number in 1_u64.. {
        bytes.clear();
        if (&mut lines).take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        reader
            .take(&bytes)
            .with_context(|| format!("line {number} does not follow PICL's format"))?;
    }
    let Reader { mut writer, processors, subsets, .. } = reader;
    let spans = processors.values().map(Processor::span_ns);
    let (first_ns, last_ns) = spans
        .reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
        .context("it has no events of PICL's that muster knows")?;
    let count = processors.keys().last().map_or(0, |it| it + 1);
    for processor in processors.into_values() {
        processor.finish(&mut writer, first_ns, count, &subsets);
    }
    let (_, failure) = writer.finish(0, last_ns - first_ns);
    failure.map_or(Ok(()), Err).with_context(unwritable)?;
    Ok(Trace::open(converted)?)
}

struct Reader {
    writer: Writer,
    processors: BTreeMap<u32, Processor>,
    subsets: Subsets,
    pairs: Pairs,
    first_seconds: Option<f64>,
}

impl Reader {
    fn take(&mut self, bytes: &[u8]) -> Result<()> {
        ensure!(bytes.len() as u64 <= MAX_LINE_BYTES, "it is longer than the limit of 1 MiB");
        ensure!(!bytes.contains(&0), "it has a zero byte, so this is not text in ASCII or UTF-8");
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches(BYTE_ORDER_MARK).trim();
        if text.is_empty() || text.starts_with('#') {
            return Ok(());
        }
        let line = Line::parse(text)?;
        ensure!(line.record < 0, "its record type is not negative; only the 1992 format is read");
        if line.record == record::SUBSET {
            return self.subsets.define(line.data);
        }
        let is_event = matches!(line.record, record::MARK | record::ENTRY | record::EXIT);
        if !is_event || !processor::knows(line.event) {
            return Ok(());
        }
        let seconds = line.seconds - *self.first_seconds.get_or_insert(line.seconds);
        ensure!(
            seconds.abs() <= MAX_SECONDS,
            "its time is not within 3 years of the first event's"
        );
        let time_ns = ((2e9 * MAX_SECONDS) as i64 + (1e9 * seconds).round() as i64) as u64;
        let (rank, agent) = (processor_number(line.processor)?, self.processors.len() as u32);
        let processor = match self.processors.entry(rank) {
            Entry::Occupied(it) => it.into_mut(),
            Entry::Vacant(it) => it.insert(Processor::new(&mut self.writer, agent, rank, time_ns)),
        };
        processor.take(&mut self.writer, (&self.subsets, &mut self.pairs), &line, time_ns)
    }
}

pub fn processor_number(number: i64) -> Result<u32> {
    let known = u32::try_from(number).ok().filter(|&it| it < MAX_PROCESSORS);
    known.ok_or_else(|| anyhow!("processor {number} is not from 0 to {}", MAX_PROCESSORS - 1))
}

/// Those with the same members are one here.
#[derive(Default)]
pub struct Subsets {
    /// Each one's processors, in order.
    pub all: Vec<Vec<u32>>,
    by_members: HashMap<Vec<u32>, usize>,
    by_id: HashMap<i64, usize>,
    member_count: usize,
}

impl Subsets {
    /// Its place in `all`.
    pub fn find(&self, id: i64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    fn define(&mut self, mut data: &str) -> Result<()> {
        let (id, mut members) = (field(&mut data, "the subset")?, Vec::new());
        while !data.is_empty() {
            members.push(processor_number(field(&mut data, "a member")?)?);
        }
        members.sort_unstable();
        members.dedup();
        let position = *self.by_members.entry(members).or_insert_with_key(|members| {
            self.member_count += members.len();
            self.all.push(members.clone());
            self.all.len() - 1
        });
        self.by_id.insert(id, position);
        ensure!(
            self.member_count + self.by_id.len() <= MAX_MEMBERS,
            "the subsets have more than {MAX_MEMBERS} members in all"
        );
        Ok(())
    }
}
