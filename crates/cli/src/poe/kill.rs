//! `poekill`: ends the tasks of a program on this host.
//!
//! A name alone never selects a process. It must be the caller's, and descend from an agent of the
//! caller's that has the same `MUSTER_HOME`. It is pinned before that is checked, and signalled
//! through the pin, so an id that has passed to another process is harmless.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use muster_agent::{AGENT_NAME, KEEPER_NAME, all_processes, parent_of};
use muster_classic::poe::Request;
use muster_job::Program;
use muster_prefix::OWN_BINARY;
use muster_tree::Link;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{
    Pid, PidfdFlags, Resource, Rlimit, Signal, getpid, getrlimit, getuid, pidfd_open,
    pidfd_send_signal, setrlimit,
};

use super::copies::reach;
use super::partition::Site;
use crate::services::Service;

pub const NAME: &str = "poekill";

/// The first argument of the binary when it is a task of `poe poekill`.
pub const TASK_WORD: &str = "--poekill-task";

/// From SIGTERM to SIGKILL, as for any job.
const GRACE: Duration = Duration::from_secs(2);

/// The kernel cuts a process's name to this.
const NAME_BYTES: usize = 15;

/// With any of POE's flags it runs on the partition's hosts, and otherwise on this one.
pub fn run(mut request: Request, arguments: &[OsString]) -> Result<ExitCode> {
    let name = program_name(&request.words)?;
    if request.words != arguments {
        request.words.insert(0, NAME.into());
        return super::run::run(request);
    }
    if end_here(name)? == 0 {
        bail!(
            "no muster job of yours runs {} on this host\n  \
             to reach other hosts, add the job's -procs and -hostfile",
            name.display()
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// Lets `poe poekill` run on hosts that have no prefix, where each agent's own binary does the work.
pub fn substitute(program: &mut Program) {
    if program.executable == NAME {
        program.executable = OWN_BINARY.into();
        program.arguments.insert(0, TASK_WORD.into());
    }
}

/// Finding nothing is no failure here: the job ends everywhere as soon as one host has killed a task.
pub fn run_as_task(arguments: &[OsString]) -> Result<ExitCode> {
    if std::env::var_os("MUSTER_LOCAL_RANK").is_none_or(|rank| rank == "0") {
        end_here(program_name(arguments)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Visits a pool's nodes, since the job that is to be ended may have all their slots.
pub fn run_on_nodes(site: &Site, arguments: &[OsString]) -> Result<ExitCode> {
    let (name, mut tree) = (program_name(arguments)?, reach(site, true)?);
    tree.broadcast(&Service::Kill);
    tree.broadcast(&name.to_owned());
    for (count, host) in tree.gather()?.into_iter().zip(&site.partition.hosts) {
        report(count, name, &host.name);
    }
    Ok(ExitCode::SUCCESS)
}

/// A visited node's side.
pub fn serve(link: &mut Link) -> Result<()> {
    let name: OsString = link.receive()?;
    Ok(link.send(&(end_tasks(&name)? as u64))?)
}

fn end_here(name: &OsStr) -> Result<usize> {
    let count = end_tasks(name)?;
    report(count as u64, name, &rustix::system::uname().nodename().to_string_lossy());
    Ok(count)
}

fn report(count: u64, name: &OsStr, host: &str) {
    if count > 0 {
        let noun = if count == 1 { "process" } else { "processes" };
        println!("ended {count} {noun} of {} on {host}", name.display());
    }
}

fn program_name(words: &[OsString]) -> Result<&OsStr> {
    let name =
        Path::new(words.first().filter(|_| words.len() == 1).map_or(OsStr::new(""), |it| it));
    let name = name.file_name().filter(|name| !name.as_bytes().starts_with(b"-"));
    name.context("usage: poekill PROGRAM [POE's flags]")
}

/// Returns how many processes it has ended.
fn end_tasks(name: &OsStr) -> Result<usize> {
    // Each process takes a descriptor.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let own_task = task_of(getpid());
    let is_wanted = |process: Pid| {
        let task = runs(process, name).then(|| task_of(process))??;
        (Some(task) != own_task).then_some(task)
    };
    let mut pins = HashMap::new();
    for process in all_processes() {
        let Some(task) = is_wanted(process) else { continue };
        // A script that has started the program goes too, or the job would carry on.
        match [process, task].map(|it| pidfd_open(it, PidfdFlags::empty())) {
            [Ok(own), Ok(tasks)] if is_wanted(process) == Some(task) => {
                pins.extend([(process, own), (task, tasks)]);
            }
            [Err(error), _] | [_, Err(error)] if error != Errno::SRCH => {
                bail!("cannot take hold of a process, which needs Linux 5.3: {error}")
            }
            _ => {}
        }
    }
    let pins: Vec<_> = pins.into_values().collect();
    terminate(&pins);
    Ok(pins.len())
}

fn terminate(pins: &[OwnedFd]) {
    // A signal fails only for a process that has ended.
    pins.iter().for_each(|pin| _ = pidfd_send_signal(pin, Signal::TERM));
    let deadline = Instant::now() + GRACE;
    for pin in pins {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
        if poll(&mut [PollFd::new(pin, PollFlags::IN)], Some(&left.unwrap_or_default())) != Ok(1) {
            let _ = pidfd_send_signal(pin, Signal::KILL);
        }
    }
}

/// Whether the process goes by this name, as a program or as a script.
fn runs(process: Pid, name: &OsStr) -> bool {
    let words = record(process, "cmdline");
    let mut words = words.split(|byte| *byte == 0).map(|word| Path::new(OsStr::from_bytes(word)));
    let (first, mut others) = (words.next(), words.take(2));
    let is_name = |word: &Path| word.file_name() == Some(name);
    let short_name = &name.as_bytes()[..name.len().min(NAME_BYTES)];
    first.is_some_and(is_name) || (is_called(process, short_name) && others.any(is_name))
}

/// The process that an agent of the caller's has started, and that is or has led to `process`.
fn task_of(mut process: Pid) -> Option<Pid> {
    if is_agent(process) || is_called(process, KEEPER_NAME.to_bytes()) {
        return None;
    }
    loop {
        let parent = parent_of(process).filter(|_| is_the_callers(process))?;
        if is_agent(parent) {
            return (is_the_callers(parent) && home_of(parent)? == home_of(getpid())?)
                .then_some(process);
        }
        process = parent;
    }
}

/// An agent is a fork of its keeper.
fn is_agent(process: Pid) -> bool {
    let binary = |process| fs::read_link(path(process, "exe")).ok();
    is_called(process, AGENT_NAME.to_bytes())
        && parent_of(process).is_some_and(|keeper| {
            is_called(keeper, KEEPER_NAME.to_bytes()) && binary(keeper) == binary(process)
        })
}

fn is_called(process: Pid, name: &[u8]) -> bool {
    record(process, "comm").strip_suffix(b"\n") == Some(name)
}

/// By its real user, so that root too ends only its own jobs.
fn is_the_callers(process: Pid) -> bool {
    let status = String::from_utf8_lossy(&record(process, "status")).into_owned();
    let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"));
    ids.and_then(|ids| ids.split_whitespace().next()?.parse().ok()) == Some(getuid().as_raw())
}

/// Its `MUSTER_HOME`, or else the `HOME` that decides in its place, if that can be told.
fn home_of(process: Pid) -> Option<PathBuf> {
    let variables = fs::read(path(process, "environ")).ok().filter(|all| !all.is_empty());
    let variables = variables.or_else(|| (process == getpid()).then(Vec::new))?;
    let value = |start: &[u8]| {
        let found = variables.split(|byte| *byte == 0).find_map(|it| it.strip_prefix(start));
        found.filter(|value| !value.is_empty())
    };
    let home = value(b"MUSTER_HOME=").or_else(|| value(b"HOME="));
    let Some(home) = home else { return Some(PathBuf::new()) };
    Some(fs::read_link(path(process, "cwd")).ok()?.join(OsStr::from_bytes(home)))
}

/// It is empty if the process has gone.
fn record(process: Pid, name: &str) -> Vec<u8> {
    fs::read(path(process, name)).unwrap_or_default()
}

fn path(process: Pid, name: &str) -> String {
    format!("/proc/{}/{name}", process.as_raw_pid())
}
