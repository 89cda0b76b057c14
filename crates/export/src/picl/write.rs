//! Writes a run. PICL's lines are in the order of time, so each thread's are put aside and then merged.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::io::{self, Write};
use std::path::Path;

use muster_analysis::{Run, SiteKind};
use muster_trace::Act;
use serde::{Deserialize, Serialize};

use super::{EVERYONE, Seating, event, pairs, record};
use crate::destination::Out;
use crate::operation::Operation;
use crate::requests::Requests;
use crate::spill::Spill;
use muster_analysis::timeline::{Call, Deed, Happening, Seconds, Timeline, numbers_within_ranks};

/// The stream of the starts of tracing, which win any tie. The threads' follow, and then two more.
const STARTS: usize = 0;

#[derive(Serialize, Deserialize)]
struct Line {
    time_ns: u64,
    record: i32,
    event: i32,
    processor: u32,
    process: usize,
    data: Data,
}

#[derive(Serialize, Deserialize)]
enum Data {
    Integers(Vec<i64>),
    Text(String),
}

/// An entry and its exit. A call is one or more.
#[derive(Default)]
struct Pair {
    event: i32,
    entry: Vec<i64>,
    exit: Vec<i64>,
    /// What is begun comes first, and what is received last, in the order in which it was sent.
    order: (bool, u64),
}

/// Without a `seating`, each rank is a processor and each thread a process. With one, each rank is a process.
pub fn write(run: &Run, seating: Option<&Seating>, out: &mut Out, folder: &Path) -> io::Result<()> {
    let (timeline, stream_count) = (Timeline::of(run), run.threads.len() + 3);
    let (markers, ends) = (stream_count - 2, stream_count - 1);
    let tasks = labels(run);
    let mut writer = Writer {
        run,
        seating,
        spill: Spill::new(folder, stream_count)?,
        processes: match seating {
            Some(_) => run.threads.iter().map(|it| it.rank as usize).collect(),
            None => numbers_within_ranks(run),
        },
        operations: run.sites.iter().map(|it| Operation::of(&it.name)).collect(),
        requests: Requests::default(),
        labels: tasks.values().copied().collect(),
        tasks,
        next_task: 0,
        subsets: BTreeMap::new(),
        spans: BTreeMap::new(),
    };
    timeline.play(&mut |thread, happening| writer.happen(thread, happening))?;
    for (time_ns, rank, marker) in timeline.markers() {
        let Some(processor) = writer.processor_of(rank) else { continue };
        let (record, event, data) = (record::MARK, event::TEXT, Data::Text(marker.text.clone()));
        writer.push(markers, Line { time_ns, record, event, processor, process: 0, data })?;
    }
    for (stream, mut lines) in [STARTS, ends].into_iter().zip(writer.starts_and_ends()) {
        lines.sort_by_key(|it| it.time_ns);
        lines.into_iter().try_for_each(|line| writer.push(stream, line))?;
    }
    for (&group, members) in &writer.subsets {
        let data = Vec::from_iter([&group].into_iter().chain(members).map(|&it| i64::from(it)));
        write!(out, "{} {} {} -1 -1", record::SUBSET, event::SPLIT, Seconds(0))?;
        Data::Integers(data).write(out)?;
    }
    merge(&writer.spill, stream_count, out)
}

/// By their sites, the numbers of the regions that are PGPVM2's labels.
fn labels(run: &Run) -> BTreeMap<u32, i32> {
    let regions = (0..).zip(&run.sites).filter(|(_, it)| it.kind == SiteKind::Region);
    let number = |name: &str| {
        let digits = name.strip_prefix("label ")?;
        digits.parse().ok().filter(|number: &i32| *number >= 0 && number.to_string() == digits)
    };
    regions.filter_map(|(site, it)| Some((site, number(&it.name)?))).collect()
}

fn merge(spill: &Spill, stream_count: usize, out: &mut Out) -> io::Result<()> {
    let mut streams = Vec::from_iter((0..stream_count).map(|it| (spill.read(it), None::<Line>)));
    let mut order = BinaryHeap::from_iter((0..stream_count).map(|it| Reverse((0, it))));
    while let Some(Reverse((_, stream))) = order.pop() {
        let (reader, next) = &mut streams[stream];
        if let Some(Line { time_ns, record, event, processor, process, data }) = next {
            write!(out, "{record} {event} {} {processor} {process}", Seconds(*time_ns))?;
            data.write(out)?;
        }
        *next = reader.next()?;
        order.extend(next.as_ref().map(|it| Reverse((it.time_ns, stream))));
    }
    Ok(())
}

