//! The variables that a batch task's script starts with.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use muster_batch::{Layout, SLURM_VARIABLES, Text, is_for_slurm};
use muster_job::{JOB_VARIABLE, belongs_to_one_machine};
use muster_sched::Dispatch;

use crate::allocation::{Allocation, lead_to};

/// LoadLeveler too leaves out a longer list, which would not fit in a variable.
const MAX_LISTED_RANKS: usize = 1024;
/// What LoadLeveler's last release has in `LOADL_ACTIVE`.
const LOADLEVELER_VERSION: &str = "5.1.0.0";

/// Adds the job's variables to those that `command` has of its node and its user.
pub fn set_variables(
    command: &mut Command,
    dispatch: &Dispatch,
    allocation: &Allocation,
    folder: &Path,
) {
    let fill = |text: &Text| text.filled(dispatch.id);
    let copied =
        dispatch.environment.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()));
    let is_of_a_job = |name: &[u8]| {
        [&b"LOADL"[..], b"MUSTER_JOB_", b"MUSTER_ARRAY_"].iter().any(|it| name.starts_with(it))
    };
    command.envs(copied.filter(|(name, _)| {
        !belongs_to_one_machine(name) && !is_of_a_job(name.as_encoded_bytes())
    }));
    for (name, value) in &dispatch.command.variables {
        match value {
            Some(value) => command.env(name.as_os_str(), fill(value)),
            None => command.env_remove(name.as_os_str()),
        };
    }
    lead_to(command, folder);
    command.env("PWD", fill(&dispatch.command.folder)).env(JOB_VARIABLE, dispatch.id.to_string());
    command.envs(dispatch.id.index.map(|index| ("MUSTER_ARRAY_INDEX", index.to_string())));
    let threads = dispatch
        .step
        .threads
        .filter(|_| !command.get_envs().any(|(name, _)| name == "OMP_NUM_THREADS"));
    command.envs(threads.map(|count| ("OMP_NUM_THREADS", count.to_string())));
    command.envs(loadleveler_variables(dispatch, allocation, folder));
    if dispatch.script.as_ref().is_some_and(|script| is_for_slurm(&script.0)) {
        command.envs(slurm_variables(dispatch, allocation));
    }
}

/// Those of [`SLURM_VARIABLES`] that apply.
fn slurm_variables(
    dispatch: &Dispatch,
    allocation: &Allocation,
) -> impl Iterator<Item = (&'static str, OsString)> {
    let Dispatch { id, task, step, command, .. } = dispatch;
    let values: [Option<OsString>; SLURM_VARIABLES.len()] = [
        id.index.map(|_| id.job.to_string().into()),
        id.index.map(|index| index.to_string().into()),
        step.threads.map(|count| count.to_string().into()),
        Some((&task.name).into()),
        Some(allocation.hosts().count().to_string().into()),
        Some(command.folder.filled(*id)),
    ];
    SLURM_VARIABLES.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?)))
}

fn loadleveler_variables(
    dispatch: &Dispatch,
    allocation: &Allocation,
    folder: &Path,
) -> Vec<(String, OsString)> {
    let Dispatch { id, task, step, command, .. } = dispatch;
    let fill = |text: &Text| text.filled(*id);
    let stream = |path: Option<&Text>| path.map_or("/dev/null".into(), fill);
    let (hosts, number) = (Vec::from_iter(allocation.hosts()), id.step.or(id.index).unwrap_or(0));
    let arguments = Vec::from_iter(command.arguments.iter().map(fill)).join(" ".as_ref());
    let host = dispatch.origin.split('.').next().unwrap_or_default();
    let kind = if step.layout == Layout::Serial { "SERIAL" } else { "PARALLEL" };
    let mut variables: Vec<(&str, OsString)> = vec![
        ("BATCH", "yes".into()),
        ("_ACTIVE", LOADLEVELER_VERSION.into()),
        ("_JOB_NAME", (&task.name).into()),
        ("_PID", std::process::id().to_string().into()),
        ("_TOTAL_TASKS", hosts.len().to_string().into()),
        ("_STEP_ID", format!("{host}.{}.{number}", id.job).into()),
        ("_STEP_NAME", (&task.step_name).into()),
        ("_STEP_NUMBER", number.to_string().into()),
        ("_STEP_CLASS", (&task.class).into()),
        ("_STEP_OWNER", (&dispatch.user).into()),
        ("_STEP_GROUP", step.group.as_deref().unwrap_or("No_Group").into()),
        ("_STEP_ACCT", task.account.as_deref().unwrap_or_default().into()),
        ("_STEP_TYPE", kind.into()),
        (
            "_STEP_COMMAND",
            command
                .program
                .as_ref()
                .map_or_else(|| PathBuf::into_os_string(folder.join("script")), fill),
        ),
        ("_STEP_ARGS", arguments),
        ("_STEP_IN", stream(command.input.as_ref())),
        ("_STEP_OUT", stream(command.output.as_ref())),
        ("_STEP_ERR", stream(command.error.as_ref().or(command.output.as_ref()))),
        ("_STEP_INITDIR", fill(&command.folder)),
        ("_STEP_NICE", "0".into()),
    ];
    variables.extend(
        (hosts.len() <= MAX_LISTED_RANKS).then(|| ("_PROCESSOR_LIST", hosts.join(" ").into())),
    );
    variables.into_iter().map(|(name, value)| (format!("LOADL{name}"), value)).collect()
}
