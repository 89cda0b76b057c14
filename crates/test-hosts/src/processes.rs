//! The processes of a host, as the machine's `/proc` shows them.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// A living process.
#[derive(Clone, Debug)]
pub struct Process {
    /// Its id on the machine. On its host it has another.
    pub id: u32,
    /// Its parent's id on the machine.
    pub parent: u32,
    /// The kernel's short name for it, such as `muster` or `sshd`.
    pub name: String,
    /// Its arguments, with blanks between.
    pub command: String,
}

impl Process {
    /// The process with that id, unless it has ended.
    pub fn with_id(id: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (name, rest) = status.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        let arguments = fs::read(format!("/proc/{id}/cmdline")).ok()?;
        let command = String::from_utf8_lossy(&arguments).replace('\0', " ").trim_end().to_owned();
        Some(Self { id, parent: fields.next()?.parse().ok()?, name: name.into(), command })
    }

    /// Sends it a signal, if it is still there.
    pub fn signal(&self, signal: Signal) {
        let _ = Pid::from_raw(self.id as i32).map(|id| kill_process(id, signal));
    }
}

fn ids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").expect("/proc is mounted");
    entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The others in the namespace whose first process is `init`.
pub(crate) fn beside(init: u32) -> Vec<Process> {
    let namespace = |id: u32| fs::read_link(format!("/proc/{id}/ns/pid")).ok();
    let Some(wanted) = namespace(init) else { return Vec::new() };
    let inside = ids().filter(|id| *id != init && namespace(*id).as_ref() == Some(&wanted));
    inside.filter_map(Process::with_id).collect()
}

/// The program that a command from [`Host::command`](crate::Host::command) runs.
///
/// The child that was started is only its way in, which passes on its status but no signals.
#[track_caller]
pub fn process_behind(child: &std::process::Child) -> Process {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let found = ids().filter_map(Process::with_id).find(|found| found.parent == child.id());
        match found {
            Some(process) => return process,
            None => assert!(Instant::now() < deadline, "the command is not running"),
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
