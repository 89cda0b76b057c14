//! Makes the index, in one pass over a trace and in memory that does not grow with it.

use std::io::{self, Write};

use muster_analysis::timeline::{Call, Happening, Timeline};
use muster_analysis::{Report, Run, Thread};
use muster_trace::Act;

use crate::contexts::{Contexts, OUTSIDE, PAUSED};
use crate::description::{Findings, Moment, describe};
use crate::node::{Arrival, Segment};
use crate::tree::{Sink, Tree};
use crate::{Contents, Link, MARK};

/// Progress is told after so many events.
const EVENTS_PER_REPORT: u64 = 1 << 20;

#[derive(Default)]
struct Lane {
    tree: Tree,
    /// Where its last segment has ended.
    now: Option<u64>,
    /// The context within each region that is open.
    regions: Vec<u32>,
    /// Whether the innermost has just been entered.
    has_entered: bool,
    is_paused: bool,
    deepest: u32,
    /// The start of the call that it never returned from.
    stuck_from: Option<u64>,
}

struct Builder<'a> {
    run: &'a Run<'a>,
    sink: Sink<'a>,
    lanes: Vec<Lane>,
    contexts: Contexts,
    /// For each site, its call with the longest wait, or else the longest.
    worst: Vec<((u64, u64), Option<Moment>)>,
    arrivals: Vec<Arrival>,
}

/// `progress` is told now and then how many events have been read.
pub fn write(run: &Run, file: &mut dyn Write, progress: &mut dyn FnMut(u64)) -> io::Result<()> {
    let timeline = Timeline::of(run);
    let lane = |thread: &Thread| {
        let (agent, open_call) =
            (run.ranks[thread.rank as usize].agent, thread.lane.end.and_then(|it| it.open_call));
        Lane {
            stuck_from: open_call.map(|(_, start_ns)| timeline.time(agent, start_ns)),
            ..Lane::default()
        }
    };
    let mut builder = Builder {
        run,
        sink: Sink::new(file),
        lanes: run.threads.iter().map(lane).collect(),
        contexts: Contexts::new(),
        worst: vec![Default::default(); run.sites.len()],
        arrivals: Vec::new(),
    };
    builder.sink.write(MARK)?;
    let mut event_count = 0;
    let (report, legs) = std::thread::scope(|scope| {
        let report = scope.spawn(|| Report::with_path(run, None));
        timeline.play(&mut |thread, happening| {
            event_count += 1;
            if event_count % EVENTS_PER_REPORT == 0 {
                progress(event_count);
            }
            builder.happen(thread, happening)
        })?;
        report.join().map_err(|_| io::Error::other("the report has failed"))
    })?;

    let Builder { mut sink, lanes, contexts, worst, .. } = builder;
    let ended_ns = || timeline.since_origin(run.trace.ending.ended_ns.try_into().unwrap_or(0));
    let duration_ns = lanes.iter().filter_map(|lane| lane.now).max().unwrap_or_else(ended_ns);
    let depths = Vec::from_iter(lanes.iter().map(|lane| lane.deepest));
    let findings = Findings { report: &report, worst: &worst };
    let description = describe(run, &timeline, findings, &contexts, &depths, duration_ns)?;
    let roots = lanes.into_iter().map(|lane| lane.tree.finish(&mut sink));
    let roots = roots.collect::<io::Result<Vec<Option<Link>>>>()?;
    let time = |run_ns| timeline.since_origin(run_ns);
    let contents = Contents {
        description,
        duration_ns,
        event_count,
        lanes: run.threads.iter().map(|thread| thread.rank).zip(roots).collect(),
        path: legs.iter().map(|it| (time(it.from_ns), time(it.to_ns), it.thread as u32)).collect(),
    };
    finish(&contents, &mut sink)
}

pub(crate) fn finish(contents: &Contents, sink: &mut Sink) -> io::Result<()> {
    let offset = sink.length.to_le_bytes();
    sink.write(
        &[&postcard::to_stdvec(contents).map_err(io::Error::other)?, &offset[..], MARK].concat(),
    )?;
    sink.file.flush()
}

impl Builder<'_> {
    #[inline(always)]
    fn happen(&mut self, thread: usize, happening: Happening) -> io::Result<()> {
        let lane = &mut self.lanes[thread];
        match happening {
            Happening::Call(call) => return self.call(thread, call),
            Happening::Begin { site, time_ns } => {
                lane.compute_until(time_ns, &mut self.sink)?;
                let context = self.contexts.of_region(lane.context(), site);
                lane.has_entered = context.is_some();
                lane.regions.push(context.unwrap_or(lane.context()));
                lane.deepest = lane.deepest.max(self.contexts.depth(lane.context()));
            }
            Happening::End { time_ns, .. } => {
                lane.compute_until(time_ns, &mut self.sink)?;
                lane.regions.pop();
            }
            Happening::Pause { time_ns } | Happening::Resume { time_ns } => {
                lane.compute_until(time_ns, &mut self.sink)?;
                lane.is_paused = matches!(happening, Happening::Pause { .. });
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn call(&mut self, thread: usize, call: Call) -> io::Result<()> {
        let lane = &mut self.lanes[thread];
        lane.compute_until(call.start_ns, &mut self.sink)?;
        let start = lane.now.unwrap_or(call.start_ns);
        let end = call.end_ns.max(start);
        self.arrivals.clear();
        self.arrivals.extend(call.deeds.iter().filter(|deed| deed.receives()).filter_map(|deed| {
            let (sender, travel_ns) = (deed.sender? as u32, end.saturating_sub(deed.message?.1));
            Some(Arrival { sender, travel_ns, bytes: deed.part.bytes, tag: deed.tag()? })
        }));
        // A test that finds nothing has only waited, and so have `MPI_Finalize` and a call that never returned.
        let is_idle = match call.deeds {
            [] => self.run.is_idle(call.site) || lane.stuck_from.is_some_and(|time| start >= time),
            [only] => matches!(only.part.act, Act::Miss | Act::Leave),
            _ => false,
        };
        let (wait_ns, cause) = call.wait.unzip();
        let wait_ns = if is_idle { u64::MAX } else { wait_ns.unwrap_or(0) }.min(end - start);
        let context = self.contexts.of_call(lane.context(), call.site);
        let segment =
            Segment { start, end, context, is_entry: !call.is_continuation, wait_ns, cause };
        let (badness, worst) = ((wait_ns, end - start), &mut self.worst[call.site as usize]);
        if badness > worst.0 {
            *worst = (badness, Some(Moment { from: start, to: end, lane: thread as u32 }));
        }
        lane.now = Some(end);
        lane.tree.push(&segment, &self.arrivals, &mut self.sink)
    }
}

impl Lane {
    #[inline(always)]
    fn context(&self) -> u32 {
        self.regions.last().copied().unwrap_or(OUTSIDE)
    }

    #[inline(always)]
    fn compute_until(&mut self, time_ns: u64, sink: &mut Sink) -> io::Result<()> {
        let start = self.now.unwrap_or(time_ns);
        let (end, is_entry) = (time_ns.max(start), std::mem::take(&mut self.has_entered));
        self.now = Some(end);
        if start == end && !is_entry {
            return Ok(());
        }
        let context = if self.is_paused { PAUSED } else { self.context() };
        self.tree.push(&Segment { start, end, context, is_entry, ..Segment::default() }, &[], sink)
    }
}
