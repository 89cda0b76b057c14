//! What the check has found.
#![allow(missing_docs)]

use muster_check_steps::Signature;
use muster_job::RankSet;
use muster_trace_file::{Frame, Place};

/// One mistake in the source, however often and wherever it was made. Its details are those of the first time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub problem: Problem,
    pub parties: Vec<Party>,
    pub count: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Problem {
    MessageType,
    MessageTooLong,
    CollectiveKind,
    CollectiveRoot,
    CollectiveOperation,
    CollectiveCount,
    CollectiveType,
    CollectiveSkipped,
    BufferChanged,
    BufferShared,
    RequestLeaked,
    MessageUnreceived,
    /// The parties would wait for each other in turn, if no send were buffered.
    NeedsBuffering,
    /// The same, if collectives waited for all members.
    NeedsLooseCollectives,
}

/// The ranks that did one thing at one line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Party {
    pub ranks: RankSet,
    pub call: Call,
    pub deed: Deed,
}

/// One of MPI's functions, and where it is called.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Call {
    pub function: String,
    /// It has no line if the program was built without `-g`.
    pub caller: Frame,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Deed {
    Calls,
    Sends(Data),
    Expects(Data),
    SendsWithTag(Option<Signature>, i32),
    /// Its rank in the communicator.
    NamesRoot(u32),
    /// A predefined operation, or else one of the program's.
    Applies(Option<&'static str>),
    Reads,
    Writes,
    Starts,
    Completes,
    /// It waits for the next party to make the call `partner`, and if it is nonblocking does so in `within`.
    Awaits {
        partner: Call,
        within: Option<Call>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Data {
    pub signature: Signature,
    /// The position and the type of the first value that the other party has otherwise.
    pub odd_value: Option<(u64, String)>,
}

/// What is said once the run is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    pub finding_count: usize,
    /// Whether there were more than can be kept.
    pub has_more: bool,
    /// Sends, receives and collective calls.
    pub operation_count: u64,
    /// That of the first job.
    pub size: u32,
    /// Those of its ranks that were not seen to use MPI.
    pub unseen: RankSet,
    /// Whether some operations were let go unpaired.
    pub is_partial: bool,
}

impl Call {
    pub(crate) fn new(function: &str, place: Option<&Place>) -> Call {
        let caller = place.and_then(|it| it.frames.first()).cloned().unwrap_or_default();
        Call { function: function.to_owned(), caller }
    }
}
