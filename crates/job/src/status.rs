//! Exit statuses, as a shell and `timeout` give them.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The job passed its time limit.
pub const TIMED_OUT: u8 = 124;
/// muster itself failed, or the job has no status of its own.
pub const OWN_FAILURE: u8 = 125;
/// The program is there, and cannot be run.
pub const NOT_EXECUTABLE: u8 = 126;
/// The program is missing.
pub const NOT_FOUND: u8 = 127;

/// Its code, or 128 and the number of the signal that killed it.
pub fn of_ended(how: ExitStatus) -> u8 {
    how.code().or(how.signal().map(|signal| 128 + signal)).unwrap_or(255) as u8
}

/// For a program whose `exec` has failed.
pub fn of_unstarted(cause: &io::Error) -> u8 {
    if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE }
}
