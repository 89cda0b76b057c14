//! Joins what Slurm says with what the records say.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use muster_batch::{TaskId, TaskState, TaskView};

use super::record::{Record, read_note, write_note};
use super::report::{self, Row};
use super::{Handoff, Result, now_ms};

/// What the wrapper of a step exits with when its dependency is false.
const SKIPPED: u8 = 125;

pub struct Task {
    pub view: TaskView,
    /// Of its step, or of its whole array.
    pub slurm_id: u64,
    /// If Slurm remembers it.
    pub row: Option<Row>,
    /// If its job has a record.
    note_path: Option<PathBuf>,
}

type Rows = BTreeMap<TaskId, Row>;

impl Task {
    pub fn note_cancelled(&self) {
        let (state, ended_at_ms) = (TaskState::Cancelled, Some(now_ms()));
        if let Some(path) = &self.note_path {
            write_note(path, &TaskView { state, ended_at_ms, ..self.view.clone() });
        }
    }
}

impl Handoff {
    pub(super) fn covered(&self, ids: &[TaskId]) -> Result<Vec<Task>> {
        let (mut records, mut asked, mut foreign) = (Vec::new(), Vec::new(), Vec::new());
        // squeue would take a larger number for another job's.
        let jobs = ids.iter().map(|id| id.job).filter(|job| (1..=i32::MAX as u64).contains(job));
        for job in BTreeSet::from_iter(jobs) {
            match self.store.read(job)?.filter(|record| record.job() == job) {
                Some(record) => {
                    asked.extend(&record.slurm_ids);
                    records.push(record);
                }
                None => foreign.push(job),
            }
        }
        asked.extend(&foreign);
        let rows = by_id(report::from_controller(Some(&asked))?);
        let known = BTreeSet::from_iter(rows.keys().map(|id| id.job));
        foreign.retain(|job| !known.contains(job));
        let mut tasks = self.join(&records, rows, foreign);
        tasks.retain(|task| ids.iter().any(|id| id.covers(task.view.id)));
        Ok(tasks)
    }

    pub(super) fn survey(&self, with_history: bool) -> Result<Vec<Task>> {
        // In this order, a job that is being submitted is never taken for one that Slurm has lost.
        let recorded = self.store.ids();
        let rows = by_id(report::from_controller(None)?);
        let own = rows.values().filter(|row| row.user_id == Some(self.submitter.id.into()));
        let known = BTreeSet::from_iter(own.map(|row| row.view.id.job));
        let (mut records, mut read) = (Vec::new(), BTreeSet::<u64>::new());
        let (present, past): (Vec<_>, Vec<_>) = recorded.iter().partition(|id| known.contains(id));
        for id in present.into_iter().chain(past) {
            if read.contains(&id) {
                continue;
            }
            if !known.contains(&id) {
                self.store.expire(id);
            }
            // One spoilt record must not hide the queue. Asking for its job names the fault.
            if (with_history || known.contains(&id))
                && let Ok(Some(record)) = self.store.read(id)
            {
                read.extend(&record.slurm_ids);
                records.push(record);
            }
        }
        Ok(self.join(&records, rows, Vec::new()))
    }

    /// The tasks of `records`, and those of the other `rows` and `forgotten` jobs as Slurm has them.
    fn join(&self, records: &[Record], mut rows: Rows, mut forgotten: Vec<u64>) -> Vec<Task> {
        let mut jobs = Vec::new();
        for record in records {
            let mut tasks = Vec::new();
            for id in record.submission.plan.tasks(record.job()) {
                let slurm_id = record.slurm_ids[id.step.unwrap_or(0) as usize];
                let (view, path) = (self.as_submitted(record, id), record.note_path(id));
                let row = rows.remove(&TaskId { job: slurm_id, step: None, ..id });
                let note = read_note(&path, &view);
                if row.is_none() && !note.as_ref().is_some_and(|it| it.state.has_ended()) {
                    forgotten.push(slurm_id);
                }
                tasks.push((Task { view, slurm_id, row, note_path: Some(path) }, note));
            }
            jobs.push(tasks);
        }
        forgotten.dedup();
        let mut accounts = by_id(report::from_accounts(&forgotten));

        let mut all = Vec::new();
        for (record, tasks) in records.iter().zip(jobs) {
            let mut codes = Vec::new();
            for (mut task, note) in tasks {
                let slurm_id = TaskId { job: task.slurm_id, step: None, ..task.view.id };
                let account = accounts.remove(&slurm_id);
                task.row = task.row.or(account);
                settle(&mut task, note, record, &codes);
                codes.push(task.view.code());
                all.push(task);
            }
        }
        let of_records = BTreeSet::from_iter(all.iter().map(|task| task.slurm_id));
        accounts.retain(|id, _| !of_records.contains(&id.job));
        for (id, row) in rows.into_iter().chain(accounts) {
            all.push(Task {
                view: row.view.clone(),
                slurm_id: id.job,
                row: Some(row),
                note_path: None,
            });
        }
        for Task { view, .. } in &mut all {
            view.reason = view.reason.take().or(usual_reason(view.state).map(String::from));
        }
        all.sort_by_key(|task| task.view.id);
        all
    }

