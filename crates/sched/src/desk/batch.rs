//! The manager's batch queue.
//!
//! A submission is one stored row, and is entered only once that is on disk. A task gets a row when
//! something happens to it. Each attempt at it is a job of its own to the nodes, and is on disk before
//! it is sent. So a task is sent again only when its node has said that the last attempt is over.

mod answers;
mod endings;
mod fitting;
mod floor;
mod intake;
mod interactive;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use muster_batch::{Hold, Step, TaskId};
use muster_cluster::Class;
use muster_seal::Line;

use super::{Archive, Desk, Role, tamed};
use crate::policy::{Candidate, Policy, Scheduler};
use crate::{Filing, Job, JobId, Letter, Record, Task};
pub use interactive::Excess;

const USUAL_PRIORITY: u8 = 50;
const MAX_NAME_CHARACTERS: usize = 253;

pub struct Batch {
    /// The jobs that have a task which has not ended.
    families: HashMap<u64, Family>,
    waiting: BTreeMap<TaskId, Record>,
    /// The attempt that each running task is at.
    running: BTreeMap<TaskId, JobId>,
    scheduler: Scheduler<TaskId>,
    classes: BTreeMap<String, Class>,
    /// The tasks that wait for a time.
    deferred: BTreeSet<(u64, TaskId)>,
    /// For each job, the others that depend on it.
    dependents: HashMap<u64, BTreeSet<u64>>,
    /// How often the open jobs' dependencies name each job, decided or not.
    named_counts: HashMap<u64, usize>,
    /// The jobs whose dependencies are to be looked at in the next turn.
    undecided: BTreeSet<u64>,
    /// This turn's submissions with the lines that await them, until it is known whether they are on disk.
    unfiled: Vec<(Vec<Line>, Filing)>,
    /// How many tasks of each user have not ended.
    queued_counts: HashMap<String, usize>,
    letters: Vec<Letter>,
    /// Whether a task may fit that did not.
    pub is_due: bool,
}

struct Family {
    filing: Filing,
    /// How many of its tasks have not ended.
    open_count: usize,
    /// The steps whose dependencies are not yet decided.
    blocked_steps: BTreeSet<u32>,
}

impl Batch {
    pub fn new(classes: BTreeMap<String, Class>) -> Batch {
        Batch {
            families: HashMap::new(),
            waiting: BTreeMap::new(),
            running: BTreeMap::new(),
            scheduler: Scheduler::new(Policy::Default),
            classes,
            deferred: BTreeSet::new(),
            dependents: HashMap::new(),
            named_counts: HashMap::new(),
            undecided: BTreeSet::new(),
            unfiled: Vec::new(),
            queued_counts: HashMap::new(),
            letters: Vec::new(),
            is_due: false,
        }
    }

    /// Whether the next turn has work, even if nothing arrives.
    pub fn is_pressing(&self) -> bool {
        (self.is_due && !self.scheduler.is_idle()) || !self.undecided.is_empty()
    }

    /// When a task that waits for a time is next due.
    pub fn next_time_ms(&self) -> Option<u64> {
        self.deferred.first().map(|(time, _)| *time)
    }

    /// The attempt that `task` is at, if it runs.
    pub fn attempt_of(&self, task: TaskId) -> Option<&JobId> {
        self.running.get(&task)
    }

    /// Whether any task that `id` covers has not ended.
    pub fn has_open(&self, id: TaskId) -> bool {
        within(&self.waiting, id).next().is_some() || within(&self.running, id).next().is_some()
    }

    /// Counts a task that ended under an earlier manager.
    pub fn charge_for(&mut self, Record { job, berths, ended_at_ms, .. }: &Record) {
        let slots = berths.values().map(|berth| u64::from(berth.share.slots)).sum();
        if let Some((start_ms, end_ms)) = job.started_at_ms.zip(*ended_at_ms) {
            self.scheduler.charge(job.user.clone(), slots, start_ms..end_ms);
        }
    }

    fn step_of(&self, id: TaskId) -> &Step {
        &self.families[&id.job].filing.plan.steps[id.step.unwrap_or(0) as usize]
    }

