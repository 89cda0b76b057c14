//! What `muster up`, `down` and `join` do on one host. Any of it may be done twice.

mod binary;
mod restore;
mod systemd;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use muster_prefix::Build;
use muster_sched::{Ask, Endpoint, Stop};
use muster_seal::Key;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::client::CALL_PATIENCE;
use crate::home::failure;
use crate::{Card, Daemon, Error, FromDaemon, Home, Pool, Setup, ToDaemon, own_host_name};

/// How long a node may take to leave. It gives its jobs a little less to end.
pub const LEAVING_PATIENCE: Duration = Duration::from_secs(12);
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// A task for one host, with the pool that it is about.
#[derive(Clone, Serialize, Deserialize)]
pub struct Errand {
    /// The pool's name.
    pub pool: String,
    /// Whether it runs as root, for all users.
    pub is_shared: bool,
    /// What tells it from another of that name.
    pub key: Key,
    /// What to do.
    pub task: Task,
}

/// What a host can be asked to do.
#[derive(Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Task {
    /// Runs the manager as the card says. If it `restores`, that is from what was received.
    RunManager { card: Card, restores: bool },
    /// The same, only if it was to run here and has died.
    ReviveManager { card: Card },
    /// Ends the manager, which is to run elsewhere, and keeps its store.
    RetireManager,
    /// Takes in part of a backup.
    Receive { offset: u64, bytes: Vec<u8> },
    /// Runs a node daemon. One that is there keeps its name, and whatever is `None` here.
    RunNode { card: Card, name: String, login: Option<String>, slots: Option<u32> },
    /// Ends the node and its jobs, and the manager too if the whole pool stops.
    Clear(Stop),
    /// Deletes the store of a pool that has stopped.
    Purge,
}

/// What a task has led to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// The host's card.
    pub card: Card,
    /// Where the node daemon listens.
    pub endpoint: Endpoint,
    /// What tells the node from another of its name.
    pub identity: u64,
    /// Why the node cannot reach the manager.
    pub trouble: Option<String>,
}

impl Errand {
    /// Does it on this host.
    pub fn run(self) -> Result<Outcome, Error> {
        let home = &Home::new(&self.pool, self.is_shared)?;
        if self.is_shared && !rustix::process::geteuid().is_root() {
            let refusal = "a shared pool runs as root, and this login is not root's";
            return Err(Error::Refused(format!("{refusal}; name the host as root@HOST")));
        }
        let _lock = home.lock_host()?;
        let is_ours = home.key()?.is_some_and(|key| is_same(&key, &self.key));
        let done = |()| Outcome::default();
        let outcome = match self.task {
            Task::RunManager { card, restores } => {
                claim(home, &self.key, is_ours).and_then(|()| run_manager(home, card, restores))
            }
            Task::ReviveManager { card }
                if is_ours && home.setup_file(Daemon::Manager).exists() =>
            {
                run_manager(home, card, false)
            }
            Task::ReviveManager { .. } => Err(Error::Refused("the manager has gone".to_owned())),
            Task::RetireManager if is_ours => retire_manager(home).map(done),
            Task::Receive { offset, bytes } => restore::receive(home, offset, &bytes).map(done),
            Task::RunNode { card, name, login, slots } => {
                claim(home, &self.key, is_ours).and_then(|()| {
                    run_node(home, &card, Setup { name, login, slots, ..Setup::default() })
                })
            }
            Task::Clear(stop) if is_ours => clear(home, stop).map(done),
            Task::Clear(_) | Task::RetireManager if home.key()?.is_none() => {
                home.tidy(false).map(done)
            }
            Task::Clear(_) | Task::RetireManager => Ok(Outcome::default()),
            Task::Purge => purge(home).map(done),
        };
        if outcome.is_err() && home.key()?.is_none_or(|key| is_same(&key, &self.key)) {
            // A host that has got no daemon after all keeps no key.
            home.tidy(false)?;
        }
        outcome
    }
}

fn is_same(first: &Key, second: &Key) -> bool {
    first.has_signed("comparison", b"", &second.sign("comparison", b""))
}

