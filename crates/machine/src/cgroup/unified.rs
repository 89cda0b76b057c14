//! Takes over the daemon's cgroup of version 2.
//!
//! A cgroup whose children have limits on memory may hold no process, so the daemon moves down:
//!
//! ```text
//! the delegated cgroup
//! ├── muster-daemon          the daemon and the wardens
//! │   └── muster-NODE@JOB    a job with no limit on memory, as a threaded cgroup
//! └── muster-NODE@JOB        a job with one
//! ```

use std::io;
use std::path::{Path, PathBuf};

use super::Controller;
use crate::kernel_files::{folders_in, read, write};

/// The daemon's cgroup. A systemd unit can start it there, with `DelegateSubgroup=`.
pub const LEAF: &str = "muster-daemon";

const PROCESSES: &str = "cgroup.procs";
const PASSED_DOWN: &str = "cgroup.subtree_control";

const ASK_SYSTEMD: &str = "start the node daemon in a systemd unit or scope with Delegate=yes";

/// Readies the cgroup `own` to have children under `controller`, and gives the delegated cgroup.
///
/// The error is a sentence for the user.
pub fn claim(root: &Path, own: &Path, controller: Controller) -> Result<PathBuf, String> {
    let top = own.parent().filter(|_| own.ends_with(LEAF)).unwrap_or(own);
    let (shown, name) = (top.display(), controller.name());
    if !is_ours(root, top) {
        return Err(format!("the cgroup {shown} is not muster's alone; {ASK_SYSTEMD}"));
    }
    // Devices are filtered by a program, and need no controller.
    let needs_controller = controller != Controller::Devices;
    if needs_controller && !lists(&top.join("cgroup.controllers"), name) {
        return Err(format!(
            "the {name} controller does not reach the cgroup {shown}; add it to Delegate= of the \
             node daemon's unit, and in a personal pool to that of user@.service"
        ));
    }
    let prepare = || {
        let leaf = top.join(LEAF);
        std::fs::create_dir_all(&leaf)?;
        move_all(top, &leaf)?;
        if needs_controller {
            write(top.join(PASSED_DOWN), format!("+{name}"))?;
        }
        if controller == Controller::Cpuset {
            write(leaf.join(PASSED_DOWN), "+cpuset")?;
        }
        io::Result::Ok(top.to_owned())
    };
    prepare().map_err(|error| format!("cannot divide the cgroup {shown}: {error}; {ASK_SYSTEMD}"))
}

/// Undoes [`claim`], unless a job or another daemon still relies on it.
pub fn release(top: &Path) -> io::Result<()> {
    let leaf = top.join(LEAF);
    let is_alone = read(leaf.join(PROCESSES)).lines().all(is_this_process);
    if is_alone && folders_in(top).chain(folders_in(&leaf)).eq([leaf.clone()]) {
        for file in [leaf.join(PASSED_DOWN), top.join(PASSED_DOWN)] {
            for name in ["cpuset", "memory"].into_iter().filter(|name| lists(&file, name)) {
                write(&file, format!("-{name}"))?;
            }
        }
        move_all(&leaf, top)?;
        std::fs::remove_dir(leaf)?;
    }
    Ok(())
}

/// Whether it holds only muster's processes. A login's never counts, though the login has ended.
fn is_ours(root: &Path, folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_login = name.starts_with("session-") && name.ends_with(".scope");
    let is_musters = |process: &str| {
        is_this_process(process)
            || read(root.join(format!("proc/{process}/comm"))).starts_with("muster")
    };
    !is_login && read(folder.join(PROCESSES)).lines().all(is_musters)
}

fn is_this_process(process: &str) -> bool {
    process.parse() == Ok(std::process::id())
}

fn lists(file: &Path, name: &str) -> bool {
    read(file).split_whitespace().any(|listed| listed == name)
}

fn move_all(from: &Path, to: &Path) -> io::Result<()> {
    for process in read(from.join(PROCESSES)).lines() {
        match write(to.join(PROCESSES), process) {
            Err(error) if error.raw_os_error() != Some(libc::ESRCH) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel_files::tree;

    fn unit(name: &str, processes: &str) -> tempfile::TempDir {
        let file = |file| format!("{name}/{file}");
        tree(&[
            ("proc/1/comm".to_owned(), "bash\n"),
            (file("cgroup.controllers"), "cpu memory pids\n"),
            (file("cgroup.procs"), processes),
            (file("cgroup.subtree_control"), ""),
            (file("muster-daemon/cgroup.procs"), ""),
        ])
    }

    #[test]
    fn a_daemon_alone_moves_down_and_finds_its_way_back_from_there() {
        let own_id = std::process::id().to_string();
        let root = unit("a.service", &own_id);
        let top = root.path().join("a.service");
        for own in [top.clone(), top.join(LEAF)] {
            assert_eq!(claim(root.path(), &own, Controller::Memory).as_ref(), Ok(&top));
        }
        assert_eq!(read(top.join("muster-daemon/cgroup.procs")), own_id);
        assert_eq!(read(top.join(PASSED_DOWN)), "+memory");
        let refusal = claim(root.path(), &top, Controller::Cpuset).unwrap_err();
        assert!(refusal.starts_with("the cpuset controller does not reach"), "{refusal}");
    }

    #[test]
    fn a_login_or_a_cgroup_with_strangers_is_left_alone() {
        // A process of another namespace is listed as 0.
        for (name, processes) in [("session-4.scope", ""), ("box", "1\n"), ("box", "0\n")] {
            let root = unit(name, processes);
            let top = root.path().join(name);
            let refusal = claim(root.path(), &top, Controller::Memory).unwrap_err();
            assert!(refusal.contains("is not muster's alone"), "{refusal}");
            assert_eq!(read(top.join(PASSED_DOWN)), "");
        }
    }
}
