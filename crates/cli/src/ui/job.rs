//! The routes of one job or run: what it is, its ranks, its output, and changes to it.

use anyhow::{Context, Result, bail};
use muster_batch::{Change, Filter, Hold, TaskId, TaskView};
use muster_hangs::Picture;
use muster_pool::{Error as PoolError, wall_ms};
use muster_sched::{Ask, JobId};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Dashboard;
use super::follower::{Contact, Live, RankEntry};
use super::machine::call_run;
use super::transcript::{Cursor, Excerpt, MOST_BYTES, Piece, whole_length};
use crate::batch::entries::TaskEntry;
use crate::batch::listings::why_entry;
use crate::batch::logs::{CLOCK_MARGIN_MS, Errand, Reader, source_of};
use crate::batch::queue::{PoolQueue, Queue};
use crate::pool::views::entries::{JobEntry, ProcessEntry};
use crate::pool::views::inquiry::{Census, Inquiry};
use crate::stacks::picture_of;
use crate::visit::{self, Line};

/// Of a job's steps or elements, so many are listed.
const MOST_TASKS: usize = 200;

/// What a page is about. Its fields are `run=PROCESS` or `job=ID`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "SubjectFields")]
pub enum Subject {
    Run(u32),
    Job(JobId),
}

#[derive(Deserialize)]
pub struct SubjectFields {
    pub run: Option<u32>,
    pub job: Option<JobId>,
}

#[derive(Deserialize)]
pub struct JobField {
    pub job: JobId,
}

#[derive(Deserialize)]
pub struct Order {
    #[serde(flatten)]
    subject: Subject,
    change: Verb,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Cancel,
    Hold,
    Release,
}

/// A batch job has `tasks`, another job is a `run`, and one that is unknown has neither.
#[derive(Default, Serialize)]
pub struct JobFacts {
    pub tasks: Vec<TaskEntry>,
    task_count: usize,
    why: Option<Value>,
    run: Option<JobEntry>,
}

impl TryFrom<SubjectFields> for Subject {
    type Error = &'static str;

    fn try_from(SubjectFields { run, job }: SubjectFields) -> Result<Subject, Self::Error> {
        let subject = run.map(Subject::Run).xor(job.map(Subject::Job));
        subject.ok_or("give either `job`, an id in the pool, or `run`, a process id")
    }
}

impl Subject {
    pub fn call(&self, pool: Option<&str>) -> Result<Line> {
        match self {
            Subject::Run(process) => call_run(*process),
            Subject::Job(id) => visit::call_in(pool, &id.to_string()),
        }
    }
}

/// The batch tasks that `id` covers, in order. A load server places none.
fn tasks(queue: &mut PoolQueue, id: &JobId) -> Result<Vec<TaskView>> {
    if id.server.is_some() {
        return Ok(Vec::new());
    }
    let filter =
        Filter { ids: vec![id.task()], live: true, ended: usize::MAX, ..Filter::default() };
    let mut views = queue.list(&filter)?;
    views.sort_by_key(|view| view.id);
    Ok(views)
}

impl Dashboard {
    /// It calls the manager only when it is asked something.
    fn idle_queue(&self) -> Result<PoolQueue> {
        self.pool().map(PoolQueue::new)
    }

    pub(super) fn job(&self, JobField { job }: JobField) -> Result<JobFacts> {
        let mut queue = self.idle_queue()?;
        let views = tasks(&mut queue, &job)?;
        if views.is_empty() {
            return Ok(JobFacts { run: self.job_entry(&job)?, ..JobFacts::default() });
        }
        let waits = views.iter().any(|it| it.started_at_ms.is_none() && !it.state.has_ended());
        Ok(JobFacts {
            tasks: views.iter().take(MOST_TASKS).map(|it| TaskEntry::new(it, wall_ms())).collect(),
            task_count: views.len(),
            why: waits.then(|| queue.why(job.task())).transpose()?.as_ref().map(why_entry),
            run: None,
        })
    }

