//! Has the kernel kill a process group when this process dies, however it dies.
//!
//! When one end of a pipe closes, an end in `O_ASYNC` mode signals its owner, with the signal of
//! `F_SETSIG`. Both ends are set up so, as a dying process closes them in no stated order. The
//! kernel remembers the group itself and not its number, so a reused number does no harm.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::Pid;

/// From the kernel's `asm-generic/fcntl.h`; the libc crate lacks it.
const F_SETSIG: i32 = 10;

/// Kills a process group when it is dropped.
pub struct Lifeline {
    _ends: [OwnedFd; 2],
}

impl Lifeline {
    /// How many descriptors one takes.
    pub const DESCRIPTORS: u64 = 2;

    pub fn new(group: Pid) -> io::Result<Lifeline> {
        let ends: [OwnedFd; 2] = pipe_with(PipeFlags::CLOEXEC)?.into();
        let settings = [
            (libc::F_SETOWN, -group.as_raw_pid()),
            (F_SETSIG, libc::SIGKILL),
            (libc::F_SETFL, libc::O_ASYNC),
        ];
        // The last setting arms an end, so a failure before it leaves the group alone.
        for (command, value) in settings {
            for end in &ends {
                // SAFETY: the descriptor is open, and each of these commands takes an integer.
                if unsafe { libc::fcntl(end.as_raw_fd(), command, value) } == -1 {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(Lifeline { _ends: ends })
    }
}
