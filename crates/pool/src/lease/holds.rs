//! A client's lines to its wardens, each of which keeps its job for as long as its line lasts.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use muster_sched::{Endpoint, Reason, Refusal};
use muster_seal::{Credential, Event, Line, Number, Switchboard};

use crate::Error;
use crate::bridge::Call;
use crate::client::CALL_PATIENCE;
use crate::doors::{self, Directory, FromDaemon, FromWarden, ToWarden};

/// How long wardens have to say why a job has failed.
const INQUIRY_PATIENCE: Duration = Duration::from_secs(1);
/// The tree gives a silent machine up first, and has a better message.
const HOLD_MARGIN: Duration = Duration::from_secs(5);

pub struct Holds {
    board: Switchboard,
    /// By the names of the nodes that have admitted the job.
    ways: HashMap<String, (Number, Credential)>,
    open: BTreeSet<Line>,
    /// The node at the other end of each hold.
    names: HashMap<Line, String>,
    reason: Option<Reason>,
}

/// How far the claim of one ticket has come.
enum Step {
    Calling,
    Claiming(Number),
    Holding,
}

impl Holds {
    /// Claims all tickets at once. It also gives the nodes that did not take theirs.
    pub fn claim(
        nodes: &[(Endpoint, Credential)],
        host_timeout: Duration,
    ) -> Result<(Holds, Vec<(String, Refusal)>), Error> {
        // For each node there are two calls here, and both ends of a socket for the tree.
        if nodes.len() > 200 {
            crate::allow_many_sockets();
        }
        let (board, directory) = (Switchboard::new(None)?, Directory::new());
        let mut holds = Holds {
            board,
            ways: HashMap::new(),
            open: BTreeSet::new(),
            names: HashMap::new(),
            reason: None,
        };
        let (mut steps, mut refusals) = (HashMap::new(), Vec::new());
        for node @ (endpoint, ticket) in nodes {
            let numbers = directory.numbers(endpoint, doors::NODE);
            let line = holds.board.dial(numbers, ticket.clone(), CALL_PATIENCE);
            steps.insert(line, (node, Step::Calling));
        }
        let deadline = Instant::now() + CALL_PATIENCE * 3;
        while !steps.is_empty()
            && let Some(events) = holds.next_events(deadline)
        {
            for event in events {
                let (Event::Answered(line, _) | Event::Heard(line) | Event::Closed(line, _)) =
                    event
                else {
                    continue;
                };
                let Some((node @ (endpoint, ticket), step)) = steps.remove(&line) else { continue };
                let mut refuse = |refusal| refusals.push((endpoint.name.clone(), refusal));
                match (event, step) {
                    (Event::Answered(_, number), Step::Calling) => {
                        steps.insert(line, (node, Step::Claiming(number)));
                    }
                    (Event::Heard(_), Step::Claiming(number)) => match holds.board.receive(line) {
                        None => drop(steps.insert(line, (node, Step::Claiming(number)))),
                        Some(Ok(FromDaemon::Done)) => {
                            holds.board.close(line);
                            let hold = holds.hold(number, ticket, host_timeout);
                            steps.insert(hold, (node, Step::Holding));
                        }
                        Some(Ok(FromDaemon::Refused(refusal))) => refuse(refusal),
                        Some(_) => refuse(Refusal::Unfit(muster_seal::Error::Damaged.to_string())),
                    },
                    (Event::Answered(..), _) => drop(holds.open.insert(line)),
                    (Event::Closed(_, cause), Step::Calling) => {
                        refuse(Refusal::Unreachable(format!("its port {}: {cause}", endpoint.port)))
                    }
                    // A daemon that went away just now may be back for the next ticket.
                    (Event::Closed(_, cause), _) => refuse(Refusal::Stale(cause.to_string())),
                    (_, step) => drop(steps.insert(line, (node, step))),
                }
            }
        }
        holds.board.flush();
        let silent = || Refusal::Unreachable(muster_seal::Error::Silent.to_string());
        refusals.extend(steps.values().map(|((endpoint, _), _)| (endpoint.name.clone(), silent())));
        Ok((holds, refusals))
    }

    fn hold(&mut self, number: Number, ticket: &Credential, host_timeout: Duration) -> Line {
        let numbers = vec![Number { door: doors::HOLD, ..number.clone() }];
        let line = self.board.dial(numbers, ticket.clone(), CALL_PATIENCE);
        self.board.send(line, &ToWarden::Hold(host_timeout + HOLD_MARGIN));
        self.names.insert(line, number.callee.clone());
        self.ways.insert(number.callee.clone(), (number, ticket.clone()));
        line
    }

    /// The nodes that have admitted the job.
    pub fn names(&self) -> Vec<String> {
        self.ways.keys().cloned().collect()
    }

    pub fn way_to_relay(&self, name: &str) -> Call {
        let (number, ticket) = &self.ways[name];
        Call { name: name.to_owned(), addresses: vec![number.address], ticket: ticket.clone() }
    }

    /// Why some warden has cut the job short, if one has.
    pub fn inquire(&mut self) -> Option<Reason> {
        self.ask_all(INQUIRY_PATIENCE);
        self.reason.clone()
    }

    /// The same, or else the loss of a node that does not answer.
    pub fn call_roll(&mut self) -> Option<Reason> {
        let silent = self.ask_all(CALL_PATIENCE).pop_first();
        self.find_loss().or(silent.map(|line| Reason::Lost { node: self.names[&line].clone() }))
    }

    /// Why a node has let go of the job, if one has. It does not wait.
    pub fn find_loss(&mut self) -> Option<Reason> {
        for event in self.board.events() {
            self.hear(event);
        }
        self.board.flush();
        let gone = self.names.iter().find(|(line, _)| !self.open.contains(line));
        self.reason.clone().or(gone.map(|(_, name)| Reason::Lost { node: name.clone() }))
    }

    /// Gives the lines that have not answered.
    fn ask_all(&mut self, patience: Duration) -> BTreeSet<Line> {
        self.open.iter().for_each(|&line| self.board.send(line, &ToWarden::Inquire));
        let (mut asked, deadline) = (self.open.clone(), Instant::now() + patience);
        while self.reason.is_none()
            && !asked.is_empty()
            && let Some(events) = self.next_events(deadline)
        {
            for line in events.into_iter().filter_map(|event| self.hear(event)) {
                asked.remove(&line);
            }
        }
        asked
    }

    pub fn release(&mut self, status: u8) {
        self.tell_all(&ToWarden::Release(status));
    }

    pub fn tell_all(&mut self, message: &ToWarden) {
        self.open.iter().for_each(|&line| self.board.send(line, message));
        self.board.flush();
    }

    pub fn await_ends(&mut self, deadline: Instant) {
        while !self.open.is_empty()
            && let Some(events) = self.next_events(deadline)
        {
            for event in events {
                self.hear(event);
            }
        }
    }

    /// Gives the line if its warden has spoken, or gone.
    fn hear(&mut self, event: Event) -> Option<Line> {
        match event {
            Event::Heard(line) => {
                let said = std::iter::from_fn(|| self.board.receive::<FromWarden>(line)).last()?;
                self.reason = self.reason.take().or(said.ok().flatten());
                Some(line)
            }
            Event::Closed(line, _) => self.open.take(&line),
            _ => None,
        }
    }

    fn next_events(&mut self, deadline: Instant) -> Option<Vec<Event>> {
        self.board.flush();
        self.board.wait(Vec::new(), Some(deadline.checked_duration_since(Instant::now())?));
        Some(self.board.events())
    }
}
