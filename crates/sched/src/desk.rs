//! The logic of the manager, and of a load server.
//!
//! A turn of its owner's loop is [`Desk::handle_time`], any number of the other `handle_*`, and
//! [`Desk::end_turn`]. The owner sends no message until all changes so far are stored.

mod administration;
mod batch;
mod jobs;
mod nodes;
mod queue;
mod runs;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use muster_batch::{Payload, TaskId};
use muster_cluster::{Caller, Definition};
use muster_seal::{Key, Line};

use crate::placement::Rules;
use crate::{Answer, Ask, Endpoint, Filing, JobId, Member, Pass, Record, ToNode};
use batch::Batch;
use nodes::Node;
use queue::Queue;

/// How often silent nodes are looked for, and ends are acknowledged.
const TICK: Duration = Duration::from_secs(1);
/// After a start, a run that does not fit waits this long for the known nodes to report.
const MUSTERING_TIME: Duration = Duration::from_secs(3);
/// One user may have this many commands connected.
const MAX_LINES_PER_USER: usize = 2000;

/// What a desk is to its pool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// It alone keeps the definition, the drains and the history.
    Manager,
    /// It places runs when the manager does not answer. This is its node's name.
    LoadServer(String),
}

/// The time.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clock {
    /// Since the desk started. It never goes back.
    pub steady: Duration,
    /// Milliseconds since 1970.
    pub wall_ms: u64,
}

/// What a desk starts from.
#[derive(Debug, Clone, Default)]
pub struct Stored {
    /// The number of the last job that it placed.
    pub last_number: u64,
    /// The definition's text.
    pub definition: String,
    /// How many times that has been replaced.
    pub revision: u64,
    /// The nodes.
    pub members: Vec<Member>,
    /// The jobs that are not [settled](Record::is_settled).
    pub jobs: Vec<Record>,
    /// The batch jobs that have not ended, each with all its tasks' records.
    pub filings: Vec<(Filing, Vec<Record>)>,
    /// Batch tasks that have ended lately, earliest first. They still count in their users' shares.
    pub recent: Vec<Record>,
}

/// What a turn has changed of that. `None` in a list deletes.
#[derive(Debug, Default)]
pub struct Changes {
    /// As in [`Stored`].
    pub last_number: u64,
    /// A new text, and its revision.
    pub definition: Option<(String, u64)>,
    /// By the nodes' names.
    pub members: BTreeMap<String, Option<Member>>,
    /// Settled jobs too, which go into the [`Archive`].
    pub jobs: BTreeMap<JobId, Option<Record>>,
    /// New batch jobs. If these cannot be stored they are dropped, and [`Desk::handle_stored`] is told.
    pub filed: Vec<(Filing, Payload)>,
    /// The batch jobs whose last tasks have ended, with the times.
    pub closed: BTreeMap<u64, u64>,
    /// Whether this turn's messages promise that all so far will survive a loss of power.
    pub must_last: bool,
}

/// The jobs that have been stored.
pub trait Archive {
    /// The one of this id.
    fn recall(&self, job: &JobId) -> Option<Record>;
    /// Up to `count` that have ended, latest first.
    fn latest(&self, count: usize) -> Vec<Record>;
    /// The same, of batch tasks alone, and of `users` alone if there are any. An archive of a desk that
    /// takes no batch job need have none of the rest.
    fn latest_tasks(&self, _count: usize, _users: &[String]) -> Vec<Record> {
        Vec::new()
    }
    /// The records of a batch job's tasks.
    fn family(&self, _job: u64) -> Vec<Record> {
        Vec::new()
    }
    /// The batch job of this number.
    fn filing(&self, _job: u64) -> Option<Filing> {
        None
    }
    /// The one that was submitted with this token.
    fn filing_with(&self, _token: u64) -> Option<Filing> {
        None
    }
    /// What it runs.
    fn payload(&self, _job: u64) -> Option<Payload> {
        None
    }
}

