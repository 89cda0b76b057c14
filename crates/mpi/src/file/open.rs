//! Opening a file on every rank, making sure that it is one file, and closing it.

use super::agree::share;
use super::disk::{Disk, failure};
use super::hints::{Hint, Hints};
use super::pointer::SharedPointer;
use super::system::Kind;
use super::view::View;
use super::{File, Open, plan};
use crate::error::refuse;
use crate::runtime::Runtime;
use crate::{Comm, Error, ErrorClass, Result};
use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Names that programs put before a colon to pick another library's driver for a mounted file system.
const PREFIXES: [&str; 9] =
    ["ufs", "nfs", "xfs", "lustre", "gpfs", "panfs", "pvfs2", "beegfs", "ime"];

/// How to open a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenMode {
    /// It may be read.
    pub read: bool,
    /// It may be written.
    pub write: bool,
    /// It is made if it does not exist.
    pub create: bool,
    /// With `create`, it must not exist.
    pub exclusive: bool,
    /// Both pointers start at its end.
    pub append: bool,
    /// Only the shared pointer is used, and never moved back.
    pub sequential: bool,
    /// Closing it deletes it.
    pub delete_on_close: bool,
}

impl OpenMode {
    fn check(self) -> Result<()> {
        if !(self.read || self.write) {
            refuse!(
                AccessMode,
                "the mode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
            );
        } else if !self.write && (self.create || self.exclusive) {
            refuse!(AccessMode, "MPI_MODE_RDONLY cannot go with MPI_MODE_CREATE or MPI_MODE_EXCL");
        } else if self.read && self.write && self.sequential {
            refuse!(
                AccessMode,
                "MPI_MODE_SEQUENTIAL needs MPI_MODE_RDONLY or MPI_MODE_WRONLY, not MPI_MODE_RDWR"
            );
        }
        Ok(())
    }

    fn to_word(self) -> u64 {
        let Self { read, write, create, exclusive, append, sequential, delete_on_close } = self;
        [read, write, create, exclusive, append, sequential, delete_on_close]
            .into_iter()
            .fold(0, |word, flag| word << 1 | u64::from(flag))
    }
}

/// The absolute path that a name stands for, and whether its prefix says NFS.
fn locate(name: &Path) -> Result<(PathBuf, bool)> {
    let bytes = name.as_os_str().as_bytes();
    let split = bytes
        .iter()
        .position(|&byte| byte == b':')
        .map(|colon| (&bytes[..colon], &bytes[colon + 1..]));
    let is_known =
        |prefix: &[u8]| PREFIXES.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(prefix));
    let (prefix, rest) = split.filter(|(prefix, _)| is_known(prefix)).unwrap_or((b"", bytes));
    if rest.is_empty() {
        refuse!(BadFile, "the file's name is empty");
    }
    let path = std::path::absolute(OsStr::from_bytes(rest))
        .map_err(|cause| failure("find", name, &cause))?;
    Ok((path, prefix.eq_ignore_ascii_case(b"nfs")))
}

/// What one rank has opened.
struct Opened {
    disk: Disk,
    size: u64,
    /// Its host, device and inode, on a file system that no other host can have mounted. Else zeros.
    identity: [u64; 3],
}

/// Opens the file on this rank. `created` is set as soon as this has made it.
fn open_here(
    runtime: &Rc<Runtime>,
    name: &Path,
    mode: OpenMode,
    permissions: u32,
    created: &mut Option<PathBuf>,
) -> Result<Opened> {
    mode.check()?;
    let (path, is_called_nfs) = locate(name)?;
    let mut options = fs::File::options();
    // Or a pipe would wait for its other end.
    options.read(mode.read).write(mode.write).mode(permissions).custom_flags(libc::O_NONBLOCK);
    let file = match mode.create.then(|| options.clone().create_new(true).open(&path)) {
        Some(Err(cause))
            if cause.kind() == std::io::ErrorKind::AlreadyExists && !mode.exclusive =>
        {
            options.create(true).open(&path)
        }
        Some(attempt) => attempt.inspect(|_| *created = Some(path.clone())),
        // An NFS client remembers that a name was missing until it opens the folder again.
        None => options.open(&path).or_else(|_| {
            path.parent().map(fs::read_dir);
            options.open(&path)
        }),
    };
    let file =
        file.map_err(|cause| failure(if mode.create { "create" } else { "open" }, &path, &cause))?;
    let (disk, kind, metadata) = Disk::new(runtime, file, path, mode.write, is_called_nfs)?;
    let is_private = kind == Kind::Private && disk.is_regular;
    let identity = if is_private { [kernel_id(), metadata.dev(), metadata.ino()] } else { [0; 3] };
    Ok(Opened { disk, size: metadata.len(), identity })
}

