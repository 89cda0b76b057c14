//! `mcp`, `mcpscat`, `mcpgath` and `mprcp`. This machine stands for POE's home node and for its task 0.

use std::ffi::OsString;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use muster_classic::poe::{Command, Partition, Places, Request, first_program};
use muster_cluster::ALL;
use muster_files::{Distribution, Report, Sources};
use muster_job::Program;
use muster_pool::NO_POOL;
use muster_tree::{Settings, Tree};
use rustix::io::{FdFlags, fcntl_setfd};

use super::lookup::{Found, look_up};
use super::partition::{Reach, Site};
use super::source::{Source, read_list};
use super::{gather, note, warn};
use crate::prefix;
use crate::services::Service;
use crate::transfer::bar::Bar;
use crate::transfer::{here, summary};

pub const NAMES: [&str; 4] = ["mcp", "mcpscat", "mcpgath", "mprcp"];

/// A copy command's own arguments.
pub struct Copy<'a> {
    pub request: &'a Request,
    /// `-i`
    pub keeps_existing: bool,
    /// `-a`
    pub appends_task: bool,
    pub sources: &'a [PathBuf],
    pub target: &'a Path,
}

pub fn run(name: &str, words: &[OsString], request: &Request) -> Result<ExitCode> {
    let (allowed, usage) = match name {
        "mcp" => ("", "INFILE [OUTFILE] [POE's flags]"),
        "mcpscat" => ("i", "[-i] SOURCE... FOLDER [POE's flags]"),
        "mcpgath" => ("ai", "[-ai] SOURCE... FOLDER [POE's flags]"),
        _ => ("", "HOST_LIST FILE"),
    };
    let (flags, paths): (Vec<_>, Vec<_>) =
        words.iter().partition(|word| word.as_encoded_bytes().starts_with(b"-"));
    let letters: String = flags.iter().map(|flag| flag.to_string_lossy()[1..].to_owned()).collect();
    let paths: Vec<_> = paths.into_iter().map(PathBuf::from).collect();
    request.idle_settings().into_iter().for_each(|it| note(request, it));

    let are_known = letters.chars().all(|letter| allowed.contains(letter));
    let report = match (name, &paths[..]) {
        ("mcp", [source, target @ ..]) if are_known && target.len() < 2 => {
            copy(&Site::for_errands(Source::find(request)?, request)?, source, target.first())?
        }
        ("mprcp", [list, file]) if are_known => {
            let Places::Hosts(lines) = read_list(list)?.places else {
                bail!("host list {}: mprcp needs hosts, and not pools", list.display());
            };
            copy(&Site::new(Partition::of_lines(&lines), Reach::Login, request), file, None)?
        }
        ("mcpscat" | "mcpgath", [sources @ .., target]) if are_known && !sources.is_empty() => {
            let (keeps_existing, appends_task) = (letters.contains('i'), letters.contains('a'));
            let copy = Copy { request, keeps_existing, appends_task, sources, target };
            let site = site_of_tasks(name, request)?;
            let report =
                if name == "mcpscat" { scatter(&copy, &site)? } else { gather::run(&copy, &site)? };
            site.lease().inspect(|lease| lease.set_status((!report.succeeded()).into()));
            report
        }
        _ => bail!("usage: {name} {usage}"),
    };
    summary::tell(&summary::notes(&report));
    Ok(if report.succeeded() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Tasks whose nodes are not named have none until a pool has placed them.
fn site_of_tasks(name: &str, request: &Request) -> Result<Site> {
    let source = Source::find(request)?;
    if !matches!(&source, Source::Pool(plea) if plea.named.is_none()) {
        return Site::for_errands(source, request);
    }
    let advice = "make it a job step, or name the nodes with -hostfile";
    warn(request, format!("the pool may give {name} other nodes than it gives a job; {advice}"));
    let program = Program { executable: name.into(), ..Default::default() };
    let site = Site::for_tasks(source, request, &[program])?;
    site.save(request)?;
    Ok(site)
}

/// The copy command of a job step, if the step is one.
pub fn among(commands: &[Command]) -> Result<Option<&Command>> {
    let mut programs = commands.iter().filter_map(first_program);
    let Some((name, has_company)) = programs.find(|(name, _)| NAMES.contains(name)) else {
        return Ok(None);
    };
    ensure!(!has_company, "{name} runs once for all tasks, so give it a line of its own");
    ensure!(
        commands.iter().all(|command| *command == commands[0]),
        "{name} runs once for all tasks, so under mpmd give each task of its step the same line"
    );
    Ok(commands.first())
}

/// Becomes the command, on this machine, with the job's settings. It may need a shell first.
pub fn run_as_step(command: &Command, request: &Request, site: &Site) -> Result<u8> {
    let mut path = prefix::unpack()?.binary_dir().into_os_string();
    path.extend(std::env::var_os("PATH").into_iter().flat_map(|rest| [":".into(), rest]));
    let mut step = std::process::Command::new(&command[0]);
    step.args(&command[1..]).envs(request.settings()).env("PATH", path);
    match &site.reach {
        Reach::Here => step.env("MP_RESD", "no"),
        Reach::Login => step.env("MUSTER_POOL", NO_POOL),
        Reach::Pool(name, _) => {
            step.envs([("MP_RESD", "yes"), ("MUSTER_POOL", name), ("MUSTER_PARTITION", ALL)])
        }
    };
    // The settings alone would not lead to the same hosts again.
    let mut list = None;
    if site.lease().is_some() || request.pse.on.is_some() {
        let file = list.insert(tempfile::tempfile()?);
        file.write_all(site.list().as_bytes())?;
        fcntl_setfd(&*file, FdFlags::empty())?;
        step.env("MP_HOSTFILE", format!("/proc/self/fd/{}", file.as_raw_fd()));
        step.env("MP_PROCS", site.partition.tasks.len().to_string());
        step.env_remove("MP_NODES").env_remove("MP_TASKS_PER_NODE").env_remove("PSE_EXCLUDE");
    }
    Err(step.exec()).with_context(|| format!("cannot run {}", command[0].display()))
}

/// Logs in to the hosts. With `needs_all`, one that cannot be reached is an error at once.
pub fn reach(site: &Site, needs_all: bool) -> Result<Tree> {
    site.machines().grow(&Settings { needs_all, ..site.flags().settings()? })
}

fn send(sources: &Sources, tree: &mut Tree) -> Result<Report> {
    tree.broadcast(&Service::Files);
    Bar::at_once().during(|observer| sources.send(tree, observer))
}

fn copy(site: &Site, source: &PathBuf, target: Option<&PathBuf>) -> Result<Report> {
    let (paths, target) = (std::slice::from_ref(source), target.map(PathBuf::as_path));
    let sources = Sources::new(paths, target, &here()?, Distribution::Everywhere)?;
    send(&sources, &mut reach(site, false)?)
}

fn scatter(copy: &Copy, site: &Site) -> Result<Report> {
    let (base, Partition { hosts, tasks }) = (here()?, &site.partition);
    let sources = Sources::expanded(copy.sources, copy.target, &base)?;
    let mut shares = vec![Vec::new(); hosts.len()];
    match copy.sources {
        [one] if one.is_file() => shares.fill(vec![0]),
        _ => {
            let turns = tasks.iter().cycle().zip(0..sources.names().len());
            turns.for_each(|(&host, file)| shares[host].push(file));
        }
    }

    let folder = base.join(copy.target);
    let paths: Vec<_> = sources.names().map(|name| folder.join(name)).collect();
    let asked = paths.iter().filter(|_| copy.keeps_existing);
    let mut tree = reach(site, true)?;
    let answers = look_up(&mut tree, [&folder].into_iter().chain(asked).cloned().collect())?;
    for ((host, share), found) in hosts.iter().zip(&mut shares).zip(answers) {
        ensure!(
            found.first() == Some(&Found::Folder),
            "on {host}: there is no folder {}",
            folder.display()
        );
        let exists =
            |file: &mut usize| found.get(*file + 1).is_some_and(|it| *it != Found::Nothing);
        for file in share.extract_if(.., exists) {
            warn(copy.request, format!("on {host}: {} exists, and is kept", paths[file].display()));
        }
    }
    send(&sources.dealt(shares), &mut tree)
}
