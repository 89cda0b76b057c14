//! An open folder, through which only its own entries can be reached.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;

use crate::protocol::{Attributes, Time};
use crate::temporary::Temporary;

const OWNER_ALL: u32 = 0o700;
const AS_FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// The name of one entry: no path, and neither `.` nor `..`.
#[derive(Clone, Copy)]
pub struct Name<'a>(&'a OsStr);

impl<'a> Name<'a> {
    pub fn new(name: &'a OsStr) -> Option<Self> {
        let bytes = name.as_bytes();
        let is_plain = !matches!(bytes, b"" | b"." | b"..")
            && !bytes.iter().any(|byte| matches!(byte, b'/' | 0));
        is_plain.then_some(Self(name))
    }

    pub fn text(self) -> &'a OsStr {
        self.0
    }
}

#[derive(Clone)]
pub struct Folder(Rc<OwnedFd>);

impl Folder {
    /// Opens a path that the user chose, and makes what is missing of it.
    pub fn make(path: &Path) -> io::Result<Self> {
        match fs::create_dir_all(path) {
            // Opening it says better what is in the way.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made?,
        }
        Ok(Self(Rc::new(rustix::fs::open(path, AS_FOLDER, Mode::empty())?)))
    }

    /// Opens or makes a folder in this one. A new one has at most `mode`, and all for its owner.
    pub fn enter(&self, name: Name, mode: u32) -> io::Result<Self> {
        let mode = Mode::from_raw_mode(mode & 0o777 | OWNER_ALL);
        let made = rustix::fs::mkdirat(self, name.0, mode);
        match rustix::fs::openat(self, name.0, AS_FOLDER | OFlags::NOFOLLOW, Mode::empty()) {
            Ok(descriptor) => Ok(Self(Rc::new(descriptor))),
            Err(Errno::NOTDIR | Errno::LOOP) => Err(io::Error::other(
                "a file or a symbolic link is in the folder's place; move it away",
            )),
            Err(error) => Err(made.err().unwrap_or(error).into()),
        }
    }

    /// A path that leads to this very folder, whatever is renamed meanwhile.
    pub fn path(&self) -> PathBuf {
        path_of(self)
    }

    pub fn entry(&self, name: Name) -> PathBuf {
        self.path().join(name.0)
    }

    /// Lets its owner fill it, which an earlier copy's mode may forbid.
    pub fn make_writable(&self) {
        if let Ok(found) = rustix::fs::fstat(self)
            && found.st_mode & OWNER_ALL != OWNER_ALL
        {
            let _ = self.set_mode(found.st_mode | OWNER_ALL);
        }
    }

    /// Only a folder's owner can do this. Its files matter more, so a refusal is no error.
    pub fn set_attributes(&self, attributes: Attributes) {
        // The group's inheritance is the receiver's arrangement, not the sender's.
        let inherited = rustix::fs::fstat(self).map_or(0, |found| found.st_mode & libc::S_ISGID);
        let times = timestamps(attributes.modified);
        let _ = rustix::fs::utimensat(CWD, self.path(), &times, AtFlags::empty());
        let _ = self.set_mode(attributes.mode & 0o1777 | inherited);
    }

    fn set_mode(&self, mode: u32) -> io::Result<()> {
        fs::set_permissions(self.path(), Permissions::from_mode(mode & 0o7777))
    }

    /// The regular file of this name, if it can be read.
    pub fn open_file(&self, name: Name) -> Option<(File, Metadata)> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(self, name.0, flags, Mode::empty()).ok()?);
        let metadata = file.metadata().ok().filter(Metadata::is_file)?;
        Some((file, metadata))
    }

    /// Whether a file or link has this name. Anything else is not to be replaced, and is an error.
    pub fn has_replaceable(&self, name: Name) -> io::Result<bool> {
        match rustix::fs::statat(self, name.0, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(found) => match found.st_mode & libc::S_IFMT {
                libc::S_IFREG | libc::S_IFLNK => Ok(true),
                libc::S_IFDIR => Err(io::Error::other("a folder is in its place; move that away")),
                _ => Err(io::Error::other("a device, a socket or a pipe is in its place")),
            },
            Err(Errno::NOENT) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub fn put_link(&self, name: Name, target: &OsStr, modified: Time) -> io::Result<()> {
        let path = self.entry(name);
        if self.has_replaceable(name)? && fs::read_link(&path).is_ok_and(|old| old == target) {
            return Ok(());
        }
        Temporary::make(&self.path(), |path| symlink(target, path))?.0.rename(&path)?;
        let _ =
            rustix::fs::utimensat(self, name.0, &timestamps(modified), AtFlags::SYMLINK_NOFOLLOW);
        Ok(())
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn path_of(descriptor: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_fd().as_raw_fd()).into()
}

pub fn timestamps((seconds, nanoseconds): Time) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec: seconds, tv_nsec: nanoseconds as _ },
    }
}
