//! The node daemon: it reports to the desks, honours tickets, and hands callers to their wardens.

mod health;
mod load_server;
mod office;
mod orphans;
mod uplinks;
mod wards;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use muster_cluster::{Caller, Inventory};
use muster_machine::{Account, Fences};
use muster_sched::{
    Dispatch, Endpoint, FromNode, Ledger, Pass, Profile, Refusal, Report, ShareEnd, Standing, Stop,
    Terms, Ticket, ToNode,
};
use muster_seal::{Event, Key, Knock, Line, Switchboard, Tag};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::daemons::{self, Footing};
use crate::doors::{self, FromDaemon, ToDaemon};
use crate::neighbours::{cpus_to_pass_over, is_cpu_taken};
use crate::{Daemon, Error, Home, Setup, home, log, wall_ms};
use health::Health;
use load_server::LoadServer;
use uplinks::Uplinks;
use wards::{Admission, Wards};

/// How long a node that leaves waits for its jobs to end.
const LEAVING_PATIENCE: Duration = Duration::from_secs(8);
/// One user may have this many commands connected.
const MAX_LINES_PER_USER: usize = 64;

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

struct Node {
    home: Home,
    setup: Setup,
    key: Key,
    fences: Fences,
    terms: Terms,
    ledger: Ledger,
    board: Switchboard,
    uplinks: Uplinks,
    wards: Wards,
    health: Health,
    load_server: Option<LoadServer>,
    /// The tags of those who have knocked, until they are proved.
    knocks: HashMap<Line, Tag>,
    callers: HashMap<Line, Caller>,
    /// How many times the manager is owed [`FromNode::Agreed`], once a health check has finished.
    owed_count: usize,
    started: Instant,
    report_at: Instant,
    leaving: Option<(Stop, Instant)>,
}

pub fn serve(footing: Footing, announce: impl FnOnce(&Endpoint)) -> Result<(), Error> {
    let _ = rustix::thread::set_name(c"muster-node");
    let mut node = Node::start(footing)?;
    announce(&node.ledger.profile().endpoint);
    loop {
        node.turn();
        let is_done =
            |(_, time): &mut (_, Instant)| node.wards.is_empty() || *time < Instant::now();
        if let Some((stop, _)) = node.leaving.take_if(is_done) {
            return node.leave(&stop);
        }
    }
}

impl Node {
    fn start(Footing { home, setup, endpoint, listener }: Footing) -> Result<Node, Error> {
        let key = home.needed_key()?;
        let identity = setup.identity.unwrap_or_default();
        let fences = Fences::find(&format!("{}-{identity:x}", home.name), home.is_shared);
        let terms: Terms = read_or_discard(&terms_file(&home))?.unwrap_or_default();
        let profile = Profile {
            endpoint,
            identity,
            life: format!("{identity:x}-{}", std::fs::read_to_string(BOOT_ID)?.trim()),
            release: muster_prefix::Build::own()?.release,
            login: setup.login.clone(),
            inventory: inventory(&terms, &fences),
        };
        let mut ledger = Ledger::new(profile, muster_seal::random_number(), Standing::default());
        let wards = Wards::recover(home.folder_of(Daemon::Node).join("jobs"), &mut ledger)?;
        if home.is_shared {
            office::open(&home, key.clone())?;
        }
        let mut node = Node {
            board: Switchboard::new(Some(listener))?,
            uplinks: Uplinks::new(key.issue(&Pass::Node)),
            health: Health::new()?,
            home,
            setup,
            key,
            fences,
            terms,
            ledger,
            wards,
            load_server: None,
            knocks: HashMap::new(),
            callers: HashMap::new(),
            owed_count: 0,
            started: Instant::now(),
            report_at: Instant::now(),
            leaving: None,
        };
        node.follow_terms();
        node.ledger.standing = node.standing();
        Ok(node)
    }

