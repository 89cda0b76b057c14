//! Gets every host ready for a job, before a rank starts on any: its folder, its variables,
//! `--setup`, what must be built, and the programs' libraries.

mod errands;
mod limits;
mod setup;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use muster_files::Holdings;
use muster_job::{Architecture, Layout, Program, Variables, overlay, program_numbers};
use muster_prefix::{BUILDS_VARIABLE, own_architecture};
use muster_tree::{Event, Link, Tree};
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use crate::program::{self, MpiChoice, Unrunnable};
use crate::services::Service;
use crate::spawned;

pub use errands::{Errand, Tools};
pub use limits::Limits;

/// How much of what a compiler or `--setup` printed is kept.
const SHOWN_BYTES: u64 = 64 << 10;

/// What all hosts are told.
#[derive(Clone, Serialize, Deserialize)]
pub struct Preparation {
    /// The controller's.
    pub architecture: Architecture,
    /// `None` if the controller's own has been deleted. Unlike a path, this encodes any bytes.
    pub folder: Option<OsString>,
    /// Whether a host that lacks the folder fails, or uses the home folder.
    pub needs_folder: bool,
    pub variables: Variables,
    pub limits: Limits,
    pub setup: Option<OsString>,
    pub programs: Vec<Program>,
    pub mpi: MpiChoice,
    /// It is empty for hosts that only a spawned job needs.
    pub layout: Layout,
}

impl Preparation {
    /// The hosts that have ranks of each program.
    pub fn hosts_of_programs(&self) -> Vec<BTreeSet<usize>> {
        let mut hosts = self.layout.runs().flat_map(|(host, ranks)| ranks.map(move |_| host));
        let own = |program: &Program| hosts.by_ref().take(program.rank_count as usize).collect();
        self.programs.iter().map(own).collect()
    }
}

/// What one host has in the place of the controller's paths.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OwnPaths {
    pub folder: Option<OsString>,
    /// By the programs' positions; it may be shorter than their list.
    pub executables: Vec<Option<OsString>>,
    /// Folders with the builds whose libraries its programs for other processors need.
    pub builds: Vec<OsString>,
}

/// How a step has gone on a host.
#[derive(Default, Serialize, Deserialize)]
pub struct Readiness {
    failure: Option<String>,
    /// Whether the failure is an [`Unrunnable`].
    is_unrunnable: bool,
    lacks_folder: bool,
    /// What the compiler printed.
    said: String,
    /// What it made.
    pub product: OsString,
}

impl Readiness {
    fn with<T>(self, outcome: &Result<T>) -> Self {
        let failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
        let is_unrunnable = outcome.as_ref().is_err_and(|error| error.is::<Unrunnable>());
        Readiness { failure, is_unrunnable, ..self }
    }

    /// The failure on the host called `name`, if any, after showing what was said there.
    fn check(&self, name: &str) -> Result<()> {
        let Some(failure) = &self.failure else { return Ok(()) };
        let last_break = if self.said.is_empty() || self.said.ends_with('\n') { "" } else { "\n" };
        eprint!("{}{last_break}", self.said);
        let text = format!("on {name}: {failure}");
        Err(if self.is_unrunnable { Unrunnable(text).into() } else { anyhow!(text) })
    }

    /// Has a compiler's messages name the user's files, and not the host's copies.
    fn localised(mut self, job: &Preparation, paths: &OwnPaths) -> Self {
        let folder =
            |file: &OsString| Path::new(file).with_file_name("").to_string_lossy().into_owned();
        for (program, copy) in job.programs.iter().zip(&paths.executables) {
            let Some(copy) = copy else { continue };
            for text in self.failure.iter_mut().chain([&mut self.said]) {
                *text = text.replace(&folder(copy), &folder(&program.executable));
            }
        }
        self
    }
}

