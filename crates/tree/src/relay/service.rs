//! The process that does the controller's work on this host.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use muster_wire::Channel;
use rustix::process::{Pid, setpgid};
use rustix::stdio::{dup2_stderr, dup2_stdin};

use super::process::Process;
use crate::{Link, SERVICE_WORD, spawn};

/// Dropping it kills what is left of the process and its group.
pub struct Service {
    pub channel: Channel<(), ()>,
    pub process: Process,
}

impl Service {
    pub fn start(host: u32) -> io::Result<Service> {
        let (near, far) = UnixStream::pair()?;
        let mut command = spawn::own_binary(SERVICE_WORD);
        command
            .arg(host.to_string())
            .stdin(OwnedFd::from(far))
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        Ok(Service { channel: Channel::new(near.into()), process: Process::new(command.spawn()?)? })
    }
}

/// A fork of a relay, which becomes its service once it is told what host it is. That is much quicker
/// than to start the binary again.
pub struct Understudy {
    socket: UnixStream,
    process: Process,
}

/// What a fork has made of this process.
pub enum Forked {
    Relay(Understudy),
    /// `None` if the relay has ended with no work for it.
    Service(Option<Link>),
}

impl Understudy {
    /// The relay's only connection must be its standard input, which the fork replaces.
    ///
    /// # Safety
    ///
    /// The process must have no other thread.
    pub unsafe fn fork() -> io::Result<Forked> {
        let ((socket, mut far), (errors, complaints)) = (UnixStream::pair()?, io::pipe()?);
        // SAFETY: with no other thread, no lock can be held in the copy.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            child => Pid::from_raw(child),
        };
        // Both do this, so that it holds whichever comes first.
        let _ = setpgid(child, None);
        if let Some(child) = child {
            let process = Process::with_id(child, Some(errors))?;
            return Ok(Forked::Relay(Understudy { socket, process }));
        }
        drop((socket, errors));
        dup2_stdin(far.as_fd()).and_then(|()| dup2_stderr(complaints))?;
        let mut host = [0; size_of::<u32>()];
        let link = far
            .read_exact(&mut host)
            .ok()
            .map(|()| Link::inherit(u32::from_le_bytes(host) as usize));
        Ok(Forked::Service(link.transpose()?))
    }

    pub fn cast(mut self, host: u32) -> io::Result<Service> {
        self.socket.write_all(&host.to_le_bytes())?;
        Ok(Service { channel: Channel::new(self.socket.into()), process: self.process })
    }
}