    fn turn(&mut self) {
        self.uplinks.dial_due(&mut self.board, &self.home);
        self.board.flush();
        let of_leaving = self.leaving.as_ref().map(|(_, time)| *time);
        let deadlines =
            [self.uplinks.deadline(), self.health.deadline(), self.wards.deadline(), of_leaving];
        let deadline = deadlines.into_iter().flatten().fold(self.report_at, Instant::min);
        let interests = self.wards.interests().chain([self.health.interest()]).collect();
        let ready =
            self.board.wait(interests, Some(deadline.saturating_duration_since(Instant::now())));

        // Ends come first, so that their slots are free for this turn's tickets.
        self.wards.collect(&ready).into_iter().for_each(|end| self.end(end));
        self.board.events().into_iter().for_each(|event| self.handle(event));
        self.health.turn(ready.last() == Some(&true));
        self.tell_standing();
        if self.report_at <= Instant::now() {
            self.report_at = Instant::now() + self.terms.report_period;
            let report = FromNode::Report(self.report());
            self.uplinks.broadcast(&mut self.board, &report);
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Knocked(line, knock) => self.open_door(line, knock),
            Event::Proved(line, pass) => self.meet(line, &pass),
            Event::Answered(line, _) => {
                if self.uplinks.is_manager(line) {
                    self.owed_count = 0;
                }
                self.notice_new_addresses();
                let greeting = self.ledger.greeting(self.report());
                self.uplinks.greet(&mut self.board, line, &greeting);
            }
            // One question at a time, so that nobody can have them piled up here.
            Event::Heard(line) if self.callers.contains_key(&line) => {
                match (self.board.receive(line), self.board.receive::<IgnoredAny>(line)) {
                    (_, Some(_)) => {
                        self.board.close(line);
                        self.callers.remove(&line);
                    }
                    (Some(Ok(ask)), None) => self.serve(line, ask),
                    (Some(Err(_)), None) => {
                        let refusal = Refusal::Unfit("it runs an earlier release of muster".into());
                        self.board.send(line, &FromDaemon::Refused(refusal));
                    }
                    (None, None) => {}
                }
            }
            Event::Heard(line) if self.uplinks.has(line) => {
                // What a desk of a later release adds to its words does not matter to this one.
                while let Some(order) = self.board.receive(line) {
                    order.into_iter().for_each(|order| self.obey(line, order));
                }
            }
            Event::Heard(line) => self.board.close(line),
            Event::Closed(line, cause) => {
                self.knocks.remove(&line);
                self.callers.remove(&line);
                if self.uplinks.is_manager(line) {
                    self.owed_count = 0;
                }
                self.uplinks.handle_closed(line, &cause.to_string());
            }
        }
    }

    fn open_door(&mut self, line: Line, knock: Knock) {
        if knock.door == doors::NODE {
            self.knocks.insert(line, knock.tag);
            return self.board.admit(
                line,
                knock,
                &self.setup.name,
                &self.key.secret_for(knock.tag),
            );
        }
        let Some(socket) = self.board.pass_on(line) else { return };
        match (knock.door, &self.load_server) {
            (doors::HOLD | doors::RELAY, _) => self.wards.hand_over(socket, knock),
            (doors::LOAD_SERVER, Some(server)) => server.hand_over(socket, knock),
            _ => {}
        }
    }

    fn meet(&mut self, line: Line, pass: &[u8]) {
        let pass =
            serde_json::from_slice::<Pass>(pass).ok().filter(|it| !it.has_expired(wall_ms()));
        let line_count = |name| self.callers.values().filter(|it| it.name == name).count();
        match (pass, self.knocks.remove(&line)) {
            (Some(Pass::Ticket(ticket)), Some(tag)) => {
                let outcome = self.admit(*ticket, tag, None);
                self.board
                    .send(line, &outcome.map_or_else(FromDaemon::Refused, |()| FromDaemon::Done));
            }
            (Some(Pass::User { caller, .. }), _)
                if line_count(&*caller.name) < MAX_LINES_PER_USER =>
            {
                return drop(self.callers.insert(line, caller));
            }
            _ => {}
        }
        self.board.close(line);
    }

