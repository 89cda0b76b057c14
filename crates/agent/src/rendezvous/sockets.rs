//! Reserves a port, and finds out which of a host's addresses lead to it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use muster_network::PortRange;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

/// How long to wait for any address to answer. A firewall that drops the probes costs this much.
const PROBE_LIMIT: Duration = Duration::from_millis(300);

/// How much longer a better address is waited for, once a worse one has answered.
const PROBE_GRACE: Duration = Duration::from_millis(5);

/// A port that the kernel and other jobs pass over, but on which a rank may still listen.
///
/// Its socket is bound and never listens. Linux lets another bind beside it if both have
/// `SO_REUSEADDR`, which servers set as a matter of course.
pub struct Reservation {
    pub port: u16,
    _socket: OwnedFd,
}

impl Reservation {
    /// Takes a port of the range, or any other if the range is full.
    pub fn new(ports: PortRange) -> io::Result<Reservation> {
        let socket = tcp_socket(Ipv4Addr::UNSPECIFIED.into())?;
        let bind = |port| net::bind(&socket, &SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)));
        let mut in_range = ports.bounds().into_iter().flat_map(|(first, last)| first..=last);
        if !in_range.any(|port| bind(port).is_ok()) {
            bind(0)?;
        }
        // Only now, or the bind would have shared another job's reservation.
        sockopt::set_socket_reuseaddr(&socket, true)?;
        let port = SocketAddr::try_from(net::getsockname(&socket)?)?.port();
        Ok(Reservation { port, _socket: socket })
    }
}

/// The earliest of `addresses` whose host refuses a call on `closed_port`, and so can be reached.
pub fn first_to_answer(addresses: &[IpAddr], closed_port: u16) -> Option<IpAddr> {
    let call = |&address: &IpAddr| {
        let socket = tcp_socket(address).ok()?;
        let outcome = net::connect(&socket, &SocketAddr::new(address, closed_port));
        (outcome == Err(Errno::INPROGRESS)).then_some((address, socket))
    };
    // These are always the calls that could still beat `best`.
    let mut calls: Vec<_> = addresses.iter().filter_map(call).collect();
    let (mut best, mut deadline) = (None, Instant::now() + PROBE_LIMIT);
    while !calls.is_empty() {
        let remaining = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
        let mut interests: Vec<_> =
            calls.iter().map(|(_, socket)| PollFd::new(socket, PollFlags::OUT)).collect();
        let _ = poll(&mut interests, remaining.ok().as_ref());
        let Some(position) = interests.iter().position(|call| !call.revents().is_empty()) else {
            break;
        };
        let (address, socket) = calls.remove(position);
        if sockopt::socket_error(socket) == Ok(Err(Errno::CONNREFUSED)) {
            calls.truncate(position);
            (best, deadline) = (Some(address), deadline.min(Instant::now() + PROBE_GRACE));
        }
    }
    best
}

fn tcp_socket(like: IpAddr) -> io::Result<OwnedFd> {
    let family = if like.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(net::socket_with(family, SocketType::STREAM, flags, None)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_is_refused_to_another_job_but_not_to_a_server() {
        let first = Reservation::new(PortRange::default()).unwrap();
        let second = Reservation::new(first.port.to_string().parse().unwrap()).unwrap();
        assert_ne!(second.port, first.port);
        std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, first.port)).unwrap();
    }
}