impl Data {
    /// With the end of the line.
    fn write(&self, out: &mut Out) -> io::Result<()> {
        match self {
            Data::Integers(all) if all.is_empty() => write!(out, " 0")?,
            Data::Integers(all) => {
                write!(out, " {} 2", all.len())?;
                all.iter().try_for_each(|it| write!(out, " {it}"))?;
            }
            Data::Text(text) => {
                let words = text.split(|it: char| it.is_whitespace() || it.is_control());
                let words = Vec::from_iter(words.filter(|it| !it.is_empty()));
                let (count, text) = (words.len(), words.join(" "));
                let descriptor = " %s".repeat(count);
                write!(out, " {} \"%d{descriptor}\" {} {text}", count + 1, text.len())?;
            }
        }
        writeln!(out)
    }
}

struct Writer<'a> {
    run: &'a Run<'a>,
    seating: Option<&'a Seating>,
    spill: Spill,
    processes: Vec<usize>,
    /// By site.
    operations: Vec<Option<&'static Operation>>,
    requests: Requests,
    /// Each region's number, by its site.
    tasks: BTreeMap<u32, i32>,
    /// Labels keep their numbers, so other regions skip those.
    labels: BTreeSet<i32>,
    next_task: i32,
    /// The processors of each group that a collective has named.
    subsets: BTreeMap<u32, Vec<u32>>,
    /// Each processor's first and last time.
    spans: BTreeMap<u32, [u64; 2]>,
}

