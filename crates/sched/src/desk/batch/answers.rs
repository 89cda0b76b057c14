//! What people ask of the queue, once their jobs are in it.

use std::time::Duration;

use muster_batch::{
    Change, Dependency, Explanation, Filter, Submission, TaskId, TaskState, TaskView,
};
use muster_cluster::Caller;
use muster_seal::Line;

use super::floor::Shop;
use super::{Archive, Desk, Role, task_in, task_of, within};
use crate::desk::Awaited;
use crate::placement::Horizon;
use crate::policy::Floor;
use crate::{Answer, Ask, Filing, JobId, Outgoing, Reason, Record, ToNode};

/// How long an answer waits for tasks to end. A client that wants more asks again.
const END_PATIENCE: Duration = Duration::from_secs(20);
const MAX_ENDED_LISTED: usize = 1_000_000;
const MAX_NODES_EXPLAINED: usize = 1000;

impl Desk {
    pub(in crate::desk) fn serve_batch(
        &mut self,
        line: Line,
        caller: &Caller,
        ask: Ask,
        archive: &impl Archive,
    ) -> Result<Option<Answer>, String> {
        if self.role != Role::Manager {
            return Err("only the manager has the queue; `muster up` starts it again".to_owned());
        }
        Ok(match ask {
            Ask::Submit { submission, token, only_check } => {
                self.submit(line, caller, (*submission, token, only_check), archive)?
            }
            Ask::Tasks(filter) => Some(Answer::Tasks(self.task_views(&filter, archive))),
            Ask::Await(id) => self.answer_when(line, Awaited::EndOfTasks(id), END_PATIENCE),
            Ask::Change { id, change } => self.change(line, caller, id, change, archive)?,
            Ask::QueueLength => Some(Answer::QueueLength(self.batch.waiting.len())),
            Ask::Why(id) => Some(Answer::Why(self.explain(id, archive)?)),
            Ask::Submission(job) => {
                let (filing, payload) =
                    archive.filing(job).zip(archive.payload(job)).ok_or_else(|| unknown(job))?;
                self.check_owner(caller, &filing.caller.name, job)?;
                Some(Answer::Submission(Box::new(Submission { plan: filing.plan, payload })))
            }
            Ask::Deposit { token, offset, piece } => {
                let user = caller.name.clone();
                self.outgoing.push((line, Outgoing::Deposit { user, token, offset, piece }));
                None
            }
            Ask::Archive { job, offset } => {
                let Filing { caller: owner, token, .. } =
                    &self.batch.families.get(&job).ok_or_else(|| unknown(job))?.filing;
                self.check_owner(caller, &owner.name, job)?;
                let piece = Outgoing::Archive { user: owner.name.clone(), token: *token, offset };
                self.outgoing.push((line, piece));
                None
            }
            _ => unreachable!("the desk passes on only what is for the queue"),
        })
    }

    fn check_owner(&self, caller: &Caller, owner: &str, job: u64) -> Result<(), String> {
        match caller.name == owner || self.rules.definition.is_administrator(caller) {
            true => Ok(()),
            false => {
                Err(format!("job {job} is {owner}'s; only they or an administrator can do that"))
            }
        }
    }

    fn view_of(&self, record: &Record) -> Option<TaskView> {
        let mut view = record.task_view(self.clock.wall_ms).filter(|_| !record.is_superseded())?;
        if matches!(view.state, TaskState::Waiting | TaskState::Deferred)
            && self.batch.is_blocked(view.id)
        {
            view.state = TaskState::Blocked;
        }
        Some(view)
    }

