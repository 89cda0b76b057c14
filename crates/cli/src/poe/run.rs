//! `poe`.

use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, stdin};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};
use muster_classic::poe::{Command, Level, Note, Request};
use muster_job::{Conventions, Program};
use muster_network::{NETWORK_VARIABLE, Selection, local_addresses};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::orders::Orders;
use super::partition::{Reach, Site};
use super::source::Source;
use super::steps::{self, Ending, Side};
use super::{copies, inform, kill, note, warn};
use crate::launch::Launch;
use crate::recording::RecordFlags;
use crate::transfer::summary::tell;
use crate::{debug, shell};

/// What all steps of a job have in common.
struct Job {
    request: Request,
    site: Site,
    network: Option<Selection>,
    folder: Option<PathBuf>,
}

pub fn run(mut request: Request) -> Result<ExitCode> {
    // The variables of the job that is to be ended may still be set, and are not meant for this one.
    if request.words.first().is_some_and(|first| first == kill::NAME) {
        request.keep_only_hosts();
    }
    if let Some((first, rest)) = request.words.split_first() {
        let name = first.to_string_lossy();
        ensure!(!name.starts_with('-'), "poe has no flag {name}; see `poe -h`");
        // They were parallel programs, and here they reach the hosts by themselves.
        if copies::NAMES.contains(&&*name) {
            return copies::run(&name, rest, &request);
        }
    }
    request.idle_settings().into_iter().for_each(|it| note(&request, it));
    let source = Source::find(&request)?;
    if let (Source::Pool(_), [first, rest @ ..]) = (&source, &request.words[..])
        && first == kill::NAME
    {
        return kill::run_on_nodes(&Site::for_errands(source, &request)?, rest);
    }
    let job = Job::prepare(request, source)?;
    let (request, partition) = (&job.request, &job.site.partition);
    let mut named = (!request.words.is_empty()).then(|| vec![request.words.clone()]);
    let is_overruled = request.is("MP_PGMMODEL", "mpmd") && request.get("MP_CMDFILE").is_some();
    if named.take_if(|_| is_overruled).is_some() {
        let program = request.words[0].display();
        warn(request, format!("under mpmd the command file runs, in the place of {program}"));
    }
    // A file or a pipe on a named program's standard input holds its data, and not commands.
    let has_orders =
        named.is_none() || request.get("MP_CMDFILE").is_some() || stdin().is_terminal();
    if request.is("MP_NEWJOB", "yes") && has_orders {
        ensure!(!request.pse.debugs, "the debugger takes one job step; set MP_NEWJOB to no");
        let ending = job.run_steps(named, Orders::open(request, partition)?)?;
        return Ok(job.conclude(ending));
    }
    if let Some(commands) = named {
        return job.run_alone(&commands);
    }
    let mut orders = Orders::open(request, partition)?;
    let commands = orders.first_step()?;
    if let unused @ 1.. = orders.unused_count() {
        let advice = "see -procs, -pgmmodel and -newjob";
        warn(request, format!("{unused} of the command file's commands will not run; {advice}"));
    }
    job.run_alone(&commands)
}

/// What a pool is told that the job runs. It gets its nodes before its commands are read.
fn headline(request: &Request) -> Program {
    let has_orders = request.is("MP_NEWJOB", "yes") || request.is("MP_PGMMODEL", "mpmd");
    let (executable, arguments) = match &request.words[..] {
        [first, rest @ ..] if !has_orders => (first.clone(), rest.to_vec()),
        words => {
            let file = request.get("MP_CMDFILE").map(|file| ["-cmdfile".into(), file.to_owned()]);
            ("poe".into(), words.iter().cloned().chain(file.into_iter().flatten()).collect())
        }
    };
    Program { executable, arguments, ..Default::default() }
}

impl Job {
    fn prepare(request: Request, source: Source) -> Result<Job> {
        let site = Site::for_tasks(source, &request, &[headline(&request)])?;
        request.partial_settings(&site.partition).into_iter().for_each(|it| note(&request, it));
        for (task, host) in site.partition.lines().enumerate() {
            note(&request, Note(Level::Detail, format!("task {task} runs on {host}")));
        }
        let network = network(&request, &site).context("MP_EUIDEVICE")?;
        let folder = request.get("MP_REMOTEDIR").map(remote_folder).transpose();
        let folder = folder.context("MP_REMOTEDIR")?;
        if request.is("MP_COREDIR", "none") {
            // The limit follows the job to other hosts.
            setrlimit(Resource::Core, Rlimit { current: Some(0), ..getrlimit(Resource::Core) })?;
        }
        site.save(&request)?;
        print_settings(&request, &site).context("MP_PRINTENV")?;
        Ok(Job { request, site, network, folder })
    }

    /// Runs the job's only step.
    fn run_alone(self, commands: &[Command]) -> Result<ExitCode> {
        if self.request.pse.debugs {
            let status = debug::launch(self.launch(commands)?, &self.debugging())?;
            return Ok(self.conclude(Ending { status, ..Ending::default() }));
        }
        if copies::among(commands)?.is_none() {
            let launch = self.launch(commands)?;
            // The launch gives a pool its nodes back, before Ctrl-C ends this process.
            drop(self);
            return launch.run();
        }
        let ending = self.run_apart(commands)?;
        Ok(self.conclude(ending))
    }

