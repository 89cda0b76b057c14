//! The chain of work that set the run's length: back from its end, and at each wait over to who was late.

use std::collections::BTreeMap;

use super::totals::Totals;
use super::{PathShare, by_cost};
use crate::{Run, Wait};

/// Past so many waits, the shorter ones are forgotten. The path then stays with a rank across those.
const MAX_EDGES: usize = 1 << 21;

#[derive(Clone, Copy)]
struct Edge {
    until_ns: i64,
    length_ns: u64,
    cause: (u32, u32),
}

pub struct CriticalPath {
    /// Each thread's waits.
    edges: Vec<Vec<Edge>>,
    count: usize,
    shortest_ns: u64,
}

impl CriticalPath {
    pub fn new(thread_count: usize) -> CriticalPath {
        CriticalPath { edges: vec![Vec::new(); thread_count], count: 0, shortest_ns: 1 }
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

    pub fn shares(&self, run: &Run, totals: &Totals) -> Vec<PathShare> {
        let ends = totals
            .comparable()
            .filter_map(|it| Some((it.span?.1, it.thread?, it.left_at.unwrap_or(0))));
        let (Some((mut time_ns, mut thread, mut site)), Some((start_ns, _))) =
            (ends.max(), totals.span())
        else {
            return Vec::new();
        };
        let (mut rest, mut sums) =
            (Vec::from_iter(self.edges.iter().map(Vec::as_slice)), BTreeMap::<_, u64>::new());
        loop {
            let before = &rest[thread][..rest[thread].partition_point(|it| it.until_ns <= time_ns)];
            let (edge, earlier) = before.split_last().unzip();
            let from_ns = edge.map_or(start_ns, |it| it.until_ns.max(start_ns));
            *sums.entry((run.threads[thread].rank, site)).or_default() +=
                (time_ns - from_ns).max(0) as u64;
            let Some(edge) = edge else { break };
            rest[thread] = earlier.unwrap_or_default();
            (time_ns, thread, site) = (edge.until_ns, edge.cause.0 as usize, edge.cause.1);
        }
        let rows = sums
            .into_iter()
            .filter(|it| it.1 > 0)
            .map(|((rank, site), time)| PathShare::of(run, rank, site, time));
        by_cost(rows, |it| it.seconds)
    }
}
