//! A pool's files on one machine.
//!
//! ```text
//! pools-v1/NAME/pool.json                  how to reach it
//!               key
//!               roster.json                its nodes, where `muster up` was run
//!               stores.json                hosts that keep a store from an earlier manager
//!               boots/ID                   which HOST a machine is, until it restarts
//!               binaries/HOST/             the copy of muster that the daemons run
//!               hosts/HOST/manager/        setup.json, lock, log, store.db, archives-v1/
//!               hosts/HOST/node/           setup.json, lock, log, terms.json, jobs/
//! ```
//!
//! Each host has a folder of its own, since hosts may share a home.

mod host_name;
mod tenancy;

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use muster_prefix::Folders;
use muster_sched::Endpoint;
use muster_seal::Key;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Daemon, Error, NO_POOL};
pub use host_name::own_host_name;
pub use tenancy::Post;

/// The name of a pool that was given none.
pub const DEFAULT_NAME: &str = "default";

const POOLS: &str = "pools-v1";
const SHARED_ROOT: &str = "/var/lib/muster";
const SHARED_SOCKETS: &str = "/run/muster";
const MAX_NAME_BYTES: usize = 48;

/// Of every JSON file here.
const FORMAT: u32 = 1;

/// Where one pool's files are, or would be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    /// The pool's name, in lower case.
    pub name: String,
    /// Whether it runs as root, for all users.
    pub is_shared: bool,
    /// The folder.
    pub folder: PathBuf,
}

/// How to reach a pool. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    /// False once a person has stopped it.
    pub is_up: bool,
    /// Where the manager listens.
    pub manager: Endpoint,
    /// What ssh reaches the manager's host by.
    pub manager_login: Option<String>,
    /// Whom to ask when it is away.
    pub load_servers: Vec<Endpoint>,
    /// The release of muster that the manager was last known to run.
    pub manager_release: String,
    /// Whether its daemons listen on loopback alone.
    pub is_local: bool,
    /// The interfaces or subnets that they listen on, as `--network` takes them.
    pub network: Option<String>,
    /// The manager's port, if a person chose it. Nodes then have the next.
    pub port: Option<u16>,
    /// How often those three or the manager's host have been changed. Of two cards the later counts.
    pub revision: u64,
    /// Whether a submission has started it, and no person since. Runs then go there only by its name.
    pub is_only_for_queue: bool,
}

/// How a daemon is to run on this host.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// What the pool calls this host, in lower case.
    pub name: String,
    /// Whether it listens on loopback alone.
    pub is_local: bool,
    /// The interfaces or subnets to listen on, as `--network` takes them.
    pub network: Option<String>,
    /// The port that it must have.
    pub port: Option<u16>,
    /// The one that it had last, and tries first.
    pub last_port: Option<u16>,
    /// What replaces a node's count of processors.
    pub slots: Option<u32>,
    /// What ssh reached this host by.
    pub login: Option<String>,
    /// A number that the daemon draws when it first starts.
    pub identity: Option<u64>,
    /// The release of muster that it last started as.
    pub release: String,
}

#[derive(Serialize, Deserialize)]
struct Versioned<Content> {
    format: u32,
    #[serde(flatten)]
    content: Content,
}

#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct KeyFile {
    key: Key,
}

