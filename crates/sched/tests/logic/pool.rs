//! A manager with nodes that say only what a test has them say.

use std::collections::BTreeMap;
use std::time::Duration;

use muster_batch::Payload;
use muster_cluster::{Caller, Gpu, Inventory, Load};
use muster_sched::{
    Answer, Archive, Ask, Clock, Demand, Desk, Dispatch, Endpoint, FromNode, Holding, JobId,
    Ledger, Outgoing, Part, Pass, Placement, Profile, Record, Report, Role, ShareEnd, Standing,
    Stored, Ticket, ToNode,
};
use muster_seal::{Key, Line};

pub const GIB: u64 = 1 << 30;

#[derive(Default)]
pub struct History(pub BTreeMap<JobId, Record>, BTreeMap<u64, Payload>);

pub struct Pool {
    pub desk: Desk,
    pub history: History,
    /// Whether the last turn had to reach the disk.
    pub must_last: bool,
    pub is_disk_full: bool,
    /// The batch tasks that have been sent to nodes.
    pub dispatches: Vec<Dispatch>,
    clock: Clock,
    last_line: Line,
    pub lines: BTreeMap<String, Line>,
    sent: BTreeMap<Line, Vec<Outgoing>>,
}

#[derive(Clone)]
pub struct Node {
    pub profile: Profile,
    pub standing: Standing,
    pub load: f32,
}

impl Archive for History {
    fn recall(&self, job: &JobId) -> Option<Record> {
        self.0.get(job).cloned()
    }

    fn latest(&self, count: usize) -> Vec<Record> {
        self.0.values().rev().filter(|it| it.ended_at_ms.is_some()).take(count).cloned().collect()
    }

    fn family(&self, job: u64) -> Vec<Record> {
        self.0.values().filter(|it| it.job.id.number == job).cloned().collect()
    }

    fn payload(&self, job: u64) -> Option<Payload> {
        self.1.get(&job).cloned()
    }
}

/// It has a processor and a GiB for each slot.
pub fn node(name: &str, slots: u32) -> Node {
    let endpoint = Endpoint { name: name.to_owned(), ..Endpoint::default() };
    let inventory = Inventory { cpus: (0..slots).collect(), ..Inventory::default() };
    let standing = Standing { slots, memory_bytes: u64::from(slots) * GIB, ..Standing::default() };
    Node { profile: Profile { endpoint, inventory, ..Profile::default() }, standing, load: 0.0 }
}

impl Node {
    pub fn loaded(self, load: f32) -> Node {
        Node { load, ..self }
    }

    pub fn with_gpus(mut self, count: u32) -> Node {
        let gpu = |number| Gpu { id: format!("gpu{number}"), ..Gpu::default() };
        self.profile.inventory.gpus = (0..count).map(gpu).collect();
        self
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::new(self.profile.clone(), 1, self.standing.clone())
    }

    pub fn greeting(&self) -> Vec<FromNode> {
        let load = Load { averages: [self.load; 3], ..Load::default() };
        self.ledger().greeting(Report { clock_ms: 0, load })
    }
}

pub fn demand(parts: impl IntoIterator<Item = Part>) -> Demand {
    Demand { parts: parts.into_iter().collect(), ..Demand::default() }
}

pub fn ranks(count: u32) -> Demand {
    demand([Part::of(count)])
}

pub fn on(name: &str, count: u32) -> Part {
    Part { only: vec![name.to_owned()], ..Part::of(count) }
}

pub fn within(partition: &str, count: u32) -> Demand {
    demand([Part { partition: Some(partition.to_owned()), ..Part::of(count) }])
}

pub fn place(demand: Demand, waits: bool) -> Ask {
    let command = ["/home/ann/solver", "--password=x"].map(String::from).to_vec();
    Ask::Place { demand, command, origin: String::new(), waits }
}

pub fn id(number: u64) -> JobId {
    JobId { number, ..JobId::default() }
}

pub fn tickets(placement: &Placement) -> Vec<Ticket> {
    let read = |pass: &str| match serde_json::from_str(pass).unwrap() {
        Pass::Ticket(ticket) => *ticket,
        other => panic!("{other:?} is no ticket"),
    };
    placement.nodes.iter().map(|(_, credential)| read(&credential.pass)).collect()
}

/// A placement as `a:2 b:1`, and other answers as their kind and their text.
pub fn shown(answer: &Answer) -> String {
    match answer {
        Answer::Placed(Placement { nodes, turns, .. }) => {
            let turn = |&(node, ranks): &(usize, u32)| format!("{}:{ranks}", nodes[node].0.name);
            Vec::from_iter(turns.iter().map(turn)).join(" ")
        }
        Answer::Refused(reason) => format!("refused: {reason}"),
        Answer::Busy(lack) => format!("busy: {lack}"),
        Answer::Waiting { job, lack } => format!("{job} waits: {lack}"),
        other => format!("{other:?}"),
    }
}

