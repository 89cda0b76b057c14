//! What a rank asks for when it spawns a job, and where that job's ranks go.

mod seating;
mod soft;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Host, Program, parse_host_list};
pub use seating::{Seat, Seating, seat};
pub use soft::Soft;

/// A rank of a run. The job that the user started has the number 0, and spawned ones count on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RankId {
    /// The number of its job.
    pub job: u32,
    /// Its rank in that job.
    pub rank: u32,
}

/// Shows `3` for a rank of the first job, and `1.3` for one of a spawned job.
impl fmt::Display for RankId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.job {
            0 => write!(formatter, "{}", self.rank),
            job => write!(formatter, "{job}.{}", self.rank),
        }
    }
}

/// How many processes a run has room for, which is `MPI_UNIVERSE_SIZE`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Universe {
    /// This many.
    Exactly(u32),
    /// As many as the machine has CPUs, and at least this many.
    Cpus(u32),
}

/// One program of a job to spawn.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wish {
    /// Its variables are only those that the caller adds.
    pub program: Program,
    /// Where its file is.
    pub lookup: Lookup,
    /// The hosts that it is to run on, or none for any.
    pub hosts: Vec<Host>,
    /// The smaller numbers of ranks that would do.
    pub soft: Option<Soft>,
}

/// How a host finds a spawned program.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lookup {
    /// The caller's working folder. A relative one starts from the run's.
    pub caller_folder: OsString,
    /// Folders to look in first, parted by colons.
    pub search_path: Option<OsString>,
    /// Which program of the first job it is, if any. Hosts keep their copies at different paths.
    pub first_program: Option<u32>,
    /// For a PVM task's child, the folder that holds the parent's file. PVM's own folders are then searched too.
    pub beside_task: Option<OsString>,
}

impl Wish {
    /// Applies the keys of an `MPI_Info`, and passes over those that it does not know.
    pub fn new(
        mut program: Program,
        caller_folder: &OsStr,
        info: &[(String, String)],
    ) -> Result<Wish, String> {
        let mut wish = Wish::default();
        wish.lookup.caller_folder = caller_folder.to_owned();
        program.folder = Some(caller_folder.to_owned()).filter(|folder| !folder.is_empty());
        for (key, value) in info {
            let wrong = |reason: &dyn fmt::Display| format!("info key `{key}`: {reason}");
            match key.as_str() {
                "host" => wish.hosts = parse_host_list(value).map_err(|error| wrong(&error))?,
                "wdir" => program.folder = Some(Path::new(caller_folder).join(value).into()),
                "path" => wish.lookup.search_path = Some(value.into()),
                "soft" => wish.soft = Some(value.parse().map_err(|error| wrong(&error))?),
                "env" => {
                    for line in value.lines().filter(|line| !line.trim().is_empty()) {
                        let pair = line.split_once('=').filter(|(name, _)| !name.is_empty());
                        let (name, value) =
                            pair.ok_or_else(|| wrong(&"expected NAME=VALUE on each line"))?;
                        program.environment.push((name.into(), value.into()));
                    }
                }
                _ => {}
            }
        }
        Ok(Wish { program, ..wish })
    }
}

#[cfg(test)]
mod tests;
