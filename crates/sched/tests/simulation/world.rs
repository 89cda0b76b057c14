//! One pool's life: runs and faults, and then time to settle.

use muster_cluster::Caller;
use muster_sched::{Answer, Ask, Changes, Pass};

use crate::client::{Client, LONGEST_RUN_MS, Step};
use crate::counter::Counter;
use crate::machine::{Machine, name_of};
use crate::network::{NODE_COUNT, Network, Packet, Process};
use crate::random::Random;
use crate::store::{Store, Tables};
use crate::tasks::{self, Submitter};
use crate::truth::Truth;
use crate::{checks, faults};

const STEP_MS: u64 = 100;
const BUSY_MS: u64 = 60_000;
/// Longer than any patience with a line.
const RECOVERY_MS: u64 = 30_000;
const SETTLING_PATIENCE_MS: u64 = 600_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Weather {
    /// One desk, no fault, and more runs than fit.
    Calm,
    Stormy,
    /// The same with batch jobs too, and so without [`faults::DISAVOWALS`].
    Queueing,
}

/// What every process has around it.
pub struct Surroundings {
    pub now_ms: u64,
    pub random: Random,
    pub network: Network,
    pub truth: Truth,
}

pub struct World {
    weather: Weather,
    pub around: Surroundings,
    pub manager: Option<Counter>,
    /// Until when it does not run, whether it is frozen or dead.
    pub manager_absent_until_ms: u64,
    pub store: Store,
    pub backup: Option<Tables>,
    pub machines: Vec<Machine>,
    pub clients: Vec<Client>,
    pub submitters: Vec<Submitter>,
    client_count: usize,
}

impl Surroundings {
    /// When something that fails now works again. Most outages are too short to be noticed.
    pub fn after_outage(&mut self) -> u64 {
        let longest_ms = self.random.pick(&[500, 3000, 3000, 10_000, 40_000]);
        self.now_ms + self.random.within(0..longest_ms)
    }
}

impl World {
    pub fn new(seed: u64, weather: Weather, is_told: bool) -> World {
        let mut random = Random::new(seed);
        let network = Network::new(Random::new(random.within(0..1 << 60)));
        let mut around = Surroundings { now_ms: 0, random, network, truth: Truth::default() };
        around.truth.is_told = is_told;
        around.truth.drains = (0..NODE_COUNT).map(|node| (node, false)).collect();
        let text = faults::random_definition(&mut around.random, weather != Weather::Calm);
        let mut store = Store::default();
        store.save(
            Changes { definition: Some((text, 1)), must_last: true, ..Changes::default() },
            false,
        );
        let machines = (0..NODE_COUNT).map(|node| Machine::new(node, &mut around)).collect();
        let (manager, manager_absent_until_ms, backup, clients, client_count) = Default::default();
        World {
            weather,
            around,
            manager,
            manager_absent_until_ms,
            store,
            backup,
            machines,
            clients,
            submitters: Vec::new(),
            client_count,
        }
    }

    pub fn live(mut self) -> Truth {
        self.pass(2000);
        match self.weather {
            Weather::Calm => self.be_crowded(),
            Weather::Stormy | Weather::Queueing => self.weather_faults(),
        }
        let give_up_at_ms = self.around.now_ms + SETTLING_PATIENCE_MS;
        while let Some(unrest) = checks::unrest(&self) {
            assert!(self.around.now_ms < give_up_at_ms, "the pool does not settle: {unrest}");
            self.pass(2000);
        }
        checks::history_is_true(&self);
        tasks::each_has_run_once_or_says_why_not(&self);
        if self.weather == Weather::Calm {
            checks::no_claim_was_refused(&self.around.truth);
        }
        self.around.truth
    }

    pub fn kill_manager(&mut self) {
        self.around.network.exit(Process::Manager);
        self.store.drop_unwritten();
        (self.manager, self.manager_absent_until_ms) = (None, self.around.after_outage());
    }

