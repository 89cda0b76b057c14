//! Reads the launcher's standard input.
//!
//! The descriptor is shared with other processes, so it cannot be made nonblocking, and another
//! reader may take what `poll` promised. A thread reads it, started once there is something.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat, makedev};
use rustix::io::{Errno, read};
use rustix::stdio::stdin;
use rustix::termios::tcgetpgrp;

use crate::wakeup::Wakeup;

const CHUNK_BYTES: usize = 64 * 1024;

/// No signal tells a running job that it has been brought to the foreground, so it looks.
const BACKGROUND_PAUSE: Duration = Duration::from_millis(100);

/// An empty chunk is the end.
type Chunk = io::Result<Vec<u8>>;

pub enum Input {
    Unread,
    Reading(Receiver<Chunk>),
    Unwanted,
}

impl Input {
    /// Whether standard input is `/dev/null`, which ranks can open for themselves.
    pub fn is_null() -> bool {
        fstat(stdin()).is_ok_and(|file| {
            FileType::from_raw_mode(file.st_mode).is_char_device() && file.st_rdev == makedev(1, 3)
        })
    }

    /// What to wait for before calling [`start`](Self::start).
    pub fn interest(&self) -> Option<PollFd<'static>> {
        matches!(self, Input::Unread).then(readable)
    }

    pub fn start(wakeup: Wakeup) -> io::Result<Input> {
        let (sender, receiver) = sync_channel(1);
        std::thread::Builder::new().spawn(move || relay(&sender, &wakeup))?;
        Ok(Input::Reading(receiver))
    }

    pub fn take(&self) -> Option<Chunk> {
        let Input::Reading(receiver) = self else { return None };
        receiver.try_recv().ok()
    }
}

fn readable() -> PollFd<'static> {
    PollFd::from_borrowed_fd(stdin(), PollFlags::IN)
}

fn relay(sender: &SyncSender<Chunk>, wakeup: &Wakeup) {
    loop {
        let chunk = read_chunk();
        let more = chunk.as_ref().is_ok_and(|bytes| !bytes.is_empty());
        let wanted = sender.send(chunk).is_ok();
        wakeup.wake();
        if !(more && wanted) {
            return;
        }
    }
}

fn read_chunk() -> Chunk {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    loop {
        match read(stdin(), spare_capacity(&mut chunk)) {
            Ok(_) => return Ok(chunk),
            // With SIGTTIN blocked, this is how a terminal refuses a job in the background.
            Err(Errno::IO) if tcgetpgrp(stdin()).is_ok() => std::thread::sleep(BACKGROUND_PAUSE),
            // A terminal that has hung up, or the unreadable descriptor that `nohup` leaves.
            Err(Errno::IO) if is_device() => return Ok(chunk),
            Err(Errno::BADF) => return Ok(chunk),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let _ = poll(&mut [readable()], None);
    }
}

fn is_device() -> bool {
    fstat(stdin()).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_char_device())
}
