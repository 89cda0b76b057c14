//! Gets a pool's node daemons running, and waits until the manager has heard of them.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use muster_pool::{Connection, Daemon, Outcome, Pool, Post, Task, ToDaemon, own_host_name};
use muster_prefix::Build;
use muster_sched::NodeView;

use super::Summary;
use crate::pool::crew::{Crew, Place};
use crate::pool::roll_call::{self, CALL_PATIENCE, find, is_down, name_of, post_of};

/// How long a node that can reach the manager may take to report.
const REPORT_PATIENCE: Duration = Duration::from_secs(15);

/// A host that is to run a node daemon.
pub struct Recruit {
    pub place: Place,
    pub name: String,
    pub login: Option<String>,
    pub slots: Option<u32>,
}

/// Starts the `named` nodes, and every known one that needs it. All do if the pool's card `is_changed`.
pub fn complete(
    crew: &mut Crew,
    pool: &Pool,
    manager: &mut Connection,
    named: Vec<Recruit>,
    slots: Option<u32>,
    is_changed: bool,
) -> Result<Summary> {
    let (home, release) = (&pool.home, Build::own()?.release);
    let known = roll_call::rally(pool, manager)?;
    let (own, slots) = (home.setup(Daemon::Node)?, slots.filter(|_| named.is_empty()));
    let mut failures = BTreeMap::new();
    let mut taken = HashSet::<_>::from_iter(named.iter().map(|it| it.name.clone()));
    let mut recruits = named;
    if let Some(own) = own.as_ref().filter(|it| taken.insert(it.name.clone())) {
        recruits.push(Recruit { place: Place::Here, name: own.name.clone(), login: None, slots });
    }
    for node in known.iter().filter(|node| taken.insert(name_of(node).to_owned())) {
        let (name, profile) = (name_of(node).to_owned(), &node.member.profile);
        let is_stale = is_down(node) || is_changed || profile.release != release;
        match profile.login.clone() {
            Some(login) if is_stale || slots.is_some() => {
                let place = Place::Login(login.clone());
                recruits.push(Recruit { place, name, login: Some(login), slots });
            }
            None if is_stale => {
                let state = if is_down(node) { "is down" } else { "is out of date" };
                let message =
                    format!("{name} {state}, and came with a token: run `muster up` there");
                failures.insert(name, message);
            }
            _ => {}
        }
    }
    let this_machine = |slots| {
        let name = own_host_name();
        Recruit { place: Place::Here, login: Some(name.clone()), name, slots }
    };
    if taken.is_empty() {
        recruits.push(this_machine(slots));
    }
    let mut summary = enlist(crew, pool, manager, recruits)?;
    // The users of a machine get their passes from its node daemon.
    if home.is_shared && summary.has_nodes() {
        let mut senders =
            Vec::from_iter(home.setup(Daemon::Node)?.is_none().then(|| this_machine(Some(0))));
        if let Some(login) = &pool.card.manager_login
            && find(&summary.nodes, &pool.card.manager.name).is_none()
            && Place::of_manager(home, &pool.card)? != Place::Here
        {
            let (place, name) = (Place::Login(login.clone()), pool.card.manager.name.clone());
            senders.push(Recruit { place, name, login: Some(login.clone()), slots: Some(0) });
        }
        failures.append(&mut summary.failures);
        summary = Summary { strays: summary.strays, ..enlist(crew, pool, manager, senders)? };
    }
    summary.failures.append(&mut failures);
    let strays = home.roster()?.into_iter().filter(|it| it.is_stray).chain(summary.strays.clone());
    let posts = strays.chain(summary.nodes.iter().map(post_of));
    let posts = BTreeMap::from_iter(posts.map(|post| (post.endpoint.name.clone(), post)));
    home.write_roster(posts.into_values().collect())?;
    Ok(summary)
}

/// Has each of `recruits` run a node daemon, and finds out why any does not serve.
pub fn enlist(
    crew: &mut Crew,
    pool: &Pool,
    manager: &mut Connection,
    recruits: Vec<Recruit>,
) -> Result<Summary> {
    let task = |Recruit { place, name, login, slots }: &Recruit| {
        let (card, name, login) = (pool.card.clone(), name.clone(), login.clone());
        (place.clone(), Task::RunNode { card, name, login, slots: *slots })
    };
    let reports = crew.run(recruits.iter().map(task).collect())?;
    let (mut failures, mut strays, mut started) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (Recruit { name, login, .. }, report) in recruits.into_iter().zip(reports) {
        match report {
            Ok(Outcome { trouble: Some(trouble), endpoint, .. }) => {
                let advice = "open that port to it, or `muster down` and then give `muster up` \
                              a --manager that every host can reach";
                failures
                    .insert(name.clone(), format!("{name} has started, but {trouble}\n  {advice}"));
                strays.push(Post { endpoint, login, is_stray: true });
            }
            Ok(outcome) => started.push((outcome, login)),
            Err(message) => drop(failures.insert(name, message)),
        }
    }
    let holder = |nodes: &[NodeView], it: &Outcome| {
        let node = find(nodes, &it.endpoint.name).filter(|node| !is_down(node));
        node.map(|node| node.member.profile.identity)
    };
    let nodes = roll_call::list_when(manager, REPORT_PATIENCE, |nodes| {
        started.iter().all(|(outcome, _)| holder(nodes, outcome).is_some())
    })?;
    let endpoints = Vec::from_iter(started.iter().map(|(outcome, _)| outcome.endpoint.clone()));
    let answers = pool.call_nodes()?.ask(&endpoints, &ToDaemon::Reconnect, CALL_PATIENCE * 2)?;
    for ((outcome, login), answer) in started.into_iter().zip(answers) {
        let (name, port) = (outcome.endpoint.name.clone(), outcome.endpoint.port);
        let is_member = holder(&nodes, &outcome) == Some(outcome.identity);
        let message = match (holder(&nodes, &outcome), answer) {
            (None, _) => {
                format!("{name} has started, but does not report; its daemon's log says why")
            }
            _ if !is_member => format!("another machine is in the pool under the name {name}"),
            (_, Err(cause)) => format!(
                "{name} is up, but runs from this machine cannot reach it at port {port}: {cause}\n  \
                 open that port; --port and --network choose where daemons listen"
            ),
            (_, Ok(_)) => continue,
        };
        failures.insert(name, message);
        strays.extend((!is_member).then_some(Post {
            endpoint: outcome.endpoint,
            login,
            is_stray: true,
        }));
    }
    Ok(Summary { pool: pool.clone(), nodes, failures, strays })
}
