//! Pipes to and from the roamers of one host.
//!
//! A sender makes the pipe, and leaves it in the backlog of the receiver's socket, where it waits even if the
//! sender ends. Both ask the kernel whether the other is the same user's.

use super::parcel::{Assembly, Tray};
use super::pipe::{Reader, Writer};
use super::{Name, Reach};
use crate::doorbell::Doorbell;
use crate::handout::is_same_user;
use crate::secret::Secret;
use crate::station::NAME_BYTES;
use crate::tcp::make_room_for_connections;
use crate::{Error, while_trying};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{self, Errno};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{Ordering::SeqCst, fence};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

pub struct Outlet {
    pub pipe: Writer,
    doorbell: [u8; NAME_BYTES],
    /// How far its reader was when the sender last gave up waiting for it.
    pub stalled_at: Option<u64>,
}

impl Outlet {
    /// `card` is a [`Near::card`].
    pub fn open(own: Name, card: &str) -> Result<Result<Outlet, Reach>, Error> {
        let (socket, doorbell) = card.split_once(',').unwrap_or_default();
        let doorbell = doorbell.as_bytes().try_into().or(Err(Error::OtherRelease))?;
        let pipe = Writer::create().map_err(while_trying("make shared memory for a message"))?;
        match hand_over(own, &pipe, socket) {
            Ok(()) => Ok(Ok(Outlet { pipe, doorbell, stalled_at: None })),
            Err(Errno::CONNREFUSED | Errno::PIPE | Errno::CONNRESET) => Ok(Err(Reach::Gone)),
            Err(Errno::AGAIN | Errno::INTR | Errno::TOOMANYREFS) => Ok(Err(Reach::Busy)),
            Err(cause) => Err(while_trying("call a process of this host")(cause)),
        }
    }

    #[inline]
    pub fn wake_reader(&self, own: &Doorbell) {
        if self.pipe.claim_wakeup() {
            own.ring(self.doorbell);
        }
    }
}

fn hand_over(own: Name, pipe: &Writer, address: &str) -> io::Result<()> {
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
    net::connect(&socket, &SocketAddrUnix::new_abstract_name(address.as_bytes())?)?;
    is_same_user(&socket).then_some(()).ok_or(Errno::CONNREFUSED)?;
    let (files, name) = ([pipe.as_fd()], own.0.to_le_bytes());
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    net::sendmsg(&socket, &[IoSlice::new(&name)], &mut control, SendFlags::NOSIGNAL).map(drop)
}

/// `None` means that the caller has died halfway.
fn take_over(socket: &OwnedFd) -> io::Result<Option<(Reader, Assembly)>> {
    let (mut space, mut name) =
        ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [0; 8]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let came = net::recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut name)],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    match file {
        Some(file) => {
            Ok(Some((Reader::open(file)?, Assembly::new(Name(u64::from_le_bytes(name))))))
        }
        // The kernel drops a descriptor that it finds no number for.
        None if came.bytes > 0 => Err(Errno::MFILE),
        None => Ok(None),
    }
}

pub struct Near {
    listener: OwnedFd,
    pub card: String,
    /// They have been accepted, and their pipes are still to come.
    callers: Vec<OwnedFd>,
    inlets: Vec<(Reader, Assembly)>,
}

impl Near {
    pub fn open(doorbell: &Doorbell) -> Result<Near, Error> {
        // The kernel's own choice of names is small enough for a dead process's to be taken again.
        let name = format!("muster-{}", Secret::fresh()?);
        let listen = || {
            let listener = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
            net::bind(&listener, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
            net::listen(&listener, i32::MAX).map(|()| listener)
        };
        let listener = listen().map_err(while_trying("listen for this host's processes"))?;
        let card = format!("{name},{}", String::from_utf8_lossy(&doorbell.name));
        Ok(Near { listener, card, callers: Vec::new(), inlets: Vec::new() })
    }

    pub fn take_calls(&mut self) -> Result<(), Error> {
        let failed = while_trying("take a message from another process; see `ulimit -n`");
        // A fruitless `accept` costs several times as much.
        if poll(&mut Vec::from_iter(self.interests()), Some(&Timespec::default())) == Ok(0) {
            return Ok(());
        }
        loop {
            let mut position = 0;
            while let Some(caller) = self.callers.get(position) {
                match take_over(caller) {
                    Err(Errno::AGAIN | Errno::INTR) => position += 1,
                    outcome => {
                        self.inlets.extend(outcome.map_err(&failed)?);
                        self.callers.remove(position);
                        make_room_for_connections(2 * self.inlets.len() as u32);
                    }
                }
            }
            match net::accept_with(&self.listener, FLAGS) {
                Ok(caller) => self.callers.extend(Some(caller).filter(is_same_user)),
                Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED) => return Ok(()),
                Err(cause) => return Err(failed(cause)),
            }
        }
    }

    #[inline]
    pub fn receive(&mut self, scratch: &mut [u8], tray: &mut Tray) -> bool {
        let mut any = false;
        for (pipe, assembly) in self.inlets.iter_mut().filter(|(pipe, _)| pipe.has_news()) {
            pipe.read(scratch, |bytes| assembly.take(bytes, tray));
            any = true;
        }
        any
    }

    /// Reads a sender's pipe to its end, and closes it.
    pub fn forget(&mut self, name: Name, scratch: &mut [u8], tray: &mut Tray) {
        for (mut pipe, mut assembly) in self.inlets.extract_if(.., |it| it.1.from == name) {
            while pipe.has_news() {
                pipe.read(scratch, |bytes| assembly.take(bytes, tray));
            }
        }
    }

    /// Has the senders ring from now on. Returns false if something has come already.
    pub fn announce_sleep(&self) -> bool {
        self.inlets.iter().for_each(|(pipe, _)| pipe.set_asleep(true));
        fence(SeqCst);
        !self.inlets.iter().any(|(pipe, _)| pipe.has_news())
    }

    pub fn announce_waking(&self) {
        self.inlets.iter().for_each(|(pipe, _)| pipe.set_asleep(false));
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        [&self.listener].into_iter().chain(&self.callers).map(|it| PollFd::new(it, PollFlags::IN))
    }
}
