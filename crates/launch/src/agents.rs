//! What the controller knows of each agent, and the credit that paces them.

use std::collections::BTreeMap;

use muster_job::{Architecture, Host, Layout, RankId, StdinMode, Wish};
use muster_pvm_machine::Line;
use muster_pvm_talk::Rank;
use muster_trace_file::Record;
use muster_wire::{
    Addressee, Answer, Assignment, Evidence, GdbNews, INPUT_WINDOW_CHUNKS, Order, Post, PvmNews,
    Question, RankEvent, Report, StartFailure, Stream, output_window_bytes,
};
use rustix::event::PollFd;

use crate::carrier::{Arrival, Carrier, Copies};

/// Puts wait for the barrier's end, so that many hosts' go out as one message, up to this size.
const MAX_UNSHARED_BYTES: usize = 256 << 10;

/// What an agent says that is not mere bookkeeping.
pub enum News {
    Output(RankId, Stream, Vec<u8>),
    Rank(RankId, RankEvent),
    Question(RankId, Question),
    /// From an agent on this host.
    CannotStart(usize, Post, StartFailure, String),
    /// This host's ranks of this spawned job exist.
    Begun(usize, u32),
    /// Every rank of this spawned job exists.
    Started(u32),
    /// Every agent of this job has finished or is lost.
    Over(u32),
    /// These agents of this host went away before their work was done, as the message says.
    Lost(usize, Vec<Post>, String),
    /// This host can be given no more work, as the message says.
    HostGone(usize, String),
    /// This host calls itself so.
    HostReached(usize, String, Architecture),
    Provided(Result<Copies, String>),
    /// From an agent on this host.
    Record(usize, Post, Record),
    Gdb(GdbNews),
    /// From an agent on this host.
    Evidence(usize, Post, Evidence),
    /// From a PVM task on this host.
    Task(usize, Line, PvmNews),
    Clock(usize, i64),
}

struct Agent {
    host: usize,
    uncredited_bytes: [u64; 2],
    suspended: bool,
    /// Whether it has finished or is lost.
    is_done: bool,
}

/// The agents of one job, in the order of their first ranks.
#[derive(Default)]
struct Team {
    layout: Layout,
    agents: Vec<Agent>,
    working_count: usize,
    started_count: usize,
    unshared: Vec<(String, String)>,
    unshared_bytes: usize,
}

/// The agents of the jobs that are not over.
pub struct Agents<'a> {
    carrier: &'a mut dyn Carrier,
    teams: BTreeMap<u32, Team>,
    /// For each stream, the agents that are owed enough credit to be worth a message.
    creditors: [Vec<Post>; 2],
    /// The hosts that still read input, and how many chunks each has yet to take.
    readers: Vec<(usize, usize)>,
    /// Whether those that lag have been told so, since the last chunk went out.
    has_hurried: bool,
    news: Vec<News>,
}

impl<'a> Agents<'a> {
    /// Sends all agents the first host's assignment, from which the others work out their own.
    pub fn start(assignment: Assignment, carrier: &'a mut dyn Carrier) -> Agents<'a> {
        let (stdin, team) = (assignment.stdin, Team::new(&assignment.layout, 0..));
        carrier.broadcast(Addressee::Job(0), &Order::Start(Box::new(assignment)));
        carrier.flush();
        let readers = match stdin {
            StdinMode::All => (0..team.agents.len()).map(|host| (host, 0)).collect(),
            StdinMode::Only(rank) => Vec::from_iter(team.layout.host_of(rank).map(|it| (it, 0))),
            StdinMode::None => Vec::new(),
        };
        let (creditors, news) = Default::default();
        Agents { carrier, teams: [(0, team)].into(), creditors, readers, has_hurried: false, news }
    }

    /// Starts a spawned job, on hosts that have been [provided](Self::provide).
    pub fn start_spawned(&mut self, job: u32, assignments: Vec<(usize, Assignment)>) {
        let hosts = assignments.iter().map(|&(host, _)| host);
        self.teams.insert(job, Team::new(&assignments[0].1.layout, hosts));
        for ((host, assignment), position) in assignments.into_iter().zip(0..) {
            let addressee = Addressee::Agent(Post { job, position });
            self.carrier.send_to(&[host], addressee, &Order::Start(Box::new(assignment)));
        }
    }

    pub fn provide(&mut self, hosts: &[usize], wishes: &[Wish]) -> Option<Result<Copies, String>> {
        self.carrier.provide(hosts, wishes)
    }

    pub fn send(&mut self, addressee: Addressee, order: &Order) {
        if let (Addressee::Job(job), Order::Release) = (addressee, order) {
            self.share(job);
        }
        let team = |job| self.teams.get(&job).map_or(&[][..], |team| &team.agents);
        let agents = match addressee {
            Addressee::All | Addressee::Job(0) => return self.carrier.broadcast(addressee, order),
            Addressee::Job(job) => team(job),
            Addressee::Agent(Post { job, position }) => {
                team(job).get(position as usize..=position as usize).unwrap_or_default()
            }
        };
        let mut hosts: Vec<_> = agents.iter().map(|agent| agent.host).collect();
        hosts.sort_unstable();
        if !hosts.is_empty() {
            self.carrier.send_to(&hosts, addressee, order);
        }
    }

    pub fn enlist(&mut self, host: &Host) -> Result<(), String> {
        self.carrier.enlist(host)
    }

    pub fn send_to_host(&mut self, host: usize, order: &Order) {
        self.carrier.send_to(&[host], Addressee::All, order);
    }

    pub fn answer(&mut self, asker: RankId, answer: Answer) {
        self.send_to_agent_of(asker, &Order::Answer(asker.rank, answer));
    }

    pub fn send_to_agent_of(&mut self, RankId { job, rank }: RankId, order: &Order) {
        let position = self.teams.get(&job).and_then(|team| team.layout.host_of(rank));
        let Some(position) = position.map(|it| it as u32) else { return };
        self.send(Addressee::Agent(Post { job, position }), order);
    }

    pub fn flush(&mut self) {
        self.carrier.flush();
    }

    /// What to wait for before calling [`receive`](Self::receive), while any agent is at work.
    pub fn interests(&self) -> Vec<PollFd<'_>> {
        if self.all_done() { Vec::new() } else { self.carrier.interests() }
    }

