//! Writes to one of the launcher's outputs without ever holding the controller up.
//!
//! The descriptor is shared with other processes, so it cannot be made nonblocking. A thread
//! writes to it, started once there is something to write.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, write};

use crate::wakeup::Wakeup;

/// Progress is counted in pieces of this size, so that a slow reader is told from a stuck one.
const PIECE_BYTES: usize = 64 * 1024;

struct Shared {
    file: BorrowedFd<'static>,
    done_bytes: AtomicUsize,
    error: OnceLock<Errno>,
    wakeup: Wakeup,
}

pub struct Writer {
    shared: Arc<Shared>,
    /// It has no bound of its own: the caller watches the backlog.
    thread: Option<Sender<Vec<u8>>>,
    given_bytes: usize,
}

impl Writer {
    pub fn new(file: BorrowedFd<'static>, wakeup: Wakeup) -> Writer {
        let shared = Shared { file, done_bytes: 0.into(), error: OnceLock::new(), wakeup };
        Writer { shared: Arc::new(shared), thread: None, given_bytes: 0 }
    }

    /// Queues `bytes`. After an error they are dropped.
    pub fn write(&mut self, bytes: Vec<u8>) {
        if bytes.is_empty() {
            return;
        }
        self.given_bytes = self.given_bytes.wrapping_add(bytes.len());
        if self.thread.is_none() {
            let (shared, (sender, receiver)) = (Arc::clone(&self.shared), channel::<Vec<u8>>());
            let work = move || receiver.into_iter().for_each(|bytes| shared.write(&bytes));
            self.thread = std::thread::Builder::new().spawn(work).is_ok().then_some(sender);
        }
        match &self.thread {
            Some(thread) => thread.send(bytes).expect("the thread outlives its sender"),
            // The limit on processes has been reached, which is just what must still be said.
            None => self.shared.write(&bytes),
        }
    }

    /// A count that grows, and wraps, as bytes are written.
    pub fn done_bytes(&self) -> usize {
        self.shared.done_bytes.load(Ordering::Acquire)
    }

    pub fn backlog_bytes(&self) -> usize {
        self.given_bytes.wrapping_sub(self.done_bytes())
    }

    pub fn error(&self) -> Option<Errno> {
        self.shared.error.get().copied()
    }
}

impl Shared {
    fn write(&self, bytes: &[u8]) {
        for piece in bytes.chunks(PIECE_BYTES) {
            if self.error.get().is_none()
                && let Err(error) = write_all(self.file, piece)
            {
                self.error.get_or_init(|| error);
            }
            self.done_bytes.fetch_add(piece.len(), Ordering::Release);
        }
        self.wakeup.wake();
    }
}

fn write_all(file: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match write(file, bytes) {
            Ok(count) => bytes = &bytes[count..],
            // Whoever shares the descriptor may have made it nonblocking.
            Err(Errno::AGAIN | Errno::INTR) => {
                let _ = poll(&mut [PollFd::new(&file, PollFlags::OUT)], None);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
