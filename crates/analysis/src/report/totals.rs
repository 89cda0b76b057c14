//! The threads' sums, by rank and by site.

use std::collections::BTreeMap;

use muster_trace_file::{SiteTotal, Tally};

use super::waits::Waits;
use super::{CallSite, Location, RankTimes, Region, SizeClass, by_cost, seconds};
use crate::{Library, Run, SiteKind};

#[derive(Default)]
pub struct RankTotal {
    /// From its `MPI_Init` or else its first event, to its `MPI_Finalize` or else its end.
    pub span: Option<(i64, i64)>,
    /// The site of that `MPI_Finalize`.
    pub left_at: Option<u32>,
    /// Of each process, these count the thread that spent longest in MPI.
    pub mpi_ns: u64,
    pub waited_ns: u64,
    pub thread: Option<usize>,
    pub paused_ns: u64,
    /// The sites and the lengths of the calls that never returned.
    pub unfinished: Vec<(u32, u64)>,
    sizes: Vec<(u64, u64)>,
}

impl RankTotal {
    /// Without its pauses.
    pub fn life_ns(&self) -> u64 {
        self.computing_ns().saturating_add(self.mpi_ns)
    }

    pub fn computing_ns(&self) -> u64 {
        let span_ns = self.span.map_or(0, |(start, end)| (end - start).max(0) as u64);
        span_ns.saturating_sub(self.mpi_ns).saturating_sub(self.paused_ns)
    }
}

pub struct Totals<'a> {
    run: &'a Run<'a>,
    pub ranks: Vec<RankTotal>,
    /// By site and rank.
    pub sites: BTreeMap<u32, BTreeMap<u32, SiteTotal>>,
    pub event_count: u64,
}

impl<'a> Totals<'a> {
    /// Each tally comes with its process. Those `of_threads` are in the order of the run's.
    pub fn of<'b>(
        run: &'a Run<'a>,
        of_threads: impl Iterator<Item = (usize, &'b Tally)>,
        of_agents: impl Iterator<Item = (usize, &'b Tally)>,
        waited_by_thread: Vec<u64>,
    ) -> Totals<'a> {
        let ranks = run.ranks.iter().map(|_| RankTotal::default()).collect();
        let mut totals = Totals { run, ranks, sites: BTreeMap::new(), event_count: 0 };
        let mut by_process = vec![Vec::new(); run.processes.len()];
        of_threads
            .enumerate()
            .for_each(|(thread, (process, tally))| by_process[process].push((Some(thread), tally)));
        for (process, tally) in of_agents {
            // A trace has the events of calls and regions, and only sums of routines.
            let is_routine = |(own, it): (usize, &SiteTotal)| {
                it.count == 0
                    || run.sites[run.processes[process].site(own as u32) as usize].kind
                        == SiteKind::Routine
            };
            match tally.sites.iter().enumerate().all(is_routine) {
                true => totals.add_sites(process, tally),
                false if run.trace.run.has_events => {}
                false => by_process[process].push((None, tally)),
            }
        }
        for (process, tallies) in by_process.into_iter().enumerate() {
            tallies.iter().for_each(|(_, tally)| totals.add_sites(process, tally));
            totals.add_process(process, &tallies, &waited_by_thread);
        }
        totals
    }

    fn add_sites(&mut self, process: usize, tally: &Tally) {
        let process = &self.run.processes[process];
        self.event_count = self.event_count.saturating_add(tally.event_count);
        for (own, more) in (0..).zip(&tally.sites).filter(|(_, it)| it.count > 0) {
            add(
                self.sites.entry(process.site(own)).or_default().entry(process.rank).or_default(),
                more,
            );
        }
        let rank = &mut self.ranks[process.rank as usize];
        rank.unfinished
            .extend(tally.unfinished.map(|(own, length_ns)| (process.site(own), length_ns)));
        add_sizes(&mut rank.sizes, &tally.sizes);
    }

