//! The flags that say which machines a command works on.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use muster_job::{Host, Platform, parse_host_list, parse_timeout};
use muster_pool::{Lease, Pool};
use muster_slurm::{Allocation, Surroundings};
use muster_tree::{Settings, Tree};

use crate::enclosure::Enclosure;
use crate::pool;

const TIMEOUT_VARIABLE: &str = "MUSTER_HOST_TIMEOUT";
const FAN_OUT_VARIABLE: &str = "MUSTER_FAN_OUT";

#[derive(Args, Default)]
pub struct HostFlags {
    /// Use these hosts, such as a,me@b:4,node[01-16]; a number after a colon counts slots
    #[arg(long, value_name = "LIST", value_hint = ValueHint::Hostname, group = "machines")]
    pub hosts: Option<String>,

    /// Use the hosts in this file, one on a line, as `a:4` or `a slots=4`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, group = "machines")]
    pub hostfile: Option<PathBuf>,

    /// Use this machine alone
    #[arg(long, group = "machines")]
    pub local: bool,

    /// Give up on a host that stops answering within this time [default: 15s]
    #[arg(long, value_name = "TIME", value_parser = parse_host_timeout)]
    pub host_timeout: Option<Duration>,

    #[command(flatten)]
    pub choice: pool::Choice,
}

/// Where a command's machines come from.
pub enum Machines {
    Here,
    Named(Vec<Host>),
    /// Some or all nodes of the Slurm allocation that muster runs in.
    Allocated(Vec<Host>, Allocation),
    /// Some or all nodes that a pool has lent, to this run or to the batch job that it is in.
    Pooled(Vec<Host>, Arc<Lease>),
}

/// Where each rank of a job runs.
pub struct Arrangement {
    /// Those that get no rank are there for spawned jobs.
    pub machines: Machines,
    /// Machines by their positions, each with how many of the next ranks it runs. One may recur.
    pub shares: Vec<(usize, u32)>,
}

impl Machines {
    /// These hosts, which need no ssh if all are nodes of the enclosing batch job or allocation.
    pub fn named(hosts: Vec<Host>) -> Machines {
        if let Ok(Some(enclosure)) = Enclosure::find() {
            // Growing a tree on any others is refused.
            return enclosure.subset(&hosts).unwrap_or(Machines::Named(hosts));
        }
        let Ok(Surroundings::Allocation(allocation)) = Surroundings::detect() else {
            return Machines::Named(hosts);
        };
        match allocation.subset(&hosts) {
            Some(nodes) => Machines::Allocated(nodes, allocation),
            None => Machines::Named(hosts),
        }
    }

    /// All nodes of `lease`.
    pub fn pooled(lease: Arc<Lease>) -> Machines {
        Machines::Pooled(lease.hosts.clone(), lease)
    }

    /// What they are lent by, if they are a pool's.
    pub fn lease(&self) -> Option<&Arc<Lease>> {
        if let Machines::Pooled(_, lease) = self { Some(lease) } else { None }
    }

    /// Whether ssh is to log in anywhere.
    pub fn need_ssh(&self) -> bool {
        let is_elsewhere = |host: &Host| host.user.is_some() || !muster_tree::may_be_here(host);
        matches!(self, Machines::Named(hosts) if hosts.iter().any(is_elsewhere))
    }

    /// Each one's slots, where they are stated.
    pub fn slots(&self) -> Vec<Option<u32>> {
        match self {
            Machines::Here => vec![None],
            Machines::Named(hosts) | Machines::Allocated(hosts, _) | Machines::Pooled(hosts, _) => {
                hosts.iter().map(|host| host.slots).collect()
            }
        }
    }

    /// What messages call each one.
    pub fn names(&self) -> Vec<String> {
        match self {
            Machines::Here => {
                vec![rustix::system::uname().nodename().to_string_lossy().into_owned()]
            }
            Machines::Named(hosts) | Machines::Allocated(hosts, _) | Machines::Pooled(hosts, _) => {
                hosts.iter().map(Host::to_string).collect()
            }
        }
    }

    /// The first `count`.
    pub fn first(&self, count: usize) -> Machines {
        self.part(|hosts| hosts[..count].to_vec(), Allocation::clone)
    }

    /// Those at these positions, and then the others.
    pub fn starting_with(&self, positions: &[usize]) -> Machines {
        let taken: HashSet<_> = positions.iter().collect();
        let sorted = |hosts: &[Host]| {
            let others = (0..hosts.len()).filter(|position| !taken.contains(position));
            positions.iter().copied().chain(others).map(|it| hosts[it].clone()).collect()
        };
        self.part(sorted, Allocation::clone)
    }

    /// Those at these positions, for use while the first job runs.
    pub fn later(&self, positions: &[usize]) -> Machines {
        let chosen = |hosts: &[Host]| positions.iter().map(|&it| hosts[it].clone()).collect();
        self.part(chosen, Allocation::beside_a_step)
    }

    fn part(
        &self,
        choose: impl Fn(&[Host]) -> Vec<Host>,
        share: fn(&Allocation) -> Allocation,
    ) -> Machines {
        match self {
            Machines::Here => Machines::Here,
            Machines::Named(hosts) => Machines::Named(choose(hosts)),
            Machines::Allocated(hosts, it) => Machines::Allocated(choose(hosts), share(it)),
            Machines::Pooled(hosts, lease) => Machines::Pooled(choose(hosts), Arc::clone(lease)),
        }
    }

