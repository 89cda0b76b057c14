//! Receivers that take more frames than their endpoint's owner asks for.

use super::header::HEADER_BYTES;
use crate::{Flow, Frame, Head, Peer, Receiver};

/// Passes frames on, and wants more until it has had so many bytes, whatever `receiver` says.
pub struct Greedy<'a> {
    pub receiver: &'a mut dyn Receiver,
    pub wanted_bytes: usize,
}

impl Greedy<'_> {
    fn count(&mut self, bytes: usize) -> Flow {
        self.wanted_bytes = self.wanted_bytes.saturating_sub(HEADER_BYTES + bytes);
        if self.wanted_bytes > 0 { Flow::More } else { Flow::Enough }
    }
}

impl Receiver for Greedy<'_> {
    fn on_frame(&mut self, frame: Frame<'_>) -> Flow {
        let length = frame.payload.len();
        self.receiver.on_frame(frame);
        self.count(length)
    }

    fn room_for(&mut self, from: Peer, head: Head) -> Option<&mut [u8]> {
        self.receiver.room_for(from, head)
    }

    fn on_stored(&mut self, from: Peer, head: Head, count: usize) -> Flow {
        self.receiver.on_stored(from, head, count);
        self.count(count)
    }
}

/// Takes the frames that come when nobody can want them any more.
pub struct Bin;

impl Receiver for Bin {
    fn on_frame(&mut self, _: Frame<'_>) -> Flow {
        Flow::More
    }

    fn room_for(&mut self, _: Peer, _: Head) -> Option<&mut [u8]> {
        None
    }

    fn on_stored(&mut self, _: Peer, _: Head, _: usize) -> Flow {
        Flow::More
    }
}
