//! The way from any front end's job to the launcher, on this machine or on hosts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use muster_classic::poe::Partition;
use muster_classic::pse;
use muster_job::{
    Conventions, Host, JobSpec, Layout, MAX_RANKS, Program, Universe, belongs_to_one_machine,
    count_ranks,
};
use muster_launch::{Grounds, Outcome, Provider};
use muster_network::NETWORK_VARIABLE;
use muster_pool::{Error as PoolError, Pool};
use muster_sched::Part;

use crate::OWN_FAILURE;
use crate::enclosure::Enclosure;
use crate::hosts::{Arrangement, HostFlags, Machines};
use crate::job_service::{Limits, Preparation};
use crate::pool::Booking;
use crate::program::{self, MpiChoice};
use crate::provider::Quartermaster;
use crate::recording::RecordFlags;
use crate::run::parse_rank_count;
use crate::shipping::ShipFlags;
use crate::{pool, spawned};

const CONNECT_TIMEOUT_VARIABLE: &str = "MUSTER_CONNECT_TIMEOUT";

const DEADLOCK_VARIABLE: &str = "MUSTER_DEADLOCK";

const THREADS_VARIABLE: &str = "OMP_NUM_THREADS";

/// MPICH's launcher reads it too.
const UNIVERSE_VARIABLE: &str = "MPIEXEC_UNIVERSE_SIZE";

/// A job, and how to get it started.
#[derive(Default)]
pub struct Launch {
    pub spec: JobSpec,
    /// If not, the job's one program gets a rank for each slot.
    pub size_is_given: bool,
    pub per_node: Option<u32>,
    pub hosts: HostFlags,
    /// The hosts that its one program's ranks go round, as PSE's `-on` lists them.
    pub in_turn: Option<String>,
    /// What it asks of a pool, besides slots.
    pub needs: pool::Needs,
    /// The host of each rank, if the front end has chosen. Otherwise ranks fill the hosts' slots.
    pub arrangement: Option<Arrangement>,
    pub mpi: MpiChoice,
    pub setup: Option<OsString>,
    pub shipping: ShipFlags,
    pub recording: RecordFlags,
    /// The working folder, if it is not this process's.
    pub folder: Option<PathBuf>,
    /// `MPI_UNIVERSE_SIZE`, if the user has said.
    pub universe_size: Option<u32>,
    /// Whether only muster's own variables follow the job to other hosts.
    pub withholds_variables: bool,
}

impl Launch {
    /// Places the ranks, compiles what needs it, chooses each program's library, and runs the job.
    pub fn run(self) -> Result<ExitCode> {
        Ok(self.finish()?.conclude().into())
    }

    /// Gets the job's slots, and runs its program only once, on a terminal.
    pub fn run_on_terminal(mut self) -> Result<ExitCode> {
        let Arrangement { machines, shares } = self.fill_slots()?;
        let mut settings = self.hosts.settings()?;
        settings.expires_at = self.spec.timeout.and_then(|limit| Instant::now().checked_add(limit));
        let threads = muster_agent::thread_count(&self.spec.programs[0].environment) as u32;
        let preparation = self.preparation(None, Layout::of_shares(shares).0);
        crate::terminal::run(&machines, &settings, preparation, threads)
    }

    /// As [`run`](Self::run), for a front end that has more to do before it exits.
    pub fn finish(mut self) -> Result<Outcome> {
        let Arrangement { machines, shares } = match self.arrangement.take() {
            Some(chosen) => chosen,
            None => self.fill_slots().map(|filled| self.leave_room_for_tasks(filled))?,
        };
        self.spec.validate()?;
        self.recording.apply(&mut self.spec)?;
        let setting = std::env::var(DEADLOCK_VARIABLE).ok().filter(|it| !it.is_empty());
        if let (None, Some(text)) = (self.spec.on_deadlock, setting) {
            let refuse = |expected| anyhow::anyhow!("{DEADLOCK_VARIABLE} is {text:?}; {expected}");
            self.spec.on_deadlock = Some(text.parse().map_err(refuse)?);
        }
        let (layout, used) = Layout::of_shares(shares);
        assert_eq!(layout.size(), self.spec.size(), "every rank has one host");
        let machines = machines.starting_with(&used);
        if let Some(recording) = &self.spec.recording {
            crate::traces::note(recording, machines.lease().map(|it| &**it));
        }
        let base =
            working_folder().unwrap_or_default().join(self.folder.clone().unwrap_or_default());
        for folder in self.spec.programs.iter_mut().filter_map(|program| program.folder.as_mut()) {
            *folder = base.join(&*folder).into();
        }
        if let Ok(Some(enclosure)) = Enclosure::find() {
            // SAFETY: nothing that this binary does before a launch leaves a thread running.
            unsafe { enclosure.hide_from_ranks() };
        }
        let is_here = matches!(machines, Machines::Here)
            || matches!(&machines, Machines::Pooled(hosts, lease) if hosts.len() == 1 && lease.is_only_here());
        match machines {
            _ if is_here && self.setup.is_none() && self.shipping.ship_dir.is_none() => {
                self.run_here(&machines)
            }
            Machines::Pooled(_, ref lease) => {
                let lease = Arc::clone(lease);
                let is_poes = self.spec.conventions == Conventions::Poe;
                let failure = |error| if is_poes { 1 } else { crate::status_for(error) };
                let outcome = self.run_on(machines, layout);
                lease.set_status(outcome.as_ref().map_or_else(failure, Outcome::status));
                outcome.map_err(|error| lease.inquire().map_or(error, anyhow::Error::msg))
            }
            _ => self.run_on(machines, layout),
        }
    }

