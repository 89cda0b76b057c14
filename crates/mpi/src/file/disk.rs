//! One rank's descriptor for a file, with errors that name the file and the cause.

use super::system::{self, Kind};
use crate::runtime::Runtime;
use crate::{Error, ErrorClass, Result};
use std::cell::Cell;
use std::fmt::Display;
use std::fs;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

/// A call that moves this much lasts long enough to let other threads into the library meanwhile.
const LONG_CALL_BYTES: usize = 64 << 10;

const LOCK_NAP: Duration = Duration::from_micros(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

pub struct Disk {
    runtime: Rc<Runtime>,
    file: fs::File,
    /// Absolute, since the program may change its folder.
    pub path: PathBuf,
    /// An NFS client keeps stale pages, and writes whole ones back over other hosts' bytes, unless
    /// it holds a lock.
    always_locks: bool,
    is_writable: bool,
    pub is_regular: bool,
    has_unsynced_writes: Cell<bool>,
    holds_lock: Cell<bool>,
}

/// The error for a system call that failed to do `deed` to a file.
#[cold]
pub fn failure(deed: impl Display, path: &Path, cause: &io::Error) -> Error {
    let (class, advice) = match cause.raw_os_error().unwrap_or(0) {
        libc::ENOENT => (ErrorClass::NoSuchFile, ""),
        libc::EEXIST => (ErrorClass::FileExists, "; MPI_MODE_EXCL asks for a new file"),
        libc::EACCES | libc::EPERM => (ErrorClass::Access, ""),
        libc::EROFS => (ErrorClass::ReadOnly, ""),
        libc::ENOSPC => (ErrorClass::NoSpace, "; free some space and write the data again"),
        libc::EDQUOT => (ErrorClass::Quota, "; free some space and write the data again"),
        libc::ETXTBSY | libc::EBUSY => (ErrorClass::FileInUse, ""),
        libc::ENAMETOOLONG | libc::ENOTDIR | libc::EISDIR | libc::ELOOP => {
            (ErrorClass::BadFile, "")
        }
        libc::EMFILE => (ErrorClass::Io, "; close files, or raise ulimit -n"),
        libc::ESPIPE => {
            (ErrorClass::Io, "; MPI-IO needs a file that can seek, not a pipe or a terminal")
        }
        libc::ENOLCK | libc::ENOSYS => {
            (ErrorClass::Io, "; the file system must be mounted with locks")
        }
        _ => (ErrorClass::Io, ""),
    };
    Error::new(class, format_args!("cannot {deed} {}: {cause}{advice}", path.display()))
}

impl Disk {
    /// Also says what kind of file system it is on.
    pub fn new(
        runtime: &Rc<Runtime>,
        file: fs::File,
        path: PathBuf,
        is_writable: bool,
        is_called_nfs: bool,
    ) -> Result<(Self, Kind, fs::Metadata)> {
        let facts = system::kind_of(&file).and_then(|kind| Ok((kind, file.metadata()?)));
        let (kind, metadata) = facts.map_err(|cause| failure("examine", &path, &cause))?;
        if metadata.is_dir() {
            return Err(failure("open", &path, &io::Error::from_raw_os_error(libc::EISDIR)));
        }
        let disk = Self {
            runtime: Rc::clone(runtime),
            file,
            path,
            always_locks: is_called_nfs || kind == Kind::Nfs,
            is_writable,
            is_regular: metadata.is_file(),
            has_unsynced_writes: Cell::new(false),
            holds_lock: Cell::new(false),
        };
        Ok((disk, kind, metadata))
    }

    /// Makes a system call that moves so many bytes.
    fn moving<T>(&self, bytes: usize, call: impl FnOnce(&fs::File) -> T) -> T {
        if bytes < LONG_CALL_BYTES {
            return call(&self.file);
        }
        self.runtime.apart(|| call(&self.file))
    }

    fn named<T>(&self, deed: impl Display, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|cause| failure(deed, &self.path, &cause))
    }

    /// Fills `room`, or as much of it as comes before the end of the file, and says how much.
    pub fn read(&self, offset: u64, room: &mut [u8]) -> Result<usize> {
        let (mut done, bytes) = (0, room.len());
        while done < bytes {
            match self.moving(bytes, |file| file.read_at(&mut room[done..], offset + done as u64)) {
                Ok(0) => break,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                outcome => {
                    done +=
                        self.named(format_args!("read {bytes} bytes at byte {offset} of"), outcome)?
                }
            }
        }
        Ok(done)
    }

    pub fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        let outcome = self.moving(data.len(), |file| file.write_all_at(data, offset));
        self.has_unsynced_writes.set(true);
        self.named(format_args!("write {} bytes at byte {offset} of", data.len()), outcome)
    }

    /// Does `work` on these offsets, under a lock if it must be atomic or the file system needs one.
    /// The work never waits for another rank, so neither does whoever waits for the lock.
    pub fn guarding<T>(
        &self,
        offsets: &Range<u64>,
        direction: Direction,
        is_atomic: bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if !(is_atomic || self.always_locks) {
            return work();
        }
        let lock_type = if direction == Direction::Write { libc::F_WRLCK } else { libc::F_RDLCK };
        // Threads that share the descriptor would share its lock.
        while self.holds_lock.replace(true) {
            self.runtime.apart(|| std::thread::sleep(LOCK_NAP));
        }
        // The holder may be a thread of this process that needs the library to finish.
        let locked = self.runtime.apart(|| system::lock(&self.file, lock_type, offsets));
        let outcome = self.named("lock", locked).and_then(|()| work());
        self.holds_lock.set(false);
        let unlocked = self.named("unlock", system::lock(&self.file, libc::F_UNLCK, offsets));
        outcome.and_then(|result| unlocked.map(|()| result))
    }

    pub fn size(&self) -> Result<u64> {
        let direction = if self.is_writable { Direction::Write } else { Direction::Read };
        self.guarding(&(0..1), direction, false, || {
            Ok(self.named("find the size of", self.file.metadata())?.len())
        })
    }

    pub fn resize(&self, bytes: u64) -> Result<()> {
        self.has_unsynced_writes.set(true);
        self.named(format_args!("give the size {bytes} to"), self.file.set_len(bytes))
    }

    pub fn reserve(&self, bytes: u64) -> Result<()> {
        self.has_unsynced_writes.set(true);
        let outcome = if bytes == 0 { Ok(()) } else { system::reserve(&self.file, bytes as i64) };
        self.named(format_args!("reserve {bytes} bytes for"), outcome)
    }

    /// Puts this rank's writes on the device.
    pub fn sync(&self) -> Result<()> {
        if !(self.has_unsynced_writes.replace(false) && self.is_regular) {
            return Ok(());
        }
        let outcome = self.runtime.apart(|| self.file.sync_data());
        self.named("save", outcome).inspect_err(|_| self.has_unsynced_writes.set(true))
    }

    /// Hands this rank's writes to the file system, as closing any descriptor for the file does.
    pub fn flush(&self) -> Result<()> {
        if !self.has_unsynced_writes.get() {
            return Ok(());
        }
        self.named("finish writing", self.file.try_clone().and_then(system::close))
    }
}
