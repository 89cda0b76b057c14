//! `cargo xtask conformance`: other people's test suites and applications, on muster.

mod expected;
mod hdf5;
mod imb;
mod job;
mod mpi4py;
pub mod mpich;
mod rsmpi;
mod scalapack;
mod selection;
mod tally;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};
use xshell::Shell;

use self::expected::Expected;
use self::job::{Job, Subject, Transport};
use self::selection::Selection;
use self::tally::{Outcome, Tally};
use crate::workspace;

const EXPECTED: &str = "tests/conformance/expected.txt";

#[derive(clap::Parser)]
pub struct Options {
    /// Run only these, as in mpi4py, mpich/rma, mpich/coll/allred2 or 'mpich/io/i_*'
    names: Vec<String>,
    /// Run only the part that `cargo xtask test` does
    #[arg(long)]
    sample: bool,
    /// Run on these transports
    #[arg(long, value_delimiter = ',', default_value = "memory,tcp")]
    transport: Vec<Transport>,
    /// Run only the jobs of this many ranks
    #[arg(long, short = 'n')]
    ranks: Option<u32>,
    /// Leave out the tests that say they take more GiB than this
    #[arg(long, default_value_t = 7.0)]
    memory: f64,
    /// Give each job this many seconds
    #[arg(long, default_value_t = 300)]
    timeout: u32,
    /// Run this many jobs at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<NonZero<usize>>,
    /// Judge this binary, in place of the checkout's
    #[arg(long)]
    muster: Option<PathBuf>,
    /// Judge the libmpi.so.12 in this folder, in place of the one that the binary carries
    #[arg(long)]
    library: Option<PathBuf>,
    /// Keep the test programs that an older binary built
    #[arg(long)]
    no_rebuild: bool,
    /// Print every job with its time, and all that a failed one wrote
    #[arg(long, short)]
    verbose: bool,
}

impl Options {
    fn want(&self, case: &Case, transport: Transport) -> bool {
        self.transport.contains(&transport)
            && self.ranks.is_none_or(|ranks| ranks == case.ranks)
            && case.memory_gib <= self.memory
            && (!self.sample || case.sample == Some(transport))
    }
}

/// One job that a judge asks for.
struct Case {
    /// The judge, any folders and the test, with slashes between them.
    name: String,
    ranks: u32,
    /// What tells it from the test's other jobs, besides the ranks.
    variant: String,
    /// What it says that it takes.
    memory_gib: f64,
    /// The transport on which the sample runs it, if it does.
    sample: Option<Transport>,
    run: Box<Run>,
}

type Run = dyn Fn(&Job) -> Result<Checks> + Sync;

impl Case {
    fn new(name: &str, ranks: u32, run: impl Fn(&Job) -> Result<Checks> + Sync + 'static) -> Self {
        Self {
            name: name.into(),
            ranks,
            variant: String::new(),
            memory_gib: 0.0,
            sample: None,
            run: Box::new(run),
        }
    }
}

/// What a passed job says that it did, for those that hold many tests.
#[derive(Clone, Copy, Default)]
struct Checks {
    passed: u32,
    skipped: u32,
}

/// Installs what a judge needs, and lists its jobs.
type Judge = fn(&Shell) -> Result<Vec<Case>>;

const JUDGES: [(&str, Judge); 6] = [
    ("rsmpi", rsmpi::cases),
    ("scalapack", scalapack::cases),
    ("hdf5", hdf5::cases),
    ("imb", imb::cases),
    ("mpi4py", mpi4py::cases),
    ("mpich", mpich::cases),
];

/// Building it takes a minute, however few of its examples then run.
const UNSAMPLED: &str = "rsmpi";

pub fn sample(shell: &Shell) -> Result<()> {
    run(shell, &clap::Parser::parse_from(["conformance", "--sample"]))
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let expected = Expected::parse(&shell.read_file(EXPECTED)?)
        .map_err(|error| error.context(format!("cannot read {EXPECTED}")))?;
    let selection = Selection::new(&options.names);
    let is_wanted = |name| selection.reaches(name) && !(options.sample && name == UNSAMPLED);
    let mut cases = Vec::new();
    for (_, judge) in JUDGES.iter().filter(|(name, _)| is_wanted(name)) {
        cases.extend(judge(shell)?.into_iter().filter(|case| selection.holds(&case.name)));
    }
    let transports = [Transport::Memory, Transport::Tcp];
    let jobs = cases.iter().flat_map(|case| transports.map(|transport| (case, transport)));
    let (jobs, left_out): (Vec<_>, Vec<_>) = jobs.partition(|&(case, on)| options.want(case, on));
    ensure!(!jobs.is_empty(), "that selects no test; docs/conformance.md lists the judges");

    let subject = subject(shell, options)?;
    let tally = Tally::new(&expected, left_out.iter().map(|(case, _)| &*case.name).collect());
    let (jobs, tally) = (Mutex::new(jobs.into_iter()), Mutex::new(tally));
    let next = || jobs.lock().unwrap().next();
    let work = || {
        while let Some((case, transport)) = next() {
            let start = Instant::now();
            let result = Job::new(&subject, case.ranks, transport).and_then(|job| (case.run)(&job));
            let outcome = Outcome { case, transport, result, time: start.elapsed() };
            print!("{}", tally.lock().unwrap().add(outcome, options.verbose));
        }
    };
    let workers = options.jobs.map_or_else(std::thread::available_parallelism, Ok)?;
    std::thread::scope(|scope| (0..workers.get()).for_each(|_| drop(scope.spawn(work))));

    let tally = tally.into_inner().unwrap();
    print!("{}", tally.table());
    let surprises = tally.surprises(options.names.is_empty() && !options.sample);
    ensure!(surprises.is_empty(), "these differ from {EXPECTED}:\n  {}", surprises.join("\n  "));
    Ok(())
}

fn subject(shell: &Shell, options: &Options) -> Result<Subject> {
    let binary = match &options.muster {
        Some(binary) => binary.canonicalize()?,
        None => workspace::build_for_tests(shell)?,
    };
    let folder = shell.create_dir(workspace::target().join("conformance"))?;
    Ok(Subject {
        home: std::env::var_os("MUSTER_HOME").map_or_else(|| folder.join("home"), PathBuf::from),
        library: options.library.as_ref().map(|folder| folder.canonicalize()).transpose()?,
        built_since: (!options.no_rebuild).then_some(binary.metadata()?.modified()?),
        timeout_seconds: options.timeout,
        binary,
        folder,
    })
}
