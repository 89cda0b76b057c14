//! Asks a pool about its nodes, and gets onto those that answer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use muster_cluster::ALL;
use muster_doctor::{NodeRecord, PoolRecord};
use muster_pool::{Connection, Error, Notice, Pool, Request};
use muster_sched::{Answer, Ask, NodeView, Part};
use muster_tree::Settings;

use crate::hosts::Machines;
use crate::pool::Choice;

/// The machines are this one alone if no node can be visited.
pub fn survey(pool: &Pool, choice: &Choice, settings: &Settings) -> Result<(PoolRecord, Machines)> {
    let mut record = PoolRecord {
        name: pool.home.name.clone(),
        shared: pool.home.is_shared,
        manager: pool.card.manager.name.clone(),
        release: muster_prefix::Build::own()?.release,
        ..PoolRecord::default()
    };
    let listing = pool.connect_to_manager().and_then(list).or_else(|failure| {
        record.manager_failure = Some(failure.to_string());
        if pool.card.load_servers.is_empty() { Err(failure) } else { list(pool.connect()?) }
    });
    let Ok((views, desk)) = listing else { return Ok((record, Machines::Here)) };
    record.load_server = (!desk.is_manager).then_some(desk.desk);

    let mut demand = choice.demand(vec![Part::default()])?;
    demand.parts[0].partition.get_or_insert(ALL.to_owned());
    let request = Request { demand, host_timeout: settings.host_timeout, ..Request::default() };
    let mut left_out = HashMap::new();
    let visit = pool.visit(request, |notice| {
        // Each of these starts with its node's name.
        if let Notice::LeftOut(sentence) = notice
            && let Some((name, rest)) = sentence.split_once(' ')
        {
            left_out.insert(name.to_owned(), format!("it {rest}"));
        }
    });
    let (visited, machines) = match visit {
        Ok(lease) => (lease.hosts.clone(), Machines::pooled(Arc::new(lease))),
        Err(_) if !left_out.is_empty() || views.is_empty() => (Vec::new(), Machines::Here),
        Err(error) => return Err(error.into()),
    };
    let visited = HashSet::<String>::from_iter(visited.into_iter().map(|host| host.name));
    record.nodes.extend(views.into_iter().filter_map(|view| {
        let name = &view.member.profile.endpoint.name;
        let cause = left_out.remove(name);
        (cause.is_some() || visited.contains(name)).then(|| NodeRecord::new(view, cause))
    }));
    Ok((record, machines))
}

fn list(mut desk: Connection) -> Result<(Vec<NodeView>, Connection), Error> {
    match desk.ask(&Ask::Nodes)? {
        Answer::Nodes(views) => Ok((views, desk)),
        _ => Err(desk.unexpected()),
    }
}