impl Pool {
    /// It has been up for long enough to wait for no further node.
    pub fn new(definition: &str, nodes: impl IntoIterator<Item = Node>) -> Pool {
        let stored = Stored { definition: definition.to_owned(), ..Stored::default() };
        let mut pool = Pool::starting(Role::Manager, stored);
        pool.pass(5);
        nodes.into_iter().for_each(|node| pool.join(&node));
        pool.turn();
        pool
    }

    pub fn starting(role: Role, stored: Stored) -> Pool {
        let desk = Desk::new(role, Key::random(), stored).unwrap();
        let (history, must_last, clock, last_line, lines, sent) = Default::default();
        let (is_disk_full, dispatches) = Default::default();
        Pool { desk, history, must_last, is_disk_full, dispatches, clock, last_line, lines, sent }
    }

    pub fn turn(&mut self) {
        self.desk.schedule(&self.history);
        let (changes, mut outgoing) = self.desk.end_turn();
        self.history.1.extend(changes.filed.into_iter().map(|(it, payload)| (it.number, payload)));
        let answers = self.desk.handle_stored(self.is_disk_full.then_some("the disk is full"));
        outgoing.extend(answers.into_iter().map(|(line, it)| (line, Outgoing::Answer(it))));
        for (_, outgoing) in &outgoing {
            if let Outgoing::Order(ToNode::Start(dispatch)) = outgoing {
                self.dispatches.push(*dispatch.clone());
            }
        }
        self.must_last = changes.must_last;
        for (job, record) in changes.jobs {
            self.history.0.remove(&job);
            self.history.0.extend(record.map(|record| (job, record)));
        }
        outgoing.into_iter().for_each(|(line, it)| self.sent.entry(line).or_default().push(it));
    }

    pub fn pass(&mut self, seconds: u64) {
        self.clock.steady += Duration::from_secs(seconds);
        self.clock.wall_ms += seconds * 1000;
        self.desk.handle_time(self.clock);
        self.turn();
    }

    pub fn call(&mut self, pass: Pass) -> Line {
        self.last_line += 1;
        self.desk.handle_caller(self.last_line, pass);
        self.last_line
    }

    /// Each user is in one group, named as they are with `s` added.
    pub fn call_as(&mut self, user: &str) -> Line {
        let (groups, owns_pool) = (vec![format!("{user}s")], user == "root");
        let caller = Caller { name: user.to_owned(), groups, owns_pool };
        self.call(Pass::User { caller, expires_at_ms: None })
    }

    pub fn join(&mut self, node: &Node) {
        let line = self.call(Pass::Node);
        self.lines.insert(node.profile.endpoint.name.clone(), line);
        node.greeting().into_iter().for_each(|it| self.desk.handle_node(line, it, &self.history));
    }

    pub fn cut(&mut self, node: &str) {
        self.desk.handle_closed(self.lines[node]);
        self.turn();
    }

    pub fn hear(&mut self, node: &str, message: FromNode) {
        self.desk.handle_node(self.lines[node], message, &self.history);
        self.turn();
    }

    pub fn ask(&mut self, line: Line, ask: Ask) -> Option<Answer> {
        self.desk.handle_ask(line, ask, &self.history);
        self.turn();
        self.answer(line)
    }

    /// The last that has come on `line`, if it is new.
    pub fn answer(&mut self, line: Line) -> Option<Answer> {
        self.sent.remove(&line)?.into_iter().rev().find_map(|outgoing| match outgoing {
            Outgoing::Answer(Answer::LoadServers(_)) => None,
            Outgoing::Answer(answer) => Some(answer),
            _ => None,
        })
    }

    /// The jobs that a node has been told to kill since the last look.
    pub fn kills(&mut self, node: &str) -> Vec<JobId> {
        let killed = |outgoing| match outgoing {
            Outgoing::Order(ToNode::Kill { job, .. }) => Some(job),
            _ => None,
        };
        self.sent.remove(&self.lines[node]).into_iter().flatten().filter_map(killed).collect()
    }

    /// The [`shown`] answer to a new command, or nothing if that comes later.
    pub fn tell(&mut self, user: &str, ask: Ask) -> String {
        let line = self.call_as(user);
        self.ask(line, ask).as_ref().map(shown).unwrap_or_default()
    }

    pub fn run(&mut self, demand: Demand) -> String {
        self.tell("ann", place(demand, false))
    }

    /// Has a run of Ann's placed, and all its tickets claimed.
    pub fn start(&mut self, demand: Demand) -> (Line, Vec<Holding>) {
        let line = self.call_as("ann");
        let answer = self.ask(line, place(demand, false));
        let Some(Answer::Placed(placement)) = answer else { panic!("{answer:?}") };
        let claim = |Ticket { node, holding, .. }| {
            self.hear(&node, FromNode::Began(holding.clone().unwrap()));
            holding.unwrap()
        };
        (line, tickets(&placement).into_iter().map(claim).collect())
    }

    pub fn end(&mut self, node: &str, holding: &Holding, status: u8) {
        let end =
            ShareEnd { holding: holding.clone(), status: Some(status), ..ShareEnd::default() };
        self.hear(node, FromNode::Ended(Box::new(end)));
    }
}

#[track_caller]
pub fn assert_has(text: String, words: &str) {
    assert!(text.contains(words), "{words:?} is not in {text:?}");
}