    /// Whether there is no need to wait.
    pub fn have_news(&self) -> bool {
        !self.all_done() && self.carrier.has_news()
    }

    pub fn inquire(&self) -> Option<String> {
        self.carrier.inquire()
    }

    pub fn all_done(&self) -> bool {
        self.teams.is_empty()
    }

    pub fn posts_at_work(&self) -> impl Iterator<Item = Post> {
        self.teams.iter().flat_map(|(&job, team)| {
            let positions = team.agents.iter().zip(0..).filter(|(agent, _)| !agent.is_done);
            positions.map(move |(_, position)| Post { job, position })
        })
    }

    /// The host of an agent, unless that has finished or is lost.
    pub fn host_at_work(&self, Post { job, position }: Post) -> Option<usize> {
        let agent = self.teams.get(&job)?.agents.get(position as usize)?;
        (!agent.is_done).then_some(agent.host)
    }

    /// Stops listening to any.
    pub fn abandon(&mut self) {
        self.teams.clear();
        self.readers.clear();
    }

    pub fn all_suspended(&self) -> bool {
        let mut agents = self.teams.values().flat_map(|team| &team.agents);
        agents.all(|agent| agent.suspended || agent.is_done)
    }

    pub fn resume(&mut self) {
        let agents = self.teams.values_mut().flat_map(|team| &mut team.agents);
        agents.for_each(|agent| agent.suspended = false);
        self.send(Addressee::All, &Order::Resume);
    }

