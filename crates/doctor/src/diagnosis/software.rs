//! Versions, ids and optional libraries.

use super::Severity::{Note, Warning};
use super::{Check, Findings};
use crate::{Equipment, HostRecord, System, Visibility};

/// The first kernel with `pidfd_open`.
const FULLY_SERVED_KERNEL: [u32; 2] = [5, 3];

pub fn versions(host: &HostRecord, there: &System, here: &System, findings: &mut Findings) {
    if there.architecture != here.architecture {
        let problem =
            format!("it is {}, and this machine is {}", there.architecture, here.architecture);
        let mend = "give `muster run` the source file, which each host compiles for itself";
        findings.add(host, (Check::Versions, Warning), problem, mend);
    }
    if version(&there.glibc) < version(&here.glibc) {
        let problem = format!(
            "its glibc, {}, is older than this machine's {}, so programs built here may not start",
            there.glibc, here.glibc
        );
        let mend = "build on the host with the oldest glibc, or give `muster run` the source file";
        findings.add(host, (Check::Versions, Warning), problem, mend);
    }
    if version(&there.kernel) < FULLY_SERVED_KERNEL {
        let problem = "before Linux 5.3, Ctrl-Z misses processes that have left their rank's group";
        findings.add(host, (Check::Versions, Note), problem, "upgrade the kernel");
    }
}

/// The first two numbers of a version.
fn version(text: &str) -> [u32; 2] {
    let mut numbers = text.split(|letter: char| !letter.is_ascii_digit());
    [(); 2].map(|()| numbers.next().and_then(|number| number.parse().ok()).unwrap_or(0))
}

pub fn ids(host: &HostRecord, there: &System, here: &System, findings: &mut Findings) {
    let [there, here] = [there, here].map(|it| format!("{}:{}", it.user_id, it.group_id));
    if there == here {
        return;
    }
    let folders = host.folders.iter().flat_map(|folders| [folders.working_folder, folders.home]);
    let shares =
        folders.into_iter().any(|it| matches!(it, Visibility::Shared | Visibility::ReadOnly));
    let (severity, effect) = match shares {
        true => (Warning, "files in the shared folders get different owners"),
        false => (Note, "that matters once a folder is shared"),
    };
    let problem = format!("the user and group ids are {there} there and {here} here; {effect}");
    let mend =
        "as root, give the account the same ids everywhere, with `usermod -u` and `groupmod -g`";
    findings.add(host, (Check::Ids, severity), problem, mend);
}

pub fn libraries(host: &HostRecord, equipment: &Equipment, findings: &mut Findings) {
    if !equipment.libpmix {
        let problem =
            "libpmix is missing; Open MPI's programs need it, unless they bring their own";
        let mend = "install libpmix2 (Debian, Ubuntu) or pmix (Fedora, RHEL)";
        findings.add(host, (Check::Libraries, Note), problem, mend);
    }
    let install = "install libfabric1 (Debian, Ubuntu) or libfabric (Fedora, RHEL)";
    let (severity, problem, mend) = match (equipment.rdma_hardware, equipment.libfabric) {
        (true, true) => {
            (Note, "it has RDMA hardware, which TCP leaves idle", "run with `--transport ofi`")
        }
        (true, false) => {
            (Warning, "it has RDMA hardware, but no libfabric to use it with", install)
        }
        (false, false) => (Note, "libfabric is missing; only `--transport ofi` needs it", install),
        (false, true) => return,
    };
    findings.add(host, (Check::Libraries, severity), problem, mend);
}