    /// What kind each one is. Hosts are logged in to for this, so only a job that must know asks.
    pub fn platforms(&self, settings: &Settings) -> Result<Vec<Platform>> {
        Ok(match self {
            Machines::Here => vec![muster_tree::own_platform()],
            _ => self.grow(&Settings { needs_all: true, ..settings.clone() })?.platforms(),
        })
    }

    pub fn grow(&self, settings: &Settings) -> Result<Tree> {
        Ok(match self {
            Machines::Here => Tree::here(settings)?,
            Machines::Named(hosts) => match Enclosure::find()? {
                Some(enclosure) => enclosure.subset(hosts)?.grow(settings)?,
                None => Tree::grow(hosts, settings)?,
            },
            Machines::Allocated(hosts, allocation) => {
                allocation.start_step(hosts, settings)?.grow(settings)?
            }
            Machines::Pooled(hosts, lease) => match lease.grow(hosts, settings) {
                Err(muster_pool::Error::Tree(error)) => return Err(error.into()),
                outcome => outcome?,
            },
        })
    }
}

impl HostFlags {
    /// Whether they name neither hosts nor this machine.
    pub fn are_open(&self) -> bool {
        !self.local && self.hosts.is_none() && self.hostfile.is_none()
    }

    /// The batch job whose nodes the command is to choose from, unless a flag leads elsewhere.
    pub fn enclosure(&self) -> Result<Option<&'static Enclosure>> {
        let stays =
            self.are_open() && self.choice.pool.is_none() && self.choice.partition.is_none();
        if stays { Enclosure::find() } else { Ok(None) }
    }

    /// The pool that the command is to use: one that a flag asks for, or else one that is up, unless
    /// hosts are named or there is an allocation.
    pub fn pool(&self) -> Result<Option<Pool>> {
        let is_alone = || matches!(Surroundings::detect(), Ok(Surroundings::Alone));
        let is_wanted = self.choice.is_given() || (self.are_open() && is_alone());
        if is_wanted && self.enclosure()?.is_none() { self.choice.find() } else { Ok(None) }
    }

    /// The machines for work that starts no rank: all chosen nodes of the [pool](Self::pool), if there is one.
    pub fn machines_to_visit(&self) -> Result<Machines> {
        match self.pool()? {
            Some(pool) => pool::visit(&pool, &self.choice, &self.settings()?),
            None => self.machines(),
        }
    }

    /// The hosts that the user named, or else the batch job's or the allocation's, or else this machine.
    pub fn machines(&self) -> Result<Machines> {
        if let Some(enclosure) = self.enclosure()? {
            return Ok(enclosure.ranks(&self.choice)?.machines);
        }
        Ok(match self.named()? {
            _ if self.local => Machines::Here,
            Some(named) => Machines::named(named),
            None => match Surroundings::detect()? {
                Surroundings::Allocation(it) => Machines::Allocated(it.hosts(), it),
                _ => Machines::Here,
            },
        })
    }

    /// Keeps `srun muster run ./program` from silently running a job in each of srun's tasks.
    pub fn check_for_copies(&self, size_is_given: bool) -> Result<()> {
        if let Ok(Surroundings::AmongTasks { count, is_first }) = Surroundings::detect()
            && self.are_open()
        {
            let message = format!(
                "srun has started {count} copies of muster, and each would run a job of its own\n  \
                 for one job leave out srun, inside salloc or sbatch; for {count} jobs give --local"
            );
            ensure!(size_is_given, message);
            if is_first {
                eprintln!("muster: {}", message.replace("would run", "runs"));
            }
        }
        Ok(())
    }

    /// How to grow and watch a tree that needs all of its hosts.
    pub fn settings(&self) -> Result<Settings> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut settings = Settings::default();
        if let Some(timeout) = self.host_timeout {
            settings.host_timeout = timeout;
        } else if let Some(text) = variable(TIMEOUT_VARIABLE) {
            settings.host_timeout = parse_host_timeout(&text).context(TIMEOUT_VARIABLE)?;
        }
        if let Some(text) = variable(FAN_OUT_VARIABLE) {
            let count = text.parse().ok().filter(|&count| count > 0);
            settings.fan_out =
                count.with_context(|| format!("{FAN_OUT_VARIABLE}: expected a number above 0"))?;
        }
        Ok(settings)
    }

    /// The hosts that the user named, if any.
    pub fn named(&self) -> Result<Option<Vec<Host>>> {
        match (&self.hosts, &self.hostfile) {
            (Some(list), _) => parse_host_list(list).context("--hosts").map(Some),
            (_, Some(file)) => {
                muster_agent::read_host_file(file).map(Some).map_err(anyhow::Error::msg)
            }
            _ => Ok(None),
        }
    }
}

pub fn parse_host_timeout(text: &str) -> Result<Duration, muster_job::Error> {
    let is_sensible = |time: &Duration| (1..=30 * 24 * 3600).contains(&time.as_secs());
    let timeout = parse_timeout(text).ok().filter(is_sensible);
    timeout.ok_or(muster_job::Error::Expected("a time from 1s to 30days, such as 60s or 5m"))
}