    fn add_process(
        &mut self,
        process: usize,
        tallies: &[(Option<usize>, &Tally)],
        waited_by_thread: &[u64],
    ) -> Option<()> {
        let (process, each) =
            (&self.run.processes[process], || tallies.iter().map(|(_, tally)| tally));
        let (clock, rank) =
            (self.run.clock_of(process.rank), &mut self.ranks[process.rank as usize]);
        let left = each().filter_map(|it| it.left).max_by_key(|&(_, time)| time);
        let start = each()
            .filter_map(|it| it.joined_ns)
            .min()
            .or(each().filter_map(|it| Some(it.span_ns?.0)).min())?;
        let end =
            left.map(|(_, time)| time).or(each().filter_map(|it| Some(it.span_ns?.1)).max())?;
        let (start, end) = (clock.run_time(start), clock.run_time(end));
        let (thread, busiest) = tallies.iter().max_by_key(|(_, it)| it.mpi_ns)?;
        if rank.span.is_none_or(|(_, last)| last <= end) {
            (rank.left_at, rank.thread) = (left.map(|(own, _)| process.site(own)), *thread);
        }
        rank.span =
            Some(rank.span.map_or((start, end), |(first, last)| (first.min(start), last.max(end))));
        rank.mpi_ns = rank.mpi_ns.saturating_add(busiest.mpi_ns);
        let idle = (0..).zip(&busiest.sites).filter(|it| self.run.is_idle(process.site(it.0)));
        let waited_ns = thread.map_or(0, |it| waited_by_thread[it]);
        let waited_ns = idle.fold(waited_ns, |sum, it| sum.saturating_add(it.1.total_ns));
        rank.waited_ns += waited_ns.min(busiest.mpi_ns);
        rank.paused_ns = rank.paused_ns.saturating_add(each().map(|it| it.paused_ns).max()?);
        Some(())
    }

    pub fn span(&self) -> Option<(i64, i64)> {
        self.ranks
            .iter()
            .filter_map(|it| it.span)
            .reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
    }

    pub fn run_ns(&self) -> u64 {
        self.span()
            .map_or(self.run.trace.ending.ended_ns, |(start, end)| (end - start).max(0) as u64)
    }

    /// The run's length, less the time in which all ranks were paused.
    pub fn recorded_ns(&self) -> u64 {
        self.run_ns()
            .saturating_sub(self.recorded().map(|it| it.paused_ns).min().unwrap_or(0))
            .max(1)
    }

    /// That of each rank, summed. PVM's tasks come and go, so only their lives count.
    pub fn all_ranks_ns(&self) -> f64 {
        let recorded_ns = self.recorded_ns();
        let time_ns = |rank: &RankTotal| match self.run.library {
            Library::Pvm => rank.life_ns(),
            _ => recorded_ns,
        };
        self.recorded().map(|rank| time_ns(rank) as f64).sum::<f64>().max(1.0)
    }

    pub fn recorded(&self) -> impl Iterator<Item = &RankTotal> {
        self.ranks.iter().filter(|it| it.span.is_some())
    }

    /// Those that were not paused for much longer than any other.
    pub fn comparable(&self) -> impl Iterator<Item = &RankTotal> {
        let most_ns = self.run_ns().saturating_sub(self.recorded_ns()) + self.run_ns() / 10;
        let most_ns = most_ns.max(self.recorded().map(|it| it.paused_ns).min().unwrap_or(0));
        self.recorded().filter(move |it| it.paused_ns <= most_ns)
    }

    /// The load balance and the communication efficiency, as the POP project defines them.
    pub fn efficiencies(&self) -> Option<(f64, f64)> {
        let times = || self.comparable().map(|it| it.computing_ns().max(1) as f64);
        let (largest, mean) =
            (times().reduce(f64::max)?, times().sum::<f64>() / times().count() as f64);
        Some((mean / largest, (largest / self.recorded_ns() as f64).min(1.0)))
    }

    pub fn rank_times(&self, waits: &Waits) -> Vec<RankTimes> {
        let (caused, idle) = (waits.caused_by_rank(), waits.final_by_rank());
        let row = |(number, it): (usize, &RankTotal)| RankTimes {
            id: self.run.ranks[number].to_string(),
            host: self.run.host_of(number as u32).to_owned(),
            computing_seconds: seconds(it.computing_ns()),
            communicating_seconds: seconds(it.mpi_ns.saturating_sub(it.waited_ns)),
            waiting_seconds: seconds(it.waited_ns + idle[number]),
            paused_seconds: seconds(it.paused_ns),
            caused_seconds: seconds(caused[number]),
        };
        self.ranks.iter().enumerate().map(row).collect()
    }

