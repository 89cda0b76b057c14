//! Which of a pool's folders are this host's, though its name may change, as a laptop's does.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::LazyLock;

use rustix::process::{Flock, FlockType, fcntl_getlk};
use serde::{Deserialize, Serialize};

use super::{Home, create_private, read, write_passing};
use crate::Error;

static HOST_NAME: LazyLock<String> =
    LazyLock::new(|| rustix::system::uname().nodename().to_string_lossy().to_ascii_lowercase());

/// Containers share a boot, so the namespace that holds the host's name counts too.
static BOOT: LazyLock<Option<String>> = LazyLock::new(|| {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = rustix::fs::stat("/proc/self/ns/uts").ok()?.st_ino;
    Some(format!("{}-{namespace}", boot.trim()))
});

#[derive(Serialize, Deserialize)]
struct Boot {
    host: String,
}

/// What this machine called itself when this process first asked.
pub fn own_host_name() -> String {
    HOST_NAME.clone()
}

impl Home {
    /// The name that this host's folders have: its own, when it first set a daemon up on this boot.
    pub fn host_name(&self) -> String {
        self.noted_host_name().unwrap_or_else(own_host_name)
    }

    /// Has that name last until the machine restarts.
    pub(crate) fn note_host_name(&self) -> Result<(), Error> {
        if self.noted_host_name().is_none() { self.go_by(own_host_name()) } else { Ok(()) }
    }

    /// Makes the manager's folders this host's, unless a daemon runs in them. Says whether it has.
    pub fn take_over(&self) -> Result<bool, Error> {
        let mut hosts = fs::read_dir(self.folder.join("hosts")).into_iter().flatten().flatten();
        let Some(host) = hosts.find(|host| host.path().join("manager/setup.json").exists()) else {
            return Ok(false);
        };
        let is_held = |lock: &str| {
            let holder = |file| fcntl_getlk(file, &Flock::from(FlockType::WriteLock));
            File::open(host.path().join(lock)).is_ok_and(|file| !matches!(holder(file), Ok(None)))
        };
        if is_held("manager/lock") || is_held("node/lock") {
            return Ok(false);
        }
        self.go_by(host.file_name().to_string_lossy().into_owned()).map(|()| true)
    }

    fn noted_host_name(&self) -> Option<String> {
        Some(read::<Boot>(&self.boot_file()?).ok()??.host)
    }

    fn go_by(&self, host: String) -> Result<(), Error> {
        let Some(file) = self.boot_file() else { return Ok(()) };
        create_private(&file.with_file_name(""))?;
        write_passing(&file, &Boot { host })
    }

    fn boot_file(&self) -> Option<PathBuf> {
        Some(self.folder.join("boots").join(BOOT.as_ref()?))
    }
}
