//! Messages between a node daemon and its wardens, which may carry a socket.
//!
//! A warden listens in the abstract namespace, where a name needs no file and ends with its holder.
//! Anyone can connect there, so each side checks the other's user.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const QUEUE_PATIENCE: Duration = Duration::from_secs(5);
const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

/// A connection on which nothing blocks.
pub struct Packets(OwnedFd);

fn socket(name: &str) -> io::Result<(OwnedFd, SocketAddrUnix)> {
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
    Ok((socket, SocketAddrUnix::new_abstract_name(name.as_bytes())?))
}

pub fn listen(name: &str) -> io::Result<OwnedFd> {
    let (socket, address) = socket(name)?;
    net::bind(&socket, &address)?;
    net::listen(&socket, 1024)?;
    Ok(socket)
}

impl Packets {
    pub fn connect(name: &str) -> io::Result<Packets> {
        let (socket, address) = socket(name)?;
        // Any user can fill the queue of callers, and the warden must not pass for dead then.
        let deadline = Instant::now() + QUEUE_PATIENCE;
        loop {
            match net::connect(&socket, &address) {
                Err(Errno::AGAIN) if Instant::now() < deadline => std::thread::yield_now(),
                outcome => break outcome?,
            }
        }
        Packets::with_own_user(socket)
    }

    pub fn accept(listener: &OwnedFd) -> io::Result<Packets> {
        Packets::with_own_user(net::accept_with(listener, FLAGS)?)
    }

    fn with_own_user(socket: OwnedFd) -> io::Result<Packets> {
        let is_own = net::sockopt::socket_peercred(&socket)?.uid == rustix::process::geteuid();
        is_own.then_some(Packets(socket)).ok_or(io::ErrorKind::PermissionDenied.into())
    }

    pub fn send(&self, message: &impl Serialize, socket: Option<BorrowedFd>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if socket.is_some() {
            attached.push(SendAncillaryMessage::ScmRights(socket.as_slice()));
        }
        let bytes = serde_json::to_vec(message)?;
        net::sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut attached, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    /// It fails when the other end has gone. What a later release says, and this one cannot read, is `None`.
    pub fn receive<Message: DeserializeOwned>(
        &self,
    ) -> io::Result<Option<(Message, Option<OwnedFd>)>> {
        // Clearing room for the longest packet would cost more than asking for the length.
        let length = match net::recv(&self.0, &mut [0_u8; 0], RecvFlags::PEEK | RecvFlags::TRUNC) {
            Err(Errno::AGAIN) => return Ok(None),
            outcome => outcome?.1,
        };
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut attached, mut bytes) = (RecvAncillaryBuffer::new(&mut space), vec![0; length]);
        let buffers = &mut [IoSliceMut::new(&mut bytes)];
        net::recvmsg(&self.0, buffers, &mut attached, RecvFlags::CMSG_CLOEXEC)?;
        if length == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let socket = attached.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        Ok(serde_json::from_slice(&bytes).ok().map(|message| (message, socket)))
    }
}

impl AsFd for Packets {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
