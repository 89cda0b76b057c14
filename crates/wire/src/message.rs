//! The messages. Any change to these types needs a new version in `channel.rs`.

use std::ffi::OsString;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use muster_job::{Binding, Layout, Lookup, Program, RankId, StdinMode, Universe, Wish};
use muster_trace_file::{Marker, Record, Vitals};
use serde::{Deserialize, Serialize};

use crate::{Evidence, GdbNews, GdbOrder, Inquiry, PvmNews, PvmOrder, Survey};

/// An agent stops reading a stream of its ranks while this much of it awaits [`Order::Credit`].
///
/// What the pipes hold when a rank ends is sent regardless.
/// It shrinks as hosts are added, so that together they cannot swamp the controller.
pub fn output_window_bytes(host_count: usize) -> u64 {
    ((2 << 20) / host_count.max(1) as u64).clamp(16 << 10, 512 << 10)
}

/// A controller stops reading its input while this many chunks await [`Report::InputTaken`].
pub const INPUT_WINDOW_CHUNKS: usize = 4;

/// Names an agent of a run. Each serves one job's ranks on one host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Post {
    /// The job's number, which is 0 unless it was spawned.
    pub job: u32,
    /// The host's position among those of the job.
    pub position: u32,
}

/// Which of a host's agents an order is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Addressee {
    /// Every one.
    All,
    /// Those of this job.
    Job(u32),
    /// This one.
    Agent(Post),
}

impl Addressee {
    /// The posts that it covers.
    pub fn posts(self) -> RangeInclusive<Post> {
        let jobs =
            |first, last| Post { job: first, position: 0 }..=Post { job: last, position: u32::MAX };
        match self {
            Addressee::All => jobs(0, u32::MAX),
            Addressee::Job(job) => jobs(job, job),
            Addressee::Agent(post) => post..=post,
        }
    }
}

/// From the controller to an agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Start these ranks. It is the first order, and comes once.
    Start(Box<Assignment>),
    /// A chunk of standard input; an empty one is its end.
    Input(#[serde(with = "serde_bytes")] Vec<u8>),
    /// This many bytes of a stream have been dealt with.
    Credit(Stream, u64),
    /// Keys and values that ranks have put, on any host.
    Share(Vec<(String, String)>),
    /// Every rank has entered the PMI barrier.
    Release,
    /// Pass this signal on to every rank.
    Signal(i32),
    /// Stop every process of the job, and answer [`Report::Suspended`].
    Suspend,
    /// Let them go on.
    Resume,
    /// Start no more ranks, and ask the running ones to end.
    Terminate,
    /// Start no more ranks, and end the running ones.
    Kill,
    /// What an agent has sent as [`Report::Announce`].
    Hear(Notice),
    /// What this rank has asked for in [`Report::Ask`].
    Answer(u32, Answer),
    /// Another host has taken all input so far and waits for more, so put aside what is unread.
    InputAwaited,
    /// Report this host's vitals.
    Look,
    /// What [`Report::AskTime`] has said, and the controller's time.
    Time(u64, u64),
    /// A debugger's.
    Gdb(GdbOrder),
    /// Hold the round of this number.
    Inspect(u64, Inquiry),
    /// For a PVM task.
    Pvm(PvmOrder),
    /// Answer [`Report::Clock`]. The host does so itself, since it may have no agent.
    ReadClock,
}

/// One host's part of a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    /// Tells this job from all others.
    pub job_id: u64,
    /// All programs of the job.
    pub programs: Vec<Program>,
    /// The host of each rank.
    pub layout: Layout,
    /// What the user calls each of those hosts.
    pub host_names: Vec<String>,
    /// This host's position among them.
    pub host: usize,
    /// Which ranks get [`Order::Input`].
    pub stdin: StdinMode,
    /// How ranks are tied to processors.
    pub binding: Binding,
    /// `MPI_UNIVERSE_SIZE`.
    pub universe: Universe,
    /// `None` for the run's first job.
    pub spawned: Option<Spawned>,
}

impl Assignment {
    /// The ranks of this host, in rising order.
    pub fn ranks(&self) -> Vec<u32> {
        self.layout.ranks(self.host)
    }
}

/// What only the agents of a spawned job are told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spawned {
    /// What its PMI store holds from the start.
    pub preput: Vec<(String, String)>,
    /// How to find each of its programs.
    pub lookups: Vec<Lookup>,
    /// This host's paths for the first job's programs, if the run is across hosts.
    pub first_programs: Vec<OsString>,
    /// How many other ranks of the run this host has.
    pub neighbour_count: u32,
}

/// What a rank asks of the controller. It asks one thing at a time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    /// Start a job of these programs, with these keys and values in its store.
    Spawn(Vec<Wish>, Vec<(String, String)>),
    /// Let this name stand for this port.
    Publish(String, String),
    /// Tell this name's port.
    Lookup(String),
    /// Withdraw this name.
    Unpublish(String),
}

