//! All that a viewer needs of a run besides its stretches of time. These types are JSON, so a field is never renamed.

use std::collections::BTreeMap;
use std::io;

use muster_analysis::report::{Finding, sampled_stacks};
use muster_analysis::timeline::{Timeline, numbers_within_ranks};
use muster_analysis::{Report, Run, SiteKind};
use muster_trace_file::{Frame, Vitals};
use serde::Serialize;

use crate::contexts::Contexts;

/// Of all hosts together. Each gets at least the second.
const MOST_READINGS: usize = 40_000;
const FEWEST_READINGS: usize = 50;
const MOST_MARKERS: usize = 10_000;
/// The rarest of any more are left out.
const MOST_STACKS: usize = 10_000;

#[derive(Clone, Copy, Serialize)]
pub struct Moment {
    pub from: u64,
    pub to: u64,
    pub lane: u32,
}

pub struct Findings<'a> {
    pub report: &'a Report,
    /// For each site, how long its worst call waited and took, and when that was.
    pub worst: &'a [((u64, u64), Option<Moment>)],
}

#[derive(Serialize)]
struct Description<'a> {
    report: &'a Report,
    duration: u64,
    /// For each finding.
    moments: Vec<Option<Moment>>,
    lanes: Vec<Lane>,
    /// Each one's parent and its site.
    contexts: Vec<(u32, u32)>,
    sites: Vec<Site<'a>>,
    hosts: Vec<Host<'a>>,
    /// Each one's time, its rank, its light, its colour and its text.
    markers: Vec<(u64, u32, i32, i32, &'a str)>,
    samples: Samples,
    sources: Vec<&'a str>,
}

#[derive(Serialize)]
struct Lane {
    /// Its place in the report's ranks.
    rank: u32,
    thread: usize,
    /// How deeply its regions nest.
    depth: u32,
}

#[derive(Serialize)]
struct Site<'a> {
    is_call: bool,
    name: &'a str,
    #[serde(flatten)]
    frame: &'a Frame,
}

#[derive(Serialize)]
struct Host<'a> {
    name: &'a str,
    readings: Vec<Vitals>,
}

#[derive(Serialize)]
struct Samples {
    period: u64,
    frames: Vec<Frame>,
    /// Each one's frames, outermost first, and its number of samples.
    stacks: Vec<(Vec<usize>, u64)>,
}

pub fn describe(
    run: &Run,
    timeline: &Timeline,
    findings: Findings,
    contexts: &Contexts,
    depths: &[u32],
    duration: u64,
) -> io::Result<String> {
    let lanes = run.threads.iter().zip(numbers_within_ranks(run)).zip(depths);
    let markers = timeline.markers().into_iter().take(MOST_MARKERS);
    let sites = run.sites.iter();
    let description = Description {
        report: findings.report,
        duration,
        moments: findings.report.findings.iter().map(|it| findings.moment_of(run, it)).collect(),
        lanes: lanes.map(|((it, thread), &depth)| Lane { rank: it.rank, thread, depth }).collect(),
        contexts: contexts.all.iter().map(|&(parent, site, _)| (parent, site)).collect(),
        sites: sites
            .map(|it| Site { is_call: it.kind == SiteKind::Call, name: &it.name, frame: &it.frame })
            .collect(),
        hosts: hosts(run, timeline),
        markers: markers
            .map(|(time, rank, it)| (time, rank, it.light, it.colour, &*it.text))
            .collect(),
        samples: samples(run),
        sources: run.trace.sources.keys().map(String::as_str).collect(),
    };
    Ok(serde_json::to_string(&description)?)
}

impl Findings<'_> {
    /// The worst call at its line, or anywhere if it has none.
    fn moment_of(&self, run: &Run, finding: &Finding) -> Option<Moment> {
        let is_there = |frame: &Frame| {
            let location = finding.location.as_ref();
            location.is_none_or(|it| {
                (&it.file, it.line, &it.function) == (&frame.file, frame.line, &frame.function)
            })
        };
        let candidates = run.sites.iter().zip(self.worst).filter(|(site, _)| is_there(&site.frame));
        candidates.map(|(_, worst)| worst).max_by_key(|worst| worst.0)?.1
    }
}

/// A host's first agent speaks for those of spawned jobs.
fn hosts<'a>(run: &'a Run, timeline: &Timeline) -> Vec<Host<'a>> {
    let agents = &run.trace.agents;
    let most = FEWEST_READINGS.max(MOST_READINGS / agents.len().max(1)).min(2000);
    let host = |name: &'a str| {
        let of_host = agents.iter().enumerate().filter(|(_, it)| it.info.host == name);
        let (number, agent) = of_host.min_by_key(|(_, it)| it.info.job)?;
        let last = |few: &[Vitals]| few.last().copied();
        let kept = agent.vitals.chunks(agent.vitals.len().div_ceil(most).max(1)).filter_map(last);
        let readings = kept.map(|it| Vitals { time_ns: timeline.time(number, it.time_ns), ..it });
        Some(Host { name, readings: readings.collect() }).filter(|it| !it.readings.is_empty())
    };
    let mut seen = std::collections::HashSet::new();
    (0..run.ranks.len() as u32)
        .map(|rank| run.host_of(rank))
        .filter(|it| seen.insert(*it))
        .filter_map(host)
        .collect()
}

fn samples(run: &Run) -> Samples {
    let (mut numbers, mut counts) = (BTreeMap::<Frame, usize>::new(), BTreeMap::<_, u64>::new());
    for (frames, count) in sampled_stacks(run, None) {
        let number = |frame| {
            let next = numbers.len();
            *numbers.entry(frame).or_insert(next)
        };
        let sum = counts.entry(Vec::from_iter(frames.into_iter().rev().map(number))).or_default();
        *sum = sum.saturating_add(count);
    }
    let (mut frames, mut stacks) = (Vec::from_iter(numbers), Vec::from_iter(counts));
    frames.sort_by_key(|&(_, number)| number);
    stacks.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    stacks.truncate(MOST_STACKS);
    let frames = frames.into_iter().map(|(frame, _)| frame).collect();
    Samples { period: run.trace.run.sample_period_ns.unwrap_or(0), frames, stacks }
}
