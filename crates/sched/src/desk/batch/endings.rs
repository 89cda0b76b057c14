//! When a task has ended, and what follows: another attempt, or its dependents' turn.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use muster_batch::{Dependency, TaskId, TaskState};
use muster_cluster::Usage;

use super::{Archive, Desk, task_in, task_of, within};
use crate::{JobId, Letter, Reason, Record, Stage, Task};

/// A job that is not to be restarted fails when its first node has missed this many reports.
const MISSED_REPORTS: u32 = 60;
/// What a job's start and its end may add to its time limit.
const LIMIT_MARGIN_MS: u64 = 20_000;
const HOOK_MARGIN_MS: u64 = 60_000;
/// After a false start a task waits this long, doubled for each in a row.
const FIRST_PAUSE_MS: u64 = 10;
const LONGEST_PAUSE_MS: u64 = 60_000;
const MOST_SHUNNED: usize = 64;

/// The other jobs that it names.
pub fn jobs_in(dependency: &Dependency) -> impl Iterator<Item = u64> {
    let job =
        |leaf: &Dependency| if let Dependency::Job { job, .. } = leaf { Some(*job) } else { None };
    Vec::from_iter(dependency.leaves().into_iter().filter_map(job)).into_iter()
}

impl Desk {
    /// Why a ticket that was never heard of again has come to nothing.
    pub(in crate::desk) fn fate_of_ticket(&self, job: &JobId, node: &str) -> Reason {
        let task = self.jobs.get(job).and_then(|record| record.task.as_deref());
        match task.filter(|task| task.nodes.first().is_some_and(|lead| lead == node)) {
            // Its files would have told of the job, had it come.
            Some(task) if task.life == self.nodes[node].member.profile.life => {
                Reason::Unstarted { cause: "the order did not reach its node".to_owned() }
            }
            Some(_) => Reason::Lost { node: node.to_owned() },
            None => Reason::Abandoned,
        }
    }

    /// Whether a task's attempt, of which `is_seen` says that a node that reports still has some, is over.
    pub(in crate::desk) fn has_task_ended(record: &Record, is_seen: bool) -> bool {
        let task = task_of(record);
        let has_lead_ended =
            task.nodes.first().and_then(|it| record.berths.get(it)).is_none_or(|it| it.is_over());
        match &record.reason {
            _ if task.is_closed => true,
            Some(Reason::Unstarted { .. }) => has_lead_ended,
            _ if is_seen => false,
            Some(Reason::Killed { .. }) => true,
            _ if task.is_given_up => true,
            // Ranks of the first copy might still write where the second would.
            Some(Reason::Lost { .. }) if task.may_restart && record.status != Some(0) => {
                record.is_settled()
            }
            _ => has_lead_ended,
        }
    }

    /// Acts on the end of an attempt.
    pub(in crate::desk) fn close_attempt(&mut self, id: &JobId) {
        let now_ms = self.clock.wall_ms;
        let unclaimed =
            self.jobs[id].berths.iter().filter(|(_, it)| matches!(it.stage, Stage::Ticketed(_)));
        for name in Vec::from_iter(unclaimed.map(|(name, _)| name.clone())) {
            self.close_berth(id, &name, Usage::default(), None);
        }
        let record = self.jobs.get_mut(id).expect("it has just ended");
        task_in(record).is_closed = true;
        if self.batch.running.get(&id.task()) != Some(id) {
            return;
        }
        self.batch.running.remove(&id.task());
        self.batch.is_due = true;
        let state = record.task_view(now_ms).expect("it is a task's").state;
        let is_natural =
            matches!(state, TaskState::Finished | TaskState::Failed | TaskState::TimedOut);
        self.batch.scheduler.finish(&id.task(), now_ms, is_natural);
        let old = task_of(record).clone();
        let task = match &record.reason {
            Some(Reason::Unstarted { cause }) => Task {
                false_starts: old.false_starts + 1,
                last_refusal: Some((old.nodes[0].clone(), super::tamed(cause, 500))),
                refusing_nodes: Vec::from_iter(
                    [&old.nodes[0]]
                        .into_iter()
                        .chain(old.refusing_nodes.iter().filter(|&name| *name != old.nodes[0]))
                        .take(MOST_SHUNNED)
                        .cloned(),
                ),
                not_before_ms: now_ms
                    + LONGEST_PAUSE_MS.min(FIRST_PAUSE_MS << old.false_starts.min(20)),
                ..old
            },
            _ if state == TaskState::Lost && old.may_restart => {
                Task { restarts: old.restarts + 1, false_starts: 0, ..old }
            }
            _ => {
                let record = record.clone();
                return self.close_task(&record);
            }
        };
        task_in(record).is_superseded = true;
        let task = Task { nodes: Vec::new(), is_closed: false, is_given_up: false, ..task };
        let mut next =
            Record { job: record.job.clone(), task: Some(Box::new(task)), ..Record::default() };
        (next.job.id, next.job.started_at_ms) = (JobId::of_task(id.task(), id.attempt + 1), None);
        self.store_task(&next);
        self.batch.put_waiting(next, now_ms);
    }

