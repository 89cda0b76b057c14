//! Pairs one processor's entries and exits, and writes them as the events of a rank.

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use muster_trace::{Act, Encoder, Event, EventKind, Part, Run};
use muster_trace_file::{AgentInfo, ClockReading, LaneEnd, Marker, Record, Writer};

use super::line::{Line, split_word};
use super::pairs::{self, Pairs};
use super::read::{Subsets, processor_number};
use super::{EVERYONE, event, record};
use crate::operation::{OPERATIONS, Operation};

const MAX_LANES: usize = 1024;
const MAX_TASKS: usize = 1 << 16;
const MAX_OPEN_SENDS: usize = 1 << 16;
const SEGMENT_BYTES: usize = 16 << 10;
/// Communicator 0 has all processors.
const NOTHING: Part = Part { act: Act::Miss, communicator: 0, peer: -1, tag: 0, bytes: 0 };

/// Whether the event means anything here.
pub fn knows(event: i32) -> bool {
    event >= 0 || event == event::TRACING || event == event::TEXT || call_name(event).is_some()
}

fn call_name(event: i32) -> Option<&'static str> {
    Some(match event {
        event::OPEN => "open",
        event::CLOSE | event::TRACING => "close",
        -24..=event::SEND => "send",
        event::START_SEND => "start_send",
        -31..=-28 => "finish_send",
        -52..=event::RECEIVE => "receive",
        -56..=-53 => "probe",
        event::START_RECEIVE => "start_receive",
        -61..=-58 => "finish_receive",
        event::IDLE => muster_analysis::IDLE,
        -603..=event::OVERHEAD => "overhead",
        _ => return collective(event).map(|it| it.name),
    })
}

fn collective(event: i32) -> Option<&'static Operation> {
    OPERATIONS.iter().find(|it| it.picl == event)
}

pub struct Processor {
    agent: u32,
    rank: u32,
    span_ns: (u64, u64),
    /// By event.
    sites: HashMap<i32, u32>,
    /// Those after the first.
    communicators: Vec<Members>,
    /// For each other processor, the communicator of each pair of processes, once those have been named.
    pairs: Option<HashMap<u32, Vec<u32>>>,
    /// The nonblocking ones, by request.
    sends: HashMap<i64, Part>,
    /// A thread's calls cannot overlap, so one that starts within another goes to a further thread.
    lanes: Vec<Lane>,
    has_closed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Members {
    Subset(usize),
    /// This processor, and on the far side that one.
    Pair(u32),
}

#[derive(Default)]
struct Lane {
    /// Its agent's number, and its own.
    numbers: (u32, u32),
    encoder: Encoder,
    bytes: Vec<u8>,
    /// Writers put all sorts of things in that field, so it only decides between lanes that would both do.
    process: i64,
    call: Option<OpenCall>,
    tasks: Vec<i32>,
    /// So many tasks have ended during the call.
    ended_count: usize,
}

struct OpenCall {
    event: i32,
    site: u32,
    start_ns: u64,
    part: Option<Part>,
}

impl Processor {
    pub fn new(writer: &mut Writer, agent: u32, rank: u32, time_ns: u64) -> Processor {
        // With a clock of its own, a receive that seems to end before its send is mended.
        let name = format!("processor {rank}");
        let info = AgentInfo { host: name.clone(), clock: name, job: 0, ranks: vec![rank] };
        writer.write(agent, &Record::Agent(info), 0);
        writer.write(agent, &Record::Process { rank }, 0);
        let (sites, communicators, pairs, sends, lanes, has_closed) = Default::default();
        Processor {
            agent,
            rank,
            span_ns: (time_ns, time_ns),
            sites,
            communicators,
            pairs,
            sends,
            lanes,
            has_closed,
        }
    }

    pub fn span_ns(&self) -> (u64, u64) {
        self.span_ns
    }

