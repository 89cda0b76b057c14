//! Notes of where this user's runs have put their traces and profiles. `muster ui` opens no other file.
//!
//! A file has one note, which is of the last run that wrote it. The notes are only a cache.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::Result;
use muster_job::Recording;
use muster_pool::{Lease, own_host_name, wall_ms};
use muster_prefix::Folders;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

const FOLDER: &str = "traces-v1";
const NOTES_KEPT: usize = 200;
const NOTE_FILE: &str = "note.json";
/// A note keeps no more of a command's words.
const MOST_WORDS: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub path: PathBuf,
    pub is_profile: bool,
    pub command: Vec<String>,
    pub started_ms: u64,
    /// Where the run's controller was.
    pub host: String,
    pub process: u32,
    /// In a pool, the job's id and one of its nodes.
    pub job: Option<(String, String)>,
}

/// Notes the files of the run that this process is about to start. A failure harms no run.
pub fn note(recording: &Recording, lease: Option<&Lease>) {
    let job =
        lease.and_then(|it| Some((crate::visit::job_of(it)?, it.hosts.first()?.name.clone())));
    for (path, is_profile) in [(&recording.trace, false), (&recording.profile, true)] {
        let Some(path) = path.clone() else { continue };
        let command = recording.command.iter().take(MOST_WORDS).cloned().collect();
        let (started_ms, host, process) = (wall_ms(), own_host_name(), std::process::id());
        let _ =
            Note { path, is_profile, command, started_ms, host, process, job: job.clone() }.keep();
    }
}

/// The latest first.
pub fn all() -> Vec<Note> {
    let folders = folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
    let texts = folders.filter_map(|it| fs::read(it.path().join(NOTE_FILE)).ok());
    let mut notes: Vec<Note> = texts.filter_map(|it| serde_json::from_slice(&it).ok()).collect();
    notes.sort_by_key(|it| (std::cmp::Reverse(it.started_ms), it.is_profile));
    notes
}

impl Note {
    /// It stands for the path.
    pub fn id(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.path.hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    pub fn keep(&self) -> Result<()> {
        let all = folder()?;
        let own = all.join(self.id());
        fs::create_dir_all(&own)?;
        // Only its owner can read such a file, and a command's words may be secret.
        let file = NamedTempFile::new_in(&own)?;
        fs::write(&file, serde_json::to_vec(self)?)?;
        file.persist(own.join(NOTE_FILE))?;
        muster_prefix::prune(&all, NOTES_KEPT, &own);
        Ok(())
    }
}

fn folder() -> Result<PathBuf> {
    Ok(Folders::from_environment()?.cache.join(FOLDER))
}
