//! The line to the agent.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};

use muster_trace::{LaneKind, Mode, Notice, RingWriter, SOCKET_VARIABLE};
use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr};
use rustix::net::sockopt::socket_peercred;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::{lock, undisturbed};

/// Programs and scripts take low numbers for their own.
const LOWEST_DESCRIPTOR: i32 = 200;

/// The mode, the socket's name and the rank.
static SETTING: LazyLock<Option<(Mode, String, u32)>> = LazyLock::new(|| {
    let text = std::env::var(SOCKET_VARIABLE).ok()?;
    let (mode, name) = text.split_once(':')?;
    Some((mode.parse().ok()?, name.to_owned(), std::env::var("MUSTER_RANK").ok()?.parse().ok()?))
});
static SOCKET: OnceLock<Option<OwnedFd>> = OnceLock::new();
static SENDING: Mutex<()> = Mutex::new(());
static IS_CUT_OFF: AtomicBool = AtomicBool::new(false);

/// `None` if nothing is to be recorded, or can be any more.
#[inline]
pub fn mode() -> Option<Mode> {
    SETTING.as_ref().map(|it| it.0).filter(|_| !is_cut_off())
}

#[inline(always)]
pub fn is_cut_off() -> bool {
    IS_CUT_OFF.load(Relaxed)
}

/// Says whether the agent is still there.
pub fn tell(notice: &Notice) -> bool {
    hand_over(notice, None)
}

/// A ring that the agent drains.
pub fn open_lane(kind: LaneKind, thread: u32) -> Option<RingWriter> {
    undisturbed(|| {
        let (writer, file) = RingWriter::create().ok()?;
        hand_over(&Notice::Lane { kind, thread }, Some(&file)).then_some(writer)
    })
}

fn hand_over(notice: &Notice, file: Option<&OwnedFd>) -> bool {
    let is_sent = !is_cut_off()
        && SOCKET
            .get_or_init(|| undisturbed(connect))
            .as_ref()
            .is_some_and(|it| send(it, notice, file));
    IS_CUT_OFF.fetch_or(!is_sent, Relaxed);
    is_sent
}

fn connect() -> Option<OwnedFd> {
    let (_, name, rank) = SETTING.as_ref()?;
    let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).ok()?).ok()?;
    if socket_peercred(&socket).ok()?.uid != rustix::process::geteuid() {
        return None;
    }
    let socket = fcntl_dupfd_cloexec(&socket, LOWEST_DESCRIPTOR).unwrap_or(socket.into());
    // SAFETY: the handler makes only a system call.
    unsafe { libc::pthread_atfork(None, None, Some(forget)) };
    send(&socket, &Notice::Hello { rank: *rank }, None).then_some(socket)
}

/// A forked child shares its parent's rings, and must not write to them.
extern "C" fn forget() {
    if let (false, Some(Some(socket))) = (IS_CUT_OFF.swap(true, Relaxed), SOCKET.get()) {
        // SAFETY: nothing uses it from now on.
        unsafe { libc::close(socket.as_raw_fd()) };
    }
}

fn send(socket: &OwnedFd, notice: &Notice, file: Option<&OwnedFd>) -> bool {
    let (bytes, mut files) = (notice.encode(), Vec::from_iter(file.map(AsFd::as_fd)));
    let (_turn, mut rest) = (lock(&SENDING), &bytes[..]);
    while !rest.is_empty() {
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (files, mut control) =
            (std::mem::take(&mut files), SendAncillaryBuffer::new(&mut room));
        if !files.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(&files));
        }
        let attempt = || sendmsg(socket, &[IoSlice::new(rest)], &mut control, SendFlags::NOSIGNAL);
        let Ok(count) = retry_on_intr(attempt) else { return false };
        rest = &rest[count..];
    }
    true
}