    pub fn take(
        &mut self,
        writer: &mut Writer,
        (subsets, pairs): (&Subsets, &mut Pairs),
        line: &Line,
        time_ns: u64,
    ) -> Result<()> {
        ensure!(
            time_ns >= self.span_ns.1,
            "it is earlier than processor {}'s last event; put the lines in order with `sort -s -g -k3,3`",
            self.rank
        );
        self.span_ns.1 = time_ns;
        let (enters, exits) = (line.record != record::EXIT, line.record != record::ENTRY);
        match line.event {
            event::TEXT if line.data.is_empty() => {}
            event::TEXT => {
                let (rank, text) = (self.rank, split_word(line.data).1.to_owned());
                if pairs::is_introduction(&text, line.process) {
                    self.pairs.get_or_insert_default();
                }
                let marker = Marker { rank, time_ns, light: -1, colour: 0, text };
                writer.write(self.agent, &Record::Marker(marker), 0);
            }
            event::TRACING if enters || self.has_closed => {
                self.free_lane(writer, line)?.put(writer, EventKind::More, 0, [time_ns; 2], &[]);
            }
            event::TRACING => {
                let (site, parts) =
                    (self.site(writer, line)?, [Part { act: Act::Leave, ..NOTHING }]);
                self.free_lane(writer, line)?.put(
                    writer,
                    EventKind::Call,
                    site,
                    [time_ns; 2],
                    &parts,
                );
            }
            0.. => {
                if enters {
                    let (site, lane) = (self.site(writer, line)?, self.free_lane(writer, line)?);
                    ensure!(lane.tasks.len() < MAX_TASKS, "{MAX_TASKS} tasks are open already");
                    lane.tasks.push(line.event);
                    lane.put(writer, EventKind::Begin, site, [time_ns; 2], &[]);
                }
                if exits {
                    self.end_task(writer, line, time_ns);
                }
            }
            event => {
                if enters {
                    let (site, part) =
                        (self.site(writer, line)?, self.entry_part((subsets, pairs), line)?);
                    let call = OpenCall { event, site, start_ns: time_ns, part };
                    self.free_lane(writer, line)?.call = Some(call);
                }
                if exits {
                    self.end_call(writer, pairs, line, time_ns)?;
                }
            }
        }
        Ok(())
    }

    /// The run starts at `origin_ns`, and has `count` processors.
    pub fn finish(mut self, writer: &mut Writer, origin_ns: u64, count: u32, subsets: &Subsets) {
        let ended_ns = self.span_ns.1;
        for lane in &mut self.lanes {
            let mut open_call = None;
            match lane.call.take() {
                // Its message may have arrived all the same.
                Some(call) if call.part.is_some_and(|it| it.act == Act::Send) => {
                    let times = [call.start_ns, ended_ns];
                    lane.put(writer, EventKind::Call, call.site, times, call.part.as_slice());
                }
                call => open_call = call.map(|it| (it.site, it.start_ns)),
            }
            lane.flush(writer);
            let end = LaneEnd { ended_ns, open_call };
            writer.write(self.agent, &Record::LaneEnd(lane.numbers.1, end), 0);
        }
        let reading =
            ClockReading { asked_ns: origin_ns, controller_ns: 0, answered_ns: origin_ns };
        writer.write(self.agent, &Record::Clock(reading), 0);
        let stretch = |first, count| vec![(Run::OWN_JOB, first, count, 1)];
        let sides = |&members: &Members| match members {
            Members::Subset(it) => {
                let runs = Run::gather(subsets.all[it].iter().map(|&it| (Run::OWN_JOB, it)));
                (runs.iter().map(|it| (it.job, it.first, it.count, it.stride)).collect(), vec![])
            }
            Members::Pair(peer) => (stretch(self.rank, 1), stretch(peer, 1)),
        };
        let all = (stretch(0, count), vec![]);
        for (local, remote) in [all].into_iter().chain(self.communicators.iter().map(sides)) {
            writer.write(self.agent, &Record::Communicator { process: 0, local, remote }, 0);
        }
    }

    fn site(&mut self, writer: &mut Writer, line: &Line) -> Result<u32> {
        let next = self.sites.len();
        ensure!(
            next < MAX_TASKS,
            "processor {} has more than {MAX_TASKS} kinds of task",
            self.rank
        );
        Ok(*self.sites.entry(line.event).or_insert_with(|| {
            // A call is told from a region by having a place, though nothing is known of it.
            let (name, place) = match call_name(line.event) {
                Some(name) => (name.to_owned(), Some(0)),
                None => (format!("task {}", line.event), None),
            };
            writer.write(self.agent, &Record::Site { process: 0, name, place }, 0);
            next as u32
        }))
    }