    /// Ends a task that has been taken out of the queue, and has its reason.
    pub(super) fn close_unstarted(&mut self, mut record: Record) {
        self.batch.scheduler.finish(&record.job.id.task(), self.clock.wall_ms, false);
        (record.ended_at_ms, task_in(&mut record).is_closed) = (Some(self.clock.wall_ms), true);
        self.store_task(&record);
        self.close_task(&record);
    }

    fn close_task(&mut self, record: &Record) {
        let id = record.job.id.task();
        let notification = &self.batch.step_of(id).notification;
        let has_succeeded = record.status == Some(0) && record.reason.is_none();
        if if has_succeeded { notification.on_success } else { notification.on_failure } {
            self.write_letter(record);
        }
        self.batch.queued_counts.entry(record.job.user.clone()).and_modify(|count| *count -= 1);
        let family = self.batch.families.get_mut(&id.job).expect("it has this task");
        family.open_count -= 1;
        if family.open_count == 0 {
            let steps = self.batch.families.remove(&id.job).map(|it| it.filing.plan.steps);
            for job in steps.iter().flatten().flat_map(|step| &step.dependency).flat_map(jobs_in) {
                if let Entry::Occupied(mut count) = self.batch.named_counts.entry(job) {
                    *count.get_mut() -= 1;
                    (*count.get() == 0).then(|| count.remove());
                }
            }
            self.changes.closed.insert(id.job, self.clock.wall_ms);
            self.batch
                .undecided
                .extend(self.batch.dependents.remove(&id.job).into_iter().flatten());
        } else if !family.blocked_steps.is_empty() {
            self.batch.undecided.insert(id.job);
        }
    }

    pub(super) fn write_letter(&mut self, record: &Record) {
        let address = self.batch.step_of(record.job.id.task()).notification.address.clone();
        let address = address.unwrap_or_else(|| record.job.user.clone());
        self.batch
            .letters
            .extend(record.task_view(self.clock.wall_ms).map(|view| Letter { address, view }));
    }

    /// A job on a node that is down has ended once its limit has passed, since the node keeps that itself.
    pub(super) fn give_up_the_overdue(&mut self) {
        let definition = &self.rules.definition;
        let margin_ms =
            LIMIT_MARGIN_MS + definition.queueing.before_job.as_ref().map_or(0, |_| HOOK_MARGIN_MS);
        let is_overdue = |id: &&JobId| {
            let (record, task) = (&self.jobs[*id], task_of(&self.jobs[*id]));
            let end_ms = task.limit.hard_seconds.zip(record.job.started_at_ms);
            let end_ms = end_ms
                .map(|(limit, start)| limit.saturating_mul(1000).saturating_add(start + margin_ms));
            let lead = self.nodes.get(&task.nodes[0]).filter(|node| !node.is_reporting);
            let silence = lead.map(|node| self.clock.steady - node.heard_at.unwrap_or_default());
            let is_long_gone =
                silence.is_some_and(|it| it > definition.report_period * MISSED_REPORTS);
            // Nodes that have not yet called a new manager may know better.
            self.clock.steady > super::super::MUSTERING_TIME * 2
                && (end_ms.is_some_and(|time| time < self.clock.wall_ms)
                    || (is_long_gone && !task.may_restart))
        };
        for id in Vec::from_iter(self.batch.running.values().filter(is_overdue).cloned()) {
            self.give_up(&id);
        }
    }

