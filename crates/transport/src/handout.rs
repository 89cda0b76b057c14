//! Passing the arena from its creator to the other endpoints of the host.
//!
//! Both ends ask the kernel who the other is, and the creator never reads from a caller, so a
//! stranger gets nothing and stalls nobody.

use crate::arena::{Arena, MAX_ENDPOINTS};
use crate::doorbell::bind_to_fresh_name;
use crate::{Error, while_trying};
use rustix::io::{self, Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

/// A socket from which this user's processes can fetch an arena.
pub struct Handout {
    listener: OwnedFd,
    address: String,
}

impl Handout {
    /// Starts listening. Callers wait until [`Self::serve`].
    pub fn open() -> Result<Self, Error> {
        let failed = while_trying("offer the job's shared memory");
        let listener = stream_socket().map_err(&failed)?;
        let name = bind_to_fresh_name(&listener).map_err(&failed)?;
        net::listen(&listener, MAX_ENDPOINTS as i32).map_err(&failed)?;
        Ok(Self { listener, address: String::from_utf8_lossy(&name).into_owned() })
    }

    /// What [`Self::fetch`] needs: a few letters and digits, which are no secret.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Hands the arena to each of its other endpoints.
    pub fn serve(self, arena: &Arena) -> Result<(), Error> {
        let failed = while_trying("hand out the job's shared memory");
        let mut waiting = arena.endpoints() - 1;
        while waiting > 0 {
            let caller = retry_on_intr(|| net::accept_with(&self.listener, SocketFlags::CLOEXEC))
                .map_err(&failed)?;
            if is_same_user(&caller) {
                send_arena(&caller, arena).map_err(&failed)?;
                waiting -= 1;
            }
        }
        Ok(())
    }

    /// Gets the arena that is offered at `address`.
    pub fn fetch(address: &str, endpoints: u32) -> Result<Arena, Error> {
        let failed = while_trying(
            "get the job's shared memory from this host's first rank, which must be in the same network namespace",
        );
        let socket = stream_socket().map_err(&failed)?;
        let address = SocketAddrUnix::new_abstract_name(address.as_bytes()).map_err(&failed)?;
        retry_on_intr(|| net::connect(&socket, &address)).map_err(&failed)?;
        if !is_same_user(&socket) {
            return Err(Error::OtherUser);
        }
        Arena::open(receive_file(&socket).map_err(&failed)?, endpoints)
    }
}

fn stream_socket() -> io::Result<OwnedFd> {
    net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)
}

pub fn is_same_user(socket: &OwnedFd) -> bool {
    net::sockopt::socket_peercred(socket).is_ok_and(|other| other.uid == rustix::process::geteuid())
}

fn send_arena(socket: &OwnedFd, arena: &Arena) -> io::Result<()> {
    let files = [arena.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    loop {
        match net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL) {
            // Descriptors in flight count against `ulimit -n` until the earlier callers have run.
            Err(Errno::TOOMANYREFS | Errno::INTR) => rustix::thread::sched_yield(),
            outcome => return outcome.map(drop),
        }
    }
}

fn receive_file(socket: &OwnedFd) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )
    })?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    file.ok_or(Errno::CONNRESET)
}
