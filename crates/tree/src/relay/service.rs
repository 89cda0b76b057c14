//! The process that does the controller's work on this host.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use muster_wire::Channel;

use super::process::Process;
use crate::{SERVICE_WORD, spawn};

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
