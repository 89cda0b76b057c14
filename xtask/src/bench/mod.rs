//! `cargo xtask bench`: muster's times over the best peer's.
//!
//! On a virtual machine the cost of moving a cache line changes severalfold from one second to the
//! next. So the contenders take turns for many rounds, and each one's best round is compared.

mod arrays;
mod check;
mod contender;
mod conversion;
mod footprint;
mod hosts;
mod pool;
mod pvm;
mod queue;
mod scalapack;
mod table;
mod timed;
mod tracing;
mod viewer;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use xshell::Shell;

use crate::workspace;
use contender::{Contender, Name};
use table::Table;

#[derive(Args)]
pub struct Options {
    /// Which rows to measure [default: all]
    groups: Vec<Group>,
    /// How many turns each contender gets
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Who takes part [default: all]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Name>,
    /// Message sizes in bytes for the `sizes` and `tcp-sizes` groups, in place of their own
    #[arg(long, value_delimiter = ',')]
    sizes: Vec<u32>,
    /// How large the `arrays` group's arrays are
    #[arg(long, default_value_t = 50_000_000, value_parser = clap::value_parser!(u64).range(10_000..))]
    elements: u64,
    /// Of the `arrays` group, only the rows with one of these in their title, as in sort,jacobi,memory
    #[arg(long, value_delimiter = ',')]
    rows: Vec<String>,
    /// Measure this binary, and build none
    #[arg(long, value_name = "FILE")]
    muster: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// Latency, stream, echo and allreduce
    Headline,
    /// An echo at every size from 8 B to 16 MiB
    Sizes,
    /// Receives from any source with any tag
    Wildcard,
    /// MPI_Sendrecv
    Sendrecv,
    /// Other operations, types and sizes, and MPI_Reduce
    Reductions,
    /// Buffers that start off a cache line
    Unaligned,
    /// Four ranks on each core
    Crowded,
    /// Bcast, allgather and alltoall
    Collectives,
    /// Put, get and fetch-and-op
    OneSided,
    /// The same on windows from MPI_Win_create
    CreatedWindows,
    /// Nonblocking and persistent collectives, accumulations and whole epochs
    Further,
    /// A strided halo exchange
    Halo,
    /// A receive with 10,000 unmatched messages queued
    Unmatched,
    /// A collective write of interleaved blocks
    Files,
    /// A whole application: a ScaLAPACK solve
    Scalapack,
    /// The headline rows over TCP on loopback
    Tcp,
    /// The sizes over TCP
    TcpSizes,
    /// The reductions over TCP
    TcpReductions,
    /// Whole jobs that do nothing
    Start,
    /// A whole MPI job on 16 test hosts over ssh, beside MPICH
    Ssh,
    /// Whole jobs on 2 nodes of a pool beside srun, and an idle node daemon
    Pool,
    /// Batch jobs on 2 nodes beside Slurm and HyperQueue
    Queue,
    /// PVM's round trips, a barrier and a spawn, beside Debian's PVM
    Pvm,
    /// Distributed arrays beside Rust's sort, NumPy and plain MPI, and their memory
    Arrays,
    /// muster alone: a pool's manager with 100, 1,000 and 10,000 simulated nodes
    Manager,
    /// muster alone: its start and its controller at 8, 32 and 128 test hosts
    Scale,
    /// muster alone: memory and idle CPU time
    Footprint,
    /// muster alone: converting another machine's data, beside memcpy
    Conversion,
    /// What tracing costs beside EZTrace, what profiling costs, and how fast a trace is read
    Tracing,
    /// muster alone: how much slower --check makes a correct program
    Check,
    /// muster alone: how soon the viewer shows a large trace, and how fast it zooms
    Viewer,
}

/// What every contender runs once in each round.
struct Job {
    ranks: usize,
    work: Work,
    over_tcp: bool,
}