    /// Asks `pool` for the job's slots: on the `named` hosts, if there are any.
    fn lease(&mut self, pool: &Pool, named: Option<Partition>) -> Result<Arrangement> {
        let booking = Booking {
            pool,
            choice: &self.hosts.choice,
            needs: &self.needs,
            programs: &self.spec.programs,
            settings: &self.hosts.settings()?,
            universe_size: stated_universe(self.universe_size)?,
        };
        let (nodes, per_node) = (self.needs.nodes, self.per_node);
        let size = self.size_is_given.then(|| self.spec.size());
        let ranks = size.or(nodes.or(per_node).is_none().then_some(1));
        let (arrangement, leave) = match named {
            Some(named) => (booking.line_up(&named), "MUSTER_POOL=none reaches the hosts with ssh"),
            None => (
                booking.arrange(vec![Part { ranks, nodes, per_node, ..Part::default() }]),
                "--local runs on this machine, outside the pool",
            ),
        };
        let wait = self.needs.wait.is_none().then_some("--wait waits for room");
        let leave = Some(leave).filter(|_| !self.hosts.choice.is_given());
        let arrangement = arrangement.map_err(|error| {
            let is_lack =
                matches!(error.downcast_ref(), Some(PoolError::Busy(_) | PoolError::Refused(_)));
            let error = pool::advise(error, wait, leave);
            match thread_settings().filter(|_| is_lack && self.needs.threads.is_none()) {
                Some(settings) => anyhow!(
                    "{error}\n  with {settings} a rank takes a slot for each thread; \
                     --threads 1 gives it one"
                ),
                None => error,
            }
        })?;
        Ok(self.adapt_to(arrangement))
    }

    /// Places the ranks on the nodes of the batch job that this run is in.
    fn stay_in(&mut self, enclosure: &Enclosure) -> Result<Arrangement> {
        let pool::Needs { nodes, memory, gpus, exclusive, .. } = self.needs;
        ensure!(
            memory.is_none() && gpus.is_none() && !exclusive,
            "a run inside a batch job has that job's memory, GPUs and nodes\n  \
             give --memory, --gpus and --exclusive to `muster submit`"
        );
        let size = self.size_is_given.then(|| self.spec.size());
        let arrangement = enclosure.arrange(&self.hosts.choice, size, nodes, self.per_node)?;
        Ok(self.adapt_to(arrangement))
    }

    /// Gives the programs as many ranks and threads as have been found room for.
    fn adapt_to(&mut self, arrangement: Arrangement) -> Arrangement {
        if !self.size_is_given {
            self.spec.programs[0].rank_count = arrangement.shares.iter().map(|it| it.1).sum();
        }
        if let Some(count) = self.needs.threads {
            self.spec.programs.iter_mut().for_each(|it| {
                it.environment.push((THREADS_VARIABLE.into(), count.to_string().into()))
            });
        }
        arrangement
    }

    /// A PVM program spawns its own tasks, so unless the user has counted, it starts as one.
    fn leave_room_for_tasks(&mut self, mut arrangement: Arrangement) -> Arrangement {
        let first = &mut self.spec.programs[0];
        if !self.size_is_given && first.rank_count > 1 && program::uses_pvm(first) {
            first.rank_count = 1;
            let host = arrangement.shares.iter().find(|(_, ranks)| *ranks > 0).map(|it| it.0);
            arrangement.shares = Vec::from_iter(host.map(|host| (host, 1)));
        }
        arrangement
    }

