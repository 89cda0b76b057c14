//! What a command's flags ask of a pool, and the machines that it gets.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueHint};
use muster_job::{Architecture, JOB_VARIABLE, Program, expand_host_names, parse_timeout};
use muster_pool::{Lease, Notice, Pool, Request};
use muster_sched::{Demand, Part};
use muster_tree::Settings;

use super::booking::name_in_pool;
use crate::hosts::Machines;
use crate::run::parse_rank_count;

// Which pool, and which of its nodes. A doc comment here would replace its commands' own.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "In a pool")]
pub struct Choice {
    /// Use this pool [default: MUSTER_POOL, or else the one that is up]
    #[arg(long, value_name = "NAME", conflicts_with = "machines")]
    pub pool: Option<String>,

    /// Use this partition of the pool [default: MUSTER_PARTITION, or else the pool's default]
    #[arg(long, value_name = "NAME", conflicts_with = "machines")]
    pub partition: Option<String>,

    /// Choose only among these nodes, such as a,node[01-16]
    #[arg(long, value_name = "LIST", value_hint = ValueHint::Hostname, conflicts_with = "machines")]
    pub only: Option<String>,

    /// Leave out these nodes [default: PSE_EXCLUDE]
    #[arg(long, value_name = "LIST", value_hint = ValueHint::Hostname, conflicts_with = "machines")]
    pub exclude: Option<String>,
}

// What a run needs of those nodes.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "In a pool")]
pub struct Needs {
    /// Spread the ranks evenly over this many nodes
    #[arg(long, value_name = "N", value_parser = parse_rank_count, conflicts_with = "machines")]
    pub nodes: Option<u32>,

    /// Give each rank this many slots [default: OMP_NUM_THREADS, or else 1]
    #[arg(long, value_name = "K", value_parser = parse_rank_count, conflicts_with = "machines")]
    pub threads: Option<u32>,

    /// Give each rank this much memory, such as 500M or 4G; a job that takes more is killed
    #[arg(long, value_name = "SIZE", value_parser = muster_cluster::parse_bytes, conflicts_with = "machines")]
    pub memory: Option<u64>,

    /// Give the job this many GPUs on each of its nodes
    #[arg(long, value_name = "K", conflicts_with = "machines")]
    pub gpus: Option<u32>,

    /// Share no node with another job
    #[arg(long, conflicts_with = "machines")]
    pub exclusive: bool,

    /// If the run does not fit now, wait until it does, or for as long as in --wait=10m
    #[arg(long, value_name = "TIME", value_parser = parse_wait, conflicts_with = "machines")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = FOR_EVER)]
    pub wait: Option<Duration>,
}

const FOR_EVER: &str = "forever";
const PARTITION_VARIABLES: [&str; 2] = ["MUSTER_PARTITION", "PSE_PARTITION"];
const EXCLUDE_VARIABLE: &str = "PSE_EXCLUDE";

fn parse_wait(text: &str) -> Result<Duration, muster_job::Error> {
    if text == FOR_EVER { Ok(Duration::MAX) } else { parse_timeout(text) }
}

impl Choice {
    /// Whether a flag says that only a pool will do.
    pub fn is_given(&self) -> bool {
        [&self.pool, &self.partition, &self.only, &self.exclude].iter().any(|it| it.is_some())
    }

    /// The pool to use, if any. A rank's own runs stay on the share that it has.
    pub fn find(&self) -> Result<Option<Pool>> {
        Ok(match self.is_given() {
            true => Some(Pool::needed(self.pool.as_deref())?),
            false if std::env::var_os(JOB_VARIABLE).is_some() => None,
            false => Pool::choose_for_run(None)?,
        })
    }

    /// `part` in the chosen nodes.
    pub fn narrow(&self, part: Part) -> Result<Part> {
        let usual =
            || self.partition.clone().or(PARTITION_VARIABLES.into_iter().find_map(variable));
        let only =
            if part.only.is_empty() { names(&self.only).context("--only")? } else { part.only };
        Ok(Part {
            partition: part.partition.or_else(usual).map(|it| it.trim().into()),
            only,
            ..part
        })
    }

    /// Leaves out one more node.
    pub fn leave_out(&mut self, name: &str) {
        let others = self.exclude.take().or_else(|| variable(EXCLUDE_VARIABLE));
        self.exclude = Some(others.map_or(name.to_owned(), |others| format!("{others},{name}")));
    }

