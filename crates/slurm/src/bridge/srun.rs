//! The srun process: its streams, and its end.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;
use rustix::process::{Pid, Signal, kill_process};

use crate::medium::{self, Line};
use crate::request::Request;

const READ_BYTES: usize = 64 << 10;

/// What srun says of `--cpu-bind=none` on a cluster that never binds.
const ABOUT_BINDING: &[u8] = b"lacks support for cpu binding";

/// How long tasks get to end once their input has. A node that is lost never does.
const TASKS_PATIENCE: Duration = Duration::from_secs(1);
/// How long srun gets to tell Slurm that all tasks have ended, so that the step counts as completed.
const ACCOUNTING_PATIENCE: Duration = Duration::from_secs(10);
/// How long it gets to cancel a step.
const CANCELLING_PATIENCE: Duration = Duration::from_millis(500);

/// Dropping it ends the step.
pub struct Srun {
    child: Child,
    pub input: Option<OwnedFd>,
    /// `None` once it has closed.
    output: Option<ChildStdout>,
    unread: Vec<u8>,
    /// The tasks that have named their node, and have not said that they ended.
    running: BTreeSet<u32>,
    has_begun: bool,
    complaints: Option<JoinHandle<()>>,
    muted: Arc<Muted>,
}

/// Whose lines on standard error are no longer shown.
#[derive(Default)]
struct Muted {
    slurm: AtomicBool,
    tasks: AtomicBool,
}

impl Srun {
    pub fn start(request: &Request) -> io::Result<Srun> {
        let mut command = Command::new("srun");
        command.args(&request.arguments).env_clear().envs(request.environment.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        muster_tree::detach(&mut command);
        let mut child = command.spawn().map_err(|error| {
            io::Error::other(format!(
                "this is a Slurm allocation, but srun cannot be started: {error}\n  \
                 put it on the PATH, or give --local to run on this machine alone"
            ))
        })?;
        let (input, output) = (child.stdin.take().map(OwnedFd::from), child.stdout.take());
        input.iter().try_for_each(|input| ioctl_fionbio(input, true))?;
        output.iter().try_for_each(|output| ioctl_fionbio(output, true))?;
        let muted = Arc::new(Muted::default());
        let (errors, muting) = (child.stderr.take(), Arc::clone(&muted));
        let complaints = errors.map(|errors| std::thread::spawn(move || pass_on(errors, &muting)));
        let (unread, running) = (Vec::new(), BTreeSet::new());
        Ok(Srun { child, input, output, unread, running, has_begun: false, complaints, muted })
    }

    /// For when the tasks run muster, whose errors reach the user through the tree.
    pub fn mute_tasks(&self) {
        self.muted.tasks.store(true, Ordering::Relaxed);
    }

    /// What to wait for before calling [`hear`](Self::hear), or `None` if srun has ended.
    pub fn interest(&self) -> Option<PollFd<'_>> {
        self.output.as_ref().map(|output| PollFd::new(output, PollFlags::IN))
    }

    /// Reads some of the tasks' lines, without waiting.
    pub fn hear(&mut self) -> Vec<(u32, Line)> {
        let mut bytes = [0; READ_BYTES];
        match self.output.as_mut().map(|output| output.read(&mut bytes)) {
            Some(Ok(count @ 1..)) => self.unread.extend(&bytes[..count]),
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => self.output = None,
        }
        let end = self.unread.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1);
        // No line of a task's is that long.
        let end = end.unwrap_or(if self.unread.len() > READ_BYTES { self.unread.len() } else { 0 });
        let whole: Vec<_> = self.unread.drain(..end).collect();
        let labelled = whole.split(|&byte| byte == b'\n').filter_map(medium::unlabel);
        let lines: Vec<_> =
            labelled.filter_map(|(task, text)| Some((task, medium::read_line(text)?))).collect();
        for (task, line) in &lines {
            match line {
                Line::Said(words) if words == "ended" => drop(self.running.remove(task)),
                Line::Said(_) => self.has_begun |= self.running.insert(*task),
                _ => {}
            }
        }
        lines
    }

    /// Drops its output until it has ended or `is_done` holds, but for no longer than `patience`.
    fn drain(&mut self, patience: Duration, is_done: impl Fn(&Srun) -> bool) {
        let deadline = Instant::now() + patience;
        while let Some(interest) =
            self.interest().filter(|_| !is_done(self) && Instant::now() < deadline)
        {
            wait(&mut [interest], Some(deadline));
            self.hear();
        }
    }
}

impl Drop for Srun {
    fn drop(&mut self) {
        self.input = None;
        self.drain(TASKS_PATIENCE, |srun| srun.running.is_empty());
        if self.has_begun && self.running.is_empty() {
            self.drain(ACCOUNTING_PATIENCE, |_| false);
        }
        if self.output.is_some() {
            // What it says of being cancelled would bury the reason.
            self.muted.slurm.store(true, Ordering::Relaxed);
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            self.drain(CANCELLING_PATIENCE, |_| false);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
        if self.output.is_none() {
            let _ = self.complaints.take().map(JoinHandle::join);
        }
    }
}

/// Shows what Slurm has to say, such as that the time limit was reached, and why a task cannot start.
fn pass_on(errors: ChildStderr, muted: &Muted) {
    for line in BufReader::new(errors).split(b'\n').map_while(Result::ok) {
        let text = medium::unlabel(&line).map_or(&line[..], |(_, text)| text);
        let is_slurms = text.len() == line.len() || text.starts_with(b"slurm");
        let is_muted = if is_slurms { &muted.slurm } else { &muted.tasks }.load(Ordering::Relaxed);
        let is_noise =
            text.is_empty() || text.ends_with(ABOUT_BINDING) || medium::read_line(text).is_some();
        if !is_muted && !is_noise {
            let _ = io::stderr().write_all(&[text, b"\n"].concat());
        }
    }
}

/// Waits for one of `interests`. Every caller looks at what is ready, and comes back if nothing is.
pub fn wait(interests: &mut [PollFd], deadline: Option<Instant>) {
    let left = deadline.map(|time| time.saturating_duration_since(Instant::now()));
    let _ = poll(interests, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
}
