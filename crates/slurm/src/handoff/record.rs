//! What outlasts Slurm's memory of a job.
//!
//! A job has a folder, named by its number, and a link to it for the Slurm id of each later step.
//! `job.json` says what was submitted. Each task has a note of one line, written by its wrapper or by
//! whoever learnt its end from Slurm: `FORMAT STATE STATUS STARTED ENDED NODES REASON`, with `-` for
//! what is unknown. A note's name starts with the job's token, because Slurm's ids come round again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use muster_batch::{Submission, TaskId, TaskState, TaskView};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Error, Result};

pub const FORMAT: u32 = 1;

/// How long a record is kept after its last change.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// The folder of one cluster's records.
pub struct Store(pub PathBuf);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub token: String,
    pub submitted_at_ms: u64,
    /// One for each step.
    pub slurm_ids: Vec<u64>,
    pub submission: Submission,
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Store {
    /// Makes the folder, which only its owner can enter.
    pub fn prepare(&self) -> Result<()> {
        make_folder(&self.0).map_err(|cause| Error::Writing { path: self.0.clone(), cause })
    }

    /// The record of the job that has a step with this id of Slurm's.
    pub fn read(&self, slurm_id: u64) -> Result<Option<Record>> {
        let folder = self.0.join(slurm_id.to_string());
        let path = folder.join("job.json");
        let fault = |reason: String| Error::Reading { path: path.clone(), reason };
        let value: Value = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|it| fault(it.to_string()))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(fault(error.to_string())),
        };
        if value["format"] != FORMAT {
            return Err(fault(format!("its format is {}: use a newer muster", value["format"])));
        }
        let record: Record = serde_json::from_value(value).map_err(|it| fault(it.to_string()))?;
        if record.slurm_ids.len() != record.submission.plan.steps.len() {
            return Err(fault("it lacks the id of a step".into()));
        }
        Ok(record.slurm_ids.contains(&slurm_id).then_some(Record { folder, ..record }))
    }

    /// Returns once it is on disk.
    pub fn write(&self, record: &Record) -> Result<()> {
        let name = record.job().to_string();
        let folder = self.0.join(&name);
        let write = || {
            // A link of this name is left from the last round of Slurm's ids.
            if folder.is_symlink() {
                fs::remove_file(&folder)?;
            }
            make_folder(&folder)?;
            replace(&folder.join("job.json"), &serde_json::to_vec(record)?, true)?;
            for link in record.slurm_ids[1..].iter().map(|id| self.0.join(id.to_string())) {
                _ = fs::remove_dir_all(&link);
                symlink(&name, link)?;
            }
            [&folder, &self.0].iter().try_for_each(|folder| File::open(folder)?.sync_all())
        };
        write().map_err(|cause| Error::Writing { path: folder.clone(), cause })
    }

    /// The ids that have a record.
    pub fn ids(&self) -> Vec<u64> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// Removes the record or the link of an id that Slurm has forgotten, if it is old.
    pub fn expire(&self, slurm_id: u64) {
        let path = self.0.join(slurm_id.to_string());
        let is_old = match fs::metadata(&path).and_then(|it| it.modified()) {
            Ok(changed) => changed.elapsed().is_ok_and(|age| age > KEPT_FOR),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        if is_old {
            _ = fs::remove_dir_all(path);
        }
    }
}

impl Record {
    pub fn job(&self) -> u64 {
        self.slurm_ids[0]
    }

    /// Whether some wrapper of the job has reached this folder from its node.
    pub fn is_shared(&self) -> bool {
        self.folder.join(format!("{}.shared", self.token)).exists()
    }

    pub fn note_path(&self, task: TaskId) -> PathBuf {
        let index = task.index.map(|index| format!("_{index}")).unwrap_or_default();
        self.folder.join(format!("{}.{}{index}", self.token, task.step.unwrap_or(0)))
    }
}

/// `view` with what the note at `path` says, if there is one.
pub fn read_note(path: &Path, view: &TaskView) -> Option<TaskView> {
    let line = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
    let words = Vec::from_iter(line.trim_end().splitn(7, ' '));
    let &[format, state, status, started, ended, nodes, reason] = &words[..] else { return None };
    let time_ms = |text: &str| text.parse::<u64>().ok()?.checked_mul(1000);
    let known = |text| Some(text).filter(|&text: &&str| text != "-");
    (format.parse() == Ok(FORMAT)).then_some(TaskView {
        state: serde_json::from_value::<TaskState>(state.into()).ok()?,
        status: status.parse().ok(),
        started_at_ms: time_ms(started),
        ended_at_ms: time_ms(ended),
        nodes: known(nodes)
            .and_then(|it| muster_job::expand_host_names(it).ok())
            .unwrap_or_default(),
        reason: known(reason).map(|it| it.replace(char::is_control, " ")),
        ..view.clone()
    })
}

/// A failure costs only what a later answer would have known, so it does not spoil this one.
pub fn write_note(path: &Path, view: &TaskView) {
    let seconds = |time_ms: Option<u64>| time_ms.map(|it| (it / 1000).to_string());
    let words = [
        Some(FORMAT.to_string()),
        serde_json::json!(view.state).as_str().map(String::from),
        view.status.map(|it| it.to_string()),
        seconds(view.started_at_ms),
        seconds(view.ended_at_ms),
        Some(view.nodes.join(",")).filter(|it| !it.is_empty()),
        view.reason.clone(),
    ];
    let line = words.map(|word| word.unwrap_or("-".into())).join(" ") + "\n";
    _ = replace(path, line.as_bytes(), false);
}

fn make_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn replace(path: &Path, bytes: &[u8], is_synced: bool) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    if is_synced {
        file.as_file().sync_all()?;
    }
    Ok(file.persist(path).map(drop)?)
}
