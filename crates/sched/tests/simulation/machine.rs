//! A node: its files, its wardens, and its daemon with the real ledger.

use std::collections::BTreeMap;

use muster_cluster::{Gpu, Grant, Inventory, Load};
use muster_sched::{
    Dispatch, Endpoint, FromNode, Holding, JobId, Ledger, Pass, Profile, Reason, Refusal, Report,
    ShareEnd, Standing, Terms, Ticket, ToNode,
};
use muster_seal::Line;

use crate::checks;
use crate::counter::Counter;
use crate::network::{Packet, Process};
use crate::store::Store;
use crate::tasks::Script;
use crate::warden::Warden;
use crate::world::Surroundings;

const CALL_PATIENCE_MS: u64 = 5000;
const LEAVING_PATIENCE_MS: u64 = 8000;

pub struct Machine {
    pub node: usize,
    profile: Profile,
    terms: Terms,
    /// The files of the jobs whose wardens should be there.
    pub charges: BTreeMap<JobId, (Holding, Grant)>,
    /// The files of the ends that the manager has not noted.
    pub ends: BTreeMap<JobId, ShareEnd>,
    pub store: Store,
    pub wardens: BTreeMap<JobId, Warden>,
    pub daemon: Option<Daemon>,
    /// Until when its daemon does not run, whether it is frozen or dead.
    pub absent_until_ms: u64,
    pub sickness: Option<String>,
}

pub struct Daemon {
    pub ledger: Ledger,
    pub load_server: Option<Counter>,
    uplinks: BTreeMap<Process, Uplink>,
    started_at_ms: u64,
    report_at_ms: u64,
    leave_at_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Uplink {
    Pausing { until_ms: u64 },
    Calling { line: Line, until_ms: u64 },
    Greeted(Line),
}

pub fn name_of(node: usize) -> String {
    format!("n{node}")
}

pub fn node_named(name: &str) -> usize {
    name[1..].parse().unwrap()
}

impl Machine {
    pub fn new(node: usize, around: &mut Surroundings) -> Machine {
        let gpu = |number: usize| Gpu { id: number.to_string(), ..Gpu::default() };
        let inventory = Inventory {
            cpus: (0..around.random.pick(&[2, 4, 4, 8])).collect(),
            memory_bytes: around.random.pick(&[4, 8]) << 30,
            gpus: (0..around.random.below(3)).map(gpu).collect(),
            ..Inventory::default()
        };
        let endpoint = Endpoint { name: name_of(node), ..Endpoint::default() };
        let identity = around.random.within(0..u64::MAX);
        let life = identity.to_string();
        let profile = Profile { endpoint, identity, inventory, life, ..Profile::default() };
        let (terms, charges, ends, store, wardens, daemon, sickness) = Default::default();
        let absent_until_ms = 0;
        Machine {
            node,
            profile,
            terms,
            charges,
            ends,
            store,
            wardens,
            daemon,
            absent_until_ms,
            sickness,
        }
    }

    pub fn turn(&mut self, around: &mut Surroundings) {
        self.turn_wardens(around);
        if around.now_ms < self.absent_until_ms {
            return;
        }
        let mut daemon = self.daemon.take().unwrap_or_else(|| self.start_daemon(around));
        self.call_desks(&mut daemon, around);
        self.collect(&mut daemon, around);
        let mut owed_count = 0;
        while let Some((line, packet)) = around.network.receive(self.process()) {
            owed_count += self.hear(&mut daemon, line, packet, around);
        }
        self.tell_state(&mut daemon, owed_count, around);
        let is_done = |time| self.charges.is_empty() || time < around.now_ms;
        if daemon.leave_at_ms.is_some_and(is_done) {
            self.broadcast(&daemon, FromNode::Leaving, around);
            return self.leave(around);
        }
        let survives =
            daemon.load_server.as_mut().is_none_or(|it| it.turn(&mut self.store, around));
        self.daemon = Some(daemon);
        if !survives {
            self.kill_daemon(around);
        }
    }

