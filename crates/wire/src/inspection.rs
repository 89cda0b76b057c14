//! The messages by which a controller learns where its ranks are, and what they wait for.

use muster_trace_file::Place;
use muster_witness::{Peers, Statement};
use serde::{Deserialize, Serialize};

/// What every agent is asked. Each answers [`Evidence::Done`] with the round's number.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inquiry {
    /// Have these ranks count what has passed among them.
    Count(Peers),
    /// Ask the waiting ranks where they are.
    Waits,
    /// The same, and stop each rank for a moment to read its stacks.
    Stacks,
}

/// What an agent has learnt of its ranks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evidence {
    /// This rank has said so. It counts as an answer only to the round that is open.
    Stated(u32, Box<Statement>),
    /// A process of this rank has died.
    Crashed(u32, Crash),
    /// This round is over. The survey of a count is empty.
    Done(u64, Survey),
}

/// Where a fatal signal found a process.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    /// The signal's number.
    pub signal: i32,
    /// The address that could not be used.
    pub fault_address: Option<u64>,
    /// Whether that lies beyond the end of the stack.
    pub has_overflowed: bool,
    /// Innermost first.
    pub places: Vec<Place>,
}

/// The ranks of one agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    /// The portraits name them by their positions.
    pub places: Vec<Place>,
    /// One for each rank that runs.
    pub portraits: Vec<Portrait>,
}

/// One rank in a survey.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Portrait {
    /// Its rank in its job.
    pub rank: u32,
    /// What it says, if it is in a wait of muster's library.
    pub statement: Option<Statement>,
    /// The place of each address in that.
    pub sites: Vec<(u64, u32)>,
    /// The stack of its first thread, and then the different ones of the others, each innermost first.
    pub threads: Vec<Vec<u32>>,
    /// What is amiss, such as that it is stopped, or why its stacks cannot be read.
    pub remark: Option<String>,
}
