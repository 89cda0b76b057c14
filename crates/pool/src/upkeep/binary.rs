//! The file that a host's daemons run.
//!
//! A cache gets pruned, and a file that one host replaces on NFS kills what runs it on another. Root
//! must also run nothing that a user can change, and a shared pool's users must be able to run it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use muster_prefix::{Build, OWN_BINARY};

use crate::home::{create_public, failure};
use crate::{Error, Home, Setup};

/// This process's binary if that will do, or else a copy among the pool's files.
pub fn lasting(home: &Home, setup: &Setup) -> Result<PathBuf, Error> {
    let build = Build::own()?;
    let own = PathBuf::from(build.path);
    if is_installed(&own) || (setup.is_local && !home.is_shared && own.exists()) {
        return Ok(own);
    }
    let folder = home.own_folder_in("binaries");
    let copy = folder.join(format!("muster-{}", build.id));
    if !copy.exists() {
        create_public(&folder)?;
        for old in fs::read_dir(&folder).map_err(failure(&folder))?.flatten() {
            let _ = fs::remove_file(old.path());
        }
        // A link takes no room, but leaves the file with its owner.
        if home.is_shared || fs::hard_link(&own, &copy).is_err() {
            write_copy(&folder, &copy).map_err(failure(&copy))?;
        }
    }
    Ok(copy)
}

/// Whether all can run it, and only root can change it.
fn is_installed(path: &Path) -> bool {
    let is_roots =
        |path: &Path| path.metadata().is_ok_and(|it| it.uid() == 0 && it.mode() & 0o027 == 0o005);
    let is_cached =
        muster_prefix::Folders::from_environment().is_ok_and(|it| path.starts_with(it.cache));
    path.ancestors().all(is_roots) && !is_cached
}

fn write_copy(folder: &Path, copy: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let mut own = File::open(OWN_BINARY)?;
    io::copy(&mut own, file.as_file_mut())?;
    // The prefix takes a binary of another age for an upgrade.
    file.as_file().set_modified(own.metadata()?.modified()?)?;
    file.as_file().set_permissions(Permissions::from_mode(0o755))?;
    file.as_file().sync_data()?;
    file.persist(copy).map(drop).map_err(|failure| failure.error)
}