impl Writer<'_> {
    fn processor_of(&self, rank: u32) -> Option<u32> {
        let Some(seating) = self.seating else { return Some(rank) };
        seating.seats[rank as usize].map(|seat| seat.processor)
    }

    /// The lines that come before a processor's or a task's own, and those that come after.
    fn starts_and_ends(&self) -> [Vec<Line>; 2] {
        let line = |(record, event), processor, time_ns| Line {
            time_ns,
            record,
            event,
            processor,
            process: 0,
            data: Data::Integers(vec![]),
        };
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for (&processor, &[first_ns, last_ns]) in &self.spans {
            starts.push(line((record::ENTRY, event::TRACING), processor, first_ns));
            ends.push(line((record::EXIT, event::TRACING), processor, last_ns));
        }
        let Some(Seating { seats, gaps, .. }) = self.seating else { return [starts, ends] };
        for &(processor, [from_ns, to_ns]) in gaps {
            ends.push(line((record::ENTRY, event::IDLE), processor, from_ns));
            starts.push(line((record::EXIT, event::IDLE), processor, to_ns));
        }
        for (process, (seat, rank)) in seats.iter().zip(&self.run.ranks).enumerate() {
            starts.extend(seat.map(|seat| Line {
                process,
                data: Data::Text(pairs::introduction(process, rank)),
                ..line((record::MARK, event::TEXT), seat.processor, seat.start_ns)
            }));
        }
        [starts, ends]
    }

    fn push(&mut self, stream: usize, line: Line) -> io::Result<()> {
        let span = self.spans.entry(line.processor).or_insert([line.time_ns; 2]);
        *span = [span[0].min(line.time_ns), span[1].max(line.time_ns)];
        self.spill.push(stream, &line)
    }

    fn put(
        &mut self,
        thread: usize,
        (record, event): (i32, i32),
        time_ns: u64,
        data: Data,
    ) -> io::Result<()> {
        let Some(processor) = self.processor_of(self.run.threads[thread].rank) else {
            return Ok(());
        };
        let process = self.processes[thread];
        self.push(thread + 1, Line { time_ns, record, event, processor, process, data })
    }

    fn happen(&mut self, thread: usize, happening: Happening) -> io::Result<()> {
        let (record, site, time_ns) = match happening {
            Happening::Call(call) => return self.call(thread, call),
            Happening::Begin { site, time_ns } => (record::ENTRY, site, time_ns),
            Happening::End { site, time_ns, .. } => (record::EXIT, site, time_ns),
            Happening::Pause { .. } | Happening::Resume { .. } => return Ok(()),
        };
        if !self.tasks.contains_key(&site) {
            let task = self.number_region(site);
            let text = format!("task {task} is {}", self.run.sites[site as usize].name);
            self.put(thread, (record::MARK, event::TEXT), time_ns, Data::Text(text))?;
        }
        self.put(thread, (record, self.tasks[&site]), time_ns, Data::Integers(vec![]))
    }

    fn number_region(&mut self, site: u32) -> i32 {
        let task = (self.next_task..).find(|it| !self.labels.contains(it)).unwrap_or(i32::MAX);
        self.tasks.insert(site, task);
        self.next_task = task + 1;
        task
    }

    fn call(&mut self, thread: usize, call: Call) -> io::Result<()> {
        let mut pairs =
            Vec::from_iter(call.deeds.iter().filter_map(|it| self.pair(thread, &call, it)));
        if pairs.is_empty() {
            pairs.push(Pair { event: event::OVERHEAD, ..Pair::default() });
        }
        pairs.sort_by_key(|it| it.order);
        let (mut time_ns, last) = (call.start_ns, pairs.len() - 1);
        for (position, Pair { event, entry, exit, order }) in pairs.into_iter().enumerate() {
            self.put(thread, (record::ENTRY, event), time_ns, Data::Integers(entry))?;
            time_ns = if position == last { call.end_ns } else { time_ns.max(order.1) };
            self.put(thread, (record::EXIT, event), time_ns, Data::Integers(exit))?;
        }
        Ok(())
    }

    fn pair(&mut self, thread: usize, call: &Call, deed: &Deed) -> Option<Pair> {
        let part = &deed.part;
        let (bytes, tag) = (part.bytes.try_into().unwrap_or(i64::MAX), i64::from(part.tag));
        let peer = deed.peer.and_then(|rank| self.processor_of(rank)).map_or(-1, i64::from);
        let process = self.seating.and(deed.peer).map_or(-1, i64::from);
        let waited = i32::from(call.wait.is_some());
        let pair = |event, entry, exit| Some(Pair { event, entry, exit, order: (false, 0) });
        let message = vec![bytes, tag, peer, process];
        match part.act {
            Act::Join => pair(event::OPEN, vec![], vec![]),
            Act::Leave => pair(event::CLOSE, vec![], vec![]),
            Act::Send if peer >= 0 => pair(event::SEND, message, vec![]),
            Act::StartSend if peer >= 0 => {
                let request = self.requests.start(thread, call.site, part);
                pair(event::START_SEND, message, vec![request as i64])
            }
            Act::StartReceive => {
                let request = self.requests.start(thread, call.site, part);
                pair(event::START_RECEIVE, vec![tag, peer, process], vec![request as i64])
            }
            Act::FinishSend => {
                let (request, order) = (self.requests.finish(thread, part)?, (true, 0));
                let (event, entry) = (event::FINISH_SEND - waited, vec![request.id as i64]);
                Some(Pair { event, entry, exit: vec![], order })
            }
            Act::Receive | Act::FinishReceive => {
                let request =
                    (part.act != Act::Receive).then(|| self.requests.finish(thread, part));
                let (event, entry) = match request.flatten() {
                    Some(request) => (event::FINISH_RECEIVE, vec![request.id as i64]),
                    None => (event::RECEIVE, vec![tag, peer, process]),
                };
                // One whose send is not in the trace would be paired with a later one.
                let order = (true, deed.message?.1 + 1);
                Some(Pair { event: event - waited, entry, exit: message, order })
            }
            Act::Collective => {
                let operation = self.operations[call.site as usize]?;
                let subset = self.subset(deed.communicator?)?;
                match operation.picl {
                    event::BARRIER => pair(event::BARRIER, vec![subset], vec![]),
                    event if operation.has_root() => {
                        pair(event, vec![bytes, peer, subset], vec![bytes])
                    }
                    event => pair(event, vec![bytes, subset], vec![bytes]),
                }
            }
            _ => None,
        }
    }

    /// An intercommunicator is none. Nor are tasks that share processors, whose calls a reader would mix up.
    fn subset(&mut self, communicator: u32) -> Option<i64> {
        let [group, other] = self.run.communicators[communicator as usize].groups;
        let ranks = &self.run.groups[group as usize];
        if group != other {
            return None;
        }
        let is_everyone = match self.seating {
            Some(seating) => {
                let seats = || ranks.iter().filter_map(|&rank| seating.seats[rank? as usize]);
                seats().all(|seat| !seat.is_shared).then_some(())?;
                seats().count() == seating.processor_count
            }
            None => ranks.len() == self.run.ranks.len(),
        };
        if is_everyone {
            return Some(EVERYONE);
        }
        if !self.subsets.contains_key(&group) {
            let members = ranks.iter().filter_map(|&rank| self.processor_of(rank?)).collect();
            self.subsets.insert(group, members);
        }
        Some(group.into())
    }
}
