//! A command that runs a job, from asking for nodes to giving them back.

use std::collections::BTreeMap;

use muster_cluster::Caller;
use muster_sched::{Answer, Ask, Demand, JobId, Part, Pass, Placement, Refusal};
use muster_seal::Line;

use crate::machine::{name_of, node_named};
use crate::network::{NODE_COUNT, Packet, Process};
use crate::random::Random;
use crate::world::Surroundings;

/// In the order in which they are tried.
pub const DESKS: [Process; 3] = [Process::Manager, Process::LoadServer(0), Process::LoadServer(1)];
pub const LONGEST_RUN_MS: u64 = 4000;
const DESK_HEAD_START_MS: u64 = 1500;
const ANSWER_PATIENCE_MS: u64 = 30_000;
const CLAIM_PATIENCE_MS: u64 = 15_000;
const RELEASE_PATIENCE_MS: u64 = 3000;
const MAX_PLACINGS: u32 = 20;
const OWN_FAILURE: u8 = 125;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Pausing,
    Calling,
    Asking,
    Waiting,
    Claiming,
    Withdrawing,
    Running,
    Finishing,
    Gone,
}

#[derive(Debug)]
pub struct Client {
    pub number: usize,
    pub step: Step,
    /// When the step is over, if nothing else ends it.
    until_ms: u64,
    pub frozen_until_ms: u64,
    demand: Demand,
    waits: bool,
    has_waited: bool,
    run_ms: u64,
    placings: u32,
    /// A position in [`DESKS`].
    desk: usize,
    line: Line,
    pub job: Option<JobId>,
    claims: BTreeMap<Line, Claim>,
}

#[derive(Debug)]
struct Claim {
    node: String,
    is_admitted: bool,
    outcome: Option<Result<(), Refusal>>,
}

pub fn user_of(client: usize) -> String {
    format!("user{client}")
}

fn random_demand(random: &mut Random) -> Demand {
    let part = |random: &mut Random| match random.below(12) {
        0 => Part { per_node: Some(random.pick(&[1, 2])), ..Part::default() },
        1 => Part { nodes: Some(random.pick(&[2, 3])), ..Part::of(random.pick(&[3, 5])) },
        2 => Part { only: vec![name_of(random.below(NODE_COUNT))], ..Part::of(2) },
        3 => Part { partition: Some("pair".to_owned()), ..Part::of(random.pick(&[1, 3])) },
        4 => Part::of(random.pick(&[6, 10])),
        _ => Part::of(random.pick(&[1, 1, 2, 3])),
    };
    Demand {
        parts: (0..random.pick(&[1, 1, 1, 1, 2])).map(|_| part(random)).collect(),
        threads: random.one_in(8).then_some(2),
        memory_bytes: random.one_in(3).then(|| random.pick(&[1, 2, 3]) << 30),
        gpus: random.one_in(6).into(),
        exclusive: random.one_in(10),
        ..Demand::default()
    }
}

impl Client {
    pub fn new(number: usize, waits: bool, run_ms: u64, random: &mut Random) -> Client {
        Client {
            number,
            step: Step::Pausing,
            until_ms: 0,
            frozen_until_ms: 0,
            demand: random_demand(random),
            waits,
            has_waited: false,
            run_ms,
            placings: 0,
            desk: 0,
            line: 0,
            job: None,
            claims: BTreeMap::new(),
        }
    }

    pub fn turn(&mut self, around: &mut Surroundings) {
        if around.now_ms < self.frozen_until_ms {
            return;
        }
        while let Some((line, packet)) = around.network.receive(self.process()) {
            match line == self.line {
                true => self.hear_desk(packet, around),
                false => self.hear_node(line, packet, around),
            }
        }
        let is_due = self.until_ms <= around.now_ms;
        match self.step {
            Step::Claiming if is_due || self.claims.values().all(|it| it.outcome.is_some()) => {
                self.conclude_claims(around)
            }
            _ if !is_due => {}
            Step::Pausing => self.call(0, around),
            // Its ranks would run for ever, so only the pool can keep its word.
            Step::Running if around.truth.fate(self.job.as_ref().unwrap()).must_die => {}
            Step::Running => self.finish(around.random.pick(&[0, 0, 3]), around),
            _ => self.lose_desk(around),
        }
    }

    pub fn exit(&mut self, around: &mut Surroundings) {
        around.network.exit(self.process());
        self.enter(Step::Gone, u64::MAX, around);
    }

    fn process(&self) -> Process {
        Process::Client(self.number)
    }

    fn enter(&mut self, step: Step, patience_ms: u64, around: &mut Surroundings) {
        around.truth.tell(format_args!("client {} with {:?}: {step:?}", self.number, self.job));
        (self.step, self.until_ms) = (step, around.now_ms.saturating_add(patience_ms));
    }

    fn call(&mut self, desk: usize, around: &mut Surroundings) {
        let caller = Caller { name: user_of(self.number), ..Caller::default() };
        let pass = Pass::User { caller, expires_at_ms: None };
        (self.desk, self.line) = (desk, around.network.dial(self.process(), DESKS[desk], pass));
        self.enter(Step::Calling, DESK_HEAD_START_MS, around);
    }

    fn ask(&mut self, ask: Ask, around: &mut Surroundings) {
        around.network.send(self.process(), self.line, Packet::Ask(ask));
    }