    fn debugging(&self) -> muster_debug::Options {
        // POE puts the file's name in quotes.
        let stop = self
            .request
            .get("MP_DEBUG_INITIAL_STOP")
            .map(|it| it.to_string_lossy().replace('"', ""));
        let commands =
            stop.into_iter().flat_map(|it| [format!("tbreak {it}"), "continue".to_owned()]);
        muster_debug::Options {
            gdb: debug::usual_gdb(),
            commands: commands.collect(),
            ..Default::default()
        }
    }

    /// Runs a step in a process of its own, while this one keeps the nodes.
    fn run_apart(&self, commands: &[Command]) -> Result<Ending> {
        // SAFETY: this process has started no thread.
        let Side::After(ending) = unsafe { steps::fork() }.context("cannot run a job step")? else {
            let outcome = copies::among(commands).and_then(|copy| match copy {
                Some(command) => copies::run_as_step(command, &self.request, &self.site),
                None => Ok(self.launch(commands)?.finish()?.conclude()),
            });
            std::process::exit(outcome.unwrap_or_else(|error| super::fail(&error)).into());
        };
        let lease = self.site.lease().filter(|_| ending.status != 0);
        let Some(reason) = lease.and_then(|lease| lease.inquire()) else { return Ok(ending) };
        tell(&format!("error: {reason}\n"));
        Ok(Ending { was_interrupted: true, ..ending })
    }

    /// Gives a pool its nodes back, and ends as the last step did.
    fn conclude(self, ending: Ending) -> ExitCode {
        self.site.lease().inspect(|lease| lease.set_status(ending.status));
        drop(self);
        if ending.died_of_interrupt {
            muster_agent::signals::suffer(libc::SIGINT);
        }
        ending.status.into()
    }

    fn launch(&self, commands: &[Command]) -> Result<Launch> {
        let mut spec = self.request.job(commands, &self.site.partition)?;
        for program in &mut spec.programs {
            let network =
                self.network.iter().map(|it| (NETWORK_VARIABLE.into(), it.to_string().into()));
            program.environment.extend(network);
            kill::substitute(program);
        }
        Ok(Launch {
            recording: RecordFlags::tracing(self.request.trace_file(&spec.programs[0].executable)),
            spec,
            size_is_given: true,
            hosts: self.site.flags(),
            arrangement: Some(self.site.arrangement()),
            folder: self.folder.clone(),
            ..Default::default()
        })
    }

    fn run_steps(&self, named: Option<Vec<Command>>, mut orders: Orders) -> Result<Ending> {
        let mut known = Vec::from_iter(named);
        // Otherwise the first step would take the later commands for its input.
        while !orders.are_typed()
            && let Some(commands) = orders.next_step()?
        {
            known.push(commands);
        }
        let (mut known, mut largest) = (known.into_iter(), 0);
        loop {
            let commands = match known.next() {
                None if orders.are_typed() => orders.next_step()?,
                next => next,
            };
            let Some(commands) = commands else {
                return Ok(Ending { status: largest, ..Ending::default() });
            };
            let ending = self.run_apart(&commands)?;
            let status = ending.status;
            if ending.was_interrupted || !Conventions::Poe.tolerate(status) {
                inform(&self.request, format!("status {status} ends the job's steps"));
                return Ok(ending);
            }
            largest = largest.max(status);
        }
    }
}

/// One of AIX's adapters stands for muster's own choice, unless this machine has such an interface.
fn network(request: &Request, site: &Site) -> Result<Option<Selection>> {
    let Some(name) = request.get("MP_EUIDEVICE").map(OsStr::to_string_lossy) else {
        return Ok(None);
    };
    let selection: Selection = name.parse().with_context(|| format!("{name:?}"))?;
    match local_addresses(&selection) {
        Err(_) if request.names_an_old_adapter() => {
            inform(request, format!("there is no adapter {name}, so the fastest network is used"));
            Ok(None)
        }
        Err(error) if matches!(site.reach, Reach::Here) => Err(error.into()),
        // Each host checks for itself, and this one need not be on their network.
        _ => Ok(Some(selection)),
    }
}

fn remote_folder(script: &OsStr) -> Result<PathBuf> {
    let printed = output_of(script)?;
    ensure!(!printed.trim_ascii().is_empty(), "{} printed no folder", script.display());
    Ok(OsStr::from_bytes(printed.trim_ascii()).into())
}

fn print_settings(request: &Request, site: &Site) -> Result<()> {
    let Some(wish) = request.get("MP_PRINTENV").filter(|_| !request.is("MP_PRINTENV", "no")) else {
        return Ok(());
    };
    let size = site.partition.tasks.len().to_string();
    let settings = request.settings().filter(|(name, _)| *name != "MP_PROCS");
    let mut text = Vec::new();
    for (name, value) in [("MP_PROCS", size.as_ref())].into_iter().chain(settings) {
        text.extend([name.as_bytes(), b"=", value.as_bytes(), b"\n"].concat());
    }
    if !request.is("MP_PRINTENV", "yes") {
        text.extend(output_of(wish)?);
    }
    shell::print(&text).map(drop)
}

/// Runs a script, which need not have a `#!` line.
fn output_of(script: &OsStr) -> Result<Vec<u8>> {
    let file = muster_prefix::find_program(script, std::env::var_os("PATH").as_deref());
    let file: OsString =
        file.with_context(|| format!("there is no script {}", script.display()))?.into();
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", r#""$0""#]).arg(file).stdin(Stdio::null()).stderr(Stdio::inherit());
    let output = shell.output()?;
    if !output.status.success() {
        bail!("the script {} failed, with {}", script.display(), output.status);
    }
    Ok(output.stdout)
}
