//! The functions and the lines that have the most samples.

use std::collections::{BTreeMap, BTreeSet};

use muster_trace_file::{Frame, Place};

use super::{Hot, Location, by_cost, seconds};
use crate::Run;
use crate::run::is_own;

const MOST_ROWS: usize = 200;

/// The samples in each, and those with what it calls.
type Counts = BTreeMap<Frame, (u64, u64)>;

/// Each sampled stack, innermost first, with its number of samples. Every frame has a function's name.
pub fn sampled_stacks<'a>(
    run: &'a Run,
    only: Option<u32>,
) -> impl Iterator<Item = (Vec<Frame>, u64)> + 'a {
    run.trace.agents.iter().flat_map(move |agent| {
        let is_wanted = move |rank| only.is_none() || run.number_of(agent.info.job, rank) == only;
        let stacks =
            agent.stacks.iter().filter(move |it| is_wanted(it.rank)).flat_map(|it| &it.counts);
        stacks.map(|(stack, count)| {
            let places = stack.iter().filter_map(|&place| agent.places.get(place as usize));
            let frames = places.flat_map(|place| {
                place.frames.iter().map(|it| named(place, run.paths.unified(it)))
            });
            (frames.collect(), *count)
        })
    })
}

pub fn functions_and_lines(run: &Run, only: Option<u32>) -> (Vec<Hot>, Vec<Hot>) {
    let (mut functions, mut lines, mut all) = (Counts::new(), Counts::new(), 0_u64);
    for (frames, count) in sampled_stacks(run, only) {
        add(
            &mut functions,
            frames.iter().map(|it| Frame { line: 0, ..it.clone() }).collect(),
            count,
        );
        add(&mut lines, frames.into_iter().filter(is_own).collect(), count);
        all = all.saturating_add(count);
    }
    let period = seconds(run.trace.run.sample_period_ns.unwrap_or(0));
    let rows = |counts: Counts| {
        // A caller with no time of its own is listed if it has much below it.
        let is_listed = |(it, (own, total)): &(Frame, (u64, u64))| {
            *own > 0 || (!it.file.is_empty() && *total >= all / 20)
        };
        let rows = by_cost(counts.into_iter().filter(is_listed), |(_, (own, total))| {
            *own as f64 + *total as f64 / (all as f64 + 1.0)
        });
        let row = |(frame, (own, total)): (Frame, (u64, u64))| Hot {
            location: Location::of(run, &frame),
            seconds: own as f64 * period,
            share: own as f64 / all as f64,
            total_seconds: total as f64 * period,
        };
        rows.into_iter().take(MOST_ROWS).map(row).collect()
    };
    (rows(functions), rows(lines))
}

/// Without a symbol, a library's code goes by the library's name.
fn named(place: &Place, frame: Frame) -> Frame {
    let function = match (&*frame.function, place.module.rsplit('/').next().unwrap_or_default()) {
        ("", "") => "(unknown)".to_owned(),
        ("", module) => format!("({module})"),
        (name, _) => name.to_owned(),
    };
    Frame { function, ..frame }
}

fn add(counts: &mut Counts, innermost_first: Vec<Frame>, count: u64) {
    let innermost = innermost_first.first().cloned();
    for frame in BTreeSet::from_iter(innermost_first) {
        let own = if Some(&frame) == innermost.as_ref() { count } else { 0 };
        let sums = counts.entry(frame).or_default();
        *sums = (sums.0.saturating_add(own), sums.1.saturating_add(count));
    }
}
