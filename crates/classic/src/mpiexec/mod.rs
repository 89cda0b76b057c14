//! `mpiexec` and `mpirun`, as the standard, MPICH, Open MPI and LAM define them.
//!
//! [`parse`] reads a command line and the files that it names, and a [`Pool`] then deals the ranks
//! out. A flag that would change what runs, or where, is obeyed or refused.

mod dealing;
mod flags;
mod mapping;
mod pooling;
mod reading;
mod rota;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use muster_job::{JobSpec, Listing, Program, Soft};
use regex_lite::Regex;

use crate::lam::Location;
pub use dealing::{Deal, Pool};
pub(crate) use flags::login_problem;
use mapping::Mapping;
pub use pooling::{Group, Room};
pub use reading::{looks_like_schema, parse};

/// What a command line depends on, beyond its words.
pub trait Surroundings {
    /// The name of the command.
    fn name(&self) -> &str;
    /// Whether `lamboot` has recorded a set of nodes.
    fn is_booted(&self) -> bool;
    /// The value of a variable.
    fn variable(&self, name: &OsStr) -> Option<OsString>;
    /// A file's bytes, or why they cannot be read.
    fn read(&self, file: &Path) -> Result<Vec<u8>, String>;
    /// The application schema that `word` names, if it is one and not a program.
    fn find_schema(&self, word: &OsStr) -> Option<PathBuf>;
}

/// What a command line asks for.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Request {
    Job(Box<Command>),
    Help,
    Version,
}

/// A job whose ranks are yet to be counted and placed.
#[derive(Debug, Default)]
pub struct Command {
    /// Its programs are in `parts`.
    pub spec: JobSpec,
    /// In the order of their ranks.
    pub parts: Vec<Part>,
    /// The hosts of the whole job, if it names any.
    pub hosts: Option<Listing>,
    /// Whether the hosts are those that `lamboot` would take.
    pub boots: bool,
    /// How hosts are reached.
    pub launcher: Launcher,
    /// The value of `-mpi`.
    pub mpi: Option<String>,
    /// `MPI_UNIVERSE_SIZE`.
    pub universe_size: Option<u32>,
    /// Whether to say where the ranks go.
    pub is_verbose: bool,
    /// Whether standard error goes where standard output does.
    pub merges_outputs: bool,
    /// Flags that ask for a report which muster does not make.
    pub unanswered: Vec<String>,
    /// Why it cannot be obeyed if a host has to be reached with ssh.
    pub login_problem: Option<String>,
    mapping: Mapping,
}

/// One program, and where it may run.
#[derive(Debug, Clone, Default)]
pub struct Part {
    /// Its `rank_count` is not set.
    pub program: Program,
    /// The only variables that follow it to other hosts, unless all do.
    pub followers: Option<Vec<OsString>>,
    /// Whether its own `-envall` overrides what the job says of `followers`.
    takes_all_variables: bool,
    count: Option<u32>,
    soft: Option<Soft>,
    hosts: Option<Rc<Listing>>,
    architecture: Option<Regex>,
    locations: Vec<Location>,
    /// The node from which the program is sent to the others.
    source: Option<Location>,
    /// The values of `-x`, whose commas mean one thing to LAM and another to Open MPI.
    exports: Vec<OsString>,
}

/// How hosts are reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Launcher {
    /// Through srun inside an allocation, and otherwise through ssh.
    #[default]
    Usual,
    /// Always through ssh.
    Ssh,
    /// Not at all: their ranks run on this machine.
    Fork,
}

impl Command {
    /// Whether the number of ranks owes nothing to the hosts.
    pub fn size_is_given(&self) -> bool {
        self.parts.iter().all(|part| part.count.is_some())
    }

    /// Whether every program names hosts of its own.
    pub fn names_all_hosts(&self) -> bool {
        self.parts.iter().all(|part| part.hosts.is_some())
    }

    /// Whether [`Pool::deal`] needs to know what kind of machine each host is.
    pub fn needs_platforms(&self) -> bool {
        self.parts.iter().any(|part| part.architecture.is_some())
    }

    /// How many ranks each host takes, if that replaces its slots.
    pub fn per_host(&self) -> Option<u32> {
        self.mapping.per_host
    }

    /// Whether some host has to be recognised as this machine.
    pub fn needs_own_node(&self) -> bool {
        let is_located = |part: &Part| !part.locations.is_empty() || part.source.is_some();
        self.mapping.skips_this_machine || self.parts.iter().any(is_located)
    }
}

#[cfg(test)]
mod tests;