/// What to do on a line.
#[derive(Debug, Clone)]
pub enum Outgoing {
    /// Send this to a person's command.
    Answer(Answer),
    /// Send this to a node.
    Order(ToNode),
    /// Send a copy of the store.
    Backup,
    /// Send [`Answer::Metrics`].
    Metrics,
    /// Store this piece, in base64, of the archive that `user` has under `token`, and answer.
    #[allow(missing_docs)]
    Deposit { user: String, token: u64, offset: u64, piece: String },
    /// Send a piece of such an archive.
    #[allow(missing_docs)]
    Archive { user: String, token: u64, offset: u64 },
    /// Hang up.
    Close,
}

enum Party {
    /// With its name, once it has said hello.
    Node(Option<String>),
    /// With the run that it has asked for.
    User(Caller, Option<JobId>),
    Joiner,
}

/// What an answer of [`Answer::Done`] waits for.
enum Awaited {
    EndOf(JobId),
    EndOfTasks(TaskId),
    Agreement,
    Departure(Vec<String>),
}

/// Places runs, and knows what runs where.
pub struct Desk {
    role: Role,
    key: Key,
    clock: Clock,
    tick_at: Duration,
    definition: String,
    revision: u64,
    rules: Rules,
    /// As the nodes were last told.
    load_servers: Vec<Endpoint>,
    nodes: BTreeMap<String, Node>,
    /// Those that have been placed and are not settled.
    jobs: BTreeMap<JobId, Record>,
    last_number: u64,
    last_serial: u64,
    /// The runs that wait, in the order in which they came.
    requests: Queue,
    batch: Batch,
    /// Whether one of those may fit that did not.
    has_new_room: bool,
    parties: HashMap<Line, Party>,
    line_counts: HashMap<String, usize>,
    /// Each with the time at which it is answered anyway.
    awaited: Vec<(Line, Awaited, Duration)>,
    /// The nodes that have yet to answer their terms, each with how many answers it owes.
    owing: BTreeMap<String, u32>,
    /// The ends to acknowledge at the next tick.
    unnoted: BTreeMap<Line, Vec<JobId>>,
    touched: BTreeSet<JobId>,
    is_stopping: bool,
    changes: Changes,
    outgoing: Vec<(Line, Outgoing)>,
}

impl Desk {
    /// It fails if this release cannot read the stored definition.
    pub fn new(role: Role, key: Key, stored: Stored) -> Result<Desk, muster_cluster::Error> {
        let named = |member: Member| (member.profile.endpoint.name.clone(), Node::new(member));
        let definition = Definition::parse(&stored.definition)?;
        let mut desk = Desk {
            batch: Batch::new(definition.queueing.all_classes()),
            role,
            key,
            clock: Clock::default(),
            tick_at: Duration::ZERO,
            rules: Rules::new(definition),
            definition: stored.definition,
            revision: stored.revision,
            load_servers: Vec::new(),
            nodes: stored.members.into_iter().map(named).collect(),
            jobs: BTreeMap::new(),
            last_number: stored.last_number,
            last_serial: 0,
            requests: Queue::default(),
            has_new_room: false,
            parties: HashMap::new(),
            line_counts: HashMap::new(),
            awaited: Vec::new(),
            owing: BTreeMap::new(),
            unnoted: BTreeMap::new(),
            touched: BTreeSet::new(),
            is_stopping: false,
            changes: Changes::default(),
            outgoing: Vec::new(),
        };
        let placed = stored.jobs.into_iter().filter(|record| !record.berths.is_empty());
        placed.for_each(|record| desk.enter(record));
        stored.recent.iter().for_each(|record| desk.batch.charge_for(record));
        stored.filings.into_iter().for_each(|(filing, rows)| desk.enter_filing(filing, rows));
        desk.load_servers = desk.find_load_servers();
        Ok(desk)
    }

    /// The definition in force.
    pub fn definition(&self) -> &Definition {
        &self.rules.definition
    }

    /// Whether the pool has been stopped, and the last answer has been given.
    pub fn has_stopped(&self) -> bool {
        self.is_stopping && self.awaited.is_empty()
    }

