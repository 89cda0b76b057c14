//! IBM's Parallel Operating Environment: its settings, host lists, command files and compilers' flags.

mod commands;
mod compilers;
mod host_list;
mod job;
mod manual;
mod partition;
mod pooling;
mod request;
mod table;
mod values;

pub use commands::{Command, Order, first_program, parse_orders};
pub use compilers::{Dialect, Translation, Wrapper};
use host_list::Sharing;
pub use host_list::{HostList, Places};
pub(crate) use job::is_old_adapter;
pub use manual::{help, tables};
pub use partition::{Counts, Partition};
pub use pooling::Batch;
pub use request::Request;
pub use table::DEFAULT_HOST_LIST;

use crate::{TextError, lines_of};

/// Each task finds its number in it.
pub const CHILD_VARIABLE: &str = "MP_CHILD";

/// The value of `MP_INFOLEVEL` from which on something is told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    Warning = 1,
    Information = 2,
    Detail = 3,
}

/// Something to tell a user who wants to hear it.
#[derive(Debug, PartialEq, Eq)]
pub struct Note(pub Level, pub String);

/// What is wrong with a request.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{0} lacks a value; if it is meant for the program, see MP_FENCE in `poe -h`")]
    NoValue(String),
    #[error("{0}; if it is meant for the program, see MP_FENCE in `poe -h`")]
    Pse(String),
    #[error("{name} cannot be {value:?}; it takes {expected}")]
    Value { name: String, value: String, expected: String },
    #[error("{variable} names task {task}, but the last task is {last}")]
    NoSuchTask { variable: &'static str, task: u32, last: u32 },
    #[error("{0}")]
    Counts(String),
    #[error("{tasks} tasks need a line each, and it has {lines}; repeat a host to give it more")]
    TooFewLines { lines: usize, tasks: usize },
    #[error("{nodes} nodes are asked for, and it has {hosts}")]
    TooFewNodes { hosts: usize, nodes: usize },
    #[error("it names no host")]
    NoHosts,
    #[error("line {0}: {1}")]
    Line(usize, String),
    #[error("{flag} cannot be followed: {reason}")]
    CompilerFlag { flag: String, reason: &'static str },
    #[error(transparent)]
    Text(#[from] TextError),
    #[error(transparent)]
    Job(#[from] muster_job::Error),
}

/// The numbered lines that are not comments.
fn statements(bytes: &[u8]) -> Result<Vec<(usize, String)>, Error> {
    let mut lines = lines_of(bytes)?;
    lines.retain(|(_, line)| !line.starts_with(['!', '#']));
    Ok(lines)
}

#[cfg(test)]
mod tests;
