//! A task's connection to its agent, which passes all on to the controller.

use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use muster_pvm_talk::{Opening, Request, SOCKET_VARIABLE, VERSION, Word};
use muster_witness::{framed, take_framed};
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{RecvFlags, SendFlags, recv, send};

const READ_BYTES: usize = 16 << 10;

/// The open line's descriptor, except while a request is being written.
static IDLE_SOCKET: AtomicI32 = AtomicI32::new(-1);

pub struct Line {
    socket: UnixStream,
    unread: Vec<u8>,
}

impl Line {
    /// Calls the agent that the environment names, if that is there.
    pub fn open() -> Option<Line> {
        let name = std::env::var_os(SOCKET_VARIABLE)?;
        let opening: Opening = (VERSION, std::env::var("MUSTER_RANK").ok()?.parse().ok()?);
        let address = SocketAddr::from_abstract_name(name.as_encoded_bytes()).ok()?;
        let mut socket = UnixStream::connect_addr(&address).ok()?;
        socket_peercred(&socket).ok().filter(|it| it.uid == rustix::process::geteuid())?;
        socket.write_all(&framed(&opening)).ok()?;
        Some(Line { socket, unread: Vec::new() })
    }

    pub fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    pub fn ask(&self, request: &Request) {
        IDLE_SOCKET.store(-1, SeqCst);
        write(self.socket(), request);
        IDLE_SOCKET.store(self.socket.as_raw_fd(), SeqCst);
    }

    /// The next word, if one has come or the caller `waits`.
    pub fn hear(&mut self, waits: bool) -> Option<Word> {
        loop {
            if let Some(word) = take_framed(&mut self.unread).unwrap_or_else(|_| die()) {
                return Some(word);
            }
            self.unread.reserve(READ_BYTES);
            let flags = if waits { RecvFlags::empty() } else { RecvFlags::DONTWAIT };
            match recv(&self.socket, spare_capacity(&mut self.unread), flags) {
                Err(Errno::AGAIN) => return None,
                Ok((1.., _)) | Err(Errno::INTR) => {}
                _ => die(),
            }
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        IDLE_SOCKET.store(-1, SeqCst);
    }
}

/// For a signal's handler, which cannot have the library's lock. Says whether the line was free.
pub fn interject(request: &Request) -> bool {
    let socket = IDLE_SOCKET.swap(-1, SeqCst);
    if socket >= 0 {
        // SAFETY: the line is open, and its owner has been interrupted.
        write(unsafe { BorrowedFd::borrow_raw(socket) }, request);
        IDLE_SOCKET.store(socket, SeqCst);
    }
    socket >= 0
}

fn write(socket: BorrowedFd, request: &Request) {
    let bytes = framed(request);
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        match send(socket, rest, SendFlags::NOSIGNAL) {
            Ok(count) => rest = &rest[count..],
            Err(Errno::INTR) => {}
            Err(_) => die(),
        }
    }
}

/// A task that loses its agent dies. The launcher has said why.
fn die() -> ! {
    std::process::exit(125)
}
