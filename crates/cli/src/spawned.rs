//! The agent of a spawned job: it finds the programs on its host, and gets them ready as
//! `muster run` would.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use muster_job::{Architecture, Lookup, Program};
use muster_prefix::{find_program, own_architecture};
use muster_wire::Assignment;

use crate::job_service::{capture_errors, prepare_programs};
use crate::program::{self, MpiChoice};

/// What [`run`] is to be given. `missing_folder` is the run's, if this host lacks it.
pub fn arguments(mpi: MpiChoice, missing_folder: Option<OsString>) -> Vec<OsString> {
    let choice = mpi.to_possible_value().map(|choice| choice.get_name().into());
    choice.into_iter().chain(missing_folder).collect()
}

/// Serves the job that arrives on standard input.
pub fn run(arguments: &[OsString]) -> Result<std::convert::Infallible> {
    let choice = arguments.first().and_then(|it| MpiChoice::from_str(it.to_str()?, false).ok());
    let mpi = choice.context("this option is for muster's own use")?;
    let base = arguments.get(1).map(PathBuf::from).or_else(crate::launch::working_folder);
    let prepare = |assignment: &mut Assignment| {
        let mut said = String::new();
        let outcome =
            capture_errors(&mut said, || prepare(assignment, mpi, &base.unwrap_or_default()));
        outcome.map_err(|error| format!("{error:#}\n{said}").trim_end().to_owned())
    };
    // SAFETY: this process has only just started, and has no other thread.
    Ok(unsafe { muster_agent::become_agent(prepare) }?)
}

fn prepare(assignment: &mut Assignment, mpi: MpiChoice, base: &Path) -> Result<()> {
    let ranks = assignment.ranks();
    let Assignment { programs, spawned, .. } = assignment;
    let spawned = spawned.as_ref().context("the job is not a spawned one")?;
    // The child of a task must be on the same PVM.
    let is_task = spawned.lookups.iter().any(|lookup| lookup.beside_task.is_some());
    let mpi = if is_task && mpi == MpiChoice::Auto { MpiChoice::Muster } else { mpi };
    prepare_programs(programs, &ranks, mpi, |number, program| {
        let mut lookup = spawned.lookups[number].clone();
        let first = lookup.first_program.and_then(|it| spawned.first_programs.get(it as usize));
        if let Some(executable) = first {
            (program.executable, lookup) = (executable.clone(), Lookup::default());
        }
        // A host keeps its copy of the first program where only it knows.
        let first_folder = spawned.first_programs.first().and_then(|it| Path::new(it).parent());
        lookup.search_path =
            lookup.search_path.or(first_folder.filter(|_| is_task).map(Into::into));
        program::fill_in(program);
        settle(program, &lookup, base)
    })
}

/// Finds a program of the first job that has folders of its own. Its `folder` is an absolute path.
pub fn settle_if_apart(program: &mut Program) -> Result<()> {
    if program.folder.is_none() && program.search_path.is_none() && !program.starts_beside_file {
        return Ok(());
    }
    let base = program.folder.as_ref().map(PathBuf::from).or_else(crate::launch::working_folder);
    let lookup = Lookup { search_path: program.search_path.clone(), ..Lookup::default() };
    let base = base.unwrap_or_default();
    if program.starts_beside_file {
        let file = locate(program, &lookup, &base);
        program.folder = file.parent().filter(|_| file.is_file()).map(Into::into);
        program.executable = file.into();
    }
    settle(program, &lookup, &base)
}

/// Gives the program paths for its file and its folder that hold wherever its agent is.
fn settle(program: &mut Program, lookup: &Lookup, base: &Path) -> Result<()> {
    program.executable = locate(program, lookup, base).into();
    if let Some(folder) = &mut program.folder {
        let path = base.join(&*folder);
        let named =
            |reason: &dyn std::fmt::Display| anyhow!("cannot enter {}: {reason}", path.display());
        let real = path.canonicalize().map_err(|error| named(&error))?;
        ensure!(real.is_dir(), named(&"it is not a folder"));
        program.environment.push(("PWD".into(), real.clone().into()));
        *folder = real.into();
    }
    Ok(())
}

/// The program's file, by a path that holds in any folder, or its name if there is none.
///
/// It looks on the info key `path`, on `PATH` for a name without a slash, and then in the folders
/// of the new ranks, of the caller and of the run, which is `base`.
pub fn locate(program: &Program, lookup: &Lookup, base: &Path) -> PathBuf {
    locate_for(&own_architecture(), program, lookup, base)
}

/// The same for a host of that `architecture`.
pub fn locate_for(
    architecture: &Architecture,
    program: &Program,
    lookup: &Lookup,
    base: &Path,
) -> PathBuf {
    if let Some(file) = crate::pvm::locate(architecture, program, lookup, base) {
        return file;
    }
    let (name, caller) = (Path::new(&program.executable), base.join(&lookup.caller_folder));
    let is_bare = !program.executable.as_bytes().contains(&b'/');
    let given = program.environment.iter().rfind(|(name, _)| name == "PATH").map(|it| it.1.clone());
    let search_path = given.or_else(|| std::env::var_os("PATH"));
    let on_path = find_program(name.as_ref(), search_path.as_deref())
        .filter(|it| is_bare && it.is_absolute());

    let listed =
        lookup.search_path.iter().map(OsString::as_os_str).flat_map(std::env::split_paths::<OsStr>);
    let nearby =
        program.folder.iter().map(|folder| base.join(folder)).chain([caller.clone(), base.into()]);
    let mut files = listed
        .map(|folder| caller.join(folder).join(name))
        .chain(on_path)
        .chain(nearby.map(|folder| folder.join(name)));
    let file = files.find(|file| file.is_file());
    file.unwrap_or_else(|| if is_bare { name.into() } else { caller.join(name) })
        .components()
        .collect()
}