    pub fn kill_daemon(&mut self, around: &mut Surroundings) {
        around.network.exit(self.process());
        around.network.exit(Process::LoadServer(self.node));
        self.store.drop_unwritten();
        (self.daemon, self.absent_until_ms) = (None, around.after_outage());
    }

    /// Jobs' files do not wait for the disk, so they may be gone.
    pub fn reboot(&mut self, around: &mut Surroundings) {
        around.network.power_off(self.node);
        self.kill_daemon(around);
        self.wardens.clear();
        self.profile.life += "+";
        self.store.lose_power(&mut around.random);
        if around.random.one_in(4) {
            self.lose_files(around);
        }
    }

    pub fn kill_warden(&mut self, job: &JobId, around: &mut Surroundings) {
        let warden = self.wardens.remove(job).unwrap();
        around.network.exit(Process::Warden(self.node, warden.line));
    }

    fn process(&self) -> Process {
        Process::Daemon(self.node)
    }

    fn lose_files(&mut self, around: &mut Surroundings) {
        self.charges.keys().chain(self.ends.keys()).for_each(|job| around.truth.blur(job));
        (self.charges, self.ends) = Default::default();
    }

    /// It joins again later, as a new machine of that name.
    fn leave(&mut self, around: &mut Surroundings) {
        around.truth.note("a node leaves", self.node);
        around.truth.drains.remove(&self.node);
        for job in Vec::from_iter(self.wardens.keys().cloned()) {
            self.kill_warden(&job, around);
        }
        self.lose_files(around);
        *self = Machine::new(self.node, around);
        self.kill_daemon(around);
    }

    fn start_daemon(&mut self, around: &mut Surroundings) -> Daemon {
        let incarnation = around.random.within(0..u64::MAX);
        let mut ledger = Ledger::new(self.profile.clone(), incarnation, self.standing());
        for (job, (holding, grant)) in &self.charges {
            around.truth.note("a daemon finds a job again", job);
            ledger.restore(holding.clone(), grant.clone());
        }
        for (_, end) in self.ends.iter().filter(|(job, _)| !self.charges.contains_key(job)) {
            ledger.end(end.clone());
        }
        around.network.listen(self.process());
        let (started_at_ms, report_at_ms) = (around.now_ms, around.now_ms);
        let (load_server, uplinks, leave_at_ms) = Default::default();
        let mut daemon =
            Daemon { ledger, load_server, uplinks, started_at_ms, report_at_ms, leave_at_ms };
        self.follow_terms(&mut daemon, around);
        daemon
    }

    fn follow_terms(&mut self, daemon: &mut Daemon, around: &mut Surroundings) {
        let servers = self.terms.load_servers.iter();
        let servers = servers.map(|it| Process::LoadServer(node_named(&it.name)));
        let desks = Vec::from_iter(servers.chain([Process::Manager]));
        for (_, uplink) in daemon.uplinks.iter().filter(|(desk, _)| !desks.contains(desk)) {
            uplink.line().into_iter().for_each(|line| around.network.close(self.process(), line));
        }
        daemon.uplinks.retain(|desk, _| desks.contains(desk));
        for desk in desks {
            daemon.uplinks.entry(desk).or_insert(Uplink::Pausing { until_ms: 0 });
        }
        let process = Process::LoadServer(self.node);
        match self.terms.definition.clone() {
            Some(text) => {
                let open = || Counter::open(process, &self.store, around);
                daemon.load_server.get_or_insert_with(open).desk.handle_definition(text).unwrap();
            }
            None if daemon.load_server.take().is_some() => around.network.exit(process),
            None => {}
        }
    }

    fn call_desks(&self, daemon: &mut Daemon, around: &mut Surroundings) {
        for (&desk, uplink) in &mut daemon.uplinks {
            match *uplink {
                Uplink::Pausing { until_ms } if until_ms <= around.now_ms => {
                    let line = around.network.dial(self.process(), desk, Pass::Node);
                    *uplink = Uplink::Calling { line, until_ms: around.now_ms + CALL_PATIENCE_MS };
                }
                Uplink::Calling { line, until_ms } if until_ms <= around.now_ms => {
                    around.network.close(self.process(), line);
                    *uplink = Uplink::Pausing { until_ms };
                }
                _ => {}
            }
        }
    }

