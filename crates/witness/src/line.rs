//! A rank's connection to its agent.
//!
//! The agent listens under an abstract name, and each end checks that the other is the same user's.
//! A caller opens with the version, its purpose and its rank. Statements and queries then follow, each as
//! its length and its postcard encoding. All numbers are little-endian.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::socket_peercred;
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType, connect, recv,
    send, socket_with,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Query, Statement};

/// Holds the name under which a rank's agent listens.
pub const AGENT_VARIABLE: &str = "MUSTER_AGENT";

const VERSION: u8 = 1;
/// How many bytes a caller opens with.
pub const OPENING_BYTES: usize = 6;
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Why a rank calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To make statements.
    Waits,
    /// To send a [`crate::crash::Report`].
    Crash,
}

/// The purpose and the rank of a caller, unless it is of another version.
pub fn read_opening(opening: [u8; OPENING_BYTES]) -> Option<(Purpose, u32)> {
    let [VERSION, purpose, rank @ ..] = opening else { return None };
    let purpose = [Purpose::Waits, Purpose::Crash].get(usize::from(purpose))?;
    Some((*purpose, u32::from_le_bytes(rank)))
}

/// A message as it travels.
pub fn framed(message: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(message).expect("a vector takes any message");
    [&(body.len() as u32).to_le_bytes(), &body[..]].concat()
}

/// Takes the first message out of `bytes`, if it is whole. An error means that they are no messages.
pub fn take_framed<T: DeserializeOwned>(bytes: &mut Vec<u8>) -> Result<Option<T>, Errno> {
    let Some((length, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    let length = u32::from_le_bytes(*length) as usize;
    let Some(body) = rest.get(..length) else {
        return if length > MAX_MESSAGE_BYTES { Err(Errno::BADMSG) } else { Ok(None) };
    };
    let message = postcard::from_bytes(body).or(Err(Errno::BADMSG))?;
    bytes.drain(..size_of::<u32>() + length);
    Ok(Some(message))
}

/// Where the agent listens, and as which rank this process calls.
pub(crate) struct Address(SocketAddrUnix, u32);

impl Address {
    pub fn from_environment() -> Option<Address> {
        let name = std::env::var_os(AGENT_VARIABLE)?;
        let rank = std::env::var("MUSTER_RANK").ok()?.parse().ok()?;
        Some(Address(SocketAddrUnix::new_abstract_name(name.as_encoded_bytes()).ok()?, rank))
    }

    /// A signal handler may do this.
    pub fn call(&self, purpose: Purpose) -> Option<OwnedFd> {
        let socket =
            socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)
                .ok()?;
        retry_on_intr(|| connect(&socket, &self.0)).ok()?;
        socket_peercred(&socket).ok().filter(|it| it.uid == rustix::process::geteuid())?;
        let [a, b, c, d] = self.1.to_le_bytes();
        send_all(&socket, &[VERSION, purpose as u8, a, b, c, d])?;
        Some(socket)
    }
}

pub(crate) fn send_all(socket: &OwnedFd, mut rest: &[u8]) -> Option<()> {
    while !rest.is_empty() {
        rest = &rest[retry_on_intr(|| send(socket, rest, SendFlags::NOSIGNAL)).ok()?..];
    }
    Some(())
}

/// The rank's end. It is readable when there is a query.
pub struct Line {
    socket: OwnedFd,
    unread: Vec<u8>,
}

impl Line {
    /// Calls the agent, if there is one.
    pub fn open() -> Option<Line> {
        let socket = Address::from_environment()?.call(Purpose::Waits)?;
        Some(Line { socket, unread: Vec::new() })
    }

    /// A failure shows in [`Self::query`].
    pub fn state(&self, statement: &Statement) {
        send_all(&self.socket, &framed(statement));
    }

    /// The next query, if one has come. An error means that the line is of no more use.
    pub fn query(&mut self) -> Result<Option<Query>, Errno> {
        let mut piece = [0; 512];
        loop {
            if let Some(query) = take_framed(&mut self.unread)? {
                return Ok(Some(query));
            }
            match recv(&self.socket, &mut piece, RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
                Ok((0, _)) | Err(_) => return Err(Errno::PIPE),
                Ok((count, _)) => self.unread.extend_from_slice(&piece[..count]),
            }
        }
    }
}

impl AsFd for Line {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
