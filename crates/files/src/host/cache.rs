//! What earlier jobs shipped to this host, found by its contents.
//!
//! An entry is a file named for its checksum, or a folder with a program in it. Files appear by
//! rename and are checked at each use, so jobs and hosts can share the cache without waiting for
//! each other, and damage costs only another transfer.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use crate::protocol::{Attributes, Checksum};
use crate::report::Tally;
use crate::sink::{Folder, Incoming, Name};
use crate::source::{Item, Walk};
use crate::temporary::{Token, is_temporary};

const FOLDER: &str = "shipped-v1";
/// In a program's folder. A job holds a shared lock on it.
const LOCK: &str = "lock";
/// What the smallest file counts for, so that the bound is on their number too.
const LEAST_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub struct Cache {
    path: PathBuf,
    folder: Folder,
    limit_bytes: u64,
}

impl Cache {
    pub fn open(caches: &Path, limit_bytes: u64) -> io::Result<Self> {
        let path = caches.join(FOLDER);
        let name = Name::new(FOLDER.as_ref()).expect("it is a plain name");
        Ok(Self { folder: Folder::make(caches)?.enter(name, 0o700)?, path, limit_bytes })
    }

    /// The file that should have this checksum.
    pub fn find(&self, checksum: Checksum) -> Option<File> {
        let file = File::open(self.path.join(hexadecimal(checksum))).ok()?;
        // Pruning goes by this time. If it cannot be set, the file only goes sooner.
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    /// Keeps a copy of `file`, if there is room. The job does not depend on it.
    pub fn add(&self, file: &File, size: u64, checksum: Checksum) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let modified = (now.as_secs() as i64, now.subsec_nanos());
        let name = hexadecimal(checksum);
        if let Some(name) = Name::new(name.as_ref()).filter(|_| size <= self.limit_bytes) {
            let attributes = Attributes { mode: 0o400, modified };
            let incoming = Incoming::begin(&self.folder, name, attributes, size);
            let _ = incoming.and_then(|incoming| incoming.copy(file, checksum));
        }
    }

    /// The folder for the program with this key. It stays for as long as the file is open.
    pub fn lease(&self, key: Checksum) -> io::Result<(PathBuf, File)> {
        let folder = self.path.join(format!("program-{}", &hexadecimal(key)[..32]));
        loop {
            fs::create_dir_all(&folder)?;
            let lock = match open_lock(&folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            // Where nothing can be locked, the time alone protects the folder.
            let _ = flock(&lock, FlockOperation::LockShared);
            // It may have been pruned while this waited.
            let inode = lock.metadata()?.ino();
            if fs::metadata(folder.join(LOCK)).is_ok_and(|found| found.ino() == inode) {
                let _ = File::open(&folder).and_then(|it| it.set_modified(SystemTime::now()));
                return Ok((folder.join("files"), lock));
            }
        }
    }

    /// Removes what was used longest ago, down to the limit.
    ///
    /// Errors are dropped: another muster may be pruning too, and what stays goes the next time.
    pub fn prune(&self) {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let mut dated: Vec<_> = entries
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        dated.sort_unstable();
        let mut kept_bytes = 0;
        for (_, path) in dated.into_iter().rev() {
            let Ok(item) = Item::found(path, "entry".into()) else { continue };
            let Tally { files, bytes } = Walk::new(vec![item.clone()]).total();
            kept_bytes += bytes.max(files * LEAST_BYTES);
            if kept_bytes > self.limit_bytes {
                let _ = self.remove(&item);
            }
        }
    }

    fn remove(&self, entry: &Item) -> io::Result<()> {
        if !entry.metadata.is_dir() {
            return fs::remove_file(&entry.path);
        }
        if entry.path.file_name().is_some_and(is_temporary) {
            return fs::remove_dir_all(&entry.path);
        }
        let lock = open_lock(&entry.path)?;
        if flock(&lock, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
            return Ok(());
        }
        // Out of the way first, so that no job takes up a folder that is half gone.
        let doomed = Token::new().path_in(&self.path);
        fs::rename(&entry.path, &doomed)?;
        drop(lock);
        fs::remove_dir_all(doomed)
    }
}

fn open_lock(folder: &Path) -> io::Result<File> {
    // NFS wants a file open for reading to share a lock, and for writing to own it.
    File::options().read(true).write(true).create(true).truncate(false).open(folder.join(LOCK))
}

fn hexadecimal(checksum: Checksum) -> String {
    blake3::Hash::from(checksum).to_string()
}