    /// Lets agents send more of `stream`. Small debts wait, to save messages.
    pub fn give_credit(&mut self, stream: Stream) {
        while let Some(post) = self.creditors[stream as usize].pop() {
            let Some(team) = self.teams.get_mut(&post.job) else { continue };
            let owed = &mut team.agents[post.position as usize].uncredited_bytes[stream as usize];
            let order = Order::Credit(stream, std::mem::take(owed));
            self.send(Addressee::Agent(post), &order);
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
        self.has_hurried = false;
        self.readers.iter_mut().for_each(|(_, chunk_count)| *chunk_count += 1);
        let hosts: Vec<_> = self.readers.iter().map(|&(host, _)| host).collect();
        if !hosts.is_empty() {
            self.carrier.send_to(&hosts, Addressee::Job(0), &Order::Input(chunk));
        }
    }

    /// A host whose ranks do not read must not starve one that has taken everything.
    fn hurry_laggards(&mut self) {
        if !self.has_hurried && !self.have_room_for_input() {
            self.has_hurried = true;
            let laggards = self.readers.iter().filter(|&&(_, chunk_count)| chunk_count > 0);
            let hosts: Vec<_> = laggards.map(|&(host, _)| host).collect();
            self.carrier.send_to(&hosts, Addressee::Job(0), &Order::InputAwaited);
        }
    }

    /// Reads what the agents have sent.
    pub fn receive(&mut self) -> Vec<News> {
        for arrival in self.carrier.receive() {
            match arrival {
                Arrival::Report(host, _, Report::Clock(time)) => {
                    self.news.push(News::Clock(host, time))
                }
                Arrival::Report(host, post, report) => {
                    let news = self.handle_report(host, post, report);
                    self.news.extend(news);
                }
                Arrival::Gone(host, message) => self.handle_gone(host, message),
                Arrival::Reached(host, name, kind) => {
                    self.news.push(News::HostReached(host, name, kind))
                }
                Arrival::Provided(copies) => self.news.push(News::Provided(copies)),
            }
        }
        std::mem::take(&mut self.news)
    }

    fn handle_gone(&mut self, host: usize, message: String) {
        let mut posts = Vec::new();
        for (&job, team) in &self.teams {
            let lost = team.agents.iter().zip(0..).filter(|(it, _)| it.host == host && !it.is_done);
            posts.extend(lost.map(|(_, position)| Post { job, position }));
        }
        if !posts.is_empty() {
            self.news.push(News::Lost(host, posts.clone(), message.clone()));
        }
        self.news.push(News::HostGone(host, message));
        posts.into_iter().for_each(|post| self.retire(post));
    }

    fn handle_report(&mut self, host: usize, post: Post, report: Report) -> Option<News> {
        let (job, team) = (post.job, self.teams.get_mut(&post.job)?);
        let (agent_count, id) = (team.agents.len(), |rank| RankId { job, rank });
        let agent = team.agents.get_mut(post.position as usize);
        let agent = agent.filter(|agent| agent.host == host && !agent.is_done)?;
        match report {
            Report::Output(rank, ..)
            | Report::Rank(rank, _)
            | Report::Ask(rank, _)
            | Report::Pvm(rank, ..)
                if team.layout.host_of(rank) != Some(post.position as usize) =>
            {
                let message = format!(
                    "the agent of rank {} spoke for rank {}",
                    id(team.layout.ranks(post.position as usize)[0]),
                    id(rank)
                );
                self.handle_gone(host, message);
            }
            Report::Output(rank, stream, bytes) => {
                let worthwhile_bytes = output_window_bytes(agent_count) / 4;
                let owed = &mut agent.uncredited_bytes[stream as usize];
                let before = std::mem::replace(owed, *owed + bytes.len() as u64);
                if before < worthwhile_bytes && worthwhile_bytes <= *owed {
                    self.creditors[stream as usize].push(post);
                }
                return Some(News::Output(id(rank), stream, bytes));
            }
            Report::Rank(rank, event) => return Some(News::Rank(id(rank), event)),
            Report::Ask(rank, question) => return Some(News::Question(id(rank), question)),
            Report::CannotStart(kind, text) => {
                return Some(News::CannotStart(host, post, kind, text));
            }
            Report::Started => {
                self.news.push(News::Begun(host, job));
                team.started_count += 1;
                return (team.started_count == agent_count).then_some(News::Started(job));
            }
            // A lone agent has no use for its own words.
            Report::Puts(_) if agent_count == 1 => {}
            Report::Puts(entries) => {
                team.unshared_bytes +=
                    entries.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
                team.unshared.extend(entries);
                if team.unshared_bytes >= MAX_UNSHARED_BYTES {
                    self.share(job);
                }
            }
            Report::InputTaken | Report::InputRefused if job > 0 => {}
            Report::InputTaken => {
                let position = self.readers.binary_search_by_key(&host, |&(host, _)| host).ok()?;
                let (_, chunk_count) = &mut self.readers[position];
                *chunk_count = chunk_count.saturating_sub(1);
                if *chunk_count == 0 {
                    self.hurry_laggards();
                }
            }
            Report::InputRefused => self.readers.retain(|&(reader, _)| reader != host),
            Report::Record(record) => return Some(News::Record(host, post, record)),
            Report::Evidence(evidence) => return Some(News::Evidence(host, post, evidence)),
            Report::Pvm(rank, number, news) => {
                return Some(News::Task(host, Line { rank: Rank { job, rank }, number }, news));
            }
            Report::Clock(_) => {}
            Report::Gdb(news) => return Some(News::Gdb(news)),
            Report::AskTime(asked_ns) => {
                self.send(Addressee::Agent(post), &Order::Time(asked_ns, muster_trace::now_ns()));
                self.flush();
            }
            Report::Suspended => agent.suspended = true,
            Report::Finished => self.retire(post),
            Report::Announce(notice) => self.send(Addressee::Job(job), &Order::Hear(notice)),
        }
        None
    }

    fn share(&mut self, job: u32) {
        let Some(team) = self.teams.get_mut(&job).filter(|it| !it.unshared.is_empty()) else {
            return;
        };
        team.unshared_bytes = 0;
        let order = Order::Share(std::mem::take(&mut team.unshared));
        self.send(Addressee::Job(job), &order);
    }

    /// The agent must be at work.
    fn retire(&mut self, Post { job, position }: Post) {
        let team = self.teams.get_mut(&job).expect("it has an agent at work");
        team.agents[position as usize].is_done = true;
        team.working_count -= 1;
        if team.working_count == 0 {
            self.teams.remove(&job);
            self.news.push(News::Over(job));
        }
        if job == 0 {
            self.readers.retain(|&(reader, _)| reader != position as usize);
        }
    }
}

impl Team {
    fn new(layout: &Layout, hosts: impl Iterator<Item = usize>) -> Team {
        let agent =
            |host| Agent { host, uncredited_bytes: [0; 2], suspended: false, is_done: false };
        let agents = hosts.take(layout.host_count()).map(agent).collect();
        Team {
            layout: layout.clone(),
            agents,
            working_count: layout.host_count(),
            ..Team::default()
        }
    }
}

#[cfg(test)]
mod tests;