    fn as_submitted(&self, record: &Record, id: TaskId) -> TaskView {
        let plan = &record.submission.plan;
        let step = &plan.steps[id.step.unwrap_or(0) as usize];
        TaskView {
            id,
            user: self.submitter.name.clone(),
            name: plan.name.filled(id).to_string_lossy().into_owned(),
            step_name: step.name.clone(),
            class: step.class.clone().unwrap_or_default(),
            partition: step.partition.clone().unwrap_or_default(),
            account: step.account.clone(),
            origin: plan.origin.clone(),
            priority: step.priority.unwrap_or(50),
            ranks: step.layout.least_ranks().try_into().unwrap_or(u32::MAX),
            time_limit_seconds: step.time_limit.hard_seconds,
            submitted_at_ms: record.submitted_at_ms,
            ..TaskView::default()
        }
    }
}

fn usual_reason(state: TaskState) -> Option<&'static str> {
    Some(match state {
        TaskState::Cancelled => "was cancelled",
        TaskState::TimedOut => "passed its time limit",
        TaskState::OutOfMemory => "passed its limit on memory",
        TaskState::Lost => "lost a node, to a failure or to another job",
        TaskState::NotRun => "was not run, since its dependency was false",
        _ => return None,
    })
}

fn by_id(rows: Vec<Row>) -> Rows {
    rows.into_iter().map(|row| (row.view.id, row)).collect()
}

/// Works out how `task` stands, and notes an end that Slurm has told of. `codes` are those of the
/// earlier steps.
fn settle(task: &mut Task, note: Option<TaskView>, record: &Record, codes: &[Option<i64>]) {
    let submitted = task.view.clone();
    let ending = note.clone().filter(|note| note.state.has_ended());
    let mut view = match (&task.row, ending.clone(), note.clone()) {
        (Some(row), ..) => TaskView {
            id: submitted.id,
            name: submitted.name,
            step_name: submitted.step_name,
            class: if submitted.class.is_empty() {
                row.view.class.clone()
            } else {
                submitted.class
            },
            origin: submitted.origin,
            submitted_at_ms: submitted.submitted_at_ms,
            ..row.view.clone()
        },
        (None, Some(ending), _) => ending,
        (None, None, Some(start)) => {
            let reason = Some("was ended with no word of why, as when its node goes down".into());
            TaskView { state: TaskState::Lost, reason, ..start }
        }
        (None, None, None) if record.is_shared() => {
            TaskView { state: TaskState::Cancelled, ..submitted }
        }
        (None, None, None) => {
            let reason = format!(
                "has left Slurm with no word of its end: it never started, or its node cannot write to {}",
                record.folder.display()
            );
            TaskView { state: TaskState::Lost, reason: Some(reason), ..submitted }
        }
    };
    if view.state.has_ended() {
        let step = &record.submission.plan.steps[view.id.step.unwrap_or(0) as usize];
        let code_of = |step: u32| codes.get(step as usize).copied().flatten();
        let verdict = step.dependency.as_ref().and_then(|it| it.decide(&code_of, &|_| None));
        let may_be_skipped = view.status.is_none_or(|status| status == SKIPPED);
        let was_skipped = match &note {
            Some(note) => note.state == TaskState::NotRun,
            None => may_be_skipped && verdict == Some(false),
        };
        if was_skipped {
            let nodes = Vec::new();
            view = TaskView {
                state: TaskState::NotRun,
                status: None,
                started_at_ms: None,
                nodes,
                ..view
            };
        }
        match ending.filter(|ending| ending.state == view.state) {
            Some(ending) => view.reason = ending.reason,
            None if task.row.is_some() => {
                task.note_path.iter().for_each(|it| write_note(it, &view))
            }
            None => {}
        }
    }
    task.view = view;
}