    fn is_blocked(&self, id: TaskId) -> bool {
        self.families[&id.job].blocked_steps.contains(&id.step.unwrap_or(0))
    }

    fn candidate(&self, record: &Record) -> Candidate {
        let (id, task) = (record.job.id.task(), task_of(record));
        let (step, plan) = (self.step_of(id), &self.families[&id.job].filing.plan);
        let mut kind = DefaultHasher::new();
        let is_throttled = plan.array.as_ref().is_some_and(|it| it.most_running.is_some());
        (&step.class, &step.partition, &step.layout, step.threads, step.gpus).hash(&mut kind);
        (step.memory_bytes, step.node_memory_bytes, step.exclusive).hash(&mut kind);
        (&step.resources, &step.node_resources, &step.requirements).hash(&mut kind);
        (task.limit.hard_seconds, is_throttled.then_some(id.job)).hash(&mut kind);
        Candidate {
            user: record.job.user.clone(),
            slots: step.layout.least_ranks() * u64::from(step.threads.unwrap_or(1)),
            limit_ms: task.limit.hard_seconds.map(|seconds| seconds.saturating_mul(1000)),
            since_ms: task.not_before_ms,
            class_priority: self.classes.get(&task.class).map_or(0, |class| class.priority),
            user_priority: task.priority,
            kind: kind.finish(),
        }
    }

    /// Takes a task out of whatever it waits in, for a change to it.
    fn take_waiting(&mut self, id: TaskId) -> Option<Record> {
        let record = self.waiting.remove(&id)?;
        self.scheduler.withdraw(&id);
        self.deferred.remove(&(task_of(&record).not_before_ms, id));
        self.is_due = true;
        Some(record)
    }

    fn put_waiting(&mut self, record: Record, now_ms: u64) {
        let (id, task) = (record.job.id.task(), task_of(&record));
        if now_ms < task.not_before_ms {
            self.deferred.insert((task.not_before_ms, id));
        } else if task.hold == Hold::default() && !self.is_blocked(id) {
            self.scheduler.submit(id, self.candidate(&record));
            self.is_due = true;
        }
        self.waiting.insert(id, record);
    }
}

impl Desk {
    /// Starts the batch tasks that can start. It comes just before [`end_turn`](Self::end_turn).
    pub fn schedule(&mut self, archive: &impl Archive) {
        self.batch.is_due |= self.has_new_room || self.tick_at <= self.clock.steady;
        if self.role != Role::Manager || self.batch.families.is_empty() {
            return self.batch.undecided.clear();
        }
        // Someone sits waiting for each of these, so they choose first.
        self.place_requests();
        let now_ms = self.clock.wall_ms;
        if self.tick_at <= self.clock.steady {
            self.give_up_the_overdue();
        }
        self.decide_dependencies(archive);
        while let Some(&(_, id)) = self.batch.deferred.first().filter(|(time, _)| *time <= now_ms) {
            let record = self.batch.take_waiting(id).expect("what is deferred waits");
            self.batch.put_waiting(record, now_ms);
        }
        if std::mem::take(&mut self.batch.is_due)
            && !self.batch.scheduler.is_idle()
            && !self.is_stopping
        {
            self.pass().into_iter().for_each(|start| self.dispatch(start, archive));
        }
    }

    /// The jobs whose history must stay, since a new manager decides every dependency again.
    pub fn jobs_depended_on(&self) -> Vec<u64> {
        self.batch.named_counts.keys().copied().collect()
    }

    /// What there is to mail.
    pub fn take_letters(&mut self) -> Vec<Letter> {
        std::mem::take(&mut self.batch.letters)
    }

    /// How many batch tasks have not started.
    pub fn waiting_task_count(&self) -> usize {
        self.batch.waiting.len()
    }

    /// Takes on a new definition's classes.
    pub(super) fn reclassify(&mut self) {
        let classes = self.rules.definition.queueing.all_classes();
        if std::mem::replace(&mut self.batch.classes, classes) != self.batch.classes {
            for id in Vec::from_iter(self.batch.waiting.keys().copied()) {
                let record = self.batch.take_waiting(id).expect("it was just there");
                self.batch.put_waiting(record, self.clock.wall_ms);
            }
        }
    }