    fn collect(&mut self, daemon: &mut Daemon, around: &mut Surroundings) {
        let gone = self.charges.keys().filter(|job| !self.wardens.contains_key(job));
        for job in Vec::from_iter(gone.cloned()) {
            let (holding, _) = self.charges.remove(&job).unwrap();
            let end = self.ends.entry(job).or_insert_with_key(|job| {
                around.truth.note("a job is lost", job);
                let reason = Some(Reason::Lost { node: name_of(self.node) });
                ShareEnd { holding, reason, ended_at_ms: around.now_ms, ..ShareEnd::default() }
            });
            let end = end.clone();
            around.truth.fate(&end.holding.job.id).ends.push(end.clone());
            self.broadcast(daemon, FromNode::Ended(Box::new(end.clone())), around);
            daemon.ledger.end(end);
        }
    }

    /// Says how many agreements the manager is owed for it.
    fn hear(
        &mut self,
        daemon: &mut Daemon,
        line: Line,
        packet: Packet,
        around: &mut Surroundings,
    ) -> u32 {
        let desk = daemon.uplinks.iter().find(|it| it.1.line() == Some(line)).map(|it| *it.0);
        match (packet, desk) {
            (Packet::Call(Pass::Ticket(ticket)), _) => self.admit(daemon, line, *ticket, around),
            (Packet::Answered, Some(desk)) => {
                daemon.uplinks.insert(desk, Uplink::Greeted(line));
                for message in daemon.ledger.greeting(daemon.report(around)) {
                    around.network.send(self.process(), line, Packet::FromNode(message));
                }
            }
            (Packet::Closed | Packet::ToNode(ToNode::Refused(_)), Some(desk)) => {
                around.network.close(self.process(), line);
                let until_ms = around.now_ms + around.random.within(25..2000);
                daemon.uplinks.insert(desk, Uplink::Pausing { until_ms });
            }
            (Packet::ToNode(ToNode::Kill { job, by, .. }), _) => {
                let reason = Reason::Killed { by };
                self.wardens.get_mut(&job).into_iter().for_each(|it| it.cut_short(&reason, around));
            }
            (Packet::ToNode(order), Some(Process::Manager)) => {
                return self.obey(daemon, order, around);
            }
            _ => {}
        }
        0
    }

    fn obey(&mut self, daemon: &mut Daemon, order: ToNode, around: &mut Surroundings) -> u32 {
        let is_answered = matches!(order, ToNode::Terms(_) | ToNode::CheckHealth);
        match order {
            ToNode::Terms(terms) if *terms != self.terms => {
                self.terms = *terms;
                self.follow_terms(daemon, around);
            }
            ToNode::Start(dispatch) => self.start_task(daemon, &dispatch, around),
            ToNode::Noted(jobs) => jobs.iter().for_each(|job| {
                daemon.ledger.forget(job);
                self.ends.remove(job);
            }),
            ToNode::Leave(stop) => {
                let reason = Reason::Killed { by: stop.by };
                self.wardens.values_mut().for_each(|warden| warden.cut_short(&reason, around));
                daemon.leave_at_ms.get_or_insert(around.now_ms + LEAVING_PATIENCE_MS);
            }
            _ => {}
        }
        is_answered.into()
    }

    /// The claim's line stands in for the one by which the client then holds the job.
    fn admit(
        &mut self,
        daemon: &mut Daemon,
        line: Line,
        ticket: Ticket,
        around: &mut Surroundings,
    ) {
        let verdict = daemon.judge(&ticket, around.now_ms);
        around.network.send(self.process(), line, Packet::Verdict(verdict.clone().map(drop)));
        let (Ok(grant), Some(holding)) = (verdict, ticket.holding) else {
            return around.network.close(self.process(), line);
        };
        around.network.hand_over(line, self.process(), Process::Warden(self.node, line));
        self.enter(daemon, Warden::new(holding, grant, line, around.now_ms), around);
    }

