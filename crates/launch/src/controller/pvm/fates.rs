//! Tells the user of tasks that die while the run goes on, and adds what the machine knows to a deadlock's report.

use std::collections::{BTreeMap, BTreeSet};

use muster_job::{RankId, RankSet};
use muster_wire::Ending;
use muster_witness::{Process, Statement};

use super::super::Controller;
use super::{id_of, rank_of};
use crate::verdict::{Aftermath, Cause, Fault};

const MOST_REMEMBERED: usize = 4096;
const MOST_NAMED: usize = 8;

#[derive(Default)]
pub(super) struct Fates {
    /// The signals that tasks have sent to each rank. A death by one of those is no news.
    expected: BTreeSet<(RankId, i32)>,
    /// The deaths that wait for their backtraces.
    untold: BTreeMap<RankId, i32>,
    endings: BTreeMap<RankId, Ending>,
}

impl Fates {
    pub fn expect(&mut self, rank: RankId, signal: i32) {
        self.expected.insert((rank, signal));
    }
}

impl Controller<'_> {
    /// After the supervisor has heard of it.
    pub(in crate::controller) fn handle_task_ended(&mut self, rank: RankId, ending: Ending) {
        let (Some(machine), fates) = (&mut self.pvm.machine, &mut self.pvm.fates) else { return };
        machine.handle_rank_ended(rank_of(rank));
        let signals = Vec::from_iter(fates.expected.range((rank, 0)..=(rank, i32::MAX)).copied());
        signals.iter().for_each(|it| _ = fates.expected.remove(it));
        if fates.endings.len() == MOST_REMEMBERED {
            fates.endings.pop_first();
        }
        fates.endings.insert(rank, ending);
        // The run's last message tells of the first job, and many old programs exit with any status.
        let is_news =
            self.supervisor.is_running() && (rank.job > 0 || self.supervisor.running_count() > 0);
        if let (Ending::Signal(signal), true) = (ending, is_news)
            && !signals.contains(&(rank, signal))
        {
            fates.untold.insert(rank, signal);
            let has_backtrace = muster_witness::crash::SIGNALS.contains(&signal);
            if !has_backtrace || self.inspection.crash_of(rank).is_some() {
                self.mourn(rank..=rank);
            }
        }
    }

    /// Tells of the deaths of these ranks, about which no more will be known.
    pub(in crate::controller) fn mourn(&mut self, ranks: std::ops::RangeInclusive<RankId>) {
        for (rank, signal) in
            Vec::from_iter(self.pvm.fates.untold.range(ranks).map(|(&rank, &it)| (rank, it)))
        {
            self.pvm.fates.untold.remove(&rank);
            let (last_line, crash) = (self.output.last_line(rank), self.inspection.crash_of(rank));
            let aftermath = Aftermath { stopped_count: 0, last_line, crash, findings: &[] };
            let text = Cause::Rank(rank, Fault::Ended(Ending::Signal(signal)))
                .explain(&self.roster, aftermath);
            let text = text.unwrap_or_default().replacen("error", "warning", 1);
            self.output.say(text.replacen('\n', "; the other tasks go on\n", 1));
            if rank.job > 0 {
                self.inspection.forget_crash(rank);
            }
        }
    }

    /// A task knows whom it waits for only by a tid.
    pub(in crate::controller) fn name_awaited(&self, statement: &mut Statement) {
        let needs = statement.waits.iter_mut().flat_map(|wait| &mut wait.needs);
        for peer in needs
            .filter_map(|need| need.message.as_mut()?.peer.as_mut())
            .filter(|it| it.job == Process::TASK)
        {
            let rank =
                self.pvm.machine.as_ref().and_then(|machine| machine.rank_of(peer.rank as i32));
            *peer = rank.map_or(*peer, |it| Process { job: it.job.into(), rank: it.rank });
        }
    }

    /// More lines for the report of a deadlock, and whether the tasks have merely been left behind by the first.
    pub(in crate::controller) fn review_tasks(&self, stuck: &RankSet) -> (Vec<String>, bool) {
        let Some(machine) = &self.pvm.machine else { return (Vec::new(), false) };
        let mut lines =
            Vec::from_iter(machine.open_barriers().map(|(name, count, present, absent)| {
                let absent = RankSet::from_iter(absent.into_iter().map(id_of));
                let lack = if absent.is_empty() {
                    "it has no more members".into()
                } else {
                    format!("absent: {}", absent.titled())
                };
                format!(
                    "group {:?}: {present} of {count} have come; {lack}",
                    String::from_utf8_lossy(name)
                )
            }));
        let waits =
            self.inspection.statements().flat_map(|(_, it)| &it.waits).flat_map(|it| &it.needs);
        let awaited = waits
            .filter_map(|need| need.message.as_ref()?.peer)
            .filter(|it| it.job != Process::TASK);
        let awaited =
            BTreeSet::from_iter(awaited.map(|it| RankId { job: it.job as u32, rank: it.rank }));
        let is_entangled = !lines.is_empty() || awaited.iter().any(|&rank| stuck.contains(rank));

        let failed =
            self.pvm.fates.endings.iter().filter(|it| *it.1 != Ending::Exit(0)).map(|it| it.0);
        let gone =
            BTreeSet::from_iter(awaited.iter().filter(|&&it| !stuck.contains(it)).chain(failed));
        lines.extend(gone.iter().take(MOST_NAMED).map(|rank| {
            let fate =
                self.pvm.fates.endings.get(rank).map(|&ending| Fault::Ended(ending).describe());
            format!("rank {rank} {}", fate.as_deref().unwrap_or("has ended"))
        }));
        let named = stuck.iter().chain(gone.into_iter().copied()).take(MOST_NAMED);
        let tids = named.filter_map(|rank| {
            Some(format!("rank {rank} is t{:x}", machine.tid_of(rank_of(rank))?))
        });
        lines.push(format!("tasks: {}", Vec::from_iter(tids).join(", ")));
        let is_first_over = stuck.iter().all(|rank| rank.job > 0);
        (lines, is_first_over && (!is_entangled || self.supervisor.cause().is_some()))
    }
}
