//! Tries folders out: which are shared with the controller, and which have room.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use muster_files::Temporary;
use rustix::fs::{StatVfsMountFlags, statvfs};
use serde::{Deserialize, Serialize};

/// A folder that jobs write to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scratch {
    /// `temporary`, `shared_memory` or `muster`.
    pub purpose: String,
    /// Where it is.
    pub path: String,
    /// Why a file could not be written there.
    pub write_error: Option<String>,
    /// How much more this user may write.
    pub free_bytes: u64,
    /// Whether its file system lets programs run.
    pub runs_programs: bool,
}

pub const TEMPORARY: &str = "temporary";
pub const SHARED_MEMORY: &str = "shared_memory";
pub const MUSTERS_OWN: &str = "muster";

pub fn scratch_folders() -> Vec<Scratch> {
    let own = match muster_prefix::Folders::from_environment() {
        // It is made on first use, in the nearest folder that exists.
        Ok(folders) => {
            let nearest = folders.cache.ancestors().find(|folder| folder.exists());
            try_out(MUSTERS_OWN, nearest.unwrap_or(&folders.cache))
        }
        Err(error) => Scratch {
            purpose: MUSTERS_OWN.to_owned(),
            path: "~/.cache".to_owned(),
            write_error: error.to_string().lines().next().map(str::to_owned),
            ..Default::default()
        },
    };
    vec![
        try_out(TEMPORARY, &std::env::temp_dir()),
        try_out(SHARED_MEMORY, "/dev/shm".as_ref()),
        own,
    ]
}

fn try_out(purpose: &str, folder: &Path) -> Scratch {
    let system = statvfs(folder).ok();
    Scratch {
        purpose: purpose.to_owned(),
        path: folder.display().to_string(),
        write_error: try_writing(folder).err().map(|error| error.kind().to_string()),
        free_bytes: system.as_ref().map_or(0, |it| it.f_bavail.saturating_mul(it.f_frsize)),
        runs_programs: system.is_some_and(|it| !it.f_flag.contains(StatVfsMountFlags::NOEXEC)),
    }
}

fn try_writing(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(b"muster")
}

/// Which of the controller's folders a host sees.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sharing {
    /// The working folder, at the same path.
    pub working_folder: Visibility,
    /// The home folder, as the home of the login there.
    pub home: Visibility,
}

/// How a folder of the controller looks from a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    /// It is the same folder.
    Shared,
    /// It is the same folder, but cannot be written there.
    ReadOnly,
    /// Another folder is in its place.
    Separate,
    /// There is no such folder, or it is closed to the login.
    Missing,
    /// There is a folder, but the controller could not write a mark in its own.
    Unknown,
}

/// The names of the marks that the controller has written, and the path of its working folder.
#[derive(Serialize, Deserialize)]
pub struct Marks {
    working_folder: OsString,
    in_working_folder: Option<OsString>,
    in_home: Option<OsString>,
}

impl Marks {
    /// Writes them. They last as long as the files that are returned.
    pub fn write(working_folder: &Path) -> (Marks, [Option<Temporary>; 2]) {
        let files = [working_folder, &home()]
            .map(|folder| Some(Temporary::make(folder, |path| File::create_new(path)).ok()?.0));
        let [in_working_folder, in_home] =
            files.each_ref().map(|file| Some(file.as_ref()?.path().file_name()?.to_owned()));
        (Marks { working_folder: working_folder.into(), in_working_folder, in_home }, files)
    }

    /// Looks for them on this host.
    pub fn look(&self) -> Sharing {
        let look = |folder: &Path, mark: &Option<OsString>| match mark {
            _ if !folder.join(".").is_dir() => Visibility::Missing,
            None => Visibility::Unknown,
            Some(mark) if !folder.join(mark).exists() => Visibility::Separate,
            Some(_) if try_writing(folder).is_err() => Visibility::ReadOnly,
            Some(_) => Visibility::Shared,
        };
        Sharing {
            working_folder: look(self.working_folder.as_ref(), &self.in_working_folder),
            home: look(&home(), &self.in_home),
        }
    }
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/nonexistent".into())
}
