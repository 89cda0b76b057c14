//! What precedes a frame in a stream: its kind and length in one word, then its head, little-endian.

use crate::{Head, MAX_PAYLOAD};

pub const HEADER_BYTES: usize = 20;

/// A run is no longer than this, so that other frames get a turn in the middle of a long message.
pub const MAX_RUN: usize = 4 << 20;

const LENGTH_BITS: u32 = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A frame that is delivered whole.
    Frame,
    /// Bytes that may be delivered in any pieces.
    Run,
    /// The sender asks its peers to hold back.
    Congested,
    /// It no longer does.
    Relieved,
    /// Nothing follows, and the stream may end.
    Goodbye,
    /// To another job: the sender will start nothing new, but still answers.
    Finishing,
}

#[derive(Clone, Copy)]
pub struct Header {
    pub kind: Kind,
    pub length: usize,
    pub head: Head,
}

impl Header {
    #[inline]
    pub fn encode(self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        let word = (self.kind as u32) << LENGTH_BITS | self.length as u32;
        bytes[..4].copy_from_slice(&word.to_le_bytes());
        bytes[4..].copy_from_slice(&self.head.to_le_bytes());
        bytes
    }

    /// Returns `None` for what no endpoint sends.
    #[inline]
    pub fn decode(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let word = u32::from_le_bytes(*bytes.first_chunk()?);
        let length = (word % (1 << LENGTH_BITS)) as usize;
        let kind = match (word >> LENGTH_BITS, length) {
            (0, ..=MAX_PAYLOAD) => Kind::Frame,
            (1, 1..=MAX_RUN) => Kind::Run,
            (2, 0) => Kind::Congested,
            (3, 0) => Kind::Relieved,
            (4, 0) => Kind::Goodbye,
            (5, 0) => Kind::Finishing,
            _ => return None,
        };
        Some(Self { kind, length, head: Head::from_le_bytes(*bytes.last_chunk()?) })
    }
}