    fn start_task(&mut self, daemon: &mut Daemon, dispatch: &Dispatch, around: &mut Surroundings) {
        let Ok(Pass::Ticket(ticket)) = serde_json::from_str(&dispatch.nodes[0].1.pass) else {
            panic!("{dispatch:?} has no ticket")
        };
        let (verdict, holding) = (daemon.judge(&ticket, around.now_ms), ticket.holding.unwrap());
        match verdict {
            Ok(grant) => {
                let script = Script::start(dispatch, &holding.job.id, around);
                let warden = Warden::new(holding, grant, Line::MAX, around.now_ms);
                self.enter(daemon, warden.leading(script), around);
            }
            Err(refusal) => {
                around.truth.note("a task is declined", &holding.job.id);
                let declined =
                    FromNode::Declined { job: holding.job.id, cause: refusal.to_string() };
                let line = daemon.uplinks[&Process::Manager].line().unwrap();
                around.network.send(self.process(), line, Packet::FromNode(declined));
            }
        }
    }

    fn enter(&mut self, daemon: &Daemon, warden: Warden, around: &mut Surroundings) {
        self.broadcast(daemon, FromNode::Began(warden.holding.clone()), around);
        let job = warden.holding.job.id.clone();
        self.charges.insert(job.clone(), (warden.holding.clone(), warden.grant.clone()));
        assert!(self.wardens.insert(job.clone(), warden).is_none(), "a job is twice on a node");
        checks::nothing_is_booked_twice(self, &job, &daemon.ledger.standing);
    }

    fn tell_state(&self, daemon: &mut Daemon, owed_count: u32, around: &mut Surroundings) {
        let standing = self.standing();
        if daemon.ledger.standing != standing {
            daemon.ledger.standing = standing.clone();
            self.broadcast(daemon, FromNode::Standing(standing.clone()), around);
        }
        for line in (0..owed_count).filter_map(|_| daemon.uplinks[&Process::Manager].line()) {
            let agreement = Packet::FromNode(FromNode::Agreed(standing.clone()));
            around.network.send(self.process(), line, agreement);
        }
        if daemon.report_at_ms <= around.now_ms {
            daemon.report_at_ms = around.now_ms + self.terms.report_period.as_millis() as u64;
            self.broadcast(daemon, FromNode::Report(daemon.report(around)), around);
        }
    }

    fn standing(&self) -> Standing {
        let inventory = &self.profile.inventory;
        Standing {
            slots: self.terms.slots.unwrap_or(inventory.cpus.len() as u32),
            memory_bytes: self.terms.memory_bytes.unwrap_or(inventory.memory_bytes),
            drain: self.terms.drain.clone(),
            sickness: self.sickness.clone(),
        }
    }

    fn broadcast(&self, daemon: &Daemon, message: FromNode, around: &mut Surroundings) {
        for uplink in daemon.uplinks.values() {
            if let Uplink::Greeted(line) = *uplink {
                around.network.send(self.process(), line, Packet::FromNode(message.clone()));
            }
        }
    }

    fn turn_wardens(&mut self, around: &mut Surroundings) {
        self.wardens.retain(|job, warden| {
            let end = warden.turn(Process::Warden(self.node, warden.line), around);
            end.map(|end| self.ends.insert(job.clone(), end)).is_none()
        });
    }
}

impl Daemon {
    fn judge(&mut self, ticket: &Ticket, now_ms: u64) -> Result<Grant, Refusal> {
        match self.leave_at_ms {
            Some(_) => Err(Refusal::Unfit("it is leaving the pool".to_owned())),
            None => self.ledger.admit(ticket, now_ms - self.started_at_ms, |_| false),
        }
    }

    fn report(&self, around: &mut Surroundings) -> Report {
        let load = Load { averages: [around.random.below(4) as f32; 3], ..Load::default() };
        Report { clock_ms: around.now_ms - self.started_at_ms, load }
    }
}

impl Uplink {
    fn line(self) -> Option<Line> {
        match self {
            Uplink::Calling { line, .. } | Uplink::Greeted(line) => Some(line),
            Uplink::Pausing { .. } => None,
        }
    }
}
