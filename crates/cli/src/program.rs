//! Turns what the user named into something that a rank can execute.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use muster_agent::{PROTOCOL_VARIABLE, Protocol};
use muster_job::{Architecture, Program};
use muster_prefix::{
    Abi, Builds, Folders, Language, Linkage, Payload, Prefix, Runtime, SearchEntries, Tie, Unmet,
    compile_cached, is_pvm_program, loader_knows_mpi, own_architecture,
};

use crate::prefix::{self, PAYLOAD};

/// Which MPI or PVM library a program runs on.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, serde::Serialize, serde::Deserialize,
)]
pub enum MpiChoice {
    /// The one that the program was built for, or muster's when it finds none
    #[default]
    Auto,
    /// muster's, swapped in under any program with MPICH's ABI, the standard one or PVM's
    Muster,
    /// Whatever the program finds by itself
    Own,
}

/// Puts this machine's architecture for each `{arch}` in the program's path.
pub fn fill_in(program: &mut Program) {
    program.executable = own_architecture().fill_in(&program.executable);
}

/// If `program` is a source file, puts what that compiles to in its place.
pub fn compile(program: &mut Program) -> Result<()> {
    let source = Path::new(&program.executable);
    if let Some(language) = Language::of_source(source).filter(|_| source.is_file()) {
        let compiler = prefix::compiler(Abi::Mpich, language)?;
        program.executable =
            compile_cached(&Folders::from_environment()?, &compiler, source, program.is_debugged)?
                .into();
    }
    Ok(())
}

/// Compiles `program` if it is a source file, and arranges for it to load the chosen library.
///
/// A program that does not exist passes through, so that whoever starts it reports that.
pub fn prepare(program: &mut Program, mpi: MpiChoice, job_size: u32) -> Result<()> {
    compile(program)?;

    // A program that muster cannot see, inside a script, loads the prefix's library. Keeping that
    // current is a courtesy which must not stop a job that needs no MPI.
    let _ = Folders::from_environment().and_then(|folders| Prefix::refresh(&folders, &PAYLOAD));

    if mpi == MpiChoice::Own {
        return prepend(program, Vec::new(), &PAYLOAD);
    }
    let direct = Tie::of(&program.executable, &program.environment);
    choose_protocol(program, &direct.linkage, job_size)?;
    if job_size > 1 && is_cut_off(program) {
        bail!(
            "`env -i` removes the variables by which the program's ranks find each other\n  \
             leave it out, or remove single variables with `env -u NAME`\n  \
             to run {job_size} separate jobs of one rank, add `--mpi own`"
        );
    }
    let sentry = sentry(&direct, mpi);
    let is_wrapper = direct.linkage == Linkage::Unseen && direct.foreign.is_none();
    let tie =
        if is_wrapper { Tie::among(&program.arguments, &program.environment) } else { direct };
    let foreign = tie.foreign.as_ref().map(|it| foreign_payload(program, it, is_wrapper));
    let foreign = foreign.transpose()?;
    let payload = match &foreign {
        None => &PAYLOAD,
        Some(Some(payload)) => payload,
        Some(None) => return withhold_library(program),
    };
    // A wrapper may change the library path, so it gets the preload whatever it runs. But an
    // emulator could not load that itself.
    let must_preload = is_wrapper && tie.foreign.is_none();
    let entries = match mpi {
        MpiChoice::Muster => swap_in(tie.linkage, must_preload, payload)?,
        _ => supply_if_needed(program, tie.linkage, payload)?,
    };
    prepend(program, entries.into_iter().chain(sentry).collect(), payload)
}

/// What has a program's crashes reported, if no library of muster's would. One that is built without lines starts sooner.
fn sentry(program: &Tie, mpi: MpiChoice) -> Option<(&'static str, OsString)> {
    let is_ours =
        matches!(program.linkage, Linkage::Muster | Linkage::Missing) || mpi == MpiChoice::Muster;
    (program.can_show_lines && program.foreign.is_none() && !is_ours).then_some(())?;
    let door = runtime(&PAYLOAD).ok()?.folder().join(muster_witness::crash::DOOR);
    // LD_PRELOAD splits at blanks.
    (!door.as_os_str().as_encoded_bytes().contains(&b' ')).then(|| ("LD_PRELOAD", door.into()))
}

/// Puts `entries` first in the program's variables, and the recorder's if it is to have that.
fn prepend(program: &mut Program, entries: SearchEntries, payload: &Payload) -> Result<()> {
    for (name, mut value) in entries.into_iter().chain(crate::recording::preload(program, payload)?)
    {
        // An empty entry would mean the working folder.
        if let Some(rest) = variable(program, name).filter(|rest| !rest.is_empty()) {
            value.extend([":".as_ref(), rest.as_os_str()]);
        }
        program.environment.push((name.into(), value));
    }
    Ok(())
}

/// Whether it is a PVM program, as far as this machine can see.
pub fn uses_pvm(program: &Program) -> bool {
    let executable = own_architecture().fill_in(&program.executable);
    is_pvm_program(&executable, &program.arguments, &program.environment)
}

/// A program that is missing, or lacks a library. A shell's status for both is 127.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unrunnable(pub String);

/// Refuses a prepared program that this machine's loader would refuse in every rank.
pub fn check_libraries(program: &Program) -> Result<(), Unrunnable> {
    let Some(unmet) = Unmet::of(&program.executable, &program.environment) else { return Ok(()) };
    let name = Path::new(&program.executable).file_name().unwrap_or_default();
    Err(Unrunnable(format!("{name:?} {unmet}")))
}

/// The value that a variable will have in the program's ranks.
pub fn variable(program: &Program, name: &str) -> Option<OsString> {
    let given = program.environment.iter().rfind(|(given, _)| given == name);
    given.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name))
}

