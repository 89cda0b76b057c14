//! What a file holds. Postcard goes by position, so nothing here is reordered, and new variants come last.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::Tally;

/// Each agent numbers its places, processes and lanes from 0, in the order of their records, and each
/// process its sites and communicators. Times are by the clock of that agent's host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    /// It is the first.
    Run(RunInfo),
    /// It is that agent's first.
    Agent(AgentInfo),
    Clock(ClockReading),
    Vitals(Vitals),
    Marker(Marker),
    /// The text of a file that a place names.
    Source {
        path: String,
        text: String,
    },
    Place(Place),
    Process {
        rank: u32,
    },
    /// A function of MPI's and its caller, a region, which has no place, or a routine, which has no name.
    Site {
        process: u32,
        name: String,
        place: Option<u32>,
    },
    /// Only an intercommunicator has `remote` members.
    Communicator {
        process: u32,
        local: Vec<Ranks>,
        remote: Vec<Ranks>,
    },
    /// What other jobs' communicators call this agent's job.
    JobKey(u64),
    Lane {
        process: u32,
        thread: u32,
    },
    /// Whole events, in `muster-trace`'s encoding.
    Events {
        lane: u32,
        starts_segment: bool,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    LaneEnd(u32, LaneEnd),
    /// The sums of one thread's calls and regions, or of its routines.
    Tally {
        process: u32,
        tally: Box<Tally>,
    },
    Stacks(Stacks),
    Index(Vec<Entry>),
    /// It is that agent's last, unless its host was lost.
    End,
    /// More of a checked process's steps, or with none their end. No file has these.
    Steps {
        process: u32,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// PGPVM2's limit: `PGSORT` shows the tasks on so many processors.
    Processors(u32),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInfo {
    pub command: Vec<String>,
    pub started_unix_ms: u64,
    /// The start, by the clock that readings compare with.
    pub origin_ns: u64,
    /// Equal names are one clock.
    pub clock: String,
    pub has_events: bool,
    /// What a sample stands for, if stacks were sampled.
    pub sample_period_ns: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentInfo {
    pub host: String,
    pub clock: String,
    /// 0 unless it was spawned.
    pub job: u32,
    pub ranks: Vec<u32>,
}

/// The controller's clock, as an agent has read it between two looks at its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockReading {
    pub asked_ns: u64,
    pub controller_ns: u64,
    pub answered_ns: u64,
}

/// A whole host's. All but the time and the memory count from its boot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vitals {
    pub time_ns: u64,
    pub user_ms: u64,
    pub system_ms: u64,
    pub idle_ms: u64,
    pub used_memory_bytes: u64,
    pub page_faults: u64,
    pub major_page_faults: u64,
    pub context_switches: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl Vitals {
    /// The part of the cores' time that was not idle, from 0 to 1.
    pub fn busy_share_since(&self, earlier: &Self) -> f64 {
        let rise = |field: fn(&Self) -> u64| field(self).saturating_sub(field(earlier)) as f64;
        let busy_ms = rise(|it| it.user_ms) + rise(|it| it.system_ms);
        busy_ms / (busy_ms + rise(|it| it.idle_ms)).max(1.0)
    }
}

/// One of POE's. A light of -1 changes only the text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    pub rank: u32,
    pub time_ns: u64,
    pub light: i32,
    pub colour: i32,
    pub text: String,
}

/// Some code.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The path of the program or the library.
    pub module: String,
    /// Its function, and then those that it was inlined into. There is at least one.
    pub frames: Vec<Frame>,
}

/// What is not known is empty, or 0.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// As [`muster_trace::Run`]: the job, the first rank, the count and the stride.
pub type Ranks = (u64, u32, u32, i32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneEnd {
    pub ended_ns: u64,
    /// The site and the start of a call that never returned.
    pub open_call: Option<(u32, u64)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stacks {
    pub rank: u32,
    /// Each stack's places, innermost first, and its number of samples.
    pub counts: Vec<(Vec<u32>, u64)>,
}

/// Where a frame lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub offset: u64,
    /// For events, their agent, their lane, and their first time if they start a segment.
    pub events: Option<(u32, u32, Option<u64>)>,
}

impl Entry {
    pub fn of(offset: u64, agent: u32, record: &Record) -> Entry {
        let events = match record {
            Record::Events { lane, starts_segment, bytes } => {
                let first = || {
                    Some(muster_trace::Decoder::default().decode(&mut &bytes[..]).ok()?.start_ns)
                };
                Some((agent, *lane, starts_segment.then(first).flatten()))
            }
            _ => None,
        };
        Entry { offset, events }
    }
}
