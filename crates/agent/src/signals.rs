//! Signals as events to read, so that no handler ever runs. The controller uses this too.

use std::io;
use std::mem::{size_of, zeroed};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

/// A signal that has arrived.
#[derive(Debug, Clone, Copy)]
pub struct Received {
    /// Its number.
    pub signal: i32,
    /// Whether a key such as Ctrl-C sent it, and not a process.
    pub from_terminal: bool,
}

/// A descriptor that is readable while one of some signals is pending.
pub struct SignalQueue(OwnedFd);

impl SignalQueue {
    /// Blocks `signals`, in this thread and those that it starts, and queues them instead.
    pub fn new(signals: &[i32]) -> io::Result<SignalQueue> {
        block(signals);
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the set is initialised, and a descriptor that the call returns is ours alone.
        unsafe {
            match libc::signalfd(-1, &set_of(signals), flags) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(SignalQueue(OwnedFd::from_raw_fd(descriptor))),
            }
        }
    }

    /// Takes a pending signal, if there is one.
    pub fn take(&self) -> Option<Received> {
        let size = size_of::<libc::signalfd_siginfo>();
        // SAFETY: the record is plain integers, and the call writes no more than its size.
        let (count, record) = unsafe {
            let mut record: libc::signalfd_siginfo = zeroed();
            (libc::read(self.0.as_raw_fd(), (&raw mut record).cast(), size), record)
        };
        let from_terminal = record.ssi_code == libc::SI_KERNEL;
        (count > 0).then_some(Received { signal: record.ssi_signo as i32, from_terminal })
    }
}

impl AsFd for SignalQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Keeps `signals` from taking effect, in this thread and those that it starts.
pub fn block(signals: &[i32]) {
    change_mask(libc::SIG_BLOCK, &set_of(signals));
}

/// Undoes [`block`].
pub fn unblock(signals: &[i32]) {
    change_mask(libc::SIG_UNBLOCK, &set_of(signals));
}

/// Whether the process is set to ignore `signal`, as `nohup` arranges.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Lets a blocked `signal` do to this process what it does by default.
pub fn suffer(signal: i32) {
    restore_default(signal);
    // SAFETY: no handler is installed for it.
    unsafe { libc::raise(signal) };
    change_mask(libc::SIG_UNBLOCK, &set_of(&[signal]));
    block(&[signal]);
}

/// Blocks every signal and gives each its default action, which is what ranks then inherit.
pub(crate) fn block_and_reset_all() {
    let signals: Vec<i32> = (1..=libc::SIGRTMAX()).collect();
    block(&signals);
    signals.into_iter().for_each(restore_default);
}

/// Empties the mask. It neither allocates nor locks, so it may run just before `exec`.
pub fn unblock_all() {
    change_mask(libc::SIG_SETMASK, &set_of(&[]));
}

/// The same, after giving each signal its default action.
pub fn reset_all() {
    (1..=libc::SIGRTMAX()).for_each(restore_default);
    unblock_all();
}

fn restore_default(signal: i32) {
    // SAFETY: the default action runs no code of ours. For a fixed signal the call merely fails.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

fn change_mask(how: i32, set: &libc::sigset_t) {
    // SAFETY: the set is initialised, and the old one is not asked for.
    unsafe { libc::pthread_sigmask(how, set, null_mut()) };
}

fn set_of(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: a set is plain integers, and `sigaddset` refuses a number that is out of range.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
