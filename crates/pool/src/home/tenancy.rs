//! Who still needs a pool's folder, which several hosts may share, and what goes when they leave.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use muster_sched::Endpoint;
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};

use super::{Home, create_private, failure, read, write};
use crate::{Daemon, Error};

/// How to get at one of a pool's machines while the manager is away.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Post {
    /// Where its daemon listens.
    pub endpoint: Endpoint,
    /// What ssh reaches it by.
    pub login: Option<String>,
    /// Whether its daemon was started, and has never reached the manager.
    pub is_stray: bool,
}

#[derive(Serialize, Deserialize)]
struct Roster {
    posts: Vec<Post>,
}

#[derive(Serialize, Deserialize)]
struct Stores {
    logins: Vec<String>,
}

impl Home {
    /// The nodes as `muster up` last saw them here. For a pool that is down, those that were not told.
    pub fn roster(&self) -> Result<Vec<Post>, Error> {
        Ok(read::<Roster>(&self.roster_file())?.map(|it| it.posts).unwrap_or_default())
    }

    /// Replaces that. While there is one, this machine keeps the key.
    pub fn write_roster(&self, posts: Vec<Post>) -> Result<(), Error> {
        self.create()?;
        write(&self.roster_file(), &Roster { posts })
    }

    /// Undoes that.
    pub fn remove_roster(&self) -> Result<(), Error> {
        remove(&self.roster_file())
    }

    fn roster_file(&self) -> PathBuf {
        self.folder.join("roster.json")
    }

    /// What ssh reaches the hosts by on which the manager has left a store behind.
    pub fn former_keepers(&self) -> Result<Vec<String>, Error> {
        Ok(read::<Stores>(&self.stores_file())?.map(|it| it.logins).unwrap_or_default())
    }

    /// Replaces those. While there are any, this folder stays.
    pub fn write_former_keepers(&self, logins: Vec<String>) -> Result<(), Error> {
        match logins.is_empty() {
            true => remove(&self.stores_file()),
            false => write(&self.stores_file(), &Stores { logins }),
        }
    }

    fn stores_file(&self) -> PathBuf {
        self.folder.join("stores.json")
    }

    /// Keeps others from starting or stopping the pool from this folder, until the file is dropped.
    pub fn lock(&self, before_waiting: impl Fn()) -> Result<File, Error> {
        self.lock_in(&self.folder, before_waiting)
    }

    /// The same, for the daemons of this host.
    pub(crate) fn lock_host(&self) -> Result<File, Error> {
        self.lock_in(&self.own_folder_in("hosts"), || {})
    }

    fn lock_in(&self, folder: &Path, before_waiting: impl Fn()) -> Result<File, Error> {
        let path = folder.join("lock");
        let attempt = || {
            let file = File::options().create(true).append(true).mode(0o600).open(&path)?;
            if flock(&file, FlockOperation::NonBlockingLockExclusive).is_err() {
                before_waiting();
                flock(&file, FlockOperation::LockExclusive)?;
            }
            // Its last holder may have removed it.
            let is_current = fs::metadata(&path)?.ino() == file.metadata()?.ino();
            if is_current { Ok(file) } else { Err(io::Error::from(io::ErrorKind::NotFound)) }
        };
        loop {
            self.create()?;
            create_private(folder)?;
            match attempt() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                outcome => return outcome.map_err(failure(&path)),
            }
        }
    }

    /// Whether some host that has this folder is to run a daemon.
    pub(crate) fn has_daemons(&self) -> bool {
        self.some_host_has("node/setup.json") || self.some_host_has("manager/setup.json")
    }

    fn some_host_has(&self, file: &str) -> bool {
        let mut hosts = fs::read_dir(self.folder.join("hosts")).into_iter().flatten().flatten();
        hosts.any(|host| host.path().join(file).exists())
    }

    /// Removes what `daemon` has on this host, but for a manager's store and log, and then tidies.
    pub(crate) fn vacate(&self, daemon: Daemon, is_for_all: bool) -> Result<(), Error> {
        remove(&self.setup_file(daemon))?;
        if daemon == Daemon::Node || !self.store_file(daemon).exists() {
            let _ = fs::remove_dir_all(self.folder_of(daemon));
        }
        if daemon == Daemon::Node && self.is_shared {
            remove(&self.office())?;
        }
        if is_for_all {
            self.remove_roster()?;
        }
        self.tidy(is_for_all)
    }

    /// Removes whatever no host needs any more. If the pool `has_stopped`, runs stay local from now on.
    pub fn tidy(&self, has_stopped: bool) -> Result<(), Error> {
        // Over NFS a file that is in use keeps its folder, so a folder that stays is no failure.
        if ![Daemon::Manager, Daemon::Node].iter().any(|&it| self.setup_file(it).exists()) {
            let _ = fs::remove_dir_all(self.own_folder_in("binaries"));
            let _ = fs::remove_dir(self.folder.join("binaries"));
            let _ = fs::remove_file(self.own_folder_in("hosts").join("lock"));
            let _ = fs::remove_dir(self.own_folder_in("hosts"));
        }
        // Without a daemon, the users of a shared pool could send no run.
        let may_send = has_stopped || !self.is_shared;
        let is_needed = self.has_daemons() || (may_send && self.roster_file().exists());
        if (has_stopped || !is_needed) && self.card()?.is_some() {
            self.update_card(|card| card.is_up = false)?;
        }
        if !is_needed {
            remove(&self.folder.join("key"))?;
            if !self.some_host_has("manager/store.db") && !self.stores_file().exists() {
                let _ = fs::remove_dir_all(&self.folder);
            }
        }
        Ok(())
    }
}

fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(failure(path)),
    }
}