    /// How long the next turn can wait, if nothing arrives.
    pub fn patience(&self) -> Duration {
        let until = |time: u64| Duration::from_millis(time.saturating_sub(self.clock.wall_ms));
        let of_tasks = self.batch.next_time_ms().map_or(TICK, until);
        match self.has_runs_to_judge() || self.batch.is_pressing() {
            true => Duration::ZERO,
            false => self.tick_at.saturating_sub(self.clock.steady).min(of_tasks),
        }
    }

    /// Starts a turn.
    pub fn handle_time(&mut self, clock: Clock) {
        let was_mustering = self.clock.steady < MUSTERING_TIME;
        self.clock = clock;
        self.has_new_room |= was_mustering;
    }

    /// A caller has proved that it bears `pass`.
    pub fn handle_caller(&mut self, line: Line, pass: Pass) {
        if pass.has_expired(self.clock.wall_ms) {
            return self.turn_away(line, match pass {
                Pass::Joiner { .. } => "the token has expired; `muster token` makes a new one",
                _ => "your pass has expired: this machine's clock and the pool's are minutes apart",
            });
        }
        let party = match pass {
            Pass::Node => Party::Node(None),
            Pass::Joiner { .. } => Party::Joiner,
            Pass::Ticket(_) => return self.turn_away(line, "a ticket is for a node"),
            Pass::User { caller, .. } => {
                let count = self.line_counts.entry(caller.name.clone()).or_default();
                if *count >= MAX_LINES_PER_USER {
                    let reason = format!("you have {count} commands connected, which is the most");
                    return self.turn_away(line, &reason);
                }
                *count += 1;
                if self.role == Role::Manager {
                    self.answer(line, Answer::LoadServers(self.load_servers.clone()));
                }
                Party::User(caller, None)
            }
        };
        self.parties.insert(line, party);
    }

    /// Whether what comes on `line` is for [`handle_node`](Self::handle_node).
    pub fn is_node(&self, line: Line) -> bool {
        matches!(self.parties.get(&line), Some(Party::Node(_)))
    }

    /// A person's command has asked for something.
    pub fn handle_ask(&mut self, line: Line, ask: Ask, archive: &impl Archive) {
        let outcome = match (self.parties.get(&line), ask) {
            (Some(Party::Joiner), Ask::Join) if self.role == Role::Manager => {
                Ok(Some(Answer::Joined(self.key.clone())))
            }
            (Some(Party::Joiner), _) => Err("a token serves only to join".to_owned()),
            (Some(Party::User(caller, job)), ask) => {
                self.serve(line, &caller.clone(), job.clone(), ask, archive)
            }
            _ => return,
        };
        if let Some(answer) = outcome.unwrap_or_else(|reason| Some(Answer::Refused(reason))) {
            self.answer(line, answer);
        }
    }

    /// The other end of `line` has gone.
    pub fn handle_closed(&mut self, line: Line) {
        self.unnoted.remove(&line);
        match self.parties.remove(&line) {
            Some(Party::Node(Some(name))) => self.handle_node_gone(&name),
            Some(Party::User(caller, job)) => {
                self.line_counts.entry(caller.name).and_modify(|count| *count -= 1);
                if job.is_some() {
                    self.take_request(|request| request.line == line);
                }
            }
            _ => {}
        }
    }

    /// Does all that follows from this turn, and says what to store and then to send.
    pub fn end_turn(&mut self) -> (Changes, Vec<(Line, Outgoing)>) {
        if self.tick_at <= self.clock.steady {
            self.tick_at = self.clock.steady + TICK;
            self.drop_silent_nodes();
            // One may have ended.
            self.has_new_room |= !self.rules.definition.queueing.reservations.is_empty();
            for (line, jobs) in std::mem::take(&mut self.unnoted) {
                self.changes.must_last = true;
                self.order(line, ToNode::Noted(jobs));
            }
        }
        self.place_requests();
        self.review_jobs();
        for (line, awaited, deadline) in std::mem::take(&mut self.awaited) {
            match self.has_come(&awaited) || deadline <= self.clock.steady {
                true => self.answer(line, Answer::Done),
                false => self.awaited.push((line, awaited, deadline)),
            }
        }
        self.changes.last_number = self.last_number;
        (std::mem::take(&mut self.changes), std::mem::take(&mut self.outgoing))
    }