/// Gives this host the key, unless another pool of the name is in use here.
fn claim(home: &Home, key: &Key, is_ours: bool) -> Result<(), Error> {
    if is_ours {
        return Ok(());
    }
    if let (Some(other), Some(_)) = (Pool::at(home.clone())?, home.key()?) {
        if home.has_daemons() || other.connect().is_ok() {
            return Err(Error::Occupied {
                pool: home.name.clone(),
                manager: other.card.manager.name,
            });
        }
        home.update_card(|card| card.is_up = false)?;
    }
    home.write_key(key)
}

fn run_manager(home: &Home, given: Card, restores: bool) -> Result<Outcome, Error> {
    let later = home.card()?.filter(|it| it.is_up && it.revision > given.revision && !restores);
    if let Some(card) = later.clone().filter(|_| !home.setup_file(Daemon::Manager).exists()) {
        return Ok(Outcome { card, ..Outcome::default() });
    }
    let mut card = later.unwrap_or(given);
    if restores {
        restore::put_in_place(home, || halt(Daemon::Manager, home))?;
    }
    let wish = Setup { name: card.manager.name.clone(), ..Setup::default() };
    card.manager = run(Daemon::Manager, home, &card, wish, |manager| {
        let pool = Pool { home: home.clone(), card: Card { manager, ..card.clone() } };
        pool.connect_to_manager().is_ok()
    })?;
    (card.is_up, card.manager_release) = (true, Build::own()?.release);
    home.adopt_card(&card)?;
    Ok(Outcome { card, ..Outcome::default() })
}

fn run_node(home: &Home, given: &Card, wish: Setup) -> Result<Outcome, Error> {
    home.adopt_card(given)?;
    let pool = Pool { home: home.clone(), card: home.card()?.unwrap_or_default() };
    if home.setup(Daemon::Manager)?.is_some_and(|it| it.name != pool.card.manager.name) {
        retire_manager(home)?;
    }
    let answers = |endpoint| tell(&pool, endpoint, &ToDaemon::Reconnect, CALL_PATIENCE);
    let endpoint = run(Daemon::Node, home, &pool.card, wish, answers)?;
    let identity = home.setup(Daemon::Node)?.and_then(|it| it.identity).unwrap_or_default();
    let trouble = pool.connect_to_manager().err().map(|error| error.without_advice());
    Ok(Outcome { card: pool.card, endpoint, identity, trouble })
}

/// Whether the node daemon has done as it was told.
fn tell(pool: &Pool, endpoint: Endpoint, order: &ToDaemon, patience: Duration) -> bool {
    let answers = pool.call_nodes().and_then(|mut it| it.ask(&[endpoint], order, patience));
    matches!(answers.as_deref(), Ok([Ok(FromDaemon::Done)]))
}

/// Starts `daemon` afresh, unless it is of this release, is set up as wished, and `answers`.
fn run(
    daemon: Daemon,
    home: &Home,
    card: &Card,
    wish: Setup,
    answers: impl FnOnce(Endpoint) -> bool,
) -> Result<Endpoint, Error> {
    let old = home.setup(daemon)?;
    let kept = old.clone().unwrap_or_else(|| wish.clone());
    let chosen = card.port.map(|port| port.saturating_add((daemon == Daemon::Node).into()));
    let setup = Setup {
        is_local: card.is_local,
        network: card.network.clone(),
        port: chosen.or(home.is_shared.then(|| daemon.usual_shared_port())),
        slots: wish.slots.or(kept.slots),
        login: wish.login.or(kept.login.clone()),
        release: Build::own()?.release,
        ..kept
    };
    let was_running = daemon.process(home).is_some();
    if was_running && old.as_ref() == Some(&setup) && answers(daemon.endpoint(home)?) {
        return daemon.endpoint(home);
    }
    if was_running {
        check_footing(&setup)?;
    }
    halt(daemon, home)?;
    home.write_setup(daemon, &setup)?;
    start(daemon, home, &setup).inspect_err(|_| {
        // A failure must not cost the pool a daemon that worked.
        let _ = match &old {
            Some(old) => home.write_setup(daemon, old).map(|()| {
                was_running.then(|| start(daemon, home, old));
            }),
            None => systemd::uninstall(daemon, home).and(home.vacate(daemon, false)),
        };
    })
}