    pub(super) fn job_entry(&self, id: &JobId) -> Result<Option<JobEntry>> {
        match Inquiry(self.pool()?.connect()?).job(id) {
            Err(PoolError::Refused(_)) => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }

    /// Where no run can be asked, the ranks are what `muster ps --ranks` lists.
    pub(super) fn live(&self, subject: Subject) -> Result<Live> {
        let mut live =
            self.followers.look(self.pool_name.as_deref(), &subject, |it| it.live.clone())?;
        if let (Subject::Job(id), Contact::NotFound | Contact::Ended) = (&subject, live.state)
            && let Some(job) = self.job_entry(id)?
        {
            let pool = self.pool()?;
            let census = Census::of_jobs(&pool, &[job], &Inquiry(pool.connect()?).nodes()?)?;
            live.ranks = census.processes.into_iter().map(rank_entry).collect();
            live.silent_hosts = census.silent_nodes.into_iter().map(|it| it.name).collect();
        }
        Ok(live)
    }

    pub(super) fn stacks(&self, subject: Subject) -> Result<Picture> {
        picture_of(subject.call(self.pool_name.as_deref())?)
    }

    pub(super) fn output(&self, subject: Subject, cursor: Cursor) -> Result<Excerpt> {
        if let Subject::Job(id) = &subject {
            let mut queue = self.idle_queue()?;
            match &tasks(&mut queue, id)?[..] {
                [] => {}
                [view] => return log(&mut queue, view, &cursor),
                [first, ..] => bail!("job {id} has several tasks; name one, such as {}", first.id),
            }
        }
        self.followers.look(self.pool_name.as_deref(), &subject, |it| it.transcript.since(&cursor))
    }

    pub(super) fn change(&self, Order { subject, change }: Order) -> Result<Value> {
        let hold = Hold { user: true, system: false };
        match (subject, change) {
            (Subject::Run(process), Verb::Cancel) => {
                // Only a run of this user's takes the call.
                let _line = call_run(process)?;
                let process = Pid::from_raw(process as i32).context("there is no such process")?;
                kill_process(process, Signal::TERM)?;
            }
            (Subject::Run(_), _) => bail!("only a batch job can be held or released"),
            (Subject::Job(job), Verb::Cancel) => {
                let mut queue = self.idle_queue()?;
                match tasks(&mut queue, &job)?.is_empty() {
                    true => _ = queue.pool.connect()?.ask(&Ask::Kill { job, signal: None })?,
                    false => queue.change(job.task(), Change::Cancel)?,
                }
            }
            (Subject::Job(job), Verb::Hold) => {
                self.queue()?.change(task_of(&job)?, Change::Hold(hold))?
            }
            (Subject::Job(job), Verb::Release) => {
                let (mut queue, id) = (self.queue()?, task_of(&job)?);
                queue.change(id, Change::Release(hold))?;
                if tasks(&mut queue, &job)?.iter().any(|it| it.hold.system && !it.state.has_ended())
                {
                    bail!(
                        "job {id} is still held, until an administrator's `muster release --system {id}`"
                    );
                }
            }
        }
        Ok(json!({}))
    }
}

fn task_of(job: &JobId) -> Result<TaskId> {
    job.server.is_none().then(|| job.task()).with_context(|| format!("{job} is no batch job"))
}

/// The end of what `muster logs` would print.
fn log(queue: &mut PoolQueue, view: &TaskView, cursor: &Cursor) -> Result<Excerpt> {
    let commands = queue.submission(view.id.job)?.payload.commands;
    let command = commands.get(view.id.step.unwrap_or(0) as usize);
    let Some(command) = command.filter(|_| view.started_at_ms.is_some()) else {
        return Ok(Excerpt::default());
    };
    // With no shared folder, a task that starts again elsewhere has a new file.
    let name = format!("{}/{}", view.nodes.first().map_or("", String::as_str), cursor.errors);
    let offset = cursor.position_in(&name);
    let errand = Errand::Tail {
        source: source_of(command, view, Some(&queue.pool), cursor.errors)?,
        offset,
        since_ms: if view.state.has_ended() {
            0
        } else {
            view.submitted_at_ms.saturating_sub(CLOCK_MARGIN_MS)
        },
        most_bytes: MOST_BYTES as u64,
    };
    let piece = Reader::new(Some(queue.pool.clone())).run(view, &errand)?;
    let start = piece.next_offset - piece.bytes.len() as u64;
    let whole = &piece.bytes[..whole_length(&piece.bytes)];
    let text = String::from_utf8_lossy(whole).into_owned();
    Ok(Excerpt {
        source: name,
        pieces: Vec::from_iter((!text.is_empty()).then(|| Piece { text, ..Piece::default() })),
        skipped_bytes: start.saturating_sub(offset),
        next: start + whole.len() as u64,
        path: (!piece.is_missing).then_some(piece.path),
        has_error_file: command.error.is_some() && command.error != command.output,
    })
}

fn rank_entry(process: ProcessEntry) -> RankEntry {
    let ProcessEntry {
        rank,
        node,
        pid,
        name,
        state,
        cpu_seconds,
        elapsed_seconds,
        memory_bytes,
        ..
    } = process;
    let (rank, waits_in, waits_for) = (rank.map(|it| it.to_string()), None, None);
    RankEntry {
        rank,
        node,
        pid,
        name,
        state,
        cpu_seconds,
        elapsed_seconds,
        memory_bytes,
        waits_in,
        waits_for,
    }
}
