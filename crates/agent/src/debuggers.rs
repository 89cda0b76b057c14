//! A gdb for each rank that is being debugged. What they say means nothing to the agent.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use muster_job::{RankId, RankSet};
use muster_wire::{Assignment, GdbNews, GdbOrder, MAX_GDB_INPUT_BYTES, Report};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, shutdown};
use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::ranks::Ranks;
use crate::{RankNumbers, Uplink, descendants};

/// The first argument of a copy of this binary that is to find a rank's program, and become its gdb.
///
/// The rank's process id follows, then [`HELD_WORD`] or nothing, the host's name, and gdb's.
pub const GDB_WORD: &str = "--rank-gdb";
/// Says that the rank is stopped before its first instruction.
pub const HELD_WORD: &str = "held";

const READ_BYTES: usize = 64 << 10;
/// No gdb is listened to while the controller is this far behind.
const MAX_BACKLOG_BYTES: usize = 1 << 20;

struct Gdb {
    rank: u32,
    process: Pid,
    socket: UnixStream,
    is_dismissed: bool,
}

pub struct Debuggers {
    numbers: RankNumbers,
    host_name: String,
    /// The ranks that are to have a gdb, and its name.
    wish: Option<(RankSet, OsString)>,
    /// The wish has been met for the ranks before this index.
    served_count: usize,
    /// The ranks from this index on are held at their start.
    first_held: usize,
    gdbs: Vec<Gdb>,
}

impl Debuggers {
    pub fn new(assignment: &Assignment, numbers: RankNumbers) -> Debuggers {
        let are_held = assignment.programs.iter().any(|program| program.is_debugged);
        Debuggers {
            first_held: if are_held { 0 } else { numbers.len() },
            numbers,
            host_name: assignment.host_names.get(assignment.host).cloned().unwrap_or_default(),
            wish: None,
            served_count: 0,
            gdbs: Vec::new(),
        }
    }

    pub fn obey(&mut self, order: GdbOrder) {
        match order {
            GdbOrder::Attach(ranks, name) => {
                (self.wish, self.served_count) = (Some((ranks, name)), 0)
            }
            GdbOrder::Say(ranks, lines) => self.among(&ranks).for_each(|gdb| gdb.tell(&lines)),
            GdbOrder::Break(ranks) => {
                self.among(&ranks).for_each(|gdb| signal(gdb.process, Signal::INT))
            }
            GdbOrder::Halt(targets) => self.signal_targets(&targets, Signal::STOP),
            GdbOrder::Wake(targets) => self.signal_targets(&targets, Signal::CONT),
            GdbOrder::Detach => self.dismiss(),
        }
    }

    /// Has every gdb take its breakpoints out and leave.
    pub fn dismiss(&mut self) {
        self.wish = Some(Default::default());
        for gdb in self.gdbs.iter_mut().filter(|gdb| !gdb.is_dismissed) {
            gdb.is_dismissed = true;
            signal(gdb.process, Signal::TERM);
        }
    }

    /// Nobody learns of a rank's death while its gdb has not.
    pub fn kill(&self) {
        self.gdbs.iter().for_each(|gdb| signal(gdb.process, Signal::KILL));
    }

    /// Starts the gdbs that are wanted, for the ranks that have started.
    pub fn start_some(&mut self, ranks: &Ranks, uplink: &mut Uplink) {
        let Some((wanted, name)) = &self.wish else { return };
        // One that is leaving still has its rank, and wakes all when it has left.
        if self.gdbs.iter().any(|gdb| gdb.is_dismissed) {
            return;
        }
        while self.served_count < ranks.started_count() {
            let (index, rank) = (self.served_count, self.numbers[self.served_count]);
            let is_held = index >= self.first_held;
            let process = ranks.process(index);
            if wanted.contains(RankId { job: 0, rank }) {
                let started = process.ok_or_else(|| "has ended".to_owned()).and_then(|process| {
                    Gdb::start(rank, process, is_held, &self.host_name, name)
                        .map_err(|cause| format!("cannot start gdb: {cause}"))
                });
                match started {
                    Ok(gdb) => self.gdbs.push(gdb),
                    Err(reason) => uplink.send(&Report::Gdb(GdbNews::Lacks(rank, reason))),
                }
            } else if let Some(process) = process.filter(|_| is_held) {
                signal(process, Signal::CONT);
            }
            self.served_count += 1;
            self.first_held = self.first_held.max(self.served_count);
        }
    }

