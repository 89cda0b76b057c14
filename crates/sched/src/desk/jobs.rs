//! A desk's books of jobs, which follow what the nodes say.

use std::time::Duration;

use muster_cluster::{Caller, Usage};
use muster_seal::Line;

use super::{Archive, Awaited, Desk, Role};
use crate::{Answer, Berth, Holding, JobId, Reason, Record, ShareEnd, Stage, ToNode};

/// How long `muster kill` waits for a job to go. Ranks have less than this after SIGTERM.
const KILL_PATIENCE: Duration = Duration::from_secs(10);
/// A job that has used this much did start, whatever its client says, and stays in the history.
const MAX_WITHDRAWN_CPU_SECONDS: f64 = 1.0;
/// The most ended jobs that one listing gives.
const MAX_HISTORY: usize = 100_000;

impl Desk {
    /// Takes a record into the books, and its berths into their nodes'.
    pub(super) fn enter(&mut self, record: Record) {
        let id = record.job.id.clone();
        for (name, berth) in record.berths.iter().filter(|(_, berth)| !berth.is_over()) {
            self.nodes.get_mut(name).map(|node| node.shares.insert(id.clone(), berth.share));
        }
        if id.server == self.own_server() {
            self.last_number = self.last_number.max(id.number);
        }
        self.jobs.insert(id, record);
    }

    pub(super) fn own_server(&self) -> Option<String> {
        if let Role::LoadServer(name) = &self.role { Some(name.clone()) } else { None }
    }

    pub(super) fn stage(&self, job: &JobId, node: &str) -> Option<Stage> {
        Some(self.jobs.get(job)?.berths.get(node)?.stage)
    }

    pub(super) fn handle_began(&mut self, name: &str, holding: Holding, archive: &impl Archive) {
        let id = holding.job.id.clone();
        self.hold(name, holding, archive);
        // The node may have been away, or the ticket unclaimed, when the job was killed.
        let record = &self.jobs[&id];
        let killer = match &record.reason {
            Some(Reason::Killed { by }) => Some(by.clone()),
            _ => {
                record.task.as_ref().filter(|task| task.is_closed).map(|_| "the manager".to_owned())
            }
        };
        if let Some((by, line)) = killer.zip(self.nodes[name].line) {
            self.order(line, ToNode::Kill { job: id, by, signal: None });
        }
    }

    pub(super) fn handle_ended(&mut self, name: &str, end: ShareEnd, archive: &impl Archive) {
        let id = end.holding.job.id.clone();
        self.hold(name, end.holding, archive);
        self.close_berth(&id, name, end.usage, None);
        let record = self.jobs.get_mut(&id).expect("it has just been entered");
        // A loss that a node reports replaces one that was only supposed, and may be taken back.
        let is_loss = |reason: &Reason| matches!(reason, Reason::Lost { .. });
        record.reason.take_if(|it| is_loss(it) && end.reason.as_ref().is_some_and(is_loss));
        // Only a batch task's first node knows its status, and the queue's verdict on it stands.
        match record.task.as_deref() {
            Some(task) if task.is_closed && task.is_given_up => {}
            Some(task) if task.nodes.first().is_some_and(|lead| lead != name) => {
                record.learn(None, end.reason.filter(|reason| *reason != Reason::Abandoned))
            }
            _ => record.learn(end.status, end.reason),
        }
        // If this desk was away, the node knows better when that was.
        let earliest = record.job.started_at_ms.unwrap_or(0).min(self.clock.wall_ms);
        let time = end.ended_at_ms.clamp(earliest, self.clock.wall_ms);
        record.ended_at_ms = record.ended_at_ms.or(Some(time));
    }