    fn admit(
        &mut self,
        ticket: Ticket,
        tag: Tag,
        dispatch: Option<Box<Dispatch>>,
    ) -> Result<(), Refusal> {
        if self.leaving.is_some() {
            return Err(Refusal::Unfit("it is leaving the pool".to_owned()));
        }
        let user = self.home.is_shared.then(|| ticket.user.clone());
        if let Some(Err(error)) = user.as_deref().map(Account::named) {
            return Err(Refusal::Unfit(error.to_string()));
        }
        let first = ticket.holding.as_ref().filter(|_| self.ledger.holdings().next().is_none());
        let inventory = &self.ledger.profile().inventory;
        let passed =
            first.map_or(&[][..], |it| cpus_to_pass_over(inventory, it.share.slots)).to_vec();
        let is_taken = |cpu| passed.contains(&cpu) || is_cpu_taken(cpu);
        let grant = self.ledger.admit(&ticket, self.clock_ms(), is_taken)?;
        let admission = Admission {
            tag,
            holding: ticket.holding.clone(),
            grant,
            fences: self.fences.clone(),
            secret: self.key.secret_for(tag),
            user,
            scratch: self.terms.scratch.clone(),
            pool: self.home.name.clone(),
            dispatch,
        };
        let outcome = self.wards.start(admission).map_err(|it| Refusal::Unfit(it.to_string()));
        match (ticket.holding, &outcome) {
            (None, _) => {}
            (Some(holding), Err(_)) => self.ledger.cancel(&holding.job.id),
            (Some(holding), Ok(())) => {
                self.uplinks.broadcast(&mut self.board, &FromNode::Began(holding))
            }
        }
        outcome
    }

    fn start_task(&mut self, dispatch: Box<Dispatch>) {
        let Some((_, credential)) = dispatch.nodes.first() else { return };
        let Ok(Pass::Ticket(ticket)) = serde_json::from_str(&credential.pass) else { return };
        let (job, tag) = (ticket.holding.as_ref().map(|it| it.job.id.clone()), credential.tag());
        if let Some((job, refusal)) = job.zip(self.admit(*ticket, tag, Some(dispatch)).err()) {
            let declined = FromNode::Declined { job, cause: refusal.to_string() };
            self.uplinks.tell_manager(&mut self.board, &declined);
        }
    }

    fn end(&mut self, end: ShareEnd) {
        self.uplinks.broadcast(&mut self.board, &FromNode::Ended(Box::new(end.clone())));
        self.ledger.end(end).iter().for_each(|forgotten| self.wards.forget(forgotten));
    }

    fn serve(&mut self, line: Line, ask: ToDaemon) {
        let answer = match ask {
            ToDaemon::Processes => FromDaemon::Processes(self.wards.processes()),
            _ if !self.callers[&line].owns_pool => {
                FromDaemon::Refused(Refusal::Unfit("only the pool's owner can do that".to_owned()))
            }
            ToDaemon::Reconnect => {
                self.uplinks.hurry(&mut self.board, &self.home);
                FromDaemon::Done
            }
            ToDaemon::Follow(card) => {
                self.home.adopt_card(&card).unwrap_or_else(log);
                return self.serve(line, ToDaemon::Reconnect);
            }
            ToDaemon::Leave(stop) => return self.begin_to_leave(stop),
        };
        self.board.send(line, &answer);
    }

    fn obey(&mut self, line: Line, order: ToNode) {
        match order {
            ToNode::Kill { job, by, signal } => self.wards.kill(Some(&job), &by, signal),
            ToNode::Refused(reason) => {
                self.board.close(line);
                self.uplinks.handle_refusal(line, &reason);
            }
            _ if !self.uplinks.is_manager(line) => {}
            ToNode::Terms(terms) => {
                self.owed_count += 1;
                self.take_terms(*terms);
            }
            ToNode::Start(dispatch) => self.start_task(dispatch),
            ToNode::Limit { job, limit } => self.wards.set_limit(&job, limit),
            ToNode::CheckHealth => {
                self.owed_count += 1;
                self.health.check_now();
            }
            ToNode::Noted(jobs) => jobs.iter().for_each(|job| {
                self.ledger.forget(job);
                self.wards.forget(job);
            }),
            ToNode::Leave(stop) => self.begin_to_leave(stop),
        }
    }

    fn take_terms(&mut self, terms: Terms) {
        let old = std::mem::replace(&mut self.terms, terms);
        if old == self.terms {
            return;
        }
        let servers = self.terms.load_servers.clone();
        let kept = home::write(&terms_file(&self.home), &self.terms);
        kept.and(self.home.update_card(|card| card.load_servers = servers)).unwrap_or_else(log);
        self.report_at = self.report_at.min(Instant::now() + self.terms.report_period);
        self.follow_terms();
        if old.scratch != self.terms.scratch {
            let inventory = inventory(&self.terms, &self.fences);
            self.change_profile(Profile { inventory, ..self.ledger.profile().clone() });
        }
    }

