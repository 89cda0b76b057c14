//! Finds a command as a shell would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

const DEFAULT_SEARCH_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The file that a rank's `command` names: itself if it has a slash, or else a match on
/// `search_path` or in the current folder.
///
/// It is the first match that can be executed, or else the first, so that an error is about that.
pub fn find_program(command: &OsStr, search_path: Option<&OsStr>) -> Option<PathBuf> {
    find(command, folders(search_path).chain([".".into()]))
}

/// The file that this process would execute for `command`.
pub fn executable(command: &OsStr) -> Option<PathBuf> {
    find(command, folders(std::env::var_os("PATH").as_deref())).filter(|file| is_executable(file))
}

/// Whether it is a regular file that this user may execute.
pub fn is_executable(file: &Path) -> bool {
    file.is_file() && access(file, Access::EXEC_OK).is_ok()
}

fn folders(search_path: Option<&OsStr>) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(search_path.unwrap_or(DEFAULT_SEARCH_PATH.as_ref()))
}

fn find(command: &OsStr, folders: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    if command.as_bytes().contains(&b'/') {
        return Some(command.into());
    }
    let mut first = None;
    for file in folders.map(|folder| folder.join(command)).filter(|file| file.is_file()) {
        if is_executable(&file) {
            return Some(file);
        }
        first.get_or_insert(file);
    }
    first
}