    /// Enters a job that is on disk, with the rows that its tasks have there.
    pub(super) fn enter_filing(&mut self, filing: Filing, rows: Vec<Record>) {
        let (number, ids) = (filing.number, filing.plan.tasks(filing.number));
        let current = rows.into_iter().filter(|row| !row.is_superseded() && row.task.is_some());
        let mut rows = HashMap::<_, _>::from_iter(current.map(|row| (row.job.id.task(), row)));
        let records =
            ids.into_iter().map(|id| rows.remove(&id).unwrap_or_else(|| first_record(&filing, id)));
        let open = Vec::from_iter(records.filter(|record| !task_of(record).is_closed));
        *self.batch.queued_counts.entry(filing.caller.name.clone()).or_default() += open.len();

        let mut blocked_steps = BTreeSet::new();
        for (step, dependency) in (0..)
            .zip(&filing.plan.steps)
            .filter_map(|(it, step)| Some((it, step.dependency.as_ref()?)))
        {
            blocked_steps.insert(step);
            self.batch.undecided.insert(number);
            for job in endings::jobs_in(dependency) {
                self.batch.dependents.entry(job).or_default().insert(number);
                *self.batch.named_counts.entry(job).or_default() += 1;
            }
        }
        self.batch
            .families
            .insert(number, Family { filing, open_count: open.len(), blocked_steps });
        for record in open {
            let Some(started_at_ms) = record.job.started_at_ms else {
                self.batch.put_waiting(record, self.clock.wall_ms);
                continue;
            };
            let id = record.job.id.clone();
            self.batch.scheduler.adopt(id.task(), self.batch.candidate(&record), started_at_ms);
            self.batch.running.insert(id.task(), id);
        }
    }

    fn store_task(&mut self, record: &Record) {
        self.changes.jobs.insert(record.job.id.clone(), Some(record.clone()));
        self.changes.must_last = true;
    }
}

fn first_record(filing: &Filing, id: TaskId) -> Record {
    let step = &filing.plan.steps[id.step.unwrap_or(0) as usize];
    let tame = |text: &str| tamed(text, MAX_NAME_CHARACTERS);
    let name = tame(&filing.plan.name.filled(id).to_string_lossy());
    let job = Job {
        id: JobId::of_task(id, 0),
        user: filing.caller.name.clone(),
        command: vec![name.clone()],
        origin: tame(&filing.plan.origin),
        partition: tame(step.partition.as_deref().unwrap_or_default()),
        ranks: step.layout.least_ranks() as u32,
        submitted_at_ms: filing.submitted_at_ms,
        started_at_ms: None,
    };
    let task = Task {
        name,
        step_name: tame(&step.name),
        class: step.class.clone().unwrap_or_default(),
        account: step.account.as_deref().map(tame),
        hold: step.hold,
        priority: step.priority.unwrap_or(USUAL_PRIORITY),
        limit: step.time_limit,
        may_restart: step.restart,
        not_before_ms: step.start_at_ms.unwrap_or(0).max(filing.submitted_at_ms),
        ..Task::default()
    };
    Record { job, task: Some(Box::new(task)), ..Record::default() }
}

fn task_of(record: &Record) -> &Task {
    record.task.as_deref().expect("the queue has only tasks' records")
}

fn task_in(record: &mut Record) -> &mut Task {
    record.task.as_deref_mut().expect("the queue has only tasks' records")
}

/// The entries that `id` covers. It looks at no other, however long an array is.
fn within<Value>(
    tasks: &BTreeMap<TaskId, Value>,
    id: TaskId,
) -> impl Iterator<Item = (&TaskId, &Value)> {
    let first = if id.step == Some(0) { TaskId { step: None, ..id } } else { id };
    let last = TaskId {
        job: id.job,
        step: id.step.or(id.index.is_none().then_some(u32::MAX)),
        index: id.index,
    };
    tasks.range(first..=last.max(first)).filter(move |(task, _)| id.covers(**task))
}