    /// `None` means that the answer comes later.
    fn serve(
        &mut self,
        line: Line,
        caller: &Caller,
        own_job: Option<JobId>,
        ask: Ask,
        archive: &impl Archive,
    ) -> Result<Option<Answer>, String> {
        let definition = &self.rules.definition;
        if !definition.access.admits(caller) && !definition.is_administrator(caller) {
            return Err(format!("{} is not among the pool's users or groups", caller.name));
        }
        Ok(match ask {
            Ask::Place { demand, command, origin, waits } => {
                self.request(line, caller, demand, (command, origin), waits)?;
                None
            }
            Ask::Finish { status } => self.finish(line, own_job, status, archive),
            Ask::Withdraw { claimed } => self.withdraw(line, own_job, &claimed, archive),
            Ask::Visit(demand) => Some(Answer::Placed(self.visit(caller, &demand)?)),
            Ask::Nodes => Some(Answer::Nodes(self.node_views())),
            Ask::Jobs { history } => Some(Answer::Jobs(self.job_views(caller, history, archive))),
            Ask::Job(job) => Some(Answer::Jobs(vec![self.job_view(caller, &job, archive)?])),
            Ask::Kill { job, signal } => self.kill(line, caller, &job, signal, archive)?,
            Ask::Definition => {
                Some(Answer::Definition { text: self.definition.clone(), revision: self.revision })
            }
            Ask::Metrics if self.role == Role::Manager => {
                self.outgoing.push((line, Outgoing::Metrics));
                None
            }
            ask @ (Ask::Submit { .. }
            | Ask::Tasks(_)
            | Ask::Await(_)
            | Ask::Change { .. }
            | Ask::QueueLength
            | Ask::Why(_)
            | Ask::Submission(_)
            | Ask::Deposit { .. }
            | Ask::Archive { .. }) => self.serve_batch(line, caller, ask, archive)?,
            other => self.administer(line, caller, other)?,
        })
    }

    fn is_mustering(&self) -> bool {
        self.clock.steady < MUSTERING_TIME
            && (self.nodes.is_empty() || self.nodes.values().any(|node| !node.is_reporting))
    }

    fn answer_when(&mut self, line: Line, awaited: Awaited, patience: Duration) -> Option<Answer> {
        self.awaited.push((line, awaited, self.clock.steady + patience));
        None
    }

    fn has_come(&self, awaited: &Awaited) -> bool {
        match awaited {
            Awaited::EndOf(job) => self.jobs.get(job).is_none_or(|it| it.ended_at_ms.is_some()),
            Awaited::EndOfTasks(id) => !self.batch.has_open(*id),
            Awaited::Agreement => self.owing.is_empty(),
            Awaited::Departure(names) => !names.iter().any(|name| self.nodes.contains_key(name)),
        }
    }

    fn turn_away(&mut self, line: Line, reason: &str) {
        self.answer(line, Answer::Refused(reason.to_owned()));
        self.hang_up(line);
    }

    fn hang_up(&mut self, line: Line) {
        self.outgoing.push((line, Outgoing::Close));
        self.handle_closed(line);
    }

    fn answer(&mut self, line: Line, answer: Answer) {
        self.outgoing.push((line, Outgoing::Answer(answer)));
    }

    fn order(&mut self, line: Line, order: ToNode) {
        self.outgoing.push((line, Outgoing::Order(order)));
    }
}

/// Someone's text, cut to a length and with nothing in it that would steer a terminal.
fn tamed(text: &str, most_characters: usize) -> String {
    let tame = |character: char| if character.is_control() { ' ' } else { character };
    text.chars().take(most_characters).map(tame).collect()
}