/// Refuses a network or a new port that cannot be had, before a daemon that works is ended for it.
fn check_footing(setup: &Setup) -> Result<(), Error> {
    let addresses = crate::daemons::addresses(setup)?;
    let Some(port) = setup.port.filter(|&it| Some(it) != setup.last_port) else { return Ok(()) };
    match port.to_string().parse().and_then(|port| muster_network::listen(&addresses, port)) {
        Err(muster_network::Error::NoPort(_)) => Err(Error::Refused(format!(
            "port {port} is taken or forbidden; --port chooses another"
        ))),
        outcome => outcome.map(drop).map_err(|error| Error::Refused(error.to_string())),
    }
}

fn start(daemon: Daemon, home: &Home, setup: &Setup) -> Result<Endpoint, Error> {
    let binary = binary::lasting(home, setup)?;
    if systemd::manages(home) {
        return systemd::start(daemon, home, &binary).and_then(|()| daemon.endpoint(home));
    }
    // A user's own systemd may be out of order, and the daemon does without it.
    let in_scope =
        systemd::scope_for(&binary).and_then(|mut it| daemon.start_by(&mut it, home).ok());
    in_scope.map_or_else(|| daemon.start_by(Command::new(binary).arg0("muster"), home), Ok)
}

/// Ends the daemon's process, so that systemd does not start it again either.
fn halt(daemon: Daemon, home: &Home) -> Result<(), Error> {
    systemd::stop(daemon, home)?;
    daemon.stop(home)
}

fn retire_manager(home: &Home) -> Result<(), Error> {
    halt(Daemon::Manager, home)?;
    systemd::uninstall(Daemon::Manager, home)?;
    match fs::remove_file(home.setup_file(Daemon::Manager)) {
        Ok(()) if !home.setup_file(Daemon::Node).exists() => home.tidy(false),
        _ => Ok(()),
    }
}

/// Only a daemon knows its jobs and its cgroups, so each is started once more, to clear up after itself.
fn clear(home: &Home, stop: Stop) -> Result<(), Error> {
    let key = home.needed_key()?;
    for daemon in [Daemon::Node, Daemon::Manager] {
        let is_meant = daemon == Daemon::Node || stop.is_for_all;
        let Some(setup) = home.setup(daemon)?.filter(|_| is_meant) else { continue };
        halt(daemon, home)?;
        systemd::uninstall(daemon, home)?;
        home.write_key(&key)?;
        home.write_setup(daemon, &Setup { is_local: true, port: None, ..setup })?;
        let card = home.card()?.unwrap_or_default();
        if let Ok(endpoint) = daemon.start(home) {
            let process = daemon.process(home);
            let pool = Pool {
                home: home.clone(),
                card: Card { manager: endpoint.clone(), ..card.clone() },
            };
            let has_obeyed = match daemon {
                Daemon::Node => {
                    tell(&pool, endpoint, &ToDaemon::Leave(stop.clone()), LEAVING_PATIENCE)
                }
                Daemon::Manager => {
                    pool.connect_to_manager().and_then(|mut it| it.ask(&Ask::Stop)).is_ok()
                }
            };
            await_exit(process.filter(|_| has_obeyed));
        }
        daemon.stop(home)?;
        home.vacate(daemon, stop.is_for_all)?;
    }
    home.tidy(stop.is_for_all)
}

fn purge(home: &Home) -> Result<(), Error> {
    if home.setup_file(Daemon::Manager).exists() {
        let (name, host) = (&home.name, own_host_name());
        return Err(Error::Refused(format!("a pool {name} is up on {host}, and uses the store")));
    }
    let folder = home.folder_of(Daemon::Manager);
    if folder.exists() {
        fs::remove_dir_all(&folder).map_err(failure(&folder))?;
    }
    home.tidy(false)
}

/// Gives processes that have said their last word a moment to go.
pub fn await_exit(processes: impl IntoIterator<Item = Pid>) {
    let deadline = Instant::now() + EXIT_PATIENCE;
    for process in processes {
        // One that nobody has collected yet has no such link.
        let link = format!("/proc/{}/exe", process.as_raw_pid());
        while fs::read_link(&link).is_ok() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Daemon {
    /// Is this daemon in the foreground, and tells systemd when it listens. The process must have
    /// opened nothing that it still needs.
    pub fn serve_for_systemd(self, home: Home) -> Result<(), Error> {
        crate::daemons::close_inherited_descriptors(None)?;
        home.note_host_name()?;
        self.serve(home.clone(), |_| systemd::notify_ready().unwrap_or_else(crate::log))?;
        systemd::uninstall(self, &home)
    }
}
