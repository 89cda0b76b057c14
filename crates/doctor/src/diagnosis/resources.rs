//! Folders, room and limits.

use super::Severity::{Error, Note, Warning};
use super::{Check, Findings};
use crate::folders::{MUSTERS_OWN, SHARED_MEMORY, TEMPORARY};
use crate::{HostRecord, Limits, Scratch, Visibility, Vitals, Way};

const MIB: u64 = 1 << 20;

/// With less, a few ranks of another MPI or one shipped program fill a folder.
const ENOUGH_FREE_BYTES: u64 = 256 * MIB;

/// The kernel's own defaults, below which programs break that run elsewhere.
const USUAL_OPEN_FILES: u64 = 1024;
const USUAL_OPEN_FILES_HARD: u64 = 4096;
const USUAL_STACK_BYTES: u64 = 8 * MIB;

/// Threads count too, and each rank may start one for every processor.
const ENOUGH_PROCESSES: u64 = 1024;

pub fn working_folder(host: &HostRecord, path: &str, findings: &mut Findings) {
    let share_or_ship = "mount it there at the same path, or send what a job needs with `--ship` \
        or `--ship-dir` and fetch its results with `muster gather`";
    let (severity, problem, mend) = match host.folders.map(|folders| folders.working_folder) {
        None | Some(Visibility::Shared) => return,
        Some(Visibility::Missing) => (Warning, "does not exist there, or is closed", share_or_ship),
        Some(Visibility::Separate) => {
            (Warning, "is another folder there, not this one", share_or_ship)
        }
        Some(Visibility::ReadOnly) => (
            Warning,
            "is shared, but cannot be written there",
            "mount it for writing, and check its owner against the ids there",
        ),
        Some(Visibility::Unknown) => (
            Note,
            "cannot be written here, so no mark could show whether it is shared",
            "run `muster doctor` in a folder that you can write to",
        ),
    };
    findings.add(
        host,
        (Check::Folders, severity),
        format!("the working folder {path} {problem}"),
        mend,
    );
}

pub fn scratch(host: &HostRecord, folder: &Scratch, findings: &mut Findings) {
    let (severity, purpose, mend) = match folder.purpose.as_str() {
        TEMPORARY => (Warning, "temporary files", "make room, or set TMPDIR to another folder"),
        SHARED_MEMORY => (
            Warning,
            "other MPIs' shared memory",
            "as root, `mount -o remount,rw,size=50% /dev/shm`; for a container, pass --shm-size",
        ),
        _ => (
            Error,
            "muster's own files",
            "set MUSTER_HOME there to a folder that has room and can run programs",
        ),
    };
    let (severity, problem) = match &folder.write_error {
        Some(error) => (severity, format!("cannot be written: {error}")),
        None if folder.purpose == MUSTERS_OWN && !folder.runs_programs => {
            (severity, "is mounted noexec".to_owned())
        }
        None if folder.free_bytes < ENOUGH_FREE_BYTES => {
            (Warning, format!("has only {} MiB free", folder.free_bytes / MIB))
        }
        None => return,
    };
    let problem = format!("{}, the folder for {purpose}, {problem}", folder.path);
    findings.add(host, (Check::Scratch, severity), problem, mend);
}

pub fn limits(
    host: &HostRecord,
    vitals: &Vitals,
    here: &Limits,
    way: Way,
    findings: &mut Findings,
) {
    let limits = &vitals.system.limits;
    let mut warn = |problem: String, setting: &str| {
        let mut mend = format!("as root, add `USER {setting}` to /etc/security/limits.conf there");
        if way == Way::Pool {
            mend += ",\nor raise the limit in the node daemon's systemd unit; then start that daemon anew";
        }
        findings.add(host, (Check::Limits, Warning), problem, mend);
    };
    let below = |limit: Option<u64>, enough| limit.filter(|&limit| limit < enough);

    let files = below(limits.open_files, USUAL_OPEN_FILES);
    if let Some(count) = files.or(below(limits.open_files_hard, USUAL_OPEN_FILES_HARD)) {
        let problem =
            format!("a process may open only {count} files (ulimit -n), too few for a large job");
        warn(problem, "- nofile 65536");
    }
    if let Some(count) = below(limits.processes, ENOUGH_PROCESSES) {
        warn(
            format!("the user may run only {count} processes and threads (ulimit -u)"),
            "- nproc 65536",
        );
    }
    if let Some(bytes) = limits.locked_memory_bytes.filter(|_| vitals.equipment.rdma_hardware) {
        let problem = format!(
            "RDMA locks its buffers, but only {} KiB may be locked (ulimit -l)",
            bytes >> 10
        );
        warn(problem, "- memlock unlimited");
    }
    let wanted = here.stack_bytes.unwrap_or(u64::MAX).max(USUAL_STACK_BYTES);
    if let Some(bytes) = below(limits.stack_bytes, wanted) {
        let setting =
            if wanted == u64::MAX { "unlimited".to_owned() } else { (wanted >> 10).to_string() };
        let than =
            if Some(wanted) == here.stack_bytes.or(Some(u64::MAX)) { "here" } else { "usual" };
        let problem = format!(
            "the stack has {} KiB (ulimit -s), less than {than}, so large local arrays may crash",
            bytes >> 10
        );
        warn(problem, &format!("- stack {setting}"));
    }
}
