//! Joins a link's plain stream to a socket on this machine.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::Link;
use crate::link::discard;

/// Neither side is read while this much waits for the other.
const MAX_BACKLOG_BYTES: usize = 256 << 10;

/// It is over when one side has closed, and the other has been given all that came before.
pub struct Pump {
    link: Link,
    socket: OwnedFd,
    is_link_closed: bool,
    is_socket_closed: bool,
    /// What the other end sent before it went is still to be read then.
    has_write_failed: bool,
}

impl Pump {
    /// Both ends of `link` have proved themselves.
    pub fn new(mut link: Link, socket: OwnedFd) -> Pump {
        link.tidy();
        Pump {
            link,
            socket,
            is_link_closed: false,
            is_socket_closed: false,
            has_write_failed: false,
        }
    }

    /// What to wait for before the next [`turn`](Self::turn).
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let flags = |reads, writes| {
            let pick = |wanted, flag| if wanted { flag } else { PollFlags::empty() };
            pick(reads, PollFlags::IN) | pick(writes, PollFlags::OUT)
        };
        let of_link = flags(self.reads_link(), self.writes_link());
        let of_socket = flags(self.reads_socket(), !self.link.plain_in.is_empty());
        // A hang-up is reported even to one who asks for nothing.
        let of_link = (!of_link.is_empty()).then(|| PollFd::new(&self.link, of_link));
        let of_socket = (!of_socket.is_empty()).then(|| PollFd::new(&self.socket, of_socket));
        of_link.into_iter().chain(of_socket)
    }

    /// Moves what can be moved now, and says whether there is more to come.
    pub fn turn(&mut self) -> bool {
        if self.reads_link() {
            self.is_link_closed = self.link.fill().is_err();
        }
        if self.reads_socket() {
            let mut space = [MaybeUninit::uninit(); MAX_BACKLOG_BYTES / 2];
            match recv(&self.socket, &mut space, RecvFlags::DONTWAIT) {
                Ok(((bytes, _), 1..)) => self.link.plain_out.extend_from_slice(bytes),
                Err(Errno::AGAIN | Errno::INTR) => {}
                _ => self.is_socket_closed = true,
            }
        }
        if self.writes_link() {
            self.has_write_failed = self.link.flush().is_err();
        }
        let incoming = &mut self.link.plain_in;
        if !incoming.is_empty() {
            match send(&self.socket, incoming, SendFlags::NOSIGNAL | SendFlags::DONTWAIT) {
                Ok(count) => discard(incoming, count),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => incoming.clear(),
            }
        }
        match self.is_link_closed {
            true => !self.link.plain_in.is_empty(),
            false => !self.is_socket_closed || self.writes_link(),
        }
    }

    fn reads_link(&self) -> bool {
        !self.is_link_closed && self.link.plain_in.len() < MAX_BACKLOG_BYTES
    }

    fn writes_link(&self) -> bool {
        !self.is_link_closed && !self.has_write_failed && self.link.backlog_bytes() > 0
    }

    fn reads_socket(&self) -> bool {
        let has_room = self.link.backlog_bytes() < MAX_BACKLOG_BYTES;
        !self.is_socket_closed && !self.is_link_closed && has_room
    }
}