    /// A job that another desk placed, or that this one has forgotten, is adopted.
    fn hold(&mut self, name: &str, Holding { job, share }: Holding, archive: &impl Archive) {
        let id = job.id.clone();
        if !self.jobs.contains_key(&id) {
            // A desk that has lost its store may give an id again, to a job with a fate of its own.
            let earlier = archive.recall(&id).filter(|record| {
                (&record.job.user, record.job.submitted_at_ms) == (&job.user, job.submitted_at_ms)
            });
            self.enter(earlier.unwrap_or(Record { job, ..Record::default() }));
        }
        let record = self.jobs.get_mut(&id).expect("it has just been entered");
        // The node knows better than a desk that had given the job up.
        if record.task.as_ref().is_none_or(|task| !task.is_closed) {
            record.reason.take_if(|reason| matches!(reason, Reason::Lost { node } if node == name));
        }
        record.berths.insert(name.to_owned(), Berth { share, stage: Stage::Held });
        self.node(name).shares.insert(id.clone(), share);
        self.touched.insert(id);
    }

    pub(super) fn close_berth(
        &mut self,
        id: &JobId,
        node: &str,
        usage: Usage,
        why: Option<Reason>,
    ) {
        self.nodes.get_mut(node).and_then(|node| node.shares.remove(id));
        let Some(record) = self.jobs.get_mut(id) else { return };
        record.berths.entry(node.to_owned()).and_modify(|berth| berth.stage = Stage::Over(usage));
        record.learn(None, why);
        self.touched.insert(id.clone());
        self.has_new_room = true;
    }

    /// Decides which of the jobs that this turn has touched have ended, and stores them.
    ///
    /// A run that has ended anywhere ends everywhere, so it does not wait for a node that is down.
    /// Its share there stays booked until that node has said so.
    pub(super) fn review_jobs(&mut self) {
        for id in std::mem::take(&mut self.touched) {
            let Some(record) = self.jobs.get_mut(&id) else { continue };
            let is_reporting = |name| self.nodes.get(name).is_some_and(|node| node.is_reporting);
            let is_seen =
                record.berths.iter().any(|(name, it)| !it.is_over() && is_reporting(name));
            let is_ending = record.status.is_some()
                || record.reason.is_some()
                || record.berths.values().any(Berth::is_over);
            let time = record.ended_at_ms.unwrap_or(self.clock.wall_ms);
            let has_ended = match record.task {
                Some(_) => Desk::has_task_ended(record, is_seen),
                None => is_ending && !is_seen,
            };
            record.ended_at_ms = has_ended.then_some(time);
            if has_ended && record.task.as_ref().is_some_and(|task| !task.is_closed) {
                self.close_attempt(&id);
            }
            let record = self.jobs.get_mut(&id).expect("it was just there");
            record.is_withdrawn &= record.usage().cpu_seconds < MAX_WITHDRAWN_CPU_SECONDS;
            let kept = match record.is_settled() {
                true => self.jobs.remove(&id).filter(|record| !record.is_withdrawn),
                false => Some(record.clone()),
            };
            self.changes.jobs.insert(id, kept);
        }
    }

    pub(super) fn kill(
        &mut self,
        line: Line,
        caller: &Caller,
        id: &JobId,
        signal: Option<i32>,
        archive: &impl Archive,
    ) -> Result<Option<Answer>, String> {
        let is_batch = id.server.is_none() && self.batch.has_open(id.task());
        if is_batch && signal.is_none() {
            return self.change(line, caller, id.task(), muster_batch::Change::Cancel, archive);
        }
        let id = &self.batch.attempt_of(id.task()).filter(|_| is_batch).unwrap_or(id).clone();
        let record = self.job_view(caller, id, archive)?;
        if !self.is_trusted_with(caller, &record) {
            let owner = record.job.user;
            return Err(format!(
                "job {id} is {owner}'s; only they or an administrator can signal it"
            ));
        }
        if record.ended_at_ms.is_some() {
            return Err(format!("job {id} has ended already"));
        }
        let reason = Reason::Killed { by: caller.name.clone() };
        if record.job.started_at_ms.is_none() {
            if signal.is_some() {
                return Err(format!("job {id} still waits, so it has no ranks to signal"));
            }
            if let Some(request) = self.take_request(|request| request.record.job.id == *id) {
                self.answer(request.line, Answer::Refused(format!("job {id} {reason}")));
            }
            return Ok(Some(Answer::Done));
        }
        match signal.map(|signal| self.order_kill(id, &caller.name, Some(signal))) {
            Some(Some(name)) => Err(format!("{name} is down, so ranks there got no signal")),
            Some(None) => Ok(Some(Answer::Done)),
            None => {
                self.end_everywhere(id, &caller.name);
                Ok(self.answer_when(line, Awaited::EndOf(id.clone()), KILL_PATIENCE))
            }
        }
    }

