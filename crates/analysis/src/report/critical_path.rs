//! The chain of work that set the run's length: back from its end, and at each wait over to who was late.

use std::collections::BTreeMap;

use super::totals::Totals;
use super::{PathShare, by_cost};
use crate::{Run, Step, Wait};

/// Past so many waits, the shorter ones are forgotten. The path then stays with a rank across those.
const MAX_EDGES: usize = 1 << 21;

#[derive(Clone, Copy)]
struct Edge {
    until_ns: i64,
    length_ns: u64,
    cause: (u32, u32),
}

/// A stretch of the path, in which one thread was on its way to a site.
pub struct Leg {
    pub thread: usize,
    pub site: u32,
    pub from_ns: i64,
    pub to_ns: i64,
}

pub struct CriticalPath {
    /// Each thread's waits.
    edges: Vec<Vec<Edge>>,
    count: usize,
    shortest_ns: u64,
    /// The calls that have started tasks, by their starts.
    spawns: BTreeMap<i64, Edge>,
}

impl CriticalPath {
    pub fn new(thread_count: usize) -> CriticalPath {
        let (edges, spawns) = (vec![Vec::new(); thread_count], BTreeMap::new());
        CriticalPath { edges, count: 0, shortest_ns: 1, spawns }
    }

    #[cold]
    pub fn add_spawn(&mut self, step: &Step) {
        let cause = (step.thread as u32, step.site);
        self.spawns.insert(step.start_ns, Edge { until_ns: step.end_ns, length_ns: 0, cause });
    }

    #[inline(always)]
    pub fn add(&mut self, wait: &Wait) {
        let (until_ns, length_ns) = (wait.until_ns, wait.length_ns + wait.polled_ns);
        if length_ns >= self.shortest_ns {
            self.edges[wait.thread].push(Edge {
                until_ns,
                length_ns,
                cause: (wait.cause.0 as u32, wait.cause.1),
            });
            self.count += 1;
            if self.count >= MAX_EDGES {
                self.thin_out();
            }
        }
    }

    #[cold]
    fn thin_out(&mut self) {
        while self.count > MAX_EDGES / 2 {
            self.shortest_ns *= 2;
            self.edges
                .iter_mut()
                .for_each(|edges| edges.retain(|it| it.length_ns >= self.shortest_ns));
            self.count = self.edges.iter().map(Vec::len).sum();
        }
        self.edges.iter_mut().for_each(Vec::shrink_to_fit);
    }

    /// In the order of time.
    pub fn legs(&self, run: &Run, totals: &Totals) -> Vec<Leg> {
        let ends = totals
            .comparable()
            .filter_map(|it| Some((it.span?.1, it.thread?, it.left_at.unwrap_or(0))));
        let (Some((mut time_ns, mut thread, mut site)), Some((start_ns, _))) =
            (ends.max(), totals.span())
        else {
            return Vec::new();
        };
        let (mut rest, mut legs) =
            (Vec::from_iter(self.edges.iter().map(Vec::as_slice)), Vec::new());
        // Each spawn that the path takes is earlier than the last, whatever the file says.
        let mut spawned_ns = i64::MAX;
        loop {
            let before = &rest[thread][..rest[thread].partition_point(|it| it.until_ns <= time_ns)];
            let (edge, earlier) = before.split_last().unzip();
            // Before a task began, the path is with the one that had spawned last.
            let edge = edge.copied().or_else(|| {
                let rank = run.threads[thread].rank as usize;
                let span = totals.ranks[rank].span.filter(|_| run.ranks[rank].job > 0)?;
                let began_ns = span.0.min(time_ns);
                let (&call_ns, spawn) =
                    self.spawns.range(..began_ns.min(spawned_ns)).next_back()?;
                spawned_ns = call_ns;
                Some(Edge { until_ns: spawn.until_ns.min(began_ns), ..*spawn })
            });
            let from_ns = edge.map_or(start_ns, |it| it.until_ns.max(start_ns));
            legs.extend((from_ns < time_ns).then_some(Leg {
                thread,
                site,
                from_ns,
                to_ns: time_ns,
            }));
            let Some(edge) = edge else { break };
            rest[thread] = earlier.unwrap_or_default();
            (time_ns, thread, site) = (edge.until_ns, edge.cause.0 as usize, edge.cause.1);
        }
        legs.reverse();
        legs
    }
}

pub fn shares(run: &Run, legs: &[Leg]) -> Vec<PathShare> {
    let mut sums = BTreeMap::<_, u64>::new();
    for leg in legs {
        *sums.entry((run.threads[leg.thread].rank, leg.site)).or_default() +=
            (leg.to_ns - leg.from_ns) as u64;
    }
    let rows = sums.into_iter().map(|((rank, site), time)| PathShare::of(run, rank, site, time));
    by_cost(rows, |it| it.seconds)
}
