//! The few things that are worth saying first.

use std::collections::BTreeMap;

use muster_trace_file::SiteTotal;

use super::totals::Totals;
use super::waits::{Group, Waits, main_ranks};
use super::{
    Finding, Location, SPAWN, by_cost, counted, seconds, shown_ranks, shown_seconds, shown_size,
};
use crate::{Library, Run, SiteKind, WaitKind};

/// A finding costs at least this share of all ranks' time, and at least so long for each. Less is noise.
const LEAST_SHARE: f64 = 0.1;
const LEAST_NS: u64 = 5_000_000;
const MOST_FINDINGS: usize = 5;
/// Such a message costs what an empty one does.
const SMALL_BYTES: u64 = 4096;
/// And a call that is this quick has not waited.
const QUICK_NS: u64 = 200_000;

struct Finder<'a> {
    run: &'a Run<'a>,
    totals: &'a Totals<'a>,
}

pub fn find(run: &Run, totals: &Totals, waits: &Waits) -> Vec<Finding> {
    let finder = Finder { run, totals };
    let waiting = waits.groups().into_iter().map(|(key, group)| finder.waiting(key, &group));
    let calling = totals
        .of_kind(SiteKind::Call, None)
        .map(|(site, sum, ranks)| finder.calling(site, sum, &ranks, waits));
    let mut costly = Vec::from_iter(waiting.chain(calling));
    let is_costly = |it: &Finding| {
        it.share >= LEAST_SHARE && it.seconds >= seconds(LEAST_NS) * it.ranks.len() as f64
    };
    costly.retain(is_costly);
    // Waits at many places may each be too small, and a profile has none.
    if costly.iter().all(|it| it.causes.is_empty()) && finder.unfinished().next().is_none() {
        costly.extend(finder.imbalance().filter(is_costly));
    }
    let mut findings = by_cost(costly.into_iter().chain(finder.unfinished()), |it| it.seconds);
    findings.truncate(MOST_FINDINGS);
    findings
}