    fn fill_slots(&mut self) -> Result<Arrangement> {
        let size = self.size_is_given.then(|| self.spec.size());
        let lines = self.in_turn.as_deref().map(|list| pse::hosts_in_turn(list, size));
        let lines = lines.transpose().map_err(anyhow::Error::msg)?;
        let named = lines.as_ref().map(Partition::of_lines);
        if let Some(pool) = self.hosts.pool()? {
            return self.lease(&pool, named);
        }
        if let Some(enclosure) = self.hosts.enclosure()?.filter(|_| named.is_none()) {
            return self.stay_in(enclosure);
        }
        self.needs.check_without_pool()?;
        if let Some(named) = named {
            self.spec.programs[0].rank_count = named.tasks.len() as u32;
            let hosts = named.hosts.iter().zip(named.shares());
            let hosts = hosts.map(|(host, share)| Host { slots: Some(share), ..host.clone() });
            let shares = named.tasks.iter().map(|&host| (host, 1)).collect();
            return Ok(Arrangement { machines: Machines::named(hosts.collect()), shares });
        }
        self.hosts.check_for_copies(self.size_is_given)?;
        let machines = self.hosts.machines()?;
        let counts = count_ranks(&machines.slots(), size, self.per_node)?;
        if !self.size_is_given {
            self.spec.programs[0].rank_count = counts.iter().sum();
        }
        Ok(Arrangement { machines, shares: counts.into_iter().enumerate().collect() })
    }

    fn run_here(mut self, machines: &Machines) -> Result<Outcome> {
        if let Some(folder) = &self.folder {
            std::env::set_current_dir(folder)
                .with_context(|| format!("cannot enter {}", folder.display()))?;
        }
        let (grounds, size) = (self.grounds(machines)?, self.spec.size());
        let programs = self.spec.programs.clone();
        for program in &mut self.spec.programs {
            program::fill_in(program);
            spawned::settle_if_apart(program)?;
            program::prepare(program, self.mpi, size)?;
        }
        let arguments = spawned::arguments(self.mpi, None);
        let provider = || -> Result<Arc<dyn Provider>, String> {
            Ok(Arc::new(Quartermaster {
                machines: machines.starting_with(&[]),
                settings: self.hosts.settings().map_err(|error| format!("{error:#}"))?,
                preparation: Preparation {
                    programs: programs.clone(),
                    ..self.preparation(None, Layout::default())
                },
                shipping: ShipFlags { ship: self.shipping.ship, ..Default::default() },
                base: None,
                records: Default::default(),
            }))
        };
        // SAFETY: nothing that this binary does before a launch leaves a thread running.
        unsafe { muster_launch::run(&self.spec, grounds, arguments, &provider) }
            .context("cannot run the job")
    }

    fn run_on(mut self, machines: Machines, layout: Layout) -> Result<Outcome> {
        let started = Instant::now();
        let mut settings = self.hosts.settings()?;
        settings.expires_at = self.spec.timeout.and_then(|limit| started.checked_add(limit));
        self.outlast(settings.host_timeout);
        self.open_network(&machines);
        let grounds = self.grounds(&machines)?;
        let chosen = self.folder.as_ref().map(std::path::absolute).transpose()?;
        let has_own =
            |it: &Program| it.folder.as_ref().is_some_and(|it| Path::new(it).is_absolute());
        let is_settled = chosen.is_some()
            || self.shipping.ship_dir.is_some()
            || self.spec.programs.iter().all(has_own);
        ensure!(
            is_settled || working_folder().is_some(),
            "the working folder has been deleted, so the ranks have none to start in\n  \
             `cd` to one that exists"
        );
        let preparation = self.preparation(chosen, layout.clone());
        let first = machines.first(layout.host_count());
        let quartermaster = Arc::new(Quartermaster {
            machines,
            // The controller sees to the timeout once it runs.
            settings: muster_tree::Settings { expires_at: None, ..settings },
            preparation,
            shipping: self.shipping,
            base: self.folder,
            records: Default::default(),
        });
        let preparation = &quartermaster.preparation;
        let tree = quartermaster.equip(&first, &settings, preparation)?;

        let provider = Arc::clone(&quartermaster);
        let (mut outcome, mut trees) =
            muster_launch::run_on(tree, provider, &self.spec, layout, grounds, started)
                .context("cannot run the job")?;
        if !quartermaster.settle(&mut trees) {
            outcome.fail_with(OWN_FAILURE);
        }
        Ok(outcome)
    }