impl Home {
    /// That of this user's pool of this name, or of the shared one.
    pub fn new(name: &str, is_shared: bool) -> Result<Home, Error> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
        if !starts_well || name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
            return Err(Error::Refused(format!(
                "{name:?} is not a pool's name: use up to {MAX_NAME_BYTES} letters, digits, dots, \
                 dashes and underscores, with a letter or a digit first"
            )));
        }
        let name = name.to_ascii_lowercase();
        if name == NO_POOL {
            return Err(Error::Refused(format!(
                "no pool can be called {NO_POOL}, since MUSTER_POOL={NO_POOL} means no pool; \
                 give another name with --pool"
            )));
        }
        Ok(Home { folder: Home::root(is_shared)?.join(&name), name, is_shared })
    }

    /// Those that exist, up or not: first this user's, and then the shared ones.
    pub fn all() -> Vec<Home> {
        let of_kind = |is_shared| {
            let entries = Home::root(is_shared).ok().and_then(|root| fs::read_dir(root).ok());
            let home = |entry: fs::DirEntry| Home::new(entry.file_name().to_str()?, is_shared).ok();
            let mut homes =
                Vec::from_iter(entries.into_iter().flatten().flatten().filter_map(home));
            homes.retain(|home| home.folder.is_dir());
            homes.sort_by(|first, second| first.name.cmp(&second.name));
            homes.dedup();
            homes
        };
        [false, true].into_iter().flat_map(of_kind).collect()
    }

    fn root(is_shared: bool) -> Result<PathBuf, Error> {
        let data = || Folders::from_environment().map_err(|it| Error::Refused(it.to_string()));
        Ok(if is_shared { PathBuf::from(SHARED_ROOT) } else { data()?.data }.join(POOLS))
    }

    /// What this machine knows of how to reach the pool.
    pub fn card(&self) -> Result<Option<Card>, Error> {
        read(&self.folder.join("pool.json"))
    }

    /// Removes that if it makes no sense. One that a later release wrote stays.
    pub fn discard_damaged_card(&self) -> Result<(), Error> {
        let path = self.folder.join("pool.json");
        let is_later = |bytes: &[u8]| {
            serde_json::from_slice::<Header>(bytes).is_ok_and(|header| header.format > FORMAT)
        };
        match self.card().is_err() && fs::read(&path).is_ok_and(|bytes| !is_later(&bytes)) {
            true => fs::remove_file(&path).map_err(failure(&path)),
            false => Ok(()),
        }
    }

    /// Changes that, or starts it.
    pub fn update_card(&self, change: impl FnOnce(&mut Card)) -> Result<(), Error> {
        let old = self.card()?;
        let mut card = old.clone().unwrap_or_default();
        change(&mut card);
        if old.as_ref() == Some(&card) {
            return Ok(());
        }
        self.create()?;
        replace(&self.folder.join("pool.json"), &card, 0o644, true)
    }

    /// Takes on a card from another machine, unless this one's is later.
    pub fn adopt_card(&self, given: &Card) -> Result<(), Error> {
        self.update_card(|card| match card.is_up {
            true if card.revision > given.revision => {}
            true => *card = Card { load_servers: card.load_servers.clone(), ..given.clone() },
            false => *card = given.clone(),
        })
    }

    /// The pool's key, if this machine has it.
    pub fn key(&self) -> Result<Option<Key>, Error> {
        Ok(read::<KeyFile>(&self.folder.join("key"))?.map(|file| file.key))
    }

    /// The same, where it must be there.
    pub fn needed_key(&self) -> Result<Key, Error> {
        self.key()?.ok_or_else(|| missing(&self.folder.join("key")))
    }

    /// Gives this machine the pool's key.
    pub fn write_key(&self, key: &Key) -> Result<(), Error> {
        self.create()?;
        write(&self.folder.join("key"), &KeyFile { key: key.clone() })
    }

    /// How `daemon` is to run on this host, if it is to.
    pub fn setup(&self, daemon: Daemon) -> Result<Option<Setup>, Error> {
        read(&self.setup_file(daemon))
    }

    /// Says how it is to run from its next start.
    pub fn write_setup(&self, daemon: Daemon, setup: &Setup) -> Result<(), Error> {
        self.create()?;
        create_private(&self.folder_of(daemon))?;
        self.note_host_name()?;
        write(&self.setup_file(daemon), setup)
    }

    /// The file that holds that.
    pub fn setup_file(&self, daemon: Daemon) -> PathBuf {
        self.folder_of(daemon).join("setup.json")
    }

    /// Where `daemon` keeps its files on this host.
    pub fn folder_of(&self, daemon: Daemon) -> PathBuf {
        self.own_folder_in("hosts").join(daemon.name())
    }

    /// This host's part of one of the pool's folders.
    pub(crate) fn own_folder_in(&self, name: &str) -> PathBuf {
        self.folder.join(name).join(self.host_name().replace('/', "_"))
    }

    /// The file in which `daemon` keeps its store, as the manager or as a load server.
    pub fn store_file(&self, daemon: Daemon) -> PathBuf {
        self.folder_of(daemon).join("store.db")
    }

    /// Where a shared pool's node daemon gives this machine's users their passes.
    pub(crate) fn office(&self) -> PathBuf {
        Path::new(SHARED_SOCKETS).join(format!("{}.socket", self.name))
    }

    fn create(&self) -> Result<(), Error> {
        match self.is_shared {
            true => create_public(&self.folder),
            false => {
                let pools = self.folder.parent().expect("it is in the folder of pools");
                fs::create_dir_all(pools).map_err(failure(pools))?;
                create_private(&self.folder)
            }
        }
    }
}

pub fn create_private(folder: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failure(folder))
}

/// All users must get through, and none may ever write there, whatever root's umask.
pub fn create_public(folder: &Path) -> Result<(), Error> {
    if let Some(parent) = folder.parent().filter(|_| !folder.exists()) {
        create_public(parent)?;
        DirBuilder::new().recursive(true).mode(0o755).create(folder).map_err(failure(folder))?;
        fs::set_permissions(folder, Permissions::from_mode(0o755)).map_err(failure(folder))?;
    }
    Ok(())
}

/// The content of a file that [`write`] made, or `None` if there is no file.
pub fn read<Content: DeserializeOwned>(path: &Path) -> Result<Option<Content>, Error> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        outcome => outcome.map_err(failure(path))?,
    };
    let damaged = |error| Error::File(path.to_owned(), format!("it is damaged: {error}"));
    if serde_json::from_slice::<Header>(&bytes).map_err(damaged)?.format > FORMAT {
        return Err(Error::File(path.to_owned(), "a later release of muster wrote it".to_owned()));
    }
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

/// Replaces a private file at one stroke, and for good.
pub fn write(path: &Path, content: &impl Serialize) -> Result<(), Error> {
    replace(path, content, 0o600, true)
}

/// The same, for a file that means nothing once the machine has restarted.
pub fn write_passing(path: &Path, content: &impl Serialize) -> Result<(), Error> {
    replace(path, content, 0o600, false)
}

fn replace(path: &Path, content: &impl Serialize, mode: u32, lasts: bool) -> Result<(), Error> {
    let attempt = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        let mut text = serde_json::to_vec_pretty(&Versioned { format: FORMAT, content })?;
        text.push(b'\n');
        file.as_file_mut().write_all(&text)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        if lasts {
            file.as_file().sync_data()?;
        }
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    attempt().map_err(failure(path))
}

pub fn failure<Cause: ToString>(path: &Path) -> impl Fn(Cause) -> Error {
    move |cause| Error::File(path.to_owned(), cause.to_string())
}

pub fn missing(path: &Path) -> Error {
    Error::File(path.to_owned(), "it is missing; `muster up` or `muster join` makes it".to_owned())
}
