//! Finds where POE's settings mean the hosts to come from here: a batch job, a host list, an
//! allocation, a pool, or this machine.

use std::path::Path;

use anyhow::{Context, Error, Result, anyhow};
use muster_classic::poe::{Counts, DEFAULT_HOST_LIST, HostList, Partition, Places, Request};
use muster_classic::pse;
use muster_job::{Host, JOB_VARIABLE};
use muster_pool::{NO_POOL, Pool};
use muster_slurm::{Allocation, Surroundings};

use super::pooled::Plea;
use super::{inform, read, warn};
use crate::enclosure::Enclosure;
use crate::hosts::{Arrangement, HostFlags, Machines};
use crate::pool::Choice;

/// The settings that mean nothing outside a pool, but for `MP_RMPOOL`, which is worth a warning.
const POOL_DETAILS: [&str; 5] =
    ["SP_NAME", "MP_RETRY", "MP_RETRYCOUNT", "MP_CPU_USE", "MP_ADAPTER_USE"];

pub enum Source {
    /// This machine, unnamed.
    Here(Partition),
    /// Hosts that ssh or srun reaches, or a batch job's.
    Named(Partition),
    Pool(Box<Plea>),
}

impl Source {
    pub fn find(request: &Request) -> Result<Source> {
        let source = Source::choose(request, Counts::of(request)?)?;
        if !matches!(source, Source::Pool(_)) {
            let idle = |name| {
                let value = request.get(name)?.display();
                Some(format!("{name}={value} has no effect: the job does not go to a pool"))
            };
            idle("MP_RMPOOL").into_iter().for_each(|text| warn(request, text));
            POOL_DETAILS.into_iter().filter_map(idle).for_each(|text| inform(request, text));
        }
        Ok(source)
    }

    fn choose(request: &Request, counts: Counts) -> Result<Source> {
        if request.pse.is_local {
            return Ok(Source::here(counts));
        }
        let stays = request.pse.farm.is_none() && request.pse.partition.is_none();
        if let Some(enclosure) = Enclosure::find()?.filter(|_| stays) {
            return inside(enclosure, request, counts).map(Source::Named);
        }
        let pooled = |pool, list: Option<&HostList>, named| {
            Source::Pool(Box::new(Plea::new(pool, request, counts, list, named)))
        };
        if let Some(hosts) = &request.pse.on {
            let lines = pse::hosts_in_turn(hosts, counts.tasks).map_err(Error::msg)?;
            let named = Partition::listed(&lines, counts).context("-on")?;
            return Ok(match find_pool(request)? {
                Some(pool) => pooled(pool, None, Some(named)),
                None => Source::Named(named),
            });
        }
        let listed = list_path(request).map(|path| read_list(path).map(|list| (path, list)));
        let listed = listed.transpose()?;
        if let Some((path, list @ HostList { places: Places::Hosts(lines), .. })) = &listed {
            let shown = path.display();
            // A list that was left in the folder must not take a batch job out of its nodes.
            if request.get("MP_HOSTFILE").is_none()
                && allocation(request)?.is_some_and(|it| it.subset(lines).is_none())
            {
                let fault = format!("{shown} has hosts outside the allocation, and is ignored");
                warn(request, format!("{fault}; to follow it, name it with -hostfile"));
            } else {
                inform(request, format!("the hosts come from {shown}"));
                let named = Partition::listed(lines, counts);
                let named = named.with_context(|| format!("host list {shown}"))?;
                let pool = request.is("MP_RESD", "yes").then(|| find_pool(request)).transpose()?;
                return Ok(match pool.flatten() {
                    Some(pool) => pooled(pool, Some(list), Some(named)),
                    None => Source::Named(named),
                });
            }
        }
        let listed = listed.filter(|(_, list)| matches!(list.places, Places::Pools(_)));
        if let Some(pool) = find_pool(request)? {
            inform(request, format!("the hosts come from the pool {}", pool.home.name));
            return Ok(pooled(pool, listed.as_ref().map(|(_, list)| list), None));
        }
        if let Some((path, _)) = listed {
            warn(
                request,
                format!("{} has no effect: the job does not go to a pool", path.display()),
            );
        }
        if let Some(allocation) = allocation(request)? {
            inform(request, "the hosts come from the Slurm allocation".into());
            let partition = Partition::allocated(&allocation.hosts(), counts);
            return Ok(Source::Named(partition.context("the Slurm allocation")?));
        }
        HostFlags::default().check_for_copies(counts.tasks.is_some())?;
        match counts.nodes {
            Some(nodes @ 2..) => {
                let text =
                    format!("there is no host list, so this machine stands for all {nodes} nodes");
                warn(request, text);
            }
            _ => inform(request, "there is no host list, so the tasks run on this machine".into()),
        }
        Ok(Source::here(counts))
    }

