//! Sleeping and waking, in a poll set that can hold sockets too.
//!
//! A doorbell is a datagram socket with an abstract name: ringing one takes no descriptor per peer,
//! and no file outlives it. A ring has no contents, so a stranger's can only cause one idle look.

use crate::station::NAME_BYTES;
use crate::{Error, Woken, while_trying};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{self, Errno};
use rustix::net::{
    self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

pub struct Doorbell {
    socket: OwnedFd,
    pub name: [u8; NAME_BYTES],
    pub lifeline: Option<OwnedFd>,
    pub visitor: Option<OwnedFd>,
}

impl Doorbell {
    pub fn new() -> Result<Self, Error> {
        let failed = while_trying("open a socket to sleep on");
        let socket = datagram_socket().map_err(&failed)?;
        let name = bind_to_fresh_name(&socket).map_err(&failed)?;
        Ok(Self { socket, name, lifeline: None, visitor: None })
    }

    /// A failure only delays the sleeper, who also looks around by the clock.
    pub fn ring(&self, name: [u8; NAME_BYTES]) {
        let Ok(address) = SocketAddrUnix::new_abstract_name(&name) else { return };
        let ring_from = |socket: &OwnedFd| net::sendto(socket, &[], SendFlags::NOSIGNAL, &address);
        // Unanswered rings count against their sender's buffer, which holds a few hundred.
        if ring_from(&self.socket) == Err(Errno::AGAIN) {
            let _ = datagram_socket().and_then(|spare| ring_from(&spare));
        }
    }

    /// Forgets the rings so far.
    pub fn silence(&self) {
        while net::recv(&self.socket, &mut [0u8; 0], RecvFlags::empty()).is_ok() {}
    }

    /// A sleep that ends when the bell rings, the lifeline breaks, or something in `others` is ready.
    pub fn prepare_nap(&self, longest: Duration, others: &[PollFd]) -> Nap {
        let mut set = vec![PollFd::new(&self.socket, PollFlags::IN)];
        set.extend(self.lifeline.iter().map(|lifeline| PollFd::new(lifeline, PollFlags::RDHUP)));
        set.extend_from_slice(others);
        set.extend(self.visitor.iter().map(|visitor| PollFd::new(visitor, PollFlags::IN)));
        // SAFETY: only the lifetime changes. Polling a descriptor that has been closed since does no
        // harm, and the one that is read, the bell's, is open for as long as the endpoint exists.
        let set = unsafe { std::mem::transmute::<Vec<PollFd<'_>>, Vec<PollFd<'static>>>(set) };
        Nap {
            set,
            longest,
            has_lifeline: self.lifeline.is_some(),
            has_visitor: self.visitor.is_some(),
        }
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// A sleep that borrows nothing, so that another thread can use the endpoint meanwhile. It must not
/// outlast the endpoint.
#[must_use]
pub struct Nap {
    set: Vec<PollFd<'static>>,
    longest: Duration,
    has_lifeline: bool,
    has_visitor: bool,
}

impl Nap {
    /// The same sleep, for a thread that may not be the one to serve the visitor.
    pub fn undisturbed(mut self) -> Self {
        self.set.truncate(self.set.len() - usize::from(std::mem::take(&mut self.has_visitor)));
        self
    }

    /// Sleeps, for at most `limit`.
    pub fn take(mut self, limit: Duration) -> Woken {
        let set = &mut self.set;
        // A signal that interrupts the sleep is one more reason to look around.
        let _ = poll(set, Timespec::try_from(self.longest.min(limit)).ok().as_ref());
        if self.has_lifeline && set[1].revents().intersects(PollFlags::RDHUP | PollFlags::HUP) {
            return Woken::Orphaned;
        }
        if set[0].revents().contains(PollFlags::IN) {
            let _ = net::recv(&set[0], &mut [0u8; 0], RecvFlags::empty());
        }
        Woken::LookAgain
    }
}

fn datagram_socket() -> io::Result<OwnedFd> {
    net::socket_with(
        AddressFamily::UNIX,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )
}

/// Lets the kernel pick an unused abstract name, which unix(7) gives as five hexadecimal digits.
pub fn bind_to_fresh_name(socket: &OwnedFd) -> io::Result<[u8; NAME_BYTES]> {
    net::bind(socket, &SocketAddrUnix::new_unnamed())?;
    let address = SocketAddrUnix::try_from(net::getsockname(socket)?)?;
    address.abstract_name().and_then(|name| name.try_into().ok()).ok_or(Errno::ADDRNOTAVAIL)
}
