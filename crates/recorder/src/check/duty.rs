//! What the table says of a function for the check, and a call's arguments read by that.

use muster_check_steps::Direction;

use crate::hook::{Hook, Words};
use crate::library::Abi;

/// Positions count machine words, as a [`Hook`]'s do.
pub struct Duty {
    pub task: Task,
    /// Whether the program's own calls can be made within it.
    pub calls_back: bool,
    /// Collectives that may meet have the same.
    pub kind: u16,
    pub sent: Option<Side>,
    pub received: Option<Side>,
    pub operation: Option<u8>,
    /// A matched message, a datatype that it makes or frees, or the tag of a new communicator.
    pub subject: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    None,
    Init,
    Finalize,
    /// A send in this way, a receive, or both.
    Message(Direction),
    Probe,
    /// The receive of what a matched probe has taken.
    Claim,
    Collective(Flow),
    /// It makes a communicator, and is no collective of another.
    Create,
    Free,
    /// It yields a request that is paired with nothing.
    Request,
    Start,
    Complete,
    /// It tells whether requests are complete, and leaves them.
    Inspect,
    Cancel,
    FreeRequest,
    /// It makes a datatype fit for use.
    Commit,
    FreeDatatype,
}

/// Which way a collective's data goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// It has none that is checked.
    None,
    /// It joins two groups, each of which calls it on its own communicator.
    Bridge,
    Broadcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    Exscan,
    ReduceScatter,
}

#[derive(Clone, Copy)]
pub struct Side {
    pub buffer: u8,
    pub count: u8,
    pub datatype: u8,
    pub displacements: Option<u8>,
    /// Whether there is one for each peer.
    pub has_counts: bool,
    pub has_datatypes: bool,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub hook: &'static Hook,
    pub duty: &'static Duty,
    pub words: &'a Words,
    pub abi: &'static Abi,
    pub site: u32,
}

impl Call<'_> {
    #[inline(always)]
    pub fn at(&self, position: u8) -> usize {
        self.words[usize::from(position) % self.words.len()]
    }

    #[inline(always)]
    pub fn number(&self, position: Option<u8>) -> Option<i32> {
        position.map(|it| self.at(it) as i32)
    }

    /// One that is not null.
    #[inline(always)]
    pub fn address(&self, position: Option<u8>) -> Option<usize> {
        position.map(|it| self.at(it)).filter(|&it| it != 0)
    }

    /// An `int` that it has written, or one of several.
    #[inline(always)]
    pub unsafe fn output(&self, position: Option<u8>, index: usize) -> Option<i32> {
        // SAFETY: the call has written it.
        self.address(position).map(|address| unsafe { *(address as *const i32).add(index) })
    }

    /// A handle that is passed by address, with that address.
    #[inline(always)]
    pub unsafe fn handle_behind(&self, position: Option<u8>) -> Option<(usize, usize)> {
        // SAFETY: there is one.
        self.address(position).map(|place| (unsafe { self.abi.handle_at(place, 0) }, place))
    }

    /// Of a side that has only one.
    #[inline(always)]
    pub fn plain_count(&self, side: Side) -> i64 {
        let words = [side.count, side.count + 1].map(|it| self.at(it));
        match self.hook.is_large {
            false => i64::from(words[0] as i32),
            // SAFETY: a 64-bit count fills both words where they are narrow.
            true => unsafe { words.as_ptr().cast::<i64>().read_unaligned() },
        }
    }

    /// That for `peer`, if there is one for each.
    pub unsafe fn count(&self, side: Side, peer: usize) -> Option<u64> {
        // SAFETY: the array has one for each peer.
        let count = unsafe {
            match (side.has_counts, self.hook.is_large) {
                (false, _) => self.plain_count(side),
                (true, false) => i64::from(self.output(Some(side.count), peer)?),
                (true, true) => *(self.address(Some(side.count))? as *const i64).add(peer),
            }
        };
        count.try_into().ok()
    }

    #[inline(always)]
    pub unsafe fn datatype(&self, side: Side, peer: usize) -> Option<usize> {
        match side.has_datatypes {
            // SAFETY: the array has one for each peer.
            true => Some(unsafe { self.abi.handle_at(self.address(Some(side.datatype))?, peer) }),
            false => Some(self.abi.handle(self.at(side.datatype))),
        }
    }

    pub unsafe fn displacement(&self, side: Side, peer: usize) -> Option<isize> {
        // SAFETY: the array has one for each peer.
        unsafe {
            match self.hook.is_large {
                true => Some(*(self.address(side.displacements)? as *const isize).add(peer)),
                false => self.output(side.displacements, peer).map(|it| it as isize),
            }
        }
    }
}