    /// Each site of that kind with its sum, and its ranks' own.
    pub fn of_kind(
        &self,
        kind: SiteKind,
        only: Option<u32>,
    ) -> impl Iterator<Item = (u32, SiteTotal, Vec<(u32, SiteTotal)>)> {
        let sites =
            self.sites.iter().filter(move |&(&site, _)| self.run.sites[site as usize].kind == kind);
        sites.filter_map(move |(&site, ranks)| {
            let ranks = Vec::from_iter(
                ranks
                    .iter()
                    .map(|(&rank, &it)| (rank, it))
                    .filter(|&(rank, _)| only.is_none_or(|it| it == rank)),
            );
            let mut sum = SiteTotal::default();
            ranks.iter().for_each(|(_, more)| add(&mut sum, more));
            (!ranks.is_empty()).then_some((site, sum, ranks))
        })
    }

    pub fn call_sites(&self, waits: &Waits, only: Option<u32>) -> Vec<CallSite> {
        let row = |(site, sum, ranks): (u32, SiteTotal, Vec<(u32, SiteTotal)>)| {
            let waited_ns = match self.run.is_idle(site) {
                true => sum.total_ns,
                false => ranks.iter().map(|&(rank, _)| waits.within(site, rank)).sum(),
            };
            CallSite {
                call: self.run.sites[site as usize].name.clone(),
                location: Location::of_site(self.run, site),
                count: sum.count,
                seconds: seconds(sum.total_ns.max(waited_ns)),
                waiting_seconds: seconds(waited_ns),
                bytes: sum.bytes,
            }
        };
        by_cost(self.of_kind(SiteKind::Call, only).map(row), |it| it.seconds)
    }

    pub fn regions(&self, kind: SiteKind, only: Option<u32>) -> Vec<Region> {
        let row = |(site, sum, ranks): (u32, SiteTotal, Vec<(u32, SiteTotal)>)| {
            let computing =
                ranks.iter().rev().map(|(rank, it)| (*rank, it.total_ns.saturating_sub(it.mpi_ns)));
            let (slowest, slowest_ns) = computing.max_by_key(|&(_, time)| time).unwrap_or_default();
            Region {
                name: self.run.sites[site as usize].name.clone(),
                count: sum.count,
                seconds: seconds(sum.total_ns),
                own_seconds: seconds(sum.own_ns),
                mpi_seconds: seconds(sum.mpi_ns),
                slowest_rank: self.run.ranks[slowest as usize].to_string(),
                slowest_seconds: seconds(slowest_ns),
            }
        };
        by_cost(self.of_kind(kind, only).map(row), |it| {
            if kind == SiteKind::Routine { it.own_seconds } else { it.seconds }
        })
    }

    pub fn sizes(&self, only: Option<u32>) -> Vec<SizeClass> {
        let (mut sums, ranks) = (Vec::new(), (0..).zip(&self.ranks));
        ranks
            .filter(|&(rank, _)| only.is_none_or(|it| it == rank))
            .for_each(|(_, it)| add_sizes(&mut sums, &it.sizes));
        let class = |(bits, (count, bytes))| SizeClass {
            most_bytes: 1_u64.checked_shl(bits).unwrap_or(u64::MAX),
            count,
            bytes,
        };
        (0..=64_u32).zip(sums).map(class).filter(|it| it.count > 0).collect()
    }
}

fn add(sum: &mut SiteTotal, more: &SiteTotal) {
    let SiteTotal { count, total_ns, own_ns, mpi_ns, bytes } = sum;
    let pairs = [
        (count, more.count),
        (total_ns, more.total_ns),
        (own_ns, more.own_ns),
        (mpi_ns, more.mpi_ns),
        (bytes, more.bytes),
    ];
    pairs.into_iter().for_each(|(sum, more)| *sum = sum.saturating_add(more));
}

fn add_sizes(sums: &mut Vec<(u64, u64)>, more: &[(u64, u64)]) {
    sums.resize(sums.len().max(more.len()), (0, 0));
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum = (sum.0.saturating_add(more.0), sum.1.saturating_add(more.1));
    }
}