/// The controller's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// This many ranks of each program have been started.
    Spawned(Vec<u32>),
    /// The name service has done it, and found this port if one was looked up.
    Name(Option<String>),
    /// It cannot be done, for this reason.
    Denied(String),
}

/// From an agent to the controller.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// What a rank wrote; an empty chunk is the end of that stream.
    Output(u32, Stream, #[serde(with = "serde_bytes")] Vec<u8>),
    /// What became of a rank.
    Rank(u32, RankEvent),
    /// Keys and values that ranks of this host have put.
    Puts(Vec<(String, String)>),
    /// The oldest chunk of input has reached every rank that reads it, or has been put aside.
    InputTaken,
    /// No rank of this host reads input any more.
    InputRefused,
    /// The job's processes on this host are stopped.
    Suspended,
    /// Not all ranks could be started, for the reason that the sentence gives.
    CannotStart(StartFailure, String),
    /// Nothing of the job is left on this host. It is the last report.
    Finished,
    /// For the other agents, at once and ahead of any later [`Order::Release`].
    Announce(Notice),
    /// This rank waits for [`Order::Answer`].
    Ask(u32, Question),
    /// Every rank of this host exists. Only the agents of a spawned job say so.
    Started,
    /// For the trace or the profile, and for those who watch.
    Record(Record),
    /// The agent's time, for which it wants the controller's.
    AskTime(u64),
    /// For a debugger.
    Gdb(GdbNews),
    /// Where ranks are, what they wait for, or how they crashed.
    Evidence(Evidence),
    /// From a PVM task: its rank, and its line.
    Pvm(u32, u32, PvmNews),
    /// The host's time, in microseconds since 1970.
    Clock(i64),
}

/// From a visitor to the controller of a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// Send the hosts' vitals and the ranks' markers from now on.
    Watch,
    /// For the ranks' gdbs. One visitor at a time may attach, and detaches by leaving.
    Gdb(GdbOrder),
    /// Kill the job.
    Kill,
    /// Send a [`Glimpse::Survey`] for each agent, and then [`Glimpse::Surveyed`].
    Stacks,
    /// The same without stacks, so that no rank is stopped.
    Waits,
    /// Send one [`Glimpse::Output`] now, and when the run ends another and [`Glimpse::Ended`].
    Output,
}

/// From the controller to a visitor.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Glimpse {
    /// The program, and how many ranks the first job has. It is the first.
    Run(String, u32),
    /// Those of the host of this name.
    Vitals(String, Vitals),
    /// That of a rank of this job.
    Marker(u32, Marker),
    /// For the visitor that debugs it.
    Gdb(GdbNews),
    /// The stacks of this job's ranks on the host of this name.
    Survey(u32, String, Survey),
    /// That was all. These hosts have not answered.
    Surveyed(Vec<String>),
    /// The latest of what this visitor has not had, and how many bytes the run has written in all.
    Output(Vec<Written>, u64),
    /// The run's exit status.
    Ended(u8),
}

/// A piece of a run's output.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    /// Without one, these are muster's own words.
    pub rank: Option<RankId>,
    /// Where it went.
    pub stream: Stream,
    /// They may begin and end anywhere in a line.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// What one agent tells the others. The controller passes it on unread, and may echo it too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice {
    /// What the host at this position brings to the PMIx fence that the next release ends.
    Fence(u32, #[serde(with = "serde_bytes")] Vec<u8>),
    /// Where rank 0 may listen for the other ranks. Their hosts wait for it before they start them.
    Invitation(Invitation),
    /// The address at which the second host reaches the first, if that has several.
    Reached(IpAddr),
}

/// The addresses of rank 0's host, and the ports that it has reserved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invitation {
    /// Each with its subnet, best first.
    pub addresses: Vec<String>,
    /// The port for rank 0.
    pub port: u16,
    /// If there are several addresses, a port on which nothing listens, to try them with.
    pub probe_port: Option<u16>,
}

/// One of a rank's two outputs. As a number it indexes a pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

impl Stream {
    /// Both, in the order of their numbers.
    pub const BOTH: [Stream; 2] = [Stream::Stdout, Stream::Stderr];
}

/// A step in the life of a rank.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum RankEvent {
    /// It called `MPI_Init`.
    Joined,
    /// It waits for [`Order::Release`]. Its puts have been reported.
    EnteredBarrier,
    /// It called `MPI_Finalize`.
    Finalized,
    /// It asked for the job to end with this code and explanation.
    Aborted(i32, String),
    /// It broke the PMI protocol by sending this.
    Violation(String),
    /// Its process ended. All that it wrote has been reported.
    Ended(Ending),
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// It exited with this status.
    Exit(u8),
    /// This signal ended it.
    Signal(i32),
}

/// The kinds of reason for which a rank does not start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartFailure {
    /// There is no such program.
    NotFound,
    /// The program cannot be executed.
    NotExecutable,
    /// The host has run out of something.
    Resources,
}
