//! A launcher for a program that was started without one.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};

use super::{Client, Error};
use crate::HELPER_WORD;

/// Above the standard streams, and those that scripts redirect.
const LOWEST_DESCRIPTOR: i32 = 10;

impl Client {
    /// Starts muster as the launcher of this process, which is then rank 0 of a job of one.
    ///
    /// It tries `binaries`, and then `muster` on `PATH`. [`finalize`](Self::finalize) waits until the
    /// helper has ended, and so all that was spawned. If this process dies, the helper ends them.
    pub fn start_helper(binaries: &[PathBuf]) -> Result<Client, Error> {
        let mut binaries = binaries.iter().map(PathBuf::as_path).chain([Path::new("muster")]);
        binaries.find_map(|binary| Client::start(binary).ok()).ok_or_else(|| {
            let sentence = "this program was started without a launcher, and no muster is on \
                PATH to act as one; start it with `muster run`";
            Error::Denied(sentence.to_owned())
        })
    }

    fn start(binary: &Path) -> Result<Client, Error> {
        let (near, low) = UnixStream::pair()?;
        let far = fcntl_dupfd_cloexec(&low, LOWEST_DESCRIPTOR).map_err(std::io::Error::from)?;
        let number = far.as_raw_fd();
        let mut command = Command::new(binary);
        command.arg0("muster").args([HELPER_WORD, &number.to_string()]).stdin(Stdio::null());
        // SAFETY: the descriptor is open until after the spawn, and `fcntl` neither allocates nor locks.
        unsafe {
            command.pre_exec(move || {
                Ok(fcntl_setfd(BorrowedFd::borrow_raw(number), FdFlags::empty())?)
            });
        }
        let mut helper = command.spawn()?;
        drop((low, far));
        match Client::connect(near, 0, 1) {
            Ok(client) => Ok(Client { helper: Some(helper), ..client }),
            Err(error) => {
                let _ = helper.wait();
                Err(error)
            }
        }
    }
}