/// The controller's side. When it succeeds, the hosts wait for [`muster_launch::run_on`].
///
/// A `workshop` has the hosts for its [`Errand`]s once `--setup` has run.
pub fn prepare_all(
    tree: &mut Tree,
    preparation: &Preparation,
    paths: &[OwnPaths],
    workshop: Option<impl FnOnce(&mut Tree) -> Result<()>>,
) -> Result<()> {
    tree.broadcast(&Service::Job);
    tree.broadcast(&(preparation, workshop.is_some()));
    paths.iter().enumerate().for_each(|(host, paths)| tree.send(host, paths));
    if let Some(workshop) = workshop {
        hear_readiness(tree, preparation, paths, paths.len())?;
        workshop(tree)?;
    }
    let answers = hear_readiness(tree, preparation, paths, paths.len())?;
    let homeless: Vec<_> =
        answers.into_iter().filter(|(_, it)| it.lacks_folder).map(|it| it.0).collect();
    let is_used =
        preparation.programs.iter().any(|it| it.folder.is_none() && !it.starts_beside_file);
    if is_used && let (Some(folder), Some(&first)) = (&preparation.folder, homeless.iter().min()) {
        let others = match homeless.len() - 1 {
            0 => String::new(),
            1 => " and 1 other host".to_owned(),
            count => format!(" and {count} other hosts"),
        };
        eprintln!(
            "muster: cannot enter {} on {}{others}, so ranks there start in the home folder",
            folder.display(),
            tree.name(first)
        );
    }
    Ok(())
}

/// Waits for `count` hosts' answers, or the first failure. Of their warnings it shows one host's.
pub fn hear_readiness(
    tree: &mut Tree,
    job: &Preparation,
    paths: &[OwnPaths],
    count: usize,
) -> Result<BTreeMap<usize, Readiness>> {
    let mut answers = BTreeMap::new();
    for _ in 0..count {
        let (host, readiness) = match tree.next::<Readiness>()? {
            Event::Answer(host, readiness) => (host, readiness.localised(job, &paths[host])),
            Event::Lost(_, loss) => return Err(loss.into()),
        };
        readiness.check(tree.name(host))?;
        answers.insert(host, readiness);
    }
    eprint!("{}", answers.values().map(|it| &*it.said).find(|it| !it.is_empty()).unwrap_or(""));
    Ok(answers)
}

/// A host's side.
pub fn serve(link: &mut Link, holdings: &mut Holdings) -> Result<()> {
    let (mut job, has_errands): (Preparation, bool) = link.receive()?;
    let (paths, mut readiness) = (link.receive()?, Readiness::default());
    let mut outcome = settle_in(link, &mut job, paths, &mut readiness.lacks_folder);
    let mut has_build = false;
    if has_errands && outcome.is_ok() {
        link.send(&Readiness::default())?;
        has_build = errands::serve(link, &mut job.programs, holdings)?;
    }
    if outcome.is_ok() {
        let ranks = job.layout.ranks(link.host());
        let locate = |_, program: &mut Program| {
            spawned::settle_if_apart(program)?;
            Ok(if has_build { errands::check_made(program) } else { Ok(()) }?)
        };
        let work = || prepare_programs(&mut job.programs, &ranks, job.mpi, locate);
        outcome = capture_errors(&mut readiness.said, work).and(outcome);
    }
    let readiness = readiness.with(&outcome);
    link.send(&readiness)?;
    // What the setup command left running lives as long as the job.
    let Ok(_setup_shell) = outcome else { return Ok(()) };
    let in_first_job = link.host() < job.layout.host_count();
    let arguments = spawned::arguments(job.mpi, job.folder.filter(|_| readiness.lacks_folder));
    // SAFETY: no service leaves a thread running.
    Ok(unsafe { muster_launch::attend(link, &job.programs, in_first_job, arguments) }?)
}

