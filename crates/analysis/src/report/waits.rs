//! Who has waited where, and for whom.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::critical_path::CriticalPath;
use super::totals::Totals;
use super::{Cause, Location, SPAWN, WaitTotal, by_cost, seconds};
use crate::{Library, Observer, Run, Step, Wait, WaitKind};

const KINDS: [WaitKind; 4] =
    [WaitKind::LateSender, WaitKind::LateReceiver, WaitKind::Collective, WaitKind::Finalize];
const MOST_CAUSES: usize = 5;

pub struct Waits<'a> {
    run: &'a Run<'a>,
    by_thread: Vec<u64>,
    /// By site, kind and rank. With each waiter's causes too, it would grow with the square of the ranks.
    waiters: HashMap<(u32, WaitKind, u32), u64>,
    /// By site, kind, and the rank and the site of the cause.
    causes: HashMap<(u32, WaitKind, u32, u32), u64>,
    /// Each thread's latest key of those, and what has yet to be added under it.
    pending: Vec<((u32, WaitKind, u32, u32), u64)>,
    /// The sites that start tasks.
    spawners: Vec<u32>,
    pub path: CriticalPath,
}

/// All waits of one kind at one site.
#[derive(Default)]
pub struct Group {
    pub total_ns: u64,
    /// In the order of the ranks.
    pub waiters: Vec<(u32, u64)>,
    /// Each rank, the site to which it was most often late, and its whole part. The largest is first.
    pub causes: Vec<(u32, u32, u64)>,
}

impl Observer for Waits<'_> {
    #[inline(always)]
    fn step(&mut self, step: &Step) {
        if !self.spawners.is_empty() && self.spawners.contains(&step.site) {
            self.path.add_spawn(step);
        }
    }

    #[inline(always)]
    fn wait(&mut self, wait: &Wait) {
        let (length_ns, (thread, site)) = (wait.length_ns + wait.polled_ns, wait.root_cause);
        let own_site = if wait.polled_ns > wait.length_ns { wait.polled_site } else { wait.site };
        let key = (own_site, wait.kind, self.run.threads[thread].rank, site);
        if self.pending[wait.thread].0 != key {
            self.settle(wait.thread);
        }
        let pending = &mut self.pending[wait.thread];
        *pending = (key, pending.1 + length_ns);
        self.by_thread[wait.thread] += length_ns;
        self.path.add(wait);
    }
}