    /// `parts` in the chosen nodes.
    pub fn demand(&self, parts: Vec<Part>) -> Result<Demand> {
        // A standing wish yields to the naming of each rank's node.
        let is_open = parts.first().is_some_and(|part| part.only.is_empty());
        let exclude = match &self.exclude {
            None if is_open => names(&variable(EXCLUDE_VARIABLE)).context(EXCLUDE_VARIABLE)?,
            given => names(given).context("--exclude")?,
        };
        let parts = parts.into_iter().map(|part| self.narrow(part)).collect::<Result<_>>()?;
        Ok(Demand { parts, exclude, ..Demand::default() })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|text| !text.trim().is_empty())
}

fn names(list: &Option<String>) -> Result<Vec<String>> {
    let names = list.as_deref().map(expand_host_names).transpose()?;
    if names.as_ref().is_some_and(Vec::is_empty) {
        bail!("no node is named");
    }
    Ok(names.iter().flatten().map(|name| name_in_pool(name)).collect())
}

impl Needs {
    /// Refuses what only a pool can give. Outside one there is nothing to wait for.
    pub fn check_without_pool(&self) -> Result<()> {
        let given = [
            ("--nodes", self.nodes.is_some()),
            ("--threads", self.threads.is_some()),
            ("--memory", self.memory.is_some()),
            ("--gpus", self.gpus.is_some()),
            ("--exclusive", self.exclusive),
        ];
        match given.into_iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => bail!(
                "{flag} asks something of a pool, and this run does not go to one\n  \
                 `muster up` starts a pool, and --pool names it"
            ),
            None => Ok(()),
        }
    }
}

/// Gets nodes for `parts`, which are the ranks of `programs`, and for any that those will spawn.
pub fn lease(
    pool: &Pool,
    (choice, needs): (&Choice, &Needs),
    parts: Vec<Part>,
    programs: &[Program],
    settings: &Settings,
) -> Result<Arc<Lease>> {
    let threads = programs.iter().map(|it| muster_agent::thread_count(&it.environment)).max();
    let demand = Demand {
        threads: needs.threads.or(threads.map(|count| count.try_into().unwrap_or(u32::MAX))),
        memory_bytes: needs.memory,
        gpus: needs.gpus.unwrap_or(0),
        exclusive: needs.exclusive,
        architecture: sole_architecture(programs).map(|it| it.to_string()),
        ..choice.demand(parts)?
    };
    let words =
        programs.iter().take(1).flat_map(|it| [&it.executable].into_iter().chain(&it.arguments));
    let command = words.take(200).map(|word| word.to_string_lossy().into_owned()).collect();
    let request =
        Request { demand, command, wait: needs.wait, host_timeout: settings.host_timeout };
    Ok(Arc::new(pool.lease(request, tell)?))
}

/// Every chosen node, for work that starts no rank.
pub fn visit(pool: &Pool, choice: &Choice, settings: &Settings) -> Result<Machines> {
    let demand = choice.demand(vec![Part::default()])?;
    let request = Request { demand, host_timeout: settings.host_timeout, ..Request::default() };
    Ok(Machines::pooled(Arc::new(pool.visit(request, tell)?)))
}

fn tell(notice: Notice) {
    match notice {
        Notice::Waiting(job, lack) => eprintln!("muster: job {job} waits: {lack}"),
        Notice::LeftOut(sentence) => eprintln!("muster: {sentence}"),
    }
}

/// That of programs which are named by their paths, and have been compiled for one.
fn sole_architecture(programs: &[Program]) -> Option<Architecture> {
    let of = |program: &Program| {
        let path =
            Path::new(program.folder.as_deref().unwrap_or_default()).join(&program.executable);
        let is_path = program.executable.as_encoded_bytes().contains(&b'/');
        is_path.then(|| muster_prefix::architecture_of(&path)).flatten()
    };
    let first = of(programs.first()?)?;
    // A system's own program is there for every kind of node, at the same path.
    let is_systems = |it: &Program| {
        ["/bin", "/usr/bin"].iter().any(|&folder| Path::new(&it.executable).starts_with(folder))
    };
    programs.iter().all(|it| !is_systems(it) && of(it).as_ref() == Some(&first)).then_some(first)
}
