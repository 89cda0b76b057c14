//! The calls on a descriptor that the standard library lacks.

use std::fs::File;
use std::io;
use std::mem::zeroed;
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};

/// What kind of file system a file is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One that only its own host can have mounted.
    Private,
    Nfs,
    Other,
}

/// ext2 to ext4, XFS, Btrfs, F2FS, ZFS, tmpfs and overlayfs, as statfs(2) names them.
const PRIVATE: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x2fc1_2fc1, 0x0102_1994, 0x794c_7630];
const NFS: u32 = 0x6969;

fn checked(mut call: impl FnMut() -> libc::c_int) -> io::Result<()> {
    while call() == -1 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}

pub fn kind_of(file: &File) -> io::Result<Kind> {
    // SAFETY: the struct is plain numbers.
    let mut facts: libc::statfs64 = unsafe { zeroed() };
    // SAFETY: the descriptor is open, and the struct is the call's.
    checked(|| unsafe { libc::fstatfs64(file.as_raw_fd(), &mut facts) })?;
    Ok(match facts.f_type as u32 {
        NFS => Kind::Nfs,
        magic if PRIVATE.contains(&magic) => Kind::Private,
        _ => Kind::Other,
    })
}

/// Waits for a lock of this type, or lets one go. It belongs to the descriptor, not to the
/// process, so the program cannot undo it by closing the same file.
pub fn lock(file: &File, lock_type: libc::c_int, offsets: &Range<u64>) -> io::Result<()> {
    // SAFETY: the struct is plain numbers. As zeros they mean the whole file.
    let mut lock: libc::flock = unsafe { zeroed() };
    lock.l_type = lock_type as _;
    if libc::off_t::try_from(offsets.end).is_ok() {
        (lock.l_start, lock.l_len) = (offsets.start as _, (offsets.end - offsets.start) as _);
    }
    // SAFETY: the descriptor is open, and the struct is the command's.
    checked(|| unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) })
}

/// Reserves room for the first `bytes`, of which there are some.
pub fn reserve(file: &File, bytes: i64) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    match unsafe { libc::posix_fallocate64(file.as_raw_fd(), 0, bytes) } {
        0 => Ok(()),
        libc::EINTR => reserve(file, bytes),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// A network file system may report only here that earlier writes failed.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is open, and now has no owner.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
