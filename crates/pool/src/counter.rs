//! The sockets, the store and the clock around a [`Desk`].

use std::collections::HashSet;
use std::io::Read;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use muster_machine::Account;
use muster_sched::{Answer, Ask, Clock, Desk, Outgoing, Pass, Role, ToNode};
use muster_seal::{Event, Key, Line, Link, Switchboard};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::geteuid;

use crate::depot::{Depot, PIECE_BYTES};
use crate::home::failure;
use crate::mail::Mailer;
use crate::metrics::Exporter;
use crate::store::{self, Store};
use crate::{Error, doors, log, wall_ms};

/// Time for which this process did not run is no node's fault, so the clock skips what passes this.
const LONGEST_TURN: Duration = Duration::from_secs(2);
const EXPIRY_PERIOD: Duration = Duration::from_secs(1);
const MAX_WITHHELD: usize = 1000;
/// Each start carries its script, so an array's could overfill a node's line.
const CROWDED_BYTES: usize = 8 << 20;
const BACKUP_PATIENCE: Duration = Duration::from_secs(60);

pub struct Counter {
    pub desk: Desk,
    pub board: Switchboard,
    /// Only the manager has one.
    pub exporter: Option<Exporter>,
    store: Store,
    depot: Depot,
    /// The batch jobs that have ended since the store was last written.
    closed: Vec<u64>,
    key: Key,
    /// That of its host.
    name: String,
    own_groups: Vec<String>,
    steady: Duration,
    woken_at: Instant,
    expire_at: Duration,
    /// Why the store cannot be written, while it cannot.
    trouble: Option<String>,
    /// The starts that are not yet on disk, and the orders for which a line has no room yet.
    withheld: Vec<(Line, Outgoing)>,
    /// The lines that wait for the answer to a change to a batch job.
    changers: HashSet<Line>,
    mailer: Mailer,
}

impl Counter {
    /// Only the manager has a `listener` of its own.
    pub fn open(
        name: &str,
        key: Key,
        path: &Path,
        listener: Option<TcpListener>,
    ) -> Result<Counter, Error> {
        let role = if listener.is_some() { Role::Manager } else { Role::LoadServer(name.into()) };
        let (store, stored) = Store::open(path)?;
        Ok(Counter {
            desk: Desk::new(role, key.clone(), stored).map_err(failure(path))?,
            board: Switchboard::new(listener)?,
            exporter: None,
            closed: Vec::new(),
            depot: Depot::open(path.with_file_name("archives-v1")),
            store,
            key,
            name: name.to_owned(),
            own_groups: Account::with_id(geteuid().as_raw())
                .map_or(Vec::new(), |it| it.group_names()),
            steady: Duration::ZERO,
            woken_at: Instant::now(),
            expire_at: Duration::ZERO,
            trouble: None,
            withheld: Vec::new(),
            changers: HashSet::new(),
            mailer: Mailer::default(),
        })
    }

    /// Waits for its lines or for `others`, and does all that follows.
    pub fn turn(&mut self, others: Vec<PollFd>) {
        let scrapes = self.exporter.iter().flat_map(Exporter::interests);
        self.board.wait(others.into_iter().chain(scrapes).collect(), Some(self.desk.patience()));
        let elapsed = std::mem::replace(&mut self.woken_at, Instant::now()).elapsed();
        self.steady += elapsed.min(LONGEST_TURN);
        self.desk.handle_time(Clock { steady: self.steady, wall_ms: wall_ms() });
        self.board.events().into_iter().for_each(|event| self.handle(event));

        self.desk.schedule(&self.store);
        let (changes, outgoing) = self.desk.end_turn();
        if let Some(exporter) = &mut self.exporter {
            exporter.count(&changes, &self.store);
            exporter.turn(&self.desk);
        }
        let letters = self.desk.take_letters();
        self.closed.extend(changes.closed.keys());
        // What nobody is told of yet can go with a later turn. Nodes would report it again.
        let is_quiet = outgoing.is_empty() && letters.is_empty() && self.trouble.is_none();
        let is_due = self.store.add(changes) || !is_quiet || self.expire_at <= self.steady;
        let trouble = is_due.then(|| self.save().err()).flatten().map(|error| error.to_string());
        for (line, answer) in self.desk.handle_stored(trouble.as_deref()) {
            self.board.send(line, &answer);
        }
        let trouble = trouble.or_else(|| Some(self.expire().err()?.to_string()));
        trouble.iter().filter(|_| self.trouble.is_none()).for_each(log);
        self.trouble = trouble;
        let outgoing = std::mem::take(&mut self.withheld).into_iter().chain(outgoing);
        outgoing.for_each(|(line, outgoing)| self.deliver(line, outgoing));
        self.board.flush();
        for letter in letters {
            self.mailer.post(letter, self.desk.definition().queueing.mail_command.clone());
        }
    }

    pub fn close(mut self) -> Result<(), Error> {
        self.save().and(self.store.close())
    }

