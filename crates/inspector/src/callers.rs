//! One process that has called.

use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;

use muster_witness::{
    OPENING_BYTES, Process, Purpose, Query, Statement, crash, framed, read_opening, take_framed,
};
use rustix::net::sockopt::socket_peercred;
use rustix::net::{SendFlags, send};
use rustix::process::{Pid, geteuid};

/// A crash's report has the process's whole map.
const MAX_UNREAD_BYTES: usize = 32 << 20;

pub struct Caller {
    pub socket: UnixStream,
    pub process: Pid,
    /// Why it calls, and as which rank.
    pub opening: Option<(Purpose, u32)>,
    /// Who its statements say that it is.
    pub own: Option<Process>,
    /// The round whose question it has yet to answer. It is asked no other until then.
    pub owes: Option<u64>,
    pub has_left: bool,
    unread: Vec<u8>,
}

impl Caller {
    /// Unless it is another user's.
    pub fn admit(socket: UnixStream) -> Option<Caller> {
        let process = socket_peercred(&socket).ok().filter(|it| it.uid == geteuid())?.pid;
        socket.set_nonblocking(true).ok()?;
        let (opening, own, owes, has_left, unread) = Default::default();
        Some(Caller { socket, process, opening, own, owes, has_left, unread })
    }

    /// Takes what has come.
    pub fn read(&mut self) {
        let room = MAX_UNREAD_BYTES.saturating_sub(self.unread.len()) as u64;
        let outcome = (&self.socket).take(room).read_to_end(&mut self.unread);
        self.has_left |= !outcome.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        if let (None, Some(&opening)) = (self.opening, self.unread.first_chunk()) {
            self.opening = read_opening(opening);
            self.has_left |= self.opening.is_none();
            self.unread.drain(..OPENING_BYTES);
        }
    }

    pub fn next_statement(&mut self) -> Option<(u32, Statement)> {
        let (Purpose::Waits, rank) = self.opening? else { return None };
        let statement = take_framed::<Statement>(&mut self.unread);
        self.has_left |= statement.is_err();
        let statement = statement.ok()??;
        self.own = Some(statement.own);
        Some((rank, statement))
    }

    /// Once it has left.
    pub fn crash(&self) -> Option<(u32, crash::Report)> {
        let (Purpose::Crash, rank) = self.opening? else { return None };
        Some((rank, crash::Report::read(&self.unread)?))
    }

    pub fn ask(&mut self, round: u64, query: &Query) {
        let bytes = framed(query);
        self.owes = Some(round);
        self.has_left |= send(&self.socket, &bytes, SendFlags::NOSIGNAL) != Ok(bytes.len());
    }
}
