//! A listener, and the addresses at which it may be called.

use super::meeting::Meeting;
use super::system;
use crate::{Error, while_trying};
use muster_network::{Address, PortRange, listen};
use std::net::{IpAddr, TcpListener};
use std::time::Duration;

/// Callers that have not proved themselves: past this many, or this long, the oldest is hung up on.
pub const MAX_STRANGERS: u64 = 64;
pub const STRANGER_PATIENCE: Duration = Duration::from_secs(10);

pub struct Entrance {
    pub listener: TcpListener,
    pub port: u16,
    ips: Vec<IpAddr>,
}

impl Entrance {
    pub fn open(addresses: &[Address], ports: PortRange) -> Result<Self, Error> {
        let listener = listen(addresses, ports)?;
        system::avoid_pacing(&listener);
        system::defer_silent_callers(&listener, STRANGER_PATIENCE);
        let port = listener.local_addr().map_err(while_trying("listen"))?.port();
        Ok(Self { listener, port, ips: addresses.iter().map(Address::ip).collect() })
    }

    /// Takes the next call, or hangs up on it if it came to an address that is not in use.
    pub fn take_call(&self, now: Duration) -> rustix::io::Result<Option<Meeting>> {
        let socket = system::accept(&self.listener)?;
        let is_welcome =
            socket.local_addr().is_ok_and(|place| self.ips.contains(&place.ip().to_canonical()));
        Ok(is_welcome.then(|| Meeting::answer(socket, now)))
    }
}

pub fn loopback() -> Address {
    "127.0.0.1/8".parse().expect("that is an address")
}
