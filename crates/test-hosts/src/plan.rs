//! How many hosts to make, and which of the machine's folders each one sees.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::namespace::Identity;
use crate::{Architecture, Cluster, HOME};

/// What each host has an empty one of.
const OWN_FOLDERS: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/run/home"];
/// The same, where a shared pool may run.
const ROOTS_FOLDERS: [&str; 2] = ["/var/lib", "/run/muster"];

/// A cluster that has not started yet.
#[derive(Clone)]
pub struct Plan {
    pub(crate) count: usize,
    pub(crate) working_folder: PathBuf,
    /// In the order of their paths, so that a folder is mounted before those inside it.
    folders: BTreeMap<PathBuf, SeenBy>,
    shares_home: bool,
    pub(crate) has_many_users: bool,
    /// The hosts that are unlike this machine, by number.
    pub(crate) emulated: BTreeMap<usize, Architecture>,
}

#[derive(Clone, Copy, PartialEq)]
enum SeenBy {
    All,
    First,
}

impl Plan {
    /// That many hosts, with nothing in common that can be written.
    pub fn new(count: usize) -> Self {
        let (folders, emulated) = Default::default();
        let (shares_home, has_many_users) = (false, false);
        Self { count, working_folder: HOME.into(), folders, shares_home, has_many_users, emulated }
    }

    /// Every host can read and write this folder of the machine, at its own path.
    pub fn share(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.insert(folder.into(), SeenBy::All);
        self
    }

    /// The first host can read and write this folder. On the others it is empty or missing.
    pub fn show_to_first(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.insert(folder.into(), SeenBy::First);
        self
    }

    /// All hosts have one home folder, as with NFS.
    pub fn share_home(mut self) -> Self {
        self.shares_home = true;
        self
    }

    /// Commands run as root, and there can be [accounts](crate::Host::add_account) with ids of their
    /// own. Each host has an empty `/var/lib` and `/run/muster`, for a shared pool.
    ///
    /// A caller who is not root needs subordinate ids.
    pub fn with_many_users(mut self) -> Self {
        self.has_many_users = true;
        self
    }

    /// Host `number` has that processor, as far as `uname`, the compilers and programs built for it
    /// can tell. This machine's own programs still run there.
    pub fn emulate(mut self, number: usize, architecture: Architecture) -> Self {
        self.emulated.extend((!architecture.is_native()).then_some((number, architecture)));
        self
    }

    /// Commands start in this folder, in place of the home.
    pub fn work_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.working_folder = folder.into();
        self
    }

    /// Starts the hosts, and returns once every sshd listens.
    pub fn start(&self) -> Result<Cluster> {
        Cluster::start(self)
    }

    /// Who the caller is on host `number`.
    pub(crate) fn identity(&self, number: usize) -> Identity {
        match self.has_many_users {
            true => Identity::ROOT,
            false => Identity::of_caller(self.emulated.contains_key(&number)),
        }
    }

    /// The mounts that give host `number` its view of the folders, in the form of `/etc/fstab`.
    pub(crate) fn mounts(&self, number: usize) -> String {
        let empty = |folder: &Path| line("own".as_ref(), folder, "tmpfs", "mode=1777");
        let mut aside = String::new();
        let mut table: String = OWN_FOLDERS.iter().map(|folder| empty(folder.as_ref())).collect();
        for folder in ROOTS_FOLDERS.iter().filter(|_| self.has_many_users) {
            table += &line("own".as_ref(), folder.as_ref(), "tmpfs", "mode=755");
        }
        if self.shares_home {
            table += &bind("/run/cluster/home".as_ref(), HOME.as_ref());
        }
        for (index, (folder, seen_by)) in self.folders.iter().enumerate() {
            if *seen_by == SeenBy::All || number == 1 {
                // It may lie under a folder that is about to be covered.
                let stage = PathBuf::from(format!("/run/cluster/folders/{index}"));
                aside += &bind(folder, &stage);
                table += &bind(&stage, folder);
            } else if !self.is_covered(folder) {
                table += &empty(folder);
            }
        }
        aside + &table
    }

    /// Whether the nearest mount above `folder` hides it from the hosts after the first.
    fn is_covered(&self, folder: &Path) -> bool {
        match folder.ancestors().skip(1).find_map(|above| self.folders.get(above)) {
            Some(seen_by) => *seen_by == SeenBy::First,
            None => OWN_FOLDERS.iter().any(|own| folder.starts_with(own)),
        }
    }
}

pub(crate) fn bind(source: &Path, target: &Path) -> String {
    line(source, target, "none", "rbind")
}

fn line(source: &Path, target: &Path, kind: &str, options: &str) -> String {
    let field = |path: &Path| path.to_string_lossy().replace('\\', r"\134").replace(' ', r"\040");
    format!("{} {} {kind} {options},X-mount.mkdir\n", field(source), field(target))
}
