//! `muster run --pty`: one program on a terminal of the first host, with the run's slots to use.

mod host;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use muster_agent::signals::{self, SignalQueue};
use muster_tree::{Event, Tree};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use serde::{Deserialize, Serialize};

use crate::hosts::Machines;
use crate::job_service::Preparation;
use crate::services::Service;
use crate::{OWN_FAILURE, TIMED_OUT};
pub use host::serve;

const CTRL_D: u8 = 4;
/// After the end of input, Ctrl-D is typed this often. One is lost if the program changes the terminal's mode.
const END_PERIOD: Duration = Duration::from_millis(200);
const READ_BYTES: usize = 64 << 10;
/// Rows and columns, for when this end has no terminal.
const USUAL_SIZE: (u16, u16) = (24, 80);

#[derive(Serialize, Deserialize)]
struct Opening {
    preparation: Preparation,
    /// The pool's nodes that runs inside it are to use, in JSON.
    allocation: Option<String>,
    size: (u16, u16),
}

#[derive(Serialize, Deserialize)]
enum Input {
    Keys(Vec<u8>),
    Size((u16, u16)),
}

#[derive(Serialize, Deserialize)]
enum Output {
    Screen(Vec<u8>),
    Ended(u8),
    /// A sentence, and whether the program is at fault.
    Failed(String, bool),
}

/// Hands every key on, for as long as it lives.
struct RawMode(Termios);

impl RawMode {
    /// `None` if the input is no terminal.
    fn enter() -> Option<RawMode> {
        let usual = tcgetattr(stdin()).ok()?;
        let mut raw = usual.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Drain, &raw).ok().map(|()| RawMode(usual))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(stdin(), OptionalActions::Drain, &self.0);
    }
}

/// Runs `preparation`'s program on the first of `machines`. Each of their ranks has `threads` slots.
pub fn run(
    machines: &Machines,
    settings: &muster_tree::Settings,
    preparation: Preparation,
    threads: u32,
) -> Result<ExitCode> {
    let lease = machines.lease();
    let allocation = lease.and_then(|lease| lease.allocation(threads));
    let allocation = allocation.as_ref().map(serde_json::to_string).transpose()?;
    let attempt = || {
        let mut tree = machines.first(1).grow(settings)?;
        tree.never_expire();
        tree.broadcast(&Service::Terminal);
        tree.broadcast(&Opening { preparation, allocation, size: size() });
        converse(&mut tree, settings.expires_at)
    };
    let outcome = attempt();
    let Some(lease) = lease else { return outcome.map(ExitCode::from) };
    lease.set_status(outcome.as_ref().map_or(OWN_FAILURE, |&status| status));
    match outcome {
        Ok(0) => Ok(ExitCode::SUCCESS),
        _ => lease.inquire().map_or(outcome.map(ExitCode::from), |reason| Err(anyhow!(reason))),
    }
}

fn converse(tree: &mut Tree, end_at: Option<Instant>) -> Result<u8> {
    let fatal = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
    let heeded = fatal.into_iter().filter(|&it| !signals::is_ignored(it)).chain([libc::SIGWINCH]);
    let signals = SignalQueue::new(&Vec::from_iter(heeded))?;
    let (raw_mode, input) = (RawMode::enter(), io::stdin());
    let (mut keys, mut type_end_at) = (vec![0; READ_BYTES], None);
    loop {
        while let Some(event) = tree.wait_for_room()? {
            match event {
                Event::Answer(_, Output::Screen(bytes)) => {
                    match io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()) {
                        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {
                            return Ok(128 + libc::SIGPIPE as u8);
                        }
                        outcome => outcome?,
                    }
                }
                Event::Answer(_, Output::Ended(status)) => return Ok(status),
                Event::Answer(host, Output::Failed(cause, is_unrunnable)) => {
                    let text = format!("on {}: {cause}", tree.name(host));
                    let unrunnable = || crate::program::Unrunnable(text.clone()).into();
                    return Err(if is_unrunnable { unrunnable() } else { anyhow!(text) });
                }
                Event::Lost(_, loss) => return Err(loss.into()),
            }
        }
        let now = Instant::now();
        if end_at.is_some_and(|time| time <= now) {
            drop(raw_mode);
            eprintln!("\nerror: the time that --timeout gave has passed");
            return Ok(TIMED_OUT);
        }
        if type_end_at.is_some_and(|time| time <= now) {
            tree.broadcast(&Input::Keys(vec![CTRL_D]));
            type_end_at = Some(now + END_PERIOD);
        }
        let left = end_at.into_iter().chain(type_end_at).min().map(|time| time - now);
        let mut interests = vec![tree.interest(), PollFd::new(&signals, PollFlags::IN)];
        interests.extend(type_end_at.is_none().then(|| PollFd::new(&input, PollFlags::IN)));
        let _ = poll(&mut interests, left.and_then(|it| Timespec::try_from(it).ok()).as_ref());
        if interests.get(2).is_some_and(|it| !it.revents().is_empty()) {
            match rustix::io::read(&input, &mut keys[..]).unwrap_or(0) {
                0 => type_end_at = Some(now),
                count => tree.broadcast(&Input::Keys(keys[..count].into())),
            }
        }
        match signals.take().map(|received| received.signal) {
            Some(libc::SIGWINCH) => tree.broadcast(&Input::Size(size())),
            Some(signal) => return Ok(128 + signal as u8),
            None => {}
        }
        tree.fill()?;
    }
}

fn size() -> (u16, u16) {
    let size = tcgetwinsize(stdin()).or_else(|_| tcgetwinsize(stdout()));
    size.map_or(USUAL_SIZE, |it| (it.ws_row, it.ws_col))
}
