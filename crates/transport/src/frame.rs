//! What endpoints send each other, and who takes it.

use crate::Peer;

/// The largest payload of one frame.
pub const MAX_PAYLOAD: usize = 32 << 10;

/// Payloads are cut only at multiples of this, so no plain number is split.
pub const FRAGMENT_UNIT: usize = 32;

/// The bits that go before a frame's payload. Their meaning is the caller's.
pub type Head = u128;

/// A frame as it lies in shared memory or in a connection's buffer.
pub struct Frame<'a> {
    /// Its sender.
    pub from: Peer,
    /// Its head.
    pub head: Head,
    /// Its payload.
    pub payload: &'a [u8],
    pub(crate) is_in_shuttle: bool,
}

/// What a receiver has done with a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Taken it, and wants this sender's next.
    More,
    /// Taken it, and wants no more from this sender now.
    Enough,
}

/// Takes what [`crate::Endpoint::receive`] finds.
pub trait Receiver {
    /// Takes a frame, or the next piece of a run.
    fn on_frame(&mut self, frame: Frame<'_>) -> Flow;

    /// Where the rest of the runs with this head can be stored, cut anywhere, with no copy between.
    /// Once it has given room for a run, it must go on doing so.
    fn room_for(&mut self, from: Peer, head: Head) -> Option<&mut [u8]>;

    /// Hears that so many bytes now lie at the start of that room.
    fn on_stored(&mut self, from: Peer, head: Head, count: usize) -> Flow;
}