impl Finder<'_> {
    /// `rest` follows "ranks 1-3 spent 61% of the run".
    fn spent(
        &self,
        kind: &'static str,
        times: &[(u32, u64)],
        rest: String,
        site: Option<u32>,
    ) -> Finding {
        let (ranks, mean_ns) = main_ranks(times);
        let total_ns = times.iter().fold(0_u64, |sum, it| sum.saturating_add(it.1));
        let (whole, whole_ns) = self.whole_for(&ranks);
        let percent = (100.0 * mean_ns as f64 / whole_ns.max(1) as f64).min(100.0);
        Finding {
            kind,
            text: format!(
                "{} spent {percent:.0}% of {whole} {rest}",
                shown_ranks(self.run, &ranks)
            ),
            advice: String::new(),
            seconds: seconds(total_ns),
            share: total_ns as f64 / self.totals.all_ranks_ns(),
            ranks: self.ids(&ranks),
            causes: Vec::new(),
            location: site.map(|site| Location::of_site(self.run, site)),
        }
    }

    /// What their time is a part of, and its mean length.
    fn whole_for(&self, ranks: &[u32]) -> (&'static str, u64) {
        let recorded_ns = self.totals.recorded_ns();
        match self.run.library {
            Library::Pvm => {
                let lives = ranks.iter().map(|&it| self.totals.ranks[it as usize].life_ns());
                let mean_ns = lives.map(|it| it / ranks.len() as u64).sum();
                (if ranks.len() == 1 { "its time" } else { "their time" }, mean_ns)
            }
            _ if recorded_ns < self.totals.run_ns() => ("the recorded time", recorded_ns),
            _ => ("the run", recorded_ns),
        }
    }

    fn ids(&self, ranks: &[u32]) -> Vec<String> {
        ranks.iter().map(|&it| self.run.ranks[it as usize].to_string()).collect()
    }

    fn call_at(&self, site: u32) -> String {
        format!("{} at {}", self.run.sites[site as usize].name, Location::of_site(self.run, site))
    }

    fn waiting(&self, (site, kind): (u32, WaitKind), group: &Group) -> Finding {
        // The fewest ranks that have caused three quarters.
        let sums = group.causes.iter().scan(0, |sum, it| Some(std::mem::replace(sum, *sum + it.2)));
        let mut causes = Vec::from_iter(
            group
                .causes
                .iter()
                .zip(sums)
                .filter(|(_, before)| *before < group.total_ns / 4 * 3)
                .map(|(it, _)| it.0),
        );
        causes.sort_unstable();
        let waiters = main_ranks(&group.waiters).0;
        let is_mutual = causes.len() > 1 && causes.iter().all(|it| waiters.contains(it));
        let whom = if is_mutual { "each other".to_owned() } else { shown_ranks(self.run, &causes) };
        let (call, late_site) =
            (&self.run.sites[site as usize].name, group.causes.first().map_or(0, |it| it.1));
        let (late, before) = (
            if is_mutual { "now one rank and now another" } else { &whom },
            self.call_at(late_site),
        );
        let (name, advice) = match kind {
            WaitKind::LateSender => {
                ("late_sender", format!("{call} could not end until {late} had reached {before}"))
            }
            WaitKind::LateReceiver => (
                "late_receiver",
                format!(
                    "{call} could not send until {late} had reached {before}; start that receive earlier"
                ),
            ),
            WaitKind::Collective => ("collective", format!("{late} came late to {before}")),
            WaitKind::Finalize => {
                ("finalize", format!("{late} had work left when the others had finished"))
            }
        };
        let rest = format!("waiting for {whom} at {}", Location::of_site(self.run, site));
        Finding {
            advice,
            causes: self.ids(&causes),
            ..self.spent(name, &group.waiters, rest, Some(site))
        }
    }

    /// What is left of a site's time without its waits.
    fn calling(
        &self,
        site: u32,
        sum: SiteTotal,
        ranks: &[(u32, SiteTotal)],
        waits: &Waits,
    ) -> Finding {
        let unfinished = |rank: u32| {
            self.totals.ranks[rank as usize]
                .unfinished
                .iter()
                .filter(|it| it.0 == site)
                .map(|it| it.1)
                .sum()
        };
        let left = |&(rank, it): &(u32, SiteTotal)| {
            (
                rank,
                it.total_ns
                    .saturating_sub(waits.within(site, rank))
                    .saturating_sub(unfinished(rank)),
            )
        };
        let times = Vec::from_iter(ranks.iter().map(left));
        if self.run.is_idle(site) {
            let advice = "there was no task to run; start the next ones sooner".to_owned();
            return Finding { advice, ..self.spent("idle", &times, "idle".to_owned(), None) };
        }
        let (bytes, length_ns) =
            (sum.bytes / sum.count, times.iter().map(|it| it.1 / sum.count).sum::<u64>());
        let each = format!(
            "{}, each of about {} and {}",
            counted(sum.count, "call"),
            shown_size(bytes),
            shown_seconds(seconds(length_ns))
        );
        let name = &self.run.sites[site as usize].name;
        let remedy =
            if name == SPAWN { "; start fewer tasks, and give each more work" } else { "" };
        let (kind, advice) = match (sum.bytes > 0, self.run.trace.run.has_events) {
            (true, _) if name.starts_with("MPI_File_") => ("file_access", each),
            (true, _) if bytes < SMALL_BYTES && length_ns < QUICK_NS => {
                ("small_messages", format!("{each}; fewer and larger messages would cost less"))
            }
            (true, true) => ("transfer", format!("{each}; send less, or compute meanwhile")),
            (false, true) => (
                "time_in_mpi",
                format!(
                    "{}, each of about {}{remedy}",
                    counted(sum.count, "call"),
                    shown_seconds(seconds(length_ns))
                ),
            ),
            (_, false) => (
                "time_in_mpi",
                "a trace would say whether that is waiting, and for whom: use --trace".to_owned(),
            ),
        };
        Finding {
            advice,
            ..self.spent(kind, &times, format!("in {}", self.call_at(site)), Some(site))
        }
    }

    fn imbalance(&self) -> Option<Finding> {
        let recorded =
            (0..).zip(&self.totals.ranks).filter(|(_, it)| it.span.is_some() && it.paused_ns == 0);
        let times = Vec::from_iter(
            recorded
                .filter(|&(rank, _)| self.run.ranks[rank as usize].job == 0)
                .map(|(rank, it)| (rank, it.computing_ns())),
        );
        let &(busiest, longest_ns) = times.iter().max_by_key(|it| it.1)?;
        let lacks = Vec::from_iter(times.iter().map(|&(rank, time)| (rank, longest_ns - time)));
        let (name, mean_ns) = (
            shown_ranks(self.run, &[busiest]),
            times.iter().map(|it| it.1 / times.len() as u64).sum(),
        );
        let advice = format!(
            "{name} computed for {}, and the mean is {}",
            shown_seconds(seconds(longest_ns)),
            shown_seconds(seconds(mean_ns))
        );
        Some(Finding {
            advice,
            causes: self.ids(&[busiest]),
            ..self.spent("imbalance", &lacks, format!("with less to do than {name}"), None)
        })
    }

    /// A call that took a moment was only in the way of another rank's death.
    fn unfinished(&self) -> impl Iterator<Item = Finding> {
        let mut sites = BTreeMap::<u32, Vec<_>>::new();
        for (rank, total) in (0..).zip(&self.totals.ranks) {
            total
                .unfinished
                .iter()
                .filter(|it| it.1 >= LEAST_NS)
                .for_each(|&(site, time)| sites.entry(site).or_default().push((rank, time)));
        }
        sites.into_iter().map(|(site, times)| Finding {
            advice: "the job ended while the call was waiting".to_owned(),
            ..self.spent(
                "unfinished",
                &times,
                format!("in {}, which never returned", self.call_at(site)),
                Some(site),
            )
        })
    }
}