/// Spares muster's own programs the offer of PMIx, and refuses a choice that would split the job.
fn choose_protocol(program: &mut Program, linkage: &Linkage, job_size: u32) -> Result<()> {
    let protocol = Protocol::from_setting(variable(program, PROTOCOL_VARIABLE).as_deref());
    match (protocol.map_err(anyhow::Error::msg)?, linkage) {
        (Protocol::Auto, Linkage::Muster | Linkage::Missing) => {
            program.environment.push((PROTOCOL_VARIABLE.into(), "pmi1".into()));
        }
        (Protocol::Pmix, Linkage::Muster | Linkage::Missing) => bail!(
            "muster's MPI library speaks PMI-1, and not PMIx\n  \
             leave out `--pmi pmix`, or unset {PROTOCOL_VARIABLE}"
        ),
        (Protocol::Pmi1, Linkage::Incompatible(library))
            if job_size > 1 && linkage.is_open_mpi() =>
        {
            bail!(
                "the program needs Open MPI's {library}, whose ranks need PMIx to find each other\n  \
                 leave out `--pmi pmi1`, or unset {PROTOCOL_VARIABLE}\n  \
                 to run {job_size} separate jobs of one rank, add `--mpi own`"
            )
        }
        _ => {}
    }
    Ok(())
}

/// Whether an MPI program is to be started with an empty environment.
fn is_cut_off(program: &Program) -> bool {
    let clears = |flag: &OsString| ["-i", "-", "--ignore-environment"].iter().any(|it| flag == it);
    Path::new(&program.executable).ends_with("env")
        && program.arguments.first().is_some_and(clears)
        && Tie::among(&program.arguments, &program.environment).linkage != Linkage::Unseen
}

/// The libraries for a program of another `architecture`, if the user has supplied that build.
fn foreign_payload(
    program: &Program,
    architecture: &Architecture,
    is_wrapper: bool,
) -> Result<Option<Payload>> {
    let builds = Builds::find()?;
    if let Some(build) = builds.get(architecture) {
        let named = || format!("cannot take the MPI library out of {}", build.path.display());
        return build.payload(&PAYLOAD).map(Some).with_context(named);
    }
    let is_ours = |library: &str| library.starts_with("libmpi") || library.contains("pvm");
    match (!is_wrapper).then(|| Unmet::of(&program.executable, &program.environment)) {
        Some(Some(Unmet::Libraries(names))) if names.iter().any(|it| is_ours(it)) => {
            let name = Path::new(&program.executable).file_name().unwrap_or_default();
            let kind = if names.iter().any(|it| it.starts_with("libmpi")) { "MPI" } else { "PVM" };
            bail!(Unrunnable(format!(
                "{name:?} is built for {architecture}, and finds no {kind} library for that\n  {}",
                builds.advice(architecture).replace('\n', "\n  ")
            )))
        }
        _ => Ok(None),
    }
}

/// A program of another byte order would stumble over the library that its parent was given.
fn withhold_library(program: &mut Program) -> Result<()> {
    if let Some(path) = variable(program, "LD_LIBRARY_PATH") {
        let others = std::env::split_paths(&path).filter(|folder| !Runtime::holds(folder));
        program.environment.push(("LD_LIBRARY_PATH".into(), std::env::join_paths(others)?));
    }
    Ok(())
}

fn supply_if_needed(
    program: &mut Program,
    linkage: Linkage,
    payload: &Payload,
) -> Result<SearchEntries> {
    Ok(match linkage {
        Linkage::Muster => runtime(payload)?.supply(),
        Linkage::Missing => runtime(payload)?.supply_both_names()?,
        Linkage::Compatible { abi: Abi::Pvm, .. } => {
            eprintln!(
                "muster: the program keeps the PVM that it was linked with, which needs a pvmd; \
                 `--mpi muster` runs it on muster's, which does not"
            );
            Vec::new()
        }
        Linkage::Compatible { .. } | Linkage::Incompatible(_) => Vec::new(),
        Linkage::Unseen => {
            // A home that cannot be written to must not stop a job that may need no MPI.
            let _ = offer_last(program, payload);
            Vec::new()
        }
    })
}

/// Lets whatever the program starts load muster's library by name, if there is no other.
fn offer_last(program: &mut Program, payload: &Payload) -> Result<()> {
    let mut path = variable(program, "LD_LIBRARY_PATH").unwrap_or_default();
    if !loader_knows_mpi(&path) {
        path.extend((!path.is_empty()).then_some(OsString::from(":")));
        path.push(runtime(payload)?.offer()?);
        program.environment.push(("LD_LIBRARY_PATH".into(), path));
    }
    Ok(())
}

fn swap_in(linkage: Linkage, must_preload: bool, payload: &Payload) -> Result<SearchEntries> {
    Ok(match linkage {
        // Preloading only where it takes that, since AddressSanitizer refuses to start under it.
        Linkage::Muster if !must_preload => runtime(payload)?.supply(),
        Linkage::Missing if !must_preload => runtime(payload)?.supply_both_names()?,
        Linkage::Incompatible(library) => bail!(
            "muster's MPI library cannot replace {library}, which has another binary interface\n  \
             build the program with `muster cc`, or leave out `--mpi muster`"
        ),
        Linkage::Compatible { abi, unneeded } => runtime(payload)?.swap(abi, &unneeded)?,
        _ => runtime(payload)?.swap(Abi::Mpich, &[])?,
    })
}

pub fn runtime(payload: &Payload) -> Result<Runtime<'_>> {
    Ok(Runtime::unpack(&Folders::from_environment()?, payload)?)
}
