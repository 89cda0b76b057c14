//! `muster up`: it makes the pool what the flags and its own records say, whatever state it is in.

mod manager;
mod nodes;
mod summary;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueHint, value_parser};
use muster_job::{Host, parse_host_list, parse_node_list};
use muster_network::Selection;
use muster_pool::{Card, DEFAULT_NAME, Home, Pool, own_host_name};
use muster_seal::Key;

use super::crew::{self, Crew, Place};
use crate::hosts::{HostFlags, parse_host_timeout};
pub use nodes::{Recruit, enlist};
pub use summary::Summary;

#[derive(Args, Default)]
pub struct Up {
    /// Make these hosts nodes, such as a,me@b:4,node[01-16]; a number after a colon counts slots
    #[arg(long, value_name = "LIST", value_hint = ValueHint::Hostname)]
    pub hosts: Option<String>,

    /// Make the hosts in this file nodes, one on a line, as `a:4` or `a slots=4`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "hosts")]
    pub hostfile: Option<PathBuf>,

    /// Run this many ranks or threads at once on each of those, or on every node [default: its processors]
    #[arg(long, value_name = "N", value_parser = parse_slots)]
    pub slots: Option<u32>,

    /// Run the manager on this host [default: this machine]
    #[arg(long, value_name = "HOST", value_hint = ValueHint::Hostname)]
    pub manager: Option<String>,

    /// The pool's name [default: MUSTER_POOL, or else the one that is up, or else `default`]
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,

    /// Run as root, for all users of the machines
    #[arg(long)]
    pub shared: bool,

    /// Let the daemons use only these interfaces or subnets, such as eth1,10.1.0.0/16
    #[arg(long, value_name = "LIST")]
    pub network: Option<Selection>,

    /// Give the manager this TCP port, and nodes the next [default: any free ones; 7611 with --shared]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..65535))]
    pub port: Option<u16>,

    /// Start the manager from this file of `muster backup`; its present store is kept beside
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub restore: Option<PathBuf>,

    /// Give up on a host that does not answer within this time [default: 15s]
    #[arg(long, value_name = "TIME", value_parser = parse_host_timeout)]
    pub host_timeout: Option<Duration>,

    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,

    /// Whether the pool is to listen beyond loopback even if no other host is named.
    #[arg(skip)]
    pub opens: bool,

    /// Whether it is a submission that wants the pool, and not a person.
    #[arg(skip)]
    pub is_only_for_queue: bool,
}

pub fn parse_slots(text: &str) -> Result<u32, String> {
    let most = muster_job::MAX_RANKS;
    let count = text.trim().parse().ok().filter(|&count| count <= most);
    count.ok_or_else(|| format!("expected a number from 0 to {most}"))
}

impl Up {
    pub fn run(self) -> Result<ExitCode> {
        self.bring_up()?.print(self.json)
    }

    pub fn bring_up(&self) -> Result<Summary> {
        let hostfile = self.hostfile.clone();
        let flags = HostFlags { hostfile, host_timeout: self.host_timeout, ..HostFlags::default() };
        let listed = self.hosts.as_deref().map(parse_node_list).transpose().context("--hosts")?;
        let recruits = self.recruits(listed.or(flags.named()?).unwrap_or_default())?;
        let (settings, chosen) = (flags.settings()?, self.chosen_manager()?);
        let backup = self.restore.as_deref().map(manager::open_backup).transpose()?;
        let home = self.home()?;
        let _lock = if self.is_only_for_queue { home.lock(|| {})? } else { crew::lock(&home)? };

        let mut known = home.card()?.unwrap_or_default();
        known.is_up &= home.key()?.is_some();
        let key = match home.key()? {
            // Nodes that missed the pool's end can come back.
            Some(key) if known.is_up || !home.roster()?.is_empty() => key,
            _ => Key::random(),
        };
        let mut crew = Crew::new(&home, &key, settings);
        let card = self.plan(&home, &known, chosen, &recruits)?;
        let keeper = Place::of_manager(&home, &known)?;
        let attempt = || {
            let places = recruits.iter().map(|it| &it.place);
            let managers = (!known.is_up).then_some(Place::of_manager(&home, &card)?);
            crew.reach(places.clone().chain(&managers))?;
            let losses = Vec::from_iter(places.filter_map(|place| crew.loss(place)));
            if !known.is_up && !recruits.is_empty() && losses.len() == recruits.len() {
                bail!("{}", losses.join("\nerror: "));
            }
            if !known.is_up {
                // With a roster, no errand takes the key from this folder.
                home.write_roster(home.roster()?)?;
                home.write_key(&key)?;
                // The manager marks this card as up, and no run may take it for a person's meanwhile.
                home.update_card(|it| it.is_only_for_queue = card.is_only_for_queue)?;
            }
            let (pool, mut manager) = manager::establish(&mut crew, &home, &known, card, backup)?;
            let is_changed = known.is_up && listening(&pool.card) != listening(&known);
            nodes::complete(&mut crew, &pool, &mut manager, recruits, self.slots, is_changed)
        };
        match attempt() {
            Ok(summary) if known.is_up || summary.has_nodes() => {
                note_former_keeper(&summary.pool, &known, keeper)?;
                Ok(summary)
            }
            Err(error) if known.is_up => Err(error),
            // A pool with no node would only catch every run, and would keep its manager where it is.
            outcome => {
                let failure = outcome.map_or_else(|error| error, |it| it.into_error());
                super::down::abandon(&mut crew, &home, &known)?;
                Err(failure)
            }
        }
    }