    pub(super) fn end_everywhere(&mut self, id: &JobId, by: &str) {
        self.order_kill(id, by, None);
        let reason = Reason::Killed { by: by.to_owned() };
        self.jobs.entry(id.clone()).and_modify(|it| it.learn(None, Some(reason)));
        self.touched.insert(id.clone());
        // A node that does not get the order now gets it from the store.
        self.changes.must_last = true;
    }

    /// Gives a node that cannot be told, if there is one.
    fn order_kill(&mut self, id: &JobId, by: &str, signal: Option<i32>) -> Option<String> {
        let (berths, mut unreached) = (self.jobs.get(id)?.berths.clone(), None);
        for (name, _) in berths.into_iter().filter(|(_, berth)| !berth.is_over()) {
            let order = ToNode::Kill { job: id.clone(), by: by.to_owned(), signal };
            match self.nodes.get(&name).and_then(|node| node.line) {
                Some(line) => self.order(line, order),
                None => unreached = Some(name),
            }
        }
        unreached
    }

    /// Those that run and then those that wait, each in the order of their ids.
    pub fn live_jobs(&self) -> impl Iterator<Item = &Record> {
        let running = self.jobs.values().filter(|it| it.ended_at_ms.is_none());
        running.chain(self.requests.iter().map(|request| &request.record))
    }

    pub(super) fn job_views(
        &self,
        caller: &Caller,
        history: usize,
        archive: &impl Archive,
    ) -> Vec<Record> {
        let ended = archive.latest(history.min(MAX_HISTORY));
        let ended =
            ended.into_iter().filter(|record| !record.is_withdrawn && !record.is_superseded());
        self.live_jobs().cloned().chain(ended).map(|it| self.as_seen_by(caller, it)).collect()
    }

    pub(super) fn job_view(
        &self,
        caller: &Caller,
        id: &JobId,
        archive: &impl Archive,
    ) -> Result<Record, String> {
        let id = self.batch.attempt_of(id.task()).filter(|_| id.server.is_none()).unwrap_or(id);
        let waiting = || self.requests.iter().map(|it| &it.record).find(|it| it.job.id == *id);
        let record = self.jobs.get(id).or_else(waiting).cloned().or_else(|| archive.recall(id));
        let mut record =
            record.ok_or(format!("the pool has no job {id}; `muster ps` lists them"))?;
        if record.is_superseded() {
            let is_current = |it: &Record| it.job.id.task() == id.task() && !it.is_superseded();
            record = archive.family(id.number).into_iter().find(is_current).unwrap_or(record);
        }
        Ok(self.as_seen_by(caller, record))
    }

    fn is_trusted_with(&self, caller: &Caller, record: &Record) -> bool {
        record.job.user == caller.name || self.rules.definition.is_administrator(caller)
    }

    /// Arguments and paths may hold secrets, so others see only the program's name.
    fn as_seen_by(&self, caller: &Caller, mut record: Record) -> Record {
        if !self.is_trusted_with(caller, &record) {
            let name = |path: &String| path.rsplit('/').next().map(str::to_owned);
            record.job.command = record.job.command.first().and_then(name).into_iter().collect();
        }
        record
    }
}