    fn task_views(&self, filter: &Filter, archive: &impl Archive) -> Vec<TaskView> {
        let (Filter { ids, users, .. }, batch) = (filter, &self.batch);
        let is_wanted = |record: &&Record| users.is_empty() || users.contains(&record.job.user);
        let mut live = Vec::new();
        if filter.live && ids.is_empty() {
            live.extend(
                batch.running.values().map(|id| &self.jobs[id]).chain(batch.waiting.values()),
            );
        }
        for &id in ids.iter().filter(|_| filter.live) {
            live.extend(within(&batch.running, id).map(|(_, id)| &self.jobs[id]));
            live.extend(within(&batch.waiting, id).map(|(_, record)| record));
        }
        live.sort_by_key(|record| record.job.id.task());
        live.dedup_by_key(|record| record.job.id.task());

        let count = filter.ended.min(MAX_ENDED_LISTED);
        let mut jobs = Vec::from_iter(ids.iter().map(|id| id.job));
        jobs.sort_unstable();
        jobs.dedup();
        let mut ended = match ids.is_empty() {
            _ if count == 0 => Vec::new(),
            true => archive.latest_tasks(count, users),
            false => jobs.into_iter().flat_map(|job| archive.family(job)).collect(),
        };
        // This turn's ends are not yet in the archive, and are no longer live.
        let fresh =
            self.changes.jobs.values().flatten().filter(|it| count > 0 && it.task.is_some());
        ended.retain(|record| !self.changes.jobs.contains_key(&record.job.id));
        ended.extend(fresh.cloned());
        ended.retain(|record| {
            let is_named = ids.is_empty() || ids.iter().any(|id| id.covers(record.job.id.task()));
            is_named && task_of(record).is_closed && !record.is_superseded() && is_wanted(&record)
        });
        ended.sort_by_key(|record| std::cmp::Reverse((record.ended_at_ms, record.job.id.task())));
        let records = live.into_iter().filter(is_wanted).chain(ended.iter().take(count));
        records.filter_map(|record| self.view_of(record)).collect()
    }

    pub(in crate::desk) fn change(
        &mut self,
        line: Line,
        caller: &Caller,
        id: TaskId,
        change: Change,
        archive: &impl Archive,
    ) -> Result<Option<Answer>, String> {
        let Some(family) = self.batch.families.get(&id.job).filter(|_| self.batch.has_open(id))
        else {
            let is_known = archive.family(id.job).iter().any(|row| id.covers(row.job.id.task()));
            return Err(if is_known { format!("job {id} has ended already") } else { unknown(id) });
        };
        self.check_owner(caller, &family.filing.caller.name, id.job)?;
        let is_for_administrators = match change {
            Change::Hold(hold) | Change::Release(hold) => hold.system,
            Change::Extend(_) | Change::GiveUp => true,
            Change::Cancel | Change::Priority(_) => false,
        };
        if is_for_administrators && !self.rules.definition.is_administrator(caller) {
            return Err("only an administrator can do that".to_owned());
        }
        let waiting = Vec::from_iter(within(&self.batch.waiting, id).map(|(id, _)| *id));
        let running = Vec::from_iter(within(&self.batch.running, id).map(|(_, id)| id.clone()));
        match change {
            Change::Hold(_) | Change::Priority(_) if waiting.is_empty() => {
                return Err(format!("job {id} runs already"));
            }
            Change::Extend(_)
                if family
                    .filing
                    .plan
                    .steps
                    .iter()
                    .all(|it| it.time_limit == Default::default()) =>
            {
                return Err(format!("job {id} has no time limit"));
            }
            Change::Priority(101..) => return Err("a priority goes from 0 to 100".to_owned()),
            Change::GiveUp => {
                return match running.iter().filter(|id| self.give_up(id)).count() {
                    0 => Err(format!("job {id} has no node that is down")),
                    _ => {
                        Ok(self.answer_when(line, Awaited::EndOf(running[0].clone()), END_PATIENCE))
                    }
                };
            }
            Change::Extend(seconds) => {
                running.iter().try_for_each(|id| self.extend(id, seconds))?
            }
            Change::Cancel => running.iter().for_each(|id| self.end_everywhere(id, &caller.name)),
            _ => {}
        }
        waiting.into_iter().for_each(|id| self.change_waiting(id, change, caller));
        Ok(match change {
            Change::Cancel => self.answer_when(line, Awaited::EndOfTasks(id), END_PATIENCE),
            _ => Some(Answer::Done),
        })
    }

