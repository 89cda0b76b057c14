//! How a person's command talks to a pool.

use std::collections::{HashMap, VecDeque};
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use muster_cluster::Caller;
use muster_machine::Account;
use muster_sched::{Answer, Ask, Endpoint, Pass};
use muster_seal::{Credential, Event, Line, Switchboard};

use crate::doors::{self, Directory, FromDaemon, ToDaemon};
use crate::{Card, Error, Home};

/// How long a daemon has to pick up.
pub const CALL_PATIENCE: Duration = Duration::from_secs(5);
/// How long a desk has to pick up before the next is tried too.
const DESK_HEAD_START: Duration = Duration::from_secs(1);
/// How long a desk has to answer. Stopping a pool takes it longest.
const ANSWER_PATIENCE: Duration = Duration::from_secs(30);

/// A pool that has been started, and not stopped.
#[derive(Debug, Clone)]
pub struct Pool {
    /// Its files on this machine.
    pub home: Home,
    /// How to reach it.
    pub card: Card,
}

/// A line to a desk.
pub struct Connection {
    board: Switchboard,
    line: Line,
    /// The manager's host, or the load server's.
    pub desk: String,
    /// Whether it is the manager that has answered.
    pub is_manager: bool,
    /// The card to keep up to date, if it is this user's.
    home: Option<Home>,
    answers: VecDeque<Result<Answer, Error>>,
}

impl Pool {
    /// The pool whose files these are, if it is up.
    pub fn at(home: Home) -> Result<Option<Pool>, Error> {
        Ok(home.card()?.filter(|card| card.is_up).map(|card| Pool { home, card }))
    }

    /// Calls the manager, or else a load server.
    pub fn connect(&self) -> Result<Connection, Error> {
        self.connect_with(self.credential()?, true)
    }

    /// Calls the manager.
    pub fn connect_to_manager(&self) -> Result<Connection, Error> {
        self.connect_with(self.credential()?, false)
    }

    /// Calls the manager as the bearer of `credential`, or else a load server if that `would_do`.
    pub fn connect_with(
        &self,
        credential: Credential,
        would_do: bool,
    ) -> Result<Connection, Error> {
        let servers = if would_do { &self.card.load_servers[..] } else { &[] };
        let desks = servers.iter().map(|server| (server, doors::LOAD_SERVER));
        let (directory, mut numbers) = (Directory::new(), Vec::new());
        for (endpoint, door) in [(&self.card.manager, doors::MANAGER)].into_iter().chain(desks) {
            numbers.extend(directory.numbers(endpoint, door));
            numbers.last_mut().into_iter().for_each(|last| last.head_start = DESK_HEAD_START);
        }
        let mut board = Switchboard::new(None)?;
        let patience = CALL_PATIENCE + DESK_HEAD_START * servers.len() as u32;
        let line = board.dial(numbers, credential, patience);
        loop {
            board.wait(Vec::new(), None);
            match board.events().into_iter().next() {
                Some(Event::Answered(_, number)) => {
                    // A run may wait for hours on this line.
                    board.link(line).map(|link| link.expect_life_within(ANSWER_PATIENCE));
                    return Ok(Connection {
                        board,
                        line,
                        desk: number.callee,
                        is_manager: number.door == doors::MANAGER,
                        home: Some(self.home.clone()).filter(|home| !home.is_shared),
                        answers: VecDeque::new(),
                    });
                }
                Some(Event::Closed(_, cause)) => return Err(self.unreachable(&cause, servers)),
                _ => {}
            }
        }
    }

    /// What proves who is calling. In a shared pool it lasts some minutes.
    pub fn credential(&self) -> Result<Credential, Error> {
        if self.home.is_shared && !rustix::process::geteuid().is_root() {
            return self.fetch_credential();
        }
        let id = rustix::process::geteuid().as_raw();
        let name = Account::with_id(id).map_or(id.to_string(), |account| account.name);
        // A desk runs as the owner, and knows their groups. Looking them up can take long.
        let caller = Caller { name, groups: Vec::new(), owns_pool: true };
        Ok(self.home.needed_key()?.issue(&Pass::User { caller, expires_at_ms: None }))
    }

    fn fetch_credential(&self) -> Result<Credential, Error> {
        let fetch = || -> std::io::Result<Result<Credential, String>> {
            let (mut office, mut text) = (UnixStream::connect(self.home.office())?, Vec::new());
            office.set_read_timeout(Some(ANSWER_PATIENCE))?;
            office.read_to_end(&mut text)?;
            Ok(serde_json::from_slice(&text)?)
        };
        let answer = fetch().map_err(|cause| {
            Error::Unreachable(format!(
                "this machine's daemon of the pool {} does not answer: {cause}\n  \
                 an administrator can start it again",
                self.home.name
            ))
        })?;
        answer.map_err(Error::Refused)
    }

