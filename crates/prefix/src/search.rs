//! Finds a command as a shell would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The file that `command` names: itself if it has a slash, or else the first on the `PATH`.
pub fn executable(command: &OsStr) -> Option<PathBuf> {
    if command.as_bytes().contains(&b'/') {
        return is_executable(Path::new(command)).then(|| command.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    std::env::split_paths(&path).map(|folder| folder.join(command)).find(|file| is_executable(file))
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
