//! Follows a wrapper and all that it starts, until one of them executes the rank's program.

use std::ffi::c_void;
use std::io;

use anyhow::{Context, Result, bail};
use muster_agent::signals::SignalQueue;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process};

/// The program's process, stopped before its first instruction, or `None` if SIGINT comes first.
///
/// The tracer is a thread, whose end lets all others go. An `exec` ends it too.
pub fn until_program(rank: Pid) -> Result<Option<Pid>> {
    let signals = SignalQueue::new(&[libc::SIGINT, libc::SIGTERM])?;
    let (reader, writer) = io::pipe()?;
    let tracer = std::thread::spawn(move || {
        let _closed_at_the_end = writer;
        trace(rank)
    });
    let _ = poll(
        &mut [PollFd::new(&signals, PollFlags::IN), PollFd::new(&reader, PollFlags::IN)],
        None,
    );
    match signals.take().map(|received| received.signal) {
        Some(libc::SIGINT) => Ok(None),
        Some(_) => bail!("the debugger has left"),
        None => tracer.join().ok().context("cannot follow the rank's script")?.map(Some),
    }
}

fn trace(rank: Pid) -> Result<Pid> {
    let events = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACEEXEC;
    request(libc::PTRACE_SEIZE, rank, events).context("cannot follow the rank's script")?;
    kill_process(rank, Signal::CONT)?;
    loop {
        let mut status = 0;
        // SAFETY: the call writes one integer.
        let process = unsafe { libc::waitpid(-1, &mut status, libc::__WALL) };
        let process =
            Pid::from_raw(process.max(0)).filter(|&it| it != rank || libc::WIFSTOPPED(status));
        let process = process.context(super::NO_PROGRAM)?;
        let signal = match status >> 16 {
            libc::PTRACE_EVENT_EXEC if super::is_program(process, rank) => {
                kill_process(process, Signal::STOP)?;
                return Ok(request(libc::PTRACE_DETACH, process, 0).map(|()| process)?);
            }
            0 => libc::WSTOPSIG(status),
            _ => 0,
        };
        // It fails for one that has ended.
        let _ = request(libc::PTRACE_CONT, process, signal);
    }
}

fn request(request: libc::c_uint, process: Pid, data: libc::c_int) -> io::Result<()> {
    let (none, data) = (std::ptr::null_mut::<c_void>(), libc::c_long::from(data));
    // SAFETY: no request that is made here takes an address.
    match unsafe { libc::ptrace(request, process.as_raw_pid(), none, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
