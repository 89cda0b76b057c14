//! The replay as exports and pictures want it: no time is negative, regions nest and all end, and each part has its message.
#![allow(missing_docs)]

use std::io;

use muster_trace::{Act, EventKind, Part};
use muster_trace_file::Marker;

use crate::{Message, Observer, Run, Step, Wait, replay};

/// Deeper regions count as part of their parents.
const MAX_DEPTH: usize = 1 << 16;

/// What a thread does. Its times never go back.
pub enum Happening<'a> {
    Call(Call<'a>),
    Begin { site: u32, time_ns: u64 },
    End { site: u32, start_ns: u64, time_ns: u64 },
    Pause { time_ns: u64 },
    Resume { time_ns: u64 },
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub site: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub deeds: &'a [Deed],
    /// For how long, and for which rank.
    pub wait: Option<(u64, u32)>,
    /// It has only the parts that did not fit in the last one, and takes no time.
    pub is_continuation: bool,
}

/// A part, with the run's numbers.
#[derive(Clone, Copy)]
pub struct Deed {
    pub part: Part,
    pub communicator: Option<u32>,
    pub peer: Option<u32>,
    /// The id of what it has sent or received, and when that was sent.
    pub message: Option<(u64, u64)>,
    /// The thread that has sent what it has received.
    pub sender: Option<usize>,
}

impl Deed {
    pub fn sends(&self) -> bool {
        matches!(self.part.act, Act::Send | Act::StartSend)
    }

    pub fn receives(&self) -> bool {
        matches!(self.part.act, Act::Receive | Act::FinishReceive)
    }

    /// Only a message has one.
    pub fn tag(&self) -> Option<u32> {
        let has_tag = self.sends()
            || self.receives()
            || matches!(self.part.act, Act::FinishSend | Act::StartReceive | Act::Probe);
        self.part.tag.try_into().ok().filter(|_| has_tag)
    }

    /// `None` for what has no communicator, such as `MPI_Init`.
    pub fn action(&self) -> Option<&'static str> {
        Some(match self.part.act {
            Act::Send => "send",
            Act::StartSend => "start_send",
            Act::FinishSend => "finish_send",
            Act::Receive => "receive",
            Act::StartReceive => "start_receive",
            Act::FinishReceive => "finish_receive",
            Act::Probe => "probe",
            Act::Collective => "collective",
            Act::StartCollective => "start_collective",
            Act::FinishCollective => "finish_collective",
            Act::Access => "one_sided",
            Act::Transfer => "file",
            _ => return None,
        })
    }
}

/// Takes each thread's happenings in their order.
pub type Sink<'a> = dyn FnMut(usize, Happening) -> io::Result<()> + 'a;

pub struct Timeline<'a> {
    run: &'a Run<'a>,
    /// A host's clock may put its first events before the run's start.
    origin_ns: i64,
}

