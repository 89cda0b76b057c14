//! Turns one peer's stream back into frames.

use super::carrier::{Carrier, Ended};
use super::header::{HEADER_BYTES, Header, Kind};
use crate::{FRAGMENT_UNIT, Flow, Frame, Head, MAX_PAYLOAD, Peer, Receiver};

/// A read asks for this much unless it is known to lack more. What it takes of a run is copied twice.
const READ_BYTES: usize = (16 << 10) + 256;

/// The longest read of a run that has no room of its own. The piece is worked on while in the cache.
const PIECE_BYTES: usize = 128 << 10;

const _: () = assert!(PIECE_BYTES >= HEADER_BYTES + MAX_PAYLOAD);

pub struct Reader {
    from: Peer,
    buffer: Vec<u8>,
    /// The part of the buffer that has been read and not yet delivered.
    start: usize,
    end: usize,
    /// The head of the run that is arriving, and how many of its bytes are undelivered.
    run: Option<(Head, usize)>,
    /// Whether the peer has asked its senders to hold back.
    pub is_congested: bool,
    pub has_said_goodbye: bool,
    pub is_finishing: bool,
}

/// What comes next in the buffer.
pub enum Next<'a> {
    Frame(Frame<'a>),
    Run,
    /// So many more bytes must be read first.
    Lacking(usize),
}

impl Reader {
    pub fn new(from: Peer) -> Self {
        Self {
            from,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            run: None,
            is_congested: false,
            has_said_goodbye: false,
            is_finishing: false,
        }
    }

    /// Looks at the next frame, after acting on the peer's signals before it.
    #[inline]
    pub fn peek(&mut self) -> Result<Next<'_>, Ended> {
        while self.run.is_none() {
            let held = self.end - self.start;
            let Some(bytes) = self.buffer[self.start..self.end].first_chunk() else {
                return Ok(Next::Lacking(HEADER_BYTES - held));
            };
            let Header { kind, length, head } =
                Header::decode(bytes).ok_or_else(|| Ended("its stream is garbled".to_owned()))?;
            match kind {
                Kind::Frame if held < HEADER_BYTES + length => {
                    return Ok(Next::Lacking(HEADER_BYTES + length - held));
                }
                Kind::Frame => {
                    let payload = &self.buffer[self.start + HEADER_BYTES..][..length];
                    return Ok(Next::Frame(self.frame(head, payload)));
                }
                Kind::Run => self.run = Some((head, length)),
                Kind::Congested | Kind::Relieved => self.is_congested = kind == Kind::Congested,
                Kind::Goodbye => self.has_said_goodbye = true,
                Kind::Finishing => self.is_finishing = true,
            }
            self.start += HEADER_BYTES;
        }
        Ok(Next::Run)
    }

    /// Drops the frame that [`Self::peek`] has shown.
    #[inline]
    pub fn pass_frame(&mut self, payload_length: usize) {
        self.start += HEADER_BYTES + payload_length;
    }

    /// Whether something may be delivered without another read.
    #[inline]
    pub fn is_stocked(&mut self) -> bool {
        match self.peek() {
            Ok(Next::Frame(_)) | Err(_) => true,
            Ok(Next::Run) => self.end > self.start,
            Ok(Next::Lacking(_)) => false,
        }
    }

    /// Delivers one frame or piece, reading once if that takes it and `may_read` allows.
    /// Returns `None` if there is nothing whole to deliver.
    #[inline]
    pub fn deliver(
        &mut self,
        carrier: &mut dyn Carrier,
        receiver: &mut dyn Receiver,
        may_read: &mut bool,
    ) -> Result<Option<Flow>, Ended> {
        loop {
            match self.peek()? {
                Next::Frame(frame) => {
                    let length = frame.payload.len();
                    let flow = receiver.on_frame(frame);
                    self.pass_frame(length);
                    return Ok(Some(flow));
                }
                Next::Run => return self.deliver_piece(carrier, receiver),
                Next::Lacking(count) if std::mem::take(may_read) => self.read(carrier, count)?,
                Next::Lacking(_) => return Ok(None),
            };
        }
    }

    fn deliver_piece(
        &mut self,
        carrier: &mut dyn Carrier,
        receiver: &mut dyn Receiver,
    ) -> Result<Option<Flow>, Ended> {
        let Some((head, left)) = self.run else { return Ok(None) };
        let room = receiver.room_for(self.from, head);
        let unit = if room.is_some() { 1 } else { FRAGMENT_UNIT };
        let deliverable = |held: usize| if held >= left { left } else { held - held % unit };
        if deliverable(self.end - self.start) == 0 {
            if let Some(room) = room {
                // What follows the run comes in the same call.
                self.make_room(READ_BYTES);
                let left_in_room = left.min(room.len());
                let beyond = if left_in_room == left { READ_BYTES } else { 0 };
                let rooms = [&mut room[..left_in_room], &mut self.buffer[..beyond]];
                let count = carrier.read(self.from, rooms)?;
                let stored = count.min(left_in_room);
                self.end = count - stored;
                self.run = (stored < left).then_some((head, left - stored));
                return Ok((stored > 0).then(|| receiver.on_stored(self.from, head, stored)));
            }
            self.read(carrier, PIECE_BYTES.min(left + READ_BYTES))?;
        }
        let count = deliverable(self.end - self.start);
        self.run = (count < left).then_some((head, left - count));
        self.start += count;
        let piece = &self.buffer[self.start - count..self.start];
        Ok((count > 0).then(|| receiver.on_frame(self.frame(head, piece))))
    }

    /// Reads once, and returns whether anything came.
    #[inline]
    pub fn read(&mut self, carrier: &mut dyn Carrier, lacking: usize) -> Result<bool, Ended> {
        let wanted = lacking.max(READ_BYTES);
        self.make_room(wanted);
        let count = carrier.read(self.from, [&mut self.buffer[self.end..][..wanted], &mut []])?;
        self.end += count;
        Ok(count > 0)
    }

    /// Moves what is held to the front, and makes sure of `wanted` bytes behind it.
    #[inline]
    fn make_room(&mut self, wanted: usize) {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() < self.end + wanted {
            self.buffer.resize(self.end + wanted, 0);
        }
    }

    #[inline]
    fn frame<'a>(&self, head: Head, payload: &'a [u8]) -> Frame<'a> {
        Frame { from: self.from, head, payload, is_in_shuttle: false }
    }
}
