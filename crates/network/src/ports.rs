//! Listening on a port that a firewall lets through.

use crate::{Address, Error};
use rustix::io::{self, Errno};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::str::FromStr;

/// The kernel cuts this down to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;

/// Ports to listen on, as in `50000-50999`. The default, `any`, lets the kernel pick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortRange {
    first: u16,
    last: u16,
}

impl PortRange {
    /// The first and the last port, unless any will do.
    pub fn bounds(self) -> Option<(u16, u16)> {
        (self.first != 0).then_some((self.first, self.last))
    }
}

impl FromStr for PortRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().eq_ignore_ascii_case("any") {
            return Ok(Self::default());
        }
        let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err(Error::Expected("a range of ports from 1 to 65535, such as 50000-50999")),
        }
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.bounds() {
            Some((first, last)) => write!(out, "{first}-{last}"),
            None => out.write_str("any"),
        }
    }
}

/// A non-blocking listener that can be reached at each of `addresses`, on one port of the range.
///
/// For several addresses it listens on all that the host has, so check where a call came in.
pub fn listen(addresses: &[Address], ports: PortRange) -> Result<TcpListener, Error> {
    let ip = match addresses {
        [only] => only.ip(),
        _ if addresses.iter().all(|address| address.ip().is_ipv4()) => Ipv4Addr::UNSPECIFIED.into(),
        _ => Ipv6Addr::UNSPECIFIED.into(),
    };
    // Ranks that start together would otherwise all walk the same taken ports.
    let count = u32::from(ports.last - ports.first) + 1;
    let start = rustix::process::getpid().as_raw_nonzero().get().unsigned_abs();
    for step in 0..count {
        match listen_at(ip, ports.first + ((start + step) % count) as u16) {
            Err(Errno::ADDRINUSE | Errno::ACCESS) => {}
            outcome => return outcome.map_err(|cause| Error::System("listen", cause.into())),
        }
    }
    Err(Error::NoPort(ports))
}

fn listen_at(ip: IpAddr, port: u16) -> io::Result<TcpListener> {
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(family, SocketType::STREAM, flags, None)?;
    // The last job's connections linger for a minute, and would use a narrow range up.
    sockopt::set_socket_reuseaddr(&socket, port != 0)?;
    if ip.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    net::bind(&socket, &SocketAddr::new(ip, port))?;
    net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_back_and_bad_ones_are_refused() {
        for (text, shown) in [("5000-5009", "5000-5009"), (" 7:8 ", "7-8"), ("80", "80-80")] {
            assert_eq!(text.parse::<PortRange>().unwrap().to_string(), shown);
        }
        for text in ["", "0-9", "9-8", "1-65536", "a-b", "1-2-3"] {
            assert!(text.parse::<PortRange>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_range_that_is_used_up_says_so() {
        let loopback = ["127.0.0.1/8".parse().unwrap()];
        let taken = listen(&loopback, PortRange::default()).unwrap();
        let range = taken.local_addr().unwrap().port().to_string().parse().unwrap();
        assert!(matches!(listen(&loopback, range), Err(Error::NoPort(_))));
    }
}
