//! Gives each job step a process of its own, since a launch keeps its process's signals, input and folder.

use std::io;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use muster_agent::signals::{self, SignalQueue};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, kill_process, set_parent_process_death_signal,
    waitpid,
};

const ENDING: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
const OTHERS: [i32; 3] = [libc::SIGUSR1, libc::SIGUSR2, libc::SIGCHLD];

/// Which of the two processes this is.
pub enum Side {
    /// The new one, which is to run the step and exit.
    Step,
    /// The old one, once that has ended.
    After(Ending),
}

/// How a step has ended.
#[derive(Default)]
pub struct Ending {
    pub status: u8,
    /// Whether this process got a signal meanwhile that would have ended it.
    pub was_interrupted: bool,
    /// Whether the step has died of Ctrl-C, as this process should once it has tidied up.
    pub died_of_interrupt: bool,
}

/// # Safety
///
/// The process must have no other thread.
pub unsafe fn fork() -> io::Result<Side> {
    let (parent, mut usual_mask) = (getpid(), MaybeUninit::uninit());
    // SAFETY: the first call only fills in the mask. The default action runs no code of ours; were
    // the signal ignored, a step would leave no status.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), usual_mask.as_mut_ptr());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    let queue = SignalQueue::new(&[&ENDING[..], &OTHERS].concat())?;
    // SAFETY: the caller vouches that no lock can be held in the copy.
    let side = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        child => Pid::from_raw(child).map_or_else(|| follow(parent), |it| attend(it, &queue))?,
    };
    // SAFETY: the mask was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, usual_mask.as_ptr(), null_mut()) };
    Ok(side)
}

fn follow(parent: Pid) -> io::Result<Side> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if getppid() == Some(parent) { Ok(Side::Step) } else { Err(io::ErrorKind::BrokenPipe.into()) }
}

/// Passes signals on until the step has ended. Those of a terminal reach it directly.
fn attend(step: Pid, queue: &SignalQueue) -> io::Result<Side> {
    let mut was_interrupted = false;
    loop {
        retry_on_intr(|| poll(&mut [PollFd::new(queue, PollFlags::IN)], None))?;
        while let Some(received) = queue.take() {
            let number = received.signal;
            was_interrupted |= ENDING.contains(&number) && !signals::is_ignored(number);
            if number != libc::SIGCHLD && !received.from_terminal {
                Signal::from_named_raw(number).map_or(Ok(()), |it| kill_process(step, it))?;
            }
        }
        let Some((_, ending)) = waitpid(Some(step), WaitOptions::NOHANG)? else { continue };
        let died_of_interrupt = ending.terminating_signal() == Some(libc::SIGINT);
        let status = ending.exit_status().or(ending.terminating_signal().map(|it| 128 + it));
        let status = status.unwrap_or(1) as u8;
        return Ok(Side::After(Ending { status, was_interrupted, died_of_interrupt }));
    }
}
