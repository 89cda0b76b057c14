//! `muster down`. The manager dismisses the nodes that it can, the rest are called, and ssh is the last resort.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueHint};
use muster_batch::{Filter, TaskId, TaskState};
use muster_cluster::counted;
use muster_job::parse_node_list;
use muster_pool::{
    Card, Connection, DEFAULT_NAME, Daemon, FromDaemon, Home, LEAVING_PATIENCE, Pool, Post, Task,
    ToDaemon,
};
use muster_sched::{Answer, Ask, Endpoint, JobId, Stop};
use muster_seal::Key;

use super::booking::name_in_pool;
use super::crew::{self, Crew, Place};
use super::roll_call::{self, CALL_PATIENCE, is_down, name_of, post_of};
use crate::OWN_FAILURE;
use crate::hosts::{HostFlags, parse_host_timeout};
use crate::shell::print;

const MOST_JOBS_NAMED: usize = 8;

#[derive(Args)]
pub struct Down {
    /// Take only these nodes out, and leave the pool up
    #[arg(long, value_name = "LIST", value_hint = ValueHint::Hostname)]
    hosts: Option<String>,

    /// End the jobs that run or wait
    #[arg(long)]
    force: bool,

    /// Delete the pool's definition and history too; any pool but `default` must be named
    #[arg(long, conflicts_with = "hosts")]
    purge: bool,

    /// The pool to stop [default: MUSTER_POOL, or else the one that is up]
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,

    /// Give up on a host that does not answer within this time [default: 15s]
    #[arg(long, value_name = "TIME", value_parser = parse_host_timeout)]
    host_timeout: Option<Duration>,
}

/// The machines that may still have some of the pool, each with why.
type Missed = Vec<(Post, String)>;

impl Down {
    pub fn run(self) -> Result<ExitCode> {
        let hosts = self.hosts.as_deref().map(parse_node_list).transpose().context("--hosts")?;
        let names = hosts.map(|it| Vec::from_iter(it.iter().map(|it| name_in_pool(&it.name))));
        let Some(home) = self.home()? else { return say(&self.absence()) };
        let _lock = crew::lock(&home)?;
        let settings =
            HostFlags { host_timeout: self.host_timeout, ..HostFlags::default() }.settings()?;
        let (card, key) =
            (home.card()?.unwrap_or_default(), home.key()?.unwrap_or_else(Key::random));
        let (mut crew, was_up) = (Crew::new(&home, &key, settings), card.is_up);
        let mut pool = Pool { home: home.clone(), card };
        let stop = Stop { by: own_name(), is_for_all: names.is_none() || !was_up };
        let keeper = Place::of_manager(&home, &pool.card)?;
        let missed = match was_up {
            true => self.dismiss(&mut crew, &mut pool, names.as_deref(), &stop)?,
            false => clear(&mut crew, &home, home.roster()?, &stop)?,
        };
        for (post, cause) in &missed {
            let name = &post.endpoint.name;
            eprintln!(
                "error: {name} may still have some of the pool; `muster down` there ends that"
            );
            eprintln!("  {}", cause.replace('\n', "\n  "));
        }
        let status =
            if missed.is_empty() || !was_up { ExitCode::SUCCESS } else { OWN_FAILURE.into() };
        match names {
            Some(names) if was_up => {
                say(&format!("the pool {} is now without {}", home.name, names.join(", ")))?
            }
            _ => {
                let store = self.conclude(&mut crew, &pool, &keeper, missed)?;
                let state =
                    if was_up { format!("the pool {} is down", home.name) } else { self.absence() };
                say(&format!("{state}{store}"))?
            }
        };
        Ok(status)
    }

