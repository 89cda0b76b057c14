//! Asks a pool for the nodes that POE's and PSE's settings mean.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Error, Result, bail};
use muster_classic::poe::{Batch, Counts, HostList, Partition, Places, Request};
use muster_cluster::ALL;
use muster_job::{Host, Program};
use muster_pool::{Lease, Pool};
use muster_sched::Part;
use muster_tree::Settings;

use crate::hosts::Arrangement;
use crate::launch::stated_universe;
use crate::pool::{self, Booking, Choice, Needs, node_name};

/// What a job has to say to a pool.
pub struct Plea {
    pub pool: Pool,
    /// Its tasks' nodes, if it names them.
    pub named: Option<Partition>,
    /// Otherwise their partitions, if it names those.
    partitions: Vec<String>,
    counts: Counts,
    choice: Choice,
    needs: Needs,
    /// Whether a flag says that only a pool will do.
    insists: bool,
}

impl Plea {
    pub fn new(
        pool: Pool,
        request: &Request,
        counts: Counts,
        list: Option<&HostList>,
        named: Option<Partition>,
    ) -> Plea {
        let pse = &request.pse;
        let usual = request.get("MP_RMPOOL").map(|name| name.to_string_lossy().into_owned());
        let partitions = match list.map(|list| &list.places) {
            Some(Places::Pools(listed)) => listed.clone(),
            _ => Vec::from_iter(usual.filter(|_| named.is_none() && pse.partition.is_none())),
        };
        let choice = Choice {
            pool: None,
            partition: pse.partition.clone(),
            only: pse.only.clone(),
            exclude: pse.exclude.clone(),
        };
        let exclusive = request.is_exclusive(list, counts.tasks.unwrap_or(1));
        let needs = Needs { exclusive, wait: request.patience(), ..Needs::default() };
        Plea { pool, named, partitions, counts, choice, needs, insists: pse.need_a_pool() }
    }

    /// Gets a slot for each task. The lease's first hosts are the partition's.
    pub fn lease(
        &self,
        programs: &[Program],
        settings: &Settings,
    ) -> Result<(Partition, Arc<Lease>)> {
        let (pool, choice, needs) = (&self.pool, &self.choice, &self.needs);
        let universe_size = stated_universe(None)?;
        let booking = Booking { pool, choice, needs, programs, settings, universe_size };
        let part = |Batch { partition, tasks, nodes }| Part {
            nodes,
            partition: partition.map(str::to_owned),
            ..Part::of(tasks)
        };
        let batches = self.counts.batches(&self.partitions);
        let arrangement = match &self.named {
            Some(named) => booking.line_up(named),
            None => booking.arrange(batches.into_iter().map(part).collect()),
        };
        let Arrangement { machines, shares } = arrangement.map_err(|error| self.advise(error))?;
        let lease = Arc::clone(machines.lease().expect("a booking has one"));
        let hosts = bare_hosts(&lease);
        let lines =
            |&(host, count): &(usize, u32)| std::iter::repeat_n(&hosts[host], count as usize);
        Ok((Partition::of_lines(shares.iter().flat_map(lines)), lease))
    }

    /// Gets a way onto the named nodes, or else onto all that the job could have, one task on each.
    pub fn visit(&self, settings: &Settings) -> Result<(Partition, Arc<Lease>)> {
        let mut choice = self.choice.clone();
        let node = |host| Host { user: None, name: node_name(host), slots: None };
        let named = self
            .named
            .as_ref()
            .map(|it| Partition::of_lines(&Vec::from_iter(it.lines().map(node))));
        if let Some(Partition { hosts, .. }) = &named {
            choice.only = Some(Vec::from_iter(hosts.iter().map(|host| &*host.name)).join(","));
            choice.exclude = None;
        }
        if let [first, others @ ..] = &self.partitions[..] {
            let is_alone = others.iter().all(|other| other == first);
            choice.partition = Some(if is_alone { first } else { ALL }.to_owned());
        }
        let machines = pool::visit(&self.pool, &choice, settings).map_err(|it| self.advise(it))?;
        let lease = Arc::clone(machines.lease().expect("a visit has one"));
        let reached = bare_hosts(&lease);
        let Some(named) = named else { return Ok((Partition::of_lines(&reached), lease)) };
        let reached = HashSet::<_>::from_iter(reached.iter().map(|host| &host.name));
        if let Some(host) = named.hosts.iter().find(|host| !reached.contains(&host.name)) {
            bail!("the pool cannot reach {host}; `muster nodes` shows those that it can");
        }
        Ok((named, lease))
    }

    fn advise(&self, error: Error) -> Error {
        let wait = self.needs.wait.is_none().then_some("-retry wait waits for room");
        let leave = match self.named {
            Some(_) => "-resd no reaches the hosts with ssh, outside the pool",
            None => "-resd no runs on this machine, outside the pool",
        };
        pool::advise(error, wait, Some(leave).filter(|_| !self.insists))
    }
}

fn bare_hosts(lease: &Lease) -> Vec<Host> {
    lease.hosts.iter().map(|host| Host { slots: None, ..host.clone() }).collect()
}
