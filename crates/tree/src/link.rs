//! A service's end of its conversation with the controller.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use muster_wire::{Channel, Error};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The connection to the controller, through this host's relay.
pub struct Link {
    host: usize,
    channel: Channel<(), ()>,
}

impl Link {
    /// Takes over the socket that the relay gave this process as its standard input.
    pub(crate) fn inherit(host: usize) -> io::Result<Link> {
        let socket = io::stdin().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        let _ = rustix::thread::set_name(c"muster-service");
        Ok(Link { host, channel: Channel::new(socket) })
    }

    /// This host's position in the tree's list.
    pub fn host(&self) -> usize {
        self.host
    }

    /// Waits for the next message. It fails with [`Error::Closed`] when the controller has gone,
    /// and the process then has two seconds to tidy up.
    pub fn receive<Ask: DeserializeOwned>(&mut self) -> Result<Ask, Error> {
        loop {
            if let Some(body) = self.channel.receive_encoded()? {
                return muster_wire::decode(body);
            }
            crate::wait(&mut [self.channel.interest()], None);
            self.channel.flush();
            self.channel.fill()?;
        }
    }

    /// Sends a message, and waits until the relay has taken it.
    pub fn send<Answer: Serialize>(&mut self, answer: &Answer) -> Result<(), Error> {
        self.channel.send_any(answer);
        self.channel.flush();
        while let Some(interest) = self.channel.write_interest() {
            crate::wait(&mut [interest], None);
            self.channel.flush();
        }
        if self.channel.is_broken() { Err(Error::Closed) } else { Ok(()) }
    }

    /// The channel itself, for a service with an event loop of its own.
    pub fn channel(&mut self) -> &mut Channel<(), ()> {
        &mut self.channel
    }
}
