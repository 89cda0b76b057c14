//! A job's hosts, once they are chosen, and how they are reached.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use muster_classic::poe::{Partition, Request};
use muster_job::{Host, Program};
use muster_pool::Lease;

use super::FAILURE;
use super::source::Source;
use crate::hosts::{Arrangement, HostFlags, Machines};

/// A partition, and how its hosts are reached.
pub struct Site {
    pub partition: Partition,
    pub reach: Reach,
    pulse: Option<Duration>,
}

pub enum Reach {
    /// It is this machine, unnamed.
    Here,
    /// With ssh or srun, or through the enclosing batch job.
    Login,
    /// Through the pool of this name. The hosts go back to it when the last copy is dropped.
    Pool(String, Arc<Lease>),
}

impl Site {
    /// Hosts for the tasks of `programs`, as far as those are known.
    pub fn for_tasks(source: Source, request: &Request, programs: &[Program]) -> Result<Site> {
        let Source::Pool(plea) = source else { return Site::for_errands(source, request) };
        let (partition, lease) = plea.lease(programs, &flags(request.pulse()).settings()?)?;
        lease.set_status(FAILURE);
        Ok(Site::new(partition, Reach::Pool(plea.pool.home.name, lease), request))
    }

    /// Hosts for work that starts no task. Of a pool it takes no slot, and all nodes that a job might.
    pub fn for_errands(source: Source, request: &Request) -> Result<Site> {
        let (partition, reach) = match source {
            Source::Here(partition) => (partition, Reach::Here),
            Source::Named(partition) => (partition, Reach::Login),
            Source::Pool(plea) => {
                let (partition, lease) = plea.visit(&flags(request.pulse()).settings()?)?;
                (partition, Reach::Pool(plea.pool.home.name, lease))
            }
        };
        Ok(Site::new(partition, reach, request))
    }

    pub fn new(partition: Partition, reach: Reach, request: &Request) -> Site {
        Site { partition, reach, pulse: request.pulse() }
    }

    pub fn lease(&self) -> Option<&Arc<Lease>> {
        if let Reach::Pool(_, lease) = &self.reach { Some(lease) } else { None }
    }

    /// The partition's hosts.
    pub fn machines(&self) -> Machines {
        let hosts = self.partition.hosts.iter().zip(self.partition.shares());
        let hosts = hosts.map(|(host, share)| Host { slots: Some(share), ..host.clone() });
        match &self.reach {
            Reach::Here => Machines::Here,
            Reach::Login => Machines::named(hosts.collect()),
            Reach::Pool(_, lease) => Machines::Pooled(hosts.collect(), Arc::clone(lease)),
        }
    }

    /// A lease may have further hosts, for spawned jobs.
    pub fn arrangement(&self) -> Arrangement {
        let shares = self.partition.tasks.iter().map(|&host| (host, 1)).collect();
        let machines = self.lease().cloned().map_or_else(|| self.machines(), Machines::pooled);
        Arrangement { machines, shares }
    }

    pub fn flags(&self) -> HostFlags {
        flags(self.pulse)
    }

    /// Each task's host, as a host list.
    pub fn list(&self) -> String {
        self.partition.lines().map(|host| format!("{host}\n")).collect()
    }

    /// Writes the file that `MP_SAVEHOSTFILE` names.
    pub fn save(&self, request: &Request) -> Result<()> {
        let Some(path) = request.get("MP_SAVEHOSTFILE") else { return Ok(()) };
        std::fs::write(path, self.list())
            .with_context(|| format!("MP_SAVEHOSTFILE: cannot write {}", path.display()))
    }
}

fn flags(pulse: Option<Duration>) -> HostFlags {
    HostFlags { host_timeout: pulse, ..Default::default() }
}
