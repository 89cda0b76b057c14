//! Which variables follow a job to another host, and what they become there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// An environment.
pub type Variables = BTreeMap<OsString, OsString>;

/// Names a further variable, such as `MP_CHILD`, in which each rank is to find its number.
pub const RANK_ALIAS_VARIABLE: &str = "MUSTER_RANK_ALIAS";

/// Holds the id of the pool's job that a process is part of.
pub const JOB_VARIABLE: &str = "MUSTER_JOB_ID";

/// These describe a machine, an account or a session.
const OWN_NAMES: [&str; 32] = [
    "_",
    "DISPLAY",
    "GPU_DEVICE_ORDINAL",
    "HOME",
    "HOST",
    "HOSTNAME",
    "HOSTTYPE",
    "KRB5CCNAME",
    "LOGNAME",
    "MACHTYPE",
    "MAIL",
    "MUSTER_HOME",
    JOB_VARIABLE,
    "OLDPWD",
    "OSTYPE",
    "PWD",
    "SESSION_MANAGER",
    "SHELL",
    "SHLVL",
    "STY",
    "TEMP",
    "TMP",
    "TMPDIR",
    "TMUX",
    "TMUX_PANE",
    "USER",
    "USERNAME",
    "WAYLAND_DISPLAY",
    "WINDOWID",
    "XAUTHORITY",
    "ZE_AFFINITY_MASK",
    "GPG_TTY",
];
const OWN_PREFIXES: [&str; 7] = ["DBUS_", "SLURM_", "SLURMD_", "SRUN_", "SSH_", "SUDO_", "XDG_"];
const OWN_SUFFIX: &str = "_VISIBLE_DEVICES";

/// Whether each host keeps its own value of a variable, or its lack of one.
pub fn belongs_to_one_machine(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    OWN_NAMES.contains(&&*name)
        || OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.ends_with(OWN_SUFFIX)
}

/// A host's variables with the job's on top. The host's `PATH` is searched after the job's.
///
/// On a host that `is_foreign`, the job's folders hold programs and libraries for another processor.
/// So there its own come first.
pub fn overlay(mut own: Variables, mut job: Variables, is_foreign: bool) -> Variables {
    let names: &[&str] = if is_foreign { &["PATH", "LD_LIBRARY_PATH"] } else { &["PATH"] };
    for name in names.iter().map(OsStr::new) {
        let own_list = own.get_mut(name).filter(|list| !list.is_empty());
        let (Some(first), Some(second)) = (job.get_mut(name), own_list) else { continue };
        if is_foreign {
            std::mem::swap(first, second);
        }
        for folder in std::env::split_paths(second).filter(|_| !second.is_empty()) {
            if !std::env::split_paths(first).any(|listed| listed == folder) {
                first.extend([OsStr::new(":"), folder.as_os_str()]);
            }
        }
    }
    own.extend(job);
    own
}

/// Does to `job` what a command did to a shell's variables, which were `before` and are `after`.
///
/// The shell's start-up files may have replaced a list such as `PATH`. What the command put around
/// their value goes around the job's.
pub fn apply_changes(job: &mut Variables, before: &Variables, after: Variables) {
    job.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
    for (name, value) in after {
        let old = before.get(&name);
        if old == Some(&value) || ["_", "OLDPWD", "PWD", "SHLVL"].iter().any(|own| name == *own) {
            continue;
        }
        let grown =
            old.zip(job.get(&name)).and_then(|(old, jobs)| replace_entries(&value, old, jobs));
        job.insert(name, grown.unwrap_or(value));
    }
}

/// The colon-separated `list` with `new` in the place of the entries `old`, if it has them in a row.
fn replace_entries(list: &OsStr, old: &OsStr, new: &OsStr) -> Option<OsString> {
    let [mut entries, old] =
        [list, old].map(|it| it.as_bytes().split(|&byte| byte == b':').collect::<Vec<_>>());
    let start = entries.windows(old.len()).position(|window| window == old)?;
    entries.splice(start..start + old.len(), [new.as_bytes()]);
    Some(OsString::from_vec(entries.join(&b':')))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(text: &str) -> Variables {
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn the_jobs_path_comes_first_and_the_hosts_is_kept() {
        let own = variables("PATH=/usr/bin:/host/bin A=own B=own");
        let merged = overlay(own, variables("PATH=/job/bin:/usr/bin A=job"), false);
        assert_eq!(merged, variables("PATH=/job/bin:/usr/bin:/host/bin A=job B=own"));
    }

    #[test]
    fn a_host_of_another_architecture_searches_its_own_folders_first() {
        let own = variables("PATH=/host/bin:/bin LD_LIBRARY_PATH=/host/lib");
        let merged = overlay(own, variables("PATH=/job/bin:/bin LD_LIBRARY_PATH=lib"), true);
        assert_eq!(merged, variables("PATH=/host/bin:/bin:/job/bin LD_LIBRARY_PATH=/host/lib:lib"));
    }

    #[test]
    fn only_what_the_command_changed_reaches_the_job() {
        let mut job = variables("PATH=/job A=job B=job C=job");
        let before = variables("PATH=/profile:/bin A=profile B=job C=job PS1=$");
        let after = variables("PATH=/conda:/profile:/bin A=profile B=new D=new PS1=$");
        apply_changes(&mut job, &before, after);
        assert_eq!(job, variables("PATH=/conda:/job A=job B=new D=new"));
    }
}
