//! What a network has to offer: an ordered stream of bytes to each peer, and one back.

use crate::Peer;
use rustix::event::PollFd;

/// Why nothing more will come from a peer, as the end of a sentence.
pub struct Ended(pub String);

/// Moves bytes over one kind of network. No call waits, and a link is made by its first write.
///
/// A peer that cannot be reached is reported through [`crate::Launcher::abort`].
pub trait Carrier {
    /// Takes some of `parts`, one after the other, and returns how many bytes: 0, or at least `least`.
    /// `least` is at most a header and [`crate::MAX_PAYLOAD`].
    ///
    /// What it takes must leave within a millisecond, or as soon as there is room, even if the caller
    /// goes away. `more_follows` says that another write comes at once.
    fn write(&mut self, to: Peer, parts: [&[u8]; 2], least: usize, more_follows: bool) -> usize;

    /// Sends what it is holding back, and returns whether nothing is left.
    fn flush(&mut self) -> bool;

    /// Adds the peers from which there may be something to read.
    fn find_readable(&mut self, peers: &mut Vec<Peer>);

    /// Fills `rooms`, one after the other, with what has come from a peer, and returns how many bytes.
    fn read(&mut self, from: Peer, rooms: [&mut [u8]; 2]) -> Result<usize, Ended>;

    /// What becomes ready when there is something to read, or room for a write that was refused.
    /// `None` means that there may be already.
    fn prepare_sleep(&mut self) -> Option<Vec<PollFd<'_>>>;

    /// What a message calls a peer, such as "rank 3 on node-b".
    fn title(&mut self, peer: Peer) -> String;

    /// Whether a link to this peer of another job exists, or is being made.
    fn is_linked(&self, _: Peer) -> bool {
        false
    }

    /// Drops the link to a peer of another job, unless it still holds bytes. The next write makes a new one.
    fn hang_up(&mut self, _: Peer) -> bool {
        false
    }

    /// Calls a peer if need be, and says whether writes to it would now go straight to the kernel.
    fn connect(&mut self, _: Peer) -> bool {
        true
    }

    /// Takes bytes that [`Self::write`] has refused, up to a large bound, and sends them while the caller is away.
    fn stow(&mut self, _: Peer, _: &[u8]) -> usize {
        0
    }

    /// Drops the link to a peer that has gone for good, with all that it holds. Its number may go to another.
    fn forget(&mut self, _: Peer) {}

    /// Whether all that was written has reached the peers' hosts, so that closing would lose nothing.
    fn is_delivered(&mut self) -> bool {
        self.flush()
    }

    /// Whether another thread has asked for attention since the last call.
    fn take_nudge(&mut self) -> bool {
        false
    }
}