    pub fn interests(&self, uplink: &Uplink) -> impl Iterator<Item = PollFd<'_>> {
        let count = if uplink.backlog_bytes() < MAX_BACKLOG_BYTES { self.gdbs.len() } else { 0 };
        self.gdbs[..count].iter().map(|gdb| PollFd::new(&gdb.socket, PollFlags::IN))
    }

    /// Passes on some of what each gdb has written.
    pub fn relay(&mut self, uplink: &mut Uplink) {
        if uplink.backlog_bytes() >= MAX_BACKLOG_BYTES {
            return;
        }
        let mut any_left = false;
        self.gdbs.retain(|gdb| {
            let mut bytes = Vec::with_capacity(READ_BYTES);
            let outcome = recv(&gdb.socket, spare_capacity(&mut bytes), RecvFlags::DONTWAIT);
            if matches!(outcome, Err(Errno::AGAIN | Errno::INTR)) {
                return true;
            }
            let has_ended = bytes.is_empty();
            any_left |= has_ended && gdb.is_dismissed;
            if !gdb.is_dismissed {
                uplink.send(&Report::Gdb(GdbNews::Said(gdb.rank, bytes)));
            } else if has_ended {
                uplink.send(&Report::Gdb(GdbNews::Left(gdb.rank)));
            }
            !has_ended
        });
        if any_left && self.gdbs.is_empty() {
            // A stop that was meant for gdb may still be on its way.
            descendants::signal_all(Signal::CONT);
        }
    }

    fn among(&self, ranks: &RankSet) -> impl Iterator<Item = &Gdb> {
        self.gdbs
            .iter()
            .filter(|gdb| !gdb.is_dismissed && ranks.contains(RankId { job: 0, rank: gdb.rank }))
    }

    fn signal_targets(&self, targets: &[(u32, u32)], which: Signal) {
        let own = targets.iter().filter(|(rank, _)| self.gdbs.iter().any(|it| it.rank == *rank));
        let processes = own.filter_map(|&(_, process)| Pid::from_raw(process.try_into().ok()?));
        processes.for_each(|process| signal(process, which));
    }
}

impl Gdb {
    fn start(rank: u32, target: Pid, is_held: bool, host: &str, name: &OsStr) -> io::Result<Gdb> {
        let (socket, far) = UnixStream::pair()?;
        let far = OwnedFd::from(far);
        let mut command = Command::new("/proc/self/exe");
        command.arg0("muster").args([GDB_WORD, &target.as_raw_pid().to_string()]);
        command.args([if is_held { HELD_WORD } else { "" }, host]).arg(name).process_group(0);
        // The agent collects it, with the orphans.
        let child = command.stdin(far.try_clone()?).stdout(far.try_clone()?).stderr(far).spawn()?;
        Ok(Gdb { rank, process: Pid::from_child(&child), socket, is_dismissed: false })
    }

    /// A gdb that cannot be told all of it ends, as its input does.
    fn tell(&self, lines: &str) {
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let fits = lines.len() <= MAX_GDB_INPUT_BYTES;
        if !fits || send(&self.socket, lines.as_bytes(), flags) != Ok(lines.len()) {
            let _ = shutdown(&self.socket, Shutdown::Write);
        }
    }
}

/// Does nothing unless `process` is one of the job's.
fn signal(process: Pid, signal: Signal) {
    let parent = |&process: &Pid| descendants::parent_of(process);
    if std::iter::successors(parent(&process), parent).any(|ancestor| ancestor == getpid()) {
        let _ = kill_process(process, signal);
    }
}
