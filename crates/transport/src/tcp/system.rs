//! The settings of sockets and of the courier's thread.

use rustix::io::{self, Errno};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};
use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_setaffinity};
use std::mem::MaybeUninit;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd};
use std::thread::JoinHandle;
use std::time::Duration;

/// The kernel's limit on the times of keep-alive.
const LONGEST_KEEP_ALIVE: Duration = Duration::from_secs(32_767);

/// A path whose round trip takes this long leads out of the building.
const LONG_ROUND_TRIP: Duration = Duration::from_millis(2);

/// Starts a connection. The socket becomes writable when that has succeeded or failed.
pub fn connect(place: SocketAddr) -> io::Result<TcpStream> {
    let family = if place.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(family, SocketType::STREAM, flags, None)?;
    // Without this, the port that the kernel picks could not be listened on for a minute after.
    sockopt::set_socket_reuseaddr(&socket, true)?;
    avoid_pacing(&socket);
    match net::connect(&socket, &place) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket.into()),
        Err(error) => Err(error),
    }
}

/// BBR spaces packets out with timers, which suits a long path, but costs up to a fifth of a short
/// one's speed. It must be replaced before the connection is made; Reno is open to every user.
pub fn avoid_pacing(socket: impl AsFd) {
    if sockopt::tcp_congestion(&socket).is_ok_and(|name| name.starts_with("bbr")) {
        let _ = sockopt::set_tcp_congestion(&socket, "reno");
    }
}

/// Undoes [`avoid_pacing`] if the path has turned out to be long.
fn restore_pacing(socket: &TcpStream) -> io::Result<()> {
    if u128::from(facts_of(socket).tcpi_rtt) < LONG_ROUND_TRIP.as_micros() {
        return Ok(());
    }
    let untouched =
        net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    sockopt::set_tcp_congestion(socket, &sockopt::tcp_congestion(untouched)?)
}

pub fn accept(listener: &TcpListener) -> io::Result<TcpStream> {
    net::accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK).map(TcpStream::from)
}

/// Leaves callers with the kernel until they have said something, for up to `patience`.
pub fn defer_silent_callers(listener: &TcpListener, patience: Duration) {
    let seconds = patience.as_secs() as libc::c_int;
    let (level, option) = (libc::IPPROTO_TCP, libc::TCP_DEFER_ACCEPT);
    let length = size_of_val(&seconds) as libc::socklen_t;
    // SAFETY: the value is an int of that length. If it is refused, the courier outwaits such callers.
    unsafe {
        libc::setsockopt(listener.as_raw_fd(), level, option, (&raw const seconds).cast(), length)
    };
}

/// Sets a connection up to carry messages. An idle one breaks after about twice `timeout` of silence.
pub fn tune(socket: &TcpStream, timeout: Duration) -> io::Result<()> {
    let within_limits = |span: Duration| span.clamp(Duration::from_secs(1), LONGEST_KEEP_ALIVE);
    sockopt::set_tcp_nodelay(socket, true)?;
    sockopt::set_tcp_keepidle(socket, within_limits(timeout))?;
    sockopt::set_tcp_keepintvl(socket, within_limits(timeout / 4))?;
    sockopt::set_tcp_keepcnt(socket, 4)?;
    sockopt::set_socket_keepalive(socket, true)?;
    restore_pacing(socket)
}

/// Whether the kernel is sending something again, and has heard nothing for `span`.
///
/// `TCP_USER_TIMEOUT` would not do: it also ends a connection whose reader is merely busy.
pub fn is_unacknowledged(socket: &TcpStream, span: Duration) -> bool {
    let facts = facts_of(socket);
    facts.tcpi_retransmits > 0 && u128::from(facts.tcpi_last_ack_recv) >= span.as_millis()
}

/// Whether the other end has acknowledged every byte.
pub fn is_drained(socket: &TcpStream) -> bool {
    let mut waiting: libc::c_int = 0;
    // SAFETY: the request, which tcp(7) calls SIOCOUTQ, writes one int.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut waiting) };
    waiting == 0
}

fn facts_of(socket: &TcpStream) -> libc::tcp_info {
    let mut info = MaybeUninit::<libc::tcp_info>::zeroed();
    let mut length = size_of_val(&info) as libc::socklen_t;
    let (level, option) = (libc::IPPROTO_TCP, libc::TCP_INFO);
    // SAFETY: the kernel writes at most `length` bytes, and zeros are valid for all the fields.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), level, option, info.as_mut_ptr().cast(), &mut length);
        info.assume_init()
    }
}

/// The soft limit on open files.
pub fn file_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Raises the soft limit on open files, if a connection to every peer would take half of it.
pub fn make_room_for_connections(peers: u32) {
    let mut limit = getrlimit(Resource::Nofile);
    if let Some(soft) = limit.current.filter(|&soft| soft / 2 < peers.into()) {
        limit.current = Some(limit.maximum.unwrap_or(u64::MAX).min(soft + 2 * u64::from(peers)));
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Starts a thread that takes none of the program's signals, and that runs as soon as it wakes.
pub fn spawn_prompt_thread(
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<JoinHandle<()>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let thread = std::thread::Builder::new().name("muster-courier".to_owned()).spawn(|| {
        become_prompt();
        // Others wait for its work, and would wait for ever.
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
            std::process::abort();
        }
    });
    // SAFETY: the first call filled this set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    thread
}

/// Without this, the thread would wait out the time slice of a rank that computes on its CPU.
/// Either request may be refused or ignored.
fn become_prompt() {
    let mut anywhere = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|cpu| anywhere.set(cpu));
    let _ = sched_setaffinity(None, &anywhere);

    // From Linux 6.12, a thread that asks for short slices preempts one with longer ones.
    const KEEP_POLICY: u64 = 0x08;
    let request = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: 0,
        sched_flags: KEEP_POLICY,
        sched_nice: rustix::process::getpriority_process(None).unwrap_or(0),
        sched_priority: 0,
        sched_runtime: 100_000,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads the request, whose size it is told.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const request, 0) };
}
