//! What the controller knows of each agent, and the credit that paces them.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use muster_job::{JobSpec, Placement, StdinMode};
use muster_wire::{
    Assignment, INPUT_WINDOW_CHUNKS, Order, RankEvent, Report, StartFailure, Stream,
    output_window_bytes,
};
use rustix::event::PollFd;

use crate::carrier::{Arrival, Carrier};

/// Puts wait for the barrier's end, so that many hosts' go out as one message, up to this size.
const MAX_UNSHARED_BYTES: usize = 256 << 10;

/// What an agent says that is not mere bookkeeping.
pub enum News {
    Output(u32, Stream, Vec<u8>),
    Rank(u32, RankEvent),
    CannotStart(StartFailure, String),
    /// An agent went away before its work was done, as the message says.
    Lost(String),
}

struct Agent {
    ranks: Range<u32>,
    uncredited_bytes: [u64; 2],
    suspended: bool,
    /// Whether it has finished or is lost.
    is_done: bool,
}

/// One agent for each host of a placement, in its order.
pub struct Agents<'a> {
    carrier: &'a mut dyn Carrier,
    agents: Vec<Agent>,
    working_count: usize,
    /// For each stream, the hosts that are owed enough credit to be worth a message.
    creditors: [Vec<usize>; 2],
    /// The hosts that still read input, and how many chunks each has yet to take.
    readers: Vec<(usize, usize)>,
    unshared: Vec<(String, String)>,
    unshared_bytes: usize,
}

impl<'a> Agents<'a> {
    /// Sends all agents the first host's assignment, from which the others work out their own.
    pub fn start(
        spec: &JobSpec,
        stdin: StdinMode,
        placement: &Placement,
        carrier: &'a mut dyn Carrier,
    ) -> Agents<'a> {
        carrier.broadcast(&Order::Start(Assignment {
            job_id: RandomState::new().hash_one(()),
            programs: spec.programs.clone(),
            ranks_per_host: placement.ranks_per_host(),
            host_names: placement.names(),
            ranks: placement.ranks(0),
            stdin,
            binding: spec.binding,
        }));
        carrier.flush();
        let hosts = 0..placement.host_count();
        let agent = |host| Agent {
            ranks: placement.ranks(host),
            uncredited_bytes: [0; 2],
            suspended: false,
            is_done: false,
        };
        let reads = |&host: &usize| placement.ranks(host).any(|rank| stdin.includes(rank));
        Agents {
            carrier,
            agents: hosts.clone().map(agent).collect(),
            working_count: hosts.len(),
            creditors: Default::default(),
            readers: hosts.filter(reads).map(|host| (host, 0)).collect(),
            unshared: Vec::new(),
            unshared_bytes: 0,
        }
    }

    pub fn broadcast(&mut self, order: &Order) {
        if *order == Order::Release {
            self.share();
        }
        self.carrier.broadcast(order);
    }

    pub fn flush(&mut self) {
        self.carrier.flush();
    }

    /// What to wait for before calling [`receive`](Self::receive), while any agent is at work.
    pub fn interest(&self) -> Option<PollFd<'_>> {
        (!self.all_done()).then(|| self.carrier.interest())
    }

    pub fn all_done(&self) -> bool {
        self.working_count == 0
    }

    /// Stops listening to any.
    pub fn abandon(&mut self) {
        (0..self.agents.len()).for_each(|host| self.retire(host));
    }

    pub fn all_suspended(&self) -> bool {
        self.agents.iter().all(|agent| agent.suspended || agent.is_done)
    }

    pub fn resume(&mut self) {
        self.agents.iter_mut().for_each(|agent| agent.suspended = false);
        self.broadcast(&Order::Resume);
    }

    /// Lets agents send more of `stream`. Small debts wait, to save messages.
    pub fn give_credit(&mut self, stream: Stream) {
        for host in self.creditors[stream as usize].drain(..) {
            let owed = std::mem::take(&mut self.agents[host].uncredited_bytes[stream as usize]);
            self.carrier.send_to(&[host], &Order::Credit(stream, owed));
        }
    }

    /// Whether any rank still reads input.
    pub fn want_input(&self) -> bool {
        !self.readers.is_empty()
    }

    pub fn have_room_for_input(&self) -> bool {
        self.readers.iter().all(|&(_, chunk_count)| chunk_count < INPUT_WINDOW_CHUNKS)
    }

    pub fn send_input(&mut self, chunk: Vec<u8>) {
        self.readers.iter_mut().for_each(|(_, chunk_count)| *chunk_count += 1);
        let hosts: Vec<_> = self.readers.iter().map(|&(host, _)| host).collect();
        if !hosts.is_empty() {
            self.carrier.send_to(&hosts, &Order::Input(chunk));
        }
    }

    /// Reads what the agents have sent.
    pub fn receive(&mut self) -> Vec<News> {
        let arrivals = self.carrier.receive();
        arrivals.into_iter().filter_map(|arrival| self.handle(arrival)).collect()
    }

    fn handle(&mut self, arrival: Arrival) -> Option<News> {
        let (Arrival::Report(host, _) | Arrival::Gone(host, _)) = arrival;
        let worthwhile_bytes = output_window_bytes(self.agents.len()) / 4;
        let agent = Some(&mut self.agents[host]).filter(|agent| !agent.is_done)?;
        let report = match arrival {
            Arrival::Report(_, report) => report,
            Arrival::Gone(_, message) => {
                self.retire(host);
                return Some(News::Lost(message));
            }
        };
        match report {
            Report::Output(rank, ..) | Report::Rank(rank, _) if !agent.ranks.contains(&rank) => {
                let message =
                    format!("the agent of rank {} spoke for rank {rank}", agent.ranks.start);
                return self.handle(Arrival::Gone(host, message));
            }
            Report::Output(rank, stream, bytes) => {
                let owed = &mut agent.uncredited_bytes[stream as usize];
                let before = std::mem::replace(owed, *owed + bytes.len() as u64);
                if before < worthwhile_bytes && worthwhile_bytes <= *owed {
                    self.creditors[stream as usize].push(host);
                }
                return Some(News::Output(rank, stream, bytes));
            }
            Report::Rank(rank, event) => return Some(News::Rank(rank, event)),
            Report::CannotStart(kind, sentence) => return Some(News::CannotStart(kind, sentence)),
            Report::Puts(entries) => {
                self.unshared_bytes +=
                    entries.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
                self.unshared.extend(entries);
                if self.unshared_bytes >= MAX_UNSHARED_BYTES {
                    self.share();
                }
            }
            Report::InputTaken => {
                let position = self.readers.binary_search_by_key(&host, |&(host, _)| host).ok()?;
                let (_, chunk_count) = &mut self.readers[position];
                *chunk_count = chunk_count.saturating_sub(1);
            }
            Report::InputRefused => self.readers.retain(|&(reader, _)| reader != host),
            Report::Suspended => agent.suspended = true,
            Report::Finished => self.retire(host),
            Report::Announce(notice) => self.broadcast(&Order::Hear(notice)),
        }
        None
    }

    fn share(&mut self) {
        self.unshared_bytes = 0;
        if !self.unshared.is_empty() {
            self.carrier.broadcast(&Order::Share(std::mem::take(&mut self.unshared)));
        }
    }

    fn retire(&mut self, host: usize) {
        self.working_count -= usize::from(!std::mem::replace(&mut self.agents[host].is_done, true));
        self.readers.retain(|&(reader, _)| reader != host);
    }
}

#[cfg(test)]
mod tests;
