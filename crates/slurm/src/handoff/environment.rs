//! The variables with which Slurm starts a step's wrapper.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use muster_batch::{Submission, Text};

use super::Submitter;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Without these a job would not find its cluster, or muster its files.
const ALWAYS_COPIED: [&str; 2] = ["SLURM_CONF", "MUSTER_HOME"];

/// As sbatch's `--export-file` takes them, which keeps them out of process lists. `folders` go
/// last on the `PATH`, so that a site's own `mpiexec` wins.
pub fn file(
    submission: &Submission,
    step: usize,
    submitter: &Submitter,
    folders: &[&Path],
) -> Vec<u8> {
    let (payload, threads) = (&submission.payload, submission.plan.steps[step].threads);
    let command = &payload.commands[step];
    let mut variables = BTreeMap::<Text, Text>::new();
    let own = [
        ("HOME", Text::from(&submitter.home)),
        ("SHELL", Text::from(&submitter.shell)),
        ("USER", Text::from(&submitter.name)),
        ("LOGNAME", Text::from(&submitter.name)),
    ];
    variables.extend(own.map(|(name, value)| (name.into(), value)));
    variables.extend(threads.map(|it| ("OMP_NUM_THREADS".into(), Text::from(&it.to_string()))));
    if command.copies_environment {
        // A job that submits the next must not pass itself off as that one.
        let is_in_job = payload.environment.iter().any(|(name, _)| name.0 == b"SLURM_JOB_ID");
        let is_stale = |Text(name): &Text| {
            ["LOADL", "MUSTER_JOB_", "MUSTER_ARRAY_"]
                .iter()
                .any(|it| name.starts_with(it.as_bytes()))
                || (is_in_job && name.starts_with(b"SLURM"))
        };
        variables.extend(payload.environment.iter().filter(|it| !is_stale(&it.0)).cloned());
    }
    for name in ALWAYS_COPIED {
        variables.extend(std::env::var_os(name).map(|it| (name.into(), Text(it.into_vec()))));
    }
    let mut path = vec![variables.remove(&"PATH".into()).unwrap_or(SYSTEM_PATH.into()).0];
    path.extend(folders.iter().map(|folder| Text::from(folder).0));
    variables.insert("PATH".into(), Text(path.join(&b':')));
    for (name, value) in &command.variables {
        // The wrapper sets those that hold the job's number.
        match value.as_ref().filter(|value| !value.0.contains(&0)) {
            Some(value) => variables.insert(name.clone(), value.clone()),
            None => variables.remove(name),
        };
    }
    let entry = |(name, value): (Text, Text)| [&name.0[..], b"=", &value.0, b"\0"].concat();
    variables.into_iter().flat_map(entry).collect()
}