    pub(in crate::desk) fn cancel_all_waiting(&mut self, caller: &Caller) {
        // The last first, since an earlier one's end may close those that depend on it.
        while let Some((&id, _)) = self.batch.waiting.last_key_value() {
            self.change_waiting(id, Change::Cancel, caller);
        }
    }

    fn change_waiting(&mut self, id: TaskId, change: Change, caller: &Caller) {
        let (mut record, now_ms) =
            (self.batch.take_waiting(id).expect("it was just there"), self.clock.wall_ms);
        let task = task_in(&mut record);
        match change {
            Change::Cancel => {
                record.learn(None, Some(Reason::Killed { by: caller.name.clone() }));
                return self.close_unstarted(record);
            }
            Change::Hold(hold) => {
                (task.hold.user, task.hold.system) =
                    (task.hold.user | hold.user, task.hold.system | hold.system)
            }
            Change::Release(hold)
                if (task.hold.user && hold.user) || (task.hold.system && hold.system) =>
            {
                (task.hold.user, task.hold.system) =
                    (task.hold.user & !hold.user, task.hold.system & !hold.system);
                // The time for which it was held does not count as waiting.
                task.not_before_ms = task.not_before_ms.max(now_ms);
            }
            Change::Priority(priority) => task.priority = priority,
            Change::Extend(seconds) => task.limit = task.limit.extended(seconds),
            Change::Release(_) | Change::GiveUp => {}
        }
        self.store_task(&record);
        self.batch.put_waiting(record, now_ms);
    }

    fn extend(&mut self, id: &JobId, seconds: u64) -> Result<(), String> {
        let record = self.jobs.get_mut(id).expect("a task that runs has a record");
        let task = task_in(record);
        let lead = &task.nodes[0];
        let line = self.nodes.get(lead).and_then(|node| node.line);
        let line =
            line.ok_or_else(|| format!("{lead} is down, and would end job {id} at its old limit"))?;
        task.limit = task.limit.extended(seconds);
        let (limit, record) = (task.limit, record.clone());
        let started_at_ms = record.job.started_at_ms.unwrap_or_default();
        self.batch.scheduler.adopt(id.task(), self.batch.candidate(&record), started_at_ms);
        self.store_task(&record);
        self.order(line, ToNode::Limit { job: id.clone(), limit });
        Ok(())
    }

