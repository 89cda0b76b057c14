//! Finds the run of a pool's job: here, on the job's nodes, or on the node where it was typed.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, anyhow, bail, ensure};
use muster_cluster::ALL;
use muster_job::JOB_VARIABLE;
use muster_pool::{Lease, Pool};
use muster_sched::{JobId, JobState};

use super::Line;
use super::bridge::{self, Run, Wanted};
use crate::hosts::HostFlags;
use crate::pool::views::entries::JobEntry;
use crate::pool::views::inquiry::Inquiry;
use crate::pool::{Choice, own_name, visit};
use crate::services::Service;
use crate::table::tamed;

/// What the run that has `lease` is known by.
pub fn mark_of(lease: &Lease) -> Option<u64> {
    Some(mark(&job_of(lease)?, &lease.hosts.first()?.name, lease.first_port))
}

/// The id of the job that the run with `lease` is, or is inside.
pub fn job_of(lease: &Lease) -> Option<String> {
    lease.job.as_ref().map(JobId::to_string).or(std::env::var(JOB_VARIABLE).ok())
}

/// Pools count their jobs alike, so one of the job's nodes tells them apart.
fn mark(job: &str, node: &str, port: u16) -> u64 {
    let mut hasher = DefaultHasher::new();
    (job, node, port).hash(&mut hasher);
    hasher.finish()
}

/// `text` is a job's id. If the job has several runs, a slash and a process id follow it.
pub fn call(text: &str) -> Result<Line> {
    call_in(None, text)
}

/// The same in the pool of this name, or else in the usual one.
pub fn call_in(pool: Option<&str>, text: &str) -> Result<Line> {
    let unknown = || {
        anyhow!(
            "{} is neither the process id of a run of yours on this machine, nor a pool's running job",
            tamed(text)
        )
    };
    let (id, process) = match text.split_once('/') {
        Some((id, process)) => (id, Some(process.parse().map_err(|_| unknown())?)),
        None => (text, None),
    };
    let id: JobId = id.parse().map_err(|_| unknown())?;
    let pool = Pool::choose(pool)?.ok_or_else(unknown)?;
    let mut inquiry = Inquiry::open(&pool)?;
    let job = choose(inquiry.jobs(0)?, &id)?.ok_or_else(unknown)?;
    let nodes = inquiry.nodes()?;
    let own_nodes = nodes.iter().filter(|node| job.nodes.contains(&node.name));
    let marks = own_nodes.map(|node| mark(&job.id, &node.name, node.port)).collect();
    let wanted = Wanted { marks, process };

    let here = wanted.doors()?;
    if !here.is_empty() {
        let runs = here.iter().map(Run::behind).enumerate();
        return Ok(here[only(&job, runs.collect())?].call()?);
    }
    let is_elsewhere =
        |name: &&String| !pool.card.is_local && **name != muster_pool::own_host_name();
    let is_node = |name: &&String| nodes.iter().any(|node| node.name == **name);
    let origin = [&job.origin].into_iter().filter(is_node).filter(|it| !job.nodes.contains(it));
    let places: [(_, Vec<_>); 2] = [
        (job.partition.clone(), job.nodes.iter().filter(is_elsewhere).cloned().collect()),
        (Some(ALL.to_owned()), origin.filter(is_elsewhere).cloned().collect()),
    ];
    for (partition, names) in places.into_iter().filter(|(_, names)| !names.is_empty()) {
        let choice = Choice { partition, only: Some(names.join(",")), ..Choice::default() };
        let settings = HostFlags::default().settings()?;
        let machines = visit(&pool, &choice, &settings)
            .with_context(|| format!("cannot look for the run of job {}", job.id))?;
        let mut tree = machines.grow(&settings)?;
        tree.broadcast(&Service::Visit);
        tree.broadcast(&wanted);
        let found = tree.gather::<Vec<Run>>()?.into_iter().enumerate();
        let runs: Vec<_> =
            found.flat_map(|(host, runs)| runs.into_iter().map(move |run| (host, run))).collect();
        if !runs.is_empty() {
            return bridge::open(tree, machines, only(&job, runs)?);
        }
    }
    bail!(tamed(&format!(
        "found no `muster run`, `mpiexec` or `poe` of job {}, here or on its nodes; \
         if it is no batch job, type this on {}",
        job.id, job.origin
    )))
}

/// A batch job's number alone will do while just one of its steps or elements runs.
fn choose(mut live: Vec<JobEntry>, id: &JobId) -> Result<Option<JobEntry>> {
    let name = id.to_string();
    let is_meant = |job: &JobEntry| {
        job.id
            .strip_prefix(&name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '_']))
    };
    live.retain(|job| job.state == JobState::Running && is_meant(job));
    if let [first, _, ..] = &live[..] {
        bail!("{} tasks of job {name} run; name one, such as {}", live.len(), first.id);
    }
    let Some(job) = live.pop() else { return Ok(None) };
    ensure!(
        job.user == own_name(),
        "job {name} belongs to {}, and only its own user may look into it",
        tamed(&job.user)
    );
    Ok(Some(job))
}

/// The place of the only one of `runs`.
fn only(job: &JobEntry, runs: Vec<(usize, Run)>) -> Result<usize> {
    if let [(place, _)] = runs[..] {
        return Ok(place);
    }
    let row =
        |(_, run): &(_, Run)| format!("\n  {}/{}  {}", job.id, run.process, tamed(&run.command));
    bail!("job {} has several runs; name one{}", job.id, String::from_iter(runs.iter().map(row)))
}