impl<'a> Timeline<'a> {
    pub fn of(run: &'a Run<'a>) -> Timeline<'a> {
        let starts = run.threads.iter().filter_map(|thread| {
            let mut cursor = run.trace.events(thread.lane, 0);
            cursor.advance().then(|| run.clock_of(thread.rank).run_time(cursor.event().start_ns))
        });
        Timeline { run, origin_ns: starts.fold(0, i64::min) }
    }

    /// For a time by that agent's clock.
    pub fn time(&self, agent: usize, own_ns: u64) -> u64 {
        self.since_origin(self.run.clocks[agent].run_time(own_ns))
    }

    /// For a time that counts from the run's start.
    pub fn since_origin(&self, run_ns: i64) -> u64 {
        run_ns.saturating_sub(self.origin_ns).max(0) as u64
    }

    /// Each with its time and its rank, in the order of time.
    pub fn markers(&self) -> Vec<(u64, u32, &'a Marker)> {
        let mut markers = Vec::new();
        for (number, agent) in self.run.trace.agents.iter().enumerate() {
            markers.extend(agent.markers.iter().filter_map(|marker| {
                let rank = self.run.number_of(agent.info.job, marker.rank)?;
                Some((self.time(number, marker.time_ns), rank, marker))
            }));
        }
        markers.sort_by_key(|it| it.0);
        markers
    }

    /// After the sink's first error it gets nothing more.
    pub fn play(&self, sink: &mut Sink) -> io::Result<()> {
        let threads = self.run.threads.iter().map(|_| Thread::default()).collect();
        let mut player = Player { timeline: self, sink, threads, deeds: Vec::new(), failure: None };
        replay(self.run, &mut player);
        player.failure.map_or(Ok(()), Err)?;
        for (number, (state, thread)) in player.threads.iter().zip(&self.run.threads).enumerate() {
            let agent = self.run.ranks[thread.rank as usize].agent;
            let ended_ns = thread.lane.end.map_or(0, |it| self.time(agent, it.ended_ns));
            let time_ns = ended_ns.max(state.last_ns);
            for &(site, start_ns) in state.regions.iter().rev() {
                (player.sink)(number, Happening::End { site, start_ns, time_ns })?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Thread {
    last_ns: u64,
    last_call_site: u32,
    /// The site and the start of each that is open.
    regions: Vec<(u32, u64)>,
    too_deep_count: u64,
    /// These are of the call that is about to be told.
    sent: Vec<u64>,
    received: Vec<Message>,
    wait: Option<(u64, u32)>,
}

struct Player<'a, 'b> {
    timeline: &'a Timeline<'a>,
    sink: &'a mut Sink<'b>,
    threads: Vec<Thread>,
    deeds: Vec<Deed>,
    failure: Option<io::Error>,
}

impl Player<'_, '_> {
    fn gather_deeds(&mut self, step: &Step, start_ns: u64) {
        let (run, thread) = (self.timeline.run, &mut self.threads[step.thread]);
        let process = &run.processes[run.threads[step.thread].process];
        let (mut sent, mut received) =
            (thread.sent.drain(..), thread.received.drain(..).peekable());
        self.deeds.clear();
        for &part in step.parts {
            let (communicator, peer) = run.ends_of(process, &part).unzip();
            let mut deed =
                Deed { part, communicator, peer: peer.flatten(), message: None, sender: None };
            if deed.sends() && deed.peer.is_some() {
                deed.message = sent.next().map(|id| (id, start_ns));
            } else if deed.receives() {
                let message = received.next_if(|it| {
                    (Some(it.communicator), Some(run.threads[it.sender].rank), it.tag)
                        == (communicator, deed.peer, part.tag)
                });
                deed.sender = message.map(|it| it.sender);
                deed.message = message.map(|it| (it.id, self.timeline.since_origin(it.sent_ns)));
            }
            self.deeds.push(deed);
        }
    }
}

impl Observer for Player<'_, '_> {
    fn step(&mut self, step: &Step) {
        let time_ns =
            self.timeline.since_origin(step.start_ns).max(self.threads[step.thread].last_ns);
        self.gather_deeds(step, time_ns);
        let thread = &mut self.threads[step.thread];
        // Readers sort by time, and would take a mended message's two ends in either order.
        let arrivals = self.deeds.iter().filter(|it| it.receives()).filter_map(|it| it.message);
        let end_ns = self.timeline.since_origin(step.end_ns).max(time_ns);
        thread.last_ns = arrivals.map(|(_, sent_ns)| sent_ns + 1).fold(end_ns, u64::max);
        let call = Call {
            site: step.site,
            start_ns: time_ns,
            end_ns: thread.last_ns,
            deeds: &self.deeds,
            wait: thread.wait.take(),
            is_continuation: false,
        };
        let happening = match step.kind {
            EventKind::Call => {
                thread.last_call_site = step.site;
                Happening::Call(call)
            }
            EventKind::More if self.deeds.iter().all(|it| it.action().is_none()) => return,
            EventKind::More => {
                Happening::Call(Call { site: thread.last_call_site, is_continuation: true, ..call })
            }
            EventKind::Begin if thread.regions.len() == MAX_DEPTH => {
                return thread.too_deep_count += 1;
            }
            EventKind::Begin => {
                thread.regions.push((step.site, time_ns));
                Happening::Begin { site: step.site, time_ns }
            }
            EventKind::End if thread.too_deep_count > 0 => return thread.too_deep_count -= 1,
            EventKind::End => {
                let Some((site, start_ns)) = thread.regions.pop() else { return };
                Happening::End { site, start_ns, time_ns }
            }
            EventKind::Pause => Happening::Pause { time_ns },
            EventKind::Resume => Happening::Resume { time_ns },
        };
        if self.failure.is_none() {
            self.failure = (self.sink)(step.thread, happening).err();
        }
    }

    fn sent(&mut self, thread: usize, id: u64) {
        self.threads[thread].sent.push(id);
    }

    fn received(&mut self, message: &Message) {
        self.threads[message.receiver].received.push(*message);
    }

    fn wait(&mut self, wait: &Wait) {
        let cause = self.timeline.run.threads[wait.cause.0].rank;
        self.threads[wait.thread].wait = (wait.length_ns > 0).then_some((wait.length_ns, cause));
    }
}

/// Each thread's number within its rank, which may have run several programs.
pub fn numbers_within_ranks(run: &Run) -> Vec<usize> {
    run.threads.chunk_by(|one, next| one.rank == next.rank).flat_map(|it| 0..it.len()).collect()
}

/// Nanoseconds, which are shown as seconds without rounding.
pub struct Seconds(pub u64);

impl std::fmt::Display for Seconds {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}.{:09}", self.0 / 1_000_000_000, self.0 % 1_000_000_000)
    }
}