    fn place(&mut self, around: &mut Surroundings) {
        let (demand, waits) = (self.demand.clone(), self.waits);
        self.placings += 1;
        self.ask(Ask::Place { demand, command: Vec::new(), origin: String::new(), waits }, around);
        self.enter(Step::Asking, ANSWER_PATIENCE_MS, around);
    }

    fn hear_desk(&mut self, packet: Packet, around: &mut Surroundings) {
        match (self.step, packet) {
            (Step::Calling, Packet::Answered) => self.place(around),
            (Step::Asking, Packet::Answer(Answer::Waiting { job, .. })) => {
                around.truth.note("a run waits", &job);
                around.truth.give_id(&job, self.number);
                (self.job, self.has_waited) = (Some(job), true);
                self.enter(Step::Waiting, u64::MAX, around);
            }
            (Step::Asking | Step::Waiting, Packet::Answer(Answer::Placed(placement))) => {
                self.claim(placement, around)
            }
            (Step::Withdrawing, Packet::Answer(Answer::Done)) if self.placings < MAX_PLACINGS => {
                self.place(around)
            }
            (Step::Claiming | Step::Running, Packet::Closed) => {}
            (_, Packet::Closed) => self.lose_desk(around),
            (_, Packet::Answer(Answer::Refused(_) | Answer::Busy(_)))
            | (Step::Withdrawing | Step::Finishing, Packet::Answer(Answer::Done)) => {
                self.exit(around)
            }
            (step, packet) => panic!("a client that is {step:?} has got {packet:?}"),
        }
    }

    fn lose_desk(&mut self, around: &mut Surroundings) {
        around.network.close(self.process(), self.line);
        match self.step {
            Step::Calling if self.desk + 1 < DESKS.len() => self.call(self.desk + 1, around),
            Step::Finishing => self.exit(around),
            _ if self.has_waited => self.enter(Step::Pausing, 500, around),
            Step::Calling => self.exit(around),
            _ if self.placings < MAX_PLACINGS => self.call(0, around),
            _ => self.exit(around),
        }
    }

    fn claim(&mut self, placement: Placement, around: &mut Surroundings) {
        let job = placement.job.unwrap();
        if self.step == Step::Asking {
            around.truth.give_id(&job, self.number);
        }
        for (endpoint, ticket) in placement.nodes {
            let (node, pass) = (endpoint.name, serde_json::from_str(&ticket.pass).unwrap());
            let line =
                around.network.dial(self.process(), Process::Daemon(node_named(&node)), pass);
            self.claims.insert(line, Claim { node, is_admitted: false, outcome: None });
        }
        self.job = Some(job);
        self.enter(Step::Claiming, CLAIM_PATIENCE_MS, around);
    }

    fn hear_node(&mut self, line: Line, packet: Packet, around: &mut Surroundings) {
        let process = self.process();
        let Some(claim) = self.claims.get_mut(&line) else { return };
        match (self.step, packet) {
            (Step::Claiming, Packet::Verdict(Ok(()))) => {
                claim.is_admitted = true;
                around.network.send(process, line, Packet::Hold);
            }
            (Step::Claiming, Packet::Verdict(refusal)) => claim.outcome = Some(refusal),
            (Step::Claiming, Packet::Answered) => claim.outcome = Some(Ok(())),
            (Step::Claiming, _) if matches!(claim.outcome, Some(Err(_))) => {}
            (Step::Claiming, _) => claim.outcome = Some(Err(Refusal::Stale("it hung up".into()))),
            (Step::Running, _) => self.finish(OWN_FAILURE, around),
            _ => {}
        }
    }

    fn conclude_claims(&mut self, around: &mut Surroundings) {
        let job = self.job.clone().unwrap();
        if self.claims.values().all(|claim| claim.outcome == Some(Ok(()))) {
            around.truth.note("a run starts", &job);
            if job.server.is_some() {
                around.truth.note("a run starts through a load server", &job);
            }
            around.truth.fate(&job).nodes =
                self.claims.values().map(|it| it.node.clone()).collect();
            return self.enter(Step::Running, self.run_ms, around);
        }
        self.release(OWN_FAILURE, around);
        let mut claimed = Vec::new();
        for (line, Claim { node, is_admitted, outcome }) in std::mem::take(&mut self.claims) {
            around.network.close(self.process(), line);
            claimed.extend(is_admitted.then(|| node.clone()));
            if outcome != Some(Ok(())) {
                around.truth.note("a claim is refused", (&job, &node, &outcome));
            }
            if matches!(outcome, None | Some(Err(Refusal::Unfit(_)))) {
                self.demand.unfit.push(node);
            }
        }
        self.ask(Ask::Withdraw { claimed }, around);
        self.enter(Step::Withdrawing, ANSWER_PATIENCE_MS, around);
    }

    fn release(&self, status: u8, around: &mut Surroundings) {
        for (&line, _) in self.claims.iter().filter(|(_, claim)| claim.is_admitted) {
            around.network.send(self.process(), line, Packet::Release(status));
        }
    }

    fn finish(&mut self, status: u8, around: &mut Surroundings) {
        around.truth.fate(self.job.as_ref().unwrap()).status = Some(status);
        self.release(status, around);
        self.ask(Ask::Finish { status }, around);
        self.enter(Step::Finishing, RELEASE_PATIENCE_MS, around);
    }
}