    /// That of the pool which is up, or else of one that has left something to clear away.
    fn home(&self) -> Result<Option<Home>> {
        let named = Pool::wanted_name(self.pool.as_deref());
        // Or else a second `muster down --purge` would go on to the next pool.
        let wanted = named.clone().or(self.purge.then(|| DEFAULT_NAME.to_owned()));
        let mut homes = Home::all();
        homes.retain(|home| !home.is_shared || rustix::process::geteuid().is_root());
        let only = if let [only] = &homes[..] { &only.name } else { DEFAULT_NAME };
        let name = wanted.as_deref().unwrap_or(only);
        let known = homes.iter().find(|home| home.name == name);
        known.map(Home::discard_damaged_card).transpose()?;

        let pools = Pool::all(wanted.as_deref())?;
        if (wanted.is_none() || pools.iter().any(|pool| pool.home.name == name))
            && let Some(pool) = Pool::choose(wanted.as_deref())?
        {
            return Ok(Some(pool.home));
        }
        let list = |names: Vec<&str>| names.join(", ");
        let Some(home) = known else {
            if named.is_some() && Home::all().iter().all(|home| home.name != name) {
                let names = list(pools.iter().map(|pool| &*pool.home.name).collect());
                let advice = if names.is_empty() { "none is up" } else { "these are up: " };
                bail!("this machine knows no pool {name}\n  {advice}{names}");
            }
            ensure!(
                !self.purge || named.is_some() || homes.is_empty(),
                "there is no pool {name}, and --purge takes another only by its name: {}\n  \
                 `muster down --purge --pool NAME` deletes one",
                list(homes.iter().map(|home| &*home.name).collect())
            );
            return Ok(None);
        };
        if let Some(pool) = Pool::at(home.clone())? {
            ensure!(
                self.force && home.take_over()?,
                "the pool {name} is up on {} alone; `muster down` there stops it\n  \
                 if that was this machine's name before it restarted, --force clears it away",
                pool.card.manager.name
            );
        }
        Ok(Some(home.clone()))
    }

    fn absence(&self) -> String {
        let name = Pool::wanted_name(self.pool.as_deref()).map(|name| format!(" {name}"));
        format!("no pool{} is up", name.unwrap_or_default())
    }

    /// Has the nodes of these `names` leave, or else all and the manager.
    fn dismiss(
        &self,
        crew: &mut Crew,
        pool: &mut Pool,
        names: Option<&[String]>,
        stop: &Stop,
    ) -> Result<Missed> {
        let home = pool.home.clone();
        home.write_key(crew.key())?;
        let mut manager = revive(crew, pool);
        let nodes = match &mut manager {
            Ok(manager) => roll_call::rally(pool, manager)?,
            Err(_) => pool
                .connect()
                .ok()
                .and_then(|mut it| roll_call::list(&mut it).ok())
                .unwrap_or_default(),
        };
        let known = home.roster()?.into_iter().chain(nodes.iter().map(post_of));
        let mut posts = BTreeMap::from_iter(known.map(|post| (post.endpoint.name.clone(), post)));
        let is_meant = |name: &String| names.is_none_or(|names| names.contains(name));
        if let Some(name) = names.into_iter().flatten().find(|name| !posts.contains_key(*name)) {
            bail!("the pool {} has no node {name}; `muster nodes` lists them", home.name);
        }
        let staying =
            Vec::from_iter(posts.values().filter(|it| !is_meant(&it.endpoint.name)).cloned());
        posts.retain(|name, _| is_meant(name));
        let endpoints = Vec::from_iter(posts.values().map(|post| post.endpoint.clone()));
        if !self.force {
            refuse_if_busy(pool, manager.as_mut().ok(), names, &endpoints)?;
        }

        let had_roster = !home.roster()?.is_empty();
        let processes =
            [Daemon::Node, Daemon::Manager].map(|daemon| (daemon, daemon.process(&home)));
        let mut reporting = BTreeSet::new();
        if let Ok(manager) = &mut manager {
            let members =
                nodes.iter().map(|node| name_of(node).to_owned()).filter(is_meant).collect();
            if self.force && stop.is_for_all {
                manager.ask(&Ask::EmptyQueue)?;
            }
            manager.ask(&if stop.is_for_all {
                Ask::Stop
            } else {
                Ask::Remove { nodes: members }
            })?;
            // It closes the line when it has tidied up.
            stop.is_for_all.then(|| manager.next_answer());
            reporting.extend(nodes.iter().filter(|node| !is_down(node)).map(name_of));
        }
        // The last daemon to leave this folder has taken the key with it.
        home.write_key(crew.key())?;
        let answers =
            pool.call_nodes()?.ask(&endpoints, &ToDaemon::Leave(stop.clone()), LEAVING_PATIENCE)?;
        for (Endpoint { name, .. }, answer) in endpoints.iter().zip(answers) {
            // One that the manager has dismissed no longer picks up, unless it is stuck.
            let has_gone = |cause| {
                !matches!(cause, muster_seal::Error::Silent) && reporting.contains(name.as_str())
            };
            if answer.map_or_else(has_gone, |answer| matches!(answer, FromDaemon::Done)) {
                posts.remove(name);
            }
        }
        let has_left = |(daemon, process): (Daemon, _)| {
            Some(process).filter(|_| !home.setup_file(daemon).exists())?
        };
        muster_pool::await_exit(processes.into_iter().filter_map(has_left));

        let mut left = Vec::from_iter(posts.into_values());
        if manager.is_err()
            && stop.is_for_all
            && Place::of_manager(&home, &pool.card)? != Place::Here
        {
            let Card { manager: endpoint, manager_login, .. } = pool.card.clone();
            left.retain(|post| post.endpoint.name != endpoint.name);
            left.push(Post {
                login: manager_login.or(Some(endpoint.name.clone())),
                endpoint,
                is_stray: false,
            });
        }
        let missed = clear(crew, &home, left, stop)?;
        if !stop.is_for_all {
            let untold = missed.iter().map(|(post, _)| post.clone());
            home.write_roster(staying.into_iter().chain(untold).collect())?;
            if !had_roster {
                home.remove_roster()?;
            }
            home.tidy(false)?;
        }
        Ok(missed)
    }

