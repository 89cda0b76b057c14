//! Runs Slurm's own commands.

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use super::{Error, Result};

/// How the variables start that these commands read as flags. Those of sbatch are the user's choice.
const HIDDEN_FLAGS: [&str; 5] = ["SACCT_", "SCANCEL_", "SCONTROL_", "SINFO_", "SQUEUE_"];

/// Returns what it printed.
pub fn run(
    program: &'static str,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<String> {
    Ok(run_with_remarks(program, arguments)?.0)
}

/// Also returns the lines of its standard error.
pub fn run_with_remarks(
    program: &'static str,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<(String, Vec<String>)> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).env("SLURM_TIME_FORMAT", "%s");
    for (name, _) in std::env::vars_os() {
        if HIDDEN_FLAGS.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    let output = command.output().map_err(|cause| Error::Start { program, cause })?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let bare = |line: &str| {
        let line = line.trim_start_matches(program).trim_start_matches(": ");
        line.trim_start_matches("error: ").replace(char::is_control, " ")
    };
    let remarks = Vec::from_iter(errors.lines().filter(|line| !line.is_empty()).map(bare));
    // scancel ends well even when it was refused.
    let was_refused = program == "scancel" && errors.contains("denied");
    if !output.status.success() || was_refused {
        let words = if remarks.is_empty() { output.status.to_string() } else { remarks.join("; ") };
        return Err(Error::Failed { program, words });
    }
    Ok((String::from_utf8_lossy(&output.stdout).into_owned(), remarks))
}

/// Fit to be a folder's name.
pub fn cluster_name() -> Result<String> {
    let settings = run("scontrol", ["show", "config"])?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    match pairs.find(|(key, _)| key.trim() == "ClusterName") {
        Some((_, name)) => Ok(name.trim().replace('/', "_")),
        None => Err(Error::Failed { program: "scontrol", words: "it names no cluster".into() }),
    }
}

pub fn partitions() -> Result<Vec<String>> {
    Ok(run("sinfo", ["--noheader", "--format=%R"])?.lines().map(String::from).collect())
}
