//! A launcher for a program that was started without one.
//!
//! The helper runs a job of one rank, which stands in for this process and tells it that rank's variables.
//! All processes of the run inherit the socket between the two, so its end is theirs.

use std::ffi::{CStr, OsStr};
use std::io::{BufRead, BufReader};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use muster_pvm_talk::HELPER_WORD;
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};

/// Above the standard streams, and those that scripts redirect.
const LOWEST_DESCRIPTOR: i32 = 10;

/// With the process that has started it.
static SOCKET: OnceLock<(UnixStream, u32)> = OnceLock::new();

/// Where this library really lies.
pub fn library_folder() -> Option<PathBuf> {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success `dladdr` fills it in, with a name that lasts while this code is loaded.
    let name = unsafe {
        (libc::dladdr(library_folder as *const _, found.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(found.assume_init().dli_fname))
    }?;
    Some(Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()?.parent()?.into())
}

/// Whether a helper's rank stands in for this process.
pub fn is_serving() -> bool {
    SOCKET.get().is_some_and(|(_, owner)| *owner == std::process::id())
}

/// Tries the muster of this library's prefix, and then the one on `PATH`.
pub fn start() -> bool {
    let beside = library_folder().map(|folder| folder.with_file_name("bin").join("mpiexec"));
    let socket = || beside.into_iter().chain(["muster".into()]).find_map(|it| start_as(&it));
    SOCKET.get().is_none()
        && socket().is_some_and(|it| SOCKET.set((it, std::process::id())).is_ok())
}

fn start_as(binary: &Path) -> Option<UnixStream> {
    let (near, low) = UnixStream::pair().ok()?;
    let far = fcntl_dupfd_cloexec(&low, LOWEST_DESCRIPTOR).ok()?;
    let (number, mut command) = (far.as_raw_fd(), Command::new(binary));
    command.arg0("muster").args([HELPER_WORD, &number.to_string()]).stdin(Stdio::null());
    // SAFETY: the descriptor is open until after the spawn, and `fcntl` neither allocates nor locks.
    unsafe {
        command
            .pre_exec(move || Ok(fcntl_setfd(BorrowedFd::borrow_raw(number), FdFlags::empty())?));
    }
    // It forks and returns, lest the program's own `wait` find it.
    let _ = command.spawn().ok()?.wait();
    drop((low, far));
    for variable in BufReader::new(&near).lines() {
        let variable = variable.ok()?;
        let Some((name, value)) = variable.split_once('=') else { return Some(near) };
        // SAFETY: PVM's own library sets variables as it enrols, so programs have no thread that reads them then.
        unsafe { std::env::set_var(name, value) };
    }
    None
}

/// At exit: waits until all other tasks have ended, and their output has been written.
pub fn outwait() {
    if let Some((socket, _)) = SOCKET.get().filter(|_| is_serving()) {
        // SAFETY: a null pointer stands for all streams.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        // The byte tells an exit from a death.
        let _ = rustix::net::send(socket, b"\n", rustix::net::SendFlags::NOSIGNAL);
        let _ = socket.shutdown(Shutdown::Write);
        let _ = std::io::copy(&mut &*socket, &mut std::io::sink());
    }
}