    fn save(&mut self) -> Result<(), Error> {
        self.store.save()?;
        self.depot.tidy(&std::mem::take(&mut self.closed), &self.store);
        Ok(())
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Knocked(line, knock) if knock.door == doors::MANAGER => {
                self.board.admit(line, knock, &self.name, &self.key.secret_for(knock.tag))
            }
            Event::Knocked(line, _) | Event::Answered(line, _) => self.board.close(line),
            Event::Proved(line, pass) => match serde_json::from_slice(&pass) {
                Ok(mut pass) => {
                    if let Pass::User { caller, .. } = &mut pass
                        && caller.owns_pool
                    {
                        caller.groups.clone_from(&self.own_groups);
                    }
                    self.desk.handle_caller(line, pass)
                }
                Err(_) => self.board.close(line),
            },
            Event::Heard(line) if self.desk.is_node(line) => {
                // What a node of a later release adds to its words does not matter to this one.
                while let Some(message) = self.board.receive(line) {
                    message.into_iter().for_each(|it| self.desk.handle_node(line, it, &self.store));
                }
            }
            // One question at a time, so that nobody can have answers piled up for them.
            Event::Heard(line) => match (self.board.receive(line), self.board.receive(line)) {
                (None, _) => {}
                (Some(Ok(ask)), None::<Result<serde::de::IgnoredAny, _>>) => {
                    self.changers.extend(matches!(ask, Ask::Change { .. }).then_some(line));
                    self.desk.handle_ask(line, ask, &self.store)
                }
                (_, Some(_)) => {
                    self.board.close(line);
                    self.desk.handle_closed(line);
                }
                _ => {
                    let reason = format!(
                        "{} does not understand the request; `muster up` brings it this release",
                        self.name
                    );
                    self.board.send(line, &Answer::Refused(reason));
                }
            },
            Event::Closed(line, _) => {
                self.changers.remove(&line);
                self.desk.handle_closed(line)
            }
        }
    }

    /// Runs go on while the disk is full, but nothing is promised to be on it.
    fn deliver(&mut self, line: Line, outgoing: Outgoing) {
        let is_change = self.changers.remove(&line);
        let is_crowded = self.board.link(line).is_some_and(|it| it.backlog_bytes() > CROWDED_BYTES);
        match (outgoing, &self.trouble) {
            (Outgoing::Order(ToNode::Noted(_)), Some(_)) => {}
            // Once its ticket has expired, the desk takes the task back.
            (start @ Outgoing::Order(ToNode::Start(_)), Some(_)) => {
                self.withheld.extend((self.withheld.len() < MAX_WITHHELD).then_some((line, start)))
            }
            (order @ Outgoing::Order(_), _) if is_crowded => self.withheld.push((line, order)),
            (Outgoing::Answer(Answer::Done), Some(trouble))
                if is_change || self.store.lacks_settings() =>
            {
                let reason =
                    format!("it is done, but a restart of the manager would undo it: {trouble}");
                self.board.send(line, &Answer::Refused(reason));
            }
            (Outgoing::Answer(answer), _) => self.board.send(line, &answer),
            (Outgoing::Order(order), _) => self.board.send(line, &order),
            (Outgoing::Deposit { user, token, offset, piece }, _) => {
                let outcome = self.depot.write((user, token), offset, &piece);
                self.board.send(line, &outcome.map_or_else(Answer::Refused, |()| Answer::Done));
            }
            (Outgoing::Archive { user, token, offset }, _) => {
                let outcome = self.depot.read(&(user, token), offset);
                self.board.send(line, &outcome.map_or_else(Answer::Refused, Answer::Piece));
            }
            (Outgoing::Close, _) => self.board.close(line),
            (Outgoing::Metrics, _) => match &self.exporter {
                Some(exporter) => self.board.send(line, &exporter.answer(&self.desk)),
                None => self.board.close(line),
            },
            (Outgoing::Backup, _) => {
                let (link, path) = (self.board.take(line), self.store.path().to_owned());
                let _ = std::thread::Builder::new().spawn(|| send_backup(link?, path).ok());
            }
        }
    }

    fn expire(&mut self) -> Result<(), Error> {
        if self.steady < self.expire_at {
            return Ok(());
        }
        self.expire_at = self.steady + EXPIRY_PERIOD;
        let kept_ms = self.desk.definition().keep_history.as_millis();
        let before_ms = wall_ms().saturating_sub(kept_ms.try_into().unwrap_or(u64::MAX));
        self.store.expire(before_ms, &self.desk.jobs_depended_on())
    }
}

fn send_backup(mut link: Link, path: PathBuf) -> Result<(), muster_seal::Error> {
    link.expect_life_within(BACKUP_PATIENCE)?;
    let mut send = |answer: Answer| {
        link.send(&answer);
        while link.backlog_bytes() > 0 {
            let _ = poll(&mut [PollFd::new(&link, PollFlags::OUT)], None);
            link.flush()?;
        }
        Ok(())
    };
    let copy = tempfile::NamedTempFile::new_in(path.with_file_name("")).map_err(Error::from);
    let copy = match copy.and_then(|copy| store::back_up(&path, copy.path()).map(|()| copy)) {
        Ok(copy) => copy.into_file(),
        Err(error) => return send(Answer::Refused(format!("on the manager's host: {error}"))),
    };
    loop {
        let mut piece = Vec::new();
        match (&copy).take(PIECE_BYTES as u64).read_to_end(&mut piece)? {
            0 => return send(Answer::Done),
            _ => send(Answer::Piece(BASE64_STANDARD.encode(piece)))?,
        }
    }
}