impl<'a> Waits<'a> {
    pub fn new(run: &'a Run<'a>) -> Waits<'a> {
        let (count, (waiters, causes)) = (run.threads.len(), Default::default());
        let pending = vec![((0, WaitKind::Finalize, 0, 0), 0); count];
        Waits {
            run,
            by_thread: vec![0; count],
            waiters,
            causes,
            pending,
            spawners: (0..)
                .zip(&run.sites)
                .filter(|it| it.1.name == SPAWN)
                .map(|it| it.0)
                .collect(),
            path: CriticalPath::new(count),
        }
    }

    fn settle(&mut self, thread: usize) {
        let (key, length_ns) =
            (self.pending[thread].0, std::mem::take(&mut self.pending[thread].1));
        self.add(key, self.run.threads[thread].rank, length_ns);
    }

    fn add(&mut self, key: (u32, WaitKind, u32, u32), waiter: u32, length_ns: u64) {
        if length_ns > 0 {
            *self.waiters.entry((key.0, key.1, waiter)).or_default() += length_ns;
            *self.causes.entry(key).or_default() += length_ns;
        }
    }

    pub fn waited_by_thread(&self) -> Vec<u64> {
        self.by_thread.clone()
    }

    /// Ends the count. A rank that has reached `MPI_Finalize` is idle until the last of its job has.
    pub fn add_final(&mut self, totals: &Totals) {
        (0..self.pending.len()).for_each(|thread| self.settle(thread));
        let run = self.run;
        // A PVM task that ends is gone, and waits for nobody.
        if run.library == Library::Pvm {
            return;
        }
        let ends =
            (0..).zip(&totals.ranks).filter_map(|(rank, it)| Some((rank, it.span?.1, it.left_at)));
        for job in Vec::from_iter(ends)
            .chunk_by(|one, next| run.ranks[one.0 as usize].job == run.ranks[next.0 as usize].job)
        {
            let &(last, last_ns, last_site) =
                job.iter().max_by_key(|it| it.1).expect("a job has a rank");
            for &(rank, end_ns, site) in job {
                let key = site.map(|site| (site, WaitKind::Finalize, last, last_site.unwrap_or(0)));
                key.into_iter().for_each(|key| self.add(key, rank, (last_ns - end_ns) as u64));
            }
        }
    }

    /// A rank's waits at a site.
    pub fn within(&self, site: u32, rank: u32) -> u64 {
        KINDS.iter().filter_map(|&kind| self.waiters.get(&(site, kind, rank))).sum()
    }

    pub fn caused_by_rank(&self) -> Vec<u64> {
        let mut sums = vec![0; self.run.ranks.len()];
        self.causes.iter().for_each(|(key, time)| sums[key.2 as usize] += time);
        sums
    }

    pub fn final_by_rank(&self) -> Vec<u64> {
        let mut sums = vec![0; self.run.ranks.len()];
        self.waiters
            .iter()
            .filter(|(key, _)| key.1 == WaitKind::Finalize)
            .for_each(|(key, time)| sums[key.2 as usize] += time);
        sums
    }

    pub fn groups(&self) -> BTreeMap<(u32, WaitKind), Group> {
        let mut groups = BTreeMap::<_, Group>::new();
        for (&(site, kind, rank), &time) in BTreeMap::from_iter(&self.waiters) {
            let group = groups.entry((site, kind)).or_default();
            group.total_ns += time;
            group.waiters.push((rank, time));
        }
        let causes = Vec::from_iter(BTreeMap::from_iter(&self.causes));
        for of_rank in
            causes.chunk_by(|(one, _), (next, _)| (one.0, one.1, one.2) == (next.0, next.1, next.2))
        {
            let (&(site, kind, rank, late_site), _) =
                *of_rank.iter().max_by_key(|it| it.1).expect("it has a site");
            groups.entry((site, kind)).or_default().causes.push((
                rank,
                late_site,
                of_rank.iter().map(|it| it.1).sum(),
            ));
        }
        groups
            .values_mut()
            .for_each(|group| group.causes.sort_by_key(|it| std::cmp::Reverse(it.2)));
        groups
    }

    pub fn totals(&self) -> Vec<WaitTotal> {
        let run = self.run;
        let row = |((site, kind), group): ((u32, WaitKind), Group)| WaitTotal {
            kind,
            call: run.sites[site as usize].name.clone(),
            location: Location::of_site(run, site),
            seconds: seconds(group.total_ns),
            ranks: main_ranks(&group.waiters)
                .0
                .iter()
                .map(|&it| run.ranks[it as usize].to_string())
                .collect(),
            causes: group
                .causes
                .iter()
                .take(MOST_CAUSES)
                .map(|&(rank, site, time)| Cause::of(run, rank, site, time))
                .collect(),
        };
        by_cost(self.groups().into_iter().map(row), |it| it.seconds)
    }
}

/// The ranks that have at least a quarter of the longest time, and the mean of theirs.
pub fn main_ranks(times: &[(u32, u64)]) -> (Vec<u32>, u64) {
    let longest = times.iter().map(|it| it.1).max().unwrap_or(0);
    let (ranks, times): (Vec<u32>, Vec<u64>) =
        times.iter().copied().filter(|it| it.1 >= longest / 4).unzip();
    let mean = times.iter().map(|time| time / ranks.len() as u64).sum();
    (ranks, mean)
}
