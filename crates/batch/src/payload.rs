//! What it takes to run a job. Only its owner and the administrators may see it.

use serde::{Deserialize, Serialize};

use crate::{Plan, Text};

/// A whole job.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Submission {
    /// For the scheduler.
    pub plan: Plan,
    /// For its first node.
    pub payload: Payload,
}

/// What its steps run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Payload {
    /// The job file as it is to be run: with plain line ends, and every line of a directive a comment.
    pub script: Option<Text>,
    /// The submitter's variables, if some step copies them all.
    pub environment: Vec<(Text, Text)>,
    /// The submitter's `umask`.
    pub file_mask: u32,
    /// One for each step.
    pub commands: Vec<Command>,
    /// The words of the file's `#SBATCH` lines, which Slurm is given as they are.
    pub slurm_words: Vec<Text>,
    /// If it has this, its commands' relative paths are in a copy of the files that were sent with it.
    pub staging: Option<Staging>,
}

/// For a job whose nodes cannot see its files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Staging {
    /// The submission's token, under which the manager has the archive of its inputs.
    pub token: u64,
    /// That archive's length.
    pub archive_bytes: u64,
    /// What to keep of all that a task writes, as patterns from the top of the copy. With none, all.
    pub kept: Vec<Text>,
    /// The folder that it was submitted from, and the one that the top of the copy stands for.
    pub origin: Option<(Text, Text)>,
}

/// What one step runs. Its texts may hold [`Text::JOB`] and [`Text::INDEX`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    /// Without one, the script.
    pub program: Option<Text>,
    /// The program's, or the script's.
    pub arguments: Vec<Text>,
    /// What runs a script that has no `#!` line, in place of the user's login shell.
    pub shell: Option<Text>,
    /// Where it starts, as an absolute path unless the job has [`Staging`]. The next three may be relative to it.
    pub folder: Text,
    /// Without one it reads nothing.
    pub input: Option<Text>,
    /// Without one, a file that only `muster logs` knows.
    pub output: Option<Text>,
    /// Without one, where the output goes.
    pub error: Option<Text>,
    /// Whether it starts with [`Payload::environment`].
    pub copies_environment: bool,
    /// Variables to set on top of that, or with `None` to remove.
    pub variables: Vec<(Text, Option<Text>)>,
    /// Limits on each of its processes.
    pub limits: Vec<ProcessLimit>,
}

/// One of `setrlimit`'s. `None` is unlimited.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessLimit {
    /// `as`, `core`, `cpu`, `data`, `fsize`, `locks`, `memlock`, `nofile`, `nproc`, `rss` or `stack`.
    pub resource: String,
    /// In bytes, seconds or things.
    pub hard: Option<u64>,
    /// The same.
    pub soft: Option<u64>,
}