/// Tells hosts apart, even copies of one disk image.
fn kernel_id() -> u64 {
    static ID: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
        let id = fs::read_to_string("/proc/sys/kernel/random/boot_id")
            .unwrap_or_default()
            .replace('-', "");
        id.get(..16).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0)
    });
    *ID
}

const SHARING: &str = "all ranks must name one file, on a file system that their hosts share; or let each open its own with MPI_COMM_SELF";

impl File {
    /// Opens a file that all ranks of `comm` can reach. All succeed, or none does. Collective.
    pub fn open(comm: &Comm, name: &Path, mode: OpenMode, hints: &[Hint]) -> Result<Self> {
        if comm.remote_group().is_some() {
            refuse!(
                Communicator,
                "a file cannot be opened on an intercommunicator; use MPI_Intercomm_merge first"
            );
        }
        let mut created = None;
        Self::open_on(comm.duplicate_for_library()?, name, mode, hints, &mut created).inspect_err(
            |_| {
                // The error that matters is the first.
                created.map(fs::remove_file);
            },
        )
    }

    fn open_on(
        comm: Comm,
        name: &Path,
        mode: OpenMode,
        given: &[Hint],
        created: &mut Option<PathBuf>,
    ) -> Result<Self> {
        let (runtime, team) = (comm.runtime(), comm.team());
        let (candidates, aggregators) =
            plan::candidates(comm.group().peers().map(|peer| runtime.roster.host_of(peer)));
        let hints = Hints::new(aggregators);
        // Rank 0 goes first, so that it alone creates the file.
        let first = (team.rank == 0)
            .then(|| open_here(runtime, name, mode, hints.with(given, 1).permissions, created))
            .transpose();
        let report = first.as_ref().map(|_| [mode.to_word()]).map_err(Error::clone);
        let modes = runtime.block_on(share(&team, mode.check().and(report)))?;
        if let Some(rank) = modes.iter().position(|mode| *mode != modes[0]) {
            refuse!(NotSame, "ranks 0 and {rank} give different modes for {}", name.display());
        }
        let existing = OpenMode { create: false, ..mode };
        let own = first?
            .map_or_else(|| open_here(runtime, name, existing, 0, &mut None), Ok)
            .map_err(|error| match error.class() {
                ErrorClass::NoSuchFile => Error::new(
                    error.class(),
                    format_args!("{error}, though rank 0 has opened it; {SHARING}"),
                ),
                _ => error,
            });
        let words = |&Opened { size, identity: [host, device, inode], .. }: &Opened| {
            [size, host, device, inode]
        };
        let all = runtime.block_on(share(&team, own.as_ref().map(words).map_err(Error::clone)))?;
        let disk = own?.disk;

        let mut private = all
            .iter()
            .map(|[_, identity @ ..]| identity)
            .enumerate()
            .filter(|(_, identity)| **identity != [0; 3]);
        let unlike = private.next().and_then(|(one, first)| {
            Some((one, private.find(|(_, identity)| *identity != first)?.0))
        });
        if let Some((one, other)) = unlike.filter(|_| mode.write) {
            refuse!(
                NotSame,
                "{} is not the same file on ranks {one} and {other}; {SHARING}",
                name.display()
            );
        }
        let start = if mode.append { all[0][0] } else { 0 };
        let file = Self(Rc::new(Open {
            shared: SharedPointer::new(&comm, start)?,
            comm: comm.clone(),
            name: name.display().to_string(),
            is_one_file: unlike.is_none() && disk.is_regular,
            disk,
            mode,
            candidates,
            view: RefCell::new(Rc::new(View::whole())),
            hints: Cell::new(hints),
            is_atomic: Cell::new(false),
            pointer: Cell::new(start),
        }));
        file.set_hints(given).map(|()| file)
    }

    /// Returns once every rank's writes have reached the file system, and a file that is to be
    /// deleted has gone. The file is of no use afterwards, even if this fails. Collective.
    pub fn close(&self) -> Result<()> {
        let Open { disk, mode, shared, .. } = &*self.0;
        let flushed = self.0.agree(disk.flush());
        shared.close();
        let delete =
            || fs::remove_file(&disk.path).map_err(|cause| failure("delete", &disk.path, &cause));
        let deleted = if mode.delete_on_close { self.0.after_first_rank(delete) } else { Ok(()) };
        flushed.and(deleted)
    }

    /// Deletes the file of this name.
    pub fn delete(name: &Path) -> Result<()> {
        let (path, _) = locate(name)?;
        fs::remove_file(&path).map_err(|cause| failure("delete", &path, &cause))
    }
}
