//! The folder and the variables that a batch task's script starts with.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use muster_batch::{Layout, SLURM_VARIABLES, Text, is_for_slurm};
use muster_job::{JOB_VARIABLE, belongs_to_one_machine};
use muster_machine::Account;
use muster_sched::Dispatch;
use tempfile::TempDir;

use super::launchers;
use crate::allocation::{ALLOCATION_FILE, Allocation, FOLDER_VARIABLE, REMOTE_SHELL};
use crate::home;

/// The commands that must be of the node's own release, whatever the job's `PATH` has.
const OWN_COMMANDS: [&str; 3] = ["muster", "poe", REMOTE_SHELL];
/// LoadLeveler too leaves out a longer list, which would not fit in a variable.
const MAX_LISTED_RANKS: usize = 1024;
/// What LoadLeveler's last release has in `LOADL_ACTIVE`.
const LOADLEVELER_VERSION: &str = "5.1.0.0";

/// It becomes the user's only when it is complete, so root never writes where they could interfere.
pub fn make_folder(
    dispatch: &Dispatch,
    allocation: &Allocation,
    scratch: &Path,
    account: Option<&Account>,
) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    let prefix = format!("muster-job-{}-", dispatch.id);
    let folder =
        builder.prefix(&prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(scratch)?;
    let path = |name: &str| folder.path().join(name);
    fs::write(path("hosts"), String::from_iter(allocation.hosts().flat_map(|host| [host, "\n"])))?;
    home::write_passing(&path(ALLOCATION_FILE), allocation).map_err(io::Error::other)?;
    dispatch.script.iter().try_for_each(|script| fs::write(path("script"), &script.0))?;
    launchers::write_host_files(allocation, folder.path())?;
    fs::create_dir(path("bin"))?;
    let binary = std::env::current_exe()?;
    OWN_COMMANDS.iter().try_for_each(|name| symlink(&binary, path("bin").join(name)))?;
    if let Some(Account { uid, gid, .. }) = account {
        let entries = fs::read_dir(folder.path())?.flatten().map(|entry| entry.path());
        entries
            .chain([folder.path().into()])
            .try_for_each(|it| lchown(it, Some(*uid), Some(*gid)))?;
    }
    Ok(folder)
}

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
    let given = command
        .get_envs()
        .find(|(name, _)| *name == "PATH")
        .and_then(|(_, it)| it.map(OsString::from));
    let mut path = OsString::from(folder.join("bin"));
    path.extend([":".into(), given.or(std::env::var_os("PATH")).unwrap_or("/usr/bin:/bin".into())]);
    command.env("PATH", path).env("PWD", fill(&dispatch.command.folder));
    command.env(JOB_VARIABLE, dispatch.id.to_string()).env(FOLDER_VARIABLE, folder);
    command.envs(dispatch.id.index.map(|index| ("MUSTER_ARRAY_INDEX", index.to_string())));
    let threads = dispatch
        .step
        .threads
        .filter(|_| !command.get_envs().any(|(name, _)| name == "OMP_NUM_THREADS"));
    command.envs(threads.map(|count| ("OMP_NUM_THREADS", count.to_string())));
    launchers::set_variables(command, folder);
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
        ("_HOSTFILE", folder.join("hosts").into()),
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