    fn follow_terms(&mut self) {
        self.health.configure(self.terms.health_check.clone(), self.terms.health_period);
        self.uplinks.set_load_servers(&mut self.board, &self.terms.load_servers);
        self.load_server = self.terms.definition.clone().and_then(|definition| {
            let start = || {
                let server = LoadServer::start(&self.home, &self.setup.name, self.key.clone());
                server.inspect_err(|error| log(format!("cannot be a load server: {error}"))).ok()
            };
            let running = self.load_server.take().filter(LoadServer::is_running);
            running.or_else(start).inspect(|server| server.define(definition))
        });
    }

    /// A machine that has lost its line may have moved to another network.
    fn notice_new_addresses(&mut self) {
        let Ok(addresses) = daemons::addresses(&self.setup) else { return };
        let mut profile = self.ledger.profile().clone();
        profile.endpoint.addresses = addresses.iter().map(ToString::to_string).collect();
        self.change_profile(profile);
    }

    fn change_profile(&mut self, profile: Profile) {
        if *self.ledger.profile() != profile {
            self.uplinks.broadcast(&mut self.board, &FromNode::Profile(Box::new(profile.clone())));
            self.ledger.set_profile(profile);
        }
    }

    fn standing(&self) -> Standing {
        let inventory = &self.ledger.profile().inventory;
        Standing {
            slots: self.terms.slots.or(self.setup.slots).unwrap_or(inventory.cpus.len() as u32),
            memory_bytes: self.terms.memory_bytes.unwrap_or(inventory.memory_bytes),
            drain: self.terms.drain.clone(),
            sickness: self.health.sickness(),
        }
    }

    fn tell_standing(&mut self) {
        let standing = self.standing();
        if self.ledger.standing != standing {
            self.ledger.standing = standing.clone();
            self.uplinks.broadcast(&mut self.board, &FromNode::Standing(standing.clone()));
        }
        if !self.health.is_awaited() {
            for _ in 0..std::mem::take(&mut self.owed_count) {
                self.uplinks.tell_manager(&mut self.board, &FromNode::Agreed(standing.clone()));
            }
        }
    }

    fn clock_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    fn report(&self) -> Report {
        let scratch = Path::new(&self.ledger.profile().inventory.scratch);
        Report { clock_ms: self.clock_ms(), load: muster_machine::load(scratch) }
    }

    fn begin_to_leave(&mut self, stop: Stop) {
        self.wards.kill(None, &stop.by, None);
        self.leaving.get_or_insert((stop, Instant::now() + LEAVING_PATIENCE));
    }

    /// Removes what the pool has put on this machine, but for a manager's store.
    fn leave(mut self, stop: &Stop) -> Result<(), Error> {
        drop((self.load_server.take(), self.health));
        self.fences.remove();
        let outcome = self.home.vacate(Daemon::Node, stop.is_for_all);
        self.uplinks.broadcast(&mut self.board, &FromNode::Leaving);
        self.callers.keys().for_each(|&line| self.board.send(line, &FromDaemon::Done));
        self.board.flush();
        outcome
    }
}

/// For files that the node can do without. One that is not even JSON was cut short by a loss of
/// power; any other failure may be about a job that still runs, and is an error.
fn read_or_discard<Content: DeserializeOwned>(path: &Path) -> Result<Option<Content>, Error> {
    home::read(path).or_else(|error| match std::fs::read(path) {
        Ok(bytes) if serde_json::from_slice::<IgnoredAny>(&bytes).is_err() => {
            log(error);
            std::fs::remove_file(path).map(|()| None).map_err(home::failure(path))
        }
        _ => Err(error),
    })
}

fn terms_file(home: &Home) -> PathBuf {
    home.folder_of(Daemon::Node).join("terms.json")
}

fn inventory(terms: &Terms, fences: &Fences) -> Inventory {
    let found = muster_machine::inventory(terms.scratch.as_deref().map(Path::new));
    Inventory { means: fences.means(), ..found }
}
