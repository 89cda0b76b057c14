//! The messages by which a controller learns where its ranks are, and what they wait for.

use muster_trace_file::Place;
use muster_witness::{Peers, Statement};
use serde::{Deserialize, Serialize};

/// What every agent is asked. Each answers [`Evidence::Done`] with the round's number.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inquiry {
    /// Have these ranks count what has passed among them.
    Count(Peers),
    /// Ask the waiting ranks where they are, and read what each rank has used.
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
    /// Likewise.
    pub usages: Vec<Usage>,
}

/// What a rank has used, with all the processes that it has started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Its rank in its job.
    pub rank: u32,
    /// The one of those that has had most processor time.
    pub process: u32,
    /// That one's name.
    pub name: String,
    /// That one's letter in `ps`.
    pub state: char,
    /// Processor time.
    pub cpu_ms: u64,
    /// How long the rank has run.
    pub age_ms: u64,
    /// What is resident.
    pub memory_bytes: u64,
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
