//! Hands batch jobs to a Slurm cluster, and answers for them.
//!
//! Each step is one Slurm job, which runs a wrapper in bash, and the first one's id is the job's
//! number. Nothing of ours stays running: the wrapper notes how its step ended in the job's record,
//! since Slurm forgets that within minutes unless it keeps accounts.

mod commands;
mod dependency;
mod environment;
mod options;
mod record;
mod report;
mod submit;
mod views;
mod wrapper;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use muster_batch::{Explanation, Hold, Submission, TaskId, TaskState, TaskView};

use record::Store;
use views::Task;

/// How long `wait` bears with a controller that does not answer.
const PATIENCE: Duration = Duration::from_secs(600);
/// The least and the most time between two questions of `wait`.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(15));

/// Why Slurm could not be asked, or did not do as it was asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "cannot run Slurm's {program}: {cause}\n  use a login node of the cluster, or --to pool"
    )]
    Start { program: &'static str, cause: io::Error },
    #[error("Slurm's {program} failed: {words}")]
    Failed { program: &'static str, words: String },
    #[error("cannot keep a job's record in {}: {cause}\n  MUSTER_HOME names another place", path.display())]
    Writing { path: PathBuf, cause: io::Error },
    #[error("cannot read the job's record {}: {reason}", path.display())]
    Reading { path: PathBuf, reason: String },
    #[error("Slurm has no job {0}\n  muster queue lists its jobs")]
    Unknown(TaskId),
    #[error("job {0} was not handed to Slurm by you with muster\n  see: scontrol show job {0}")]
    Foreign(u64),
    #[error("job {0} has already ended")]
    Ended(TaskId),
    #[error("job {0} runs already")]
    Running(TaskId),
}

type Result<Value> = std::result::Result<Value, Error>;

/// What a site's Slurm calls the classes and accounts of job files. Others keep their names.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Names {
    pub classes: BTreeMap<String, Class>,
    /// An empty name stands for the user's default.
    pub accounts: BTreeMap<String, String>,
}

/// What a class stands for. An empty name leaves the choice to Slurm.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Class {
    pub partition: String,
    pub qos: String,
}

/// Whoever hands jobs over.
#[derive(Debug, Clone, Default)]
#[allow(missing_docs)]
pub struct Submitter {
    pub id: u32,
    pub name: String,
    pub home: PathBuf,
    /// It runs scripts that name no other.
    pub shell: PathBuf,
}

/// The Slurm cluster that this machine's `sbatch` reaches.
pub struct Handoff {
    cluster: String,
    store: Store,
    names: Names,
    submitter: Submitter,
}

impl Handoff {
    /// Its records are beneath `data_folder`, which several clusters may share.
    pub fn open(data_folder: &Path, names: Names, submitter: Submitter) -> Result<Handoff> {
        let cluster = commands::cluster_name()?;
        let store = Store(data_folder.join("slurm").join(&cluster));
        Ok(Handoff { cluster, store, names, submitter })
    }

    /// The tasks that `ids` cover, ended or not, in order.
    pub fn find(&self, ids: &[TaskId]) -> Result<Vec<TaskView>> {
        Ok(self.covered(ids)?.into_iter().map(|task| task.view).collect())
    }

    /// All tasks that Slurm knows, and `with_history` all that have a record, in order.
    pub fn all(&self, with_history: bool) -> Result<Vec<TaskView>> {
        Ok(self.survey(with_history)?.into_iter().map(|task| task.view).collect())
    }

