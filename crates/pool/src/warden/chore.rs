//! A command that a warden waits for before or after a task, while it holds the task's slots.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

const PATIENCE: Duration = Duration::from_secs(60);

/// An error is words that follow the chore's name.
pub fn run(command: &mut Command) -> Result<(), String> {
    // SAFETY: it makes one system call.
    unsafe {
        command.pre_exec(|| {
            muster_agent::signals::unblock_all();
            Ok(())
        })
    };
    command.process_group(0).stdin(Stdio::null());
    let (mut child, started) =
        (command.spawn().map_err(|it| format!("cannot be run: {it}"))?, Instant::now());
    loop {
        match child.try_wait().map_err(|cause| format!("was lost: {cause}"))? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(format!("failed, with {status}")),
            None if started.elapsed() > PATIENCE => {
                let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
                return Err(format!("did not finish in {} s", PATIENCE.as_secs()));
            }
            None => std::thread::sleep((started.elapsed() / 10).max(Duration::from_micros(200))),
        }
    }
}