enum Work {
    /// The benchmark with these arguments; it prints its own rows.
    Rows(Vec<String>),
    /// The program of this name in `bench/`, which does so too, and its arguments.
    Program(&'static str, &'static [&'static str]),
    /// A whole job of the benchmark that only starts and finishes.
    Init,
    /// A whole job of `/bin/true`.
    True,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let groups = chosen_or_all(&options.groups);
    let folder = shell.create_dir(workspace::target().join("bench"))?;
    let muster = options.muster.as_ref().map(std::path::absolute).transpose()?;
    let contenders = chosen_or_all(&options.contenders)
        .iter()
        .filter(|&&name| name == Name::Muster || groups.iter().any(|group| group.is_for(name)))
        .map(|&name| Contender::prepare(shell, name, &folder, muster.as_deref()))
        .collect::<Result<Vec<_>>>()?;

    let cores = std::thread::available_parallelism()?.get();
    let mut table = Table::new(contenders.iter().map(|contender| contender.name).collect());
    let mut failures = 0;
    for job in groups.iter().flat_map(|group| group.jobs(cores, &options.sizes)) {
        eprintln!("Measuring {job}");
        contenders.iter().try_for_each(|contender| job.build(shell, contender, &folder))?;
        let measure = |contender: &Contender| job.measure(contender, cores, &folder, &mut table);
        failures += take_turns(contenders.iter().collect(), options.rounds, measure);
    }
    if groups.contains(&Group::Ssh) {
        failures += hosts::race(shell, &contenders, options.rounds, &mut table)?;
    }
    if !table.is_empty() {
        let rounds = options.rounds;
        println!("Microseconds: the best of {rounds} rounds (the median), on {cores} cores.\n");
        println!("{table}");
    }

    let muster = contenders.iter().find(|contender| contender.name == Name::Muster);
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Pool)) {
        pool::race(shell, muster, options.rounds)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Queue)) {
        queue::race(shell, muster, options.rounds)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Pvm)) {
        pvm::race(shell, muster, options.rounds)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Arrays)) {
        arrays::race(shell, muster, options)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Manager)) {
        pool::print_scales(shell, muster, options.rounds)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Scale)) {
        hosts::print_scales(shell, muster, options.rounds)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Footprint)) {
        footprint::print(shell, muster, &folder)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Conversion)) {
        conversion::print(shell, muster, &folder)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Tracing)) {
        tracing::print(shell, muster, &folder, options.rounds)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Check)) {
        check::print(shell, muster, &folder, options.rounds)?;
    }
    if let Some(muster) = muster.filter(|_| groups.contains(&Group::Viewer)) {
        viewer::print(shell, muster, &folder)?;
    }
    ensure!(failures == 0, "{failures} jobs failed; their messages are above the table");
    Ok(())
}

fn chosen_or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

/// A peer drops out of a job at this many failed rounds.
const PEER_FAILURES: usize = 5;

/// Gives the contenders their turns at one job, and returns how many of them dropped out.
fn take_turns(
    mut remaining: Vec<&Contender>,
    rounds: u16,
    mut measure: impl FnMut(&Contender) -> Result<()>,
) -> usize {
    let starters = remaining.len();
    let mut failed = Vec::new();
    for _ in 0..rounds {
        remaining.retain(|contender| {
            let Err(error) = measure(contender) else { return true };
            eprintln!("{} failed: {error:#}", contender.name);
            failed.push(contender.name);
            // Some peers' launchers hang now and then, which should cost them one round and no more.
            contender.name != Name::Muster
                && failed.iter().filter(|&&name| name == contender.name).count() < PEER_FAILURES
        });
        // So that nobody always runs in the wake of the same rival.
        remaining.reverse();
    }
    starters - remaining.len()
}

impl Group {
    fn is_for(self, peer: Name) -> bool {
        match self {
            Self::Ssh => peer == Name::Mpich,
            Self::Pool
            | Self::Queue
            | Self::Pvm
            | Self::Arrays
            | Self::Manager
            | Self::Scale
            | Self::Footprint
            | Self::Conversion
            | Self::Tracing
            | Self::Check => false,
            _ => true,
        }
    }

