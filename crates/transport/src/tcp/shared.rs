//! What a rank's own thread and its courier have in common, and how each wakes the other.

use super::directory::Callee;
use super::entrance::Entrance;
use super::link::{Link, LinkId, lock};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// Bytes that are held back leave after this long at the latest.
const HOLD: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000 };

/// To the courier.
pub enum Errand {
    Dial(LinkId, Callee),
    HangUp(LinkId),
    Listen(Entrance),
    Stop,
}

/// From the courier.
pub enum News {
    Connected(LinkId),
    /// This peer cannot be reached, for the reason that the sentence gives.
    Failure(LinkId, String),
    /// What was sent to this peer has gone unacknowledged for too long.
    Cut(LinkId),
    /// The call of this peer has taken the last descriptor.
    NoDescriptor(LinkId),
    /// From a [`Nudger`].
    Nudge,
}

pub struct Shared {
    pub errands: Mailbox<Errand>,
    pub news: Mailbox<News>,
    pub timer: OwnedFd,
    is_timer_set: AtomicBool,
    links: Mutex<HashMap<LinkId, Arc<Link>>>,
}

impl Shared {
    pub fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        Ok(Self {
            errands: Mailbox::new()?,
            news: Mailbox::new()?,
            timer: timerfd_create(TimerfdClockId::Monotonic, flags)?,
            is_timer_set: AtomicBool::new(false),
            links: Mutex::default(),
        })
    }

    pub fn link(&self, id: LinkId) -> Arc<Link> {
        lock(&self.links).entry(id).or_default().clone()
    }

    /// Whether the link has its socket, if there is such a link.
    pub fn is_connected(&self, id: LinkId) -> Option<bool> {
        lock(&self.links).get(&id).map(|link| link.socket.get().is_some())
    }

    /// The link's socket closes once the courier has let go of it too.
    pub fn hang_up(&self, id: LinkId) {
        lock(&self.links).remove(&id);
        self.errands.post(Errand::HangUp(id));
    }

    pub fn add_entrance(&self, entrance: Entrance) {
        self.errands.post(Errand::Listen(entrance));
    }

    /// Makes sure that the courier soon flushes what has just been put in a link.
    ///
    /// The timer is never cancelled: that would cost as much again, and a needless flush does no harm.
    #[inline]
    pub fn set_timer(&self) {
        if !self.is_timer_set.swap(true, Ordering::SeqCst) {
            let once = Itimerspec { it_interval: Timespec::default(), it_value: HOLD };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)
                .expect("a timer that exists can be set");
        }
    }

    /// To be called before the flush that the timer asks for.
    pub fn acknowledge_timer(&self) {
        let _ = io::read(&self.timer, &mut [0; 8]);
        self.is_timer_set.store(false, Ordering::SeqCst);
    }
}

/// Wakes a rank's own thread from another.
pub struct Nudger(Arc<Shared>);

impl Nudger {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self(shared)
    }

    /// Makes the rank look at what it waits for.
    pub fn nudge(&self) {
        self.0.news.post(News::Nudge);
    }
}

/// Letters to one thread. Its descriptor is readable while there are any.
pub struct Mailbox<T> {
    letters: Mutex<Vec<T>>,
    has_letters: AtomicBool,
    bell: OwnedFd,
}

impl<T> Mailbox<T> {
    fn new() -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { letters: Mutex::default(), has_letters: AtomicBool::new(false), bell })
    }

    pub fn post(&self, letter: T) {
        let mut letters = lock(&self.letters);
        letters.push(letter);
        if !self.has_letters.swap(true, Ordering::Relaxed) {
            let _ = io::write(&self.bell, &1u64.to_ne_bytes());
        }
    }

    #[inline]
    pub fn has_letters(&self) -> bool {
        self.has_letters.load(Ordering::Relaxed)
    }

    pub fn take(&self) -> Vec<T> {
        let mut letters = lock(&self.letters);
        if self.has_letters.swap(false, Ordering::Relaxed) {
            let _ = io::read(&self.bell, &mut [0; 8]);
        }
        std::mem::take(&mut letters)
    }
}

impl<T> AsFd for Mailbox<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}