    /// Returns once all that `id` covers has ended.
    pub fn wait(&self, id: TaskId) -> Result<()> {
        let started = Instant::now();
        let (mut tasks, mut answered) = (self.existing(id)?, started);
        while tasks.iter().any(|task| !task.view.state.has_ended()) {
            // A controller serves the whole site, so a long job is seldom asked about.
            std::thread::sleep((started.elapsed() / 10).clamp(PAUSES.0, PAUSES.1));
            match self.existing(id) {
                Ok(now) => (tasks, answered) = (now, Instant::now()),
                Err(Error::Failed { .. }) if answered.elapsed() < PATIENCE => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Ends all that `id` covers.
    pub fn cancel(&self, id: TaskId) -> Result<()> {
        let tasks = self.live(id)?;
        // The last goes first, or the end of one step might start the next.
        commands::run("scancel", targets(&tasks).iter().rev())?;
        // One that never started has no wrapper to say so, and Slurm may keep no trace of it.
        for task in tasks.iter().filter(|task| task.view.state != TaskState::Running) {
            task.note_cancelled();
        }
        Ok(())
    }

    /// Keeps it from starting. Only Slurm's administrators can place the system's hold.
    pub fn hold(&self, id: TaskId, hold: Hold) -> Result<()> {
        let verb = if hold.system { "hold" } else { "uhold" };
        control(&self.waiting(id)?, |target| vec![verb.into(), target])
    }

    /// Lifts its hold, of which Slurm knows only one at a time.
    pub fn release(&self, id: TaskId) -> Result<()> {
        control(&self.live(id)?, |target| vec!["release".into(), target])
    }

    /// Sets its nice value to match `priority`.
    pub fn prioritise(&self, id: TaskId, priority: u8) -> Result<()> {
        update(&self.waiting(id)?, &format!("Nice={}", options::nice(priority)))
    }

    /// Adds to its time limit, as only Slurm's administrators can.
    pub fn extend(&self, id: TaskId, seconds: u64) -> Result<()> {
        update(&self.live(id)?, &format!("TimeLimit+={}", seconds.div_ceil(60)))
    }

    /// What was submitted, less the environment, and with a file named for every step's output.
    pub fn submission(&self, job: u64) -> Result<Submission> {
        let record = self.store.read(job)?.filter(|record| record.job() == job);
        Ok(record.ok_or(Error::Foreign(job))?.submission)
    }

    /// Of the first task of `id` that waits, or else of its first.
    pub fn why(&self, id: TaskId) -> Result<Explanation> {
        let tasks = self.existing(id)?;
        let first = tasks.iter().min_by_key(|task| {
            (task.view.state.has_ended(), task.view.state == TaskState::Running)
        });
        let Task { view, row, .. } = first.ok_or(Error::Unknown(id))?;
        let row = row.as_ref().filter(|_| view.state < TaskState::Running);
        let summary = match (row, view.state, &view.reason) {
            (Some(row), ..) => row.waits_for(),
            (.., Some(reason)) => reason.clone(),
            (_, TaskState::Running, _) => format!("is running on {}", view.nodes.join(", ")),
            _ => format!("has ended with status {}", view.exit_status().unwrap_or_default()),
        };
        let expected_start_ms = row.and_then(|row| row.expected_start_ms);
        Ok(Explanation { id: view.id, summary, expected_start_ms, ..Explanation::default() })
    }

    fn existing(&self, id: TaskId) -> Result<Vec<Task>> {
        Some(self.covered(&[id])?).filter(|tasks| !tasks.is_empty()).ok_or(Error::Unknown(id))
    }

    fn live(&self, id: TaskId) -> Result<Vec<Task>> {
        let mut tasks = self.existing(id)?;
        tasks.retain(|task| !task.view.state.has_ended());
        Some(tasks).filter(|tasks| !tasks.is_empty()).ok_or(Error::Ended(id))
    }

    fn waiting(&self, id: TaskId) -> Result<Vec<Task>> {
        let mut tasks = self.live(id)?;
        tasks.retain(|task| task.view.state != TaskState::Running);
        Some(tasks).filter(|tasks| !tasks.is_empty()).ok_or(Error::Running(id))
    }
}

fn update(tasks: &[Task], setting: &str) -> Result<()> {
    control(tasks, |target| vec!["update".into(), format!("JobId={target}"), setting.into()])
}

fn control(tasks: &[Task], words: impl Fn(String) -> Vec<String>) -> Result<()> {
    targets(tasks).into_iter().try_for_each(|it| commands::run("scontrol", words(it)).map(drop))
}

/// What Slurm calls `tasks`. Elements are named, since scontrol fails on an array of which one has ended.
fn targets(tasks: &[Task]) -> Vec<String> {
    let jobs = tasks.chunk_by(|one, other| one.slurm_id == other.slurm_id);
    let name = |tasks: &[Task]| {
        let indices = Vec::from_iter(tasks.iter().filter_map(|task| task.view.id.index));
        let runs = indices.chunk_by(|one, next| one + 1 == *next);
        let ranges = Vec::from_iter(runs.map(|run| format!("{}-{}", run[0], run[run.len() - 1])));
        match tasks[0].slurm_id {
            job if ranges.is_empty() => job.to_string(),
            job => format!("{job}_[{}]", ranges.join(",")),
        }
    };
    jobs.map(name).collect()
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// A word that no other text holds, by chance or by design.
fn fresh_token() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(()))
}
