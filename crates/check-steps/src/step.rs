//! What a process tells. Sites are the recorder's numbers, and ranks are those of the whole job.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::Pattern;

/// A source or a tag that is left open.
pub const ANY: i32 = -1;

/// The predefined reductions, less their `MPI_`. Any later position stands for one of the program's own.
pub const OPERATIONS: [&str; 12] =
    ["MAX", "MIN", "SUM", "PROD", "LAND", "BAND", "LOR", "BOR", "LXOR", "BXOR", "MINLOC", "MAXLOC"];

/// A ticket names an operation from its start to its end, and is then used again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// It is told before MPI is called, which may never return.
    Start {
        ticket: u32,
        entry: u32,
    },
    End {
        ticket: u32,
        ending: Ending,
    },
    /// The site of the call that completes the next requests.
    At(u32),
    /// What a receive with a wildcard has got.
    Matched {
        ticket: u32,
        source: i32,
        tag: i32,
    },
    Message {
        entry: u32,
        message: Message,
    },
    Remark(Box<Remark>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The program could not have gone on without it.
    Awaited,
    /// The program might have done something else, had it not been ready.
    Chosen,
    /// It goes on, and nobody waits for it.
    Freed,
    /// It was cancelled or refused.
    Withdrawn,
    /// Whether it took place is not known.
    Lost,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Direction {
    /// It may wait for its receive, or may not.
    #[default]
    Send,
    SynchronousSend,
    /// A buffered or a ready send, which waits for nothing.
    LocalSend,
    Receive,
    /// A probe that has found a message, and leaves it there.
    Peek,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Message {
    pub site: u32,
    pub direction: Direction,
    pub is_blocking: bool,
    /// Whether its source is open, and several other ranks could send.
    pub has_rivals: bool,
    /// The same number in every member.
    pub communicator: u64,
    pub peer: i32,
    pub tag: i32,
    pub payload: Payload,
}

/// So many times one of the process's [patterns](Remark::Pattern).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload {
    pub pattern: u32,
    pub repeats: u64,
}

impl Payload {
    /// It agrees with any other.
    pub const UNKNOWN: Payload = Payload { pattern: u32::MAX, repeats: 0 };
}

/// What is too rare to need a short form.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remark {
    /// It is the first.
    Joined {
        rank: u32,
        size: u32,
    },
    /// A second thread calls MPI, so the order of the steps is no longer the program's.
    Threaded,
    /// Patterns are numbered from 0, in the order of these.
    Pattern(Pattern),
    Entered(Seat),
    Left(u64),
    /// The members may disagree on which communicator has this number.
    Unsure(u64),
    Collective {
        entry: u32,
        collective: Collective,
    },
    /// An entry for a request that is paired with nothing.
    Request {
        entry: u32,
        site: u32,
    },
    /// The receive of a message that a matched probe has taken.
    Claimed {
        ticket: u32,
        site: u32,
        payload: Payload,
    },
    /// A buffer that was being sent has changed between these two sites.
    Changed {
        started: u32,
        ended: u32,
    },
    /// Two calls' buffers overlap. Each has its site, and whether it writes.
    Shared([(u32, bool); 2]),
    /// The site at which it is done with MPI, or `None` if it has begun again.
    Finalizing(Option<u32>),
    /// It has more operations under way than there are tickets, and tells no more.
    Overwhelmed,
}

/// A process's place in a communicator, a window or a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub communicator: u64,
    /// An intercommunicator's members are counted through one group and then the other.
    pub member: u32,
    pub size: u32,
    /// The first member of that second group, or 0.
    pub divide: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collective {
    pub site: u32,
    pub is_blocking: bool,
    /// Functions that may meet each other have the same.
    pub kind: u16,
    pub communicator: u64,
    pub member: u32,
    /// A member.
    pub root: Option<u32>,
    /// A position in [`OPERATIONS`].
    pub operation: Option<u8>,
    pub sent: Amounts,
    pub received: Amounts,
}

/// What a member exchanges with the others, or with the other group.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Amounts {
    None,
    Each(Payload),
    /// By the other's rank in its own group.
    PerPeer(Vec<Payload>),
}