    fn unreachable(&self, cause: &muster_seal::Error, servers: &[Endpoint]) -> Error {
        let (name, Endpoint { name: host, port, .. }) = (&self.home.name, &self.card.manager);
        let others = if servers.is_empty() { "" } else { ", nor any load server" };
        let advice = match self.home.is_shared {
            true => "root can start it again with `muster up --shared`",
            false => "`muster up` starts it again, and `muster down` gives the pool up",
        };
        Error::Unreachable(format!(
            "cannot reach the manager of the pool {name} at {host}, port {port}{others}: {cause}\n  {advice}"
        ))
    }

    /// Prepares to talk to node daemons themselves.
    pub fn call_nodes(&self) -> Result<NodeCalls, Error> {
        Ok(NodeCalls { pool: self.clone(), board: Switchboard::new(None)?, lines: HashMap::new() })
    }
}

impl Connection {
    /// Asks, and waits for the answer. A refusal is an error.
    pub fn ask(&mut self, ask: &Ask) -> Result<Answer, Error> {
        self.send(ask);
        self.next_answer()
    }

    /// Waits for a further answer.
    pub fn next_answer(&mut self) -> Result<Answer, Error> {
        let answer = self.receive(Some(Instant::now() + ANSWER_PATIENCE))?;
        answer.ok_or_else(|| self.lost(&muster_seal::Error::Silent))
    }

    /// The error for an answer that does not fit the question.
    pub fn unexpected(&self) -> Error {
        Error::Refused(format!(
            "{} runs a release of muster whose answer this one does not understand",
            self.desk
        ))
    }

    pub(crate) fn send(&mut self, ask: &Ask) {
        self.board.send(self.line, ask);
        self.board.flush();
    }

    /// `None` if the deadline passes first.
    pub(crate) fn receive(&mut self, deadline: Option<Instant>) -> Result<Option<Answer>, Error> {
        while self.answers.is_empty() {
            let left = deadline.map(|time| time.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Ok(None);
            }
            if self.board.link(self.line).is_none() {
                return Err(self.lost(&muster_seal::Error::Closed));
            }
            self.board.wait(Vec::new(), left);
            self.board.events();
            while let Some(answer) = self.board.receive(self.line) {
                self.take(answer.map_err(|_| self.unexpected()));
            }
            self.board.flush();
        }
        self.answers.pop_front().transpose()
    }

    fn take(&mut self, answer: Result<Answer, Error>) {
        match answer {
            Ok(Answer::LoadServers(servers)) => {
                // The card only has to be right by the time that the manager is away.
                let update = |home: Home| home.update_card(|card| card.load_servers = servers);
                self.home.take().map(update);
            }
            Ok(Answer::Refused(reason)) => self.answers.push_back(Err(Error::Refused(reason))),
            Ok(Answer::Busy(reason)) => self.answers.push_back(Err(Error::Busy(reason))),
            other => self.answers.push_back(other),
        }
    }

    fn lost(&self, cause: &muster_seal::Error) -> Error {
        let role = if self.is_manager { "manager" } else { "load server" };
        Error::Unreachable(format!("lost the pool's {role} on {}: {cause}", self.desk))
    }
}

/// Lines to node daemons, which stay open between questions.
pub struct NodeCalls {
    pool: Pool,
    board: Switchboard,
    lines: HashMap<String, Line>,
}

impl NodeCalls {
    /// Asks all of `nodes` at once. Each has `patience` to answer, or else gives why it has not.
    pub fn ask(
        &mut self,
        nodes: &[Endpoint],
        ask: &ToDaemon,
        patience: Duration,
    ) -> Result<Vec<Result<FromDaemon, muster_seal::Error>>, Error> {
        self.lines.retain(|_, line| self.board.link(*line).is_some());
        if nodes.iter().any(|node| !self.lines.contains_key(&node.name)) {
            crate::allow_many_sockets();
            let (credential, directory) = (self.pool.credential()?, Directory::new());
            for node in nodes {
                self.lines.entry(node.name.clone()).or_insert_with(|| {
                    let numbers = directory.numbers(node, doors::NODE);
                    self.board.dial(numbers, credential.clone(), patience.min(CALL_PATIENCE))
                });
            }
        }
        let lines = Vec::from_iter(nodes.iter().map(|node| self.lines[&node.name]));
        lines.iter().for_each(|&line| self.board.send(line, ask));
        let (mut answers, deadline) = (HashMap::new(), Instant::now() + patience);
        while !lines.iter().all(|line| answers.contains_key(line))
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            self.board.flush();
            self.board.wait(Vec::new(), Some(left));
            for event in self.board.events() {
                let (line, answer) = match event {
                    Event::Closed(line, cause) => (line, Some(Err(cause))),
                    Event::Heard(line) => (
                        line,
                        self.board
                            .receive(line)
                            .map(|it| it.map_err(|_| muster_seal::Error::Damaged)),
                    ),
                    _ => continue,
                };
                answer.map(|answer| answers.entry(line).or_insert(answer));
            }
        }
        // A late answer would be taken for that to the next question.
        lines.iter().filter(|it| !answers.contains_key(it)).for_each(|&it| self.board.close(it));
        self.board.flush();
        let silent = || Err(muster_seal::Error::Silent);
        Ok(lines.iter().map(|line| answers.remove(line).unwrap_or_else(silent)).collect())
    }
}