    fn free_lane(&mut self, writer: &mut Writer, line: &Line) -> Result<&mut Lane> {
        let find = |fits: &dyn Fn(&Lane) -> bool| {
            self.lanes.iter().position(|it| it.call.is_none() && fits(it))
        };
        let found = find(&|it| it.process == line.process).or(find(&|it| it.tasks.is_empty()));
        let position = found.unwrap_or(self.lanes.len());
        if found.is_none() {
            ensure!(position < MAX_LANES, "{MAX_LANES} earlier entries have had no exit");
            let thread = position as u32;
            writer.write(self.agent, &Record::Lane { process: 0, thread }, 0);
            self.lanes.push(Lane { numbers: (self.agent, thread), ..Lane::default() });
        }
        self.lanes[position].process = line.process;
        Ok(&mut self.lanes[position])
    }

    fn lane_that(&self, line: &Line, fits: impl Fn(&Lane) -> bool) -> Option<usize> {
        let own = self.lanes.iter().position(|it| it.process == line.process && fits(it));
        own.or_else(|| self.lanes.iter().position(fits))
    }

    /// Those within it end too.
    fn end_task(&mut self, writer: &mut Writer, line: &Line, time_ns: u64) -> Option<()> {
        let depth = |lane: &Lane| lane.tasks.iter().rposition(|&it| it == line.event);
        let position = self.lane_that(line, |it| depth(it).is_some())?;
        let lane = &mut self.lanes[position];
        lane.ended_count += lane.tasks.drain(depth(lane)?..).count();
        lane.put_ended_tasks(writer, time_ns);
        Some(())
    }

    fn end_call(
        &mut self,
        writer: &mut Writer,
        pairs: &mut Pairs,
        line: &Line,
        time_ns: u64,
    ) -> Result<()> {
        // A writer may learn only at the exit that a call had to wait, and give that another number.
        let name = call_name(line.event);
        let is_open =
            |lane: &Lane| lane.call.as_ref().is_some_and(|it| call_name(it.event) == name);
        let (position, site) = match self.lane_that(line, is_open) {
            Some(position) => (position, self.site(writer, line)?),
            None => (self.free_lane(writer, line)?.numbers.1 as usize, self.site(writer, line)?),
        };
        let (start_ns, part) =
            self.lanes[position].call.take().map_or((time_ns, None), |it| (it.start_ns, it.part));
        let part = match line.event {
            -52..=event::RECEIVE => self.message(pairs, line, Act::Receive)?,
            -61..=event::FINISH_RECEIVE => self.message(pairs, line, Act::FinishReceive)?,
            -58 => self.message(pairs, line, Act::FinishReceive).ok().flatten(),
            _ => part,
        };
        if let (event::START_SEND, Some(part), Ok([request])) =
            (line.event, part, line.integers([""]))
        {
            if self.sends.len() == MAX_OPEN_SENDS {
                self.sends.clear();
            }
            self.sends.insert(request, Part { act: Act::FinishSend, ..part });
        }
        self.has_closed =
            line.event == event::CLOSE || (self.has_closed && line.event != event::OPEN);
        let lane = &mut self.lanes[position];
        lane.put(writer, EventKind::Call, site, [start_ns, time_ns], part.as_slice());
        lane.put_ended_tasks(writer, time_ns);
        Ok(())
    }

    /// Data are insisted on only where all known writers agree on them.
    fn entry_part(
        &mut self,
        (subsets, pairs): (&Subsets, &mut Pairs),
        line: &Line,
    ) -> Result<Option<Part>> {
        Ok(match line.event {
            event::OPEN => Some(Part { act: Act::Join, ..NOTHING }),
            event::CLOSE => Some(Part { act: Act::Leave, ..NOTHING }),
            event::SEND => self.message(pairs, line, Act::Send)?,
            -24..=-22 => self.message(pairs, line, Act::Send).ok().flatten(),
            event::START_SEND => self.message(pairs, line, Act::StartSend)?,
            -28 | -31..=event::FINISH_SEND => {
                line.integers([""]).ok().and_then(|[request]| self.sends.remove(&request))
            }
            -29 | -59 => Some(NOTHING),
            event::START_RECEIVE => Some(Part { act: Act::StartReceive, tag: -1, ..NOTHING }),
            event => collective(event).and_then(|it| self.collective_part(subsets, line, it)),
        })
    }