    fn jobs(self, cores: usize, sizes: &[u32]) -> Vec<Job> {
        let name = self.to_possible_value().expect("no group is hidden").get_name().to_owned();
        let (over_tcp, mode) =
            (name.starts_with("tcp"), name.trim_start_matches("tcp-").to_owned());
        let job = |ranks, work| Job { ranks, work, over_tcp };
        let rows = |ranks, arguments| vec![job(ranks, Work::Rows(arguments))];
        let program = |stem| vec![job(2, Work::Program(stem, &[]))];
        match self {
            Self::Headline | Self::Tcp => rows(2, Vec::new()),
            Self::Sizes | Self::TcpSizes => {
                rows(2, [mode].into_iter().chain(sizes.iter().map(u32::to_string)).collect())
            }
            Self::Wildcard
            | Self::Sendrecv
            | Self::Reductions
            | Self::TcpReductions
            | Self::Unaligned => rows(2, vec![mode]),
            Self::Crowded => rows(4 * cores, vec![mode]),
            Self::Collectives => program("collectives"),
            Self::OneSided => program("one_sided"),
            Self::CreatedWindows => vec![job(2, Work::Program("one_sided", &["created"]))],
            Self::Further => ["collectives", "one_sided"]
                .map(|stem| job(2, Work::Program(stem, &["further"])))
                .into(),
            Self::Halo => program("halo"),
            Self::Unmatched => program("unmatched"),
            Self::Files => program("files"),
            Self::Scalapack => program(scalapack::PROGRAM),
            Self::Start => vec![job(2, Work::Init), job(16, Work::Init), job(64, Work::True)],
            Self::Ssh
            | Self::Pool
            | Self::Queue
            | Self::Pvm
            | Self::Arrays
            | Self::Manager
            | Self::Scale
            | Self::Footprint
            | Self::Conversion
            | Self::Tracing
            | Self::Check
            | Self::Viewer => Vec::new(),
        }
    }
}

impl Job {
    fn build(&self, shell: &Shell, contender: &Contender, folder: &Path) -> Result<()> {
        let Work::Program(stem, _) = self.work else { return Ok(()) };
        let flags = match stem {
            scalapack::PROGRAM => scalapack::linker_flags(shell, contender.name, folder)?,
            _ => Vec::new(),
        };
        contender.compile_with(shell, &format!("bench/{stem}.c"), &contender.program(stem), &flags)
    }

    /// A program writes any file of its own in `folder`.
    fn measure(
        &self,
        contender: &Contender,
        cores: usize,
        folder: &Path,
        table: &mut Table,
    ) -> Result<()> {
        let mut command = contender.launcher(self.ranks, self.ranks > cores, self.over_tcp);
        match &self.work {
            Work::Rows(arguments) => command.arg(&contender.benchmark).args(arguments),
            Work::Program(stem, arguments) => command
                .arg(contender.program(stem))
                .args(*arguments)
                .current_dir(folder)
                .envs([scalapack::ONE_THREAD]),
            Work::Init => command.arg(&contender.benchmark).arg("init"),
            Work::True => command.arg("/bin/true"),
        };
        let run = timed::run(&mut command)?;
        if let Work::Rows(_) | Work::Program(..) = self.work {
            ensure!(!run.stdout.is_empty(), "it printed no row");
            for line in run.stdout.lines() {
                let parsed =
                    line.split_once(' ').and_then(|(row, time)| Some((row, time.parse().ok()?)));
                let (row, microseconds) = parsed.with_context(|| format!("not a row: {line}"))?;
                let prefix = if self.over_tcp { "tcp-" } else { "" };
                table.record(&format!("{prefix}{row}"), contender.name, microseconds);
            }
        } else {
            table.record(&self.to_string(), contender.name, run.took.as_secs_f64() * 1e6);
        }
        Ok(())
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let work = match &self.work {
            Work::Rows(arguments) => arguments.first().map_or("headline", String::as_str),
            Work::Program(stem, _) => stem,
            Work::Init => "init",
            Work::True => "/bin/true",
        };
        write!(
            formatter,
            "{work}, {} ranks{}",
            self.ranks,
            if self.over_tcp { ", TCP" } else { "" }
        )
    }
}