/// Takes on the job's folder and variables, and runs `--setup`.
pub fn settle_in(
    link: &mut Link,
    job: &mut Preparation,
    paths: OwnPaths,
    lacks_folder: &mut bool,
) -> Result<Option<setup::Shell>> {
    for (program, executable) in job.programs.iter_mut().zip(paths.executables) {
        program.executable = executable.unwrap_or_else(|| program.executable.clone());
    }
    job.programs.iter_mut().for_each(program::fill_in);
    job.limits.apply();
    let (own, is_foreign) = (std::env::vars_os().collect(), job.architecture != own_architecture());
    let mut variables = overlay(own, std::mem::take(&mut job.variables), is_foreign);
    if !paths.builds.is_empty() {
        let named = variables.remove(OsStr::new(BUILDS_VARIABLE));
        let folders: Vec<_> = paths.builds.into_iter().chain(named).collect();
        variables.insert(BUILDS_VARIABLE.into(), folders.join(OsStr::new(":")));
    }
    if let Some(folder) = paths.folder.as_ref().or(job.folder.as_ref()).map(Path::new) {
        match std::env::set_current_dir(folder) {
            Ok(()) => drop(variables.insert("PWD".into(), folder.into())),
            Err(error) if job.needs_folder || paths.folder.is_some() => {
                return Err(error).with_context(|| format!("cannot enter {}", folder.display()));
            }
            Err(_) => {
                *lacks_folder = true;
                job.programs.iter_mut().for_each(|program| anchor(program, folder));
            }
        }
    }
    let shell = job.setup.as_ref().map(|it| setup::run(it, &mut variables, link)).transpose()?;
    become_environment(&variables);
    Ok(shell)
}

/// Gets those of a job's programs ready that have any of `ranks`, after `locate` has found each.
pub fn prepare_programs(
    programs: &mut [Program],
    ranks: &[u32],
    mpi: MpiChoice,
    locate: impl Fn(usize, &mut Program) -> Result<()>,
) -> Result<()> {
    let size = programs.iter().map(|it| it.rank_count).sum();
    for number in numbers_of(programs, ranks) {
        let program = &mut programs[number];
        locate(number, program)?;
        program::prepare(program, mpi, size)?;
        program::check_libraries(program)?;
    }
    Ok(())
}

fn numbers_of(programs: &[Program], ranks: &[u32]) -> Vec<usize> {
    let mut numbers = program_numbers(programs, ranks);
    numbers.dedup();
    numbers.into_iter().map(|number| number as usize).collect()
}

/// Keeps `./program` from meaning another file in the home folder.
fn anchor(program: &mut Program, folder: &Path) {
    if program.folder.is_none() && program.executable.as_encoded_bytes().contains(&b'/') {
        program.executable =
            folder.join(&program.executable).components().collect::<PathBuf>().into();
    }
}

fn become_environment(variables: &Variables) {
    let is_settable =
        |name: &OsString| !name.is_empty() && !name.as_encoded_bytes().contains(&b'=');
    let stale =
        std::env::vars_os().map(|(name, _)| name).filter(|name| !variables.contains_key(name));
    // SAFETY: no service leaves a thread running.
    unsafe {
        stale.filter(is_settable).for_each(|name| std::env::remove_var(name));
        for (name, value) in variables.iter().filter(|(name, _)| is_settable(name)) {
            std::env::set_var(name, value);
        }
    }
}

/// Runs `work` with its standard error, and its children's, going to `said`.
pub fn capture_errors<T>(said: &mut String, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (log, usual) = (scratch_file()?, io::stderr().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stderr(&log)?;
    let outcome = work();
    rustix::stdio::dup2_stderr(usual)?;
    *said = end_of(&log)?;
    outcome
}

fn scratch_file() -> io::Result<File> {
    Ok(memfd_create("muster", MemfdFlags::CLOEXEC)?.into())
}

fn end_of(mut log: &File) -> io::Result<String> {
    let mut bytes = Vec::new();
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
    log.take(SHOWN_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