    fn here(counts: Counts) -> Source {
        let here = Host { user: None, name: Machines::Here.names().remove(0), slots: None };
        let lines = std::iter::repeat_n(&here, counts.tasks.unwrap_or(1) as usize);
        Source::Here(Partition::of_lines(lines))
    }
}

/// The tasks of the batch job that `poe` runs in, unless the user has named some of its nodes.
fn inside(enclosure: &Enclosure, request: &Request, counts: Counts) -> Result<Partition> {
    let lines = match (&request.pse.on, list_path(request)) {
        (Some(hosts), _) => Some(pse::hosts_in_turn(hosts, counts.tasks).map_err(Error::msg)?),
        (None, Some(path)) if request.get("MP_HOSTFILE").is_none() => {
            let fault = format!("{} is ignored inside a batch job", path.display());
            warn(request, format!("{fault}; to follow it, name it with -hostfile"));
            None
        }
        (None, Some(path)) => match read_list(path)?.places {
            Places::Hosts(lines) => Some(lines),
            Places::Pools(_) => None,
        },
        (None, None) => None,
    };
    if let Some(lines) = lines {
        enclosure.subset(&lines)?;
        let tasks = counts.tasks.or(Some(lines.len() as u32));
        return Ok(Partition::listed(&lines, Counts { tasks, ..counts })?);
    }
    inform(request, "the hosts come from the batch job".into());
    let (only, exclude) = (request.pse.only.clone(), request.pse.exclude.clone());
    let choice = Choice { only, exclude, ..Choice::default() };
    let Arrangement { machines, shares } =
        enclosure.arrange(&choice, counts.tasks, counts.nodes, None)?;
    let bare = |name| Host { user: None, name, slots: None };
    let hosts = Vec::from_iter(machines.names().into_iter().map(bare));
    let lines = |&(host, count): &(usize, u32)| std::iter::repeat_n(&hosts[host], count as usize);
    Ok(Partition::of_lines(shares.iter().flat_map(lines)))
}

/// PSE's flags that choose among a pool's nodes take the place of a list.
fn list_path(request: &Request) -> Option<&Path> {
    match request.get("MP_HOSTFILE") {
        _ if request.pse.need_a_pool() => None,
        Some(name) if name.is_empty() || request.is("MP_HOSTFILE", "NULL") => None,
        Some(name) => Some(Path::new(name)),
        None => Some(Path::new(DEFAULT_HOST_LIST)).filter(|path| path.exists()),
    }
}

fn allocation(request: &Request) -> Result<Option<Allocation>> {
    Ok(match Surroundings::detect() {
        _ if request.is("MP_RESD", "no") => None,
        Ok(Surroundings::Allocation(allocation)) => Some(allocation),
        other => other.map(|_| None)?,
    })
}

/// A job that Slurm or a pool has given its share already stays on that, unless a flag insists.
fn find_pool(request: &Request) -> Result<Option<Pool>> {
    let typed = request.typed("SP_NAME").map(|name| name.to_string_lossy().into_owned());
    let name = request.pse.farm.clone().or(typed);
    let name = name.as_deref();
    if request.pse.need_a_pool() {
        return Ok(Some(Pool::needed(name)?));
    }
    let is_free = std::env::var_os(JOB_VARIABLE).is_none()
        && matches!(Surroundings::detect(), Ok(Surroundings::Alone))
        && Pool::wanted_name(name).is_none_or(|name| name != NO_POOL);
    if !is_free || request.is("MP_RESD", "no") {
        return Ok(None);
    }
    // Scripts for the SP say MP_RESD=yes as a matter of course, and are to run on a laptop too.
    Pool::choose_for_run(name)
        .map_err(|fault| anyhow!("{fault}\n  -resd no or MUSTER_POOL=none runs without a pool"))
}

pub fn read_list(path: &Path) -> Result<HostList> {
    let bytes =
        read(path).with_context(|| format!("cannot read the host list {}", path.display()))?;
    HostList::parse(&bytes).with_context(|| format!("host list {}", path.display()))
}