    /// What the hosts are told. `chosen` is the working folder, if that is not this process's.
    fn preparation(&self, chosen: Option<PathBuf>, layout: Layout) -> Preparation {
        Preparation {
            architecture: muster_prefix::own_architecture(),
            needs_folder: chosen.is_some(),
            folder: chosen.or_else(working_folder).map(OsString::from),
            variables: std::env::vars_os()
                .filter(|(name, _)| !belongs_to_one_machine(name))
                .filter(|(name, _)| {
                    !self.withholds_variables || name.as_encoded_bytes().starts_with(b"MUSTER_")
                })
                .collect(),
            limits: Limits::of_this_process(),
            setup: self.setup.clone(),
            programs: self.spec.programs.clone(),
            mpi: self.mpi,
            layout,
        }
    }

    /// What the run has for the jobs that it may spawn.
    fn grounds(&self, machines: &Machines) -> Result<Grounds> {
        let unstated = (!matches!(machines, Machines::Here)).then_some(1);
        // A pool has lent just so many.
        let per_node = self.per_node.filter(|_| machines.lease().is_none());
        let slots: Vec<_> =
            machines.slots().into_iter().map(|it| per_node.or(it).or(unstated)).collect();
        let total = slots.iter().try_fold(0_u32, |sum, &slots| Some(sum.saturating_add(slots?)));
        let universe = match (stated_universe(self.universe_size)?, total) {
            (Some(stated), _) => Universe::Exactly(stated),
            (None, Some(total)) => Universe::Exactly(total.min(MAX_RANKS).max(self.spec.size())),
            (None, None) => Universe::Cpus(self.spec.size()),
        };
        let hosts = machines.names().into_iter().zip(slots).collect();
        let mark = machines.lease().and_then(|lease| crate::visit::mark_of(lease)).unwrap_or(0);
        Ok(Grounds { hosts, universe, programs: self.spec.programs.clone(), mark })
    }

    /// Lets a job that sits on one host be reached by jobs on the run's others.
    fn open_network(&mut self, machines: &Machines) {
        let names = machines.names();
        let is_here = names == ["localhost"] || names == Machines::Here.names();
        if !is_here && std::env::var_os(NETWORK_VARIABLE).is_none_or(|value| value.is_empty()) {
            self.set_default(NETWORK_VARIABLE, "auto");
        }
    }

    fn set_default(&mut self, name: &str, value: &str) {
        for program in &mut self.spec.programs {
            program.environment.insert(0, (name.into(), value.into()));
        }
    }

    /// Has ranks wait for a silent host longer than the tree does, which can name it better.
    fn outlast(&mut self, host_timeout: Duration) {
        let is_raised = host_timeout > muster_tree::Settings::default().host_timeout;
        if is_raised && std::env::var_os(CONNECT_TIMEOUT_VARIABLE).is_none() {
            let seconds = (host_timeout.as_secs() + 5).to_string();
            self.set_default(CONNECT_TIMEOUT_VARIABLE, &seconds);
        }
    }
}

/// The variables that give each rank several threads, if any do.
fn thread_settings() -> Option<String> {
    let setting = |name: &str| Some(format!("{name}={}", std::env::var(name).ok()?));
    let settings = Vec::from_iter(muster_agent::THREAD_COUNTS.into_iter().filter_map(setting));
    (muster_agent::thread_count(&[]) > 1).then(|| settings.join(" "))
}

/// `MPI_UNIVERSE_SIZE`, if a `flag` or the variable gives it.
pub fn stated_universe(flag: Option<u32>) -> Result<Option<u32>> {
    let variable = std::env::var(UNIVERSE_VARIABLE).ok().filter(|text| !text.is_empty());
    let variable = variable.map(|text| parse_rank_count(&text).map_err(anyhow::Error::msg));
    Ok(flag.or(variable.transpose().context(UNIVERSE_VARIABLE)?))
}

/// The folder by the path that the user took to it: behind a link such as `/home`, other hosts may
/// mount it elsewhere.
pub fn working_folder() -> Option<PathBuf> {
    let real = std::env::current_dir().ok()?;
    let taken = std::env::var_os("PWD").map(PathBuf::from);
    let is_same =
        |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|it| it == real);
    taken.filter(is_same).or(Some(real))
}
