//! Where one user's runs leave their published names for each other: a file for each, in a private
//! folder.
//!
//! A file counts only while its publisher holds a shared lock on it, so a crash leaves no stale
//! name. Whoever writes or removes a file holds the exclusive lock. These are POSIX locks, which
//! NFS carries between hosts, and which a reader can test without taking them.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use muster_prefix::Folders;
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk, geteuid};

/// A file's first line. The name and the port follow, a line each.
const HEADING: &str = "muster name 1";
const MAX_FILE_BYTES: u64 = 16 << 10;

/// How often a publisher tries again while another run writes or removes the same file.
const ATTEMPTS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(5);

pub struct Board(PathBuf);

/// A name that is withdrawn when this is dropped.
pub struct Posting {
    path: PathBuf,
    _locked: File,
}

impl Drop for Posting {
    fn drop(&mut self) {
        // If it stays, it no longer counts.
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Board {
    /// Makes the folder if it must, and clears away what crashed runs have left.
    pub fn of_this_user() -> io::Result<Board> {
        let (data, user) =
            (Folders::from_environment().map_err(io::Error::other)?.data, geteuid().as_raw());
        let folder = data.join(format!("names-v1-{user}"));
        let open = || {
            std::fs::create_dir_all(&data)?;
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let metadata = folder.symlink_metadata()?;
            if metadata.uid() != user || metadata.mode() & 0o077 != 0 {
                return Err(io::Error::other("it is not yours alone"));
            }
            for entry in std::fs::read_dir(&folder)?.flatten() {
                let path = entry.path();
                drop(seize(&path, false).map(|file| file.map(|_locked| Posting { path, _locked })));
            }
            Ok(())
        };
        open().map_err(|error| io::Error::other(format!("{}: {error}", folder.display())))?;
        Ok(Board(folder))
    }

    /// Returns `None` if another run has the name.
    pub fn post(&self, name: &str, port: &str) -> io::Result<Option<Posting>> {
        let path = self.path(name);
        for _ in 0..ATTEMPTS {
            if let Some(mut file) = seize(&path, true)? {
                file.set_len(0)?;
                file.write_all(format!("{HEADING}\n{name}\n{port}\n").as_bytes())?;
                file.sync_data()?;
                fcntl_lock(&file, FlockOperation::NonBlockingLockShared)?;
                return Ok(Some(Posting { path, _locked: file }));
            }
            if self.read(name)?.is_some() {
                break;
            }
            std::thread::sleep(PAUSE);
        }
        Ok(None)
    }

    /// The port that another run has published as `name`.
    pub fn read(&self, name: &str) -> io::Result<Option<String>> {
        let Some(file) = unless_missing(File::open(self.path(name)))? else { return Ok(None) };
        let holder = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))?;
        if holder.is_none_or(|lock| lock.typ != FlockType::ReadLock) {
            return Ok(None);
        }
        let mut text = String::new();
        unless_missing(file.take(MAX_FILE_BYTES).read_to_string(&mut text))?;
        let port =
            text.strip_prefix(&format!("{HEADING}\n{name}\n")).and_then(|it| it.strip_suffix('\n'));
        Ok(port.map(str::to_owned))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(&blake3::hash(name.as_bytes()).to_hex()[..32])
    }
}

/// The file at `path` with the exclusive lock, or `None` if another process has or has just had one.
fn seize(path: &Path, creates: bool) -> io::Result<Option<File>> {
    let file = File::options().read(true).write(true).create(creates).mode(0o600).open(path)?;
    match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::AGAIN | Errno::ACCESS) => return Ok(None),
        outcome => outcome?,
    }
    let (named, locked) = (unless_missing(path.metadata())?, unless_missing(file.metadata())?);
    Ok(named.zip(locked).filter(|(named, locked)| named.ino() == locked.ino()).map(|_| file))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle) =>
        {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