    /// Clears this machine, and says what has become of the store, which is at `keeper`.
    fn conclude(
        &self,
        crew: &mut Crew,
        pool: &Pool,
        keeper: &Place,
        missed: Missed,
    ) -> Result<String> {
        let Pool { home, card } = pool;
        crew.run_one(&Place::Here, Task::Clear(Stop { by: own_name(), is_for_all: true }))?;
        match missed.is_empty() || self.purge {
            true => home.remove_roster()?,
            false => {
                home.write_roster(missed.into_iter().map(|(post, _)| post).collect())?;
                home.write_key(crew.key())?;
            }
        }
        home.tidy(true)?;
        let (name, host) = (&home.name, &card.manager.name);
        if !host.is_empty() {
            // The next `muster up` and `muster down --purge` find the store by this.
            let login = if let Place::Login(login) = keeper { Some(login.clone()) } else { None };
            home.update_card(|it| {
                *it = Card { is_up: false, manager_login: login, ..card.clone() }
            })?;
        }
        if !self.purge {
            let note = format!(
                "; its definition and history stay on {host} until `muster down --purge --pool {name}`\n  \
                 `muster up` starts it again, on this machine or on those of --hosts"
            );
            return Ok(if card.is_up { note } else { String::new() });
        }
        if !host.is_empty() {
            crew.run_one(keeper, Task::Purge)?;
        }
        let failures = self.purge_former_keepers(crew, home)?;
        crew.run_one(&Place::Here, Task::Purge)?;
        home.tidy(true)?;
        if !failures.is_empty() {
            let advice = match self.force {
                true => "`muster down --purge` there deletes it",
                false => "run this again when the host is back, or with --force to forget it",
            };
            bail!("{}\n  {advice}", failures.join("\n  "));
        }
        Ok(format!("; the definition and history of {name} are deleted"))
    }

    /// Deletes the stores that earlier managers have left, and says of each that stays why.
    fn purge_former_keepers(&self, crew: &mut Crew, home: &Home) -> Result<Vec<String>> {
        let logins = home.former_keepers()?;
        let tasks = logins.iter().map(|login| (Place::Login(login.clone()), Task::Purge)).collect();
        let failure = |(login, report): (String, crew::Report)| {
            let message =
                format!("an earlier store of {} stays on {login}: {}", home.name, report.err()?);
            Some((login, message))
        };
        let (left, failures) = logins.into_iter().zip(crew.run(tasks)?).filter_map(failure).unzip();
        home.write_former_keepers(if self.force { Vec::new() } else { left })?;
        Ok(failures)
    }
}