    fn collective_part(
        &mut self,
        subsets: &Subsets,
        line: &Line,
        operation: &Operation,
    ) -> Option<Part> {
        let [bytes, root, subset] = match operation.picl {
            event::BARRIER => [0, -1, line.integers([""]).map_or(EVERYONE, |[it]| it)],
            _ if operation.has_root() => line.integers([""; 3]).ok()?,
            _ => line.integers([""; 2]).ok().map(|[bytes, subset]| [bytes, -1, subset])?,
        };
        let root = u32::try_from(root).ok();
        let (communicator, root) = match subset {
            EVERYONE => (0, root.map(|it| it as usize)),
            id => {
                let subset = subsets.find(id)?;
                let members = Members::Subset(subset);
                let own =
                    self.communicators.iter().position(|&it| it == members).unwrap_or_else(|| {
                        self.communicators.push(members);
                        self.communicators.len() - 1
                    });
                (own as u32 + 1, root.and_then(|it| subsets.all[subset].binary_search(&it).ok()))
            }
        };
        // With nothing to carry, nobody need have waited.
        let must_wait = bytes > 0 || operation.picl == event::BARRIER;
        let (peer, bytes) = (root.map_or(-1, |it| it as i32), bytes.try_into().ok()?);
        let tag = if must_wait { operation.pattern as i32 } else { 0 };
        Some(Part { act: Act::Collective, communicator, peer, tag, bytes })
    }

    /// There is none for a negative peer, which is nobody.
    fn message(&mut self, pairs: &mut Pairs, line: &Line, act: Act) -> Result<Option<Part>> {
        let sends = matches!(act, Act::Send | Act::StartSend);
        let peer = if sends { "the destination" } else { "the source" };
        let [bytes, tag, peer] = line.integers(["the number of bytes", "the tag", peer])?;
        if peer < 0 {
            return Ok(None);
        }
        let bytes =
            bytes.try_into().ok().with_context(|| format!("a message has {bytes} bytes"))?;
        let tag =
            tag.try_into().ok().with_context(|| format!("the tag {tag} is more than 32 bits"))?;
        let peer = processor_number(peer)?;
        let Some(known) = &mut self.pairs else {
            return Ok(Some(Part { act, communicator: 0, peer: peer as i32, tag, bytes }));
        };
        let [.., process] = line.integers(["", "", "", "the other process"])?;
        let (own, other) = ((self.rank, line.process), (peer, process));
        let number = pairs.number(if sends { [own, other] } else { [other, own] })?;
        // Communicators of the same members are told apart by their order, so none is skipped.
        let known = known.entry(peer).or_default();
        while known.len() <= number {
            self.communicators.push(Members::Pair(peer));
            known.push(self.communicators.len() as u32);
        }
        Ok(Some(Part { act, communicator: known[number], peer: 0, tag, bytes }))
    }
}

impl Lane {
    fn put(
        &mut self,
        writer: &mut Writer,
        kind: EventKind,
        site: u32,
        [start_ns, end_ns]: [u64; 2],
        parts: &[Part],
    ) {
        self.bytes.extend(self.encoder.encode(&Event { kind, site, start_ns, end_ns, parts }));
        if self.bytes.len() >= SEGMENT_BYTES {
            self.flush(writer);
        }
    }

    fn put_ended_tasks(&mut self, writer: &mut Writer, time_ns: u64) {
        while self.call.is_none() && self.ended_count > 0 {
            self.ended_count -= 1;
            self.put(writer, EventKind::End, 0, [time_ns; 2], &[]);
        }
    }

    fn flush(&mut self, writer: &mut Writer) {
        let ((agent, lane), bytes) = (self.numbers, std::mem::take(&mut self.bytes));
        if !bytes.is_empty() {
            writer.write(agent, &Record::Events { lane, starts_segment: true, bytes }, 0);
        }
        self.encoder.restart();
    }
}
