//! A connection to one peer, and the bytes that wait to go into it. Both threads use it.

use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendFlags, send, sendmsg};
use std::collections::VecDeque;
use std::io::IoSlice;
use std::net::TcpStream;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// Writes are gathered up to this size. Writes never leave a link more than that and one frame.
const BATCH_BYTES: usize = 64 << 10;

/// Up to this size, copying the parts together costs less than handing the kernel a list.
const JOINED_BYTES: usize = 2 << 10;

/// A link takes so many pieces of this size through [`Link::stow`].
const STOWED_PIECE_BYTES: usize = 256 << 10;
const MAX_STOWED_PIECES: usize = 1024;

/// Which link: the name of its other end, and how many links to that have come and gone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LinkId {
    pub name: u64,
    pub round: u32,
}

#[derive(Default)]
pub struct Link {
    /// Set once both ends have proved themselves.
    pub socket: OnceLock<TcpStream>,
    /// Whoever writes to the socket holds this lock.
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    /// What follows those, in pieces.
    stowed: VecDeque<Vec<u8>>,
}

/// What became of a write.
pub struct Written {
    pub count: usize,
    /// Whether the link now holds bytes that someone must flush.
    pub is_holding: bool,
}

impl Link {
    /// See [`crate::remote::Carrier::write`]. With `may_hold`, a short write waits for company.
    pub fn write(&self, parts: [&[u8]; 2], least: usize, may_hold: bool) -> Written {
        let Held { bytes: held, stowed } = &mut *lock(&self.held);
        if !stowed.is_empty() {
            return Written { count: 0, is_holding: true };
        }
        let length = parts[0].len() + parts[1].len();
        let fits = held.len() + length <= BATCH_BYTES;
        let count = match self.socket.get() {
            Some(socket) if !(may_hold && fits) => write_now(socket, held, parts, least),
            _ if fits => hold(held, parts, 0..length),
            _ => 0,
        };
        Written { count, is_holding: !held.is_empty() }
    }

    /// Returns whether nothing is left.
    pub fn flush(&self) -> bool {
        let Held { bytes, stowed } = &mut *lock(&self.held);
        loop {
            if let Some(socket) = self.socket.get().filter(|_| !bytes.is_empty()) {
                flush(socket, bytes);
            }
            match bytes.is_empty().then(|| stowed.pop_front()) {
                Some(Some(piece)) => *bytes = piece,
                outcome => return outcome.is_some(),
            }
        }
    }

    /// See [`crate::remote::Carrier::stow`].
    pub fn stow(&self, bytes: &[u8]) -> usize {
        let (stowed, mut rest) = (&mut lock(&self.held).stowed, bytes);
        while !rest.is_empty() {
            if stowed.back().is_none_or(|last| last.len() == STOWED_PIECE_BYTES) {
                if stowed.len() == MAX_STOWED_PIECES {
                    break;
                }
                stowed.push_back(Vec::new());
            }
            let last = stowed.back_mut().expect("one has just been made sure of");
            let (part, later) = rest.split_at(rest.len().min(STOWED_PIECE_BYTES - last.len()));
            last.extend_from_slice(part);
            rest = later;
        }
        bytes.len() - rest.len()
    }
}

fn write_now(socket: &TcpStream, held: &mut Vec<u8>, parts: [&[u8]; 2], least: usize) -> usize {
    let length = parts[0].len() + parts[1].len();
    if held.len() + length <= JOINED_BYTES {
        hold(held, parts, 0..length);
        flush(socket, held);
        return length;
    }
    let slices = [held, parts[0], parts[1]].map(IoSlice::new);
    let outcome =
        sendmsg(socket, &slices, &mut SendAncillaryBuffer::default(), SendFlags::NOSIGNAL);
    let count = settle(outcome, held);
    // A frame that fits is kept, so that a send of it does not have to wait for room.
    let is_kept = count > 0 || held.len() + length <= BATCH_BYTES;
    count + if is_kept && count < least { hold(held, parts, count..least) } else { 0 }
}

fn flush(socket: &TcpStream, held: &mut Vec<u8>) {
    settle(send(socket, held, SendFlags::NOSIGNAL), held);
}

/// Drops the held bytes that have gone, and returns how many went after them.
fn settle(outcome: rustix::io::Result<usize>, held: &mut Vec<u8>) -> usize {
    let count = match outcome {
        Ok(count) => count,
        Err(Errno::AGAIN | Errno::INTR | Errno::NOBUFS | Errno::NOMEM) => 0,
        // The connection is gone, which its reader will find and report.
        Err(_) => held.len(),
    };
    let gone = count.min(held.len());
    held.drain(..gone);
    count - gone
}

/// Appends a range of the joined parts, and returns its length.
fn hold(held: &mut Vec<u8>, [first, second]: [&[u8]; 2], range: std::ops::Range<usize>) -> usize {
    let border = first.len();
    held.extend_from_slice(&first[range.start.min(border)..range.end.min(border)]);
    held.extend_from_slice(
        &second[range.start.saturating_sub(border)..range.end.saturating_sub(border)],
    );
    range.len()
}

/// A panic ends the process, so a poisoned lock is never met in earnest.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