    pub fn administer(&mut self, desk: Process, ask: Ask) {
        let caller = Caller { name: "root".to_owned(), groups: Vec::new(), owns_pool: true };
        let (network, pass) =
            (&mut self.around.network, Pass::User { caller, expires_at_ms: None });
        let line = network.dial(Process::Administrator, desk, pass);
        network.send(Process::Administrator, line, Packet::Ask(ask));
    }

    fn be_crowded(&mut self) {
        let mut watch = checks::StarvationWatch::default();
        for _ in 0..BUSY_MS / STEP_MS {
            if self.around.random.one_in(2) {
                let waits = self.around.random.one_in(12);
                self.start_client(waits, LONGEST_RUN_MS);
            }
            self.step();
            watch.look(self);
        }
    }

    fn weather_faults(&mut self) {
        let mut faults = faults::FAULTS.to_vec();
        faults.extend(faults::DISAVOWALS.iter().filter(|_| self.weather == Weather::Stormy));
        faults.retain(|_| self.around.random.one_in(2));
        let rarity = self.around.random.pick(&[8, 20, 40]);
        for _ in 0..BUSY_MS / STEP_MS {
            if self.around.random.one_in(10) {
                let waits = self.around.random.one_in(3);
                let longest_ms = self.around.random.pick(&[300, LONGEST_RUN_MS, 20_000]);
                self.start_client(waits, longest_ms);
            }
            if self.weather == Weather::Queueing && self.around.random.one_in(15) {
                self.client_count += 1;
                self.submitters.push(Submitter::new(self.client_count, &mut self.around));
            }
            if !faults.is_empty() && self.around.random.one_in(rarity) {
                self.around.random.pick(&faults)(self);
            }
            self.step();
        }
        self.heal();
        self.pass(RECOVERY_MS);
        // A node that was told to leave just now takes a while to go and come back.
        while self
            .machines
            .iter()
            .any(|machine| machine.absent_until_ms + RECOVERY_MS > self.around.now_ms)
        {
            self.pass(2000);
        }
        checks::nodes_are_in_service_unless_drained(self);
        for node in 0..NODE_COUNT {
            self.administer(Process::Manager, Ask::Resume { nodes: vec![name_of(node)] });
        }
    }

    fn heal(&mut self) {
        self.around.truth.note("the faults stop", ());
        self.around.network.cut_until_ms = Default::default();
        self.around.network.longest_delay_ms = 200;
        self.manager_absent_until_ms = 0;
        self.manager.iter_mut().for_each(|counter| counter.is_doomed = false);
        self.clients.iter_mut().for_each(|client| client.frozen_until_ms = 0);
        for machine in &mut self.machines {
            (machine.absent_until_ms, machine.sickness) = (0, None);
            let server = machine.daemon.iter_mut().flat_map(|daemon| &mut daemon.load_server);
            server.for_each(|counter| counter.is_doomed = false);
        }
    }

    fn start_client(&mut self, waits: bool, longest_ms: u64) {
        self.client_count += 1;
        let random = &mut self.around.random;
        let run_ms = random.within(0..longest_ms);
        self.clients.push(Client::new(self.client_count, waits, run_ms, random));
    }

    fn pass(&mut self, time_ms: u64) {
        (0..time_ms / STEP_MS).for_each(|_| self.step());
    }

    fn step(&mut self) {
        let around = &mut self.around;
        around.now_ms += STEP_MS;
        around.truth.now_ms = around.now_ms;
        around.network.advance(around.now_ms);
        self.machines.iter_mut().for_each(|machine| machine.turn(around));
        self.clients.iter_mut().for_each(|client| client.turn(around));
        self.clients.retain(|client| client.step != Step::Gone);
        self.submitters.retain_mut(|submitter| submitter.turn(around));
        while let Some((line, packet)) = around.network.receive(Process::Administrator) {
            if matches!(packet, Packet::Answer(Answer::Done | Answer::Refused(_))) {
                around.network.close(Process::Administrator, line);
            }
        }
        if self.manager_absent_until_ms <= around.now_ms {
            let open = || Counter::open(Process::Manager, &self.store, around);
            if !self.manager.get_or_insert_with(open).turn(&mut self.store, around) {
                self.kill_manager();
            }
        }
        tasks::no_two_copies_run(self);
    }
}
