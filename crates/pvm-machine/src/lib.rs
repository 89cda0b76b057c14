//! A run's virtual machine: all that PVM's daemons and its group server know. The controller keeps it.
//!
//! It does no I/O, and time is an argument. Inputs are `handle_*`, and [`Machine::poll`] gives what is to be done.
#![forbid(unsafe_code)]

mod contexts;
mod groups;
mod hosts;
mod letters;
mod mailboxes;
mod outputs;
mod routes;
mod spawns;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use muster_pvm_talk::{Administration, Answer, Code, Rank, Request, Tid, Word};

pub use hosts::Facts;

/// One connection of a process to its agent. It is one task from its first request to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    /// The rank that the process is, or is a descendant of.
    pub rank: Rank,
    /// Its agent's number for it.
    pub number: u32,
}

/// What the machine wants done. Hosts are known by their positions in the run's list.
#[derive(Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Action {
    Tell(Line, Word),
    /// To the line's process, or else to the rank's.
    Signal {
        rank: Rank,
        line: Option<u32>,
        signal: i32,
    },
    /// Start a job with a rank on each of these hosts, and call [`Machine::handle_admitted`].
    Spawn(Line, Vec<usize>),
    /// Reach these, which the run does not list, and call [`Machine::handle_added`].
    AddHosts(Line, Vec<String>),
    /// Call [`Machine::handle_clock`] with its time.
    ReadClock(usize),
    /// This and the next two are answered by whoever does them.
    Halt(Line),
    StartAdministrator(Line, Administration),
    Record(Line),
}

/// See the crate.
#[derive(Default)]
pub struct Machine {
    hosts: Vec<hosts::Host>,
    additions: BTreeMap<Line, hosts::Addition>,
    tasks: BTreeMap<Tid, tasks::Task>,
    lines: BTreeMap<Line, Tid>,
    /// The task that each rank was started to be, until a process has enrolled as that.
    unclaimed: BTreeMap<Rank, Tid>,
    task_count: u32,
    spawns: spawns::Spawns,
    outputs: BTreeMap<Rank, outputs::Source>,
    seekers: Vec<routes::Seeker>,
    groups: BTreeMap<Vec<u8>, groups::Group>,
    mailboxes: mailboxes::Mailboxes,
    contexts: contexts::Contexts,
    /// The latest tasks to end, for the report of a deadlock.
    obituaries: VecDeque<(Rank, Tid)>,
    actions: VecDeque<Action>,
}

/// `Ok(None)` leaves the caller waiting.
type Outcome = Result<Option<Answer>, Code>;

fn number(value: i32) -> Outcome {
    Ok(Some(Answer::Number(value)))
}

impl Machine {
    /// `first_job` has the host of each of its ranks.
    pub fn new(hosts: Vec<Facts>, first_job: Vec<usize>) -> Machine {
        let mut machine = Machine::default();
        hosts.into_iter().for_each(|facts| machine.hosts.push(hosts::Host::new(facts)));
        machine.expect_first_job(first_job);
        machine
    }

    /// Takes what a process on `host` asks.
    pub fn handle_request(&mut self, line: Line, host: usize, request: Request, now: Duration) {
        let word = if request.is_meeting() { Word::Release } else { Word::Answer };
        let outcome = match (self.lines.get(&line), request) {
            (None, Request::Enrol { card, process }) => self.enrol(line, host, card, process),
            (Some(&tid), request) => self.serve(line, tid, request, now),
            // Its host has been deleted.
            (None, Request::Taken(_) | Request::Prod(..)) => Ok(None),
            (None, _) => Err(Code::SysErr),
        };
        self.actions.extend(outcome.transpose().map(|it| Action::Tell(line, word(it))));
    }

    /// The next thing to do.
    pub fn poll(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    fn serve(&mut self, line: Line, caller: Tid, request: Request, now: Duration) -> Outcome {
        let mut defer = |action| {
            self.actions.push_back(action);
            Ok(None)
        };
        match request {
            Request::Halt => defer(Action::Halt(line)),
            Request::StartAdministrator(wish) => defer(Action::StartAdministrator(line, wish)),
            Request::Record => defer(Action::Record(line)),
            Request::Enrol { .. } => Err(Code::SysErr),
            Request::Listen(card) => self.listen(caller, card),
            Request::Locate { tid, is_patient } => self.locate(caller, tid, is_patient, now),
            Request::Forward(tid, letter) => self.forward(caller, tid, letter),
            Request::Taken(bytes) => self.credit(caller, bytes),
            Request::Spawn(spawning) => self.spawn(line, caller, *spawning),
            Request::Siblings => self.siblings(caller),
            Request::Hosts => Ok(Some(Answer::Hosts(self.host_list()))),
            Request::Tasks(which) => self.task_list(which),
            Request::Signal(tid, signal) => self.signal(tid, signal),
            Request::Prod(tid, signal) => self.signal(tid, signal).and(Ok(None)),
            Request::StopCatching => self.stop_catching(caller),
            Request::Notify { kind, sink, tids, cancels } => self.notify(kind, sink, tids, cancels),
            Request::NotifyOfNewHosts(sink, count) => self.notify_of_new_hosts(sink, count),
            Request::Redirect(sink) => self.redirect(caller, sink),
            Request::AddHosts(names) => self.add_hosts(line, names),
            Request::DeleteHosts(names) => self.delete_hosts(caller, &names),
            Request::ReadClock(host) => self.read_clock(caller, host),
            Request::NewContext => self.contexts.take().and_then(number),
            Request::FreeContext(context) => self.contexts.free(context).and(number(0)),
            Request::Group(name, request) => self.serve_group(caller, name, request),
            Request::Mailbox(request) => self.serve_mailbox(caller, request),
        }
    }

    /// Nothing happens if the task has ended, or has yet to enrol.
    fn tell(&mut self, tid: Tid, word: Word) {
        let line = self.tasks.get(&tid).and_then(|task| task.line);
        self.actions.extend(line.map(|line| Action::Tell(line, word)));
    }

    fn answer(&mut self, tid: Tid, answer: Result<Answer, Code>) {
        self.tell(tid, Word::Answer(answer));
    }
}
