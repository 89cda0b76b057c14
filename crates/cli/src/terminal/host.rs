//! The host's end of a terminal.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::Result;
use muster_agent::signals::{self, SignalQueue};
use muster_pool::Allocation;
use muster_tree::Link;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::{Input, Opening, Output, READ_BYTES};
use crate::job_service::{OwnPaths, settle_in};
use crate::program::Unrunnable;

/// What a program has left running could write for ever.
const MOST_LAST_READS: usize = 100;

pub fn serve(link: &mut Link) -> Result<()> {
    let opening = link.receive()?;
    let last = attend(link, opening).map_or_else(
        |error| Output::Failed(format!("{error:#}"), error.is::<Unrunnable>()),
        Output::Ended,
    );
    link.send(&last)?;
    // Keys that are still on their way are not to be taken for requests.
    while link.receive::<Input>().is_ok() {}
    Ok(())
}

fn attend(link: &mut Link, Opening { mut preparation, allocation, size }: Opening) -> Result<u8> {
    let mut lacks_folder = false;
    let _setup_shell = settle_in(link, &mut preparation, OwnPaths::default(), &mut lacks_folder)?;
    if let Some(folder) = preparation.folder.filter(|_| lacks_folder) {
        let text = format!(
            "muster: cannot enter {}, so this starts in the home folder\r\n",
            folder.display()
        );
        link.send(&Output::Screen(text.into()))?;
    }
    let program = preparation.programs.remove(0);
    let mut command = Command::new(&program.executable);
    command.args(program.arguments).envs(program.environment);
    let allocation = allocation.map(|it| serde_json::from_str::<Allocation>(&it)).transpose()?;
    let _folder = allocation.map(|it| it.furnish(&mut command)).transpose()?;
    let deaths = SignalQueue::new(&[libc::SIGCHLD])?;
    let (terminal, mut child) = start(command, size)?;

    let (mut keys, mut is_open) = (Vec::new(), true);
    loop {
        while keys.len() < READ_BYTES
            && let Some(body) = link.channel().receive_encoded()?
        {
            match muster_wire::decode(body)? {
                Input::Keys(more) => keys.extend(more),
                Input::Size(size) => resize(&terminal, size)?,
            }
        }
        let writing = if keys.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        let takes_keys = keys.len() < READ_BYTES;
        let mut interests = Vec::from_iter(link.channel().interests(takes_keys));
        interests.push(PollFd::new(&deaths, PollFlags::IN));
        interests.extend(is_open.then(|| PollFd::new(&terminal, PollFlags::IN | writing)));
        let _ = poll(&mut interests, None);
        if !interests[0].revents().is_empty() {
            link.channel().fill()?;
        }
        keys.drain(..rustix::io::write(&terminal, &keys).unwrap_or(0));
        is_open = show(&terminal, link)? != Err(Errno::IO);
        if deaths.take().is_some()
            && let Some(how) = child.try_wait()?
        {
            for _ in 0..MOST_LAST_READS {
                if show(&terminal, link)?.is_err() {
                    break;
                }
            }
            return Ok(muster_job::status::of_ended(how));
        }
    }
}

/// Sends some of what the program has written. The inner error is the terminal's.
fn show(terminal: &OwnedFd, link: &mut Link) -> Result<Result<(), Errno>> {
    let mut bytes = Vec::with_capacity(READ_BYTES);
    Ok(match rustix::io::read(terminal, rustix::buffer::spare_capacity(&mut bytes)) {
        Ok(_) => Ok(link.send(&Output::Screen(bytes))?),
        Err(errno) => Err(errno),
    })
}

/// Runs `command` as the leader of a session on a new terminal, whose other end it gives.
fn start(mut command: Command, size: (u16, u16)) -> Result<(OwnedFd, Child)> {
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    unlockpt(&terminal)?;
    rustix::fs::fcntl_setfl(&terminal, OFlags::NONBLOCK)?;
    resize(&terminal, size)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::fs::open(ptsname(&terminal, Vec::new())?, flags, Mode::empty())?;
    command.stdin(device.try_clone()?).stdout(device.try_clone()?).stderr(device);
    let take_terminal = || {
        // A daemon that was started in the background ignores some, and Ctrl-C would do nothing.
        signals::reset_all();
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(take_terminal) };
    let child = command.spawn().map_err(|cause| {
        Unrunnable(format!("cannot run {}: {cause}", command.get_program().display()))
    })?;
    Ok((terminal, child))
}

fn resize(terminal: &OwnedFd, (ws_row, ws_col): (u16, u16)) -> Result<()> {
    Ok(tcsetwinsize(terminal, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?)
}