    /// Says whether the attempt has a node that is down. If so it is ended on the others.
    pub(super) fn give_up(&mut self, id: &JobId) -> bool {
        let is_down = |name: &&String| self.nodes.get(*name).is_none_or(|node| !node.is_reporting);
        let record = &self.jobs[id];
        let held = record.berths.iter().filter(|(_, berth)| !berth.is_over()).map(|(name, _)| name);
        let Some(node) = held.clone().find(is_down).cloned() else { return false };
        let record = self.jobs.get_mut(id).expect("it was just there");
        task_in(record).is_given_up = true;
        record.learn(None, Some(Reason::Lost { node }));
        self.touched.insert(id.clone());
        true
    }

    /// It runs in the turn after the ends that it reads, when those are in the archive.
    pub(super) fn decide_dependencies(&mut self, archive: &impl Archive) {
        let now_ms = self.clock.wall_ms;
        let views = |job| {
            let rows = archive.family(job).into_iter().filter(|row| !row.is_superseded());
            Vec::from_iter(rows.filter_map(|row| row.task_view(now_ms)))
        };
        let mut successes = HashMap::new();
        for number in std::mem::take(&mut self.batch.undecided) {
            let Some(family) = self.batch.families.get(&number) else { continue };
            let dependency =
                |step: u32| family.filing.plan.steps[step as usize].dependency.as_ref();
            for job in
                family.blocked_steps.iter().filter_map(|&step| dependency(step)).flat_map(jobs_in)
            {
                let is_open = self.batch.families.contains_key(&job)
                    || self.changes.closed.contains_key(&job);
                let has_succeeded = || {
                    let views = views(job);
                    !views.is_empty() && views.iter().all(|view| view.state == TaskState::Finished)
                };
                successes.entry(job).or_insert_with(|| (!is_open).then(has_succeeded));
                // Its last ends are not yet in the archive.
                self.batch
                    .undecided
                    .extend(self.changes.closed.contains_key(&job).then_some(number));
            }
            let own = if family.filing.plan.steps.len() > 1 { views(number) } else { Vec::new() };
            let codes =
                BTreeMap::from_iter(own.iter().filter_map(|it| Some((it.id.step?, it.code()?))));
            let decide = |&step: &u32| {
                Some((
                    step,
                    dependency(step)?
                        .decide(&|it| codes.get(&it).copied(), &|it| successes[&it])?,
                ))
            };
            let mut unstored = self.changes.jobs.range(JobId { number, ..JobId::default() }..);
            if unstored.next().is_some_and(|(id, _)| id.server.is_none() && id.number == number) {
                self.batch.undecided.insert(number);
            }
            for (step, holds) in Vec::from_iter(family.blocked_steps.iter().filter_map(decide)) {
                self.unblock(number, step, holds);
            }
        }
    }

    fn unblock(&mut self, job: u64, step: u32, holds: bool) {
        self.batch.families.get_mut(&job).map(|family| family.blocked_steps.remove(&step));
        let has_steps =
            self.batch.families.get(&job).is_some_and(|it| it.filing.plan.steps.len() > 1);
        let whole = TaskId { job, step: has_steps.then_some(step), index: None };
        for id in Vec::from_iter(within(&self.batch.waiting, whole).map(|(id, _)| *id)) {
            let mut record = self.batch.take_waiting(id).expect("it was just there");
            if holds {
                let task = task_in(&mut record);
                task.not_before_ms = task.not_before_ms.max(self.clock.wall_ms);
                self.batch.put_waiting(record, self.clock.wall_ms);
            } else {
                record.learn(None, Some(Reason::NotRun));
                self.close_unstarted(record);
            }
        }
    }
}
