//! A task's output, on the machine that has it. This runs as the user who asks.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use muster_batch::TaskId;
use muster_machine::Account;
use muster_pool::{Pool, error_log_file, log_file, results_folder};
use muster_prefix::Folders;
use muster_tree::Link;
use serde::{Deserialize, Serialize};

const PIECE_BYTES: u64 = 1 << 20;
/// A file among the logs, whose time is that of the last sweep.
const SWEEP_MARK: &str = ".swept";
const SWEEP_PERIOD: Duration = Duration::from_secs(86_400);

/// Where a pool keeps one user's results, and the output of their tasks that name no file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shelf {
    pool: String,
    /// In a shared pool, which knows only the account's home.
    owner: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Source {
    Named(OsString),
    Kept(Shelf, TaskId),
    KeptErrors(Shelf, TaskId),
}

#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// A file last written before `since_ms` is an earlier job's, and counts as missing.
    Read { source: Source, offset: u64, since_ms: u64 },
    /// The same, but it skips all before the last `most_bytes`.
    Tail { source: Source, offset: u64, since_ms: u64, most_bytes: u64 },
    /// Gives the notes of the user's traces, as JSON.
    Traces,
    /// Removes the logs that have not been written for so long, but those of the tasks `spared`.
    Sweep { shelf: Shelf, age: Duration, spared: HashSet<TaskId> },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Piece {
    pub path: String,
    pub is_missing: bool,
    pub bytes: Vec<u8>,
    pub next_offset: u64,
    pub has_more: bool,
    pub is_sweep_due: bool,
}

pub type Report = Result<Piece, String>;

impl Shelf {
    pub fn of(pool: &Pool, user: &str) -> Shelf {
        Shelf { pool: pool.home.name.clone(), owner: pool.home.is_shared.then(|| user.to_owned()) }
    }

    fn data(&self) -> Result<PathBuf> {
        Ok(match &self.owner {
            Some(owner) => muster_pool::shared_data_folder(&Account::named(owner)?),
            None => Folders::from_environment()?.data,
        })
    }

    fn file(&self, task: TaskId) -> Result<PathBuf> {
        Ok(log_file(&self.data()?, &self.pool, task))
    }

    /// The folder of a task, which is given with its submission's token.
    pub fn results(&self, task: (TaskId, u64), node: &str) -> Result<PathBuf> {
        Ok(results_folder(&self.data()?, &self.pool, task, node))
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(self.file(TaskId::default())?.with_file_name(""))
    }

    pub fn is_sweep_due(&self) -> bool {
        let is_due = |folder: PathBuf| {
            age_of(&folder.join(SWEEP_MARK)).map_or_else(|| folder.is_dir(), |it| it > SWEEP_PERIOD)
        };
        self.folder().is_ok_and(is_due)
    }

    fn sweep(&self, age: Duration, spared: &HashSet<TaskId>) -> Result<()> {
        let folder = self.folder()?;
        File::create(folder.join(SWEEP_MARK))?;
        for path in fs::read_dir(folder)?.flatten().map(|entry| entry.path()) {
            let is_log = path.extension().is_some_and(|it| it == "out" || it == "err");
            let name = path.file_stem().filter(|_| is_log).and_then(|name| name.to_str());
            let task = name.and_then(|name| name.parse::<TaskId>().ok());
            if task.is_some_and(|it| !spared.contains(&it)) && age_of(&path) > Some(age) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

impl Errand {
    pub fn run(&self) -> Report {
        let outcome = match self {
            Errand::Read { source, offset, since_ms } => source.read(*offset, *since_ms, u64::MAX),
            Errand::Tail { source, offset, since_ms, most_bytes } => {
                source.read(*offset, *since_ms, *most_bytes)
            }
            Errand::Traces => serde_json::to_vec(&crate::traces::all())
                .map(|bytes| Piece { bytes, ..Piece::default() })
                .map_err(Into::into),
            Errand::Sweep { shelf, age, spared } => {
                shelf.sweep(*age, spared).map(|()| Piece::default())
            }
        };
        outcome.map_err(|error| format!("{error:#}"))
    }
}

impl Source {
    fn read(&self, offset: u64, since_ms: u64, most_bytes: u64) -> Result<Piece> {
        let path = match self {
            Source::Named(path) => path.into(),
            Source::Kept(shelf, task) => shelf.file(*task)?,
            Source::KeptErrors(shelf, task) => error_log_file(&shelf.data()?, &shelf.pool, *task),
        };
        let is_sweep_due = matches!(self, Source::Kept(shelf, _) if shelf.is_sweep_due());
        Ok(Piece { is_sweep_due, ..read(&path, offset, since_ms, most_bytes)? })
    }
}

fn read(path: &Path, offset: u64, since_ms: u64, most_bytes: u64) -> Result<Piece> {
    let mut piece = Piece { path: path.display().to_string(), ..Piece::default() };
    let mut attempt = || {
        let since = UNIX_EPOCH + Duration::from_millis(since_ms);
        let facts = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            outcome => Some(outcome?).filter(|it| it.modified().is_ok_and(|time| time >= since)),
        };
        let Some(facts) = facts else {
            (piece.is_missing, piece.next_offset) = (true, offset);
            return Ok(());
        };
        ensure!(facts.is_file(), "it is not a plain file, so it keeps no output");
        // A file that has shrunk has been started afresh.
        let (mut file, start) = (File::open(path)?, if offset > facts.len() { 0 } else { offset });
        let start = start.max(facts.len().saturating_sub(most_bytes));
        file.seek(SeekFrom::Start(start))?;
        let count = file.take(PIECE_BYTES).read_to_end(&mut piece.bytes)? as u64;
        (piece.next_offset, piece.has_more) = (start + count, count == PIECE_BYTES);
        Ok(())
    };
    attempt().with_context(|| format!("cannot read {}", path.display()))?;
    Ok(piece)
}

fn age_of(path: &Path) -> Option<Duration> {
    Some(fs::metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// A visited node's side.
pub fn serve(link: &mut Link) -> Result<()> {
    let report = link.receive::<Errand>()?.run();
    Ok(link.send(&report)?)
}
