//! Replaces a user's file at one stroke.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// The plain file that `path` leads to, or would. So a link stays one.
pub fn target(path: &Path) -> Result<PathBuf> {
    let file = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    ensure!(file.is_file() || !file.exists(), "it is not a plain file");
    Ok(file)
}

/// Has `fill` write a new file of this `mode`, less the umask, and puts that in the place of `target`.
pub fn replace(target: &Path, mode: u32, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(mode));
    let mut new = builder.tempfile_in(target.with_file_name(""))?;
    fill(new.as_file_mut())?;
    new.as_file().sync_data()?;
    new.persist(target).map_err(|failure| failure.error)?;
    Ok(())
}