    fn explain(&self, id: TaskId, archive: &impl Archive) -> Result<Explanation, String> {
        let Some((&id, record)) = within(&self.batch.waiting, id).next() else {
            let filter = Filter { ids: vec![id], live: true, ended: 1, ..Filter::default() };
            let view =
                self.task_views(&filter, archive).into_iter().next().ok_or_else(|| unknown(id))?;
            let is_down =
                |name: &&String| self.nodes.get(*name).is_none_or(|node| !node.is_reporting);
            let summary = match (view.state, view.nodes.iter().find(is_down), view.reason) {
                (TaskState::Running, Some(node), _) => format!(
                    "has a part on {node}, which is down, and may still run there\n  \
                     if it has ended, an administrator can say so with `muster cancel --lost {}`",
                    view.id
                ),
                (TaskState::Running, ..) => format!("runs on {}", view.nodes.join(", ")),
                (_, _, Some(reason)) => reason,
                _ => format!(
                    "has ended with status {}; `muster logs {}` has its output",
                    view.status.unwrap_or_default(),
                    view.id
                ),
            };
            return Ok(Explanation { id: view.id, summary, ..Explanation::default() });
        };
        let (task, now_ms) = (task_of(record), self.clock.wall_ms);
        let told = |summary| Explanation { id, summary, ..Explanation::default() };
        if task.hold.system || task.hold.user {
            let (whom, flag) = if task.hold.system {
                ("an administrator", " --system")
            } else {
                ("its owner", "")
            };
            return Ok(told(format!("is held, until {whom} runs `muster release{flag} {id}`")));
        }
        if self.batch.is_blocked(id) {
            return Ok(told(format!("waits for {} to end", self.awaited_by(id).join(", "))));
        }
        let refusal = task.last_refusal.as_ref().filter(|_| task.false_starts > 0);
        let refusal = refusal
            .map(|(node, cause)| format!("could not start on {node}, and will try again: {cause}"));
        if now_ms < task.not_before_ms {
            let summary = refusal.unwrap_or_else(|| "waits for its start date".to_owned());
            return Ok(Explanation {
                expected_start_ms: Some(task.not_before_ms),
                ..told(summary)
            });
        }
        let shop = Shop::new(self);
        let (fitter, offers) = (shop.fitter(id), shop.offers_for(id));
        let scope = match fitter.scope(&offers) {
            Ok(scope) => scope,
            Err(reason) => return Ok(told(format!("cannot be placed: {reason}"))),
        };
        let describe = |&node: &usize| {
            let offer = &offers[node];
            let is_cut = offer.free.slots < shop.offers[node].free.slots;
            let cut = if is_cut { ", by the limits of its class or of a resource" } else { "" };
            let words = fitter
                .obstacle(offer, Horizon::Now)
                .unwrap_or_else(|| fitter.describe(offer) + cut);
            (offer.name().to_owned(), words)
        };
        let nodes = scope.nodes.iter().take(MAX_NODES_EXPLAINED).map(describe).collect();
        let fits = |horizon| fitter.fit(&offers, horizon).is_some();
        let summary = match shop.bar(id, None) {
            Some(bar) => return Ok(Explanation { nodes, ..told(bar) }),
            None if fits(Horizon::Now) => {
                "waits for its turn: the free room is kept for another job".to_owned()
            }
            None if fits(Horizon::Emptied) => format!("waits for room for its {}", fitter.need()),
            None => {
                let own = || scope.nodes.iter().map(|&node| &offers[node]);
                let (caller, limit) =
                    (&self.batch.families[&id.job].filing.caller, task.limit.hard_seconds);
                let reservations =
                    own().filter_map(|it| self.reservation_against(it.name(), caller, limit));
                let last = reservations.max_by_key(|it| it.until_ms);
                let last = last.filter(|_| own().all(|offer| offer.is_in_service()));
                let summary = match last {
                    Some(last) => format!("waits for the reservation {} to end", last.name),
                    None => "waits for nodes that are down, drained, reserved or unfit".to_owned(),
                };
                let expected_start_ms = last.map(|it| it.until_ms);
                return Ok(Explanation { nodes, expected_start_ms, ..told(summary) });
            }
        };
        let (ahead_count, expected_start_ms) =
            self.batch.scheduler.forecast(&id, now_ms, shop.total_slots());
        // The forecast counts only slots, and something else may be what is lacking.
        let expected_start_ms = expected_start_ms.filter(|&ms| ms > now_ms || fits(Horizon::Now));
        // Without a limit, a job's end is guessed from others', which is too little to promise on.
        let has_limit = |id| super::task_of(&self.jobs[id]).limit.hard_seconds.is_some();
        let expected_start_ms = expected_start_ms.filter(|_| {
            self.batch.running.is_empty() || self.batch.running.values().any(has_limit)
        });
        Ok(Explanation { id, summary, nodes, ahead_count: Some(ahead_count), expected_start_ms })
    }

    /// What its dependency names that has not ended.
    fn awaited_by(&self, id: TaskId) -> Vec<String> {
        let steps = &self.batch.families[&id.job].filing.plan.steps;
        let name = |leaf: &Dependency| match *leaf {
            Dependency::Step { step, .. }
                if self.batch.has_open(TaskId { step: Some(step), ..id }) =>
            {
                Some(format!("its step {}", super::tamed(&steps[step as usize].name, 100)))
            }
            Dependency::Job { job, .. } if self.batch.families.contains_key(&job) => {
                Some(format!("job {job}"))
            }
            _ => None,
        };
        let leaves = self.batch.step_of(id).dependency.iter().flat_map(Dependency::leaves);
        let mut names = Vec::from_iter(leaves.filter_map(name));
        names.dedup();
        names
    }
}

fn unknown(id: impl std::fmt::Display) -> String {
    format!(
        "the pool has no batch job {id}; `muster queue` and `muster history` list those, and `muster ps` the runs"
    )
}