/// Undoes a first `muster up` that has failed. Before it the pool had the `known` card.
pub fn abandon(crew: &mut Crew, home: &Home, known: &Card) -> Result<()> {
    let stop = Stop { by: own_name(), is_for_all: true };
    let mut places = vec![Place::Here];
    if let Some(card) = home.card()?.filter(|card| card.is_up) {
        places.extend(home.roster()?.into_iter().filter_map(|post| post.login).map(Place::Login));
        places.push(Place::of_manager(home, &card)?);
        home.remove_roster()?;
    }
    crew.run(places.into_iter().map(|place| (place, Task::Clear(stop.clone()))).collect())?;
    if home.roster()?.is_empty() {
        home.remove_roster()?;
    }
    home.tidy(true)?;
    if known.manager_login.is_some() {
        home.update_card(|card| *card = known.clone())?;
    }
    Ok(())
}

/// A manager that has died is started again, since only it can enter the pool's end in its store.
fn revive(crew: &mut Crew, pool: &mut Pool) -> Result<Connection> {
    pool.connect_to_manager().or_else(|_| {
        let place = Place::of_manager(&pool.home, &pool.card)?;
        pool.card = crew.run_one(&place, Task::ReviveManager { card: pool.card.clone() })?.card;
        pool.home.adopt_card(&pool.card)?;
        Ok(pool.connect_to_manager()?)
    })
}

fn refuse_if_busy(
    pool: &Pool,
    manager: Option<&mut Connection>,
    names: Option<&[String]>,
    endpoints: &[Endpoint],
) -> Result<()> {
    let mut jobs = BTreeSet::<JobId>::new();
    if let Some(manager) = manager {
        let Answer::Jobs(records) = manager.ask(&Ask::Jobs { history: 0 })? else {
            return Err(manager.unexpected().into());
        };
        for record in records.into_iter().filter(|record| record.ended_at_ms.is_none()) {
            let is_hit = |name| record.berths.get(name).is_some_and(|berth| !berth.is_over());
            jobs.extend(
                names.is_none_or(|names| names.iter().any(is_hit)).then_some(record.job.id),
            );
        }
        if names.is_none() {
            let live = Filter { live: true, ..Filter::default() };
            let Answer::Tasks(views) = manager.ask(&Ask::Tasks(live))? else {
                return Err(manager.unexpected().into());
            };
            let waiting = views.iter().filter(|view| view.state != TaskState::Running);
            let whole = |job| JobId::of_task(TaskId { job, ..TaskId::default() }, 0);
            jobs.extend(waiting.map(|view| whole(view.id.job)));
        }
    } else {
        for answer in pool.call_nodes()?.ask(endpoints, &ToDaemon::Processes, CALL_PATIENCE)? {
            if let Ok(FromDaemon::Processes(list)) = answer {
                jobs.extend(list.into_iter().map(|(job, _)| job));
            }
        }
    }
    let mut ids = Vec::from_iter(jobs.iter().take(MOST_JOBS_NAMED).map(JobId::to_string));
    ids.extend((jobs.len() > MOST_JOBS_NAMED).then(|| "...".to_owned()));
    ensure!(
        jobs.is_empty(),
        "this would end {}: {}\n  `muster ps` and `muster queue` show what runs or waits, and --force goes ahead",
        counted(jobs.len(), "job"),
        ids.join(", ")
    );
    Ok(())
}

/// Logs in to machines whose daemons do not answer.
fn clear(crew: &mut Crew, home: &Home, posts: Vec<Post>, stop: &Stop) -> Result<Missed> {
    let (mut missed, mut tried, mut tasks) = (Vec::new(), Vec::new(), Vec::new());
    for post in posts {
        match Place::of_node(home, &post.endpoint.name, post.login.as_deref())? {
            Some(place) => {
                tasks.push((place, Task::Clear(stop.clone())));
                tried.push(post);
            }
            None => missed.push((post, "it does not answer, and came with a token".to_owned())),
        }
    }
    let reports = tried.into_iter().zip(crew.run(tasks)?);
    missed.extend(reports.filter_map(|(post, report)| Some((post, report.err()?))));
    Ok(missed)
}

pub fn own_name() -> String {
    let id = rustix::process::geteuid().as_raw();
    muster_machine::Account::with_id(id).map_or(id.to_string(), |account| account.name)
}

fn say(line: &str) -> Result<ExitCode> {
    print(format!("{line}\n").as_bytes())
}