    fn home(&self) -> Result<Home> {
        let mut pools = Pool::all(self.pool.as_deref())?;
        pools.retain(|pool| pool.home.is_shared == self.shared);
        let name = match (Pool::wanted_name(self.pool.as_deref()), &pools[..]) {
            (Some(name), _) => name,
            (None, [only]) => only.home.name.clone(),
            (None, [_, _, ..]) if pools.iter().all(|pool| pool.home.name != DEFAULT_NAME) => {
                return Err(Pool::ambiguity(&pools).into());
            }
            (None, _) => DEFAULT_NAME.to_owned(),
        };
        Ok(Home::new(&name, self.shared)?)
    }

    fn recruits(&self, hosts: Vec<Host>) -> Result<Vec<Recruit>> {
        let (mut recruits, mut names) = (Vec::new(), HashSet::new());
        for host in hosts {
            let (name, place) = identify(&host);
            ensure!(names.insert(name.clone()), "{name} is named twice, and can be only one node");
            let login = Some(if let Place::Login(login) = &place { login } else { &name }.clone());
            recruits.push(Recruit { place, name, login, slots: host.slots.or(self.slots) });
        }
        Ok(recruits)
    }

    fn chosen_manager(&self) -> Result<Option<Host>> {
        let hosts =
            self.manager.as_deref().map(parse_host_list).transpose().context("--manager")?;
        ensure!(hosts.as_ref().is_none_or(|it| it.len() == 1), "--manager: expected one host");
        Ok(hosts.and_then(|mut it| it.pop()))
    }

    /// The card that the pool is to have, but for where exactly its manager will listen.
    fn plan(
        &self,
        home: &Home,
        known: &Card,
        chosen: Option<Host>,
        recruits: &[Recruit],
    ) -> Result<Card> {
        let mut card =
            if known.is_up { known.clone() } else { Card { is_local: true, ..Card::default() } };
        let is_here = |host: &Host| host.user.is_none() && muster_tree::may_be_here(host);
        let was_here = known.is_up && Place::of_manager(home, known)? == Place::Here;
        match chosen {
            Some(host) if was_here && is_here(&host) => {}
            Some(host) => {
                let (name, place) = identify(&host);
                let login = if let Place::Login(login) = place { Some(login) } else { None };
                ensure!(
                    !known.is_up || name == known.manager.name || self.restore.is_some(),
                    "the manager of the pool {} is on {}, with its definition and history\n  \
                     move it with `muster backup FILE`, and then `muster up --manager {host} --restore FILE`",
                    home.name,
                    known.manager.name
                );
                card.is_local &= is_here(&host);
                (card.manager.name, card.manager_login) = (name, login);
            }
            None if known.is_up => {}
            // The store of a pool that has been stopped is where its manager was.
            None if known.manager_login.is_some() && !recruits.is_empty() => {
                card.manager.name = known.manager.name.clone();
                (card.manager_login, card.is_local) = (known.manager_login.clone(), false);
            }
            None => card.manager.name = own_host_name(),
        }
        let is_elsewhere = |it: &Recruit| {
            let host = Host { user: None, name: it.name.clone(), slots: None };
            !muster_tree::may_be_here(&host)
        };
        if (Pool { home: home.clone(), card: known.clone() }).is_anothers_alone() && known.is_up {
            ensure!(
                !recruits.is_empty() || self.restore.is_some(),
                "the pool {} is up on {} alone, which has the same home as this machine\n  \
                 `muster up --hosts {}` adds this machine to it, and `muster up --pool NAME` starts another\n  \
                 if that was this machine's name before it restarted, `muster down --pool {0} --force` clears it away",
                home.name,
                known.manager.name,
                own_host_name()
            );
            card.is_local = false;
        }
        card.is_local &=
            !self.opens && self.network.is_none() && !recruits.iter().any(is_elsewhere);
        card.network = self.network.as_ref().map(ToString::to_string).or(card.network);
        card.port = self.port.or(card.port);
        card.is_only_for_queue =
            self.is_only_for_queue && (!known.is_up || known.is_only_for_queue);
        let is_same = listening(&card) == listening(known) && card.manager == known.manager;
        card.revision = known.revision + u64::from(!known.is_up || !is_same);
        Ok(card)
    }
}

/// If the manager has left the `keeper` of its `known` card, the store that stays there is remembered.
fn note_former_keeper(Pool { home, card }: &Pool, known: &Card, keeper: Place) -> Result<()> {
    let (host, place) = (&known.manager.name, Place::of_manager(home, card)?);
    if host.is_empty() || *host == card.manager.name || keeper == place {
        return Ok(());
    }
    let login = if let Place::Login(login) = &keeper { login } else { host };
    let mut logins = home.former_keepers()?;
    logins.retain(|it| it != login && Place::Login(it.clone()) != place);
    logins.extend((keeper != Place::Here).then(|| login.clone()));
    home.write_former_keepers(logins)?;
    if !known.is_up {
        let (name, shared) = (&home.name, if home.is_shared { " --shared" } else { "" });
        eprintln!(
            "muster: the manager was on {host} before, and its definition and history stay there\n  \
             `muster down --pool {name}` and then `muster up --pool {name}{shared} --manager {login}` \
             bring them back"
        );
    }
    Ok(())
}

/// What a daemon must be started again for.
fn listening(card: &Card) -> (bool, Option<&str>, Option<u16>) {
    (card.is_local, card.network.as_deref(), card.port)
}

/// What the pool calls a host, and how to get there. No other machine could find `localhost`.
fn identify(host: &Host) -> (String, Place) {
    match host.name.to_ascii_lowercase() {
        name if name == "localhost" && host.user.is_none() => (own_host_name(), Place::Here),
        name => (name, Place::Login(host.to_string())),
    }
}
