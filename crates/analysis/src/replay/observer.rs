//! What a replay tells. Times count from the run's start, and threads, sites and communicators are the run's.
#![allow(missing_docs)]

use muster_trace::{EventKind, Part};

/// Each thread's steps come in their order, but different threads' only roughly in the order of time.
pub trait Observer {
    /// A call comes once it has ended, after its messages and its wait.
    fn step(&mut self, _step: &Step) {}
    /// A call has sent the message of this id. Not every message is received.
    fn sent(&mut self, _thread: usize, _id: u64) {}
    fn received(&mut self, _message: &Message) {}
    fn wait(&mut self, _wait: &Wait) {}
}

/// An event, with its times put right. Regions that a thread leaves open are not ended.
pub struct Step<'a> {
    pub thread: usize,
    pub kind: EventKind,
    pub site: u32,
    pub start_ns: i64,
    pub end_ns: i64,
    /// [`Run::ends_of`](crate::Run::ends_of) says whom they are about.
    pub parts: &'a [Part],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Message {
    pub id: u64,
    pub sender: usize,
    pub receiver: usize,
    pub communicator: u32,
    pub tag: i32,
    pub bytes: u64,
    /// The start of the call that sent it.
    pub sent_ns: i64,
    /// The end of the one that got it, which is never earlier.
    pub received_ns: i64,
}

/// Time in which a call could do nothing, since another thread had not got as far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wait {
    pub kind: WaitKind,
    pub thread: usize,
    pub site: u32,
    pub length_ns: u64,
    /// Tests that found nothing came just before, and took so long. The last was at this site.
    pub polled_ns: u64,
    pub polled_site: u32,
    pub until_ns: i64,
    /// That thread, and the site at which it arrived.
    pub cause: (usize, u32),
    /// The same, unless that one had mostly been waiting itself. Then it is the start of the chain.
    pub root_cause: (usize, u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    LateSender,
    LateReceiver,
    Collective,
    /// A rank had reached `MPI_Finalize`, and others had not. The report works these out.
    Finalize,
}

/// What did not fit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Repairs {
    /// Calls that seemed to end before what they had waited for began. Each was made longer.
    pub stretched_count: u64,
    pub longest_stretch_ns: u64,
    /// Receives whose sends are not in the file.
    pub unpaired_count: u64,
}
